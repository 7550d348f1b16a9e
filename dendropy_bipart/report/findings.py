"""What was found, in words: clones, the order of mutations, labels and clades."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..kernels.arrays import Ints
from ..model.clone_tables import mutations_of
from ..model.findings import CloneTree
from ..model.posterior import SURE_PROBABILITY
from ..model.result import NEEDS_CHAIN, Result
from .learning import MANY_STRAYS, doubt, stray_share
from .overview import count_sure

FEW_CELLS = 30
"""Among more, one doubtful cell often voids an exact set."""
WELL_PLACED = 0.9
_CHANGES = {"adds": "with", "drops": "without"}
_LEADING, _STEPS, _LABELS, _NAMES = 30, 8, 12, 10


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chance(value: float, converged: bool = True) -> str:
    """A star marks a value that has not converged."""
    shown = (
        min(value, SURE_PROBABILITY - 0.01) if value < SURE_PROBABILITY else value
    )  # Never rounded up to sure.
    return "" if np.isnan(value) else f"{shown:.2f}{'' if converged else '*'}"


def has_stars(result: Result) -> bool:
    """A result of an earlier release may have converged on all but its clones."""
    clones = result.clone_tree
    parts = (clones.support, clones.mutation_probability, clones.cell_probability) if clones else ()
    return not (result.converged and all(part.converged.all() for part in parts))


def some_of(names: Sequence[str], total: int) -> str:
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def headline(result: Result) -> str:
    clones = result.clone_tree
    if result.warming_up:
        return "Nothing was found yet, as the chain was still warming up."
    if clones is None:
        return describe_clades(result)
    found, sure = counted(len(clones) - 1, "clone"), count_sure(clones.support)
    if not (result.converged or sure):
        return f"Nothing is sure yet, as the run has not converged. So far it suggests {found}."
    if len(clones) == 1:
        return f"The data resolve no clone: {_why_unresolved(result)}."
    if not sure:
        return f"Found {found}, but none is sure: {_why_unresolved(result)}."
    which = "all" if sure == len(clones) - 1 > 1 else f"{sure:,}"
    return f"Found {found}{doubt(result)}, {which} sure (support {SURE_PROBABILITY} or more)."


def _why_unresolved(result: Result) -> str:
    genotypes = result.genotypes
    if (strays := stray_share(result)) >= MANY_STRAYS:
        return f"{strays:.0%} of the called mutations follow no tree"
    shared = np.count_nonzero((genotypes.log_odds > 0).sum(axis=0) > 1)
    if not shared:
        return "no mutation is called in more than one cell"
    return (
        f"with {counted(shared, 'mutation')} called in more than one cell, and {genotypes.missing_share:.0%} of the "
        "entries missing, the calls fit rival trees about as well"
    )


def strongest_clones(clones: CloneTree) -> Ints:
    """Those below the root, by falling support. Of equals, the earlier."""
    return 1 + np.argsort(-clones.support.value[1:].round(2), kind="stable")


def clone_size(result: Result, clone: int) -> str:
    clones = result.require_clones()
    median, low, high = clones.n_cells[clone]
    mark = "" if clones.cell_probability.converged[:, clone].all() else "*"
    return f"{median:,}{mark}" + (f" ({low:,} to {high:,})" if low < high else "")


def surest_mutations(result: Result, own: Sequence[int], most: int) -> list[str]:
    """The names of a clone's surest mutations in their given order, with the probability of any that is not sure."""
    estimate, names = result.require_clones().mutation_probability, result.genotypes.mutations
    chosen = np.sort(np.argsort(-estimate.value[own].round(2), kind="stable")[:most])
    return [
        names[column] + "*" * (not estimate.converged[column])
        if estimate.value[column] >= SURE_PROBABILITY
        else f"{names[column]} ({chance(estimate.value[column], estimate.converged[column])})"
        for column in (own[index] for index in chosen)
    ]


def followed_by_the_rest(result: Result, columns: list[int]) -> Ints:
    """Add the other mutations that take part, by name: sorted by their calls, they would look like a lineage."""
    rest = set(np.flatnonzero(result.called).tolist()) - set(columns)
    return np.array(columns + sorted(rest, key=result.genotypes.mutations.__getitem__))


def leading_mutations(result: Result) -> Ints:
    """A few mutations to show the order of, by clone: all that take part, or else each clone's surest in turn."""
    clones, names = result.require_clones(), result.genotypes.mutations
    own = mutations_of(clones, names)
    columns = followed_by_the_rest(result, [column for part in own for column in part])
    turn = np.full(len(names), np.inf)
    for part in own:
        turn[np.array(part, int)[np.argsort(-clones.mutation_probability.value[part], kind="stable")]] = (
            range(len(part))
        )
    return columns[np.sort(np.argsort(turn[columns], kind="stable")[:_LEADING])]


def describe_order(result: Result) -> list[str]:
    """A count of the sure pairs, and then the steps from which all sure orders follow."""
    columns = leading_mutations(result)
    if len(columns) < 2:
        return []
    order, names = result.require_findings().order(columns), np.array(result.genotypes.mutations)[columns]
    before, together, apart = (
        part.converged & (part.value >= SURE_PROBABILITY)
        for part in (order.before, order.together, order.apart)
    )
    pairs = np.triu_indices(len(columns), 1)
    which = "mutations" if len(columns) == result.called.sum() else f"{len(columns)} leading mutations"
    if not (before | before.T | together | apart)[pairs].any():
        return [f"No pair of {which} has a sure order." if result.converged else "No order is sure yet."]
    steps: dict[tuple[str, ...], list[str]] = {}
    for later, earlier in zip(names, (before & ~(before @ before)).T, strict=True):
        if earlier.any():
            steps.setdefault(tuple(names[earlier]), []).append(later)
    return [
        f"Of {counted(len(pairs[0]), 'pair')} of {which}{doubt(result)}, {before.sum():,} are surely in order, "
        f"{together[pairs].sum():,} surely on one branch and {apart[pairs].sum():,} surely apart.",
        *(
            " before ".join(some_of(part[:_NAMES], len(part)) for part in step)
            for step in list(steps.items())[:_STEPS]
        ),
        *[f"and {counted(len(steps) - _STEPS, 'more step')}, which `order` prints"] * (len(steps) > _STEPS),
    ]


def describe_cells(result: Result) -> str:
    cells = result.cells
    placed, doublets = (cells["probability"] >= WELL_PLACED).sum(), cells["clone"].isna().sum()
    left = f"; {counted(doublets, 'probable doublet')} in none" if doublets else ""
    return (
        f"Cells placed in a clone or the root with a probability of {WELL_PLACED} or more{doubt(result)}: "
        f"{placed:,} of {len(cells):,}{left}."
    )


def describe_labels(result: Result) -> list[str]:
    if not result.labels:
        return []
    lines, numbers = [], result.labels.numbers
    for number, label in enumerate(result.labels.names[:_LABELS]):
        shares = result.lineages[result.lineages["label"] == label].set_index("lineages")["probability"]
        rest = shares.drop(1, errors="ignore").nlargest(1)
        others = "".join(
            f"; of {counted(count, 'lineage') if count else 'no mutated cell'}, {share:.2f}"
            for count, share in rest.items()
        )
        lines.append(
            f"Label {label} ({counted(np.count_nonzero(numbers == number), 'cell')}){doubt(result)}: the "
            f"probability of one lineage, as from one seeding, is {shares.get(1, 0.0):.2f}{others}."
        )
    if (more := len(result.labels.names) - _LABELS) > 0:
        lines.append(f"The table of lineages has {counted(more, 'more label')}.")
    if unlabelled := np.count_nonzero(numbers < 0):
        lines.append(f"No label was given for {counted(unlabelled, 'cell')}.")
    return lines


def describe_clades(result: Result) -> str:
    support, inner = result.values.support, result.nodes.non_trivial
    tree = "The given tree" if result.provenance["tree_given"] else "The consensus tree"
    if not inner.any():
        why = (
            f": {_why_unresolved(result)}" if result.converged and not result.provenance["tree_given"] else ""
        )
        return f"{tree} has no clade below its root{why}."
    sure = f"{count_sure(support):,} at a support of {SURE_PROBABILITY} or more"
    text = f"{tree} has {counted(inner.sum(), 'clade')}, {sure}"
    if short := np.count_nonzero(~support.converged):
        return f"{text}; {short:,} have not converged."
    if result.findings and len(result.genotypes.cells) > FEW_CELLS:
        return f"{text}. One doubtful cell voids such an exact set, so among many cells read the clones."
    weakest = result.weakest_nodes()[0]
    if support.value[weakest] >= SURE_PROBABILITY:
        return f"{text}."
    return f"{text}; the weakest is {result.node_names[weakest]}, at {chance(support.value[weakest])}."


def describe_nearest(row: pd.Series) -> list[str]:
    """For a row of `support_table`."""
    lines = []
    for kind, title in (("nearest", "The nearest well-supported set"), ("clone", "The nearest clone")):
        if not np.isnan(support := row[f"{kind}_support"]):
            changes = [
                f"{word} {row[f'{kind}_{key}']}" for key, word in _CHANGES.items() if row[f"{kind}_{key}"]
            ]
            name = f", {row[kind]}," if row[kind] else ""
            lines.append(
                f"{title}{name} has a support of {chance(support, row['converged'])}. "
                f"It is these cells{' ' * bool(changes)}{' and '.join(changes)}."
            )
    return [
        f"Exactly these cells have a support of {chance(row['support'], row['converged'])}.",
        *lines,
    ] * bool(lines)


def describe_findings(result: Result) -> list[str]:
    """What follows the headline, apart from the order of mutations."""
    if result.warming_up:
        return []
    if result.findings is None:
        return [NEEDS_CHAIN]
    has_clades = result.provenance["tree_given"] or len(result.genotypes.cells) <= FEW_CELLS
    return [*describe_labels(result), describe_cells(result), *[describe_clades(result)] * has_clades]
