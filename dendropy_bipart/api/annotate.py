"""Choose an engine, run it, and put the result on the tree."""

import json
import os
import platform
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dendropy
import numpy as np

from ..engines.chain.panel.choice import is_panel
from ..engines.chain.result import ChainPosterior
from ..errors import InputError, naming
from ..io.files import PathLike
from ..io.hdf5.checkpoint import CheckpointFile
from ..io.matrices.reading import check_observed
from ..io.outputs import check_outputs
from ..io.trees.any_tree import read_inferred
from ..io.trees.writing import format_trees
from ..kernels.arrays import Floats
from ..model.cell_sets import CellSets
from ..model.certainty import check_certain_entries
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from ..model.posterior import Posterior
from ..model.result import Result
from ..runtime.control import Control, Progress, no_progress
from ..runtime.parallel import Team
from ..runtime.settings import LARGE_ENTRIES, LARGE_SECONDS, Assumption, Method, Model, Settings
from ..trees.fitting import Fitter
from ..trees.inferred import Inferred
from ..trees.nodes import build_tree, match_tree
from ..version import __version__
from .fingerprints import input_digest
from .support import Support

if TYPE_CHECKING:
    from ..engines.exact.plan import Plan
    from ..model.soft_calls import SoftCalls

MAX_CELLS = 200_000


def annotate(
    tree: dendropy.Tree | PathLike | None,
    genotypes: Genotypes,
    *,
    cells: Iterable[str] | None = None,
    progress: Progress = no_progress,
    checkpoint: PathLike | None = None,
    **settings: Any,
) -> Support:
    """Compute every clade's support and every mutation's f, and fill `node.annotations` of `tree` in place.

    Leaves are matched to cells by name, and an unrooted tree is rooted, in place, where the matrix fits
    best. A path is read as the command reads it. With None for `tree`, the result is on the tree of all
    clades whose support exceeds one half. `cells` keeps some cells only: a list, or "tree" for those on
    the tree. `provenance["notes"]` of the result says what was done to the input. `settings` are the
    fields of `Settings`. The run is saved to `checkpoint` as it goes, and resumes from that file if it exists.

    >>> genotypes = Genotypes.from_calls([[1], [1], [0]], fp=0.01, fn=0.2, cells="abc")
    >>> tree = dendropy.Tree.get(data="((a,b),c);", schema="newick")
    >>> round(annotate(tree, genotypes, model="published").clade_support(["a", "b"]), 3)
    0.812
    """
    chosen, fitter, saved = Settings(**settings), Fitter(genotypes, cells=cells), None
    if isinstance(tree, str | os.PathLike):
        given = read_inferred(tree)
        with naming(tree):
            job = Job.fitted(given, fitter)
    else:
        job = Job.fitted(tree, fitter)
    if checkpoint is not None:
        check_outputs([Path(checkpoint)], force=True)
        saved = CheckpointFile(Path(checkpoint), job.fingerprint, chosen, resume=True)
    chosen = job.settle(chosen, saved)
    support = job.run(chosen, Team(chosen.threads), Control(progress, saved, resuming=saved is not None))
    if saved and support.converged:
        saved.discard()
    return support


@dataclass(frozen=True, eq=False)
class Job:
    """Input that has passed the checks that every model needs."""

    genotypes: Genotypes
    tree: dendropy.Tree | None
    nodes: Clades | None
    asked: CellSets | None = None
    """Sets of cells whose values must be accurate, in place of the tree's."""
    notes: Sequence[str] = ()
    """What was done to the matrix and the tree."""

    @classmethod
    def fitted(cls, given: Inferred | dendropy.Tree | None, fitter: Fitter) -> "Job":
        if given is None and fitter.follows_tree:
            raise InputError("--cells tree needs a tree. Give one, or list the cells.")
        tree = None if given is None else fitter.fit(given)
        if fitter.leaves_cells_out:
            check_observed(fitter.genotypes)
        return replace(cls.prepare(tree, fitter.genotypes), notes=fitter.notes)

    @classmethod
    def prepare(cls, tree: dendropy.Tree | None, genotypes: Genotypes) -> "Job":
        if len(genotypes.cells) > MAX_CELLS:
            raise InputError(
                f"{len(genotypes.cells):,} cells are more than the {MAX_CELLS:,} leaves that can be annotated. "
                "Pool the cells into clusters with --groups, or choose some with --cells."
            )
        nodes = None if tree is None else match_tree(tree, genotypes)
        return cls(genotypes, tree, nodes)

    def fingerprint(self, model: str) -> str:
        return input_digest(self.genotypes, self.nodes, model)

    def settle(self, settings: Settings, checkpoint: CheckpointFile | None = None) -> Settings:
        """Name the model, give a large matrix its time, and refuse input that it cannot take."""
        model, genotypes = checkpoint.model if checkpoint else settings.chosen_model, self.genotypes
        if model == Model.PUBLISHED:
            genotypes.require_rates()
            check_certain_entries(genotypes)
        elif not (genotypes.log_odds > 0).any():
            raise InputError(
                "no entry speaks for a mutation, so the learned model has nothing to learn from. "
                "Check the file, and that the options choose the part of it that holds the data."
            )
        elif (
            Assumption.KNOWN_RATES in settings.assume
            and genotypes.are_calls
            and (genotypes.fp is None or genotypes.fn is None)
        ):
            raise InputError(
                "--assume known-rates needs the rates. Give --fp and --fn, or let them be learned."
            )
        elif settings.max_time is None and genotypes.log_odds.size >= LARGE_ENTRIES:
            settings = replace(settings, max_time=LARGE_SECONDS)
        return replace(settings, model=model)

    def run(self, settings: Settings, team: Team, control: Control) -> Support:
        """Run on rank 0 with the settings from `settle`, while any other ranks `assist`."""
        assert settings.model is not None
        started, chosen = time.perf_counter(), settings
        sets = self.asked if self.asked is not None or self.nodes is None else self.nodes.sets()
        observed, plan = _observed(self.genotypes, chosen), None
        panel = _as_panel(observed, control)
        if isinstance(observed, np.ndarray):
            method, plan = _choose_method(observed, settings, team, control)
            chosen = replace(chosen, method=method, tolerance=settings.allowed_error)
        else:
            chosen = replace(chosen, method=Method.MCMC)
        posterior = _solve(*team.share((observed, chosen, panel)), sets, self.nodes, plan, team, control)
        assert posterior is not None
        nodes = _consensus(posterior) if self.nodes is None else self.nodes
        tree = build_tree(nodes, self.genotypes.cells) if self.tree is None else self.tree
        values = posterior.values(nodes.sets())
        provenance = _provenance(
            replace(chosen, **posterior.chosen_settings()), team, time.perf_counter() - started
        )
        provenance |= {"tree_given": self.tree is not None, "method_asked": settings.method}
        provenance["notes"] = list(self.notes)
        result = Result(self.genotypes, format_trees([tree], "nexus"), nodes, values, posterior, provenance)
        return Support.on_tree(result, self.tree)


def assist(team: Team) -> None:
    """Do one rank's share of the job that rank 0 runs."""
    observed, settings, panel = team.receive()
    _solve(observed, settings, panel, None, None, None, team, Control(interrupt=team.interrupt))


def _observed(genotypes: Genotypes, settings: Settings) -> "Floats | SoftCalls":
    """The data as the model takes them: log-odds for the published one."""
    if settings.model == Model.PUBLISHED:
        return genotypes.log_odds
    from ..model.soft_calls import soft_calls

    return soft_calls(genotypes, known=Assumption.KNOWN_RATES in settings.assume)


def _as_panel(observed: "Floats | SoftCalls", control: Control) -> bool:
    """Whether the panel sampler does the work. A resumed run keeps its sampler."""
    if control.checkpoints and control.checkpoints.layout:
        return control.checkpoints.layout == "panel"
    return not isinstance(observed, np.ndarray) and is_panel(observed)


def _choose_method(
    log_odds: Floats, settings: Settings, team: Team, control: Control
) -> tuple[str, "Plan | None"]:
    """The method, and for `auto` the plan that showed the exact one to be quick."""
    resumed = control.checkpoints.method if control.checkpoints else None
    if resumed and settings.method not in (Method.AUTO, resumed):
        raise InputError(
            f"the checkpoint is of --method {resumed}. Resume with that, or start afresh with --force."
        )
    if resumed or settings.method != Method.AUTO:
        return resumed or settings.method, None
    from ..engines.exact.plan import quick_plan

    plan = quick_plan(log_odds, settings, team)
    return (Method.MCMC, None) if plan is None else (Method.EXACT, plan)


def _solve(
    observed: Any,
    settings: Settings,
    panel: bool,
    sets: CellSets | None,
    tree: Clades | None,
    plan: "Plan | None",
    team: Team,
    control: Control,
) -> Posterior | None:
    if settings.method == Method.EXACT:
        from ..engines.exact.engine import solve as sum_trees

        return sum_trees(observed, settings, team, control, plan)
    if settings.method == Method.BCLT:
        from ..engines.bclt.engine import solve as sample_trees

        return sample_trees(observed, sets, settings, team, control)
    from ..engines.chain.engine import solve as sample

    if settings.model == Model.PUBLISHED:
        from ..engines.chain.published.model import PublishedModel

        return sample(PublishedModel, observed, sets, settings, team, control, tree)
    if panel:
        from ..engines.chain.panel.model import PanelModel

        return sample(PanelModel, observed, sets, settings, team, control, tree)
    from ..engines.chain.learned.model import LearnedModel

    return sample(LearnedModel, observed, sets, settings, team, control, tree)


def _consensus(posterior: Posterior) -> Clades:
    """The tree to report on when none is given."""
    if isinstance(posterior, ChainPosterior):
        return posterior.consensus()
    return Clades.from_sets(posterior.majority())


def _provenance(settings: Settings, team: Team, seconds: float) -> dict[str, Any]:
    libraries = {name: metadata.version(name) for name in ("dendropy", "numba", "numpy")}
    return {
        "software": {"dendropy-bipart": __version__, "python": platform.python_version(), **libraries},
        "settings": json.loads(json.dumps(asdict(settings), default=np.generic.item)),
        "ranks": team.size,
        "threads": team.workers,
        "seconds": seconds,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
