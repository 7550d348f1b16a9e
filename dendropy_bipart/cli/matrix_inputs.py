"""The options that say how to read the matrix."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import dendropy
from typer import Argument, Option

from ..errors import InputError, naming
from ..io.hdf5.results import is_hdf5, read_input
from ..io.matrices.reading import Format, Two, Use, check_observed, read_genotypes, recognise
from ..model.genotypes import Genotypes
from ..model.reads import ReadModel


def input_option(kind: Any, text: str, *flags: str, **details: Any) -> Any:
    return Annotated[kind, Option(*flags, help=text, rich_help_panel="Input", **details)]


MATRIX_OPTIONS = {
    "matrix": Annotated[
        Path, Argument(help="Cells by mutations, in any known format, or an .h5 file of ours.")
    ],
    "fp": input_option(
        str | None,
        "False-positive rate of calls, or a file with one for each mutation; the learned model needs none.",
        metavar="RATE",
    ),
    "fn": input_option(
        str | None,
        "False-negative rate of calls, or a file with one for each mutation; the learned model needs none.",
        metavar="RATE",
    ),
    "format": input_option(
        Format | None, "Needed unless the file declares its format or is a table of calls."
    ),
    "use": input_option(
        Use | None, "Which to read of a file that holds several; if not given, --fp and --fn choose calls."
    ),
    "depths": input_option(
        Path | None, "Table or .mtx file of all reads; the matrix then holds the mutant reads."
    ),
    "layer": input_option(
        str | None, "AnnData layer of calls, or the two of mutant reads and depths.", metavar="NAME[,NAME]"
    ),
    "two": input_option(Two | None, "What a call of 2 means in a table or AnnData."),
    "keep_filtered": input_option(
        bool, "Keep the variants that a VCF or Tapestri file marks as rejected.", "--keep-filtered"
    ),
    "cell_names": input_option(Path | None, "File with a name for each cell."),
    "mutation_names": input_option(Path | None, "File with a name for each mutation."),
    "dropout": input_option(
        float | None, "Allelic dropout rate, for read counts and likelihoods; 0.2 if not given."
    ),
    "read_error": input_option(float | None, "Share of wrong reads, for read counts; 0.01 if not given."),
    "transposed": input_option(bool, "The table's rows are mutations.", "--transposed"),
}


@dataclass(frozen=True)
class MatrixInputs:
    """The fields are the options of the same names."""

    matrix: Path
    fp: str | None = None
    fn: str | None = None
    format: Format | None = None
    use: Use | None = None
    depths: Path | None = None
    layer: str | None = None
    two: Two | None = None
    keep_filtered: bool = False
    cell_names: Path | None = None
    mutation_names: Path | None = None
    dropout: float | None = None
    read_error: float | None = None
    transposed: bool = False

    @property
    def paths(self) -> list[Path]:
        given = (
            self.matrix,
            self.depths,
            self.cell_names,
            self.mutation_names,
            _rate(self.fp),
            _rate(self.fn),
        )
        return [path for path in given if isinstance(path, Path)]

    @property
    def is_stored(self) -> bool:
        """Whether the matrix is an HDF5 file of ours."""
        return (
            is_hdf5(self.matrix)
            and self.format not in (Format.H5AD, Format.TAPESTRI)
            and not recognise(self.matrix)
        )

    def read_matrix(self, leaves: list[str]) -> tuple[Genotypes, dendropy.Tree | None]:
        given = {
            option.name: getattr(self, option.name)
            for option in fields(MatrixInputs)
            if option.name != "matrix" and getattr(self, option.name) is not option.default
        }
        if self.is_stored:
            stored = read_input(self.matrix)
            if given:
                options = ", ".join(f"--{name.replace('_', '-')}" for name in given)
                raise InputError(
                    f"{self.matrix} already holds its genotypes, names and error rates. Leave out {options}."
                )
            with naming(self.matrix):
                check_observed(stored[0])
            return stored
        model = {name: given.pop(name) for name in ("dropout", "read_error") if name in given}
        given |= {"fp": _rate(self.fp), "fn": _rate(self.fn), "model": ReadModel(**model) if model else None}
        return read_genotypes(self.matrix, leaves=leaves, **given), None


def _rate(text: str | None) -> float | Path | None:
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        if not Path(text).is_file():
            raise InputError(
                f"the rate {text!r} is neither a number nor a file. Give a number such as 0.01."
            ) from None
        return Path(text)
