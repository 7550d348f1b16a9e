"""Read counts in two tables, two Matrix Market files, two AnnData layers, or COMPASS's table."""

import gzip
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import dendropy_bipart as bp

from ...helpers import RATES, command
from ...matrices import CALLS, CELLS, ERRORS, FIELD, MUTATIONS, assert_has_reads, calls_of, packed, refusal

pytestmark = pytest.mark.usefixtures("folder")

SEQUOIA = FIELD / "two-count-tables"
MUTANT = pd.DataFrame(9 * CALLS, pd.Index(CELLS, dtype=object), pd.Index(MUTATIONS, dtype=object))
TOTAL = MUTANT + np.arange(20).reshape(5, 4)[::-1, ::-1]


@pytest.mark.parametrize("more", [(), (SEQUOIA / "tree.nwk",), ("--transposed",)])
def test_sequoias_tables(more):
    genotypes = packed(SEQUOIA / "NV.tsv", *more, "--depths", SEQUOIA / "NR.tsv")
    total = np.full(CALLS.shape, 20)
    total[4, 1] = 0
    assert_has_reads(genotypes, 9 * CALLS, total)
    assert (genotypes.cells, genotypes.mutations[0], genotypes.missing_share) == (CELLS, "1_100_A_T", 0.05)


@pytest.mark.parametrize("options", [{}, ERRORS, {"use": "reads"}, {"two": "homozygous", **ERRORS}])
def test_one_table_of_counts_asks_for_the_other(options):
    cause = refusal(SEQUOIA / "NV.tsv", **options)
    assert ("--depths" in cause, "--two" in cause, "--fp" in cause) == (True, False, False)


@pytest.mark.parametrize(
    "depths",
    [TOTAL, TOTAL.iloc[::-1, ::-1], TOTAL.T, TOTAL.assign(cluster_id="a")],
    ids=["same", "reversed", "turned", "described"],
)
def test_depths_are_matched_by_name(depths):
    MUTANT.to_csv("alt.csv")
    depths.to_csv("total.tsv", sep="\t")
    assert_has_reads(packed("alt.csv", "--depths", "total.tsv"), MUTANT, TOTAL)
    assert_has_reads(bp.read_genotypes(MUTANT, depths=depths), MUTANT, TOTAL)


def test_counts_in_arrays():
    assert_has_reads(bp.read_genotypes(sparse.csr_array(MUTANT), depths=TOTAL.to_numpy()), MUTANT, TOTAL)
    assert calls_of(bp.read_genotypes([[9, -1, 0, 0]], depths=[[20, 20, np.nan, 9]])) == [[1, 3, 3, 0]]


@pytest.mark.parametrize(
    ("mutant", "total", "cause"),
    [
        (TOTAL, MUTANT, "cell 'ca' has 28 of 9 reads for mutation 'm1'. Give the mutant reads first"),
        (MUTANT, MUTANT, "are the same"),
        (MUTANT / 20, TOTAL, "0.45 of 28 reads for mutation 'm1'. Give counts of reads, not shares"),
        (MUTANT, TOTAL.iloc[1:], "no depths for 'ca'"),
        (MUTANT.iloc[:-1], TOTAL, "no mutant reads for 'ce'"),
        (MUTANT, TOTAL.replace(28, "2,000"), "line 2: cell 'ca' has '2,000' for mutation 'm1'"),
        (0 * MUTANT, 0 * TOTAL, "nothing is observed"),
    ],
)
def test_bad_pairs_of_tables(mutant, total, cause):
    mutant.to_csv("alt.csv")
    total.to_csv("total.csv")
    assert cause in refusal("alt.csv", depths="total.csv")


def test_the_depths_are_never_overwritten():
    MUTANT.to_csv("alt.csv")
    TOTAL.to_csv("out.clades.tsv")
    outcome = command("annotate", "alt.csv", "--depths", "out.clades.tsv", "-o", "out.nex", "--force")
    assert (outcome.code, "is an input" in outcome.err) == (2, True)


def write_cellsnp():
    for tag, counts in (("AD", MUTANT), ("DP", TOTAL)):
        entries = [f"{j + 1}\t{i + 1}\t{count}\n" for (i, j), count in np.ndenumerate(counts) if count]
        head = f"%%MatrixMarket matrix coordinate integer general\n%\n4\t5\t{len(entries)}\n"
        Path(f"cellSNP.tag.{tag}.mtx").write_text(head + "".join(entries))
    Path("cellSNP.samples.tsv").write_text("\n".join(CELLS) + "\n")
    sites = "".join(f"MT\t{position}\t.\tA\tG\t.\tPASS\tAD=9;DP=20;OTH=0\n" for position in range(1, 5))
    head = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    Path("cellSNP.base.vcf.gz").write_bytes(gzip.compress((head + sites).encode()))
    return Path("cellSNP.tag.AD.mtx"), Path("cellSNP.tag.DP.mtx")


def test_cellsnp_lites_files():
    mutant, total = write_cellsnp()
    genotypes = packed(mutant, "--depths", total)
    assert_has_reads(genotypes, MUTANT, TOTAL)
    assert (genotypes.cells, genotypes.mutations) == (CELLS, tuple(f"MT:{at}:A>G" for at in range(1, 5)))
    # Under another name, as MQuad writes them, the files beside it may be of other sites.
    io.mmwrite("passed_ad.mtx", sparse.coo_array(MUTANT.T))
    genotypes = packed("passed_ad.mtx", "--depths", total, "--cell-names", "cellSNP.samples.tsv")
    assert_has_reads(genotypes, MUTANT, TOTAL)
    assert (genotypes.cells, genotypes.mutations) == (CELLS, ("1", "2", "3", "4"))


def test_bad_matrix_market_files():
    mutant, total = write_cellsnp()
    assert "--depths" in refusal(mutant)
    assert "both as .mtx" in refusal(mutant, depths=SEQUOIA / "NR.tsv")
    assert "both as .mtx" in refusal(SEQUOIA / "NV.tsv", depths=total)
    whole = total.read_text()
    for text, cause in (
        ("".join(whole.splitlines(keepends=True)[:-2]), "not a whole Matrix Market file"),
        (whole.replace("4\t5\t19", "4\t5\t99999999999"), "not a whole Matrix Market file"),
        (whole.replace("4\t5\t19", "4\t6\t19"), "Give two of one shape"),
        (whole.replace("4\t5\t19", "900000\t900000\t19"), "past the limit"),
    ):
        total.write_text(text)
        assert cause in refusal(mutant, depths=total)
    write_cellsnp()
    Path("cellSNP.samples.tsv").write_text("ca\n")
    assert "cellSNP.samples.tsv has 1 names" in refusal(mutant, depths=total)


def annotated(**layers):
    return anndata.AnnData(obs=MUTANT[[]], var=MUTANT.T[[]], layers=layers, X=np.zeros(CALLS.shape))


def test_a_choice_of_layers():
    data = annotated(NV=MUTANT, NR=sparse.csr_matrix(TOTAL), NGT=2 * CALLS, p=0.25 + CALLS / 2)
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("m.h5ad")
    assert_has_reads(packed("m.h5ad", "--layer", "NV,NR"), MUTANT, TOTAL)
    assert_has_reads(bp.read_genotypes(data, layer=("NV", "NR")), MUTANT, TOTAL)
    assert calls_of(packed("m.h5ad", "--layer", "NGT", "--two", "homozygous", *RATES)) == CALLS.tolist()
    found = packed("m.h5ad", "--layer", "p", "--format", "probabilities")
    np.testing.assert_allclose(found.log_odds, np.log(3) * (2 * CALLS - 1))
    for options in (ERRORS, {"use": "reads"}, {"layer": "AD"}, {"layer": "NV", **ERRORS}):
        cause = refusal("m.h5ad", **options)
        assert ("--layer" in cause, "'NV'" in cause) == (True, True), cause


def test_the_usual_layers():
    assert_has_reads(bp.read_genotypes(annotated(AD=MUTANT, DP=TOTAL)), MUTANT, TOTAL)
    data = annotated(genotype=np.tile([0, 1, 2, 3], (5, 1)), mutant=MUTANT, total=TOTAL)
    assert calls_of(bp.read_genotypes(data, **ERRORS))[0] == [0, 1, 3, 1]
    assert calls_of(bp.read_genotypes(data, two="homozygous", **ERRORS))[0] == [0, 1, 1, 3]


@pytest.mark.parametrize("options", [(), ("--format", "compass")])
def test_compass_without_positions(options):
    genotypes = packed(FIELD / "compass-without-pos" / "s_variants.csv", *options)
    assert_has_reads(genotypes, 9 * CALLS, np.full(CALLS.shape, 20))
    assert (genotypes.cells, genotypes.mutations) == (CELLS, MUTATIONS)


@pytest.mark.parametrize(
    ("columns", "first_name"),
    [
        ("NAME FREQ ALT CHR ca cb cc cd ce", "m1"),
        ("ca cb NAME cc cd ce POS CHR Remarks", "m1"),
        ("ALT POS REF CHR REGION ca cb cc cd ce", "1:100:A:T"),
        ("CHR REGION ca cb cc cd ce", "TP53.1"),
        ("ca cb cc cd ce", "1"),
    ],
)
def test_compass_finds_its_columns_by_name(columns, first_name):
    entries = ((TOTAL - MUTANT).astype(str) + ":" + MUTANT.astype(str) + ":" + (MUTANT // 9).astype(str)).T
    table = entries.assign(
        CHR=1, POS=100, REF="A", ALT="T", REGION="TP53", NAME=MUTATIONS, FREQ=0, Remarks="ok"
    )
    table["POS"] *= np.arange(1, 5)
    table[columns.split()].to_csv("variants.csv", index=False)
    genotypes = packed("variants.csv")
    assert_has_reads(genotypes, MUTANT, TOTAL)
    assert (genotypes.cells, genotypes.mutations[0]) == (CELLS, first_name)
    assert calls_of(packed("variants.csv", *RATES)) == CALLS.tolist()


def test_compass_entries_with_no_genotype_or_no_sense():
    assert "--use reads" in refusal(FIELD / "compass-without-pos" / "s_variants.csv", **ERRORS)
    Path("v.csv").write_text("NAME,a,b,c\nm,5:5:1,9:0,9:0:0\n")
    assert calls_of(bp.read_genotypes("v.csv", **ERRORS)) == [[1], [3], [0]]
    Path("v.csv").write_text("NAME,GENE,a,b\nm,TP53,5:5,9:0\n")
    assert "line 2: column 'GENE' has 'TP53'" in refusal("v.csv")
