"""The depth-first search that sums the trees of the branches that are kept."""

from ...kernels.arrays import Ints, Records
from ...kernels.bits import count_bits
from ...kernels.jit import inline, kernel
from .blocks import Scratch
from .branches import EFFORT, Stack, add_child, descend, finishes, next_choice, replay, take_run
from .summation import Summation, Tally, add_terms
from .walk import TAPE_LENGTH, write_entry


def search(stack: Stack, summation: Summation, path: Ints, floor: int, last: int, effort: float) -> Records:
    """Go on after a path for about `effort`, or until the choice `last` at level `floor` is done.

    Returns the levels in which it stopped. If it is done, there are no more of them than `floor`.
    """
    parts = summation.walk.tape, summation.tally, summation.scratch
    depth, length = _search(stack, path, floor, last, effort, *parts)
    summation.add_tape(length)
    return stack.levels[: depth + 1]


@inline
def _spent(stack: Stack, tally: Tally) -> float:
    """The effort, and its equivalent for the sets that were worked out and the terms that were added."""
    others = stack.reaches.misses[0] * stack.bounds.cells.n_cells / 2 + 4 * tally.n_terms[0]
    return stack.counts[EFFORT] + others * len(stack.bounds.single)


@inline
def _write_tree(levels: Records, depth: int, tape: Records, length: int) -> int:
    """Put the finished tree's clades on the tape, but for those already there; return the new length."""
    if length == 0:
        write_entry(tape, 0, 0, 0, 0, 0, 0.0)
        for level in levels[: depth + 1]:
            level.entry = -1
    length, last = max(length, 1), 0
    for level in levels[: depth + 1]:
        if count_bits(level.block) > 1:
            if level.entry < 0:
                write_entry(tape, length, level.block, level.node, last, tape[last].depth + 1, 0.0)
                level.entry, length = length, length + 1
            last = level.entry
    tape[last].mu = levels[depth + 1].mu
    return length


@kernel
def _search(
    stack: Stack,
    path: Ints,
    floor: int,
    last: int,
    effort: float,
    tape: Records,
    tally: Tally,
    scratch: Scratch,
) -> tuple[int, int]:
    """Returns the depth at which it stopped, and the length of the tape that is still to be added."""
    replay(stack, path, 0)
    depth, length, stop = len(path) - 1, 0, _spent(stack, tally) + effort
    while depth >= floor and _spent(stack, tally) < stop:
        choice = next_choice(stack.levels[depth])
        if choice < 0 or (depth == floor and choice > last):
            depth -= 1
        elif take_run(stack, depth, -1, 0) < 0:
            continue
        elif not finishes(stack.levels[depth]):
            descend(stack, depth)
            depth += 1
        else:
            add_child(stack, depth)
            length = _write_tree(stack.levels, depth, tape, length)
            if length + len(stack.levels) > TAPE_LENGTH:
                if not add_terms(tape[:length], tally, scratch):
                    break
                length = 0
    return depth, length
