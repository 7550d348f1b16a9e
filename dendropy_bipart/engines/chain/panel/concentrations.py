"""Moving the concentrations of a panel."""

from ....kernels.jit import routine
from ....kernels.rng import Generator
from ..learned.concentrations import Occupancy, scale_concentrations
from ..learned.priors import STRAY
from ..resolving import NONE
from .clones import kind_of
from .panel import Panel


@routine
def move_concentrations(rng: Generator, panel: Panel, occupancy: Occupancy) -> None:
    clones, count = panel.clones, 0
    for node in clones.order[: clones.n_nodes[0]]:
        occupancy.kinds[count], occupancy.counts[count] = kind_of(clones, node), clones.n_mutations[node]
        count += clones.n_mutations[node] > 0
    occupancy.kinds[count], occupancy.counts[count] = STRAY, clones.n_mutations[NONE]
    count += clones.n_mutations[NONE] > 0
    scale_concentrations(rng, panel.concentrations, clones.size[clones.order[0]], occupancy, count)
