"""The default model as a user meets it: every kind of input, and what is said about it."""

import dataclasses
import html
import re

import h5py
import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.report.learning import describe_learning

from ..helpers import by_lineage, tree_of

QUICK = {"precision": 0.05, "seed": 1}
TREE = "((a,b,c),(d,e,f));"
CALLS = by_lineage()


def annotate(genotypes, tree=TREE, **settings):
    return bp.annotate(tree and tree_of(tree), genotypes, **QUICK | settings)


def said(result):
    return "\n".join(describe_learning(result))


def assert_finds_the_lineages(result):
    assert (result.model, result.method, result.converged) == ("learned", "mcmc", True)
    clades = result.clades.set_index("node")
    assert clades["cells"][clades["support"] > 0.95].tolist() == ["a,b,c", "d,e,f"]
    assert clades["cells"][result.mutations["node"][[2, 14, 26]]].tolist() == [
        "a,b,c",
        "d,e,f",
        "a,b,c,d,e,f",
    ]


@pytest.fixture(scope="module")
def awkward():
    """A doublet, a cell with no data, a stray, a column with no call, one with no data, and a wrong rate."""
    calls = pd.concat([CALLS, CALLS.loc[list("ccceee")].set_axis(list("ABCDEF"))]).astype(float)
    calls.loc["=<b>x]"] = 1
    calls["<i>stray"], calls["uncalled"], calls["unseen"] = [1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0], 0, np.nan
    calls.loc["blank"] = np.nan
    tree = "((a,b,c,A,B,C),(d,e,f,D,E,F),'=<b>x]',blank);"
    return annotate(bp.read_genotypes(calls, fn=0.6), tree)


def test_the_tables_name_the_doublet_and_the_stray(awkward):
    cells, mutations = awkward.cells.set_index("cell"), awkward.mutations.set_index("mutation")
    assert list(cells.columns) == [
        *("clone", "probability", "runner_up", "doublet_probability", "fn", "missing", "converged")
    ]
    assert cells.index[cells["doublet_probability"] > 0.5].tolist() == ["=<b>x]"]
    assert cells["missing"][["a", "blank"]].tolist() == [1 / 31, 1]
    assert cells["fn"].between(0, 0.3).all()
    assert list(mutations.columns[-6:-3]) == ["loss_probability", "stray_probability", "fn"]
    assert mutations.index[mutations["stray_probability"] > 0.5].tolist() == ["<i>stray"]
    # A cell with no data may be inside a clade or outside it. As a doublet with a half inside, it counts for both.
    either = [awkward.clade_support([*"abcABC", *blank]) for blank in ([], ["blank"])]
    states, nowhere = awkward.posterior.states, awkward.posterior.kept.shape.nowhere
    halves = states[..., cells.index.get_loc("blank") + np.array([0, len(cells)])]
    doubled = np.mean((halves[..., 1] != nowhere) & (halves == states[..., [nowhere + 2]]).any(axis=-1))
    assert (sum(either), min(either) > 0.2) == (pytest.approx(1 + doubled, abs=0.05), True)
    assert awkward.rates["estimate"]["doublets"] == pytest.approx(cells["doublet_probability"].sum())
    assert awkward.rates["estimate"]["strays"] == pytest.approx(mutations["stray_probability"].sum())


def test_a_mutation_with_no_call_has_no_values(awkward):
    mutations = awkward.mutations.set_index("mutation").drop(columns=["converged", "clone_converged"])
    assert mutations.index[mutations.isna().all(axis=1)].tolist() == ["uncalled", "unseen"]
    assert np.isnan(awkward.probability([], "uncalled"))
    answers = awkward.query([(list("abcABC"), "m14"), (["a"], "unseen")])
    assert answers["probability"].tolist() == pytest.approx([0, np.nan], abs=0.01, nan_ok=True)


def test_the_summary(awkward):
    text, fn = said(awkward), awkward.rates.loc["fn"]
    assert f"mean fn {fn.estimate:.2g} (95% interval {fn.low:.2g} to {fn.high:.2g})" in text
    assert re.search(r"Expected doublets: .* Likeliest: =<b>x\] \(", text)
    assert "Expected doublets: {:.1f} ({:.0f} to {:.0f}).".format(*awkward.rates.loc["doublets"]) in text
    assert re.search(r"Expected stray mutations: .* Likeliest: <i>stray \(", text)
    assert "2 mutations have no call and take no part." in text
    assert "The data contradict --fn 0.6:" in text
    assert not re.search("--fp|hardly|not converged", text)


@pytest.mark.parametrize(
    ("end", "factor", "contradicted"),
    [("high", 1.51, True), ("high", 1.49, False), ("low", 1 / 1.49, False), ("low", 1 / 1.51, True)],
)
def test_when_a_rate_is_contradicted(awkward, end, factor, contradicted):
    given = np.array([np.nan, factor * awkward.rates[end]["fp"]])
    posterior = dataclasses.replace(awkward.posterior, given_rates=given)
    assert ("contradict --fp" in said(dataclasses.replace(awkward, posterior=posterior))) == contradicted


def test_data_that_follow_no_tree():
    calls = np.random.default_rng(0).random((16, 30)) < np.linspace(0.2, 0.8, 30)
    result = annotate(bp.read_genotypes(calls, fp=0.001, fn=0.01), None, assume="known-rates")
    assert "The data hardly follow a tree" in said(result)


def test_many_doublets_are_pointed_out(awkward):
    lineages = np.vstack([np.eye(3).repeat(7, axis=0), 1 - np.eye(3).repeat(2, axis=0)])
    result = annotate(bp.read_genotypes(lineages.repeat(5, axis=1)), None, precision=0.1)
    assert "Many cells look like doublets: 22%" in said(result)
    assert "look like doublets" not in said(awkward)


def test_every_file_names_the_model_and_gives_it_back(folder, awkward):
    awkward.write("out.nex", report=True)
    line, page = describe_learning(awkward)[0], (folder / "out.html").read_text()
    assert line.startswith("Model: learned. Learned rates: mean fn")
    assert f"[{line}]" in (folder / "out.nex").read_text()
    assert not bp.read_tree("out.nex").comments
    with h5py.File("out.h5") as file:
        assert f"Model: {file.attrs['model']}. {file.attrs['rates']}" == line
    assert all(html.escape(line) in page for line in describe_learning(awkward))
    assert not re.search("<b>|<i>|uncalled|unseen", page)
    assert re.search(r"&lt;i&gt;stray</span></td><td>none</td><td>.*?</td><td>stray</td>", page)
    loaded = bp.load("out.h5")
    for table in ("clades", "mutations", "cells", "rates"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(awkward, table), check_exact=True)
    assert said(loaded) == said(awkward)


def test_favourites(awkward):
    sets = awkward.posterior.favourites(np.array([2, 14, 28, 29]))[:, :12]
    assert ["".join(np.array(list("abcdefABCDEF"))[row]) for row in sets] == ["abcABC", "defDEF", "", ""]


@pytest.mark.parametrize("rates", [{}, {"fn": np.linspace(0.05, 0.2, 28)}], ids=["none", "each"])
def test_calls(rates):
    result = annotate(bp.read_genotypes(CALLS, **rates), None)
    assert_finds_the_lineages(result)
    assert result.rates["low"]["fn"] < 4 / 96 < result.rates["high"]["fn"]


@pytest.mark.parametrize("assume", ["", "known-rates"])
def test_rates_of_0_do_not_make_conflicting_calls_an_error(assume):
    result = annotate(bp.read_genotypes(CALLS, fp=0, fn=0), assume=assume)
    assert_finds_the_lineages(result)
    assert result.rates.notna().all(axis=None)


@pytest.mark.parametrize(
    ("assume", "absent"), [("known-rates", "fn"), ("no-doublets", "doublets"), ("no-loss", "losses")]
)
def test_each_assumption(assume, absent):
    result = annotate(bp.read_genotypes(CALLS, fp=0.01, fn=0.1), assume=assume)
    assert_finds_the_lineages(result)
    assert {"fn", "doublets", "losses"} - set(result.rates.index) == {absent}
    assert f"Model: learned, with --assume {assume}." in said(result)
    assert (
        np.allclose(result.cells["fn"], 0.1)
        == ("Fixed rates: fn 0.1, fp 0.01." in said(result))
        == (absent == "fn")
    )
    assert result.cells["doublet_probability"].any() <= (absent != "doublets")
    assert result.mutations["loss_probability"].any() <= (absent != "losses")


@pytest.mark.parametrize(
    ("calls", "tree"),
    [([[1, 0, 1]], "1;"), ([[1, 1], [1, 0]], "(1,2);"), ([[1], [1], [0]], "((1,2),3);"), ([[1]], None)],
)
def test_the_smallest_matrices(folder, calls, tree):
    result = annotate(bp.read_genotypes(calls), tree)
    result.write("out.nex", report=True)
    assert result.converged
    assert result.mutations["probability"].notna().tolist() == np.any(calls, axis=0).tolist()
    assert result.mutations["probability"][0] > 0.2
    assert result.rates.notna().all(axis=None)


def test_the_seed_fixes_the_values_on_any_number_of_threads():
    first = annotate(bp.read_genotypes(CALLS), seed=None, threads=1)
    again = annotate(first.genotypes, **first.provenance["settings"] | {"threads": 3})
    for table in ("clades", "mutations", "cells", "rates"):
        pd.testing.assert_frame_equal(getattr(again, table), getattr(first, table), check_exact=True)


def test_the_published_model_learns_nothing():
    result = annotate(bp.read_genotypes(CALLS, fp=0.01, fn=0.1), model="published")
    assert said(result) == "Model: published. Fixed rates: fn 0.1, fp 0.01."
    assert (result.rates.empty, "fn" in result.mutations) == (True, False)
    assert result.cells.iloc[0].tolist() == ["a", 0, 0.1, 0]
