"""Every stored record: which key of a file holds which field, and from which format version on.

Keys are fixed for good, whatever the fields come to be called. A key that is added gets `since`, the
next format version, and `before`, its value in older files.
"""

import functools
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields, structured_to_unstructured, unstructured_to_structured

from ...engines.bclt.result import TreePosterior
from ...engines.chain.learned.result import LearnedPosterior
from ...engines.chain.panel.result import PanelPosterior
from ...engines.chain.published.mix import MIX
from ...engines.chain.published.result import PublishedPosterior
from ...engines.exact.result import ExactPosterior
from ...kernels.arrays import Ints
from ...model.clades import Clades
from ...model.genotypes import Genotypes
from ...model.observations import Observations
from ...model.posterior import CladeValues, Estimate
from ...model.reads import ReadModel
from .layout import Key, Layout

FORMAT = "dendropy-bipart"
FORMAT_VERSION = 7


def _read_model(given: tuple[str, ...], **values: float) -> ReadModel:
    """The values that were not given stay the defaults of the release that wrote them."""
    model = ReadModel(**values)
    vars(model)["given"] = given
    return model


OBSERVATIONS = Layout(Observations, "kind", Key("arrays", read=tuple, write=np.stack))
GENOTYPES = Layout(
    Genotypes,
    *("log_odds", "cells", "mutations", Key("fp", optional=True), Key("fn", optional=True), "source"),
    Key("observations", since=2, optional=True, layout=OBSERVATIONS),
    Key(
        "read_model",
        since=2,
        optional=True,
        layout=Layout(_read_model, "dropout", "read_error", "precision_both", "precision_one", "given"),
    ),
    Key("cluster_of", since=2, optional=True),
)
NODES = Layout(Clades, "parent", "cell")

_ESTIMATE = Layout(Estimate, "value", "se", "converged")
VALUES = Layout(
    CladeValues,
    Key("probability", layout=_ESTIMATE),
    Key("support", layout=_ESTIMATE),
    Key("transfer", layout=_ESTIMATE),
    "expected_se",
    Key("expected", since=2, optional=True),
    Key("placed", since=2, optional=True),
)

_INVERSE_TEMPERATURES = Key("heats", "inverse_temperatures")
_MIX_COLUMNS = ["columns", "cells", "clades", "swaps", "regrafts", "relinks", "regraft_steps", "relink_steps"]
_MIXES = Key(
    "mixes",
    read=lambda table: require_fields(unstructured_to_structured(table, names=_MIX_COLUMNS), MIX),
    write=lambda mixes: structured_to_unstructured(mixes[_MIX_COLUMNS]),
)

_PACKING = Key("packing", since=5, before=lambda: np.zeros(0, np.int64))
_MODES = Key("modes", since=6, before=lambda: np.zeros(0))


def _is_packed(record: Any) -> bool:
    return bool(record.packing.size)


_LEARNED = (
    _PACKING,
    Key("states", is_compressed=_is_packed),
    *("parameters", "log_weights", "inverse_temperatures", "mixes", "sweeps", "seed", "precision"),
    *("r_hat", "runs_agree", "largest_se", "more_seconds"),
    *("column", "cell_rates", "mutation_rates", "given_rates", "fitted"),
    *("learns_rates", "has_doublets", "n_deletions", "least_calls"),
)
_LEARNED_CHAIN = (
    _PACKING,
    _MODES,
    Key("kept", is_compressed=_is_packed),
    *("seed", "generators", "replicas", "inverse_temperatures", "mixes", "spreads", "tallies", "totals"),
    *("kept_log_weights", "phase", "stage", "length", "sweeps", "thinning", "seconds"),
    *("explored", "explored_log_weights", "settled", "jump_rate"),
)

POSTERIORS = {
    "exact": Layout(
        ExactPosterior,
        *("n_cells", "masks", "probability", "column", "support"),
        *("log_z", "error_bound", "tolerance", "dropped_bound"),
    ),
    "mcmc": Layout(
        PublishedPosterior,
        *("states", "log_weights", _INVERSE_TEMPERATURES, _MIXES, "sweeps", "seed", "precision"),
        *("r_hat", "runs_agree", "largest_se", "more_seconds"),
        context=("log_odds",),
    ),
    "learned": Layout(LearnedPosterior, *_LEARNED),
    "panel": Layout(PanelPosterior, *_LEARNED),
    "bclt": Layout(
        TreePosterior,
        *("trees", "log_cm", "offsets", "part_offsets", "weights", "samples", "seed", "precision", "device"),
        *("fault", "largest_se", "effective_size", "pareto_k"),
        context=("log_odds",),
    ),
}
"""By the file's attribute `layout`, as are the checkpoints."""


@functools.cache
def checkpoints() -> dict[str, Layout]:
    """A function, as these classes load Numba, which reading a result does not need."""
    from ...engines.bclt.weighted_trees import WeightedTrees
    from ...engines.chain.chain import Chain, LearnedChain, PanelChain
    from ...engines.exact.checkpoint import ExactCheckpoint
    from ...engines.exact.totals import Totals

    def make_totals(sets: Ints | None, **sums: Any) -> Totals:
        """Before format 3, every set had a place."""
        return Totals(sets=np.arange(len(sums["support"])) if sets is None else sets, **sums)

    totals = Layout(
        make_totals,
        *("scale", "scalars", "support", "flat", "table", "n_terms"),
        # The number of rows stands last.
        Key("row_of", read=lambda rows: rows[:-1], write=lambda rows: np.append(rows, np.sum(rows >= 0))),
        Key("sets", since=3),
    )
    return {
        "exact": Layout(
            ExactCheckpoint,
            "threshold",
            "careful",
            "units",
            "done",
            "dropped",
            Key(".", "totals", layout=totals),
        ),
        "mcmc": Layout(
            Chain,
            _PACKING,
            _MODES,
            *("seed", "generators", "replicas", _INVERSE_TEMPERATURES, _MIXES, "spreads", "tallies"),
            *("kept", "kept_log_weights", "phase", "stage", "length", "sweeps", "thinning", "seconds"),
            Key("explored", since=2, before=lambda: np.zeros((0, 0, 0), np.uint8)),
            Key("explored_log_weights", since=2, before=lambda: np.zeros((0, 0))),
            Key("settled", since=2, before=lambda: np.zeros(0)),
            Key("jump_rate", since=2, before=lambda: 0.0),
            Key("totals", since=2, before=lambda: np.zeros((0, 0))),
        ),
        "learned": Layout(LearnedChain, *_LEARNED_CHAIN),
        "panel": Layout(PanelChain, *_LEARNED_CHAIN),
        "bclt": Layout(
            WeightedTrees,
            "seed",
            "weights",
            "trees",
            "log_cm",
            "part_offsets",
            "samples",
            "log_squares",
            "tail",
        ),
    }
