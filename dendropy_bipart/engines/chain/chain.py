"""All that there is to know about the runs at one moment; a checkpoint is this and nothing else."""

from dataclasses import dataclass, field

import numpy as np

from ...kernels.arrays import Floats, Indices, Ints, Records

ANNEAL, PROBE, ADAPT, SAMPLE, EXPLORE, CROSS = range(6)
"""The phases, which follow in the order ANNEAL, EXPLORE, CROSS, PROBE, ADAPT, SAMPLE."""


@dataclass(kw_only=True)
class Chain:
    """The runs go through stages together. A stage is `length` sweeps with fixed temperatures and mixes."""

    seed: int
    generators: Indices
    replicas: Records
    """Runs by levels."""
    inverse_temperatures: Floats
    """Of each level: the factor on the log-odds, falling from 1."""
    mixes: Records
    spreads: Floats = field(default_factory=lambda: np.zeros(0))
    """The standard deviation of the log weight at each temperature probed."""
    tallies: Floats
    """Each run's, for the levels swept in the stage."""
    totals: Floats
    """What the model sums over each run's sweeps of the stage, and does not keep state by state."""
    kept: Records
    """Runs by states: the lowest swept level, every `thinning` sweeps of the stage."""
    kept_log_weights: Floats = field(default_factory=lambda: np.zeros(0))
    packing: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """That of the kept states, from when sampling begins, if they are large."""
    phase: int = ANNEAL
    stage: int = 0
    """Counted within the phase."""
    length: int = 0
    sweeps: int = 0
    """Made so far in the stage."""
    thinning: int = 1
    seconds: float = 0.0
    """Spent on the stage's sweeps. It feeds predictions, never a choice."""
    explored: Records = field(default_factory=lambda: np.zeros((0, 0, 0), np.uint8))
    """Late states of the cooled runs, and then of each start that was tried without melting."""
    explored_log_weights: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    settled: Records = field(default_factory=lambda: np.zeros(0))
    """The replica in which each of those ended."""
    jump_rate: float = 0.0
    """Jumps for each sweep of one level; 0 if the explored states dispute nothing."""
    modes: Records = field(default_factory=lambda: np.zeros(0))
    """As the model fitted them after the last stage or check."""

    method = "mcmc"

    def __post_init__(self) -> None:
        self.totals = self.totals.reshape(self.n_runs, self.totals.shape[1])  # Format 1 has none.

    @property
    def n_runs(self) -> int:
        return len(self.replicas)

    @property
    def swept(self) -> slice:
        """A probe sweeps its own level only."""
        return slice(len(self.inverse_temperatures) - 1 if self.phase == PROBE else 0, None)

    @property
    def n_swept(self) -> int:
        return len(self.inverse_temperatures[self.swept])

    def begin(self, phase: int, length: int, thinning: int = 1) -> None:
        self.stage = self.stage + 1 if phase == self.phase and self.length else 0
        self.phase, self.length, self.thinning, self.sweeps, self.seconds = phase, length, thinning, 0, 0.0
        self.tallies = np.zeros((self.n_runs, self.n_swept, *self.tallies.shape[2:]))
        self.totals = np.zeros_like(self.totals)
        self.kept = np.zeros((self.n_runs, 0, *self.kept.shape[2:]), self.kept.dtype)
        self.kept_log_weights = np.zeros((self.n_runs, 0))

    def thin(self) -> None:
        half = self.kept.shape[1] // 2
        for states in self.kept:
            states[:half] = states[1::2]
        self.kept, self.kept_log_weights = self.kept[:, :half], self.kept_log_weights[:, 1::2].copy()
        self.thinning *= 2


class LearnedChain(Chain):
    """Its replicas, mixes and kept states are those of the learned model."""


class PanelChain(Chain):
    """Its replicas, mixes and kept states are those of the panel sampler."""
