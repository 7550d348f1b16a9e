"""All that there is to know about the runs at one moment; a checkpoint is this and nothing else."""

from dataclasses import dataclass, field

import numpy as np

from ...kernels.arrays import Floats, Indices, Records
from ...kernels.rng import new_generator
from ...model.certainty import complete
from .published.mix import MIX
from .published.state import node_limit, state_of
from .published.sweep import new_tally

ANNEAL, PROBE, ADAPT, SAMPLE, EXPLORE, CROSS = range(6)
"""The phases, which follow in the order ANNEAL, EXPLORE, CROSS, PROBE, ADAPT, SAMPLE."""


@dataclass
class Chain:
    """The runs go through stages together. A stage is `length` sweeps with fixed temperatures and mixes."""

    seed: int
    generators: Indices
    replicas: Indices
    """Runs by levels by the length of a state."""
    inverse_temperatures: Floats
    """Of each level: the factor on the log-odds, falling from 1."""
    mixes: Records
    spreads: Floats
    """The standard deviation of the log weight at each temperature probed."""
    tallies: Floats
    kept: Indices
    """Runs by states by the length of one: the lowest swept level, every `thinning` sweeps of the stage."""
    kept_log_weights: Floats
    phase: int = ANNEAL
    stage: int = 0
    """Counted within the phase."""
    length: int = 0
    sweeps: int = 0
    """Made so far in the stage."""
    thinning: int = 1
    seconds: float = 0.0
    """Spent on the stage's sweeps. It feeds predictions, never a choice."""
    explored: Indices = field(default_factory=lambda: np.zeros((0, 0, 0), np.uint8))
    """Late states of the cooled runs, and then of each start that was tried without melting."""
    explored_log_weights: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    jump_rate: float = 0.0
    """Jumps for each sweep of one level; 0 if the explored states dispute nothing."""

    method = "mcmc"

    @classmethod
    def start(cls, log_odds: Floats, n_runs: int, seed: int) -> "Chain":
        """Every run starts from the certain entries alone, and its first, hot sweeps scatter it."""
        present = np.isposinf(log_odds)
        state = state_of(complete(present, np.isneginf(log_odds)) if present.any() else present)
        state = state.astype(np.min_scalar_type(node_limit(*log_odds.shape)))
        return cls(
            seed=seed,
            generators=np.array([new_generator(seed, run) for run in range(n_runs)]),
            replicas=np.tile(state, (n_runs, 1, 1)),
            inverse_temperatures=np.zeros(1),
            mixes=np.zeros(1, MIX),
            spreads=np.zeros(0),
            tallies=np.zeros(0),
            kept=np.zeros(0, state.dtype),
            kept_log_weights=np.zeros(0),
        )

    @property
    def n_runs(self) -> int:
        return len(self.replicas)

    @property
    def swept(self) -> slice:
        """A probe sweeps its own level only."""
        return slice(len(self.inverse_temperatures) - 1 if self.phase == PROBE else 0, None)

    def begin(self, phase: int, length: int, thinning: int = 1) -> None:
        self.stage = self.stage + 1 if phase == self.phase and self.length else 0
        self.phase, self.length, self.thinning, self.sweeps, self.seconds = phase, length, thinning, 0, 0.0
        self.tallies = np.array([new_tally(len(self.inverse_temperatures[self.swept]))] * self.n_runs)
        self.kept = np.zeros((self.n_runs, 0, self.replicas.shape[2]), self.replicas.dtype)
        self.kept_log_weights = np.zeros((self.n_runs, 0))

    def thin(self) -> None:
        self.kept, self.kept_log_weights = self.kept[:, 1::2].copy(), self.kept_log_weights[:, 1::2].copy()
        self.thinning *= 2
