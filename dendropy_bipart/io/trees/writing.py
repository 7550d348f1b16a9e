"""Writing trees as NEXUS, NHX or Newick, in the forms that tree viewers read correctly."""

import re
from collections.abc import Callable
from pathlib import Path

import dendropy

from ...errors import InputError
from ...trees.nodes import UNSAFE, node_name, safe_name
from ...trees.rooting import has_unrooted_shape

_STYLES = {
    **dict.fromkeys((".nex", ".nexus", ".nxs"), "nexus"),
    **dict.fromkeys((".nwk", ".newick", ".tree", ".tre"), "newick"),
    ".nhx": "nhx",
}

_UNQUOTABLE = re.compile(r"""["'\[\]:;\n]""")

NodeText = Callable[[dendropy.Node], str]


def tree_style(path: Path) -> str:
    """Return "nexus", "nhx" or "newick", from the ending of an output's name."""
    if path.suffix.lower() not in _STYLES:
        raise InputError(f"{path}: the ending names no tree format. End the name with .nex, .nhx or .nwk.")
    return _STYLES[path.suffix.lower()]


def format_trees(
    trees: list[dendropy.Tree], style: str, *, shown: str | None = None, comment: str = ""
) -> str:
    """Return the text of a tree file. All trees must have the same leaves.

    `shown` is the annotation that FigTree displays on opening NEXUS, and that plain Newick, which
    holds no annotations, writes as the inner label. Only NEXUS has room for the `comment`.
    """
    if style == "nexus":
        return _nexus(trees, shown, comment)

    def shown_or_label(node: dendropy.Node) -> str:
        if shown is None or node.is_leaf():
            return _label(node)
        return str(node.annotations.get_value(shown, ""))

    if style == "nhx":
        return "".join(_newick(tree, _label, _nhx_comment) + "\n" for tree in trees)
    return "".join(_plain_newick(tree, shown_or_label) + "\n" for tree in trees)


def _plain_newick(tree: dendropy.Tree, label: NodeText) -> str:
    """Some viewers refuse `[&R]`, so a rooted tree that would pass for unrooted gets a stem instead."""
    text = _newick(tree, label, lambda node: "")
    return f"({text[:-1]});" if tree.is_rooted and has_unrooted_shape(tree) else text


def _nexus(trees: list[dendropy.Tree], shown: str | None, comment: str) -> str:
    leaves = [_label(leaf) for leaf in trees[0].leaf_node_iter()]
    lines = [
        "#NEXUS",
        f"[{comment}]" if comment else "",
        "begin taxa;",
        f"\tdimensions ntax={len(leaves)};",
        "\ttaxlabels",
    ]
    lines += [*(f"\t\t{leaf}" for leaf in leaves), "\t;", "end;", "", "begin trees;"]
    # Awkward leaf names stay out of the tree itself. R's readers need the keys in ascending order.
    keys = {leaf: str(key) for key, leaf in enumerate(leaves, 1)}
    lines += ["\ttranslate", ",\n".join(f"\t\t{key} {leaf}" for leaf, key in keys.items()), "\t;"]

    def name(node: dendropy.Node) -> str:
        return (keys[_label(node)] if node.is_leaf() else _label(node)) + _nexus_comment(node)

    for number, tree in enumerate(trees, 1):
        rooting = "U" if tree.is_rooted is False else "R"
        title = safe_name(tree.label or f"tree_{number}")
        lines.append(f"\ttree {_quoted(title)} = [&{rooting}] {_newick(tree, name, lambda node: '')}")
    lines.append("end;")
    if shown is not None:
        lines += ["", "begin figtree;", "\tset nodeLabels.isShown=true;"]
        lines += [f'\tset nodeLabels.displayAttribute="{shown}";', "\tset nodeLabels.significantDigits=3;"]
        lines += ["\tset nodeLabels.fontSize=12;", "\tset tipLabels.fontSize=12;", "end;"]
    return "\n".join(lines) + "\n"


def _newick(tree: dendropy.Tree, before_length: NodeText, after_length: NodeText) -> str:
    pieces: list[str] = []
    pending: list[dendropy.Node | str] = [";", tree.seed_node]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
            continue
        length = "" if node.edge.length is None else f":{float(node.edge.length)!r}"
        pending.append(before_length(node) + length + after_length(node))
        for position, child in enumerate(reversed(node.child_nodes())):
            pending += ["," if position else ")", child]
        if not node.is_leaf():
            pending.append("(")
    return "".join(pieces)


def _label(node: dendropy.Node) -> str:
    name = node_name(node)
    return _quoted(name) if name else ""


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_.]+", name) else "'" + name.replace("'", "''") + "'"


def _metadata(node: dendropy.Node) -> list[tuple[str, object]]:
    pairs = [
        (item.name, item.value)
        for part in (node, node.edge)
        if part.has_annotations
        for item in part.annotations
    ]
    if notes := [*node.comments, *node.edge.comments]:  # Readers take one comment per node.
        pairs.append(("comment", " ".join(notes)))
    return [(str(key), value) for key, value in pairs if value is not None and str(value) not in ("", "[]")]


def _nexus_comment(node: dendropy.Node) -> str:
    def text(value: object) -> str:
        if isinstance(value, list | tuple):
            return "{" + ",".join(map(text, value)) + "}"
        plain = str(value)
        if re.fullmatch(r"#\w+|\{[\w.,+-]*\}", plain) or not UNSAFE.search(plain):  # A colour, an inner list.
            return plain
        return '"' + _UNQUOTABLE.sub("_", plain) + '"'

    def key_text(key: str) -> str:  # FigTree's own keys start with "!"; MrBayes writes "prob(percent)".
        return re.sub(r"[^\w.+\-/|%!()]", "_", key)

    items = [f"{key_text(key)}={text(value)}" for key, value in _metadata(node)]
    return f"[&{','.join(items)}]" if items else ""


def _nhx_comment(node: dendropy.Node) -> str:
    def text(value: object) -> str:
        return (
            "|".join(text(item).replace("|", "_") for item in value)
            if isinstance(value, list | tuple)
            else safe_name(str(value))
        )

    items = [f":{safe_name(key)}={text(value)}" for key, value in _metadata(node)]
    return f"[&&NHX{''.join(items)}]" if items else ""


def losses(tree: dendropy.Tree, style: str) -> list[str]:
    """Say what of a tree's labels and annotations a style cannot hold as they are."""
    pairs = [
        pair
        for node in tree.preorder_node_iter()
        for pair in _metadata(node)
        if not pair[0].startswith("bipart_")
    ]
    if style == "newick":
        labelled = any(node_name(node) for node in tree.preorder_internal_node_iter())
        lost = (["inner labels"] if labelled else []) + sorted({key for key, _ in pairs})
        note = (
            f"Newick holds only the support, so the tree's {', '.join(lost)} are left out; .nex keeps them."
        )
        return [note] if lost else []
    unsafe = UNSAFE if style == "nhx" else _UNQUOTABLE
    keys = sorted(
        {
            key
            for key, value in pairs
            if unsafe.search("".join(map(str, value)) if isinstance(value, list) else str(value))
        }
    )
    note = f"Characters that would break tree readers became _ in the annotations {', '.join(keys)}."
    return [note] if keys else []
