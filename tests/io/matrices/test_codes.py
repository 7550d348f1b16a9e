"""Which columns of a table are mutations, and what the numbers in them mean."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import write_input

from ...helpers import RATES, command
from ...matrices import CALLS, CELLS, ERRORS, FIELD, MUTATIONS, calls_of, missing_at, packed, refusal

pytestmark = pytest.mark.usefixtures("folder")

FRAME = pd.DataFrame(CALLS, CELLS, MUTATIONS)


def assert_is_the_frame(genotypes):
    assert (genotypes.cells, genotypes.mutations, calls_of(genotypes)) == (CELLS, MUTATIONS, CALLS.tolist())


def read(text, **options):
    Path("m.txt").write_text(text)
    return bp.read_genotypes("m.txt", **options)


@pytest.mark.parametrize(("name", "calls"), [("m.csv", missing_at(2, 3)), ("complete.csv", CALLS.tolist())])
def test_condors_character_matrix(name, calls):
    genotypes = packed(FIELD / "table-minus-one" / name, FIELD / "table-minus-one" / "tree.nwk", *RATES)
    assert (genotypes.mutations, calls_of(genotypes)) == (MUTATIONS, calls)
    assert "'cluster_id' left out" in genotypes.source


@pytest.mark.parametrize(
    "title", ["cluster_id", "Cluster", "clone", "Cell type", "sample.name", "is_doublet"]
)
@pytest.mark.parametrize("values", [[0, 0, 0, 1, 1], list("aabbc")], ids=["numbers", "text"])
def test_descriptive_columns_are_no_mutations(title, values):
    frame = FRAME.copy()
    frame.insert(2, title, values)
    frame.to_csv("m.csv")
    frame.T.to_csv("turned.csv")
    for source, transposed in (("m.csv", False), (frame, False), ("turned.csv", True), (frame.T, True)):
        genotypes = bp.read_genotypes(source, transposed=transposed, **ERRORS)
        assert_is_the_frame(genotypes)
        assert f"{title!r} left out" in genotypes.source


def test_genes_that_resemble_descriptive_titles_stay():
    names = ("IDS", "ID1", "cluster_1", "POS")
    assert bp.read_genotypes(FRAME.set_axis(names, axis=1), **ERRORS).mutations == names


def test_names_in_a_later_column():
    frame = FRAME.reset_index(names="barcode")
    frame.to_csv("numbered.csv")
    frame[[*MUTATIONS, "barcode"]].to_csv("last.csv", index=False)
    for source in (frame, "numbered.csv", "last.csv"):
        assert_is_the_frame(bp.read_genotypes(source, **ERRORS))


def test_rows_that_are_sites():
    genotypes = read("Chr,Pos,Ref,Alt,Gene,a,b,c\n1,1,A,T,TP53,1,0,?\n2,3,C,G,APC,0,0,1\n", **ERRORS)
    assert (genotypes.cells, genotypes.mutations) == (("a", "b", "c"), ("1:1:A:T", "2:3:C:G"))
    assert calls_of(genotypes) == [[1, 0], [0, 0], [3, 1]]
    for name in ("chrX:100:A/T", "TP53:chr17:75:GC/G", "1_100_A_T"):
        assert read(f"site,a,b\n{name},1,0\n", **ERRORS).cells == ("a", "b")
    assert read("a b\n1_5_A_T 1 0\n2_7_C_- 0 1\nGL000192.1_9_A_T 1 1\n", **ERRORS).cells == ("a", "b")
    assert read("cell,1:100,2:200,3:300\n1_2_A,1,0,1\n", **ERRORS).mutations == ("1:100", "2:200", "3:300")


def test_a_second_header_and_an_unknown_column_of_text_are_refused():
    with pytest.raises(bp.InputError, match="line 3"):
        read("cell,a,b\nx,1,0\ncell,b,a\ny,1,0\n", **ERRORS)
    assert "Remove the column" in refusal_of_table(FRAME.assign(origin="liver"), **ERRORS)


def refusal_of_table(frame, **options):
    frame.to_csv("m.csv")
    return refusal("m.csv", **options)


@pytest.mark.parametrize("name", ["ngt_plain.csv", "m.h5ad"])
def test_a_2_needs_its_meaning(name):
    path = FIELD / "genotype-two" / name
    assert "cell 'ca' has 2 for mutation 'm1'" in refusal(path, **ERRORS)
    assert "--two homozygous" in refusal(path, **ERRORS)
    genotypes = packed(path, *RATES, "--two", "homozygous")
    assert (calls_of(genotypes), "1 homozygous call " in genotypes.source) == (missing_at(2, 3), True)
    assert "3 may be missing or homozygous" in refusal(path, two="missing", **ERRORS)


@pytest.mark.parametrize(("two", "call"), [("homozygous", 1), ("missing", 3), ("lost", 0)])
def test_each_meaning_of_2(two, call):
    assert calls_of(bp.read_genotypes([[0, 1, 2, -1]], two=two, **ERRORS)) == [[0, 1, call, 3]]


@pytest.mark.parametrize(
    ("entry", "remedy"),
    [(2, "--two"), (17, "--depths"), (0.4, "--format probabilities"), (-9, "Calls are"), ("x", "Calls are")],
)
def test_the_remedy_fits_the_entry(entry, remedy):
    cause = refusal_of_table(FRAME.astype(object).mask(CALLS == 0, entry), **ERRORS)
    assert [each for each in ("--two", "--depths", "--format") if each in cause and each not in remedy] == []
    assert remedy in cause


@pytest.mark.parametrize(
    ("format", "text"),
    [("scite", "1\n-1\n"), ("sifit", "7 1\n8 -1\n"), ("sasc", "1 -1\n"), (None, "1\n2\n1 -1\n")],
)
def test_minus_one_is_missing_in_every_grid(format, text):
    assert calls_of(read(text, format=format, **ERRORS)) == [[1, 3]]


@pytest.mark.parametrize("name", ["in.txt", "out.A", "bare.txt"])
def test_sphyr_is_recognised_whatever_follows_its_counts(name):
    assert calls_of(packed(FIELD / "sphyr-output-taxa" / name, *RATES)) == CALLS.tolist()


def test_only_sphyrs_output_has_losses():
    genotypes = read("1 #taxa\n4 #characters\n0 1 2 3\n", **ERRORS)
    assert (calls_of(genotypes), "2 losses counted as absent" in genotypes.source) == ([[0, 1, 0, 0]], True)
    with pytest.raises(bp.InputError, match="codes are -1, 0, 1"):
        read("1 #cells\n4 #SNVs\n0 1 2 3\n", **ERRORS)


def test_scistrees_haplotypes_after_a_title():
    genotypes = read("Patient 7\nHAPLOTYPES 1 2 a b\ns1 0.25 0.8 \n")
    np.testing.assert_allclose(genotypes.log_odds, np.log([[3], [0.25]]))
    assert (genotypes.cells, genotypes.mutations) == (("a", "b"), ("s1",))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("cell,a,b\nx,?,3\n", RATES),
        ("cell,a,b\nx,0.5,NA\n", ("--format", "probabilities")),
        ("3 3\n3 3\n", ("--format", "scite", *RATES)),
        ("2 2\n", ("--format", "sasc", *RATES)),
        ("1\n2\n-1 -1\n", RATES),
        ("HAPLOID 1 2\n0.5 0.5\n", ()),
        ("NAME,a,b\nm,0:0,0:0\n", ()),
    ],
)
def test_input_with_nothing_observed_is_refused(folder, text, options):
    (folder / "m.txt").write_text(text)
    outcome = command("annotate", "m.txt", *options)
    assert (outcome.code, "m.txt: nothing is observed" in outcome.err) == (2, True), outcome.err


def test_nothing_observed_may_be_built_but_not_read():
    assert "nothing is observed" in refusal([[3, np.nan]], **ERRORS)
    write_input(Path("in.h5"), bp.Genotypes(np.zeros((2, 1)), ("a", "b"), ("m",)), None)
    outcome = command("annotate", "in.h5")
    assert (outcome.code, "in.h5: nothing is observed" in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layer": "X"}, "--layer is for the format h5ad"),
        ({"keep_filtered": True}, "--keep-filtered is for the format vcf or tapestri"),
        ({"format": "sasc", "two": "lost"}, "--two is for the format table or h5ad"),
        ({"use": "likelihoods"}, "no likelihoods. Leave out --use"),
        ({"use": "counts"}, "Choose from calls, reads, likelihoods"),
        ({"two": "1"}, "Choose from homozygous, missing, lost"),
        ({"two": "lost", "depths": FRAME + 1}, "--two is for calls"),
    ],
)
def test_an_option_that_does_not_apply_is_never_ignored(options, cause):
    assert cause in refusal_of_table(FRAME, **options)


def test_packed_input_takes_none_of_these_options():
    packed(FIELD / "table-minus-one" / "m.csv", *RATES)
    outcome = command("annotate", "packed.h5", "--use", "calls", "--keep-filtered")
    assert (outcome.code, "Leave out --use, --keep-filtered" in outcome.err) == (2, True)
    assert "packed input" in refusal("packed.h5")
