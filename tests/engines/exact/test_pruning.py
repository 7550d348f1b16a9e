"""Pruning never errs by more than its certificate; pooling; stopping and resuming the exact sum."""

import math
import resource
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dendropy_bipart as bp
from dendropy_bipart.engines.exact import engine, limits, passes, plan
from dendropy_bipart.engines.exact.bounds import new_bounds
from dendropy_bipart.engines.exact.normalise import normalise
from dendropy_bipart.engines.exact.search import DROPPED, WHOLE, Search
from dendropy_bipart.engines.exact.summation import Summation
from dendropy_bipart.engines.exact.weights import Columns
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.runtime.control import Control
from dendropy_bipart.runtime.parallel import Team

from ... import definitions as literal
from ...helpers import (
    CASES,
    PUBLISHED,
    RATES,
    REFERENCE,
    as_rows,
    assert_agrees,
    clades_of,
    command,
    contents,
    from_log_odds,
    read_tsv,
    reference_genotypes,
)
from .test_exact import assert_reference

KINDS = ["informative", "noisy", "star", "flat", "pooled", "certain"]


def example(kind, n, m, seed):
    rng = np.random.default_rng(seed)
    if kind == "star":
        return np.where(np.eye(n)[:, rng.integers(n, size=m)], 4.0, -rng.uniform(1, 6, (n, m)))
    if kind == "flat":
        return rng.normal(0, 0.5, (n, m))
    fp, fn, missing = {"informative": (0.001, 0.05, 0), "certain": (0, 0.2, 0.3)}.get(kind, (0.02, 0.3, 0.3))
    log_odds = bp.simulate(n, m, fp=fp, fn=fn, missing=missing, seed=seed).genotypes.log_odds
    return log_odds * rng.choice([1, 300], m) if kind == "pooled" else log_odds


def true_error(found, log_odds):
    whole = engine.solve(log_odds, bp.Settings(tolerance=0), Team(), Control())
    sets = as_rows(literal.subsets(range(len(log_odds))), len(log_odds))
    mine, exact = (posterior.values(CellSets.from_rows(sets)) for posterior in (found, whole))
    errors = [
        np.abs(getattr(mine, name).value - getattr(exact, name).value) for name in ("probability", "support")
    ]
    return max(np.nanmax(part) for part in errors) - whole.error_bound


def prune_at(log_odds, margin, effort):
    """Search in pieces, dropping bounds below exp(margin) times a good tree's CM."""
    columns = Columns.merge(log_odds)
    threshold, summation = plan.good_log_cm(columns) + margin, Summation(columns.weights(careful=False))
    search, queue = Search(new_bounds(columns, Team(1)), threshold), [WHOLE]
    while queue:
        queue += search.work(queue.pop(), effort, summation, split=len(queue) % 2 == 0)
    log_dropped = threshold + math.log(search.sums[DROPPED] + 1e-300)
    return normalise(summation.totals, columns, summation.weights, log_dropped, 0.5)


@settings(max_examples=25)
@pytest.mark.parametrize("kind", KINDS)
@given(n=st.integers(4, 8), m=st.integers(1, 150), seed=st.integers(0, 999), margin=st.floats(-12, -1))
def test_the_error_is_within_the_certificate_at_any_threshold(kind, n, m, seed, margin):
    log_odds = example(kind, n, m, seed)
    found = prune_at(log_odds, margin, effort=1000)
    assert true_error(found, log_odds) <= found.error_bound


def test_the_certificate_is_put_to_the_test():
    log_odds = example("noisy", 7, 40, 1)
    found = prune_at(log_odds, -5, effort=7)
    assert 1e-4 * found.error_bound < true_error(found, log_odds) <= found.error_bound < 1
    assert true_error(prune_at(log_odds, -1000, effort=50), log_odds) < 1e-12


@pytest.mark.parametrize("start", [0, -8, 12], ids=["good start", "bad start", "overrated start"])
@pytest.mark.parametrize("kind", ["informative", "noisy", "star", "pooled"])
def test_nine_cells_meet_a_loose_tolerance(kind, start, monkeypatch):
    log_odds, good = example(kind, 9 - (kind == "star"), 50, 2), plan.good_log_cm
    monkeypatch.setattr(plan, "good_log_cm", lambda columns: good(columns) + start)
    pruning = plan.pruning_plan(Columns.merge(log_odds), 0.01, Team())
    found = engine.solve(log_odds, bp.Settings(tolerance=0.01), Team(), Control(), pruning)
    assert true_error(found, log_odds) <= found.error_bound <= 0.01


@pytest.mark.parametrize("name", ["n10_m50", "n12_m500", "n14_m200", "n16_m500"])
def test_reference_values_up_to_16_cells(name):
    support = bp.annotate(
        bp.read_tree(REFERENCE / CASES[name]["tree"]), reference_genotypes(name), model="published"
    )
    assert (support.method, support.converged) == ("exact", True)
    assert 0 < support.posterior.dropped_bound < support.error_bound <= 1e-9
    assert_reference(name, support)


def test_eighteen_cells_against_the_chain():
    data = bp.simulate(18, 64, fp=1e-6, fn=1e-3, seed=1)
    exact, sampled = (
        bp.annotate(data.tree, data.genotypes, model="published", method=name, seed=1)
        for name in ("exact", "mcmc")
    )
    assert exact.converged
    assert_agrees(sampled, exact)
    np.testing.assert_allclose(sampled.values.probability.value, exact.values.probability.value, atol=0.02)
    with pytest.raises(bp.InputError, match="would take about"):
        bp.annotate(None, data.genotypes, method="exact", tolerance=0, max_time=math.inf)


def test_auto_samples_what_does_not_prune():
    assert plan.quick_plan(example("flat", 13, 40, 0), bp.Settings(), Team()) is None


@pytest.mark.parametrize(("memory", "threads"), [(2.5e7, 1), (1e13, 1), (2e9, 128)])
def test_auto_chooses_alike_on_every_machine(monkeypatch, memory, threads):
    monkeypatch.setattr(limits, "memory_bytes", lambda: memory)
    small, large = example("flat", 7, 4000, 0), example("flat", 6, 800_000, 0)
    assert plan.quick_plan(small, bp.Settings(), Team(threads)) is not None
    assert plan.quick_plan(large, bp.Settings(), Team(threads)) is None


def test_auto_on_a_small_machine_refuses_and_does_not_change_the_method(monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 1e5)
    with pytest.raises(bp.InputError, match=r"the exact method needs .* --method mcmc"):
        bp.annotate(None, from_log_odds(example("flat", 7, 40, 0)), model="published")


def test_memory_is_checked_before_it_is_taken():
    with pytest.raises(bp.InputError, match=r"needs [\d,.]+ GB"):
        bp.annotate(None, from_log_odds(example("flat", 16, 500_000, 0)), method="exact")


N12 = (
    "annotate",
    REFERENCE / "n12_m500.tsv",
    "--fp",
    0.001,
    "--fn",
    0.2,
    "--method",
    "exact",
    "-o",
    "out.nex",
)


@pytest.fixture
def short_sittings(monkeypatch):
    """Time runs out after each fifth work unit."""
    monkeypatch.setattr(passes, "UNIT_SECONDS", 0.002)
    count, work = [0], passes.Worker.work
    monkeypatch.setattr(passes.Worker, "work", lambda *given: count.append(0) or work(*given))
    monkeypatch.setattr(Control, "start_clock", lambda *given: count.clear())
    monkeypatch.setattr(Control, "seconds_left", property(lambda self: 100.0 * (len(count) < 5)))


def test_a_pruned_job_in_several_sittings(folder, short_sittings):
    codes = [command(*N12).code]
    assert set(contents(folder)) == {"out.checkpoint.h5"}
    while codes[-1] == 3:
        codes.append(command(*N12, "--resume", "--threads", 1 + len(codes) % 3).code)
    assert (codes[0], codes[-1]) == (3, 0)
    assert_reference("n12_m500", bp.load("out.h5"))


def test_a_full_disk_leaves_the_last_checkpoint_whole(folder, short_sittings):
    assert command(*N12).code == 3
    before, old = contents(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, old[1]))
    try:
        outcome = command(*N12, "--resume")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)
        signal.signal(signal.SIGXFSZ, handler)
    assert (outcome.code, "cannot be written" in outcome.err, "Traceback" in outcome.err) == (2, True, False)
    assert contents(folder) == before


CELLS = "cell\tm1\tm2\na1\t1\t0\na2\t1\t3\nb1\t1\t1\nb2\t0\t1\nb3\t1\t1\nc\t0\t0\nd\t0\t1\n"
GROUPS = "cell\tcluster\na1\tA\na2\tA\nb1\tB\nb2\tB\nb3\tB\nc\tC\nd\tD\n"


def annotate_groups(folder, tree, groups=GROUPS, *options):
    for name, text in {"m.tsv": CELLS, "g.tsv": groups, "t.nwk": tree}.items():
        (folder / name).write_text(text)
    return command(
        "annotate", "m.tsv", "t.nwk", *RATES, "--groups", "g.tsv", "-o", "out.nex", *options, *PUBLISHED
    )


@pytest.mark.parametrize(
    "tree", ["((A,B),C,D);", "(((a1,a2),(b1,(b2,b3))),c,d);", "((a1,(b1,b2),a2,b3),c,d);"]
)
@pytest.mark.parametrize(
    "groups", [GROUPS, GROUPS.split("\n", 1)[1], GROUPS.replace("\t", ",").replace("cell", "Cell")]
)
def test_clusters_are_pooled_by_summing_log_odds(folder, tree, groups):
    assert annotate_groups(folder, f"[&R] {tree}", groups).code == 0
    rows, result = bp.read_genotypes("m.tsv", fp=0.01, fn=0.2).log_odds, bp.load("out.h5")
    np.testing.assert_allclose(
        result.genotypes.log_odds, [rows[:2].sum(0), rows[2:5].sum(0), rows[5], rows[6]]
    )
    assert clades_of(bp.read_tree("out.nex")) == {frozenset("AB"), frozenset("ABCD")}


@pytest.mark.parametrize("tree", ["((A,B),C,D);", "(((a1,a2),(b1,(b2,b3))),c,d);"])
@pytest.mark.parametrize("cells", ["A,B,C", "a1,b2,b3,c"])
def test_cells_may_name_clusters_or_cells(folder, tree, cells):
    assert annotate_groups(folder, tree, GROUPS, "--cells", cells, "--method", "mcmc").code == 0
    assert read_tsv("out.clades.tsv")["cells"].tolist() == ["A,B,C", "A,B", "A", "B", "C"]


@pytest.mark.parametrize(
    ("tree", "groups", "cause"),
    [
        ("(((a1,b1),a2),(b2,b3),c,d);", GROUPS, "are not a clade"),
        ("((A,B),C);", GROUPS.replace("d\tD\n", ""), "cell 'd' is in no cluster"),
        ("((A,B),C,D);", GROUPS + "a1\tB\n", "line 9: cell 'a1' is in two clusters"),
        ("((A,B),C,D);", GROUPS + "e\tB\n", "no cell named 'e'"),
    ],
)
def test_bad_groups(folder, tree, groups, cause):
    outcome = annotate_groups(folder, tree, groups)
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_fourteen_melanoma_sublines_by_both_engines(real_data):
    genotypes = bp.read_genotypes(real_data / "melanoma" / "matrix.tsv", fp=1e-4, fn=0.075)
    genotypes = genotypes.select(
        f"C{number}" for number in (1, 4, 22, 2, 5, 17, 19, 23, 10, 12, 14, 3, 6, 21)
    )
    exact = bp.annotate(None, genotypes, method="exact")
    sampled = bp.annotate(exact.tree, genotypes, model="published", method="mcmc", seed=1)
    assert_agrees(sampled, exact)
