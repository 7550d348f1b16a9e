"""Whether clones, orders and the cells' clones come true on simulated tumours, with no tree and no rates given."""

import argparse
import itertools

import numpy as np
import pandas as pd

import dendropy_bipart as bp
from dendropy_bipart.model.findings import NO_CLONE, CloneTree

from .calibration import BANDS, SURE, bands
from .calibration_runs import KINDS
from .common import run_parts

PLACED = 0.9


def _above(data: bp.Simulation) -> np.ndarray:
    """Branches by branches: whether the first is the second or above it. The last row and column are for no branch."""
    above = np.diag([True] * len(data.parents) + [False])
    for branch in range(1, len(data.parents)):
        above[:, branch] |= above[:, data.parents[branch]]
    return above


def _true_branches(data: bp.Simulation) -> np.ndarray:
    """Of each mutation. Branches that hold the same cells of the sample count as one, the lowest."""
    under = np.vstack([data.under_first, data.under_second])
    branches, (_, which) = data.mutations["branch"].to_numpy(), np.unique(under, axis=1, return_inverse=True)
    lowest = pd.Series(branches).groupby(which.ravel()).transform("max").to_numpy()
    return np.where(under.any(axis=0), lowest, -1)


def _orders(data: bp.Simulation, support: bp.Support) -> pd.DataFrame:
    """A row for each pair of called mutations and each of its four relations."""
    called = np.flatnonzero(support.called)
    order, branches = support.findings.order(called), _true_branches(data)[called]
    above, pairs = _above(data)[np.ix_(branches, branches)], np.triu_indices(len(called), 1)
    claimed = (order.before.value, order.before.value.T, order.together.value, order.apart.value)
    true = (above & ~above.T, above.T & ~above, above & above.T, ~above & ~above.T)
    return pd.DataFrame(
        {"support": np.array(claimed)[:, *pairs].ravel(), "true": np.array(true)[:, *pairs].ravel()}
    )


def _matched(data: bp.Simulation, clones: CloneTree) -> tuple[np.ndarray, np.ndarray]:
    """Each clone's true branch if it is distinct, else -1; and whether its support comes true."""
    branches, above = _true_branches(data), _above(data)
    true_size = dict(zip(branches, data.under_first.sum(), strict=True))
    size = clones.cell_probability.value.sum(axis=0)
    for clone in range(len(clones) - 1, 0, -1):
        size[clones.parent[clone]] += size[clone]
    own = np.full(len(clones), -1)
    for clone in range(1, len(clones)):
        votes = pd.Series(branches[(clones.of_mutation == clone) & (branches >= 0)]).value_counts()
        if len(votes):
            own[clone] = min(votes.index[votes == votes.max()], key=lambda b: abs(true_size[b] - size[clone]))
    for clone in np.lexsort(
        (np.bincount(clones.of_mutation + 1, minlength=len(clones) + 1)[1:], clones.n_cells[:, 0])
    ):
        own[clone] = -1 if np.count_nonzero(own == own[clone]) > 1 else own[clone]
    holds = own >= 0
    for clone in np.flatnonzero(holds):
        expected = clones.parent[clone]
        while expected and own[expected] < 0:
            expected = clones.parent[expected]
        ancestors = [other for other in np.flatnonzero(above[own, own[clone]]) if other != clone]
        holds[clone] = max(ancestors, key=lambda other: own[other], default=0) == expected
    return own, holds


def _judge(data: bp.Simulation, support: bp.Support) -> tuple[dict, dict[str, pd.DataFrame]]:
    clones, branches, above = support.findings.clones, _true_branches(data), _above(data)
    own, holds = _matched(data, clones)
    groups = [
        {frozenset(np.flatnonzero(labels == label)) for label in set(labels) - {NO_CLONE}}
        for labels in (clones.of_mutation, branches)
    ]

    def clone_at(places: pd.Series) -> np.ndarray:
        return np.where(above[np.ix_(own, places)], own[:, None] + 1, 0).argmax(axis=0)

    first, second, single = (
        clone_at(data.cells["clone"]),
        clone_at(data.cells["second_clone"]),
        ~data.cells["doublet"],
    )
    later = np.where(own[first] > own[second], first, second)
    nested = (np.minimum(first, second) == 0) | above[own[first + second - later], own[later]]
    sizes, probability = (
        np.bincount(later[nested], minlength=len(clones)),
        clones.cell_probability.value[single],
    )
    covered = (clones.n_cells[:, 1] <= sizes) & (sizes <= clones.n_cells[:, 2])
    run = {
        "converged": support.converged,
        "seconds": support.provenance["seconds"],
        "exactly right": bool(groups[0] == groups[1] and holds[1:].all()),
        "sizes": len(clones) - 1,
        "sizes covered": int(covered[1:].sum()),
    }
    cells = {"support": probability.max(axis=1), "true": probability.argmax(axis=1) == first[single]}
    claims = {
        "order": _orders(data, support),
        "clone": pd.DataFrame({"support": clones.support.value[1:], "true": holds[1:]}),
        "cell": pd.DataFrame(cells),
    }
    return run, claims


def _report(options: argparse.Namespace, tumours: list[bp.Simulation]) -> None:
    runs, claims = [], []
    for seed, data in enumerate(tumours):
        settings = {"precision": options.precision, "runs": options.runs, "max_time": options.max_time}
        run, found = _judge(data, bp.annotate(None, bp.read_genotypes(data.calls), seed=seed, **settings))
        print(run, flush=True)
        runs.append(run)
        claims += [table.assign(method=name) for name, table in found.items()]
    totals, table = pd.DataFrame(runs).sum(), pd.concat(claims, ignore_index=True)
    print(f"Sums over {len(runs)} tumours:\n{totals.to_string()}")
    for name, rows in table.groupby("method"):
        sure = rows[rows["support"] >= (PLACED if name == "cell" else SURE)]
        count = len(rows) // 4 if name == "order" else len(rows)
        print(
            f"{name}: {len(sure) / count:.3f} of {count} are sure, and {sure['true'].mean():.4f} of those true"
        )
    print(bands(table, BANDS).to_string(float_format="{:.3f}".format))


def panels(options: argparse.Namespace) -> None:
    design = {"kind": "clones", "clones": 5, "doublets": 0.06}
    seeds = range(options.first_seed, options.first_seed + options.tumours)
    _report(options, [bp.simulate(options.cells, 20, seed=seed, **design) for seed in seeds])


def kinds(options: argparse.Namespace) -> None:
    """The nine kinds in turn."""
    chosen = zip(range(options.tumours), itertools.cycle(KINDS))
    size = options.cells, options.mutations
    _report(
        options, [bp.simulate(*size, kind=kind, seed=options.first_seed + index) for index, kind in chosen]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=2000)
    parser.add_argument("--mutations", type=int, default=20, help="of the part `kinds`")
    parser.add_argument("--tumours", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--precision", type=float, default=0.01)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--max-time", type=float)
    run_parts(parser, panels, kinds)
