"""Whether the tree sampler runs on the CPU or on GPUs."""

import operator
from contextlib import suppress

from ...errors import InputError
from ...kernels.arrays import Floats
from ...runtime.parallel import Team
from ...runtime.settings import Device
from ...scoring.card import Card
from ...scoring.scorer import Scorer

_OPENING_SECONDS = 2.0
"""To import CuPy and open a card, with a margin. A shorter run gains nothing from one."""


def choose_scorer(log_odds: Floats, device: str, team: Team, core_seconds: float) -> Scorer:
    """Every rank calls this with the nominal work of the run, and all get the same kind of device."""
    if device == Device.GPU:
        return Scorer(log_odds, card=Card(team.local_rank, team.local_size))
    if device == Device.AUTO and core_seconds > _OPENING_SECONDS * team.workers:
        scorer = _on_a_good_card(log_odds, team)
        if team.share(team.reduce(scorer is not None, operator.and_)) and scorer:
            return scorer
    return Scorer(log_odds, threads=1)


def _on_a_good_card(log_odds: Floats, team: Team) -> Scorer | None:
    with suppress(InputError):
        card = Card(team.local_rank, team.local_size)
        if card.is_fast and card.is_free:
            return Scorer(log_odds, card=card)
    return None
