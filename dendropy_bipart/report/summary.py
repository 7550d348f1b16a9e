"""The summary of a result, for a terminal."""

from collections.abc import Sequence

from ..errors import duration
from ..model.clone_tables import mutations_of
from ..model.result import Result
from ..runtime.settings import Method, Model
from .findings import (
    chance,
    clone_size,
    counted,
    describe_findings,
    describe_order,
    has_stars,
    headline,
    some_of,
    strongest_clones,
    surest_mutations,
)
from .learning import describe_learning

_CLONES, _CLADES, _NAMES, _LIST_WIDTH = 10, 5, 5, 70


def describe_time(result: Result) -> str:
    run = result.provenance
    ranks = f" in {run['ranks']} ranks" if run["ranks"] > 1 else ""
    took = f"Took {duration(run['seconds'])} on {run['threads']} CPU thread(s){ranks}"
    had_choice = run["method_asked"] == Method.AUTO and result.model == Model.PUBLISHED
    return took + (f"; --method auto chose {result.method}." if had_choice else ".")


def summarise(result: Result) -> str:
    """What was found, then the model and the quality of the data, and then the accuracy."""
    lines = [headline(result)]
    if result.findings is None:
        lines += _clades(result)
    elif not result.warming_up:
        order = describe_order(result)
        lines += [*_clones(result), *order[:1], *(f"  {step}" for step in order[1:])]
    parts = ([*lines, *describe_findings(result)], describe_learning(result), [result.verdict])
    return "\n" + "\n\n".join(map("\n".join, parts))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _clones(result: Result) -> list[str]:
    clones, table, mutations = result.require_clones(), result.clones, result.genotypes.mutations
    if len(clones) == 1:
        return []
    own, rows = (
        mutations_of(clones, mutations),
        [["clone", "parent", "support", "cells", "mutations"]],
    )
    for clone in [*strongest_clones(clones)[:_CLONES], 0]:
        support = chance(clones.support.value[clone], clones.support.converged[clone])
        most = max(2, _LIST_WIDTH // max([7, *(len(mutations[column]) for column in own[clone])]))
        names = some_of(surest_mutations(result, own[clone], most), len(own[clone])) or "none"
        rows.append(
            [
                table["clone"][clone],
                table["parent"].fillna("")[clone],
                support,
                clone_size(result, clone),
                names,
            ]
        )
    notes = [f"  The table of clones has {counted(len(clones) - 1 - _CLONES, 'more clone')}."] * (
        len(clones) > _CLONES + 1
    )
    return _aligned(rows) + notes + ["  A star marks what has not converged."] * has_stars(result)


def _clades(result: Result) -> list[str]:
    support, rows = result.values.support, [["clade", "support", "cells"]]
    for node in result.weakest_nodes()[::-1][:_CLADES]:
        cells = sorted(result.nodes.cells_of(node))
        names = some_of([result.genotypes.cells[row] for row in cells[:_NAMES]], len(cells))
        rows.append([result.node_names[node], chance(support.value[node], support.converged[node]), names])
    return _aligned(rows) if len(rows) > 1 else []
