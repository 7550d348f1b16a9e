"""The summary for programs: `OUT.summary.json`."""

import json
from typing import Any

import numpy as np

from ..model.posterior import SURE_PROBABILITY, Estimate
from ..model.result import Result
from .learning import describe_rates

OPENING = '{\n  "program": "dendropy-bipart"'


def summary_json(result: Result) -> str:
    """What is not known is null. A count of sure things leaves out those that have not converged."""
    genotypes, clones = result.genotypes, None if result.warming_up else result.clone_tree
    summary: dict[str, Any] = {
        "program": "dendropy-bipart",
        "converged": result.converged,
        "verdict": result.verdict,
        "n_cells": len(genotypes.cells),
        "n_mutations": len(genotypes.mutations),
        "missing": genotypes.missing_share,
        "model": result.model,
        "assume": result.assumptions,
        "method": result.method,
        "seed": result.provenance["settings"]["seed"],
        "rates": result.rates.dropna().to_dict("index"),
        "rates_in_words": describe_rates(result),
        "n_clades": int(result.nodes.non_trivial.sum()),
        "n_sure_clades": count_sure(result.values.support),
        "n_clones": len(clones) - 1 if clones else None,
        "n_sure_clones": count_sure(clones.support) if clones else None,
        "lineages": None,
        "seconds": result.provenance["seconds"],
        "versions": result.provenance["software"],
    }
    if clones and result.labels:
        summary["lineages"] = {
            label: dict(zip(rows["lineages"].tolist(), rows["probability"].tolist(), strict=True))
            for label, rows in result.lineages.groupby("label")
        }
    return json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def count_sure(support: Estimate) -> int:
    return int(np.count_nonzero(support.converged & (support.value >= SURE_PROBABILITY)))
