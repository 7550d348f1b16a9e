"""The inner loops of `distance_counts`. Importing this module imports Numba."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.jit import kernel


@kernel
def evaluate(
    postorder: NDArray[np.int64],
    prime: int,
    values: NDArray[np.int64],
    resolutions: NDArray[np.uint32],
    stack: NDArray[np.uint32],
    starts: NDArray[np.int64],
    sums: NDArray[np.uint64],
) -> None:
    """Set values[z] to the sum of z^(shared splits) over all topologies, modulo `prime`.

    `postorder` gives each internal node's number of internal children; the other arrays are working
    space. Each edge is either contracted, or marked as shared with weight z - 1. A node's sequence on
    the stack is indexed by the contracted edges that still hang together with it, most first; j such
    edges leave a polytomy with (2j+1)!! resolutions.
    """
    modulus = np.uint64(prime)
    most = len(resolutions) - 1
    resolutions[most] = 1
    for contracted in range(1, most + 1):
        resolutions[most - contracted] = (
            np.int64(resolutions[most - contracted + 1]) * (2 * contracted + 1) % prime
        )

    for point in range(len(values)):
        mark = np.uint64((point - 1) % prime)
        depth = end = 0
        closed = np.uint64(0)
        for inner_children in postorder:
            if inner_children == 0:
                starts[depth] = end
                stack[end] = 1
                depth += 1
                end += 1
            elif inner_children == 2:
                depth -= 1
                short, long = stack[starts[depth - 1] : starts[depth]], stack[starts[depth] : end]
                if len(short) > len(long):
                    short, long = long, short
                end -= 1
                product = stack[starts[depth - 1] : end]
                sums[: len(product)] = 0
                for shift in range(len(short)):
                    factor, shifted = np.uint64(short[shift]), sums[shift:]
                    for index in range(len(long)):
                        shifted[index] += factor * np.uint64(long[index])
                for index in range(len(product)):
                    product[index] = sums[index] % modulus
            sequence = stack[starts[depth - 1] : end]
            weights = resolutions[len(resolutions) - len(sequence) :]
            closed = np.uint64(0)
            for index in range(len(sequence)):
                closed += np.uint64(sequence[index]) * np.uint64(weights[index])
            closed %= modulus
            # Appending moves every entry up by one contracted edge: the one above this node.
            stack[end] = closed * mark % modulus
            end += 1
        values[point] = closed
