"""Reading Newick and NEXUS trees as inference tools write them."""

import io
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import dendropy
import numpy as np
from dendropy.utility.error import DataParseError

from ...errors import InputError
from ...trees.nodes import append_child
from ..files import PathLike, opening_text

MAX_DEPTH = 200_000
"""Of brackets within brackets. A ladder has one level for each leaf."""

_OUR_NUMBERS = ("bipart_support", "bipart_se", "bipart_transfer", "bipart_expected_mutations")
# The group keeps the bracket of a comment that goes on past the end of its line.
_QUOTED_OR_COMMENT = re.compile(r"\[[^\]]*+\]|(\[).*|(?<![^\s(),:;=\]])'(?>(?:[^']|'')*)'")
_PAIR = re.compile(r'\s*([^=,]+?)\s*=\s*(\{(?:[^{}]|\{[^{}]*\})*\}|"[^"]*"|[^,]*)\s*(?:,|$)')
_ITEM = re.compile(r'"[^"]*"|\{[^{}]*\}|[^,\s][^,]*')

AnyTree = TypeVar("AnyTree")


def choose_tree(trees: list[AnyTree], path: PathLike, index: int | None) -> AnyTree:
    """The tree at `index`, counted from 1, which may be None only if there is no choice."""
    if index is None and len(trees) > 1:
        raise InputError(
            f"{path} holds {len(trees):,} trees. Choose one with --tree-index, from 1 to {len(trees)}."
        )
    if index is not None and not 1 <= index <= len(trees):
        raise InputError(f"{path} has no tree {index}. Give a --tree-index from 1 to {len(trees)}.")
    return trees[(index or 1) - 1]


def read_trees(path: PathLike) -> list[dendropy.Tree]:
    """Read every tree of a Newick or NEXUS file; there is at least one."""
    return list(stream_trees(path))


def stream_trees(path: PathLike) -> Iterator[dendropy.Tree]:
    """Yield the trees of a file one by one, never holding them all."""
    with opening_text(path) as file:
        yield from trees_in(file, str(path))


def parse_trees(text: str, source: str) -> list[dendropy.Tree]:
    """Parse Newick or NEXUS text, naming `source` in any error."""
    return list(trees_in(io.StringIO(text), source))


def trees_in(lines: Iterator[str], source: str) -> Iterator[dendropy.Tree]:
    """Yield the trees in lines of Newick or NEXUS; there is at least one."""
    n_blank, opening = next(((index, line) for index, line in enumerate(lines) if line.strip()), (0, ""))
    if not opening:
        raise _malformed(source, "it holds no tree")
    nexus = opening.lstrip()[:6].upper() == "#NEXUS"
    lines = itertools.chain(itertools.repeat("\n", n_blank), [opening], lines)
    indexed, taxa = _IndexedTaxa(), dendropy.TaxonNamespace(is_case_sensitive=True)
    trees = _GrowingTree.yield_from_files(
        [_Characters(_checked(lines, source, nexus=nexus))],
        schema="nexus" if nexus else "newick",
        taxon_namespace=indexed,
        preserve_underscores=True,
        case_sensitive_taxon_labels=True,
        extract_comment_metadata=False,
    )
    pending = iter(trees)
    tree = _next_tree(pending, source)
    if tree is None:
        raise _malformed(source, "it holds no tree")
    while tree is not None:
        tree.__class__ = dendropy.Tree
        for node in tree.preorder_node_iter():
            node.__class__ = dendropy.Node
            _adopt_metadata(node)
        taxa.add_taxa(indexed[len(taxa) :])
        tree.taxon_namespace = taxa
        yield tree
        tree = _next_tree(pending, source)


class _IndexedTaxa(dendropy.TaxonNamespace):
    """For reading only. DendroPy would search all the taxa for each line of a TRANSLATE table."""

    def __init__(self) -> None:
        super().__init__(is_case_sensitive=True)
        self._by_label: dict[str, dendropy.Taxon] = {}

    def add_taxon(self, taxon: dendropy.Taxon) -> None:
        super().add_taxon(taxon)
        self._by_label.setdefault(taxon.label, taxon)

    def require_taxon(self, label: str) -> dendropy.Taxon:
        return self._by_label[label] if label in self._by_label else self.new_taxon(label)


class _GrowingNode(dendropy.Node):
    add_child = append_child


class _GrowingTree(dendropy.Tree):
    """For reading only, where every child is new."""

    node_factory = _GrowingNode


class _Characters:
    """Lines as the stream that DendroPy reads, one character at a time."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._characters = itertools.chain.from_iterable(lines)

    def read(self, size: int) -> str:
        return next(self._characters, "")


def _next_tree(trees: Iterator[dendropy.Tree], source: str) -> dendropy.Tree | None:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + MAX_DEPTH)  # DendroPy recurses once per bracket, taking no C stack.
    try:
        return next(trees, None)
    except DataParseError as error:
        if repeated := re.search(r"Duplicate taxon labels: (.*)", error.message):
            raise InputError(
                f"{source}: two leaves are named {repeated[1]!r}. Give every leaf a name of its own."
            ) from None
        place = f", line {error.line_num}" if error.line_num else ""
        raise _malformed(source + place, error.message) from None
    except (UnicodeDecodeError, InputError):
        raise
    except (ValueError, TypeError, AttributeError, LookupError, RuntimeError) as error:  # On cut-off text.
        raise _malformed(source, str(error)) from None
    finally:
        sys.setrecursionlimit(limit)


def _malformed(place: str, cause: str) -> InputError:
    return InputError(f"{place}: not a valid Newick or NEXUS tree ({cause}). Check that the file is whole.")


def _checked(lines: Iterable[str], source: str, *, nexus: bool) -> Iterator[str]:
    """Pass a tree's lines on once its brackets have closed, as DendroPy is slow to find that they never do.

    A Newick tree gets its semicolon here if it has none: SCITE and ScisTree end theirs with the line.
    """
    depth, unended, comment = 0, False, ""
    held: list[str] = []
    for number, line in enumerate(lines, 1):
        bare, comment, _ = _QUOTED_OR_COMMENT.sub(r"\1", comment + line).partition("[")
        opened = bare.count("(")
        if depth + opened > MAX_DEPTH and depth + _deepest(bare) > MAX_DEPTH:
            raise InputError(
                f"{source}, line {number}: the brackets nest past the limit of {MAX_DEPTH:,} levels. "
                "Check that this is a tree, and that the file is whole."
            )
        if unended and depth == 0 and bare.lstrip().startswith("("):
            yield ";"
        depth += opened - bare.count(")")
        if bare.strip() and not nexus:
            unended = not bare.rstrip().endswith(";")
        held.append(line)
        if depth <= 0:
            yield from held
            depth, held = 0, []
    if held and not nexus:  # In NEXUS the bracket may stand in a block that holds no tree.
        raise _malformed(f"{source}, line {number - len(held) + 1}", "a bracket is never closed")
    yield from held
    if unended:
        yield ";"


def _deepest(text: str) -> int:
    """The most brackets that are open at once."""
    codes = np.frombuffer(text.encode(), np.uint8)
    brackets = codes[(codes == ord("(")) | (codes == ord(")"))]
    return int(np.cumsum(np.where(brackets == ord("("), 1, -1)).max(initial=0))


def _adopt_metadata(node: dendropy.Node) -> None:
    """Turn `[&key=value]` and NHX comments into annotations; DendroPy splits quoted commas."""
    for comment in [comment for comment in node.comments if comment.startswith("&") and "=" in comment]:
        node.comments.remove(comment)
        if comment.startswith("&&NHX"):
            pairs = [item.split("=", 1) for item in comment.split(":") if "=" in item]
        else:
            pairs = _PAIR.findall(comment[1:])
        for key, value in pairs:
            if key in _OUR_NUMBERS:
                node.annotations.add_new(key, _as_number(value))
            elif key in ("bipart_mutations", "bipart_probabilities"):
                items = value[1:-1].split(",") if value.startswith("{") else value.split("|")
                node.annotations.add_new(
                    key, items if key == "bipart_mutations" else list(map(_as_number, items))
                )
            elif value.startswith("{"):
                node.annotations.add_new(
                    key, [item.strip().strip('"') for item in _ITEM.findall(value[1:-1])]
                )
            else:
                node.annotations.add_new(key, value.strip('"'))


def _as_number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
