"""The model, its rates, and what else it learned, in words."""

from collections.abc import Sequence

import numpy as np

from ..kernels.arrays import Floats
from ..model.genotypes import Genotypes
from ..model.learned import Learned
from ..model.posterior import FAIR_PROBABILITY
from ..model.result import Result

_LIKELIEST = 3
_CONTRADICTED = 1.5
"""The factor by which a given rate must miss the interval."""
_LEAST_RATE = 1e-6
"""No learned rate reaches 0, so a given rate below this is judged as this."""
MANY_STRAYS = 0.25
_MANY_DOUBLETS, _FEW_DOUBLETS = 0.2, 5
"""A share of the cells, and a number that is not worth a word however few the cells are."""
_FITTED = {
    "read_error": "read error",
    "allele_share": "mutant share of reads from both alleles",
    "mutant_only": "share of carriers with the mutant allele only",
}


def describe_model(result: Result) -> str:
    assumed = f", with --assume {','.join(result.assumptions)}" if result.assumptions else ""
    return f"Model: {result.model}{assumed}."


def describe_rates(result: Result) -> str:
    """One line, with no name of the user's and nothing that would end a NEXUS comment."""
    learned, genotypes = result.learned, result.genotypes
    if learned is None or not ("fn" in learned.names or learned.fitted):
        return _stated_rates(genotypes)
    if learned.warming_up:
        return "No rates were learned, as the chain was still warming up."
    sentences = []
    if "fn" in learned.names:
        fn, fp = (learned.estimate(name) for name in ("fn", "fp"))
        sentences.append(
            f"Learned rates{doubt(result)}: mean fn {fn[0]:.2g} (95% interval {fn[1]:.2g} to {fn[2]:.2g}), "
            f"mean fp {fp[0]:.2g} ({fp[1]:.2g} to {fp[2]:.2g})."
        )
    else:
        stated = {
            "fn": genotypes.read_model.dropout / 2 if genotypes.read_model else genotypes.fn,
            "fp": genotypes.fp,
        }
        rates = (
            f"{name} {learned.fitted[name]:.2g} as estimated from them"
            if name in learned.fitted
            else f"{name} {np.mean(np.array(rate)):.3g} as given"
            for name, rate in stated.items()
        )
        sentences.append(f"Rates within clusters: {', '.join(rates)}.")
    if genotypes.read_model:
        fitted = (
            f"{words} {learned.fitted[name]:.2g}" for name, words in _FITTED.items() if name in learned.fitted
        )
        sentences.append(f"Here fn is half the dropout. Fitted beforehand: {', '.join(fitted)}.")
    return " ".join(sentences)


def describe_learning(result: Result) -> list[str]:
    """The model and the rates, and then a line for each thing that the user should know."""
    lines, learned = [f"{describe_model(result)} {describe_rates(result)}"], result.learned
    if learned and not learned.warming_up:
        lines += _events(result, learned) + _contradictions(result, learned) + _lack_of_tree(result)
        lines += _excess_of_doublets(result, learned)
    return lines + _lack_of_calls(result)


def _lack_of_calls(result: Result) -> list[str]:
    calls, lines = result.genotypes.log_odds > 0, []
    if count := np.count_nonzero(~result.called if result.learned else ~calls.any(axis=0)):
        verb, outcome = (
            ("mutation has", " and takes no part") if count == 1 else ("mutations have", " and take no part")
        )
        lines.append(f"{count:,} {verb} no call{outcome if result.learned else ''}.")
    if count := np.count_nonzero(~calls.any(axis=1)):
        verb = "cell has" if count == 1 else "cells have"
        lines.append(f"{count:,} {verb} no call, as is so for a normal cell, or one with too few data.")
    return lines


def doubt(result: Result) -> str:
    return "" if result.converged else " (not converged)"


def _stated_rates(genotypes: Genotypes) -> str:
    if genotypes.are_calls:
        rates = (
            f"{'mean ' * np.ndim(rate)}{name} {np.mean(rate):.3g}"
            for name, rate in (("fn", genotypes.fn), ("fp", genotypes.fp))
            if rate is not None
        )
        return f"Fixed rates: {', '.join(rates)}."
    if genotypes.read_model and genotypes.observations:
        return f"Fixed rates: {genotypes.read_model.describe(genotypes.observations.kind)}."
    return "No rates: each entry is taken to allow for its errors already."


def _events(result: Result, learned: Learned) -> list[str]:
    cells, mutations = result.genotypes.cells, result.genotypes.mutations
    lines = []
    for name, title, chances, names in (
        ("doublets", "doublets", learned.doublet, cells),
        ("losses", "mutations with a loss", learned.loss, mutations),
        ("strays", "stray mutations", learned.stray, mutations),
    ):
        if name in learned.names:
            mean, low, high = learned.estimate(name)
            lines.append(
                f"Expected {title}{doubt(result)}: {mean:,.1f} ({low:,.0f} to {high:,.0f})."
                + _likeliest(chances, names)
            )
    return lines


def _likeliest(chances: Floats, names: Sequence[str]) -> str:
    first = np.argsort(-chances, kind="stable")[:_LIKELIEST]
    shown = [
        f"{names[index]} ({chances[index]:.2f})" for index in first if chances[index] >= FAIR_PROBABILITY
    ]
    return f" Likeliest: {', '.join(shown)}." if shown else ""


def _contradictions(result: Result, learned: Learned) -> list[str]:
    lines = []
    for name, given in zip(("fn", "fp"), learned.given_rates, strict=True):
        if name not in learned.names or np.isnan(given):
            continue
        (_, low, high), rate = learned.estimate(name), max(given, _LEAST_RATE)
        if _CONTRADICTED * rate <= low or rate >= _CONTRADICTED * high:
            option, scale = ("dropout", 2) if result.genotypes.read_model else (name, 1)
            lines.append(
                f"The data contradict --{option} {scale * given:.3g}{doubt(result)}: they put it at "
                f"{scale * low:.2g} to {scale * high:.2g}. The supports rest on the learned rate."
            )
    return lines


def stray_share(result: Result) -> float:
    return result.learned.estimate("strays")[0] / np.count_nonzero(result.called) if result.learned else 0.0


def _lack_of_tree(result: Result) -> list[str]:
    if (share := stray_share(result)) < MANY_STRAYS:
        return []
    return [
        f"The data hardly follow a tree{doubt(result)}: {share:.0%} of the called mutations are strays, which "
        "fit no clade. Look for artefacts or mixed samples; the supports rest on the other mutations."
    ]


def _excess_of_doublets(result: Result, learned: Learned) -> list[str]:
    count, n_cells = learned.doublet.sum(), len(learned.doublet)
    if count < max(_MANY_DOUBLETS * n_cells, _FEW_DOUBLETS):
        return []
    return [
        f"Many cells look like doublets{doubt(result)}: {count / n_cells:.0%}. Calls that cross the tree, as from "
        "contamination or a batch effect, look the same. Compare the result with --assume no-doublets."
    ]
