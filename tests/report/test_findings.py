"""Findings that are made by hand, in the tables, the summary, the figure and the report."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
import toytree
from Bio import Phylo
from matplotlib.text import Text

from dendropy_bipart.io.trees.writing import format_trees
from dendropy_bipart.model.clone_tables import unknown_clones
from dendropy_bipart.report.figures.drawing import save
from dendropy_bipart.report.overview import summary_json
from dendropy_bipart.report.page import report_html
from dendropy_bipart.report.summary import summarise
from dendropy_bipart.trees.clones import build_clone_tree

from ..helpers import tree_of
from .handmade import CELLS, LABELS, MUTATIONS, handmade


@pytest.fixture(scope="module")
def result():
    return handmade().with_labels(LABELS)


def rows_of(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def texts_of(figure):
    return [text.get_text().strip() for text in figure.findobj(Text)]


def test_the_tables(result):
    assert rows_of(result.clones.iloc[:, :7]) == [
        ["root", None, None, 1, 1, 1, ""],
        ["c1", "root", 1, 2, 1, 3, "APC,TP53"],
        ["c2", "c1", 0.99, 2, 2, 3, "$x$ <i>"],
        ["c3", "c1", 0.6, 1, 0, 2, '"@sub,[1]"'],
    ]
    assert rows_of(result.cells[["clone", "probability", "runner_up"]]) == [
        *(["root", 1, None], ["c1", 0.98, None], ["c1", 0.6, "c3"], ["c2", 1, None], ["c2", 1, None]),
        *(["c3", 0.9, "c1"], [None, None, "c2"]),
    ]
    mutations = result.mutations[["clone", "clone_probability", "stray_probability", "fn"]]
    assert rows_of(mutations)[3:] == [["c3", 0.7, 0, 0.2], [None, None, 0, 0.2]]
    assert rows_of(result.order("$x$ <i>", "APC")) == [["$x$ <i>", "APC", 0, 1, 0, 0, True]]
    assert (result.cells_of("c1"), result.cells_of("clone:c3")) == (CELLS[1:6], ["s,1"])


def test_the_tables_of_labels(result):
    counts = result.label_counts.set_index(["label", "clone"])
    assert counts["n_cells"].unstack()[["root", "c1", "c2", "c3"]].to_numpy().tolist() == [
        [0, 0, 2, 0],
        [0, 2, 0, 1],
    ]
    assert counts["expected_cells"]["_colon"].tolist() == pytest.approx([0.02, 1.68, 0.1, 1.32])
    assert rows_of(result.lineages) == [
        ["=<u>liver", 1, 0.75, True],
        ["=<u>liver", 2, 0.25, True],
        ["_colon", 2, 1, True],
    ]


@pytest.mark.parametrize(("converged", "collapse"), [(True, None), (True, 0.7), (False, 0.7)])
def test_the_clone_tree(converged, collapse):
    tree = tree_of(format_trees([build_clone_tree(handmade(converged), collapse)], "nexus"))
    found = {node.annotations.get_value("bipart_clone"): node.annotations for node in tree}
    assert list(found) == ["root", "c1", "c2", "c3"][: 3 if converged and collapse else 4]
    values = [found["c1"].get_value(f"bipart_{key}") for key in ("support", "n_cells_high", "mutations")]
    assert values == ([1, "3", ["APC", "TP53"]] if converged else [None] * 3)


def test_other_programs_read_the_clone_tree(folder, result):
    (folder / "clones.nex").write_text(format_trees([build_clone_tree(result, None)], "nexus"))
    assert {node.bipart_clone for node in toytree.tree("clones.nex").traverse()} >= {"c1", "c2", "c3"}
    assert [leaf.name for leaf in Phylo.read("clones.nex", "nexus").get_terminals()] == ["c2", "c3"]


def test_the_summary_has_the_findings_first(result):
    lines = [" ".join(line.split()) for line in summarise(result).strip().split("\n")]
    assert lines[:8] == [
        "Found 3 clones, 2 sure (support 0.95 or more).",
        "clone parent support cells mutations",
        "c1 root 1.00 2 (1 to 3) APC (0.94), TP53",
        "c2 c1 0.99 2 (2 to 3) $x$ <i>",
        "c3 c1 0.60 1 (0 to 2) @sub,[1] (0.70)",
        "root 1 none",
        "Of 10 pairs of mutations, 2 are surely in order, 1 surely on one branch and 5 surely apart.",
        "APC, TP53 before $x$ <i>",
    ]
    assert "one seeding, is 0.75; of 2 lineages, 0.25." in lines[8]
    assert lines[-1] == "A verdict."
    summary = json.loads(summary_json(result))
    assert (summary["n_clones"], summary["n_sure_clones"], summary["n_sure_clades"]) == (3, 2, 0)
    assert summary["lineages"]["=<u>liver"] == {"1": 0.75, "2": 0.25}


def test_the_summary_says_why_nothing_is_resolved():
    result = handmade()
    clones = unknown_clones(7, 5)
    result.findings.clones = replace(clones, n_cells=np.full((1, 3), 7))
    assert "The data resolve no clone: with 5 mutations called in more than one cell, and 9%" in summarise(
        result
    )


def test_values_that_have_not_converged_are_marked_everywhere():
    result = handmade(converged=False, copies=5).with_labels(LABELS)
    text, page = summarise(result), report_html(result)
    assert text.startswith("\nNothing is sure yet")
    assert (" before " in text, 'td class="before"' in page) == (False, False)
    for output in (text, page, " ".join(texts_of(result.plot()))):
        assert set(re.findall(r"\b0\.(?:99|60|70)\b(.)", output)) == {"*"}
    for table in (result.clones[1:], result.cells, result.order(), result.lineages, result.label_counts):
        assert not table["converged"].any()
    assert json.loads(summary_json(result))["n_sure_clones"] == 0


def test_the_figure(folder, result):
    figure = result.plot()
    assert {"root", "c1", "c3", "doublets", "0.60", "2 (1 to 3)", *LABELS.values()} <= set(texts_of(figure))
    matrix = figure.axes[1]
    rows, columns = (
        [label.get_text() for label in axis.get_ticklabels()] for axis in (matrix.yaxis, matrix.xaxis)
    )
    assert result.cells.set_index("cell")["clone"][rows].tolist() == [
        "root",
        "c1",
        "c1",
        "c2",
        "c2",
        "c3",
        None,
    ]
    assert columns == ["APC", "TP53", *MUTATIONS[2:]]
    calls = result.genotypes.log_odds[np.ix_([CELLS.index(row) for row in rows], [1, 0, 2, 3, 4])]
    image, strip = (picture.get_array() for picture in matrix.images)
    np.testing.assert_array_equal(image[..., 0] < 0.5, calls > 0)
    assert len({(LABELS.get(row), *colour[0]) for row, colour in zip(rows, strip, strict=True)}) == 3
    save(figure, folder / "figure.svg", "svg")
    assert {"细胞", "$x$ <i>"} <= set(
        map(unescape, re.findall(">([^<]*)</text>", (folder / "figure.svg").read_text()))
    )


def test_fonts_are_found_for_other_scripts(folder, result):
    """Matplotlib brings a font that has the first of these letters, and no font has the second."""
    figure = result.with_labels({"t1": "\u210a\U0010fffd"}).plot()
    assert len(figure.axes[1].get_legend().get_texts()[3].get_fontfamily()) > 1
    assert set(save(figure, folder / "figure.png", "png")) - set("细胞") == {"\U0010fffd"}


def test_the_figures_respect_collapse(result):
    assert {"c2", "c3"} & set(texts_of(result.plot(collapse=0.7))) == {"c2"}
    names = [
        {"root", "n1"} & set(texts_of(result.plot(view="clades", collapse=level))) for level in (0.2, 0.4)
    ]
    assert names == [{"root", "n1"}, {"root"}]


def test_the_figure_of_many_cells_averages_them():
    result = handmade(copies=1500)
    figure = result.plot()
    image = figure.axes[1].images[0].get_array()
    assert (image.shape, len(texts_of(figure)) < 100) == ((1200, 5, 3), True)
    assert (image[..., 0] < 0.5).mean() == pytest.approx((result.genotypes.log_odds > 0).mean(), abs=0.1)
    clades = result.clades.set_index("node")
    assert clades["parent"][["root", "n1", "t1"]].tolist() == [None, "root", "n1"]
    assert (clades["cells"] == "").tolist() == (clades["n_cells"] > 1000).tolist()


PROBE = """<iframe src="out.html" onload="
  const page = this.contentDocument, found = {};
  const table = [...page.querySelectorAll('table')].find(table => table.tHead.textContent.startsWith('CloneParent'));
  const sorted = column => {
    table.querySelectorAll('button')[column].click();
    return [...table.tBodies[0].rows].map(row => row.cells[0].textContent);
  };
  found.orders = [sorted(2), sorted(2), sorted(3), sorted(0)];
  found.sections = [...page.querySelectorAll('h2')].map(title => title.textContent);
  found.marked_up = page.querySelectorAll('b, i, u').length;
  found.pictures = [...page.images].map(image => image.naturalWidth > 0);
  found.fetched = this.contentWindow.performance.getEntriesByType('resource').length;
  found.text = page.body.textContent;
  document.body.textContent = JSON.stringify(found);
"></iframe>"""


def test_the_report_in_a_browser(folder):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    (folder / "out.html").write_text(report_html(handmade(copies=500).with_labels(LABELS)), encoding="utf-8")
    (folder / "probe.html").write_text(PROBE)
    options = [
        *("--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"),
        *(
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={folder}/own",
        ),
    ]
    done = subprocess.run(
        ["chromium", *options, (folder / "probe.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    found = json.loads(unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    # By support up and down, with the empty one last; by cells, 500 before 1,000; by name.
    assert [" ".join(order) for order in found["orders"]] == [
        "c3 c2 c1 root",
        "c1 c2 c3 root",
        "c3 root c1 c2",
        "c1 c2 c3 root",
    ]
    assert found["sections"] == [
        "Findings",
        "Figure",
        "Order of mutations",
        "Data quality",
        "Tables",
        "Methods",
    ]
    assert (found["marked_up"], found["pictures"], found["fetched"]) == (0, [True], 0)
    assert all(name in found["text"] for name in ("<b>m1</b>", "细胞", "$x$ <i>", "=<u>liver", "(seed 1)"))
