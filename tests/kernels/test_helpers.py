"""Random variates, rough functions and references, against NumPy and SciPy."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.references import Reference
from dendropy_bipart.kernels.rng import accept, new_generator
from dendropy_bipart.kernels.rough import rough_exp, rough_log, softplus
from dendropy_bipart.kernels.simd import load, store
from dendropy_bipart.kernels.variates import log_beta, log_gamma, normal


@kernel
def _draw(rng, shape, out):
    for row in out:
        row[0], row[1], row[2] = normal(rng), log_gamma(rng, shape), log_beta(rng, shape, 2.0)[0]


@pytest.mark.parametrize("shape", [0.02, 0.7, 1.0, 40.0])
def test_variates_have_their_distributions(shape):
    out = np.zeros((50_000, 3))
    _draw(new_generator(1), shape, out)
    shares = (
        stats.norm.cdf(out[:, 0]),
        stats.loggamma.cdf(out[:, 1], shape),
        stats.beta.cdf(np.exp(out[:, 2]), shape, 2),
    )
    assert min(stats.kstest(share, "uniform").pvalue for share in shares) > 0.001


@kernel
def _draw_normals(rng, out):
    for index in range(len(out)):
        out[index] = normal(rng)


def test_normal_variates_fill_every_layer_and_the_tails():
    out = np.zeros(8_000_000)
    _draw_normals(new_generator(1), out)
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 281), np.inf]
    expected = len(out) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(out, edges)[0], expected).pvalue > 0.001


@kernel
def _count_accepted(rng, log_ratio, count):
    total = 0
    for _ in range(count):
        total += accept(rng, log_ratio)
    return total


@pytest.mark.parametrize("log_ratio", [-np.inf, -6.0, -2.0, -0.7, -0.05, 0.0, 3.0])
def test_a_step_is_accepted_with_the_chance_of_its_ratio(log_ratio):
    accepted = _count_accepted(new_generator(1), log_ratio, 1_000_000)
    assert stats.binomtest(accepted, 1_000_000, min(np.exp(log_ratio), 1)).pvalue > 0.001


@kernel
def _apply(values, out):
    for block in range(len(values) // 16):
        logs = load(values, block, 16)
        store(out[0], block, rough_exp(logs))
        store(out[1], block, rough_log(rough_exp(logs)))
        store(out[2], block, softplus(logs * logs * logs))


def test_rough_functions_have_eight_digits():
    values, out = np.append(np.linspace(-700, 700, 1600), np.linspace(-3, 3, 1600)), np.zeros((3, 3200))
    _apply(values, out)
    np.testing.assert_allclose(out[0], np.exp(values), rtol=1e-8)
    np.testing.assert_allclose(out[1], values, rtol=0, atol=1e-8)
    np.testing.assert_allclose(out[2], np.logaddexp(0, values**3), rtol=1e-14, atol=1e-8)


def test_in_singles_they_have_six():
    values, out = np.linspace(-4, 4, 1600, dtype=np.float32), np.zeros((3, 1600))
    _apply(values, out)
    np.testing.assert_allclose(out[0], np.exp(values, dtype=float), rtol=1e-6)
    np.testing.assert_allclose(out[1], values, rtol=0, atol=1e-6)
    np.testing.assert_allclose(out[2], np.logaddexp(0, values.astype(float) ** 3), rtol=1e-6, atol=1e-7)


class Inner(NamedTuple):
    cube: np.ndarray
    flag: bool


class Outer(NamedTuple):
    count: int
    inner: Inner
    narrow: np.ndarray


@kernel
def _read(outer):
    outer.narrow[-1] = outer.inner.cube[1, 2, 3] + outer.count * outer.inner.flag
    return outer.inner.cube.shape


def test_a_reference_reads_and_writes_what_the_tuple_holds():
    outer = Outer(-3, Inner(np.arange(60.0).reshape(3, 4, 5), True), np.zeros(2, np.uint32))
    assert _read(Reference(outer)) == (3, 4, 5)
    assert outer.narrow.tolist() == [0, 30]
