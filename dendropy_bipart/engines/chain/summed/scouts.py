"""Scouts: looking for modes that no run has visited, by sending a copy of a replica through a spell of stress.

Mutations that are missed together are explained most readily by poor cells, and that hides the clones and losses
which might explain them better. So a scout is heated and cooled with the spread of fn among cells held at a random
value, most often a small one. It leaves only its visits, and the jumps weigh what it finds.
"""

from ....kernels.arrays import Records
from ....kernels.jit import routine
from ....kernels.rng import Generator, uniform
from ..learned.priors import CELL, FN
from ..panel.data import PanelData
from ..panel.marks import MarkScratch
from ..panel.panel import Panel
from ..panel.prior import Prior
from .levels import draw_levels, sum_levels
from .rows import Rows
from .steps import StepScratch, make_steps
from .visits import Visits, record_visit

_MELTED = 50.0
"""It is heated as if there were anything from so few cells to all."""
_NARROW_SHARE, _NARROW, _WIDE = 0.75, 0.7, 2.5
_COOLING, _HELD, _SETTLING, _VISITING = 50, 100, 8, 40
"""In passes. The spread is held from the start."""


@routine
def scout(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    rows: Rows,
    mix: Records,
    visits: Visits,
    marks: MarkScratch,
    scratch: StepScratch,
) -> None:
    hottest = (_MELTED / data.n_cells) ** uniform(rng)
    panel.spreads[FN, CELL] = 0.1 + uniform(rng) * (_NARROW if uniform(rng) < _NARROW_SHARE else _WIDE)
    for number in range(_HELD + _SETTLING + _VISITING):
        power = hottest ** max(1 - number / _COOLING, 0.0)
        sum_levels(rng, panel, data, scratch.levels)
        entries = make_steps(rng, panel, data, prior, rows, power, mix, number < _HELD, marks, scratch)
        if number >= _HELD + _SETTLING:
            record_visit(rng, panel, data, scratch.mixture, entries, visits)
        draw_levels(rng, panel, data, scratch.levels)
