"""The command `query`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ..api.annotate import Job
from ..api.support import Support, load
from ..errors import InputError, naming
from ..io.hdf5.results import holds_result
from ..io.pairs import read_clade_matrix, read_pairs, split_names
from ..kernels.arrays import Bools
from ..model.cell_sets import CellSets
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from ..model.nearest import CLONE_PREFIX, named_cells, support_table
from ..model.questions import Questions
from ..report.findings import describe_nearest
from ..report.learning import describe_learning
from ..report.summary import describe_time
from ..runtime.control import Control
from ..runtime.parallel import Team
from ..runtime.settings import Settings
from . import options as opt
from .display import showing_progress
from .grouping import with_options
from .inputs import Inputs
from .running import print_marked, say, stopping_on_signals


@with_options("inputs", Inputs, opt.MATRIX)
@with_options("settings", Settings, opt.ANY_METHOD)
def query(
    inputs: Inputs,
    settings: Settings,
    clade: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The cells of one clade, or the name of a node or a clone."),
    ] = None,
    mutation: Annotated[
        str | None, typer.Option(help="The mutation to pair with --clade; without one, its support is given.")
    ] = None,
    pairs: Annotated[Path | None, typer.Option(help="Table with the columns mutation and clade.")] = None,
    genotypes: Annotated[Path | None, typer.Option(help="0/1 table whose columns are the clades.")] = None,
    exit_zero: opt.ExitZero = False,
    quiet: opt.Quiet = False,
) -> None:
    """Print the support of a clade, or the probability that a mutation seeds exactly that clade."""
    if [clade, pairs, genotypes].count(None) != 2 or (clade is None and mutation is not None):
        raise InputError(
            "ask in one way: with --clade and perhaps --mutation, with --pairs, or with --genotypes."
        )

    def read_questions(known: Genotypes, stored: Support | None) -> Questions:
        if pairs:
            return read_pairs(pairs, known)
        if genotypes:
            return read_clade_matrix(genotypes, known, subset=inputs.cells is not None)
        with naming(inputs.matrix):
            names = split_names(clade or "")
            members = _named(stored, names[0], quiet) if stored and len(names) == 1 else known.members(names)
            columns = known.mutation_names.find([] if mutation is None else [mutation])
        return Questions(members[None], np.array(columns, np.int64))

    matrix, team = inputs.matrix, Team(settings.threads)
    if inputs.is_stored and holds_result(matrix):
        if inputs != Inputs(matrix) or settings != Settings(threads=settings.threads):
            raise InputError(
                f"{matrix} is a finished result, which options of input and computation cannot change. "
                "Leave them out, or query the matrix itself."
            )
        support = load(matrix)
        questions = read_questions(support.genotypes, support)
    else:
        read, description = inputs.job()
        known = read.genotypes
        questions = read_questions(known, None)
        settings = inputs.settle(read, settings)
        star = Clades.from_sets(CellSets.none(len(known.cells)))
        job = Job(known, None, star, CellSets.from_rows(np.unique(questions.sets, axis=0)))
        with stopping_on_signals(team.interrupt), showing_progress(quiet) as progress:
            support = job.run(settings, team, Control(progress, None, team.interrupt))
        if not quiet:
            say(
                "\n".join([description, *describe_learning(support), support.verdict, describe_time(support)])
            )
    if clade is not None and (mutation is None or not quiet):
        nearest = support_table(support, questions.sets[0])
        for line in [] if quiet else describe_nearest(nearest.iloc[0]):
            say(line)
    answers = nearest if clade is not None and mutation is None else support.answer(questions)
    if not (quiet or support.called[questions.mutations].all()):
        say("The answer is empty for a mutation with no call.")
    print_marked(answers, exit_zero and not team.interrupt.is_set())


def _named(support: Support, name: str, quiet: bool) -> Bools:
    is_cell = support.genotypes.cell_names.get(name) is not None
    if is_cell and not quiet and support.findings and name in support.clones["clone"].tolist():
        say(f"Took {name} for a cell. The clone is {CLONE_PREFIX}{name}.")
    return named_cells(support, name)
