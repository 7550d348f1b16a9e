"""Running the learned model's moves directly."""

import numpy as np

from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.records import MIX
from dendropy_bipart.engines.chain.model import Round, Run
from dendropy_bipart.engines.chain.tempering import Sweeps
from dendropy_bipart.kernels.rng import new_generator


def mix_of(**amounts):
    mix = np.zeros(1, MIX)
    for name, amount in amounts.items():
        mix[name] = amount
    return mix


def run_moves(model: LearnedModel, replica, mix, sweeps, *, seed, power=1.0, thinning=1, **learned):
    """The kept records, and the last replica."""
    tally, totals = model.blank_sums()
    run = Run(new_generator(seed), np.array([replica]), tally[None], totals)
    kept, _ = model.advance(
        0, Round(np.array([power]), mix, Sweeps(0, sweeps, thinning), 0.0, **learned), run
    )
    return kept, run.replicas[0]
