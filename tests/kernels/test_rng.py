"""The random number generator."""

import numba
import numpy as np

from dendropy_bipart.kernels.rng import uniform

# The first outputs of Blackman and Vigna's xoshiro256++ from the state 1, 2, 3, 4.
KNOWN = [
    *(41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205),
    *(9973669472204895162, 14011001112246962877, 12406186145184390807, 15849039046786891736),
    10450023813501588000,
]


@numba.njit
def _draws(rng, count):
    return [uniform(rng) for _ in range(count)]


def test_uniform_numbers_are_the_top_53_bits_of_the_known_outputs():
    assert _draws(np.array([1, 2, 3, 4], np.uint64), len(KNOWN)) == [(word >> 11) / 2**53 for word in KNOWN]
