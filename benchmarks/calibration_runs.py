"""The tumours of the calibration benchmark, and each method's supports for them, kept in a folder."""

import contextlib
import hashlib
import json
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import dendropy
import numpy as np
from scipy.special import expit

import dendropy_bipart as bp
from dendropy_bipart.api.simulate.design import Kind

KINDS = [kind.value for kind in Kind]
MUTATIONS_A_CELL = 10
DEPTH = 20
REPLICATES = 50
MODELS = {
    "published": {"model": "published"},
    "learned": {"model": "learned"},
    "no-rates": {"model": "learned"},
}
METHODS = ["bootstrap", *MODELS]


@dataclass(frozen=True)
class Case:
    """One tumour, seen as calls or as reads. Without `cells`, it has 20 to 40."""

    cache: Path
    kind: str
    seed: int
    cells: int | None = None
    reads: bool = False

    @cached_property
    def data(self) -> bp.Simulation:
        seed = 100 * self.seed + KINDS.index(self.kind)
        cells = self.cells or int(np.random.default_rng([seed, 1]).integers(20, 41))
        depth = DEPTH if self.reads else None
        return bp.simulate(cells, MUTATIONS_A_CELL * cells, kind=self.kind, reads=depth, seed=seed)

    def genotypes(self, *, rates: bool = True) -> bp.Genotypes:
        if rates:
            return self.data.genotypes
        if self.reads:
            return bp.read_genotypes(self.data.mutant_reads, depths=self.data.depths)
        return bp.read_genotypes(self.data.calls)

    def tree(self) -> dendropy.Tree:
        """ScisTree2's, in a new copy each time."""
        return _parsed(self.result("tree")["newick"])

    def truth(self) -> list[bool]:
        """Whether a mutation seeds each of `clades_of(self.tree())`, in whose order the supports are too."""
        return [self.data.is_seeded(clade) for clade in clades_of(self.tree())]

    def path(self, method: str) -> Path:
        """The digest keeps results from being matched to data that have changed since."""
        seen = [self.data.mutant_reads, self.data.depths] if self.reads else [self.data.calls]
        digest = hashlib.sha256(np.array(seen, dtype=np.int64).tobytes()).hexdigest()[:8]
        form = "reads" if self.reads else "calls"
        return self.cache / f"{self.kind}-{len(self.data.calls)}-{form}-{self.seed}-{digest}.{method}.json"

    def result(self, method: str) -> dict:
        if not self.path(method).exists():
            self.run(method)
        return json.loads(self.path(method).read_text())

    def run(self, method: str, **settings: float) -> None:
        """Run one of `METHODS`, or "tree", and keep the result."""
        if method == "tree":
            result = {
                "newick": self._scistree(
                    np.arange(self.data.calls.shape[1]), np.random.default_rng(self.seed)
                )
            }
        else:
            result = self._bootstrap() if method == "bootstrap" else self._annotate(method, settings)
        self.cache.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=self.cache, suffix=".part", delete=False) as draft:
            json.dump(result, draft)
        Path(draft.name).replace(self.path(method))

    def _annotate(self, method: str, settings: dict) -> dict:
        tree, genotypes = self.tree(), self.genotypes(rates=method != "no-rates")
        clades, started = clades_of(tree), time.perf_counter()
        support = bp.annotate(tree, genotypes, seed=self.seed, **settings, **MODELS[method])
        seconds = time.perf_counter() - started
        cells = (frozenset(names.split(",")) for names in support.clades["cells"])
        values = dict(zip(cells, support.clades["support"], strict=True))
        result = {
            "support": [values[clade] for clade in clades],
            "converged": support.converged,
            "seconds": seconds,
        }
        if method != "published":
            result["rates"] = support.rates.loc[["fp", "fn"], ["estimate", "low", "high"]].to_dict("index")
        return result

    def _bootstrap(self) -> dict:
        """Clades are counted here, as ScisTree2's own count leaves out those of all cells but one."""
        clades, n_sites = clades_of(self.tree()), self.data.calls.shape[1]
        rng, started = np.random.default_rng([self.seed, 1]), time.perf_counter()
        replicates = [self._scistree(rng.integers(n_sites, size=n_sites), rng) for _ in range(REPLICATES)]
        seconds = time.perf_counter() - started
        found = Counter(clade for replicate in replicates for clade in clades_of(_parsed(replicate)))
        return {
            "support": [found[clade] / REPLICATES for clade in clades],
            "converged": True,
            "seconds": seconds,
        }

    def _scistree(self, sites: np.ndarray, rng: np.random.Generator) -> str:
        """The tree from these sites under the stated rates. Cells are shuffled, so that ties fall any way."""
        import scistree2

        sys.setrecursionlimit(100_000)  # It copies trees by recursion.
        genotypes = self.data.genotypes
        order = rng.permutation(len(genotypes.cells))
        absent = expit(-genotypes.log_odds[np.ix_(order, sites)].T)
        probabilities = scistree2.probability.from_probs(absent, [genotypes.cells[cell] for cell in order])
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            return scistree2.ScisTree2(threads=1).infer(probabilities)[0].output()


def clades_of(tree: dendropy.Tree) -> list[frozenset[str]]:
    """Those that have a support, in preorder."""
    nodes = tree.preorder_internal_node_iter(exclude_seed_node=True)
    return [frozenset(leaf.taxon.label for leaf in node.leaf_iter()) for node in nodes]


def _parsed(newick: str) -> dendropy.Tree:
    return dendropy.Tree.get(data=newick, schema="newick", rooting="force-rooted", preserve_underscores=True)
