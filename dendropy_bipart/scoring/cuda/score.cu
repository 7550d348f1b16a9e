// Scoring trees, and averaging over them. A warp takes a tree.

// Writes to a thread's own array go through to the cache that the whole card shares, which limits this kernel.
// Most entries are taken back before another comes, so the newest stays in registers.
struct Stack {
    Pack *older, newest;
    bool holds;

    __device__ void push(const Pack& entry) {
        if (holds) *older++ = newest;
        newest = entry, holds = true;
    }
    __device__ Pack pop() {
        if (!holds) newest = *--older;
        holds = false;
        return newest;
    }
};

// s over the unit. A clade's odds are the product of its children's.
__device__ inline Pack tree_sums(const int* __restrict__ rows, const Odds& odds, int column) {
    const int n_cells = odds.n_cells;
    Pack room[STACK_DEPTH], total = by_column(odds, odds.trivial, column), top = total;
    Stack stack = {room};
    for (int row = 0; row < n_cells - 1; row++) {
        const int first = rows[2 * row], marked = rows[2 * row + 1], second = marked < 0 ? ~marked : marked;
        if (first < n_cells) {
            if (row) stack.push(top);
            top = times(cell_odds(odds, first, column), cell_odds(odds, second, column));
        } else if (second < n_cells) {
            top = times(top, cell_odds(odds, second, column));
        } else {
            top = times(top, stack.pop());
        }
        if (marked >= 0) EACH(k, PACK) total.of[k] = plus(total.of[k], top.of[k]);
    }
    return times(total, by_column(odds, odds.unit, column));
}

// Add the tree's weight times w / s to each column of `sums`, and times the set's support to the last.
__device__ inline void add_set(
    double weight, const double* log_weights, const double* log_sums, const Odds& odds, int lane, double* sums
) {
    double log_unused = 0;
    for (int column = lane; column < odds.width; column += WARP) {
        const double share = fmin(exp(log_weights[column] - log_sums[column]), 1.0);
        atomicAdd(sums + column, weight * share);
        log_unused += odds.counts[column] * fmax(log1p(-share), -700.0);
    }
    log_unused = warp_sum(log_unused);
    if (lane == 0) atomicAdd(sums + odds.width, -weight * expm1(log_unused));
}

// The row of the set with this hash, or 0 if it was not asked about.
__device__ inline int find_set(const long long* hashes, int n_hashes, long long hash) {
    int low = 0, high = n_hashes;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (hashes[middle] < hash) low = middle + 1; else high = middle;
    }
    return low < n_hashes && hashes[low] == hash ? low + 1 : 0;
}

extern "C" __global__ void score(
    const int* __restrict__ trees, const double* __restrict__ offsets, int n_trees,
    const double* __restrict__ cells, const double* __restrict__ trivial, const double* __restrict__ unit,
    const double* __restrict__ counts, int n_cells, int width, double offset,
    const double* __restrict__ log_weights, const long long* __restrict__ hashes,
    const unsigned long long* __restrict__ keys, int n_hashes,
    double* log_cm, double* sums, double* scratch, long long stretch
) {
    const Odds odds = {cells, trivial, unit, counts, n_cells, width};
    const int lane = this_lane();
    // A lane reads back only the columns that it wrote, so the scratch needs no barrier.
    double* log_sums = scratch + this_warp() * stretch;
    for (long long tree = this_warp(); tree < n_trees; tree += warp_count()) {
        const int* rows = trees + 2LL * (n_cells - 1) * tree;
        double total = 0;
        for (int column = lane; column < width; column += TILE)
            total += counted(odds, column, shared_count(odds, column), tree_sums(rows, odds, column));
        total = warp_sum(total) + offset;
        if (lane == 0) log_cm[tree] = total;

        const double log_weight = total + offsets[tree];
        if (!(log_weight > -745.0 && log_weight < 700.0)) continue;
        const double weight = exp(log_weight);
        for (int column = lane; column < width; column += TILE) {
            const Pack found = tree_sums(rows, odds, column);
            EACH(k, PACK) log_sums[column + k * WARP] = log_of(found.of[k]);
        }
        add_set(weight, log_weights, log_sums, odds, lane, sums);
        unsigned long long stack[STACK_DEPTH], top = 0;
        int depth = 0;
        for (int row = 0; row < n_cells - 1; row++) {
            const int first = rows[2 * row], marked = rows[2 * row + 1], second = marked < 0 ? ~marked : marked;
            if (first < n_cells) {
                stack[depth++] = top;
                top = keys[first];
            }
            top += second < n_cells ? keys[second] : stack[--depth];
            const long long set = marked < 0 ? 0 : find_set(hashes, n_hashes, (long long)top);
            if (set) add_set(weight, log_weights + set * width, log_sums, odds, lane, sums + set * (width + 1));
        }
    }
}
