"""Choose an engine, run it, and put the result on the tree."""

import platform
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import dendropy

from .annotations import put_on_tree
from .arrays import Floats
from .certainty import check_certain_entries
from .clades import Clades
from .genotypes import Genotypes
from .io.tree_text import format_trees
from .parallel import Team
from .posterior import Posterior
from .settings import Progress, Settings, no_progress
from .support import Support
from .trees import build_tree, match_tree
from .version import __version__


def annotate(
    tree: dendropy.Tree | None, genotypes: Genotypes, *, progress: Progress = no_progress, **settings: Any
) -> Support:
    """Compute the Bi-partition Function, and fill `node.annotations` of `tree` in place.

    Leaves are matched to cells by name. With None for `tree`, the result is on the tree of all clades
    whose support exceeds one half. `settings` are the fields of `Settings`.

    >>> genotypes = Genotypes.from_calls([[1], [1], [0]], fp=0.01, fn=0.2, cells="abc")
    >>> tree = dendropy.Tree.get(data="((a,b),c);", schema="newick")
    >>> round(annotate(tree, genotypes).clade_support(["a", "b"]), 3)
    0.812
    """
    chosen = Settings(**settings)
    return Job.prepare(tree, genotypes).run(chosen, Team(chosen.threads), progress)


@dataclass(frozen=True, eq=False)
class Job:
    """Input that has passed every check."""

    genotypes: Genotypes
    tree: dendropy.Tree | None
    nodes: Clades | None

    @classmethod
    def prepare(cls, tree: dendropy.Tree | None, genotypes: Genotypes) -> "Job":
        nodes = None if tree is None else match_tree(tree, genotypes)
        check_certain_entries(genotypes)
        return cls(genotypes, tree, nodes)

    def run(self, settings: Settings, team: Team, progress: Progress) -> Support:
        """Run on rank 0, while any other ranks `assist`."""
        started = time.perf_counter()
        posterior = _solve(team.from_leader(lambda: self.genotypes.log_odds), settings, team, progress)
        assert posterior is not None
        nodes = Clades.from_sets(posterior.majority()) if self.nodes is None else self.nodes
        tree = build_tree(nodes, self.genotypes.cells) if self.tree is None else self.tree
        provenance = _provenance(settings, team, time.perf_counter() - started, self.tree is not None)
        nexus = format_trees([tree], "nexus")
        support = Support(
            self.genotypes, tree, nexus, nodes, posterior.values(nodes.sets()), posterior, provenance
        )
        put_on_tree(support, tree)
        return support


def assist(settings: Settings, team: Team) -> None:
    """Do one rank's share of the job that rank 0 runs."""
    _solve(team.receive(), settings, team, no_progress)


def _solve(log_odds: Floats, settings: Settings, team: Team, progress: Progress) -> Posterior | None:
    from .exact.engine import solve

    return solve(log_odds, settings, team, progress)


def _provenance(settings: Settings, team: Team, seconds: float, tree_given: bool) -> dict[str, Any]:
    libraries = {name: metadata.version(name) for name in ("dendropy", "numba", "numpy")}
    return {
        "software": {"dendropy-bipart": __version__, "python": platform.python_version(), **libraries},
        "settings": asdict(settings),
        "tree_given": tree_given,
        "ranks": team.size,
        "threads": team.workers,
        "seconds": seconds,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
