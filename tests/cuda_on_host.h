// Just enough of CUDA to run a kernel on the host. Warps run one after another. The 32 lanes of a warp
// are coroutines, which take turns at every shuffle.
#include <math.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__

struct Dimensions {
    unsigned x;
};
static Dimensions threadIdx, blockIdx, blockDim, gridDim;

static ucontext_t scheduler, lanes[32];
static char stacks[32][1 << 16];
static double offered[32];
static int finished;
static void (*body)();
static void** arguments;

static void take_turns() { swapcontext(&lanes[threadIdx.x % 32], &scheduler); }

static double __shfl_xor_sync(unsigned, double value, int distance) {
    offered[threadIdx.x % 32] = value;
    take_turns();
    const double taken = offered[(threadIdx.x % 32) ^ distance];
    take_turns();
    return taken;
}

static void atomicAdd(double* target, double value) { *target += value; }

// As in CUDA, an argument is the bytes behind a pointer, read as whatever type the kernel declares.
template <class... Types, size_t... Index>
static void call(void (*kernel)(Types...), std::index_sequence<Index...>) {
    kernel(*static_cast<Types*>(arguments[Index])...);
}

template <class... Types>
static void call(void (*kernel)(Types...)) {
    call(kernel, std::index_sequence_for<Types...>());
    finished++;
}

template <class... Types>
static bool sizes_match(void (*)(Types...), int count, const int* sizes) {
    int index = 0;
    return count == sizeof...(Types) && ((sizeof(Types) == sizes[index++]) && ...);
}

static void run_grid(unsigned blocks, unsigned threads) {
    gridDim.x = blocks, blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (unsigned first = 0; first < threads; first += 32) {
            for (int lane = 0; lane < 32; lane++) {
                getcontext(&lanes[lane]);
                lanes[lane].uc_stack.ss_sp = stacks[lane], lanes[lane].uc_stack.ss_size = sizeof stacks[lane];
                lanes[lane].uc_link = &scheduler;
                makecontext(&lanes[lane], body, 0);
            }
            for (finished = 0; !finished;)
                for (threadIdx.x = first; threadIdx.x < first + 32; threadIdx.x++)
                    swapcontext(&scheduler, &lanes[threadIdx.x % 32]);
        }
}

#define LAUNCHER(kernel)                                                                              \
    extern "C" int launch(unsigned blocks, unsigned threads, int count, const int* sizes, void** values) { \
        if (!sizes_match(kernel, count, sizes)) return 1;                                             \
        arguments = values, body = [] { call(kernel); };                                              \
        run_grid(blocks, threads);                                                                    \
        return finished != 32;                                                                        \
    }
