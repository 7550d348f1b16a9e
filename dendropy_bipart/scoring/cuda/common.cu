// What the kernels share. A warp takes one piece of work after another, and its lanes take the columns of
// one tile at a time, so that all lanes follow the same merges and read adjacent numbers. A tile is PACK blocks,
// so a lane has PACK columns in hand. Each warp has a stretch of scratch to itself, and outputs start as zeros.
// merges.py and tables.py describe the arrays, and gpu.py defines the constants.

#define WARP 32
#define TILE (PACK * WARP)
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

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
__device__ inline Number minus(Number left, Number right) { return plus(left, {-right.mantissa, right.exponent}); }
__device__ inline bool exceeds(Number left, Number right) { return minus(left, right).mantissa > 0; }
__device__ inline bool is_exact(Number) { return true; }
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
__device__ inline Number minus(Number left, Number right) { return left - right; }
__device__ inline bool exceeds(Number left, Number right) { return left > right; }
// Whether no part of a product of a pack's sums can have underflowed. None of them exceeds the number of nodes.
__device__ inline bool is_exact(Number product) { return product > 1e-250; }
__device__ inline double log_of(Number number) { return log(number); }
#endif

__device__ inline int this_lane() { return threadIdx.x % WARP; }
__device__ inline long long this_warp() { return (blockIdx.x * blockDim.x + threadIdx.x) / WARP; }
__device__ inline int warp_count() { return gridDim.x * blockDim.x / WARP; }

// Every lane gets the same bits, so a branch on the result does not divide the warp.
__device__ inline double warp_sum(double value) {
    for (int distance = WARP / 2; distance; distance /= 2) value += __shfl_xor_sync(0xffffffffu, value, distance);
    return value;
}
__device__ inline double warp_max(double value) {
    for (int distance = WARP / 2; distance; distance /= 2)
        value = fmax(value, __shfl_xor_sync(0xffffffffu, value, distance));
    return value;
}

struct Odds {
    const double *cells, *trivial, *unit, *counts;
    int n_cells, width;
};

struct Pack {
    Number of[PACK];
};

__device__ inline Pack times(const Pack& left, const Pack& right) {
    Pack product;
    EACH(k, PACK) product.of[k] = times(left.of[k], right.of[k]);
    return product;
}

// Here and below, `column` is the first of a lane's pack.
__device__ inline Pack by_column(const Odds& odds, const double* numbers, int column) {
    Pack pack;
    EACH(k, PACK) pack.of[k] = fetch(numbers, odds.width, column + k * WARP);
    return pack;
}

__device__ inline Pack cell_odds(const Odds& odds, int cell, int column) {
    const double* first = odds.cells + (long long)(column / TILE) * odds.n_cells * TILE + column % TILE + cell * TILE;
    Pack pack;
    EACH(k, PACK) pack.of[k] = fetch(first, (long long)odds.n_cells * odds.width, k * WARP);
    return pack;
}

// How often all of a pack's columns occur, or 0 if they differ in that.
__device__ inline double shared_count(const Odds& odds, int column) {
    const double count = odds.counts[column];
    return count == odds.counts[column + TILE - WARP] ? count : 0.0;
}

__device__ inline double counted(double count, double log_sum) {
    return log_sum < IMPOSSIBLE ? log(0.0) : count * log_sum;
}

// What a pack adds to log CM, given s over the unit. Logs cost most, so its columns share one where they can.
__device__ inline double counted(const Odds& odds, int column, double count, const Pack& sums) {
    Number product = sums.of[0];
    EACH(k, PACK - 1) product = times(product, sums.of[k + 1]);
    if (count && is_exact(product)) return counted(count, log_of(product));
    double total = 0;
    EACH(k, PACK) total += counted(odds.counts[column + k * WARP], log_of(sums.of[k]));
    return total;
}
