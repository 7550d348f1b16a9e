"""The priors of the learned model. docs/model.md lists the same numbers."""

import math

from ....kernels.jit import inline

FN, FP = range(2)
"""The two error rates."""
CELL, MUTATION = range(2)
"""What a rate varies by."""
LEAF, INNER, TRUNK, STRAY = range(4)
"""The kinds of origin, each with a Dirichlet concentration of its own."""

CONCENTRATION_CENTRES = (-1.0, -1.0, 0.0, -0.7)
CONCENTRATION_SCALES = (2.5, 2.5, 1.5, 1.5)
LEAST_CONCENTRATIONS = (0.0, 0.0, 0.0, 0.5)
"""The log of each concentration is normal, but for its lower bound."""

GIVEN_SCALE, GUESSED_SCALE = 1.5, 2.0
"""The logit of a typical rate is Student's t around the user's rate, or around our guess."""
DEGREES = 4.0
LEAST_LOGIT, GREATEST_LOGITS = -16.0, (1.5, -1.0)
GREATEST_FP_ODDS = math.exp(GREATEST_LOGITS[FP])
"""No entry's learned odds exceed this. A mutation in every cell could else pass for false calls in all."""

SPREAD_SCALE, LEAST_SPREAD, GREATEST_SPREAD = 1.0, 0.02, 3.0
"""The standard deviation of the logits among cells, or among mutations, is half-normal."""

DOUBLET_PRIOR = (1.0, 19.0)
"""The share of doublets is beta."""

N_DELETIONS, DELETION_PRIOR = 16, (0.05, 30.0)
"""The shares of the sites that each deletion takes, and that none does, are Dirichlet."""


def most_doublets(n_cells: int) -> int:
    """Without a bound, mutations that cross the tree could be explained by making every cell a doublet."""
    return n_cells // 4 + 3


@inline
def n_losing_branches(leaves_lose: bool, n_leaves: int) -> int:
    """Those that a deletion may be on, each alike."""
    return (1 + leaves_lose) * n_leaves - 1


@inline
def greatest_odds(rate: int, learned: bool) -> float:
    return GREATEST_FP_ODDS if learned and rate == FP else math.inf


@inline
def log_concentration_prior(kind: int, concentration: float) -> float:
    if concentration < LEAST_CONCENTRATIONS[kind]:
        return -math.inf
    return -0.5 * ((math.log(concentration) - CONCENTRATION_CENTRES[kind]) / CONCENTRATION_SCALES[kind]) ** 2


@inline
def log_logit_prior(rate: int, logit: float, centre: float, scale: float) -> float:
    if not LEAST_LOGIT <= logit <= GREATEST_LOGITS[rate]:
        return -math.inf
    return -(DEGREES + 1) / 2 * math.log1p(((logit - centre) / scale) ** 2 / DEGREES)


@inline
def log_spread_prior(spread: float) -> float:
    return -0.5 * (spread / SPREAD_SCALE) ** 2 if LEAST_SPREAD <= spread <= GREATEST_SPREAD else -math.inf
