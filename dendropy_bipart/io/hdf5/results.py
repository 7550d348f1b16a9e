"""The HDF5 files: packed input, and results, which hold their input too. See docs/output.md."""

import json
from pathlib import Path

import dendropy
import h5py

from ...api.support import Support
from ...engines.bclt.result import TreePosterior
from ...engines.chain.result import ChainPosterior
from ...engines.exact.result import ExactPosterior
from ...errors import InputError
from ...model.clades import Clades
from ...model.genotypes import Genotypes
from ...model.posterior import CladeValues, Estimate
from ...trees.annotations import put_on_tree
from ..files import PathLike
from ..trees.newick import parse_trees
from ..trees.writing import format_trees
from .store import build, creating, get, opening, put

_POSTERIORS: dict[str, type] = {kind.method: kind for kind in (ExactPosterior, ChainPosterior, TreePosterior)}


def is_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5")


def write_input(path: Path, genotypes: Genotypes, tree: dendropy.Tree | None) -> None:
    with creating(path, "input") as file:
        _put_input(file, genotypes, None if tree is None else format_trees([tree], "nexus"))


def write_result(path: Path, support: Support) -> None:
    with creating(path, "result") as file:
        _put_input(file, support.genotypes, support.nexus)
        file.attrs["method"] = support.method
        if support.log_z is not None:
            file.attrs["log_z"] = support.log_z
        put(file, "provenance", json.dumps(support.provenance))
        put(file, "nodes", support.nodes)
        put(file["nodes"], "name", tuple(support.node_names))
        put(file, "values", support.values)
        put(file, "posterior", support.posterior)


def read_input(path: PathLike) -> tuple[Genotypes, dendropy.Tree | None]:
    """Read packed input, or the input that a result was computed from."""
    with opening(path) as file:
        if file.attrs["kind"] == "checkpoint":
            raise InputError(f"{path} is a checkpoint. Repeat the command that wrote it, with --resume.")
        given = "tree" in file and (
            "provenance" not in file or json.loads(get(file, "provenance"))["tree_given"]
        )
        tree = parse_trees(get(file, "tree"), str(path))[0] if given else None
        return build(Genotypes, file["genotypes"]), tree


def holds_result(path: PathLike) -> bool:
    with opening(path) as file:
        return bool(file.attrs["kind"] == "result")


def load(path: PathLike) -> Support:
    """Read a result that `Support.save` or a command wrote."""
    with opening(path) as file:
        if file.attrs["kind"] != "result":
            raise InputError(f"{path} holds no result yet. Run `dendropy-bipart annotate` on it first.")
        nexus = get(file, "tree")
        genotypes = build(Genotypes, file["genotypes"])
        estimates = {
            name: build(Estimate, file["values"][name]) for name in ("probability", "support", "transfer")
        }
        support = Support(
            genotypes=genotypes,
            tree=parse_trees(nexus, str(path))[0],
            nexus=nexus,
            nodes=build(Clades, file["nodes"]),
            values=CladeValues(**estimates, expected_se=get(file["values"], "expected_se")),
            posterior=build(
                _POSTERIORS[file.attrs["method"]], file["posterior"], log_odds=genotypes.log_odds
            ),
            provenance=json.loads(get(file, "provenance")),
        )
    put_on_tree(support, support.tree)
    return support


def _put_input(file: h5py.File, genotypes: Genotypes, nexus: str | None) -> None:
    put(file, "genotypes", genotypes)
    put(file, "tree", nexus)
