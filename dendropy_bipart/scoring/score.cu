// The scorer's GPU kernel. A warp takes a tree, and its lanes take the columns of one block at a time,
// so that all lanes follow the same merges and read adjacent odds. merges.py and tables.py describe the
// arrays, and gpu.py defines WIDE, STACK_DEPTH and IMPOSSIBLE.

#define WARP 32

#if WIDE
struct Number {
    double mantissa, exponent;
};
__device__ inline Number fetch(const double* __restrict__ numbers, long long count, long long index) {
    return {numbers[index], numbers[count + index]};
}
__device__ inline Number times(Number left, Number right) {
    int shift;
    const double mantissa = frexp(left.mantissa * right.mantissa, &shift);
    return {mantissa, left.exponent + right.exponent + shift};
}
__device__ inline Number plus(Number left, Number right) {
    const Number high = left.exponent > right.exponent ? left : right;
    const Number low = left.exponent > right.exponent ? right : left;
    return {high.mantissa + ldexp(low.mantissa, (int)fmax(low.exponent - high.exponent, -1000.0)), high.exponent};
}
__device__ inline double log_of(Number number) {
    return log(number.mantissa) + number.exponent * 0.6931471805599453;
}
#else
typedef double Number;
__device__ inline Number fetch(const double* __restrict__ numbers, long long, long long index) {
    return numbers[index];
}
__device__ inline Number times(Number left, Number right) { return left * right; }
__device__ inline Number plus(Number left, Number right) { return left + right; }
__device__ inline double log_of(Number number) { return log(number); }
#endif

struct Odds {
    const double *cells, *trivial, *unit, *counts;
    int n_cells, width;
};

__device__ inline double warp_sum(double value) {
    for (int distance = WARP / 2; distance; distance /= 2) value += __shfl_xor_sync(0xffffffffu, value, distance);
    return value;
}

// log s of one column. A clade's odds are the product of its children's.
__device__ inline double log_sum(const int* __restrict__ rows, const Odds& odds, int column) {
    const int n_cells = odds.n_cells;
    const long long count = (long long)n_cells * odds.width;
    const long long first_cell = (long long)(column / WARP) * n_cells * WARP + column % WARP;
    Number stack[STACK_DEPTH];
    Number total = fetch(odds.trivial, odds.width, column), top = total;
    int depth = 0;
    for (int row = 0; row < n_cells - 1; row++) {
        const int first = rows[2 * row], marked = rows[2 * row + 1], second = marked < 0 ? ~marked : marked;
        if (first < n_cells) {
            stack[depth++] = top;
            top = fetch(odds.cells, count, first_cell + first * WARP);
        }
        top = times(top, second < n_cells ? fetch(odds.cells, count, first_cell + second * WARP) : stack[--depth]);
        if (marked >= 0) total = plus(total, top);
    }
    return log_of(times(total, fetch(odds.unit, odds.width, column)));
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
    const double* __restrict__ counts, double offset, int n_cells, int width,
    const double* __restrict__ log_weights, const long long* __restrict__ hashes, int n_hashes,
    const unsigned long long* __restrict__ keys,
    double* scratch, double* log_cm, double* sums
) {
    const Odds odds = {cells, trivial, unit, counts, n_cells, width};
    const int lane = threadIdx.x % WARP, warp = (blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    // A lane reads back only the columns that it wrote, so the scratch row needs no barrier.
    double* log_sums = scratch + (long long)warp * width;
    for (int tree = warp; tree < n_trees; tree += gridDim.x * blockDim.x / WARP) {
        const int* rows = trees + 2LL * (n_cells - 1) * tree;
        double total = 0;
        for (int column = lane; column < width; column += WARP) {
            const double value = log_sums[column] = log_sum(rows, odds, column);
            total += value < IMPOSSIBLE ? log(0.0) : counts[column] * value;
        }
        total = warp_sum(total) + offset;
        if (lane == 0) log_cm[tree] = total;

        const double log_weight = total + offsets[tree];
        if (!(log_weight > -745.0 && log_weight < 700.0)) continue;
        const double weight = exp(log_weight);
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
