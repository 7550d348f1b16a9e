"""What `--resume` makes of a result that is already there."""

from pathlib import Path

import numpy as np

from ..api.annotate import Job
from ..api.fingerprints import observations_digest
from ..api.support import Support, load
from ..errors import InputError
from ..io.trees.writing import format_trees
from ..runtime.settings import Method, Model, Settings


def earlier_result(path: Path, job: Job, settings: Settings, *, replaceable: bool) -> Support | None:
    """The result at `path` if it is of this run. Anything else there is refused, unless it is replaceable."""
    try:
        earlier = load(path)
    except InputError:
        fault = "is not a result that this release can read"
    else:
        fault = (
            _other_model(earlier, settings) or _other_input(earlier, job) or _other_method(earlier, settings)
        )
        if not fault:
            return earlier
    if replaceable:
        return None
    raise InputError(f"{path} {fault}. Choose another output, or replace it with --force.")


def suffices(earlier: Support, settings: Settings) -> bool:
    """Whether a result is finished, and at least as accurate as the settings ask."""
    used = earlier.provenance["settings"]
    if earlier.method == Method.EXACT:
        return earlier.converged and used["tolerance"] <= settings.allowed_error
    enough = (used["samples"] or 0) >= (settings.samples or 0)
    return earlier.converged and used["precision"] <= settings.precision and enough


def _other_model(earlier: Support, settings: Settings) -> str:
    if earlier.model != settings.model:
        return f"is a result of --model {earlier.model}"
    if earlier.assumptions != settings.assume:
        assumed = ",".join(earlier.assumptions)
        return f"is a result of --assume {assumed}" if assumed else "is a result with no --assume"
    return ""


def _other_input(earlier: Support, job: Job) -> str:
    old, new = earlier.genotypes, job.genotypes
    if (old.cells, old.mutations) != (new.cells, new.mutations):
        return "is the result for other cells or mutations"
    # Machines may round a logarithm differently.
    if not np.allclose(old.log_odds, new.log_odds, rtol=1e-12, atol=1e-12):
        return "is the result for another matrix or other rates"
    if earlier.model == Model.LEARNED and observations_digest(old) != observations_digest(new):
        return "is the result for other observations, or with other rates given"
    old_tree = earlier.nexus if earlier.provenance["tree_given"] else None
    new_tree = None if job.tree is None else format_trees([job.tree], "nexus")
    return "" if old_tree == new_tree else "is the result for another tree"


def _other_method(earlier: Support, settings: Settings) -> str:
    allowed = (Method.EXACT, Method.MCMC) if settings.method == Method.AUTO else (settings.method,)
    if earlier.method not in allowed:
        return f"is a result of --method {earlier.method}"
    if earlier.method != Method.EXACT:
        used = earlier.provenance["settings"]
        for name in ("seed", "runs" if earlier.method == Method.MCMC else "weights"):
            if getattr(settings, name) not in (None, used[name]):
                return f"is a result of --{name} {used[name]}"
    return ""
