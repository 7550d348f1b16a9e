"""The exact transfer matrix between tree shapes, reduced to a few eigenvalues for each beta.

G(S,S') sums q^d over the topologies of shape S' that differ from a fixed tree of shape S, where
q = exp(-beta). Averaged over a uniform first tree, any power of G or of 1 + G is a weighted sum of
powers of G's eigenvalues, so the cost does not grow with the number of segments.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from ...kernels.arrays import Floats
from ...runtime.control import Progress, no_progress
from .shapes import ShapeTables


class Spectrum(NamedTuple):
    """G's eigenvalues are exp(log_largest) * ratios, ascending; their weights sum to one."""

    log_largest: float
    ratios: Floats
    weights: Floats


class TransferMatrix:
    """Counts by pair of shapes and distance, made symmetric and stored as packed triangles."""

    def __init__(self, taxa: int, progress: Progress = no_progress) -> None:
        tables = ShapeTables(taxa, progress)
        size = len(tables.labellings)
        self._start = np.sqrt(tables.labellings / tables.labellings.sum())
        self._by_distance = np.empty((taxa - 3, size * (size + 1) // 2))
        for first in range(0, size, 128):
            progress(f"Counting pairs of shapes on {taxa} taxa", first / size)
            counts = tables.counts(first, min(first + 128, size))
            for row in range(first, first + counts.shape[1]):
                offset = row * (row + 1) // 2
                balance = self._start[row] / self._start[: row + 1]
                self._by_distance[:, offset : offset + row + 1] = counts[1:, row - first, : row + 1] * balance

    def spectrum(self, beta: float, segments: int) -> Spectrum:
        """Run Lanczos steps until powers up to `segments` are right to rounding error."""
        size = len(self._start)
        # G/q, which does not underflow however large beta is.
        matrix = np.exp(-beta) ** np.arange(len(self._by_distance)) @ self._by_distance
        basis, diagonal, beside = [self._start], [], []
        while True:
            image = blas.dspmv(size, 1.0, matrix, basis[-1])
            diagonal.append(image @ basis[-1])
            known = np.array(basis)
            for _ in range(2):  # One pass leaves rounding errors that would grow.
                image -= (known @ image) @ known
            beside.append(np.sqrt(image @ image))
            values, vectors, _ = lapack.dstev(diagonal, beside[:-1] or beside)
            # The relative error of an L-th power is of the order of (L * residual)^2.
            residual = beside[-1] * abs(vectors[-1, -1]) / values[-1]
            if residual <= max(1e-8 / segments, 1e-15) or len(basis) == size:
                return Spectrum(float(np.log(values[-1])) - beta, values / values[-1], vectors[0] ** 2)
            basis.append(image / beside[-1])


_BUILT: dict[int, TransferMatrix] = {}
"""By taxa. All the smaller ones together take less room than the largest."""


def transfer_matrix(taxa: int, progress: Progress = no_progress) -> TransferMatrix:
    if taxa not in _BUILT:
        _BUILT[taxa] = TransferMatrix(taxa, progress)
    return _BUILT[taxa]
