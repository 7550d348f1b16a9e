"""Every matrix among the published files is read, and holds what a plain count of its text finds."""

import gzip

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp

from ...matrices import ERRORS, assert_has_reads

SCITE = {"format": "scite", **ERRORS}
MATRICES = {
    "cellphy/CRC24.CellPhy.vcf.gz": ({}, (25, 17_470)),
    "cellphy/CRC24.ToySet.vcf": ({}, (25, 500)),
    "compass/AML-01-001_variants.csv.gz": ({}, (11_321, 5)),
    "compass/AML-59-001_variants.csv": ({}, (2658, 7)),
    "compass/AML-97-002_variants.csv": ({}, (722, 1)),
    "condor/alt_readcounts.csv": ({"depths": "condor/total_readcounts.csv"}, (2153, 7)),
    "condor/character_matrix.csv": (ERRORS, (2153, 7)),
    "foetal/scite_input_18pcw.gz": (SCITE, (234, 686)),
    "huntress/Demo.SC": (ERRORS, (100, 100)),
    "huntress/Demo_out.CFMatrix": (ERRORS, (100, 100)),
    "infscite/pat_2.csv": (SCITE | {"mutation_names": "infscite/pat_2.geneNames"}, (115, 16)),
    "phiscs/input.SC": (ERRORS, (10, 8)),
    "sasc/MGH36_scs.txt": (
        {"format": "sasc", "fp": 1e-5, "fn": "sasc/MGH36_fn-rates.txt"}
        | {"cell_names": "sasc/MGH36_cell-names.txt", "mutation_names": "sasc/MGH36_snv-names.txt"},
        (579, 77),
    ),
    "scistree/example.dat": ({}, (4, 5)),
    "scistree/exampleTernary.dat": ({}, (4, 5)),
    "scistree2/example.dat.genos.imp": (ERRORS, (4, 5)),
    "scistree2/triv4-paper-1.txt": ({}, (5, 6)),
    "scite/dataHou18.csv": (SCITE | {"mutation_names": "scite/dataHou18.geneNames"}, (58, 18)),
    "scite/dataHou78.csv": (SCITE | {"mutation_names": "scite/dataHou78.geneNames"}, (58, 78)),
    "scite/dataNavin.csv": (SCITE | {"mutation_names": "scite/dataNavin.geneNames"}, (47, 40)),
    "scite/dataXu.csv": (SCITE | {"mutation_names": "scite/dataXu.geneNames"}, (17, 35)),
    "scphylo/colorectal2.rc.h5ad": ({}, (182, 36)),
    "scphylo/genotype.h5ad.gz": ({}, (83, 452)),
    "scphylo/test.tsv": (ERRORS, (20, 20)),
    "sequoia/PD45567_snv_NV_filtered_all.txt": (
        {"depths": "sequoia/PD45567_snv_NR_filtered_all.txt"},
        (23, 2094),
    ),
    "sifit/dataset_20cells.txt": ({"format": "sifit", **ERRORS}, (20, 446)),
    "sphyr/CRC1.SCITE.input": (SCITE, (178, 16)),
    "sphyr/CRC1.SCITE.output": (ERRORS, (178, 16)),
    "sphyr/CRC1.SiFit.input": ({"format": "sifit", **ERRORS}, (178, 16)),
    "sphyr/CRC1.SPhyR.input": (
        ERRORS | {"cell_names": "sphyr/CRC1_cell.labels", "mutation_names": "sphyr/CRC1_SNV.labels"},
        (178, 16),
    ),
    "sphyr/SPhyR_k0.dot": (ERRORS, (178, 16)),
    "tapestri/NGT.csv.gz": (ERRORS, (7023, 54)),
    "tapestri/Tapestri-3.h5": ({}, (1185, 61)),
}


@pytest.fixture
def published(real_data, monkeypatch):
    monkeypatch.chdir(real_data / "as-published")
    return lambda name, **options: bp.read_genotypes(name, **(options or MATRICES[name][0]))


@pytest.mark.parametrize("name", MATRICES)
def test_every_published_matrix_is_read(published, name):
    log_odds = published(name).log_odds
    assert (log_odds.shape, (log_odds > 0).any(), (log_odds < 0).any()) == (MATRICES[name][1], True, True)


@pytest.mark.parametrize(
    ("name", "index", "descriptive"),
    [("tapestri/NGT.csv.gz", 2, ["Sample", "Subclone"]), ("condor/character_matrix.csv", 0, ["cluster_id"])],
)
def test_published_tables_of_calls(published, name, index, descriptive):
    genotypes, table = published(name), pd.read_csv(name, index_col=index).drop(columns=descriptive)
    assert (genotypes.cells, genotypes.mutations) == (tuple(table.index), tuple(table.columns))
    np.testing.assert_array_equal(np.sign(genotypes.log_odds), table.isin([1, 2]) * 1 - (table == 0))


def test_published_tables_of_reads(published):
    name = "condor/alt_readcounts.csv"
    tables = [pd.read_csv(path, index_col=0) for path in (name, MATRICES[name][0]["depths"])]
    assert_has_reads(published(name), *tables)
    name = "sequoia/PD45567_snv_NV_filtered_all.txt"
    tables = [pd.read_csv(path, sep=" ").T for path in (name, MATRICES[name][0]["depths"])]
    assert_has_reads(published(name), *tables)


def test_cellphys_records(published):
    name = "cellphy/CRC24.CellPhy.vcf.gz"
    with gzip.open(name, "rt") as file:
        records = [line.split() for line in file if not line.startswith("#")]
    entries = [[entry.split(":") for entry in fields[9:]] for fields in records if fields[6] == "."]
    signs = [[{"./.": 0, "0/0": -1}.get(call, 1) for call, _ in row] for row in entries]
    np.testing.assert_array_equal(np.sign(published(name, **ERRORS).log_odds).T, signs)
    phred = np.array([[("0,0,0" if pl == "." else pl).split(",") for _, pl in row] for row in entries], float)
    expected = bp.ReadModel().from_likelihoods(*(-np.log(10) / 10 * phred.T))
    genotypes = published(name)
    np.testing.assert_allclose(genotypes.log_odds, expected, atol=1e-9)
    assert "381 records that failed FILTER left out" in genotypes.source
    assert len(published(name, keep_filtered=True).mutations) == 17_851
