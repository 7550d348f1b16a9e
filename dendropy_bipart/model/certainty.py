"""Whether the certain entries of a matrix fit any tree at all, that is, whether Z is above zero."""

import numpy as np

from ..errors import InputError, listing
from ..kernels.arrays import Bools, Ints
from .genotypes import Genotypes


class Conflict(Exception):
    """Certain entries of these columns fit no tree."""

    def __init__(self, columns: Ints) -> None:
        self.columns = columns


def complete(present: Bools, absent: Bools) -> Bools:
    """Return a conflict-free matrix with the certain entries given, or raise `Conflict`.

    This is the incomplete directed perfect phylogeny problem. A mutation that may be in every cell of
    a group is put there. The others join their carriers into smaller groups, and if they join the
    whole group into one, no tree can separate them.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    matrix = present.copy()
    pending = [(np.arange(len(present)), np.flatnonzero(present.sum(axis=0) > 1))]
    while pending:
        cells, columns = pending.pop()
        partial = absent[np.ix_(cells, columns)].any(axis=0)
        matrix[np.ix_(cells, columns[~partial])] = True
        columns = columns[partial]
        if not len(columns):
            continue
        carriers = sparse.csr_array(present[np.ix_(cells, columns)])
        count, group = connected_components(sparse.block_array([[None, carriers], [carriers.T, None]]))
        if count == 1:
            raise Conflict(columns)
        of_cell, of_column = group[: len(cells)], group[len(cells) :]
        pending += [(cells[of_cell == label], columns[of_column == label]) for label in np.unique(of_column)]
    return matrix


def check_certain_entries(genotypes: Genotypes) -> None:
    present, absent = np.isposinf(genotypes.log_odds), np.isneginf(genotypes.log_odds)
    if not (present.any() and absent.any()):
        return
    try:
        complete(present, absent)
    except Conflict as conflict:
        columns = _conflicting_pair(present, absent, conflict.columns[:1000]) or list(conflict.columns)
        remedy = "Give --fp or --fn a rate above 0." if genotypes.are_calls else "Move them off 0 and 1."
        raise InputError(
            f"the certain entries of mutations {listing(genotypes.mutations[column] for column in columns)} "
            f"conflict: no tree fits them, so Z = 0 and no probability is defined. {remedy}"
        ) from None


def _conflicting_pair(present: Bools, absent: Bools, columns: Ints) -> list[int]:
    ones, zeros = present[:, columns].astype(np.float32), absent[:, columns].astype(np.float32)
    only = ones.T @ zeros > 0
    pairs = np.argwhere((ones.T @ ones > 0) & only & only.T)
    return list(columns[pairs[0]]) if len(pairs) else []
