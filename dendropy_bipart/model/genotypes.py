"""`Genotypes`: what is known about each mutation in each cell, as log-odds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, listing
from ..kernels.arrays import Bools, Floats, Ints
from .names import Names, repeated, told_apart
from .observations import MISSING, Observations
from .reads import ReadModel

GUESSED_FP, GUESSED_FN = 0.01, 0.2
MAX_LOG_ODDS = 1e7
MAX_MUTATIONS = 2_000_000
MAX_ENTRIES = 100_000_000

Labels = Iterable[object] | None


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Cells by mutations.

    `log_odds[i, j]` is log(P / (1 - P)), where P is the probability, from that entry's data alone,
    that cell i carries mutation j. It is 0 for a missing entry and infinite for a certain one.
    `fp` and `fn` are the rates that were stated for calls. In place of one that was not, the log-odds
    use a first guess.
    """

    log_odds: Floats
    cells: tuple[str, ...]
    mutations: tuple[str, ...]
    fp: float | Floats | None = None
    fn: float | Floats | None = None
    source: str = ""
    """How the input was read, in words."""
    observations: Observations | None = None
    """What was seen in each cell, even after pooling. None where only log-odds were given."""
    read_model: ReadModel | None = None
    """What turned counts or likelihoods into log-odds."""
    cluster_of: Ints | None = None
    """After pooling, the row that each cell went into."""

    def __post_init__(self) -> None:
        log_odds = _matrix(self.log_odds).copy(order="C")
        log_odds.flags.writeable = False
        cells = _checked_names(self.cells, len(log_odds), "cell")
        if twice := repeated(cells):
            raise InputError(
                f"more than one cell is named {listing(twice)}. Give every cell a name of its own."
            )
        mutations = told_apart(_checked_names(self.mutations, log_odds.shape[1], "mutation"))
        object.__setattr__(self, "log_odds", log_odds)
        object.__setattr__(self, "cells", tuple(cells))
        object.__setattr__(self, "mutations", tuple(mutations))
        legal = (np.abs(log_odds) <= MAX_LOG_ODDS) | np.isinf(log_odds)
        remedy = f"Log-odds lie within ±{MAX_LOG_ODDS:,.0f}, or are infinite for a certain entry."
        _require(legal, log_odds, cells, mutations, remedy)

    @classmethod
    def from_calls(
        cls,
        calls: ArrayLike,
        *,
        fp: ArrayLike | None = None,
        fn: ArrayLike | None = None,
        cells: Labels = None,
        mutations: Labels = None,
    ) -> "Genotypes":
        """Convert calls (0, 1, and 3 or NaN for missing), taking 0 and 1 as equally likely beforehand.

        `fp` is the chance of calling an absent mutation and `fn` that of missing a present one; each is
        one rate, or one for each mutation. Only the published model needs them.

        >>> Genotypes.from_calls([[1, 3]], fp=0.1, fn=0.1).log_odds.round(3).tolist()
        [[2.197, 0.0]]
        """
        values = _matrix(calls)
        checked = check_rates(0 if fp is None else fp, 0 if fn is None else fn, values.shape[1])
        alpha, beta = (None if given is None else rate for given, rate in zip((fp, fn), checked, strict=True))
        names = _default_names(cells, len(values)), _default_names(mutations, values.shape[1])
        legal = np.isin(values, (0, 1, MISSING)) | np.isnan(values)
        _require(legal, values, *names, "Calls are 0, 1, and 3 or NaN for missing.")
        log_odds = call_log_odds(values, *first_guesses(alpha, beta))
        return cls(log_odds, *names, alpha, beta, observations=Observations.compact("calls", values))

    @classmethod
    def from_probabilities(
        cls, probabilities: ArrayLike, *, cells: Labels = None, mutations: Labels = None
    ) -> "Genotypes":
        """Convert the probabilities that each mutation is present; NaN is missing."""
        values = _matrix(probabilities)
        names = _default_names(cells, len(values)), _default_names(mutations, values.shape[1])
        _require(~((values < 0) | (values > 1)), values, *names, PROBABILITY_CODES)
        with np.errstate(divide="ignore"):
            log_odds = np.where(np.isnan(values), 0.0, np.log(values) - np.log1p(-values))
        return cls(log_odds, *names, observations=Observations.compact("probabilities", values))

    @property
    def are_calls(self) -> bool:
        """Whether the log-odds came from calls."""
        return self.fp is not None if self.observations is None else self.observations.kind == "calls"

    def require_rates(self) -> None:
        """Refuse calls whose log-odds rest on a guess, for a computation that takes the rates as known."""
        if self.are_calls and (self.fp is None or self.fn is None):
            read = f" ({self.source})" if self.source else ""
            raise InputError(
                f"calls need both error rates{read} under the published model, which does not learn them. "
                "Give --fp (false positives) and --fn (false negatives)."
            )

    @property
    def missing_share(self) -> float:
        return float(np.mean(self.log_odds == 0))

    def describe(self) -> str:
        sizes = f"{len(self.cells):,} cells by {len(self.mutations):,} mutations"
        how = f" ({self.source})" if self.source else ""
        return f"Read {sizes}, {self.missing_share:.1%} missing{how}."

    @cached_property
    def cell_names(self) -> Names:
        return Names(self.cells, "cell")

    @cached_property
    def mutation_names(self) -> Names:
        return Names(self.mutations, "mutation")

    def members(self, clade: Iterable[object]) -> Bools:
        """Return which cells a clade holds."""
        if isinstance(clade, str):
            raise InputError(f"a clade is a list of cell names, not the one string {clade!r}.")
        members = np.zeros(len(self.cells), dtype=bool)
        members[self.cell_names.find(clade)] = True
        return members

    def select(self, cells: Iterable[object]) -> "Genotypes":
        """Keep the named cells only, in the order of the matrix."""
        members = self.members(cells)
        kept = observed = np.flatnonzero(members)
        cluster_of = None
        if self.cluster_of is not None:
            observed = np.flatnonzero(members[self.cluster_of])
            cluster_of = np.searchsorted(kept, self.cluster_of[observed])
        return replace(
            self,
            log_odds=self.log_odds[kept],
            cells=tuple(self.cells[row] for row in kept),
            observations=self.observations and self.observations.of_cells(observed),
            cluster_of=cluster_of,
        )

    def pool(self, cluster_of: Mapping[str, object]) -> "Genotypes":
        """Make each cluster one row, by summing its cells' log-odds: its cells are taken to be identical."""
        clusters = dict(
            zip(self.cell_names.find(dict(cluster_of)), map(str, dict(cluster_of).values()), strict=True)
        )
        if left_out := [cell for row, cell in enumerate(self.cells) if row not in clusters]:
            raise InputError(
                f"cell {listing(left_out)} is in no cluster. Add it, or leave it out with --cells."
            )
        row_of = {
            name: row
            for row, name in enumerate(dict.fromkeys(clusters[row] for row in range(len(self.cells))))
        }
        sums = np.zeros((len(row_of), len(self.mutations)))
        rows = np.array([row_of[clusters[row]] for row in range(len(self.cells))])
        with np.errstate(invalid="ignore"):
            for row, log_odds in zip(rows, self.log_odds, strict=True):
                sums[row] += log_odds
        if len(torn := np.argwhere(np.isnan(sums))):
            raise InputError(
                f"cluster {list(row_of)[torn[0, 0]]!r} has cells with certainly and certainly not mutation "
                f"{self.mutations[torn[0, 1]]!r}. Split the cluster, or allow for errors in the entries."
            )
        rows = rows if self.cluster_of is None else rows[self.cluster_of]
        return replace(self, log_odds=sums, cells=tuple(row_of), cluster_of=rows)

    def __repr__(self) -> str:
        return f"<Genotypes: {len(self.cells):,} cells by {len(self.mutations):,} mutations>"


PROBABILITY_CODES = "Probabilities lie from 0 to 1, with ? or NA for missing."


def first_guesses(fp: Any, fn: Any) -> tuple[Any, Any]:
    """The rates of calls, with a guess for any that is None. It leaves their sum below 1."""
    if fp is None:
        fp = GUESSED_FP if fn is None else np.minimum(GUESSED_FP, (1 - fn) / 2)
    return fp, np.minimum(GUESSED_FN, (1 - fp) / 2) if fn is None else fn


def call_log_odds(calls: Any, fp: Any, fn: Any) -> Floats:
    with np.errstate(divide="ignore"):
        present, absent = np.log1p(-fn) - np.log(fp), np.log(fn) - np.log1p(-fp)
    return np.select([calls == 1, calls == 0], [present, absent], 0.0)


def check_rates(fp: ArrayLike, fn: ArrayLike, n_mutations: int) -> tuple[Any, Any]:
    """Return each rate as a number, or as an array with one for each mutation."""
    rates = [np.asarray(rate, dtype=np.float64) for rate in (fp, fn)]
    for option, rate in zip(("--fp", "--fn"), rates, strict=True):
        if rate.shape not in ((), (n_mutations,)):
            raise InputError(
                f"{option} has {rate.size:,} rates for {n_mutations:,} mutations. Give one, or one for each."
            )
        if len(wrong := rate[~((rate >= 0) & (rate < 1))]):
            raise InputError(
                f"{option} is {wrong[0]:g}. Give a rate of at least 0 and below 1, not a percentage."
            )
    if (excess := rates[0] + rates[1] >= 1).any():
        which = f" for mutation {excess.argmax() + 1}" if excess.ndim else ""
        raise InputError(
            f"--fp and --fn sum to 1 or more{which}, so a call of 1 would be no evidence of a mutation. "
            "Give error rates that sum to less than 1."
        )
    return tuple(rate if rate.ndim else float(rate) for rate in rates)  # type: ignore[return-value]


def check_size(n_cells: int, n_mutations: int) -> None:
    if not n_cells or not n_mutations:
        raise InputError(
            f"the matrix is {n_cells} cells by {n_mutations} mutations. Give at least one of each."
        )
    if n_mutations > MAX_MUTATIONS or n_cells * n_mutations > MAX_ENTRIES:
        raise InputError(
            f"{n_cells:,} cells by {n_mutations:,} mutations is past the limit of {MAX_MUTATIONS:,} mutations "
            f"and {MAX_ENTRIES:,} entries. Filter the mutations or the cells first."
        )


def _matrix(values: ArrayLike) -> Floats:
    try:
        matrix = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the genotypes are not a matrix of numbers ({error}).") from None
    if matrix.ndim != 2:
        raise InputError(f"the genotypes have {matrix.ndim} dimensions. Give a matrix of cells by mutations.")
    check_size(*matrix.shape)
    return matrix


def _default_names(names: Labels, count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, count + 1) if names is None else names))


def _checked_names(names: Iterable[object], count: int, noun: str) -> list[str]:
    texts = [str(name) for name in names]
    if len(texts) != count:
        raise InputError(f"there are {len(texts):,} {noun} names for {count:,} {noun}s. Give one name each.")
    for position, text in enumerate(texts, 1):
        if not text.strip() or re.search(r"[\x00-\x1f]", text):
            raise InputError(f"{noun} {position} is named {text!r}. Give it a name of one line, with no tab.")
    return texts


def _require(
    legal: Bools, values: Floats, cells: Sequence[str], mutations: Sequence[str], remedy: str
) -> None:
    if not legal.all():
        row, column = np.unravel_index(np.argmin(legal), legal.shape)
        cell = _checked_names(cells, len(values), "cell")[row]
        mutation = _checked_names(mutations, values.shape[1], "mutation")[column]
        raise InputError(f"cell {cell!r} has {values[row, column]:g} for mutation {mutation!r}. {remedy}")
