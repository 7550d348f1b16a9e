"""Which clades of a single-cell tumour tree to believe: the Bi-partition Function for DendroPy."""

from .api.annotate import annotate
from .api.score import score
from .api.simulate.draw import simulate
from .api.simulate.simulation import Simulation
from .api.support import Support, load
from .errors import InputError, Unfinished
from .io.matrices.reading import read_genotypes
from .io.trees.any_tree import read_tree
from .model.genotypes import Genotypes
from .model.reads import ReadModel
from .runtime.settings import Settings
from .version import __version__

__all__ = [
    "Genotypes",
    "InputError",
    "ReadModel",
    "Settings",
    "Simulation",
    "Support",
    "Unfinished",
    "__version__",
    "annotate",
    "load",
    "read_genotypes",
    "read_tree",
    "score",
    "simulate",
]
