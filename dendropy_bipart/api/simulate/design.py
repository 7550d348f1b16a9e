"""What to simulate: the separate options, and the kinds of tumour that are made of them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from ...errors import InputError
from ...io.matrices.choices import one_of
from ...model.genotypes import check_rates

MAX_DEPTH = 100_000


class Branches(StrEnum):
    EVEN = "even"
    COALESCENT = "coalescent"
    GROWTH = "growth"


class Kind(StrEnum):
    PAPER = "paper"
    COALESCENT = "coalescent"
    GROWTH = "growth"
    CLONES = "clones"
    UNEVEN_DROPOUT = "uneven-dropout"
    WRONG_RATES = "wrong-rates"
    DOUBLETS = "doublets"
    DELETIONS = "deletions"
    MIXED = "mixed"


@dataclass(frozen=True, kw_only=True)
class Design:
    """The options of `simulate`; docs/simulating.md describes each."""

    fp: Any = 0.001
    fn: Any = 0.2
    missing: float = 0.0
    branches: str = Branches.EVEN
    clones: int | None = None
    cell_spread: float = 0.0
    mutation_spread: float = 0.0
    doublets: float = 0.0
    deletions: int = 0
    deletion_size: float = 0.05
    strays: float = 0.0
    reads: float | None = None
    read_error: float = 0.005
    min_calls: int = 0
    stated_fp: float | None = None
    stated_fn: float | None = None

    @classmethod
    def of(cls, kind: str | None, **options: Any) -> "Design":
        """The design of a kind, in which any option that is not None replaces the kind's own."""
        chosen = one_of(Kind, kind, "--kind")
        given = {name: value for name, value in options.items() if value is not None}
        if "read_error" in given and "reads" not in given:
            raise InputError("--read-error is for read counts. Give their mean depth with --reads.")
        return cls(**({} if chosen is None else _NOISE | _KINDS[chosen]) | given)

    @property
    def stated(self) -> tuple[Any, Any]:
        """The rates fp and fn that whoever analyses the data believes in."""
        return (
            self.fp if self.stated_fp is None else self.stated_fp,
            self.fn if self.stated_fn is None else self.stated_fn,
        )

    def check(self, n_cells: int, n_mutations: int) -> None:
        _, fn = check_rates(self.fp, self.fn, n_mutations)
        check_rates(*self.stated, n_mutations)
        one_of(Branches, self.branches, "--branches")
        for name in ("missing", "doublets", "deletion_size", "strays"):
            self._require(name, 0 <= getattr(self, name) <= 1, "a share from 0 to 1")
        widest = np.sqrt(np.min(fn * (1 - fn)))
        for name in ("cell_spread", "mutation_spread"):
            legal = getattr(self, name) == 0 or 0 < getattr(self, name) < widest
            self._require(name, legal, f"0, or with this --fn a standard deviation below {widest:.3g}")
        per_cell = f"to the number of cells, {n_cells:,}"
        self._require("clones", self.clones is None or 1 <= self.clones <= n_cells, f"1 {per_cell}")
        self._require("min_calls", 0 <= self.min_calls <= n_cells, f"0 {per_cell}")
        self._require("deletions", 0 <= self.deletions <= 1000, "0 to 1,000")
        legal = self.reads is None or 0 < self.reads <= MAX_DEPTH
        self._require("reads", legal, f"a mean depth above 0, up to {MAX_DEPTH:,}")
        self._require("read_error", 0 < self.read_error < 0.5, "a rate above 0 and below 0.5")

    def _require(self, name: str, legal: bool, remedy: str) -> None:
        if not legal:
            raise InputError(f"--{name.replace('_', '-')} is {getattr(self, name)}. Give {remedy}.")


_NOISE: dict[str, Any] = {"fp": 0.01, "fn": 0.2, "missing": 0.15, "branches": Branches.COALESCENT}
_KINDS: dict[Kind, dict[str, Any]] = {
    Kind.PAPER: {"branches": Branches.EVEN},
    Kind.COALESCENT: {},
    Kind.GROWTH: {"branches": Branches.GROWTH},
    Kind.CLONES: {"clones": 6},
    Kind.UNEVEN_DROPOUT: {"cell_spread": 0.16},
    Kind.WRONG_RATES: {"fn": 0.3, "stated_fp": 0.001, "stated_fn": 0.15},
    Kind.DOUBLETS: {"doublets": 0.1},
    Kind.DELETIONS: {"deletions": 3},
    Kind.MIXED: {
        "cell_spread": 0.1,
        "mutation_spread": 0.05,
        "doublets": 0.05,
        "deletions": 2,
        "strays": 0.02,
        "stated_fp": 0.005,
        "stated_fn": 0.15,
    },
}
