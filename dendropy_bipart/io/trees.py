"""Reading Newick and NEXUS trees as inference tools write them."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import dendropy
from dendropy.utility.error import DataParseError

from ..errors import InputError
from .files import PathLike, read_text

_QUOTED_OR_COMMENT = re.compile(r"\[[^\]]*\]|(?<![^\s(),:;=\]])'(?:[^']|'')*'")
_PAIR = re.compile(r'\s*([^=,]+?)\s*=\s*(\{(?:[^{}]|\{[^{}]*\})*\}|"[^"]*"|[^,]*)\s*(?:,|$)')
_ITEM = re.compile(r'"[^"]*"|\{[^{}]*\}|[^,\s][^,]*')


def read_tree(path: PathLike, *, index: int | None = None) -> dendropy.Tree:
    """Read one tree from a Newick or NEXUS file.

    Names are kept as typed, underscores and letter case included. `index` counts from 1, and is
    needed where the file holds several trees.
    """
    trees = read_trees(path)
    if index is None and len(trees) > 1:
        raise InputError(
            f"{path} holds {len(trees):,} trees. Choose one with --tree-index, from 1 to {len(trees)}."
        )
    if index is not None and not 1 <= index <= len(trees):
        raise InputError(f"{path} has no tree {index}. Give a --tree-index from 1 to {len(trees)}.")
    return trees[(index or 1) - 1]


def read_trees(path: PathLike) -> list[dendropy.Tree]:
    """Read every tree of a Newick or NEXUS file; there is at least one."""
    return parse_trees(read_text(path), str(path))


def parse_trees(text: str, source: str) -> list[dendropy.Tree]:
    """Parse Newick or NEXUS text, naming `source` in any error."""
    nexus = text.lstrip()[:6].upper() == "#NEXUS"
    try:
        with _recursion_depth(text.count("(")):
            trees = dendropy.TreeList.get(
                data=text if nexus else _with_semicolons(text),
                schema="nexus" if nexus else "newick",
                taxon_namespace=dendropy.TaxonNamespace(is_case_sensitive=True),
                preserve_underscores=True,
                case_sensitive_taxon_labels=True,
                extract_comment_metadata=False,
            )
    except DataParseError as error:
        if repeated := re.search(r"Duplicate taxon labels: (.*)", error.message):
            raise InputError(
                f"{source}: two leaves are named {repeated[1]!r}. Give every leaf a name of its own."
            ) from None
        place = f", line {error.line_num}" if error.line_num else ""
        raise _malformed(source + place, error.message) from None
    except (ValueError, TypeError, AttributeError, LookupError) as error:  # DendroPy, on cut-off text.
        raise _malformed(source, str(error)) from None
    if not trees:
        raise _malformed(source, "it holds no tree")
    for tree in trees:
        for node in tree.preorder_node_iter():
            _adopt_metadata(node)
    return list(trees)


def _malformed(place: str, cause: str) -> InputError:
    return InputError(f"{place}: not a valid Newick or NEXUS tree ({cause}). Check that the file is whole.")


def _with_semicolons(text: str) -> str:
    """End each tree with a semicolon: SCITE and ScisTree end theirs with the line."""
    bare = _QUOTED_OR_COMMENT.sub(lambda match: " " * len(match[0]), text)
    if ";" in bare:
        return text if bare.rstrip().endswith(";") else text + ";"
    pieces, start, depth = [], 0, 0
    for match in re.finditer(r"[()]", bare):
        depth += 1 if match[0] == "(" else -1
        line_start = bare.rfind("\n", start, match.start()) if match[0] == "(" and depth == 1 else -1
        if line_start > start and ")" in bare[start:line_start]:
            pieces.append(text[start:line_start])
            start = line_start
    return ";".join([*pieces, text[start:]]) + ";"


@contextmanager
def _recursion_depth(levels: int) -> Iterator[None]:
    """Let DendroPy's parser recurse once per bracket. Python frames take no C stack."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + levels)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _adopt_metadata(node: dendropy.Node) -> None:
    """Turn `[&key=value]` and NHX comments into annotations; DendroPy splits quoted commas."""
    for comment in [comment for comment in node.comments if comment.startswith("&") and "=" in comment]:
        node.comments.remove(comment)
        if comment.startswith("&&NHX"):
            pairs = [item.split("=", 1) for item in comment.split(":") if "=" in item]
        else:
            pairs = _PAIR.findall(comment[1:])
        for key, value in pairs:
            if value.startswith("{"):
                node.annotations.add_new(
                    key, [item.strip().strip('"') for item in _ITEM.findall(value[1:-1])]
                )
            else:
                node.annotations.add_new(key, value.strip('"'))
