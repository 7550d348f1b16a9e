"""Simulated tumours have the properties asked for, and know their own truth."""

import itertools

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.api.simulate.design import Kind
from dendropy_bipart.api.simulate.genealogy import of_cells

from ..helpers import TESTS, clades_of, command, leaves_below, read_tsv


def ancestors(data, branch):
    return [] if branch < 0 else [branch, *ancestors(data, data.parents[branch])]


def test_a_seed_still_gives_the_example(folder):
    command("simulate", "-o", "s", "--cells", 9, "--mutations", 60, "--missing", 0.15, "--seed", 4)
    assert sorted(path.name for path in folder.iterdir()) == ["s.nwk", "s.truth.tsv", "s.tsv"]
    for ending in (".tsv", ".truth.tsv", ".nwk"):
        assert (folder / f"s{ending}").read_text() == (TESTS.parent / f"examples/tumour{ending}").read_text()


@pytest.mark.parametrize("kind", Kind)
def test_the_truth_hangs_together(kind):
    data = bp.simulate(25, 200, kind=kind, seed=3)
    for under, places in zip((data.under_first, data.under_second), data.tumour.places, strict=True):
        literal = [[b in ancestors(data, place) for b in data.mutations["branch"]] for place in places]
        assert under.to_numpy().tolist() == literal
    plain = (~data.cells["doublet"], ~data.mutations["stray"])
    assert (data.truth == (data.under_first & ~data.lost)).loc[plain].all(axis=None)
    sets = [frozenset(data.calls.index[column]) for _, column in data.under_first.items()]
    assert set(sets) - {frozenset()} <= {leaves_below(node) for node in data.tree}
    assert all(node.edge.length == sets.count(leaves_below(node)) for node in data.tree)
    mutated = set(data.mutations["branch"])
    clones = [
        next((b for b in ancestors(data, place) if b in mutated), -1) for place in data.tumour.places[0]
    ]
    assert data.cells["clone"].tolist() == clones
    assert bp.simulate(25, 200, kind=kind, seed=3, reads=20).truth.equals(data.truth)


@pytest.mark.parametrize("clones", [None, 3])
def test_seeding_is_its_definition(clones):
    data = bp.simulate(
        6, 25, kind="mixed", doublets=0.4, strays=0.2, deletion_size=0.5, clones=clones, seed=1
    )
    doublets = set(data.cells.index[data.cells["doublet"]])
    assert 0 < len(doublets) < 6
    under = [set(data.calls.index[column]) for _, column in (data.under_first | data.under_second).items()]
    for size in range(1, 7):
        for clade in map(set, itertools.combinations(data.calls.index, size)):
            literal = [clade <= cells and cells - clade <= doublets for cells in under]
            assert (data.seeding(clade).tolist(), data.is_seeded(clade)) == (literal, any(literal))


def test_the_coalescent_has_its_frequency_spectrum():
    """The branches above k cells have a total length of 2 / k on average."""
    rng, lengths = np.random.default_rng(1), np.zeros((3000, 7))
    for row in lengths:
        tree = of_cells(6, "coalescent", rng)
        np.add.at(row, tree.under(tree.place, np.arange(11)).sum(axis=0), tree.length)
    errors = lengths.mean(axis=0)[1:6] - 2 / np.arange(1, 6)
    assert (np.abs(errors) < 4 * lengths.std(axis=0)[1:6] / np.sqrt(3000)).all()


def test_growth_makes_mutations_private():
    steady, growing = (
        np.mean([(bp.simulate(30, 300, kind=kind, seed=seed).truth.sum() == 1).mean() for seed in range(10)])
        for kind in ("coalescent", "growth")
    )
    assert growing > steady + 0.2


def test_dropout_varies_as_asked():
    data = bp.simulate(1500, 1500, clones=1, cell_spread=0.16, seed=1)
    assert [data.cells["fn"].mean(), data.cells["fn"].std()] == pytest.approx([0.2, 0.16], abs=0.015)
    assert ((data.calls == 0).mean(axis=1) - data.cells["fn"]).abs().max() < 0.06
    assert data.rates.loc["fn", "counted"] == pytest.approx(data.rates.loc["fn", "mean"], abs=0.002)
    data = bp.simulate(1500, 1500, clones=1, mutation_spread=0.1, seed=1)
    assert data.mutations["fn"].std() == pytest.approx(0.1, abs=0.01)
    assert ((data.calls == 0).mean() - data.mutations["fn"]).abs().max() < 0.06


def test_a_deletion_takes_neighbouring_older_mutations_from_one_clade():
    data = bp.simulate(20, 400, deletions=1, deletion_size=0.25, seed=2)
    sites = np.flatnonzero(data.mutations["lost"])
    (cells,) = {frozenset(data.calls.index[data.lost.iloc[:, site]]) for site in sites}
    assert cells in {leaves_below(node) for node in data.tree}
    assert np.ptp(sites) < 100
    older = data.under_first.loc[list(cells)].all() & (data.under_first.sum() > len(cells))
    assert older.iloc[sites[0] : sites[-1] + 1].equals(data.mutations["lost"].iloc[sites[0] : sites[-1] + 1])


def test_a_large_panel():
    data = bp.simulate(100_000, 50, kind="clones", doublets=0.05, seed=1)
    assert data.cells["doublet"].mean() == pytest.approx(0.05, abs=0.003)
    assert len(data.truth[~data.cells["doublet"]].drop_duplicates()) == data.cells["clone"].nunique() == 6


def test_clones_are_polytomies():
    assert len(clades_of(bp.simulate(60, 100, clones=4, seed=1).tree)) <= 4


def test_wrong_rates_are_stated():
    data = bp.simulate(40, 2000, kind="wrong-rates", seed=1)
    assert (data.genotypes.fp, data.genotypes.fn) == (0.001, 0.15)
    assert data.rates["counted"].tolist() == pytest.approx([0.01, 0.3], rel=0.1)


def test_reads_have_the_depth_dropout_and_errors_asked_for():
    data = bp.simulate(400, 400, clones=4, reads=200, fp=0.02, fn=0.15, read_error=0.004, seed=1)
    depths, present = data.depths.to_numpy(), data.truth.to_numpy() == 1
    assert depths.mean() == pytest.approx(200, rel=0.1)
    assert depths.var() > 20 * depths.mean()
    share, deep = data.mutant_reads.to_numpy() / np.maximum(depths, 1), depths > 100
    found = [np.mean(share[deep & present] < 0.05), np.mean(share[deep & present] > 0.95)]
    assert found == pytest.approx([0.15, 0.15], abs=0.01)
    assert np.mean(share[deep & ~present] > 0.1) == pytest.approx(0.02, abs=0.003)
    assert share[deep & ~present & (share < 0.1)].mean() == pytest.approx(0.004, rel=0.15)


def test_only_sites_with_enough_calls_are_listed():
    fn = np.linspace(0.1, 0.4, 80)
    whole, listed = (bp.simulate(12, 80, fn=fn, min_calls=least, seed=1) for least in (0, 2))
    kept = (whole.calls == 1).sum() >= 2
    assert 0 < kept.sum() < 80
    pd.testing.assert_frame_equal(listed.calls, whole.calls.loc[:, kept])
    pd.testing.assert_frame_equal(listed.mutations, whole.mutations[kept.to_numpy()])
    np.testing.assert_array_equal(listed.genotypes.fn, fn[kept])


def test_the_command_writes_reads_that_can_be_read(folder):
    assert command("simulate", "-o", "s", "--kind", "mixed", "--reads", 30, "--seed", 1).code == 0
    data = bp.simulate(8, 50, kind="mixed", reads=30, seed=1)
    model = bp.ReadModel(dropout=0.3, read_error=0.005)
    read = bp.read_genotypes("s.mutant.tsv", depths="s.depths.tsv", model=model)
    np.testing.assert_array_equal(read.log_odds, data.genotypes.log_odds)
    assert read_tsv("s.truth.cells.tsv")["clone"].tolist() == data.cells["clone"].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "liquid"}, "no --kind 'liquid'"),
        ({"branches": "long"}, "no --branches 'long'"),
        ({"clones": 9}, "--clones is 9"),
        ({"cell_spread": 0.5}, "below 0.4"),
        ({"doublets": 10}, "--doublets is 10"),
        ({"deletions": -1}, "--deletions is -1"),
        ({"reads": 0}, "--reads is 0"),
        ({"read_error": 0.01}, "with --reads"),
        ({"min_calls": 8, "missing": 1}, "no site has 8 calls"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(bp.InputError, match=cause):
        bp.simulate(8, 20, **options)
