"""The report's frame, and its tables, which sort by a click on a column's title."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape

MOST_ROWS = 500
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; }
h3 { font-size: 1rem; margin: 1.6rem 0 0; } img { width: 100%; } p, li { overflow-wrap: anywhere; }
.lead { border-left: 4px solid #0B3C8C; background: #F2F5FA; padding: .6rem .9rem; font-size: 1.1rem; }
.failed { border-left: 4px solid #D55E00; background: #FDF1E8; padding: .6rem .9rem; }
.note { color: #555; font-size: 14px; margin: .4rem 0; }
.scroll { max-height: 26rem; overflow: auto; } table { border-collapse: collapse; width: 100%; font-size: 14px; }
thead th { position: sticky; top: 0; background: #fff; box-shadow: 0 1px #888; vertical-align: bottom; }
th, td { text-align: left; padding: .25rem .6rem; font-variant-numeric: tabular-nums; } td { vertical-align: top; }
th button { all: unset; cursor: pointer; } th button:focus-visible { outline: 2px solid #0B3C8C; }
th button::after { content: "\\a0↕"; color: #888; } [aria-sort=ascending] button::after { content: "\\a0↑"; }
[aria-sort=descending] button::after { content: "\\a0↓"; }
.scroll tr:nth-child(even) { background: #F6F6F6; } summary { cursor: pointer; }
summary, span { white-space: nowrap; }
.grid { overflow-x: auto; } .grid table { width: auto; font-size: 11px; }
.grid th { padding: 0 .4rem; font-weight: normal; white-space: nowrap; text-align: right; }
.grid thead th { position: static; box-shadow: none; padding: .3rem 0; text-align: center; }
.grid thead span { writing-mode: vertical-rl; rotate: 180deg; }
.grid td { padding: .15rem .2rem; min-width: 1.5rem; text-align: center; border: 1px solid #fff; }
.before { background: #0B3C8C; color: #fff; } .after { background: #B9CDEE; }
.together { background: #A8DDC9; } .apart { background: #F8D9A0; } .unsure { background: #F1F1F1; color: #555; }
.note span[class] { padding: 0 .3rem; }
@media print { .scroll { max-height: none; } * { print-color-adjust: exact; } }
"""
_SCRIPT = """
const words = new Intl.Collator(undefined, { numeric: true });
for (const button of document.querySelectorAll("th button")) button.addEventListener("click", () => {
  const title = button.parentElement, body = title.closest("table").tBodies[0];
  const sign = title.ariaSort === "ascending" ? -1 : 1;
  for (const other of title.parentElement.cells) other.ariaSort = null;
  title.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...body.rows].map(row => [row.cells[title.cellIndex].textContent, row]);
  const numeric = rows.every(([text]) => /^(\\d[\\d,]*(\\.\\d+)?([* ]|$)|$)/.test(text));
  const number = text => parseFloat(text.replaceAll(",", ""));
  rows.sort(([a], [b]) => !a - !b || sign * (numeric ? number(a) - number(b) : words.compare(a, b)));
  body.append(...rows.map(([, row]) => row));
});
"""


def document(title: str, body: str) -> str:
    """The browser is told to fetch nothing, and to run no script but ours."""
    digest = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{_STYLE}</style></head><body>
<h1>{escape(title)}</h1>
{body}
<script>{_SCRIPT}</script></body></html>
"""


def bullets(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>\n" for line in lines)
    return f"<ul>{items}</ul>" if items else ""


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], total: int = 0, file: str = "") -> str:
    """The cells of `rows` are HTML already. Of a `total` past `MOST_ROWS`, the `file` has the rest."""
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    if not body:
        return "<p>There are none.</p>"
    head = "".join(f"<th><button>{escape(title)}</button></th>" for title in titles)
    rest = note(f"The first {MOST_ROWS} of {total:,}; the {file} file has all.") if total > MOST_ROWS else ""
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>{rest}'


def folded(names: Sequence[str], total: int, noun: str, most: int = 6) -> str:
    """A long list opens by a click. `names` may be fewer than the `total`."""
    text = ", ".join(map(escape, names)) + ", …" * (total > len(names))
    return text if total <= most else f"<details><summary>{total:,} {noun}</summary> {text}</details>"
