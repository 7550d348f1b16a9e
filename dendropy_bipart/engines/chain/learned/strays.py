"""Letting a mutation turn stray although its effects hold it on the tree, and the other way round.

With an extreme effect on a rate, a column that fits no branch can pass for false calls, or for a large clade full of
dropouts. A stray's likelihood does not depend on its effects. So while the tree moves, a stray may have effects from
any distribution, if its weight is corrected for that. Here one of them may *mimic* the column's share of calls.
"""

import math

from ....kernels.arrays import Floats, Singles
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import softplus
from ....kernels.simd import Vector, filled, load, singled, store
from ....kernels.variates import normal
from ....kernels.wide import WIDTH
from .data import Data
from .priors import FN, FP, MUTATION
from .tumour import Tumour

_SHARES, _SHIFTS, _DEVIATIONS = (0.3, 0.1), (-1.5, 0.0), (1.3, 0.6)
"""By rate: how often an effect mimics, and its distribution. A clade needs fewer dropouts than the trunk."""


@inline
def _centre(tumour: Tumour, rate: int, call_logit: Vector, offset: Vector) -> Vector:
    return call_logit * (1.0 if rate == FP else -1.0) - offset + (_SHIFTS[rate] - tumour.logits[rate])


@routine
def draw_stray_effects(rng: Generator, tumour: Tumour, data: Data, may_mimic: bool, odds: Floats) -> None:
    """`odds` has each mutation's factor by rate, and is kept up to date."""
    for mutation in range(data.n_mutations):
        if tumour.tree.place[mutation] != tumour.tree.nowhere:
            continue
        share = uniform(rng)
        for rate in range(2):
            centre, deviation = 0.0, tumour.spreads[rate, MUTATION]
            if may_mimic and 0 <= share - rate * _SHARES[FN] < _SHARES[rate]:
                centre = _centre(tumour, rate, data.call_logits[mutation], data.offsets[rate, mutation])
                deviation = _DEVIATIONS[rate]
            effect = tumour.mutation_effects[rate, mutation] = centre + deviation * normal(rng)
            odds[rate, mutation] = math.exp(data.offsets[rate, mutation] + effect)


@routine
def correct_strays(tumour: Tumour, data: Data, stray: Singles) -> None:
    """Add to each column's log-odds of being stray the log of its effects' density as a stray over their prior."""
    for block in range(len(stray) // WIDTH):
        total = singled(filled(math.log(1 - sum(_SHARES)), WIDTH))
        call_logits = load(data.call_logits, block, WIDTH)
        for rate in range(2):
            effects, spread = (
                load(tumour.mutation_effects[rate], block, WIDTH),
                tumour.spreads[rate, MUTATION],
            )
            gaps = effects - _centre(tumour, rate, call_logits, load(data.offsets[rate], block, WIDTH))
            squares = singled(effects * effects * spread**-2.0 - gaps * gaps * _DEVIATIONS[rate] ** -2.0)
            total += softplus(squares * 0.5 + math.log(_SHARES[rate] * spread / _DEVIATIONS[rate]) - total)
        store(stray, block, load(stray, block, WIDTH) + total)
