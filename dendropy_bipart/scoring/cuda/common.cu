// What the kernels share. A warp takes one piece of work after another, and its lanes take the columns of
// one block at a time, so that all lanes follow the same merges and read adjacent numbers. Each warp has a
// stretch of scratch to itself, and outputs start as zeros. merges.py and tables.py describe the arrays,
// and gpu.py defines the constants.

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

__device__ inline Number cell_odds(const Odds& odds, int cell, int column) {
    const long long index = ((long long)(column / WARP) * odds.n_cells + cell) * WARP + column % WARP;
    return fetch(odds.cells, (long long)odds.n_cells * odds.width, index);
}

// What a column adds to log CM, given its log s.
__device__ inline double counted(const Odds& odds, int column, double log_sum) {
    return log_sum < IMPOSSIBLE ? log(0.0) : odds.counts[column] * log_sum;
}
