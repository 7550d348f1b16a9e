"""Digests that tie a checkpoint or a result to the input that it came from."""

import hashlib
import json
from dataclasses import asdict

import numpy as np

from ..model.clades import Clades
from ..model.genotypes import Genotypes
from ..runtime.settings import Model


def input_digest(genotypes: Genotypes, nodes: Clades | None, model: str) -> str:
    """Of all that a model sees. The published model's is that of format 1, and must stay so."""
    digest = hashlib.sha256(genotypes.log_odds.data)
    shape = None if nodes is None else [nodes.parent.tolist(), nodes.cell.tolist()]
    digest.update(json.dumps([genotypes.cells, genotypes.mutations, shape]).encode())
    if model == Model.LEARNED:
        digest.update(observations_digest(genotypes).encode())
    return digest.hexdigest()


def observations_digest(genotypes: Genotypes) -> str:
    """Of what the learned model takes besides the log-odds, such as whether a rate was given or guessed."""
    observations, read_model = genotypes.observations, genotypes.read_model
    stated = [np.asarray(part).tolist() for part in (genotypes.fp, genotypes.fn, genotypes.cluster_of)]
    reads = read_model and {name: float(asdict(read_model)[name]) for name in read_model.given}
    digest = hashlib.sha256(json.dumps([stated, reads, observations and observations.kind]).encode())
    for array in observations.arrays if observations else ():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
