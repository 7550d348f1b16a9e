"""Cutting an alignment into segments, and finding where along it each tree belongs."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import dendropy

from ...errors import InputError, listing, naming
from ...io.files import PathLike
from ...io.tables import read_rows
from ...io.trees.newick import stream_trees
from ...runtime.control import Progress, no_progress
from ..limits import LEAF_BYTES, check_memory, check_taxa
from ..prior.gibbs import MAX_LISTED_SEGMENTS
from ..prior.topologies import taxa_of

_LEAVES_BETWEEN_CHECKS = 10_000


def segment_ranges(sites: int, length: int) -> list[tuple[int, int]]:
    """Return each segment's first and last site, from 1. A remainder under half a length joins the last."""
    count = (2 * sites + length) // (2 * length) if length > 0 else 0
    if not 2 <= count <= MAX_LISTED_SEGMENTS:
        raise InputError(
            f"{sites:,} sites in segments of {length:,} do not make from 2 to {MAX_LISTED_SEGMENTS:,} "
            "segments. Choose another segment length."
        )
    ends = [*range(length, count * length, length), sites]
    return [(index * length + 1, end) for index, end in enumerate(ends)]


def partition_text(sites: int, length: int) -> str:
    """Return the segments as a NEXUS partition file for IQ-TREE."""
    ranges = enumerate(segment_ranges(sites, length), 1)
    charsets = "".join(f"\tcharset segment_{number} = {start}-{end};\n" for number, (start, end) in ranges)
    return f"#NEXUS\nbegin sets;\n{charsets}end;\n"


class TreeFiles(NamedTuple):
    """The trees of several files in order, with each one's file and a description for messages."""

    trees: list[dendropy.Tree]
    paths: list[Path]
    places: list[str]


def read_tree_files(
    paths: Sequence[PathLike],
    check: Callable[[int, int], None] = lambda count, taxa: check_taxa(taxa),
    progress: Progress = no_progress,
) -> TreeFiles:
    """Read every tree of every file, but a MrBayes consensus only once.

    So that input past a limit is not read to its end, `check` is called after each tree, with the number of
    trees so far and that tree's taxa.
    """
    found, leaves, checked = TreeFiles([], [], []), 0, 0
    for done, path in enumerate(paths):
        trees: list[dendropy.Tree] = []
        for tree in stream_trees(path):
            taxa = len(tree.leaf_nodes())
            leaves += taxa
            # With conformat=simple, MrBayes repeats the consensus under the same name, without support.
            if len(trees) == 1 and trees[0].label == tree.label in ("con_50_majrule", "con_all_compat"):
                continue
            trees.append(tree)
            with naming(path):
                check(len(found.trees) + len(trees), taxa)
            if leaves > checked + _LEAVES_BETWEEN_CHECKS:
                checked = leaves
                check_memory(2 * leaves * LEAF_BYTES, "Working on the trees read so far", "Take a region.")
            progress("Reading trees", done / len(paths))
        for number, tree in enumerate(trees, 1):
            found.trees.append(tree)
            found.paths.append(Path(path))
            found.places.append(str(path) if len(trees) == 1 else f"{path}, tree {number}")
    return found


def complete_trees(files: TreeFiles, *, skip: bool) -> TreeFiles:
    """Return the trees that hold every taxon. The others are refused, or with `skip` left out."""
    names = [set(taxa_of(tree, place)) for tree, place in zip(files.trees, files.places, strict=True)]
    everyone = set().union(*names)
    if everyone not in names:
        raise InputError(
            f"No tree holds all {len(everyone):,} taxa; {files.places[0]} lacks "
            f"{listing(sorted(everyone - names[0]))}. Check the names, or add a tree of the whole alignment."
        )
    complete = TreeFiles([], [], [])
    for tree, path, place, own in zip(*files, names, strict=True):
        if own == everyone:
            complete.trees.append(tree)
            complete.paths.append(path)
            complete.places.append(place)
        elif not skip:
            raise InputError(
                f"{place} lacks the taxa {listing(sorted(everyone - own))}. Candidates need every taxon: "
                "leave such trees out with --skip-incomplete."
            )
    return complete


def tree_positions(files: TreeFiles, source: str | None) -> list[int]:
    """Number each tree's segment by "order", by the "names" of the files, or from a table.

    With no source the order counts, unless numbered file names say otherwise: a shell lists
    seg10 before seg2, and a missing file would silently close its gap.
    """
    if source not in (None, "order", "names"):
        return _positions_from_table(files, Path(str(source)))
    numbers = _numbers_in_names(files.paths)
    if source == "names":
        if numbers is None:
            raise InputError(
                "--positions names needs one tree per file, and file names that differ in one number only. "
                "Give a table of positions instead."
            )
        return numbers
    if source is None and numbers is not None:
        for index in range(1, len(numbers)):
            if numbers[index] != numbers[index - 1] + 1:
                raise InputError(
                    f"{files.paths[index]} comes after {files.paths[index - 1]}, so the numbers in the names "
                    "do not count up by one. Add --positions names to take them as segment numbers, or "
                    "--positions order to keep the order given."
                )
    return list(range(1, len(files.trees) + 1))


def _numbers_in_names(paths: list[Path]) -> list[int] | None:
    """Return the number that alone tells the paths apart, if there is one. It may recur in a path."""
    pieces = [re.split(r"([0-9]+)", str(path)) for path in paths]
    if len(set(paths)) < len(paths) or len({tuple(piece[::2]) for piece in pieces}) > 1:
        return None
    columns = zip(*(map(int, piece[1::2]) for piece in pieces), strict=True)
    varying = {column for column in columns if len(set(column)) > 1}
    return list(varying.pop()) if len(varying) == 1 else None


def _positions_from_table(files: TreeFiles, path: Path) -> list[int]:
    header, *rows = read_rows(path)
    names = [name.lower() for name in header.fields]
    if names.count("position") != 1:
        raise InputError(f"{path}, line {header.line}: the header must have one column named position.")
    records = [dict(zip(names, row.fields, strict=False)) for row in rows]
    for row, record in zip(rows, records, strict=True):
        if not re.fullmatch(r"[0-9]{1,15}(\.0)?", record.get("position", "")):
            raise InputError(
                f"{path}, line {row.line}: the position {record.get('position', '')!r} is not a segment "
                "number. Give a whole number in plain digits."
            )
    positions = [int(float(record["position"])) for record in records]
    if "file" not in names:
        if len(positions) != len(files.trees):
            raise InputError(
                f"{path} has {len(positions):,} positions for {len(files.trees):,} trees. Give one for each."
            )
        return positions
    by_file: dict[str, list[int]] = {}
    for record, position in zip(records, positions, strict=True):
        by_file.setdefault(str(Path(record.get("file", ""))), []).append(position)
    matches = [by_file.get(str(file)) or by_file.get(file.name, []) for file in files.paths]
    for file, match in zip(files.paths, matches, strict=True):
        if len(match) != 1:
            raise InputError(f"{path} has {len(match)} rows for {file}. Give one row for each file.")
    return [match[0] for match in matches]
