"""The HDF5 files: packed input, and results, which hold their input too. See docs/output.md."""

import json
from pathlib import Path

import dendropy
import h5py

from ...errors import InputError
from ...model.genotypes import Genotypes
from ...model.labels import Labels
from ...model.result import Result
from ...trees.nodes import build_tree
from ..files import PathLike
from ..trees.newick import parse_trees
from ..trees.writing import format_trees
from .schema import GENOTYPES, NODES, POSTERIORS, VALUES
from .store import creating, get, get_record, layout_of, member, opening, put, put_kind, put_record


def is_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5")


def write_input(path: Path, genotypes: Genotypes, tree: dendropy.Tree | None) -> None:
    with creating(path, "input") as file:
        _put_input(file, genotypes, None if tree is None else format_trees([tree], "nexus"))


def write_result(path: Path, result: Result, rates: str) -> None:
    """`rates` describes them, for whoever opens the file with another program."""
    with creating(path, "result") as file:
        file.attrs.update({"model": result.model, "assume": ",".join(result.assumptions), "rates": rates})
        _put_input(file, result.genotypes, result.nexus)
        if result.log_z is not None:
            file.attrs["log_z"] = result.log_z
        put(file, "provenance", json.dumps(result.provenance))
        put_record(file, "nodes", NODES, result.nodes)
        put(file["nodes"], "name", tuple(result.node_names))
        put_record(file, "values", VALUES, result.values)
        put_kind(file, "posterior", POSTERIORS, result.posterior)
        put(file, "labels", result.labels and result.labels.of_cell)


def read_input(path: PathLike) -> tuple[Genotypes, dendropy.Tree | None]:
    """Read packed input, or the input that a result was computed from."""
    with opening(path) as file:
        if file.attrs["kind"] == "checkpoint":
            raise InputError(f"{path} is a checkpoint. Repeat the command that wrote it, with --resume.")
        packed = file.attrs["kind"] == "input"
        given = "tree" in file if packed else json.loads(get(file, "provenance"))["tree_given"]
        tree = parse_trees(get(file, "tree"), str(path))[0] if given else None
        return _get_genotypes(file), tree


def holds_result(path: PathLike) -> bool:
    with opening(path) as file:
        return bool(file.attrs["kind"] == "result")


def read_result(path: PathLike) -> Result:
    with opening(path) as file:
        if file.attrs["kind"] != "result":
            raise InputError(f"{path} holds no result yet. Run `dendropy-bipart annotate` on it first.")
        genotypes = _get_genotypes(file)
        return Result(
            genotypes=genotypes,
            nexus=get(file, "tree"),
            nodes=get_record(file, "nodes", NODES),
            values=get_record(file, "values", VALUES),
            posterior=get_record(file, "posterior", layout_of(file, POSTERIORS), log_odds=genotypes.log_odds),
            provenance=json.loads(get(file, "provenance")),
            labels=Labels(get(file, "labels")) if "labels" in file else None,
        )


def plain_tree(result: Result) -> dendropy.Tree:
    """A new copy of the tree as it stood before annotation."""
    if result.provenance["tree_given"]:
        return parse_trees(result.nexus, "the result's tree")[0]
    return build_tree(result.nodes, result.genotypes.cells)


def _get_genotypes(file: h5py.File) -> Genotypes:
    """Some keys are optional only where the observations do not need them."""
    genotypes: Genotypes = get_record(file, "genotypes", GENOTYPES)
    if observations := genotypes.observations:
        if observations.kind in ("counts", "likelihoods"):
            member(file["genotypes"], "read_model")
        if len(observations.arrays[0]) != len(genotypes.cells):
            member(file["genotypes"], "cluster_of")
    elif genotypes.read_model:
        member(file["genotypes"], "observations")
    return genotypes


def _put_input(file: h5py.File, genotypes: Genotypes, nexus: str | None) -> None:
    put_record(file, "genotypes", GENOTYPES, genotypes)
    put(file, "tree", nexus)
