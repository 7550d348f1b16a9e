"""Stored files of every format version keep their values and verdicts, and damaged ones are refused."""

import dataclasses
import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.api.annotate import Job
from dendropy_bipart.engines.chain.chain import Chain
from dendropy_bipart.io.hdf5 import schema
from dendropy_bipart.io.hdf5.checkpoint import CheckpointFile
from dendropy_bipart.io.hdf5.results import read_input

from ...formats.make_fixtures import SUMMED, tables_of
from ...helpers import TESTS

FORMATS = TESTS / "formats"
VERSIONS = sorted(path.name.removesuffix("-input.h5") for path in FORMATS.glob("v*-input.h5"))
METHODS = ["exact", "mcmc", "bclt"]
CHECKPOINTS = sorted(
    path.name.removesuffix(".checkpoint.h5").split("-") for path in FORMATS.glob("*.checkpoint.h5")
)
# What the release that wrote each result reads from it.
RECORDED = {
    name: values
    for path in FORMATS.glob("v*-values.json")
    for name, values in json.loads(path.read_text()).items()
}


def datasets(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        found = {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}
    # NumPy takes NaN as equal to itself in an array, but not in a record.
    records = {name: array for name, array in found.items() if np.asarray(array).dtype.names}
    return found | {name: (array.dtype, array.shape, array.tobytes()) for name, array in records.items()}


def checkpoint_of(path, version="v1"):
    genotypes, tree = read_input(FORMATS / f"{version}-input.h5")
    return CheckpointFile(path, Job.prepare(tree, genotypes).fingerprint, bp.Settings(), resume=True)


def state_in(path, method, version="v1"):
    return checkpoint_of(path, version).load(schema.checkpoints()[method].make)


def write_again(path, version, method):
    checkpoint = checkpoint_of(shutil.copy(FORMATS / f"{version}-{method}.checkpoint.h5", path), version)
    checkpoint.save(checkpoint.load(schema.checkpoints()[method].make))


@pytest.mark.parametrize("name", RECORDED)
def test_a_stored_result_keeps_its_values_and_verdicts(name):
    stored, recorded = bp.load(FORMATS / name), RECORDED[name]
    assert stored.converged == recorded["converged"] == ("unconverged" not in name)
    assert stored.posterior.verdict() == recorded["verdict"].replace("heat", "temperature")
    assert stored.log_z == recorded["log_z"]
    for title, table in tables_of(stored).items():
        for column, values in recorded.get(title, {}).items():
            if table[column].dtype == float:
                np.testing.assert_allclose(table[column], np.array(values, float), rtol=1e-12, atol=1e-15)
            else:
                assert table[column].astype(object).where(table[column].notna(), None).tolist() == values


def test_stored_labels_are_read():
    assert bp.load(FORMATS / "v3-learned-labels.h5").labels.of_cell[:3] == ("liver", "liver", "colon")


def test_the_stored_reasons_for_distrust():
    assert bp.load(FORMATS / "v1-mcmc.h5").posterior.runs_agree is True
    assert bp.load(FORMATS / "v1-mcmc-unconverged.h5").posterior.runs_agree is False
    assert bp.load(FORMATS / "v1-bclt.h5").posterior.fault == ""
    assert "a few trees take" in bp.load(FORMATS / "v1-bclt-unconverged.h5").posterior.fault


@pytest.mark.parametrize("name", RECORDED)
def test_a_result_is_written_again_under_the_same_keys(folder, name):
    bp.load(FORMATS / name).save("again.h5")
    old, new = datasets(FORMATS / name), datasets("again.h5")
    np.testing.assert_equal({key: new[key] for key in old}, old)
    assert bp.load("again.h5").posterior.verdict() == bp.load(FORMATS / name).posterior.verdict()


@pytest.mark.parametrize(("version", "method"), CHECKPOINTS)
def test_a_checkpoint_is_written_again_under_the_same_keys(folder, version, method):
    stored = FORMATS / f"{version}-{method}.checkpoint.h5"
    write_again(folder / "again.h5", version, method)
    old, new = datasets(stored), datasets("again.h5")
    np.testing.assert_equal({key: new[key] for key in old}, old)
    np.testing.assert_equal(
        *(dataclasses.asdict(state_in(path, method, version)) for path in (stored, folder / "again.h5"))
    )


@pytest.mark.parametrize(
    "name", ["v1-input.h5", *(f"v1-{method}.h5" for method in METHODS), "v2-learned-pooled-reads.h5"]
)
def test_a_file_that_lacks_any_key_is_refused(folder, name):
    optional = {"genotypes/fp", "genotypes/fn", "nodes/name", "values/expected", "values/placed"}
    optional |= {"tree"} if "input" in name else set()
    for key in datasets(FORMATS / name).keys() - optional:
        with h5py.File(shutil.copy(FORMATS / name, "cut.h5"), "a") as file:
            del file[key]
        with pytest.raises(bp.InputError, match=f"cut.h5 is damaged: it lacks /{key}"):
            (read_input if "input" in name else bp.load)("cut.h5")


@pytest.mark.parametrize("method", [*METHODS, "learned", "panel"])
def test_a_checkpoint_that_lacks_any_key_of_its_version_is_refused(folder, method):
    write_again(folder / "whole.h5", VERSIONS[-1], method)
    for key in datasets("whole.h5"):
        with h5py.File(shutil.copy("whole.h5", "cut.h5"), "a") as file:
            del file[key]
        with pytest.raises(bp.InputError, match=f"it lacks /{key}"):
            state_in(folder / "cut.h5", method, VERSIONS[-1])


def test_a_checkpoint_of_format_1_may_have_looked_for_rivals_or_not(folder):
    path = shutil.copy(FORMATS / "v1-mcmc.checkpoint.h5", folder / "saved.h5")
    chain = checkpoint_of(path).load(Chain)
    assert (chain.explored.size, chain.explored_log_weights.size, chain.jump_rate) == (0, 0, 0)
    with h5py.File(path, "a") as file:
        file["state/jump_rate"] = 0.25
    assert checkpoint_of(path).load(Chain).jump_rate == 0.25


def test_the_schema_stores_every_field():
    records = (schema.GENOTYPES, schema.OBSERVATIONS, schema.NODES, schema.VALUES)
    for layout in (*records, *schema.POSTERIORS.values(), *schema.checkpoints().values()):
        stored = {key.field or key.name for key in layout.keys} | set(layout.context)
        assert stored == {field.name for field in dataclasses.fields(layout.make)} - {"threads"}


@pytest.mark.parametrize("version", VERSIONS)
def test_files_of_every_format_version_agree_with_a_fresh_run(version):
    stored = bp.load(FORMATS / f"{version}-exact.h5")
    genotypes, tree = read_input(FORMATS / f"{version}-input.h5")
    fresh = bp.annotate(tree, genotypes, model="published")
    pd.testing.assert_frame_equal(stored.clades, fresh.clades, rtol=1e-9)
    pd.testing.assert_frame_equal(stored.mutations, fresh.mutations, rtol=1e-9)
    assert stored.log_z == pytest.approx(fresh.log_z)
    sampled = bp.load(FORMATS / f"{version}-mcmc.h5")
    asked = [(genotypes.cells[:size], "mut_2") for size in range(6)]
    np.testing.assert_allclose(
        sampled.query(asked)["probability"], fresh.query(asked)["probability"], atol=0.02
    )
    binary = bp.load(FORMATS / f"{version}-bclt.h5")
    again = bp.annotate(tree, genotypes, **binary.provenance["settings"])
    np.testing.assert_allclose(
        binary.query(asked)["probability"], again.query(asked)["probability"], atol=1e-4
    )
    np.testing.assert_allclose(sampled.clades["support"], fresh.clades["support"], atol=0.05)
    assert stored.probability(genotypes.cells[1:4], "mut_1") == pytest.approx(
        fresh.probability(genotypes.cells[1:4], "mut_1")
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("version", VERSIONS)
def test_checkpoints_of_every_format_version_resume(folder, version, method):
    shutil.copy(FORMATS / f"{version}-{method}.checkpoint.h5", "saved.h5")
    genotypes, tree = read_input(FORMATS / f"{version}-input.h5")
    resumed, fresh = (
        bp.annotate(tree, genotypes, checkpoint="saved.h5"),
        bp.annotate(tree, genotypes, model="published", method=method, seed=1),
    )
    assert (resumed.model, resumed.method, resumed.converged) == ("published", method, True)
    np.testing.assert_allclose(
        resumed.clades["support"], fresh.clades["support"], atol=1e-9 if method == "exact" else 0.04
    )


@pytest.mark.parametrize(("version", "layout"), [pair for pair in CHECKPOINTS if pair[1] not in METHODS])
def test_learned_checkpoints_of_every_format_version_resume(folder, version, layout):
    shutil.copy(FORMATS / f"{version}-{layout}.checkpoint.h5", "saved.h5")
    genotypes, tree = read_input(FORMATS / f"{version}-input.h5")
    resumed = bp.annotate(tree, genotypes, checkpoint="saved.h5", precision=0.05)
    assert (resumed.model, resumed.posterior.seed, resumed.converged) == ("learned", 1, True)
    found, stored = resumed.values.support, bp.load(FORMATS / f"{version}-{layout}.h5").values.support
    assert np.nanmax(np.abs(found.value - stored.value) - 3 * np.hypot(found.se, stored.se)) < 0


@pytest.mark.parametrize("stored", sorted((FORMATS / "summed").iterdir()), ids=lambda path: path.name)
def test_checkpoints_of_panels_whose_cells_are_summed_out_resume(folder, stored):
    resumed = bp.annotate(None, SUMMED, checkpoint=shutil.copy(stored, "saved.h5"), precision=0.05)
    assert (resumed.posterior.seed, resumed.converged) == (1, True)
    assert resumed.posterior.mixes["jumps"] > 0


@pytest.mark.parametrize("stored", sorted((FORMATS / "packed").iterdir()), ids=lambda path: path.name)
def test_checkpoints_with_compressed_states_resume(folder, stored):
    version = stored.name.split(".")[0]
    genotypes, tree = read_input(FORMATS / f"{version}-input.h5")
    resumed = bp.annotate(tree, genotypes, checkpoint=shutil.copy(stored, "saved.h5"), precision=0.05)
    assert resumed.converged
    assert resumed.posterior.packing.size
    found, plain = resumed.values.support, bp.load(FORMATS / f"{version}-learned.h5").values.support
    assert np.nanmax(np.abs(found.value - plain.value) - 3 * np.hypot(found.se, plain.se)) < 0


def resumed_after(change, method):
    """The results from a checkpoint as it is, and after a change to its state."""
    genotypes, tree = read_input(FORMATS / "v1-input.h5")
    for name in ("same.h5", "changed.h5"):
        shutil.copy(FORMATS / f"v1-{method}.checkpoint.h5", name)
    with h5py.File("changed.h5", "a") as file:
        change(file["state"])
    return (bp.annotate(tree, genotypes, checkpoint=name) for name in ("same.h5", "changed.h5"))


def test_the_exact_sum_goes_on_from_the_stored_totals(folder):
    def finished(state):
        del state["units"]
        state["units"] = np.zeros((0, 12), int)

    def finished_and_doubled(state):
        finished(state)
        state["scale"][0] += 1

    _, part = resumed_after(finished, "exact")
    _, doubled = resumed_after(finished_and_doubled, "exact")
    assert doubled.log_z - part.log_z == pytest.approx(np.log(2))


def test_the_chain_goes_on_from_the_stored_generators(folder):
    def reseeded(state):
        state["generators"][0, 0] += 1

    same, changed = resumed_after(reseeded, "mcmc")
    assert same.posterior.seed == changed.posterior.seed == 1
    assert not np.array_equal(same.posterior.log_weights[0], changed.posterior.log_weights[0])


def test_the_tree_sampler_goes_on_from_the_stored_samples(folder):
    def more(state):
        state["samples"][()] = 1234

    assert [result.posterior.samples for result in resumed_after(more, "bclt")] == [1000, 1234]
