// Scoring the neighbours of binary trees, as neighbours.py numbers them, from the parent trees alone.
// A warp takes one block of columns of one tree, so that a few trees still fill the card.
// A neighbour's s is its parent's with one term replaced; the other terms are summed from both ends.

extern "C" __global__ void score_neighbours(
    const int* __restrict__ trees, int n_trees,
    const double* __restrict__ cells, const double* __restrict__ trivial, const double* __restrict__ unit,
    const double* __restrict__ counts, int n_cells, int width,
    double* log_cm, double* scratch, long long stretch
) {
    const Odds odds = {cells, trivial, unit, counts, n_cells, width};
    const int lane = this_lane(), n_rows = n_cells - 1;
    // Two numbers for each row and lane, which only that lane touches, and then each row's aunt.
    Number* numbers = (Number*)(scratch + this_warp() * stretch);
    Number *clades = numbers + lane, *before = clades + n_rows * WARP;
    int* aunts = (int*)(numbers + 2 * n_rows * WARP);
    for (long long item = this_warp(); item < (long long)n_trees * (width / WARP); item += warp_count()) {
        const int tree = item % n_trees, column = item / n_trees * WARP + lane;
        const int* rows = trees + 2LL * n_rows * tree;
        const auto odds_of = [&](int node) {
            return node < n_cells ? cell_odds(odds, node, column) : clades[(node - n_cells) * WARP];
        };
        __syncwarp();
        for (int place = lane; place < 2 * n_rows; place += WARP)
            if (rows[place] >= n_cells) aunts[rows[place] - n_cells] = rows[place ^ 1];
        __syncwarp();

        Number total = fetch(trivial, width, column);
        for (int row = 0; row < n_rows; row++) {
            const Number clade = times(odds_of(rows[2 * row]), odds_of(rows[2 * row + 1]));
            clades[row * WARP] = clade;
            before[row * WARP] = total;
            total = plus(total, clade);
        }
        const Number scale = fetch(unit, width, column);
        Number after = odds_of(2 * n_rows);
        for (int row = n_rows - 2; row >= 0; row--) {
            const Number others = plus(before[row * WARP], after), aunt = odds_of(aunts[row]);
            for (int move = 2 * row; move < 2 * row + 2; move++) {
                const Number sum = plus(others, times(aunt, odds_of(rows[move])));
                const double part = warp_sum(counted(odds, column, log_of(times(sum, scale))));
                if (lane == 0) atomicAdd(log_cm + 2LL * (n_rows - 1) * tree + move, part);
            }
            after = plus(after, clades[row * WARP]);
        }
    }
}
