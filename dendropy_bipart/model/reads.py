"""Log-odds from read counts and from genotype likelihoods."""

from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..kernels.arrays import Floats

VALUES = ("dropout", "read_error", "precision_both", "precision_one")


@dataclass(frozen=True, init=False)
class ReadModel:
    """A mutation is heterozygous. With probability `dropout`, one allele or the other fails to amplify.

    Mutant reads are beta-binomial: with mean 1/2 where both alleles are seen, `read_error` where only
    the reference is, and 1 - `read_error` where only the mutant is. A precision is the sum of the beta's
    two parameters; the lower, the more uneven the amplification.
    """

    dropout: float = 0.2
    read_error: float = 0.01
    precision_both: float = 6.0
    precision_one: float = 100.0
    given: tuple[str, ...] = field(init=False, repr=False, compare=False)
    """The names of the values that were stated. The others are the defaults."""

    def __init__(
        self,
        *,
        dropout: float | None = None,
        read_error: float | None = None,
        precision_both: float | None = None,
        precision_one: float | None = None,
    ) -> None:
        values = zip(VALUES, (dropout, read_error, precision_both, precision_one), strict=True)
        stated = {name: value for name, value in values if value is not None}
        vars(self).update(stated, given=tuple(stated))
        if not 0 <= self.dropout < 1:
            raise InputError(f"--dropout is {self.dropout}. Give a rate of at least 0 and below 1.")
        if not 0 < self.read_error < 0.5:
            raise InputError(f"--read-error is {self.read_error}. Give a rate above 0 and below 0.5.")
        if not (0 < self.precision_both < np.inf and 0 < self.precision_one < np.inf):
            raise InputError("the precisions of the read model must be positive numbers.")

    @property
    def mutant_only(self) -> float:
        """Where the mutant allele is seen, the chance that the reference is not."""
        return self.dropout / (2 - self.dropout)

    def describe(self, kind: str) -> str:
        used = VALUES if kind == "counts" else ("dropout",)
        return f"{kind} with " + ", ".join(f"{name} {getattr(self, name):g}" for name in used)

    def from_likelihoods(self, reference: Floats, both: Floats, mutant: Floats) -> Floats:
        """From the log-likelihoods of seeing each allele or both, on any scale; NaN is missing."""
        with np.errstate(divide="ignore", invalid="ignore"):
            dropped = np.log(self.dropout / 2) + np.logaddexp(reference, mutant)
            log_odds = np.logaddexp(np.log1p(-self.dropout) + both, dropped) - reference
        return np.where(np.isnan(log_odds) | (np.abs(log_odds) < 1e-12), 0.0, log_odds)

    def from_counts(self, mutant: Floats, total: Floats) -> Floats:
        """An entry with no reads, or NaN, is missing."""
        from scipy.special import betaln

        if np.any((mutant < 0) | (mutant > total) | np.isinf(total)):
            raise InputError(
                "some read counts are negative, or have more mutant reads than reads. Check the file."
            )

        def log_likelihood(mean: float, precision: float) -> Floats:
            first, second = mean * precision, (1 - mean) * precision
            return betaln(mutant + first, total - mutant + second) - betaln(first, second)

        reference, only = (
            log_likelihood(mean, self.precision_one) for mean in (self.read_error, 1 - self.read_error)
        )
        return self.from_likelihoods(reference, log_likelihood(0.5, self.precision_both), only)
