// Scoring the neighbours of binary trees, as neighbours.py numbers them, from the parent trees alone.
// A warp takes one tile of one tree, so that a few trees still fill the card.
//
// A neighbour's s is its parent's with one term replaced. Subtracting the old term loses digits only if it is
// the largest, so a first pass also sums all terms but that. Neither pass needs more memory than a stack.

struct Terms {
    Pack all, lesser;
};

struct Children {
    Pack first, second;
};

__device__ inline Terms sum_terms(const int* __restrict__ rows, const Odds& odds, int column) {
    const int n_cells = odds.n_cells;
    Pack stack[STACK_DEPTH], top = times(cell_odds(odds, rows[0], column), cell_odds(odds, rows[1], column));
    Pack largest = top, lesser = by_column(odds, odds.trivial, column);
    int depth = 0;
    for (int row = 1; row < n_cells - 1; row++) {
        const int first = rows[2 * row], second = rows[2 * row + 1];
        if (first < n_cells) {
            stack[depth++] = top;
            top = times(cell_odds(odds, first, column), cell_odds(odds, second, column));
        } else if (second < n_cells) {
            top = times(top, cell_odds(odds, second, column));
        } else {
            top = times(top, stack[--depth]);
        }
        EACH(k, PACK) {
            const bool leads = exceeds(top.of[k], largest.of[k]);
            lesser.of[k] = plus(lesser.of[k], leads ? largest.of[k] : top.of[k]);
            largest.of[k] = leads ? top.of[k] : largest.of[k];
        }
    }
    EACH(k, PACK) largest.of[k] = plus(largest.of[k], lesser.of[k]);
    return {largest, lesser};
}

extern "C" __global__ void score_neighbours(
    const int* __restrict__ trees, int n_trees,
    const double* __restrict__ cells, const double* __restrict__ trivial, const double* __restrict__ unit,
    const double* __restrict__ counts, int n_cells, int width,
    double* log_cm, double*, long long
) {
    const Odds odds = {cells, trivial, unit, counts, n_cells, width};
    const int lane = this_lane(), n_rows = n_cells - 1;
    if (n_rows < 2) return;
    for (long long item = this_warp(); item < (long long)n_trees * (width / TILE); item += warp_count()) {
        const int tree = item % n_trees, column = item / n_trees * TILE + lane;
        const int* rows = trees + 2LL * n_rows * tree;
        const Terms terms = sum_terms(rows, odds, column);
        const Pack scale = by_column(odds, unit, column);
        const double count = shared_count(odds, column);

        // The even lanes sum the neighbour that keeps the node's first child, and the odd lanes the other.
        const auto score_both = [&](int node, const Children& children, const Pack& aunt) {
            Pack first, second;
            EACH(k, PACK) {
                const Number term = times(children.first.of[k], children.second.of[k]), lesser = terms.lesser.of[k];
                const Number others = exceeds(term, plus(lesser, lesser)) ? lesser : minus(terms.all.of[k], term);
                first.of[k] = times(plus(others, times(aunt.of[k], children.first.of[k])), scale.of[k]);
                second.of[k] = times(plus(others, times(aunt.of[k], children.second.of[k])), scale.of[k]);
            }
            const double even = counted(odds, column, count, first), odd = counted(odds, column, count, second);
            double part = (lane % 2 ? odd : even) + __shfl_xor_sync(0xffffffffu, lane % 2 ? even : odd, 1);
            for (int distance = 2; distance < WARP; distance *= 2) part += __shfl_xor_sync(0xffffffffu, part, distance);
            if (lane < 2) atomicAdd(log_cm + 2LL * (n_rows - 1) * tree + 2 * (node - n_cells) + lane, part);
        };

        Children stack[STACK_DEPTH], top = {cell_odds(odds, rows[0], column), cell_odds(odds, rows[1], column)};
        int depth = 0;
        for (int row = 1; row < n_rows; row++) {
            const int first = rows[2 * row], second = rows[2 * row + 1];
            if (first < n_cells) {
                stack[depth++] = top;
                top = {cell_odds(odds, first, column), cell_odds(odds, second, column)};
                continue;
            }
            Pack aunt;
            if (second < n_cells) {
                aunt = cell_odds(odds, second, column);
            } else {
                const Children earlier = stack[--depth];
                score_both(second, top, times(earlier.first, earlier.second));
                aunt = times(top.first, top.second);
                top = earlier;
            }
            score_both(first, top, aunt);
            top = {times(top.first, top.second), aunt};
        }
    }
}
