"""What a GPU would gain the default chain, if it took over the pass over columns. Needs a GPU and CuPy."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.chain import SAMPLE
from dendropy_bipart.engines.chain.learned.binary import draw_binary_tree, draw_weights
from dendropy_bipart.engines.chain.learned.errors import fill_log_odds, fill_odds
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.origins import draw_branches
from dendropy_bipart.engines.chain.learned.priors import FP
from dendropy_bipart.engines.chain.learned.sweep import new_workspace
from dendropy_bipart.engines.chain.learned.tumour import load_tumour
from dendropy_bipart.engines.chain.resolving import NONE
from dendropy_bipart.engines.chain.runner import Runner
from dendropy_bipart.engines.chain.starts import matrix_on
from dendropy_bipart.engines.chain.warmup import WarmUp
from dendropy_bipart.kernels.arrays import Floats, Indices, Ints
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.references import Reference
from dendropy_bipart.kernels.rng import Generator, new_generator
from dendropy_bipart.model.soft_calls import soft_calls
from dendropy_bipart.runtime.parallel import Team
from dendropy_bipart.scoring.card import Card
from dendropy_bipart.scoring.draw import fill_uniforms
from dendropy_bipart.trees.nodes import match_tree

from .common import best_time


@kernel
def _prepare(rng: Generator, state: Indices, parameters: Floats, data: Any, space: Any) -> None:
    load_tumour(space.tumour, state, parameters)
    for rate in range(2):
        fill_odds(space.tumour, data, rate, space.errors)
    n_nodes = draw_binary_tree(rng, space.tumour, space.binary, space.polytomies)
    draw_weights(rng, space.binary, n_nodes, data.n_mutations, space.tumour.concentrations)


@kernel
def _pass(rng: Generator, data: Any, space: Any) -> None:
    fill_log_odds(data, space.errors, 1.0, space.binary.sums, space.binary.sums[NONE])
    draw_branches(rng, space.binary, 2 * data.n_cells - 1, data.n_mutations, space.listing)


def _double_sums(data: Any, space: Any, order: Ints) -> Floats:
    """The log-odds under each node, which the chain holds only as singles."""
    errors, binary, calls = space.errors, space.binary, data.calls
    odds = errors.cell_odds[:, :, None] * errors.mutation_odds[:, None]
    fn, fp = np.minimum(odds, errors.greatest_odds[:, None, None])
    sums = np.zeros(binary.sums.shape)
    sums[: len(calls)] = np.log((calls + fn * (1 - calls)) * (1 + fp) / ((1 - calls + fp * calls) * (1 + fn)))
    for node in order[binary.left[order] != NONE][::-1]:
        sums[node] = sums[binary.left[node]] + sums[binary.right[node]]
    return sums[order]


def compare(card: Card, n_cells: int, n_mutations: int) -> None:
    tumour = bp.simulate(n_cells, n_mutations, kind="coalescent", seed=1)
    model = LearnedModel(soft_calls(tumour.genotypes))
    replica = model.replica_of(matrix_on(model.log_odds, match_tree(tumour.tree, tumour.genotypes)))
    data, space = model._data, new_workspace(model._data)
    shared, binary, width = (Reference(data), Reference(space)), space.binary, data.calls.shape[1]
    _prepare(new_generator(0), replica["state"].astype(np.uint32), replica["parameters"].copy(), *shared)
    on_cpu = best_time(lambda: _pass(new_generator(1), *shared))

    order, uniforms, position = binary.order[: 2 * n_cells - 1], np.zeros(width), np.zeros(4 * n_cells + 1)
    position[order] = np.arange(len(order))
    fill_uniforms(new_generator(1), uniforms)
    cells = np.where(binary.left[order] == NONE, order, -1)
    tree = np.int32([cells, position[binary.left[order]], position[binary.right[order]]])
    arguments = [*card.keep([data.calls]), *tree, binary.log_prior[order], *space.errors[1:3], uniforms]
    arguments += [space.errors.greatest_odds[FP], np.int32(n_cells), np.int32(width)]
    (function,) = card.compile(Path(__file__).with_suffix(".cu").read_text(), "column_pass")

    def launch(returns_sums: bool) -> list[Any]:
        outputs = [((width,), np.int32), ((len(order), width * returns_sums), np.float32)]
        given = [*arguments, np.int32(returns_sums)]
        return card.launch(function, given, outputs, items=width // 32, stretch=32 * len(order))

    positions, sums = launch(True)
    np.testing.assert_allclose(sums, _double_sums(data, space, order), rtol=1e-6, atol=1e-6)
    same = np.mean((order[positions] == binary.origin[np.arange(width)])[: data.n_mutations])
    alone, with_sums = (best_time(lambda which=which: launch(which), 5) for which in (False, True))

    chain, runner = WarmUp(model, None).start(1, 1), Runner(model, Team(1))
    chain.replicas[:], chain.inverse_temperatures[:] = replica, 1.0
    chain.mixes = model.mixes(None, annealing=False)
    chain.begin(SAMPLE, 0)
    chain.sweeps = 100  # Past the sweeps in which some moves rest.
    runner.compile(chain)
    sweep = best_time(lambda: runner.sweep(chain, 20), 1) / 20
    print(
        f"{n_cells:,} by {n_mutations:,}: the pass takes {on_cpu * 1e3:.1f} ms on one core, of a sweep's "
        f"{sweep * 1e3:.0f} ms. On {card.name} it takes {alone * 1e3:.2f} ms ({on_cpu / alone:.1f} times), and "
        f"{with_sums * 1e3:.1f} ms with the sums that other moves read. {same:.3%} of the draws are the same."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", default=["30x200000", "1000x1000", "234x686"], help="CELLSxMUTATIONS"
    )
    for shape in parser.parse_args().shapes:
        compare(Card(), *map(int, shape.split("x")))
