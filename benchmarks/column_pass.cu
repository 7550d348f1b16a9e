// The learned model's pass over columns: each entry's log-odds, their sums over subtrees, and a branch for each
// mutation. A lane takes a column. Nodes are numbered by their position in preorder, and `cell` is -1 unless
// the node is a leaf.

extern "C" __global__ void column_pass(
    const double* __restrict__ calls, const int* __restrict__ cell, const int* __restrict__ left,
    const int* __restrict__ right, const double* __restrict__ log_priors, const double* __restrict__ cell_odds,
    const double* __restrict__ mutation_odds, const double* __restrict__ uniforms, double greatest_fp,
    int n_cells, int width, int returns_sums, int* positions, float* all_sums, double* scratch, long long stretch
) {
    const int n_nodes = 2 * n_cells - 1, thread = blockIdx.x * blockDim.x + threadIdx.x;
    double* sums = scratch + thread / 32 * stretch + thread % 32;
    for (long long column = thread; column < width; column += gridDim.x * blockDim.x) {
        double greatest = -1e300;
        for (int node = n_nodes - 1; node >= 0; node--) {
            double sum;
            if (cell[node] < 0) {
                sum = sums[32 * left[node]] + sums[32 * right[node]];
            } else {
                const double call = calls[(long long)cell[node] * width + column];
                const double fn = cell_odds[cell[node]] * mutation_odds[column];
                const double fp = fmin(cell_odds[n_cells + cell[node]] * mutation_odds[width + column], greatest_fp);
                sum = log((call + fn * (1 - call)) * (1 + fp) / ((1 - call + fp * call) * (1 + fn)));
            }
            sums[32 * node] = sum;
            if (returns_sums) all_sums[(long long)node * width + column] = sum;
            greatest = fmax(greatest, sum + log_priors[node]);
        }
        double total = 0;
        for (int node = 0; node < n_nodes; node++)
            sums[32 * node] = total += exp(sums[32 * node] + log_priors[node] - greatest);
        int position = 0;
        for (int node = 0; node < n_nodes - 1; node++) position += sums[32 * node] <= uniforms[column] * total;
        positions[column] = position;
    }
}
