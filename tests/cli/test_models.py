"""Choosing the model on the command line, and the learned one through `pack`, MPI and `--resume`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dendropy_bipart as bp
from dendropy_bipart.io.hdf5.results import read_input
from dendropy_bipart.model.soft_calls import soft_calls

from ..helpers import PUBLISHED, RATES, by_lineage, command, contents, read_tsv, stop_after
from ..launchers import launcher

QUICK = ("--precision", 0.05, "--seed", 1)
RUN = ("annotate", "m.tsv", "t.nwk", *QUICK, "-o", "out.nex")
SAMPLE = ("-m", "dendropy_bipart.sample", "in.h5", *QUICK)
INPUTS = {
    "calls": (("m.tsv",), "Learned rates: mean fn"),
    "reads": (
        ("alt.tsv", "--depths", "all.tsv", "--dropout", 0.1),
        "half the dropout. Fitted beforehand: read error",
    ),
    "likelihoods": (("m.vcf",), "half the dropout. Fitted beforehand: share of carriers"),
    "probabilities": (("p.tsv", "--format", "probabilities"), "No rates:"),
    "clusters": (("m.tsv", "--groups", "g.tsv", "--fp", 0.01), "as estimated from them, fp 0.01 as given"),
}


@pytest.fixture(autouse=True)
def inputs(folder):
    calls = by_lineage()
    for name, table in {
        "m": calls,
        "alt": 9 * calls,
        "all": 0 * calls + 20,
        "p": 0.05 + 0.93 * calls,
    }.items():
        table.to_csv(f"{name}.tsv", sep="\t")
    lines = [
        "##fileformat=VCFv4.2",
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *calls.index]),
    ]
    for position, name in enumerate(calls, 1):
        entries = ("60,0,70" if call else "0,30,200" for call in calls[name])
        lines.append("\t".join(["1", str(position), name, "A", "T", ".", "PASS", ".", "PL", *entries]))
    Path("m.vcf").write_text("\n".join(lines) + "\n")
    Path("g.tsv").write_text("cell\tcluster\na\tab\nb\tab\nc\tC\nd\tde\ne\tde\nf\tF\n")
    Path("t.nwk").write_text("((a,b,c),(d,e,f));")


def assert_same(first, second):
    first, second = bp.load(first), bp.load(second)
    for table in ("clades", "mutations", "cells", "rates"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


@pytest.mark.parametrize("kind", INPUTS)
def test_each_kind_of_input_gives_the_same_values_once_packed(kind):
    (matrix, *options), words = INPUTS[kind]
    outcome = command("annotate", matrix, "t.nwk", *options, *QUICK, "-o", "out.nex")
    assert (outcome.code, words in outcome.err, "auto chose" in outcome.err) == (0, True, False), outcome.err
    assert read_tsv("out.clades.tsv")["support"].dropna().tolist() == pytest.approx([1, 1], abs=0.05)
    assert read_tsv("out.mutations.tsv")["fn"].isna().all() == (kind in ("probabilities", "clusters"))
    assert command("pack", matrix, "t.nwk", *options, "-o", "in.h5").code == 0
    if kind == "reads":
        done = launcher("mpich").run(2, *SAMPLE)
        assert (done.returncode, done.stderr.count("in 2 ranks")) == (0, 1), done.stderr
    else:
        assert command("annotate", "in.h5", *QUICK).code == 0
    assert_same("out.h5", "in.support.h5")


def test_packing_keeps_which_values_were_given():
    for options, given in (((), ()), (("--dropout", 0.2), ("dropout",))):
        command("pack", "alt.tsv", "--depths", "all.tsv", *options, "-o", "in.h5", "--force")
        genotypes, _ = read_input("in.h5")
        assert (genotypes.read_model.given, soft_calls(genotypes).given[1]) == (given, bool(given))


def test_query():
    Path("m.tsv").write_text(by_lineage().assign(none=0).to_csv(sep="\t"))
    Path("pairs.tsv").write_text("mutation\tclade\nm2\ta,b,c\nm2\td,e,f\nnone\ta\n")
    outcome = command("query", "m.tsv", *QUICK, "--assume", "no-loss", "--pairs", "pairs.tsv")
    assert (outcome.code, "Model: learned, with --assume no-loss." in outcome.err) == (0, True)
    assert outcome.table["probability"].tolist() == pytest.approx([1, 0, np.nan], abs=0.1, nan_ok=True)
    assert "empty for a mutation with no call" in outcome.err


@pytest.mark.parametrize("option", [("--method", "exact"), ("--method", "bclt"), ("--tolerance", 1e-6)])
def test_options_of_the_published_model_imply_it(option):
    refused = command(*RUN, *RATES, *option, "--model", "learned")
    assert (refused.code, f"Error: {option[0]}" in refused.err) == (2, True)
    assert "Model: published. Fixed rates: fn 0.2, fp 0.01." in command(*RUN, *RATES, *option).err
    assert "[Model: published. Fixed rates: fn 0.2, fp 0.01.]" in Path("out.nex").read_text()


ASK = ("--clade", "a", "--mutation", "m1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*RUN, "--assume", "no-strays"), "no assumption 'no-strays'"),
        ((*RUN, *RATES, *PUBLISHED, "--assume", "no-loss"), "--assume belongs to the learned model"),
        (
            (*RUN, "--fn", 0.2, "--assume", "no-loss,known-rates"),
            "m.tsv: --assume known-rates needs the rates",
        ),
        (("query", "m.tsv", *PUBLISHED, *ASK), "m.tsv: calls need both error rates"),
        (("annotate", "in.h5", *PUBLISHED), "in.h5: calls need both error rates.*`pack` the matrix again"),
        (("score", "m.tsv", "t.nwk"), "calls need both error rates"),
        (("annotate", "none.tsv"), "none.tsv: no entry speaks for a mutation"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(folder, arguments, message):
    assert command("pack", "m.tsv", "-o", "in.h5").code == 0
    (0 * by_lineage()).to_csv("none.tsv", sep="\t")
    before, outcome = contents(folder), command(*arguments)
    assert (outcome.code, outcome.out, contents(folder)) == (2, "", before)
    assert re.fullmatch(f"Error: .*{message}.*\n", outcome.err)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("exact",), "in.h5: calls need both error rates"),
        (("exact", "--model", "learned"), "--method exact belongs to the published model"),
        (("sample", "--assume", "known-rates"), "in.h5: --assume known-rates needs the rates"),
    ],
)
def test_bad_input_gets_one_message_under_mpi(folder, arguments, message):
    command("pack", "m.tsv", "-o", "in.h5")
    before = contents(folder)
    done = launcher("mpich").run(2, "-m", f"dendropy_bipart.{arguments[0]}", "in.h5", *arguments[1:])
    assert (done.returncode, contents(folder)) == (2, before)
    assert re.fullmatch(f"Error: {message}.*\n", done.stderr)


def stopped(sweeps, *arguments, warm_up=True):
    with pytest.MonkeyPatch.context() as patch:
        stop_after(patch, sweeps, warm_up=warm_up)
        outcome = command(*arguments)
    assert outcome.code == 3
    return outcome.err


def assert_refused(folder, *cases):
    before = contents(folder)
    for arguments, cause in cases:
        outcome = command(*arguments, "--resume")
        assert (outcome.code, cause in outcome.err) == (2, True), outcome.err
    assert contents(folder) == before


def test_a_run_in_three_sittings(folder):
    early = stopped(50, *RUN, "--report")
    assert "No rates were learned" in early
    assert not re.search("Expected|nan|hardly", early + Path("out.nex").read_text())
    assert (
        read_tsv("out.mutations.tsv")[["loss_probability", "stray_probability", "fn"]].isna().all(axis=None)
    )
    assert bp.load("out.h5").rates.isna().all(axis=None)
    assert_refused(
        folder,
        ((*RUN, "--assume", "no-loss"), "a run with no --assume"),
        ((*RUN, *RATES), "not a checkpoint of this input"),  # These rates are the first guesses.
        ((*RUN, *PUBLISHED), "a checkpoint of --model learned"),
    )
    later = stopped(200, *RUN, "--resume", warm_up=False)
    assert "Learned rates (not converged): mean fn" in later
    assert "Expected doublets (not converged):" in later
    assert command(*RUN, "--resume").code == command(*RUN, "-o", "whole.nex").code == 0
    assert_same("out.h5", "whole.h5")
    finished = command(*RUN, "--resume")
    assert (finished.code, "nothing was computed" in finished.err, "mean fn" in finished.err) == (
        0,
        True,
        True,
    )
    assert_refused(
        folder,
        ((*RUN, "--assume", "no-loss"), "a result with no --assume"),
        ((*RUN, *RATES), "other rates given"),
        ((*RUN, *RATES, *PUBLISHED), "a result of --model learned"),
    )


def test_a_checkpoint_knows_the_reads_and_their_model(folder):
    run = ("annotate", "alt.tsv", "--depths", "all.tsv", "-o", "out.nex")
    stopped(0, *run, "--assume", "no-loss")
    assert_refused(
        folder,
        (run, "a run with --assume no-loss"),
        ((*run, "--assume", "no-loss", "--read-error", 0.01), "not a checkpoint of this input"),
    )


def test_a_run_of_the_published_model_is_not_taken_for_a_learned_one(folder):
    stopped(10, *RUN, *RATES, *PUBLISHED, "--method", "mcmc")
    assert_refused(folder, ((*RUN, *RATES, "--model", "learned"), "a checkpoint of --model published"))
    assert "Model: published." in command(*RUN, *RATES, "--resume").err
    assert_refused(folder, ((*RUN, *RATES), "a result of --model published"))
