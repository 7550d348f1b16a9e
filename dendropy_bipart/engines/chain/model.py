"""What the chain's machinery asks of a model: its replicas, its moves and its estimates."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ...kernels.arrays import Bools, Floats, Indices, Ints, Records
from .chain import Chain
from .result import ChainPosterior
from .tempering import Sweeps


@dataclass
class Run:
    """One run's part of the `Chain`, at the levels that are swept."""

    generator: Indices
    replicas: Records
    tally: Floats
    totals: Floats


@dataclass(frozen=True)
class Round:
    """Some sweeps, for every run alike."""

    inverse_temperatures: Floats
    mixes: Records
    sweeps: Sweeps
    jumps: float
    """Tried in each sweep of the lowest level, on average."""
    modes: Records = field(default_factory=lambda: np.zeros(0))
    """Those of the `Chain`."""


@dataclass(frozen=True)
class Costs:
    """Rough nanoseconds on one core. They stand in for the clock in every choice, so a seed fixes the result."""

    sweep: float
    measure: float
    """To sweep one replica, and to take all estimates from one state."""


class Probed(Protocol):
    """A model whose runs warm-up can tell apart, and let jump between what they find."""

    def margins(self, kept: Records) -> Floats:
        """For runs by states, numbers by which runs in different modes can be told apart."""

    def jump_rate(self, explored: Records) -> float:
        """Jumps for each sweep of one level, given the states that the starts have settled on."""

    def prepare_jumps(self, explored: Records) -> None: ...


class Model(Protocol):
    """Every rank has one. A replica and a kept state are arrays or records of the model's own."""

    chain_type: type[Chain]
    log_odds: Floats
    """Finite ones, from which trees to start from are built."""
    melting_point: float
    """An inverse temperature at which a chain all but ignores the data."""
    costs: Costs
    probed: Probed | None
    """Without it warm-up does not look for the need to temper, and builds a ladder only once sampling proves slow."""
    slow_sweeps: float
    """With more sweeps than this for each level between independent draws, the ladder is made hotter."""

    def __init__(self, observed: Any, assume: Collection[str]) -> None: ...

    @staticmethod
    def working_bytes(n_cells: int, n_mutations: int, threads: int) -> float:
        """The memory of one rank, apart from the kept states."""

    @staticmethod
    def state_bytes(n_cells: int, n_mutations: int) -> float:
        """The memory to keep one state, and to take estimates from it."""

    @staticmethod
    def states_needed(n_cells: int, n_mutations: int) -> float:
        """How many must be kept however large they are, times the square of the precision."""

    def first_replica(self) -> Records:
        """One that the first, hot sweeps scatter."""

    def replica_of(self, matrix: Bools, cooled: Records | None = None) -> Records:
        """From a conflict-free matrix like `log_odds`. Parameters that settle slowly may be taken from `cooled`."""

    def as_kept(self, replicas: Records) -> Records:
        """What would be kept of replicas, with their leading axes."""

    def packing(self, replicas: Records) -> Ints:
        """That of the states to be kept, from a replica of each run. Empty if they are not packed."""

    def log_priors(self, kept: Records) -> Floats:
        """What the prior of their trees would add to the log weights of runs by states."""

    def blank_sums(self) -> tuple[Floats, Floats]:
        """One level's tally and one run's totals at the start of a stage."""

    def mixes(self, tallies: Floats | None, *, annealing: bool) -> Records:
        """Each level's mix of moves, from all runs' tallies; with None, the first mix of one level."""

    def modes(self, replicas: Records) -> Records:
        """Distributions to propose states from, fitted to what these replicas have visited. Perhaps none."""

    def sampling_mixes(self, mixes: Records, replicas: Records) -> Records:
        """From those that warm-up ended with, and a replica of each run."""

    def advance(self, thread: int, round_: Round, run: Run) -> tuple[Records, Floats]:
        """Sweep `run` in place. Returns the states to keep, and their log weights."""

    def posterior(self, chain: Chain, kept: Records, **shared: Any) -> ChainPosterior:
        """`shared` has the fields of `ChainPosterior` that do not depend on the model."""
