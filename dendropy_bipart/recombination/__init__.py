"""Trees along a genome under the Gibbs prior of Chung, Perna and Ané (2013).

Distances d are half the Robinson-Foulds distance, and logs are natural. The figures are in
`dendropy_bipart.recombination.plots`. Whatever can take long accepts `progress`, which is called
with a description of the stage and the share done; `time_limit` makes one that ends the work.
"""

from .inference.breakpoints import BreakpointPosterior, candidate_trees, infer_breakpoints
from .inference.correlation import correlation_test, weighted_rf
from .inference.split_support import read_supports
from .io.likelihoods import read_likelihoods
from .limits import time_limit
from .prior.distribution import distance_counts, distance_distribution
from .prior.gibbs import GibbsPrior

__all__ = [
    "BreakpointPosterior",
    "GibbsPrior",
    "candidate_trees",
    "correlation_test",
    "distance_counts",
    "distance_distribution",
    "infer_breakpoints",
    "read_likelihoods",
    "read_supports",
    "time_limit",
    "weighted_rf",
]
