"""Which sampler of the learned model suits a matrix."""

import os

from ....model.soft_calls import SoftCalls
from ..learned.model import LearnedModel
from .model import PanelModel


def sampler_for(calls: SoftCalls) -> type[LearnedModel]:
    n_cells, n_mutations = len(calls.q), calls.called.sum()
    return (
        PanelModel
        if os.environ.get("PANEL", "1") == "1" and (n_cells >= 2 * n_mutations or os.environ.get("PANEL"))
        else LearnedModel
    )
