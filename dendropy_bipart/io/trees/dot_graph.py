"""The nodes and edges of a DOT file.

A DOT library would refuse what SCITE and infSCITE write: names with any character, unquoted, and empty labels.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from ...errors import InputError

# Atomic groups, as Python before 3.11.5 misreads a possessive quantifier on a group.
_QUOTED = r'"(?>(?:[^"\\]|\\.)*)"'
_HTML = r"<(?>(?:[^<>\n]|<[^<>\n]*+>|>(?![\s,\]]))*)>"
_TOKEN = re.compile(
    rf"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z)|^\#[^\n]*)
    |(?P<attributes>\[(?>(?:=\s*{_HTML}|{_QUOTED}|[^\[\]"])*)\])
    |(?P<arrow>->)
    |(?P<setting>\w++\s*=\s*{_QUOTED})
    |(?P<name>{_QUOTED}|(?:[^\s"\[{{}};-]|-(?!>)|;(?=[^\s;}}]))+)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ATTRIBUTE = re.compile(rf"\b(\w++)\s*=\s*({_QUOTED}|{_HTML}|[^\s,;\]]*)", re.DOTALL)

Attributes = dict[str, str]


@dataclass
class Graph:
    parents: dict[str, list[str]] = field(default_factory=dict)
    """For each node that an edge leads to, where they come from; an edge written twice is here twice."""
    attributes: dict[str, Attributes] = field(default_factory=dict)
    """A node's own."""
    defaults: dict[str, Attributes] = field(default_factory=dict)
    """Those of the last `node [...]` statement before a node's first mention."""
    declarations: Counter[str] = field(default_factory=Counter)
    """How often a node is given attributes."""

    def get(self, node: str, key: str) -> str:
        return self.attributes.get(node, {}).get(key, "")

    def label(self, node: str) -> str:
        return self.get(node, "label") or node


def parse_graph(text: str) -> Graph:
    if not text.rstrip().endswith("}"):
        raise InputError("the graph has no closing brace. Check that the file is whole.")
    graph, defaults = Graph(), Attributes()
    last, in_edge, after_arrow = "", False, False
    for token in _TOKEN.finditer(text, text.find("{") + 1):
        if token.lastgroup == "arrow":
            after_arrow = True
        elif token.lastgroup == "name":
            name = _unquoted(token[0])
            graph.defaults.setdefault(name, defaults)
            if after_arrow:
                graph.parents.setdefault(name, []).append(last)
            last, in_edge, after_arrow = name, after_arrow, False
        elif token.lastgroup == "attributes" and not in_edge:
            attributes = {key: _unquoted(value) for key, value in _ATTRIBUTE.findall(token[0])}
            if last == "node":
                defaults = attributes
            else:
                graph.attributes.setdefault(last, {}).update(attributes)
                graph.declarations[last] += 1
    return graph


def _unquoted(text: str) -> str:
    return text[1:-1].replace('\\"', '"') if text.startswith('"') else text
