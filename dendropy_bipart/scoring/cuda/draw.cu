// Building trees by merging clusters, as draw.py describes and with its order of pairs. A warp takes a tree.

struct Cluster {
    const double* profile;
    long long node;
};

__device__ inline int pair_of(int one, int other) {
    return one > other ? one * (one - 1) / 2 + other : other * (other - 1) / 2 + one;
}

// From the cluster at `low` to the GROUP from `start` on, so that its profile is read once for all of them.
__device__ inline void fill_distances(
    const Cluster* clusters, int n_clusters, int low, int start, const double* __restrict__ counts, int width,
    double* distances
) {
    const double *merged = clusters[low].profile, *others[GROUP];
    double squares[GROUP], smaller[GROUP];
    EACH(k, GROUP) others[k] = clusters[start + k < n_clusters ? start + k : low].profile, squares[k] = smaller[k] = 0;
    for (int column = this_lane(); column < width; column += WARP) {
        const double one = merged[column], count = counts[column];
        EACH(k, GROUP) {
            const double other = others[k][column];
            squares[k] += (one - other) * (one - other) * count;
            smaller[k] += (one < other ? one : other) * count;
        }
    }
    EACH(k, GROUP) {
        if (start + k >= n_clusters || start + k == low) continue;
        const double square = warp_sum(squares[k]), shared = warp_sum(smaller[k]);
        if (this_lane() == 0) distances[pair_of(low, start + k)] = sqrt(square) - SHARED * shared;
    }
}

// The first pair at which the running weight exceeds this share of the total.
__device__ inline int draw_pair(double share, const double* distances, int n_pairs, double* step) {
    const int lane = this_lane();
    double least = distances[0], greatest = least;
    for (int pair = lane; pair < n_pairs; pair += WARP) {
        least = fmin(least, distances[pair]);
        greatest = fmax(greatest, distances[pair]);
    }
    least = -warp_max(-least);
    greatest = warp_max(greatest);
    const double scale = greatest - least > ALL_EQUAL * fabs(least) ? SPAN / (greatest - least) : 0.0;
    const auto weight_of = [&](int pair) { return exp((least - distances[pair]) * scale); };
    double total = 0;
    for (int pair = lane; pair < n_pairs; pair += WARP) total += weight_of(pair);
    total = warp_sum(total);

    double rest = share * total;
    int pair = 0;
    for (; pair + WARP < n_pairs; pair += WARP) {
        const double group = warp_sum(weight_of(pair + lane));
        if (rest < group) break;
        rest -= group;
    }
    for (; pair + 1 < n_pairs && rest >= weight_of(pair); pair++) rest -= weight_of(pair);
    if (lane == 0) step[0] = least, step[1] = scale, step[2] = total, step[3] = distances[pair];
    return pair;
}

extern "C" __global__ void merge_clusters(
    const double* __restrict__ uniforms, int n_trees,
    const double* __restrict__ cells, const double* __restrict__ counts, const double* __restrict__ cell_distances,
    int n_cells, int width, int* rows, double* steps, double* scratch, long long stretch
) {
    const int lane = this_lane(), n_pairs = n_cells * (n_cells - 1) / 2;
    // Only a merge of two cells needs a new profile, so there are at most n / 2. A lane keeps to its own
    // columns of them, but the clusters and the distances are the whole warp's.
    double* profiles = scratch + this_warp() * stretch;
    Cluster* clusters = (Cluster*)(profiles + (long long)(n_cells / 2) * width);
    double* distances = (double*)(clusters + n_cells);
    for (long long tree = this_warp(); tree < n_trees; tree += warp_count()) {
        for (int cell = lane; cell < n_cells; cell += WARP) clusters[cell] = {cells + (long long)cell * width, cell};
        for (int pair = lane; pair < n_pairs; pair += WARP) distances[pair] = cell_distances[pair];
        __syncwarp();
        long long n_profiles = 0;
        for (int step = 0; step < n_cells - 1; step++) {
            const long long at = tree * (n_cells - 1) + step;
            const int last = n_cells - 1 - step;
            int low = draw_pair(uniforms[at], distances, last * (last + 1) / 2, steps + 4 * at), high = 1;
            for (; low >= high; high++) low -= high;

            const Cluster one = clusters[low], other = clusters[high], moved = clusters[last];
            const Cluster later = one.node > other.node ? one : other;
            double* merged = later.node < n_cells ? profiles + width * n_profiles++ : (double*)later.profile;
            for (int column = lane; column < width; column += WARP) {
                const double first = one.profile[column], second = other.profile[column];
                merged[column] = KEEP_SMALLER * fmin(first, second) + (1 - KEEP_SMALLER) * fmax(first, second);
            }
            // The merged cluster goes to `low`, and the last one to `high`.
            __syncwarp();
            if (lane == 0) {
                rows[2 * at] = one.node, rows[2 * at + 1] = other.node;
                clusters[low] = {merged, n_cells + step};
                clusters[high] = moved;
            }
            for (int third = lane; third < last; third += WARP)
                if (third != high) distances[pair_of(high, third)] = distances[pair_of(last, third)];
            __syncwarp();
            for (int start = 0; start < last; start += GROUP)
                fill_distances(clusters, last, low, start, counts, width, distances);
            __syncwarp();
        }
    }
}
