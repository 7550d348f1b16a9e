"""Mutant reads and depths in two tables (Sequoia, ConDoR) or two Matrix Market files (cellsnp-lite)."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, listing, naming
from ...kernels.arrays import Floats
from ...model.genotypes import check_size
from ...model.names import Names, told_apart
from ..files import PathLike, read_text
from .choices import Choices
from .codes import COUNT_CODES, as_counts
from .labelled import Counts, Table, load_table
from .observed import Observed
from .vcf import read_site_names


def read_count_tables(source: Any, choices: Choices) -> Observed:
    """The depths are matched to the mutant reads by name, so their order and orientation do not matter."""
    mutant, depths = (load_table(each, COUNT_CODES, Counts()) for each in (source, choices.depths))
    with naming(_both(source, choices.depths)):
        total = Table(_aligned(depths, mutant), mutant.rows, mutant.columns, (), mutant.rows_are_sites)
        return _paired(mutant.oriented(choices), total.oriented(choices).arrays[0])


def _aligned(depths: Table, mutant: Table) -> Floats:
    if not (depths.rows and depths.columns and mutant.rows and mutant.columns):
        return _of_shape(depths.values, mutant.values)
    values, rows, columns = depths.values, depths.rows, depths.columns
    if len(set(columns) & set(mutant.rows)) > len(set(rows) & set(mutant.rows)):
        values, rows, columns = values.T, columns, rows
    return values[np.ix_(_positions(mutant.rows, rows), _positions(mutant.columns, columns))]


def _positions(wanted: list[str], known: list[str]) -> list[int]:
    wanted, names = told_apart(wanted), Names(told_apart(known), "name")
    remedy = "Give two tables of the same cells and mutations."
    if absent := [name for name in wanted if names.get(name) is None]:
        raise InputError(f"there are no depths for {listing(absent, 5)}. {remedy}")
    positions = names.find(wanted)
    if surplus := sorted(set(range(len(known))) - set(positions)):
        raise InputError(
            f"there are no mutant reads for {listing((known[index] for index in surplus), 5)}. {remedy}"
        )
    return positions


def read_mtx(path: PathLike, choices: Choices) -> Observed:
    """Rows are mutations. The names are in other files, which cellsnp-lite writes beside its own."""
    if not isinstance(choices.depths, str | os.PathLike):
        raise InputError(
            f"{path}: a Matrix Market file is read as mutant reads. Give the file of depths with --depths, "
            "as in cellSNP.tag.AD.mtx --depths cellSNP.tag.DP.mtx."
        )
    mutant, total = _matrix_market(path).T, _matrix_market(choices.depths).T
    cells, mutations, notes = None, None, ["rows taken as mutations"]
    if (samples := _beside(path, "cellSNP.samples.tsv")) is not None:
        cells = _enough(samples, read_text(samples).split(), len(mutant))
        notes.append(f"cells named from {samples.name}")
    if (sites := _beside(path, "cellSNP.base.vcf")) is not None:
        mutations = _enough(sites, read_site_names(sites), mutant.shape[1])
        notes.append(f"mutations named from {sites.name}")
    with naming(_both(path, choices.depths)):
        return _paired(
            Observed("counts", (mutant,), cells, mutations, tuple(notes)), _of_shape(total, mutant)
        )


def _matrix_market(path: PathLike) -> Floats:
    from scipy.io import mminfo, mmread

    data = (read_text(path).strip() + "\n").encode()
    with naming(path):
        try:
            n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(data))
            check_size(n_columns, n_rows)
            if n_entries > len(data):
                raise ValueError(f"it cannot hold {n_entries:,} entries")
            matrix = mmread(io.BytesIO(data))
        except InputError:
            raise
        except (ValueError, OverflowError, RuntimeError) as error:
            raise InputError(
                f"not a whole Matrix Market file ({str(error).rstrip('.')}). "
                "Give the mutant reads and the depths both as .mtx, or both as tables."
            ) from None
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)


def _beside(path: PathLike, name: str) -> Path | None:
    """A file of the same run of cellsnp-lite."""
    if not Path(path).name.startswith("cellSNP.tag."):
        return None
    return next(filter(Path.is_file, (Path(path).with_name(name + ending) for ending in ("", ".gz"))), None)


def _enough(path: Path, names: list[str], count: int) -> list[str]:
    if len(names) != count:
        raise InputError(
            f"{path} has {len(names):,} names, and the matrix beside it needs {count:,}. "
            "Keep the files of one run together, or move this one away."
        )
    return names


def _of_shape(total: Floats, mutant: Floats) -> Floats:
    if total.shape != mutant.shape:
        raise InputError(
            f"the mutant reads are {mutant.shape} and the depths {total.shape}. Give two of one shape."
        )
    return total


def _paired(mutant: Observed, total: Floats) -> Observed:
    if total.size > 1 and (total > 0).any() and np.array_equal(mutant.arrays[0], total, equal_nan=True):
        raise InputError("the mutant reads and the depths are the same. Give all reads with --depths.")
    return as_counts(mutant, total)


def _both(*sources: Any) -> str:
    return " and ".join(str(source) for source in sources if isinstance(source, str | os.PathLike))
