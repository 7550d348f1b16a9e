"""The report: one HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from ..kernels.arrays import Ints
from ..model.cell_sets import CellSets
from ..model.result import FAIR_PROBABILITY, Result
from .figure import draw, save
from .findings import describe_findings

_ROWS, _DOUBTFUL = 200, 0.95
_STRAY = " A stray mutation follows no tree."
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin-top: 2rem; } img { width: 100%; }
.verdict { border-left: 4px solid #0B3C8C; background: #F2F5FA; padding: .6rem .9rem; }
.verdict.failed { border-color: #D55E00; background: #FDF1E8; }
.scroll { max-height: 30rem; overflow: auto; } table { border-collapse: collapse; width: 100%; font-size: 14px; }
th { position: sticky; top: 0; background: #fff; box-shadow: 0 1px #888; vertical-align: bottom; }
th, td { text-align: left; padding: .25rem .6rem; font-variant-numeric: tabular-nums; } td { vertical-align: top; }
tr:nth-child(even) { background: #F6F6F6; } summary { cursor: pointer; } span { white-space: nowrap; }
"""


def report_html(result: Result, colour: str | None = None) -> str:
    picture, genotypes = io.BytesIO(), result.genotypes
    save(draw(result, colour), picture, "svg")
    image = base64.b64encode(picture.getvalue()).decode()
    software = ", ".join(f"{name} {version}" for name, version in result.provenance["software"].items())
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Clade support</title><style>{_STYLE}</style></head><body>
<h1>Clade support for {len(genotypes.cells):,} cells and {len(genotypes.mutations):,} mutations</h1>
<p class="verdict{"" if result.converged else " failed"}">{escape(result.posterior.verdict())}</p>
<p>{"<br>".join(map(escape, describe_findings(result)))}</p>
<img alt="The tree coloured by support, beside the observed matrix" src="data:image/svg+xml;base64,{image}">
<h2>Clades, the weakest first</h2>
<p>Support is the probability that some mutation seeds exactly these cells. Transfer support gives partial credit
for nearly these cells.</p>
{_clades(result)}
<h2>Doubtful mutations, the weakest first</h2>
<p>These have a probability below {_DOUBTFUL} on every node. The alternative is the likeliest set of cells found, on the
tree or not; where that is the best node itself, it is the runner-up node. No node is named where its probability is
below {FAIR_PROBABILITY}.{_STRAY if result.learned else ""}</p>
{_mutations(result)}
<p>{escape(genotypes.describe())} Made with {escape(software)}.</p>
</body></html>
"""


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]], total: int, file: str) -> str:
    """The cells of `rows` are HTML already."""
    if not total:
        return "<p>There are none.</p>"
    head = "".join(f"<th>{title}</th>" for title in titles)
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    rest = f"<p>The first {_ROWS} of {total:,}; the {file} file has all.</p>" if total > _ROWS else ""
    return f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>{rest}'


def _number(value: float, se: float, converged: bool) -> str:
    if np.isnan(value):
        return ""
    text = f"{value:.3f} ± {se:.3f}" if se >= 0.0005 else f"{value:.3f}"
    return f"<span>{text}</span>" if converged else f"<span>{text}</span> (not converged)"


def _cells(result: Result, cells: Ints) -> str:
    names = [escape(result.genotypes.cells[row]) for row in np.sort(cells)]
    if len(names) <= 6:
        return ", ".join(names) or "no cell"
    return f"<details><summary>{len(names):,} cells</summary>{', '.join(names)}</details>"


def _clades(result: Result) -> str:
    values, sets, names = result.values, result.nodes.sets(), result.genotypes.mutations
    order = result.weakest_nodes()
    rows = (
        [
            result.node_names[node],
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
        for node in order[:_ROWS]
    )
    titles = ["Node", "Cells", "Support", "Transfer support", "Expected mutations", "Leading mutations"]
    return _table(titles, rows, len(order), ".clades.tsv")


def _mutations(result: Result) -> str:
    f, sets = result.values.probability, result.nodes.sets()
    chance = np.where(result.called, f.value.max(axis=0), np.inf)
    doubtful = np.argsort(chance, kind="stable")[: np.count_nonzero(chance < _DOUBTFUL)]
    shown = doubtful[:_ROWS]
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
    strays = np.asarray(result.mutations.get("stray_probability", np.zeros(len(chance))))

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
            escape(result.node_names[node]) if chance[column] >= FAIR_PROBABILITY else "none",
            _number(chance[column], f.se[node, column], f.converged[node, column]),
            *alternative(row),
        ]
        for row, (column, node) in enumerate(zip(shown, best, strict=True))
    )
    titles = ["Mutation", "Best node", "Probability", "Alternative", "Its cells", "Probability"]
    return _table(titles, rows, len(doubtful), ".mutations.tsv")
