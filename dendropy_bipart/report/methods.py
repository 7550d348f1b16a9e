"""A paragraph for the methods of a paper, and what it cites."""

import re

from ..model.result import Result
from ..runtime.settings import Assumption, Method
from .learning import describe_rates

CITATIONS = (
    "Rashidi Mehrabadi et al. (2025). RECOMB 2025.",
    "Bridgers et al. (2025). Improved Algorithms for Bi-Partition Function Computation. WABI 2025. "
    "doi:10.4230/LIPIcs.WABI.2025.5",
    "Moreno, Holder and Sukumaran (2024). DendroPy 5: a mature Python library for phylogenetic computing. "
    "Journal of Open Source Software 9(101), 6943. doi:10.21105/joss.06943",
)
_RATES = {"fn": "false-negative rate", "fp": "false-positive rate"}


def describe_methods(result: Result) -> str:
    genotypes, software = result.genotypes, result.provenance["software"]
    found = "Clones, the order of mutations and clade supports" if result.findings else "Clade supports"
    rows = "cells" if genotypes.cluster_of is None else "clusters"
    sentences = [
        f"{found} were computed for {len(genotypes.cells):,} {rows} and {len(genotypes.mutations):,} mutations "
        f"with dendropy-bipart {software['dendropy-bipart']}, which builds on the Bi-partition Function (Rashidi "
        f"Mehrabadi et al. 2025; Bridgers et al. 2025) and on DendroPy {software['dendropy']} (Moreno et al. 2024), "
        f"under Python {software['python']}, NumPy {software['numpy']} and Numba {software['numba']}.",
        _model(result),
        re.sub(r"\b(fn|fp)\b", lambda match: _RATES[match[0]], describe_rates(result)),
        _computation(result),
    ]
    return " ".join(sentences + ["The computation did not converge."] * (not result.converged))


def _model(result: Result) -> str:
    if not result.learned:
        return "We used the published model, which allows for no doublet and no loss or recurrence of a mutation."
    allowed = ["doublets"] * ("doublets" in result.learned.names)
    allowed += ["loss of mutations"] * (Assumption.NO_LOSS not in result.assumptions)
    events = f"{', '.join(allowed)}{' and ' * bool(allowed)}mutations that follow no tree"
    return f"We used its learned model, which allows for {events}."


def _computation(result: Result) -> str:
    settings = result.provenance["settings"]
    if result.method == Method.EXACT:
        return f"Values were summed exactly, to within {result.error_bound:.1e}."
    if result.method == Method.BCLT:
        return f"Values were approximated from sampled binary trees (seed {settings['seed']})."
    return (
        f"The posterior was sampled by Markov chain Monte Carlo in {settings['runs']} independent runs (seed "
        f"{settings['seed']}), for a standard error of at most {settings['precision']:g} on each probability."
    )
