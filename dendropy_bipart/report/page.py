"""The report: one HTML page that needs no other file."""

import base64
import io
from html import escape

from ..model.posterior import FAIR_PROBABILITY, SURE_PROBABILITY
from ..model.result import Result
from . import page_tables as tables
from .figures.drawing import CLADES, CLONES, chosen_view, draw, save
from .findings import FEW_CELLS, counted, describe_findings, describe_order, has_stars, headline
from .learning import describe_learning
from .markup import bullets, document, note
from .methods import CITATIONS, describe_methods

_CAPTIONS = {
    CLONES: "The clones, beside the observed matrix with its cells and mutations grouped by clone. A cell has the "
    "mutations of its clone and of those above it. Within a clone, the order of rows and columns means nothing.",
    CLADES: "The tree of cells, coloured by the probability of each clade, beside the observed matrix.",
}
_CLONES = (
    "A clone is a branch with mutations on it, and the cells that have those and no later ones. Its support is "
    "the probability that the branch is distinct and in this place. The root's cells have none of the clones' "
    f"mutations. In brackets are 95% intervals, and any mutation's probability below {SURE_PROBABILITY}."
)
_TERMS = (
    "fn is the chance that a mutation is missed, and fp that an absent one is called. A doublet is two cells "
    "read as one. A stray mutation follows no tree, as an artefact does."
)
_RELATIONS = f"""<p class="note">The row's mutation arose <span class="before">&lt; before</span> the column's,
<span class="after">&gt; after</span> it, <span class="together">= on the same branch</span>, or
<span class="apart">| apart</span> from it, on another lineage or none. <span class="unsure">Grey</span> is below
{SURE_PROBABILITY}, and ? means that no answer passes one half. A star marks what has not converged.
Point at a square for its probability.</p>"""


def report_html(
    result: Result, view: str | None = None, colour: str | None = None, collapse: float | None = None
) -> str:
    genotypes, view = result.genotypes, chosen_view(result, view, colour)
    has_clones = result.findings is not None and not result.warming_up
    parts = []
    if has_stars(result):
        stars = (
            "" if result.warming_up else " A star marks each value that has not converged: do not rely on it."
        )
        parts.append(f'<p class="failed">{escape(result.verdict)}{stars}</p>')
    parts += ["<h2>Findings</h2>", f'<p class="lead">{escape(headline(result))}</p>']
    parts += [tables.clones_table(result), note(_CLONES)] if has_clones else []
    parts.append(bullets(describe_findings(result)))
    if has_clones and result.labels:
        parts += ["<h3>Cells by likeliest clone and label</h3>", tables.labels_table(result)]
    if not result.warming_up:
        views = [view, CLADES] if view == CLONES and result.provenance["tree_given"] else [view]
        parts += ["<h2>Figure</h2>", *(_figure(result, each, colour, collapse) for each in views)]
    if has_clones and (order := describe_order(result)):
        parts += ["<h2>Order of mutations</h2>", f"<p>{escape(order[0])}</p>", bullets(order[1:])]
        if result.converged or order[1:]:  # Otherwise it would be all stars.
            parts += [tables.order_grid(result), _RELATIONS]
    quality = [genotypes.describe(), *result.provenance.get("notes", ()), *describe_learning(result)]
    parts += ["<h2>Data quality</h2>", bullets(quality + [result.verdict] * result.converged), note(_TERMS)]
    if not result.warming_up:
        parts += ["<h2>Tables</h2>", note("Click a column's title to sort by it."), *_tables(result)]
    parts += ["<h2>Methods</h2>", f"<p>{escape(describe_methods(result))}</p>", bullets(CITATIONS)]
    sizes = f"{counted(len(genotypes.cells), 'cell')} and {counted(len(genotypes.mutations), 'mutation')}"
    return document(
        f"{'Clones and lineages' if result.findings else 'Clade support'}: {sizes}", "\n".join(parts)
    )


def _figure(result: Result, view: str, colour: str | None, collapse: float | None) -> str:
    picture = io.BytesIO()
    save(draw(result, view, colour, collapse), picture, "svg")
    image = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="The {view} and the matrix" src="data:image/svg+xml;base64,{image}">{note(_CAPTIONS[view])}'


def _tables(result: Result) -> list[str]:
    parts = []
    if result.findings:
        parts += [
            "<h3>Mutations</h3>",
            note(
                "The probabilities that each arose on its clone's branch, was later lost, or follows no tree."
            ),
            tables.mutations_table(result),
            "<h3>Cells, the least sure first</h3>",
            note(
                "The probabilities that each is in its clone, and that it is a doublet of separate lineages."
            ),
            tables.cells_table(result),
        ]
    parts += [
        "<h3>Clades, the strongest first</h3>",
        note(
            "Support is the probability that some mutation seeds exactly these cells. Transfer support gives "
            "credit for nearly these cells, so near copies of one lineage all have it."
        ),
        tables.clades_table(result),
    ]
    if not result.findings or len(result.genotypes.cells) <= FEW_CELLS:
        parts += [
            "<h3>Mutations with no sure node</h3>",
            note(
                f"These have a probability below {SURE_PROBABILITY} on every node. The alternative is the "
                "likeliest set of cells found, on the tree or not; where that is the best node itself, it is the "
                f"runner-up node. No node is named where its probability is below {FAIR_PROBABILITY}."
            ),
            tables.doubtful_table(result),
        ]
    return parts
