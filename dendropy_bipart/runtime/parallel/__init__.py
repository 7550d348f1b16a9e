"""The one place that knows threads and MPI. Engines see a `Team`, which may be a single process."""

from .dealer import Unit
from .memory import memory_bytes
from .ranks import RankFailure, launched_rank, launched_team
from .team import Team

__all__ = ["RankFailure", "Team", "Unit", "launched_rank", "launched_team", "memory_bytes"]
