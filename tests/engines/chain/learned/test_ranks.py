"""On data drawn from the model's own prior, the ranks of the true parameters among the chain's are uniform."""

import numpy as np
from scipy.special import expit, logit

from dendropy_bipart.engines.chain.learned import priors
from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.state import node_limit
from dendropy_bipart.model.soft_calls import SoftCalls

from .running import run_moves

N_CELLS, N_MUTATIONS, N_DELETIONS = 5, 18, 3
GUESSES = (0.15, 0.03)
DOUBLET_PRIOR, DELETION_PRIOR = (1.0, 4.0), (0.4, 4.0)
N_TUMOURS, N_DRAWS, THINNING = 1000, 7, 60


def truncated(draw, low, high):
    while not low <= (value := draw()) <= high:
        pass
    return value


def random_tree(rng, leaves):
    tree = [frozenset(leaves[:1])]
    for leaf in leaves[1:]:
        target = tree[rng.integers(len(tree))]
        tree = [
            *(clade | {leaf} if clade > target else clade for clade in tree),
            target | {leaf},
            frozenset([leaf]),
        ]
    return tree


def draw_rate(rng, rate, truth):
    centre, name = logit(GUESSES[rate]), ("fn", "fp")[rate]
    logits = truncated(
        lambda: centre + priors.GIVEN_SCALE * rng.standard_t(priors.DEGREES),
        priors.LEAST_LOGIT,
        priors.GREATEST_LOGITS[rate],
    )
    for side, shape in (("cells", (N_CELLS, 1)), ("mutations", N_MUTATIONS)):
        spread = truncated(
            lambda: rng.normal(0, priors.SPREAD_SCALE), priors.LEAST_SPREAD, priors.GREATEST_SPREAD
        )
        truth[f"{name}_spread_{side}"], logits = spread, logits + rng.normal(0, spread, shape)
    if rate == priors.FP:
        logits = np.minimum(logits, np.log(priors.GREATEST_FP_ODDS))
    truth[name] = expit(logits).mean()
    return expit(logits)


def draw_tumour(rng):
    """The calls, and the true values. None where the model rules the tumour out."""
    truth, cells = {}, np.arange(N_CELLS)
    doubled = rng.random(N_CELLS) < rng.beta(*DOUBLET_PRIOR)
    if doubled.sum() > priors.most_doublets(N_CELLS):
        return None
    leaves = [*cells, *(cells[doubled] + N_CELLS)]
    tree, concentrations = random_tree(rng, leaves), []
    for kind, name in enumerate(("leaf", "inner", "trunk", "stray")):
        centre, scale = priors.CONCENTRATION_CENTRES[kind], priors.CONCENTRATION_SCALES[kind]
        drawn = truncated(lambda: rng.lognormal(centre, scale), priors.LEAST_CONCENTRATIONS[kind], np.inf)  # noqa: B023
        concentrations.append(truth.setdefault(f"concentration_{name}", drawn))
    kinds = [0 if len(clade) == 1 else 2 if len(clade) == len(leaves) else 1 for clade in tree] + [3]
    origins = rng.choice(len(kinds), N_MUTATIONS, p=rng.dirichlet(np.take(concentrations, kinds)))
    inner = [clade for clade in tree if len(clade) > 1]
    deleted = [*(inner[index] for index in rng.integers(len(inner), size=N_DELETIONS)), frozenset()]
    shares = rng.dirichlet([DELETION_PRIOR[0]] * N_DELETIONS + [DELETION_PRIOR[1]])
    deletions = rng.choice(N_DELETIONS + 1, N_MUTATIONS, p=shares)
    if any(
        sum(not doubled[leaf % N_CELLS] for leaf in deleted[deletion]) < 2
        for deletion in deletions[deletions < N_DELETIONS]
    ):
        return None
    fn, fp = draw_rate(rng, priors.FN, truth), draw_rate(rng, priors.FP, truth)
    chances = np.tile(rng.random(N_MUTATIONS), (N_CELLS, 1))
    for column in np.flatnonzero(origins < len(tree)):
        if not (carriers := tree[origins[column]] - deleted[deletions[column]]):
            return None
        present = np.isin(cells, [leaf % N_CELLS for leaf in carriers])
        chances[:, column] = np.where(present, 1 - fn[:, column], fp[:, column])
    calls = np.where(rng.random(chances.shape) < 0.1, np.nan, rng.random(chances.shape) < chances)
    counts = {
        "doublets": doubled.sum(),
        "strays": np.sum(origins == len(tree)),
        "deleted": np.sum(deletions < N_DELETIONS),
    }
    return calls, truth | counts | {"branches": len(set(origins))}


def draws_for(calls, seed):
    soft = SoftCalls(calls, *(np.full(N_MUTATIONS, rate) for rate in GUESSES[::-1]), given=(True, True))
    vars(soft)["called"] = np.ones(N_MUTATIONS, bool)  # Every site is listed here, even one with no call.
    data = new_data(soft, (), least_calls=0)._replace(n_deletions=N_DELETIONS)
    data.doublet_prior[:], data.deletion_prior[:] = DOUBLET_PRIOR, DELETION_PRIOR
    model = LearnedModel(soft, data=data)
    mix = model.mixes(None, annealing=False)
    kept = run_moves(
        model, model.first_replica(), mix, (N_DRAWS + 2) * THINNING, seed=seed, thinning=THINNING
    )[0][2:]
    nowhere, states = node_limit(2 * N_CELLS, N_MUTATIONS + N_DELETIONS), kept["state"]
    origins = states[:, nowhere : nowhere + N_MUTATIONS]
    return {name: kept["trace"][name] for name in kept["trace"].dtype.names} | {
        "doublets": (states[:, N_CELLS : 2 * N_CELLS] != nowhere).sum(axis=1),
        "strays": (origins == nowhere).sum(axis=1),
        "deleted": (states[:, -N_MUTATIONS:] < N_DELETIONS).sum(axis=1),
        "branches": np.array([len(set(row)) for row in origins]),
    }


def rank_table(n_tumours, seed=0):
    """For each quantity, its ranks spread uniformly over 0 to 1; ties fall at random."""
    rng, ranks = np.random.default_rng(seed), {}
    for number in range(n_tumours):
        while (tumour := draw_tumour(rng)) is None:
            pass
        for name, draws in draws_for(tumour[0], number).items():
            lower, tied = np.sum(draws < tumour[1][name]), np.sum(draws == tumour[1][name])
            ranks.setdefault(name, []).append((lower + rng.random() * (tied + 1)) / (N_DRAWS + 1))
    return ranks


def scores_of(ranks):
    """How many standard errors the ranks' mean and their spread are from those of the uniform distribution."""
    centred = np.array(ranks) - 0.5
    return np.sqrt(len(ranks)) * np.array(
        [centred.mean() * np.sqrt(12), ((centred**2).mean() - 1 / 12) * np.sqrt(180)]
    )


def test_the_ranks_of_the_true_values_are_uniform():
    scores = {name: scores_of(ranks) for name, ranks in rank_table(N_TUMOURS).items()}
    assert len(scores) == 14
    assert np.abs(list(scores.values())).max() < 3.6, scores
