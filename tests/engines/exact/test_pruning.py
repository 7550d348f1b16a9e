"""Pruning never errs by more than its certificate; pooling; stopping and resuming the exact sum."""

import math
import resource
import shutil
import signal
import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dendropy_bipart as bp
from dendropy_bipart.engines.exact import engine, memory, passes, plan, reach, summation
from dendropy_bipart.engines.exact.normalise import normalise
from dendropy_bipart.engines.exact.units import WHOLE_SEARCH
from dendropy_bipart.engines.exact.weights import Columns
from dendropy_bipart.io.hdf5.results import read_input
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.runtime.control import Control
from dendropy_bipart.runtime.parallel import Team

from ... import definitions as literal
from ...helpers import (
    CASES,
    PUBLISHED,
    RATES,
    REFERENCE,
    TESTS,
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
    threshold = plan.good_log_cm(columns) + margin
    worker, queue = passes.Worker(columns, passes.Pass(threshold, careful=False), Team(1)), [WHOLE_SEARCH]
    worker.effort_per_unit = effort
    while queue:
        queue += worker.work(0, queue.pop(), len(queue) % 3 == 0)[0]
    totals, dropped = worker.hand_in()
    return normalise(totals, columns, worker.weights, threshold + math.log(dropped + 1e-300), 0.5)


def assert_same(one, other, order=slice(None)):
    """Within their bounds, on every set that either holds. The other has the cells in this order."""
    rows = np.vstack(
        [one._sets(one.masks), other._sets(other.masks)[:, np.argsort(np.r_[: one.n_cells][order])]]
    )
    mine, theirs = one.values(CellSets.from_rows(rows)), other.values(CellSets.from_rows(rows[:, order]))
    assert max(one.error_bound, other.error_bound) <= 1e-9
    for name in ("probability", "support"):
        found, wanted = getattr(mine, name).value, getattr(theirs, name).value
        np.testing.assert_allclose(found, wanted, rtol=0, atol=one.error_bound + other.error_bound)
    assert one.log_z == pytest.approx(other.log_z, rel=0, abs=1e-9)


@settings(max_examples=25)
@pytest.mark.parametrize("kind", KINDS)
@given(n=st.integers(4, 8), m=st.integers(1, 150), seed=st.integers(0, 999), margin=st.floats(-12, -1))
def test_the_error_is_within_the_certificate_at_any_threshold(kind, n, m, seed, margin):
    log_odds = example(kind, n, m, seed)
    found = prune_at(log_odds, margin, effort=4000)
    assert true_error(found, log_odds) <= found.error_bound


def test_the_certificate_is_put_to_the_test():
    log_odds = example("noisy", 7, 40, 1)
    found = prune_at(log_odds, -6, effort=7)
    assert 1e-4 * found.error_bound < true_error(found, log_odds) <= found.error_bound < 1
    assert true_error(prune_at(log_odds, -1000, effort=2000), log_odds) < 1e-12


@pytest.mark.parametrize("start", [0, -8, 12], ids=["good start", "bad start", "overrated start"])
@pytest.mark.parametrize("kind", ["informative", "noisy", "star", "pooled"])
def test_nine_cells_meet_a_loose_tolerance(kind, start, monkeypatch):
    log_odds, good = example(kind, 9 - (kind == "star"), 50, 2), plan.good_log_cm
    monkeypatch.setattr(plan, "good_log_cm", lambda columns: good(columns) + start)
    pruning = plan.pruning_plan(Columns.merge(log_odds), 0.01)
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


def test_twenty_six_cells_against_the_chain():
    data = bp.simulate(26, 300, fp=1e-4, fn=0.02, seed=1)
    exact, sampled = (
        bp.annotate(data.tree, data.genotypes, model="published", method=name, seed=1)
        for name in ("auto", "mcmc")
    )
    assert (exact.method, exact.converged) == ("exact", True)
    assert_agrees(sampled, exact)
    np.testing.assert_allclose(sampled.values.probability.value, exact.values.probability.value, atol=0.02)
    with pytest.raises(bp.InputError, match="would take over"):
        bp.annotate(None, data.genotypes, method="exact", tolerance=0, max_time=math.inf)


@pytest.mark.parametrize("shuffled", [False, True])
def test_five_cells_in_doubt_among_62(shuffled):
    # Certain mutations hold the last five cells at the tip of a ladder, so they change nothing among those.
    doubt, rng = example("noisy", 5, 3, 3), np.random.default_rng(0)
    ladder = np.where(np.arange(62)[:, None] >= np.arange(1, 58), np.inf, -np.inf)
    log_odds = np.hstack([np.vstack([np.full((57, 3), -np.inf), doubt]), ladder])
    order = rng.permutation(62) if shuffled else np.arange(62)
    found = engine.solve(log_odds[order], bp.Settings(), Team(), Control())
    z, f, support = literal.brute_force(literal.precise_weights(doubt))
    clades = literal.subsets(range(5))
    values = found.values(CellSets.from_rows(np.pad(as_rows(clades, 5), ((0, 0), (57, 0)))[:, order]))
    assert found.error_bound <= 1e-9
    assert found.log_z == pytest.approx(float(mpmath.log(z)), abs=1e-9)
    for clade, probability, value in zip(clades, values.probability.value, values.support.value, strict=True):
        assert np.abs(probability[:3] - [f[clade, j] for j in range(3)]).max() <= found.error_bound
        if len(clade) > 1:
            assert abs(value - (1 if len(clade) == 5 else support[clade])) <= found.error_bound


@pytest.mark.parametrize(("kind", "n", "m"), [("informative", 10, 40), ("informative", 22, 300)])
def test_the_values_ignore_the_order_of_cells_and_the_size_of_tallies_and_caches(monkeypatch, kind, n, m):
    log_odds, order = example(kind, n, m, 1), np.random.default_rng(0).permutation(n)
    roomy = engine.solve(log_odds, bp.Settings(), Team(1), Control())
    monkeypatch.setattr(summation, "_ROWS", 513)
    monkeypatch.setattr(summation, "_PLACES", 16)
    monkeypatch.setattr(reach, "CACHE_BYTES", 0)
    assert_same(roomy, engine.solve(log_odds[order], bp.Settings(), Team(3), Control()), order)


def test_auto_samples_what_does_not_prune():
    assert plan.quick_plan(example("flat", 13, 40, 0), bp.Settings(), Team()) is None


@pytest.mark.parametrize(("present", "threads"), [(2e8, 1), (1e13, 1), (1e10, 128)])
def test_auto_chooses_alike_on_every_machine(monkeypatch, present, threads):
    monkeypatch.setattr(memory, "memory_bytes", lambda: present)
    small, large = example("flat", 7, 4000, 0), example("flat", 6, 800_000, 0)
    assert plan.quick_plan(small, bp.Settings(), Team(threads)) is not None
    assert plan.quick_plan(large, bp.Settings(), Team(threads)) is None


def test_auto_on_a_small_machine_refuses_and_does_not_change_the_method(monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 1e7)
    with pytest.raises(bp.InputError, match=r"the exact method needs .* --method mcmc"):
        bp.annotate(None, from_log_odds(example("flat", 7, 4000, 0)), model="published")


def test_memory_is_checked_before_it_is_taken():
    with pytest.raises(bp.InputError, match=r"needs [\d,.]+ GB"):
        bp.annotate(None, from_log_odds(example("flat", 16, 500_000, 0)), method="exact")


@pytest.mark.parametrize(
    ("kind", "n", "m", "tolerance"),
    [("informative", 20, 300, 1e-9), ("pooled", 12, 100, 1e-9), ("flat", 7, 3000, 0)],
)
def test_the_memory_estimate_holds_on_many_threads(monkeypatch, kind, n, m, tolerance):
    monkeypatch.setattr(passes, "UNIT_SECONDS", 0.001)
    log_odds, chosen = example(kind, n, m, 1), bp.Settings(tolerance=tolerance)
    engine.solve(log_odds, chosen, Team(1), Control())  # Compiling takes memory of its own.
    tracemalloc.start()
    try:
        engine.solve(log_odds, chosen, Team(24), Control())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.25 < peak / memory.needed_bytes(Columns.merge(log_odds), 24) <= 1


def test_memory_is_checked_again_as_the_sum_reaches_more_sets(monkeypatch):
    log_odds = example("informative", 18, 300, 1)
    monkeypatch.setattr(summation, "_PLACES", 16)
    planned = memory.needed_bytes(Columns.merge(log_odds), 1)
    monkeypatch.setattr(memory, "memory_bytes", lambda: planned)
    pruning = plan.make_plan(Columns.merge(log_odds), 1e-9, Team(1), 600)
    with pytest.raises(bp.InputError, match="the exact method needs"):
        engine.solve(log_odds, bp.Settings(), Team(1), Control(), pruning)


def test_a_search_of_format_2_goes_on_where_it_stopped(folder):
    stored = TESTS / "formats" / "pruned"
    genotypes, _ = read_input(stored / "v2-input.h5")
    saved, stages = shutil.copy(stored / "v2-checkpoint.h5", folder), []
    resumed = bp.annotate(None, genotypes, checkpoint=saved, progress=lambda *call: stages.append(call))
    assert stages[0][1] > 0.2
    assert not any("Again" in stage for stage, _ in stages)
    assert_same(resumed.posterior, bp.annotate(None, genotypes, method="exact").posterior)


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
    monkeypatch.setattr(passes, "UNIT_SECONDS", 0.016)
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


def test_all_melanoma_sublines_against_the_authors_chain(real_data):
    folder = real_data / "melanoma"
    exact = bp.annotate(None, bp.read_genotypes(folder / "matrix.tsv", fp=1e-4, fn=0.075), model="published")
    assert (exact.method, exact.error_bound <= 1e-9) == ("exact", True)
    published = read_tsv(folder / "published.tsv")
    found = exact.query(zip(published["clade"].str.split(","), published["mutation"], strict=True))
    assert np.abs(found["probability"] - published["mcmc"]).mean() <= 0.001
