"""How often the permutation test rejects when the trees are independent.

    python -m benchmarks.recombination_level

Each of 4,000 genomes has 30 random trees on up to 7 taxa, with polytomies, at positions with gaps.
"""

from tests.recombination.test_correlation import null_p_values

if __name__ == "__main__":
    at_lag_one, corrected = null_p_values(4000, seed=1, permutations=999).T
    print("level\trejected_at_lag_1\trejected_at_any_of_5_lags_by_holm")
    for level in (0.01, 0.05):
        print(level, (at_lag_one <= level).mean(), (corrected <= level).mean(), sep="\t")
