"""The matrices and trees that other tools write."""

import gzip
import math
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import dendropy_bipart as bp
from dendropy_bipart.io import files, tables
from dendropy_bipart.model import genotypes as limits

from ..helpers import PUBLISHED, RATES, TABLE, TREE, clades_of, command, read_tsv

DATA = bp.simulate(6, 9, fp=0.05, fn=0.2, missing=0.15, seed=2)
CALLS, CELLS, MUTATIONS = DATA.calls.to_numpy(), list(DATA.calls.index), list(DATA.calls.columns)
HOMOZYGOUS = np.where((CALLS == 1) & (np.indices(CALLS.shape).sum(axis=0) % 2 == 0), 2, CALLS)
TOTAL = np.random.default_rng(0).integers(1, 30, CALLS.shape) * (CALLS != 3)
MUTANT = np.random.default_rng(1).binomial(TOTAL, np.where(CALLS == 1, 0.45, 0.01))
NAMED = ("--cell-names", "cells.txt", "--mutation-names", "mutations.txt")
ERRORS = ("--fp", 0.05, "--fn", 0.2)


def lines(rows, separator=" ", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def vcf(keys, entries, alt="T"):
    kinds = {"GT": "1,Type=String", "AD": "R,Type=Integer", "PL": "G,Type=Integer", "GL": "G,Type=Float"}
    head = "".join(f'##FORMAT=<ID={key},Number={kinds[key]},Description="">\n' for key in keys.split(":"))
    columns = [
        "#CHROM",
        "POS",
        "ID",
        "REF",
        "ALT",
        "QUAL",
        "FILTER",
        "INFO",
        "FORMAT",
        *CELLS[: len(entries[0])],
    ]
    rows = [[1, j + 1, MUTATIONS[j], "A", alt, ".", ".", ".", keys, *row] for j, row in enumerate(entries)]
    return "##fileformat=VCFv4.2\n" + head + lines([columns, *rows], "\t")


def write_every_format(folder):
    absent, each = (
        1 / (1 + np.exp(DATA.genotypes.log_odds.T)),
        list(zip(HOMOZYGOUS.T, MUTANT.T, TOTAL.T, strict=True)),
    )
    calls = ["0/0", "0/1", "1|1", "./."]
    texts = {
        "cells.txt": "\n".join(CELLS),
        "mutations.txt": "\r\n".join(MUTATIONS),
        "rates.txt": "0.2\n" * 9,
        "named-rates.csv": lines([["mutation", "rate"], *((name, 0.2) for name in MUTATIONS[::-1])], ","),
        "scite.csv": lines(HOMOZYGOUS.T, end="\r"),
        "sifit.txt": lines([j, *row] for j, row in enumerate(HOMOZYGOUS.T)),
        "sasc.txt": lines(np.where(CALLS == 3, 2, CALLS)),
        "sphyr.txt": "6 #cells\n9 #SNVs\n" + lines(np.where(CALLS == 3, -1, CALLS)),
        "haploid.txt": "# a note\nHAPLOID 9 6 "
        + lines([CELLS, *([n, *r] for n, r in zip(MUTATIONS, absent, strict=True))]),
        "ternary.txt": "TERNARY 9 6\n" + lines([x for p in row for x in (p, (1 - p) / 3)] for row in absent),
        "calls.vcf": vcf(
            "GT:AD", [[f"{calls[g]}:{n - k},{k}" for g, k, n in zip(*site, strict=True)] for site in each]
        ),
        "compass.csv": "CHR,POS,REF,ALT,REGION,NAME,FREQ,"
        + lines([CELLS], ",")
        + lines(
            (
                [1, 5, "A", "T", "R", name, 0, *(f"{n - k}:{k}:{g}" for g, k, n in zip(*site, strict=True))]
                for name, site in zip(MUTATIONS, each, strict=True)
            ),
            ",",
        ),
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    DATA.calls.to_csv("table.tsv.gz", sep="\t")
    DATA.calls.to_csv("utf16.txt", sep="\t", encoding="utf-16")
    DATA.calls.T.to_csv("transposed.csv")
    DATA.calls.to_excel("table.xlsx", startrow=2, startcol=1)
    DATA.tree.write(path="t.nwk", schema="newick", unquoted_underscores=True)
    names = {
        "obs": pd.DataFrame(index=pd.Index(CELLS, dtype=object)),
        "var": pd.DataFrame(index=pd.Index(MUTATIONS, dtype=object)),
    }
    layers = {
        "genotype": np.array([0, 1, 3, 2])[HOMOZYGOUS],
        "mutant": MUTANT,
        "total": sparse.csr_matrix(TOTAL),
    }
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(sparse.csr_matrix(CALLS), **names).write_h5ad("x.h5ad")
        anndata.AnnData(np.zeros(CALLS.shape), layers=layers, **names).write_h5ad("layers.h5ad.gz")
    with h5py.File("tapestri.h5", "w") as file:
        assay = file.create_group("assays/dna_variants")
        assay["ra/barcode"], assay["ca/id"] = np.array(CELLS, "S"), np.array(MUTATIONS, "S")
        assay["layers/NGT"], assay["layers/FILTER_MASK"] = (
            np.where(CALLS == 3, 1, HOMOZYGOUS),
            3 * (CALLS == 3),
        )
        assay["layers/DP"], assay["layers/AF"] = TOTAL, 100 * MUTANT / np.maximum(TOTAL, 1)


def assert_annotates_like(genotypes, *arguments):
    outcome = command("annotate", arguments[0], "t.nwk", *arguments[1:], "-o", "out.nex", *PUBLISHED)
    assert (outcome.code, "6 cells by 9 mutations" in outcome.err) == (0, True), outcome.err
    expected = bp.annotate(bp.read_tree("t.nwk"), genotypes, model="published")
    pd.testing.assert_frame_equal(
        read_tsv("out.clades.tsv").fillna({"parent": ""}), expected.clades.fillna({"parent": ""}), rtol=1e-9
    )
    assert bp.load("out.h5").genotypes.mutations == tuple(MUTATIONS)


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            (name, *ERRORS)
            for name in ("table.tsv.gz", "utf16.txt", "transposed.csv", "table.xlsx", "calls.vcf")
        ),
        *((name, *ERRORS) for name in ("compass.csv", "x.h5ad", "layers.h5ad.gz", "tapestri.h5")),
        ("scite.csv", "--format", "scite", *NAMED, *ERRORS),
        ("sifit.txt", "--format", "sifit", *NAMED, *ERRORS),
        ("sasc.txt", "--format", "sasc", *NAMED, "--fp", 0.05, "--fn", "rates.txt"),
        ("sphyr.txt", *NAMED, "--fp", 0.05, "--fn", "named-rates.csv"),
        ("haploid.txt",),
        ("ternary.txt", *NAMED),
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_same_data_in_every_format_give_the_same_supports(folder, arguments):
    write_every_format(folder)
    assert_annotates_like(DATA.genotypes, *arguments)


@pytest.mark.parametrize("name", ["calls.vcf", "compass.csv", "layers.h5ad.gz", "tapestri.h5"])
def test_read_counts_follow_the_documented_model(folder, name):
    def chance(mean, precision):
        return stats.betabinom.pmf(MUTANT, TOTAL, mean * precision, (1 - mean) * precision)

    present = 0.7 * chance(0.5, 6) + 0.15 * chance(0.02, 100) + 0.15 * chance(0.98, 100)
    write_every_format(folder)
    expected = bp.Genotypes(np.log(present / chance(0.02, 100)), CELLS, MUTATIONS)
    assert_annotates_like(expected, name, "--dropout", 0.3, "--read-error", 0.02)


def test_an_anndata_object_and_rates_for_each_mutation(folder):
    write_every_format(folder)
    rates = pd.Series(np.linspace(0.1, 0.5, 9), MUTATIONS)
    found = bp.read_genotypes(anndata.read_h5ad("layers.h5ad.gz"), fp=0.05, fn=rates[::-1])
    for j, rate in enumerate(rates):
        np.testing.assert_array_equal(
            found.log_odds[:, j], bp.read_genotypes(CALLS, fp=0.05, fn=rate).log_odds[:, j]
        )
    bp.annotate(None, found, model="published").save("out.h5")
    np.testing.assert_array_equal(bp.load("out.h5").genotypes.fn, rates)


def test_genotype_likelihoods(folder):
    # The first two differ only by a constant, and the call of the third contradicts its likelihoods.
    (folder / "a.vcf").write_text(
        vcf("GT:PL", [["0/1:30,0,20", "0/1:40,10,30", "1/1:0,10,100", "./.:.", "1:20,0"]])
    )
    het = math.log((0.8 + 0.1 * (1e-3 + 1e-2)) / 1e-3)
    expected = [het, het, math.log(0.08 + 0.1 * (1 + 1e-10)), 0, math.log(90.1)]
    np.testing.assert_allclose(bp.read_genotypes("a.vcf").log_odds[:, 0], expected)
    (folder / "b.vcf").write_text(vcf("GL", [["-3,-9,-9,0,-9,-2"]], alt="T,G"))
    np.testing.assert_allclose(bp.read_genotypes("b.vcf").log_odds, [[het]])
    (folder / "c.vcf").write_text(vcf("PL", [["0,1,2,3"]]))
    with pytest.raises(bp.InputError, match="4 likelihoods for 2 alleles"):
        bp.read_genotypes("c.vcf")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("scite.csv", *ERRORS), "--format scite, sifit or sasc"),
        (("sasc.txt", *ERRORS), "--format scite, sifit or sasc"),
        (("scite.csv", "--format", "sasc", *ERRORS), "codes are -1, 0, 1, 2"),
        (("sasc.txt", "--format", "scite", *NAMED, *ERRORS), "cells.txt has 6 names, and the matrix needs 9"),
        (("haploid.txt", *ERRORS), "Leave out --fp"),
        (("x.h5ad",), "calls need both error rates"),
        (("table.xlsx", *ERRORS, "--dropout", 0.1), "for read counts and likelihoods"),
        (("table.xlsx", "--fp", "0,05", "--fn", 0.2), "neither a number nor a file"),
        (("table.tsv.gz", "--format", "vcf"), "not a valid VCF"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(folder, arguments, cause):
    write_every_format(folder)
    outcome = command("annotate", *arguments, *PUBLISHED)
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("calls.bcf", "pysam", "vcf"), ("x.h5ad", "anndata", "h5ad"), ("table.xlsx", "openpyxl", "xlsx")],
)
def test_a_missing_extra_is_named(folder, monkeypatch, name, module, extra):
    write_every_format(folder)
    monkeypatch.setitem(sys.modules, module, None)
    assert f"'.[{extra}]'" in command("annotate", name, *ERRORS, *PUBLISHED).err


def test_input_past_the_limits_is_refused(folder, monkeypatch):
    (folder / "m.tsv.gz").write_bytes(gzip.compress(TABLE.encode() * 100))
    for module, name in ((files, "MAX_TEXT"), (tables, "MAX_ENTRIES"), (limits, "MAX_ENTRIES")):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, 1000)
            assert "past the limit" in command("annotate", "m.tsv.gz", *RATES, *PUBLISHED).err


SCITE_DOT = "digraph G {\nnode [style=filled];\nRoot -> A-1;\nA-1 -> B;\nA-1 -> C;\nB -> E;\nB -> F;\n{}}\n"
TREE_FILES = {
    "ScisTree 1": "*** SCISTREE ver. 1.2\nopt tree: ((1,3),(2,4))\n"
    "Constructed single cell phylogeny: ((c_1,c_2),(c_3,c_4))\n",
    "ScisTree 2": "*** SCISTREE ver. 2.2\n\nConstructed single cell phylogeny: ((1,2),(3,4))\nElapsed\n",
    "SCITE -transpose": "((1,2)6,(3,4)5)7",
    "from zero": "((0,1),(2,3));",
    "SiFit": "((sc1:1,sc2:1)IN2:1,(sc3:1,sc4:1)IN3:1)IN1;",
    "SCITE -a, with a tie": SCITE_DOT.replace("{}", "E -> s0;\nE -> s1;\nF -> s1;\nC -> s2;\nC -> s3;\n"),
    "infSCITE": "digraph g{\n0[label=];\nL0[label=s_1];\n0 -> L0;\n0 -> s_2;\n"
    "1 -> s_3;\n1 -> s_4;\n2 -> 0;\n2 -> 1;\n}",
    "SASC": 'digraph g {\n"0" -> "1";\n"0" -> "2";\n"2" -> "3";\n'
    + "".join(f'"{1 + (i > 2)}" -> "c_{i}";\n"c_{i}" [shape=box];\n' for i in range(1, 5))
    + "}",
    "conflict-free matrix": "x\ta\tb\tc\nc_3\t1\t0\t1\nc_2\t1\t1\t0\nc_1\t1\t1\t0\nc_4\t1\t0\t1\n",
    "SPhyR": "4 #cells\n2 #SNVs\n1 0\n1 0\n0 1\n0 1\n",
}


def annotate_tree(folder, text, *options, table=TABLE):
    (folder / "m.tsv").write_text(table)
    (folder / "tree").write_text(text)
    return command("annotate", "m.tsv", "tree", *RATES, "-o", "out.nex", "--force", *options, *PUBLISHED)


@pytest.mark.parametrize("tool", TREE_FILES)
def test_trees_of_other_tools(folder, tool):
    outcome = annotate_tree(folder, TREE_FILES[tool])
    assert outcome.code == 0, outcome.err
    assert clades_of(bp.read_tree("out.nex")) == {
        frozenset(f"c_{i}" for i in c) for c in ("12", "34", "1234")
    }
    assert ("by position" in outcome.err) == ("c_1" not in TREE_FILES[tool])


def test_numbers_that_could_be_names_or_positions(folder):
    table = TABLE.replace("c_1", "3").replace("c_3", "1").replace("c_", "")
    assert "--leaves names or --leaves positions" in annotate_tree(folder, "((1,2),3,4);", table=table).err
    for text, options, pair in (
        ("((1,2),3,4);", ("--leaves", "names"), "12"),
        ("((1,2),3,4);", ("--leaves", "positions"), "32"),
        (TREE_FILES["ScisTree 2"], (), "32"),
    ):
        assert annotate_tree(folder, text, *options, table=table).code == 0
        assert frozenset(pair) in clades_of(bp.read_tree("out.nex"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((2,(4)1)3)5", "tree of mutations with no cells"),
        (SCITE_DOT.replace("{}", ""), "Run SCITE or infSCITE with -a"),
        (TABLE.replace("\t3", "\t0").replace("?", "0"), "conflicts among mutations"),
        (TABLE, "neither 0 nor 1"),
    ],
)
def test_what_is_no_tree_of_cells_is_refused(folder, text, cause):
    outcome = annotate_tree(folder, text)
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


def test_what_a_format_cannot_hold_is_said(folder):
    annotate_tree(folder, TREE.replace("),", ')old[&note="a b"],'))
    assert '[&note="a b",bipart_node' in (folder / "out.nex").read_text()
    for ending, note in (
        ("nwk", "inner labels, note are left out"),
        ("nhx", "became _ in the annotations note"),
    ):
        assert (
            note in command("annotate", "m.tsv", "tree", *RATES, "-o", f"{ending}.{ending}", *PUBLISHED).err
        )


SASC_SIDE_FILES = ("--fn", "sasc/MGH36_fn-rates.txt", "--cell-names", "sasc/MGH36_cell-names.txt")
AS_PUBLISHED = {
    "scite/dataXu.csv": ("scite", "kidney"),
    "scite/dataNavin.csv": ("scite", "breast"),
    "scite/dataHou18.csv": ("scite", "blood18"),
    "scite/dataHou78.csv": ("scite", "blood78"),
    "sphyr/CRC1.SPhyR.input": (None, "colon"),
    "sphyr/CRC1.SCITE.input": ("scite", "colon"),
    "sphyr/CRC1.SiFit.input": ("sifit", "colon"),
    "sasc/MGH36_scs.txt": ("sasc", "glioma"),
}


@pytest.mark.parametrize("name", AS_PUBLISHED)
def test_published_matrices_equal_their_rewritten_twins(real_data, name):
    kind, twin = AS_PUBLISHED[name]
    found = bp.read_genotypes(real_data / "as-published" / name, format=kind, fp=0.01, fn=0.2)
    np.testing.assert_array_equal(
        found.log_odds, bp.read_genotypes(real_data / "ready" / f"{twin}.tsv", fp=0.01, fn=0.2).log_odds
    )


@pytest.mark.parametrize(
    ("name", "kind", "shape", "present", "missing"),
    [
        ("sifit/dataset_20cells.txt", "sifit", (20, 446), 3026, 0),
        ("cellphy/CRC24.ToySet.vcf", None, (25, 500), 4344, 3893),
        ("tapestri/Tapestri-3.h5", None, (1185, 61), 33408, 6483),
        ("huntress/Demo.SC", None, (100, 100), 1263, 2500),
        ("huntress/Demo_out.CFMatrix", None, (100, 100), 1742, 0),
        ("phiscs/input.SC", None, (10, 8), 16, 5),
        ("scphylo/test.tsv", None, (20, 20), 94, 80),
        ("infscite/pat_2.csv", "scite", (115, 16), 701, 0),
        ("scphylo/colorectal2.rc.h5ad", None, (182, 36), 866, 512),
        ("scphylo/genotype.h5ad.gz", None, (83, 452), 4273, 13590),
        ("compass/AML-97-002_variants.csv", None, (722, 1), 76, 30),
    ],
)
def test_other_published_calls(real_data, name, kind, shape, present, missing):
    log_odds = bp.read_genotypes(real_data / "as-published" / name, format=kind, fp=0.01, fn=0.2).log_odds
    assert (log_odds.shape, (log_odds > 0).sum(), (log_odds == 0).sum()) == (shape, present, missing)


@pytest.mark.parametrize(
    "name",
    [
        "cellphy/CRC24.ToySet.vcf",
        "tapestri/Tapestri-3.h5",
        "compass/AML-97-002_variants.csv",
        "scphylo/genotype.h5ad.gz",
    ],
)
def test_published_counts_and_likelihoods_mostly_agree_with_their_calls(real_data, name):
    calls, evidence = (
        bp.read_genotypes(real_data / "as-published" / name, **r).log_odds
        for r in ({"fp": 0.01, "fn": 0.2}, {})
    )
    assert np.mean((calls > 0) == (evidence > 0), where=calls != 0) > 0.85


@pytest.mark.parametrize(
    ("matrix", "tree"),
    [
        (("scistree/example.dat",), "scistree/example.stdout.txt"),
        (("scistree/exampleTernary.dat",), "scistree2/example.stdout.txt"),
        (("scistree/example.dat",), "scistree2/example.dat.genos.imp"),
        (("scistree2/triv4-paper-1.txt",), None),
        (("huntress/Demo.SC", *RATES), "huntress/Demo_out.CFMatrix"),
        (("sifit/dataset_20cells.txt", "--format", "sifit", *RATES), "sifit/Tree_20cells.newick"),
        (("sphyr/CRC1.SPhyR.input", *RATES), "sphyr/CRC1.SCITE.output"),
        (("sasc/MGH36_scs.txt", "--format", "sasc", "--fp", 1e-5, *SASC_SIDE_FILES), "sasc/MGH36_scs_mlt.gv"),
        *(
            (("../ready/blood18.tsv", *RATES), name)
            for name in ("scite/scite_a_ml0.gv", "scite/scite_t_ml0.newick")
        ),
        *((("../ready/blood18.tsv", *RATES), f"infscite/infscite_{kind}_ml0.gv") for kind in "at"),
    ],
)
def test_published_trees_match_their_matrices(real_data, tmp_path, monkeypatch, matrix, tree):
    monkeypatch.chdir(real_data / "as-published")
    outcome = command("pack", *matrix, *([tree] if tree else []), "-o", tmp_path / "in.h5")
    assert outcome.code == 0, outcome.err
