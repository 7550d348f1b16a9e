"""Tapestri's HDF5 files, and the tables of Tapestri Insights."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.matrices import tapestri
from dendropy_bipart.model import genotypes as limits

from ...helpers import RATES
from ...matrices import (
    CALLS,
    CELLS,
    ERRORS,
    FIELD,
    MUTATIONS,
    assert_has_reads,
    calls_of,
    missing_at,
    packed,
    refusal,
)

pytestmark = pytest.mark.usefixtures("folder")

NGT = FIELD / "genotype-two" / "NGT.csv"


def write(calls=CALLS, barcodes=CELLS, **more):
    with h5py.File("run.h5", "w") as file:
        assay = file.create_group("assays/dna_variants")
        assay["ra/barcode"] = np.array(barcodes, "S")
        assay["ca/id"] = np.array([f"v{column}" for column in range(calls.shape[1])], "S")
        for name, values in (("NGT", calls), ("DP", np.full(calls.shape, 20)), ("AF", 45.0 * calls)):
            assay.create_dataset(f"layers/{name}", data=values, chunks=(2, 2))
        for name, values in more.items():
            assay[name.replace("_", "/", 1)] = values
    return "run.h5"


@pytest.mark.parametrize("flag", [bool, int])
def test_rejected_variants_are_left_out_before_the_size_is_checked(monkeypatch, flag):
    kept = [1, 6, 7, 20]
    calls, rejected, mask = np.ones((5, 21), int), np.ones(21, flag), np.ones((5, 21), flag)
    calls[:, kept], rejected[kept], mask[:, kept], mask[2, 20] = CALLS, 0, 0, 1
    path = write(calls, ca_filtered=rejected, layers_FILTER_MASK=mask)
    assert len(packed(path, "--keep-filtered").mutations) == 21
    monkeypatch.setattr(limits, "MAX_ENTRIES", 20)
    monkeypatch.setattr(tapestri, "_BLOCK_ENTRIES", 20)
    genotypes = packed(path, *RATES)
    assert (calls_of(genotypes), genotypes.mutations) == (missing_at(2, 3), ("v1", "v6", "v7", "v20"))
    assert "17 variants that the pipeline rejected left out" in genotypes.source
    assert_has_reads(packed(path), 9 * CALLS, 20 * (np.array(missing_at(2, 3)) != 3))
    assert "past the limit" in refusal(path, keep_filtered=True)


def test_a_run_with_nothing_left():
    assert "--keep-filtered" in refusal(write(ca_filtered=np.ones(4, bool)))
    assert "nothing is observed" in refusal(write(layers_FILTER_MASK=np.ones((5, 4), bool)))


def test_barcodes_that_several_samples_share():
    samples, barcodes = ["pre", "pre", "pre", "post", "post"], ["AA", "AC", "AG", "AA", "AT"]
    named = ("AA-pre", "AC-pre", "AG-pre", "AA-post", "AT-post")
    genotypes = packed(write(barcodes=barcodes, ra_sample_name=np.array(samples, "S")), *RATES)
    assert (genotypes.cells, calls_of(genotypes)) == (named, CALLS.tolist())
    assert "barcodes repeat" in genotypes.source
    pd.read_csv(NGT).assign(Sample=samples, Cell=barcodes).iloc[:, ::-1].to_csv("NGT.csv", index=False)
    assert packed("NGT.csv", *RATES).cells == named
    assert packed(write(ra_sample_name=np.array(samples, "S"))).cells == CELLS
    assert "more than one cell is named 'AA'" in refusal(write(barcodes=barcodes))


@pytest.mark.parametrize("arguments", [(NGT,), (NGT.with_name("ngt_plain.csv"), "--format", "tapestri")])
def test_the_calls_of_insights_need_no_word_on_2(arguments):
    genotypes = packed(*arguments, *RATES)
    assert (genotypes.cells, genotypes.mutations, calls_of(genotypes)) == (CELLS, MUTATIONS, missing_at(2, 3))
    assert "1 homozygous call counted as present" in genotypes.source


def test_another_table_of_insights():
    Path("DP.csv").write_text(NGT.read_text().replace(",2,", ",57,"))
    assert "give NGT.csv" in refusal("DP.csv", **ERRORS)


def test_damaged_and_foreign_hdf5(folder):
    assert "is (5, 3) for 5 barcodes and 4 variants" in refusal(write(layers_FILTER_MASK=np.zeros((5, 3))))
    (folder / "cut.h5ad").write_bytes(Path(write()).read_bytes()[:2000])
    assert "cut short" in refusal("cut.h5ad")
    with h5py.File("run.loom", "w") as file:
        file["matrix"], file["row_attrs/id"], file["col_attrs/barcode"] = CALLS.T, [1] * 4, [1] * 5
    for options in ({}, {"format": "tapestri"}):
        cause = refusal("run.loom", **ERRORS, **options)
        assert ("read_loom" in cause, "NGT.csv" in cause, "as text" in cause) == (True, True, False)
    assert "format is tapestri, not h5ad" in refusal(write(), format="h5ad")


def test_use_chooses_among_the_layers():
    assert_has_reads(bp.read_genotypes(write(), use="reads"), 9 * CALLS, np.full(CALLS.shape, 20))
    assert bp.read_genotypes("run.h5", use="calls").are_calls
    assert "no likelihoods. Leave out --use" in refusal("run.h5", use="likelihoods")
    assert "Leave out --fp and --fn" in refusal("run.h5", use="reads", **ERRORS)
