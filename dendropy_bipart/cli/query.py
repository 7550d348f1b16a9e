"""The command `query`."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ..api.annotate import Job
from ..api.support import load
from ..errors import InputError, naming
from ..io.hdf5.results import holds_result
from ..io.pairs import read_clade_matrix, read_pairs, split_names
from ..io.tables import write_table
from ..model.cell_sets import CellSets
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from ..model.questions import Questions
from ..report.summary import describe_run
from ..runtime.control import Control
from ..runtime.parallel import Team
from ..runtime.settings import Settings
from . import options as opt
from .display import showing_progress
from .grouping import with_options
from .inputs import Inputs
from .running import UNFINISHED, say, stopping_on_signals


@with_options("inputs", Inputs, opt.MATRIX)
@with_options("settings", Settings, opt.ANY_METHOD)
def query(
    inputs: Inputs,
    settings: Settings,
    clade: Annotated[str | None, typer.Option(metavar="A,B", help="The cells of one clade.")] = None,
    mutation: Annotated[str | None, typer.Option(help="The mutation to pair with --clade.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="Table with the columns mutation and clade.")] = None,
    genotypes: Annotated[Path | None, typer.Option(help="0/1 table whose columns are the clades.")] = None,
    quiet: opt.Quiet = False,
) -> None:
    """Print the probability that a mutation seeds exactly a given clade."""
    if (clade is None) != (mutation is None) or [clade, pairs, genotypes].count(None) != 2:
        raise InputError("ask in one way: with --clade and --mutation, with --pairs, or with --genotypes.")

    def read_questions(known: Genotypes, subset: bool) -> Questions:
        if pairs:
            return read_pairs(pairs, known)
        if genotypes:
            return read_clade_matrix(genotypes, known, subset=subset)
        with naming(inputs.matrix):
            return Questions.resolve([(split_names(clade or ""), mutation)], known)

    matrix, threads = inputs.matrix, settings.threads
    if inputs.is_stored and holds_result(matrix):
        if inputs != Inputs(matrix) or settings != Settings(threads=threads):
            raise InputError(
                f"{matrix} is a finished result, which options of input and computation cannot change. "
                "Leave them out, or query the matrix itself."
            )
        support = load(matrix)
        questions = read_questions(support.genotypes, False)
    else:
        read, description = inputs.job()
        known = read.genotypes
        questions = read_questions(known, inputs.cells is not None)
        settings, team = inputs.settle(read, settings), Team(threads)
        star = Clades.from_sets(CellSets.none(len(known.cells)))
        job = Job(known, None, star, CellSets.from_rows(np.unique(questions.sets, axis=0)))
        with stopping_on_signals(team.interrupt), showing_progress(quiet) as progress:
            support = job.run(settings, team, Control(progress, None, team.interrupt))
        if not quiet:
            say(f"{description}\n{describe_run(support)}")
    answers = support.answer(questions)
    if not (quiet or support.called[questions.mutations].all()):
        say("The answer is empty for a mutation with no call.")
    if answers["converged"].all():
        write_table(answers.drop(columns="converged"), sys.stdout)
    else:
        write_table(answers, sys.stdout)
        say("The answers marked False under 'converged' are short of the accuracy asked for.")
        raise typer.Exit(UNFINISHED)
