"""The tables of the report."""

from html import escape

import numpy as np
import pandas as pd

from ..kernels.arrays import Ints
from ..model.cell_sets import CellSets
from ..model.clone_tables import mutations_of
from ..model.posterior import FAIR_PROBABILITY, SURE_PROBABILITY
from ..model.result import Result
from .findings import chance, clone_size, leading_mutations, surest_mutations
from .markup import MOST_ROWS, folded, table

_MOST_NAMES = 200


def clones_table(result: Result) -> str:
    clones, names = result.require_clones(), result.clones[["clone", "parent"]].fillna("").to_numpy()
    rows = (
        [
            *names[clone],
            chance(clones.support.value[clone], clones.support.converged[clone]),
            f"<span>{clone_size(result, clone)}</span>",
            folded(surest_mutations(result, own, _MOST_NAMES), len(own), "mutations", 12),
        ]
        for clone, own in enumerate(mutations_of(clones, result.genotypes.mutations)[:MOST_ROWS])
    )
    return table(["Clone", "Parent", "Support", "Cells", "New mutations"], rows, len(clones), ".clones.tsv")


def labels_table(result: Result) -> str:
    assert result.labels
    rows = (
        [clone, *(f"{row.n_cells:,}{'' if row.converged else '*'}" for row in own.itertuples())]
        for clone, own in result.label_counts.groupby("clone", sort=False)
    )
    return table(["Clone", *result.labels.names], rows)


def order_grid(result: Result) -> str:
    """Each pair's likeliest relation, which is coloured only if it is sure."""
    columns = leading_mutations(result)
    order = result.require_findings().order(columns)
    names = [escape(result.genotypes.mutations[column]) for column in columns]
    parts = (order.before, order.together, order.apart)
    values = np.array([order.before.value.T, *(part.value for part in parts)])
    settled = np.all([order.before.converged.T, *(part.converged for part in parts)], axis=0)

    def entry(row: int, column: int) -> str:
        if row == column:
            return "<td></td>"
        likeliest = values[:, row, column].argmax()
        relation, value = ("after", "before", "together", "apart")[likeliest], values[likeliest, row, column]
        kind = relation if value >= SURE_PROBABILITY and settled[row, column] else "unsure"
        sign = ("&gt;", "&lt;", "=", "|")[likeliest] if value > 0.5 else "?"
        title = f"{names[row]}, {names[column]}: {relation} {chance(value, settled[row, column])}"
        return f'<td class="{kind}" title="{title}">{sign}{"" if settled[row, column] else "*"}</td>'

    head = "".join(f"<th><span>{name}</span></th>" for name in names)
    body = "\n".join(
        f"<tr><th>{name}</th>{''.join(entry(row, other) for other in range(len(names)))}</tr>"
        for row, name in enumerate(names)
    )
    return f'<div class="grid"><table><thead><tr><th></th>{head}</tr></thead>\n{body}</table></div>'


def cells_table(result: Result) -> str:
    cells = result.cells.assign(label=result.labels.of_cell if result.labels else "")
    cells = cells.sort_values("probability", na_position="first", kind="stable")
    titles = {"cell": "Cell"} | ({"label": "Label"} if result.labels else {})
    titles |= {"clone": "Clone", "probability": "Probability", "runner_up": "Runner-up"}
    titles |= {"doublet_probability": "Doublet", "fn": "False negatives", "missing": "Missing"}
    return _plain(cells, titles, cells["converged"] & result.converged, ".cells.tsv")


def mutations_table(result: Result) -> str:
    mutations = result.mutations[result.called].sort_values(
        "clone_probability", ascending=False, kind="stable"
    )
    titles = {"mutation": "Mutation", "clone": "Clone", "clone_probability": "Probability"}
    titles |= {"loss_probability": "Lost", "stray_probability": "Stray", "fn": "False negatives"}
    return _plain(mutations, titles, mutations["clone_converged"] & result.converged, ".mutations.tsv")


def _plain(frame: pd.DataFrame, titles: dict[str, str], converged: pd.Series, file: str) -> str:
    def text(value: str | float | None, settled: bool) -> str:
        return chance(value, settled) if isinstance(value, float) else f"<span>{escape(value or '')}</span>"

    rows = (
        [text(value, settled or column == "missing") for column, value in zip(titles, values, strict=True)]
        for values, settled in zip(frame[list(titles)][:MOST_ROWS].to_numpy(), converged, strict=False)
    )
    return table(list(titles.values()), rows, len(frame), file)


def _number(value: float, se: float, converged: bool) -> str:
    if np.isnan(value):
        return ""
    text = f"{value:.3f} ± {se:.3f}" if se >= 0.0005 else f"{value:.3f}"
    return f"<span>{text}{'' if converged else '*'}</span>"


def _cells(result: Result, cells: Ints) -> str:
    names = [result.genotypes.cells[row] for row in np.sort(cells)[:_MOST_NAMES]]
    return folded(names, len(cells), "cells") or "no cell"


def clades_table(result: Result) -> str:
    values, sets, names = result.values, result.nodes.sets(), result.genotypes.mutations
    order = result.weakest_nodes()[::-1]
    rows = (
        [
            escape(result.node_names[node]),
            _cells(result, sets.cells_of(node)),
            *(
                _number(part.value[node], part.se[node], part.converged[node])
                for part in (values.support, values.transfer)
            ),
            f"{result.expected_mutations[node]:.2f}",
            ", ".join(
                f"<span>{escape(names[column])} ({values.probability.value[node, column]:.2f})</span>"
                for column in result.leading_mutations(node)[:3]
            ),
        ]
        for node in order[:MOST_ROWS]
    )
    titles = ["Node", "Cells", "Support", "Transfer support", "Expected mutations", "Leading mutations"]
    return table(titles, rows, len(order), ".clades.tsv")


def doubtful_table(result: Result) -> str:
    f, sets = result.values.probability, result.nodes.sets()
    best_f = np.where(result.called, f.value.max(axis=0), np.inf)
    doubtful = np.argsort(best_f, kind="stable")[: np.count_nonzero(best_f < SURE_PROBABILITY)]
    shown = doubtful[:MOST_ROWS]
    ranked = np.argsort(-f.value[:, shown], axis=0, kind="stable")
    best, second = ranked[0], ranked[min(1, len(sets) - 1)]
    others = result.posterior.favourites(shown).reshape(len(shown), sets.n_cells)
    # The learned model's sets leave out the doublets, which may stand on either side of a clade.
    singlets = ~(result.cells["doublet_probability"].to_numpy() > 0.5)
    is_best = (others == sets[best].rows())[:, singlets].all(axis=1) & others.any(axis=1)
    others = np.where(is_best[:, None], sets[second].rows(), others)
    found = result.posterior.pairs(others, shown) if len(shown) else f
    node_of = dict(zip(sets.hashes().tolist(), result.node_names, strict=True))
    hashes = CellSets.from_rows(others).hashes().tolist()
    strays = np.asarray(result.mutations.get("stray_probability", np.zeros(len(best_f))))

    def alternative(row: int) -> list[str]:
        node, stray = node_of.get(hashes[row]), strays[shown[row]]
        if stray >= max(found.value[row], FAIR_PROBABILITY):
            return ["stray", "", _number(stray, 0.0, result.converged)]
        if node is not None and found.value[row] < FAIR_PROBABILITY:
            return ["none", "", ""]
        return [
            "off the tree" if node is None else escape(node),
            _cells(result, np.flatnonzero(others[row])),
            _number(found.value[row], found.se[row], found.converged[row]),
        ]

    rows = (
        [
            f"<span>{escape(result.genotypes.mutations[column])}</span>",
            escape(result.node_names[node]) if best_f[column] >= FAIR_PROBABILITY else "none",
            _number(best_f[column], f.se[node, column], f.converged[node, column]),
            *alternative(row),
        ]
        for row, (column, node) in enumerate(zip(shown, best, strict=True))
    )
    titles = ["Mutation", "Best node", "Probability", "Alternative", "Its cells", "Probability"]
    return table(titles, rows, len(doubtful), ".mutations.tsv")
