"""The dropout move: the typical fn and its spread among mutations, and then the mutations' effects.

In a small clade one dropout sways the mutation's effect, which in turn holds that cell in the clade, and all such
effects hold their spread. So they are summed out, and drawn anew.
"""

import math

from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, uniform
from ....kernels.variates import normal
from ..resolving import NONE
from .data import Data
from .errors import Errors, fill_odds
from .grids import Grids, draw_shift, lay_grids, weigh_grids
from .listing import Listing, refresh_called
from .priors import FN, MUTATION, log_spread_prior
from .tumour import Tumour, copy

_LOGIT_STEP, _SPREAD_STEP = 0.5, 1.0
"""Of the typical logit, and of the spread. Each step is up to ten times shorter."""


@routine
def move_dropouts(
    rng: Generator, tumour: Tumour, data: Data, power: float, errors: Errors, listing: Listing, grids: Grids
) -> None:
    """`power` is the inverse temperature. The listing's classes must be counted. It and the odds stay up to date."""
    gap, centre = lay_grids(rng, tumour, data, NONE, errors.spans, grids)
    logit, spread = tumour.logits[FN], tumour.spreads[FN, MUTATION]
    log_ratio = -weigh_grids(rng, tumour, data, power, gap, NONE, errors.spans, listing, grids)
    copy(grids.drawn, tumour.mutation_effects[FN])
    step = normal(rng) * 0.1 ** (uniform(rng) ** 2)
    new = abs(spread + step * _SPREAD_STEP) if uniform(rng) < 0.7 else spread
    tumour.spreads[FN, MUTATION] = new
    tumour.logits[FN] += step * _LOGIT_STEP if new == spread else draw_shift(rng, centre, spread, new)
    log_ratio += log_spread_prior(new) - log_spread_prior(spread)
    if log_ratio > -math.inf:
        log_ratio += weigh_grids(rng, tumour, data, power, gap, NONE, errors.spans, listing, grids)
    if accept(rng, log_ratio):
        copy(grids.drawn, tumour.mutation_effects[FN])
    else:
        tumour.logits[FN], tumour.spreads[FN, MUTATION] = logit, spread
        refresh_called(tumour, data, FN, listing)
    fill_odds(tumour, data, FN, errors)
