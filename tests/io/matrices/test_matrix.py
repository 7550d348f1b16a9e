"""Reading genotypes."""

import math

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp

from ...helpers import TABLE

CALLS = [[1, 1, 0], [1, 1, 3], [1, 0, 1], [0, 3, 1]]
CELLS, MUTATIONS = ("c_1", "c_2", "c_3", "c_4"), ("TP53", "KRAS", "APC")


def read(folder, text, **options):
    (folder / "m.tsv").write_bytes(text.encode())
    return bp.read_genotypes("m.tsv", **(options or {"fp": 0.01, "fn": 0.2}))


def assert_is_the_table(genotypes):
    p = {1: 0.8 / (0.01 + 0.8), 0: 0.2 / (0.2 + 0.99), 3: 0.5}  # Bayes' rule from even odds.
    expected = [[math.log(p[call] / (1 - p[call])) for call in row] for row in CALLS]
    np.testing.assert_allclose(genotypes.log_odds, expected, rtol=1e-12)
    assert (genotypes.cells, genotypes.mutations) == (CELLS, MUTATIONS)


SAVED_AS = {
    "clean": TABLE,
    "commas": TABLE.replace("\t", ","),
    "commas and spaces": TABLE.replace("\t", ", "),
    "semicolons, decimal commas": TABLE.replace("\t", ";").replace(";1", ";1,0"),
    "aligned with spaces": TABLE.replace("\t", "   ").replace("\nc", "\n c"),
    "byte-order mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "decimals": TABLE.replace("\t1", "\t1.0"),
    "NA": TABLE.replace("?", "NA").replace("\t3", "\tnan"),
    "empty for missing": TABLE.replace("?", "").replace("\t3", "\t"),
    "title": "Patient 7, exported today\n\n" + TABLE,
    "padded title": "Patient 7\t\t\t\n\t\t\t\n" + TABLE,
    "comment": "# made by our pipeline on a Monday\n" + TABLE.replace("\t", " "),
    "blank rows": "\n" + TABLE.replace("\n", "\n\n"),
    "trailing separator": TABLE.replace("\n", "\t\n"),
    "left margin": "\t" + TABLE.replace("\nc", "\n\tc"),
    "empty corner": TABLE.removeprefix("cell"),
    "no corner, as R writes": TABLE.removeprefix("cell\t"),
    "quoted": "\n".join(",".join(f'"{f}"' for f in line.split("\t")) for line in TABLE.splitlines()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(folder, form):
    assert_is_the_table(read(folder, SAVED_AS[form]))


def test_arrays_and_dataframes():
    rates = {"fp": 0.01, "fn": 0.2}
    frame = pd.DataFrame(CALLS, CELLS, MUTATIONS)
    assert_is_the_table(bp.read_genotypes(frame, **rates))
    assert_is_the_table(bp.read_genotypes(frame.astype(str).replace("3", "?"), **rates))
    assert_is_the_table(bp.read_genotypes(frame.astype("Int64").replace(3, pd.NA), **rates))
    assert_is_the_table(
        bp.read_genotypes(np.array(CALLS), cell_names=CELLS, mutation_names=MUTATIONS, **rates)
    )
    assert bp.read_genotypes(CALLS, **rates).cells == ("1", "2", "3", "4")


def test_probabilities(folder):
    genotypes = read(folder, "cell\ta\tb\nx\t0\t0.75\ny\t1\tNA\n", format="probabilities")
    np.testing.assert_allclose(genotypes.log_odds, [[-np.inf, math.log(3)], [np.inf, 0]])


def test_rates_of_zero_make_calls_certain():
    assert bp.read_genotypes([[1, 0, 3]], fp=0, fn=0).log_odds.tolist() == [[np.inf, -np.inf, 0]]


def test_names_stay_as_typed(folder):
    genotypes = read(folder, "cell\t1\t2\t007\n001\t1\t0\t1\nNA\t0\t0\t1\n1e3\t0\t0\t1\n")
    assert (genotypes.cells, genotypes.mutations) == (("001", "NA", "1e3"), ("1", "2", "007"))


def test_one_mutation_and_one_cell(folder):
    assert read(folder, "cell\tm\nx\t1\n").log_odds.shape == (1, 1)


def test_mutations_that_share_a_name_stay_apart(folder):
    genotypes = read(folder, "cell\tTP53\tTP53.1\tTP53\nx\t1\t0\t0\n")
    assert genotypes.mutations == ("TP53.2", "TP53.1", "TP53.3")
    with pytest.raises(bp.InputError, match="Did you mean"):
        genotypes.mutation_names.find(["TP53"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("cell\ta\tb\n", "only one row"),
        (TABLE.replace("c_2", "c_1"), "more than one cell is named 'c_1'"),
        (TABLE.replace("\t3", "\t2"), "cell 'c_2' has 2 for mutation 'APC'.*homozygous"),
        (TABLE.replace("\t3", "\t0.4"), "--format probabilities"),
        (TABLE.replace("c_1\t1", "c_1\tyes"), "line 2: cell 'c_1' has 'yes' for mutation 'TP53'"),
        (TABLE.replace("\t3", ""), "line 3: 'c_2' has 2 entries for 3"),
        (TABLE.replace("\t3", "\t3\t1"), "line 3: 'c_2' has 4 entries for 3"),
        (TABLE.split("\n", 1)[1], "not a header"),
        (TABLE + "Source: our lab\t\t\t\n", "line 6: 'Source: our lab' has no entries"),
        (TABLE.replace("c_3", ""), "cell 3 is named ''"),
    ],
)
def test_bad_tables(folder, text, cause):
    with pytest.raises(bp.InputError, match=f"^m.tsv.*{cause}"):
        read(folder, text)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fp": -0.1, "fn": 0.1}, "--fp is -0.1"),
        ({"fp": 0.1, "fn": 1}, "--fn is 1"),
        ({"fp": math.nan, "fn": 0.1}, "--fp is nan"),
        ({"fp": 0.5, "fn": 0.5}, "sum to 1 or more"),
        ({"fp": 0.1, "format": "probabilities"}, "Leave out --fp"),
        ({"format": "probabilities"}, "has 3 for mutation 'APC'. Probabilities lie"),
        ({"format": "fasta"}, "no format 'fasta'"),
    ],
)
def test_bad_options(folder, options, cause):
    with pytest.raises(bp.InputError, match=cause):
        read(folder, TABLE, **options)


@pytest.mark.parametrize("source", [[1, 0], [[1, 0], [1]], [["x"]], np.zeros((0, 3))])
def test_bad_arrays(source):
    with pytest.raises(bp.InputError):
        bp.read_genotypes(source, fp=0.1, fn=0.1)


def test_a_table_that_may_or_may_not_lack_its_corner_is_refused(folder):
    (folder / "m.csv").write_text("TP53,KRAS,APC\nc1,1,0,\nc2,0,1,\n")
    with pytest.raises(bp.InputError, match="may be a mutation or the title"):
        bp.read_genotypes("m.csv", fp=0.01, fn=0.2)
    (folder / "m.csv").write_text("cell,KRAS,APC\nc1,1,0,\nc2,0,1,\n")
    assert bp.read_genotypes("m.csv", fp=0.01, fn=0.2).mutations == ("KRAS", "APC")


def test_chosen_cells_with_nothing_observed_are_refused():
    genotypes = bp.Genotypes.from_calls([[1, 0], [3, 3], [3, 3]], fp=0.01, fn=0.2, cells="abc")
    with pytest.raises(bp.InputError, match="nothing is observed"):
        bp.annotate(None, genotypes, cells=["b", "c"])
