// Just enough of CUDA to run a kernel on the host. Warps run one after another. The 32 lanes of a warp
// are coroutines, which take turns at every shuffle and barrier, upwards or downwards at random, so that
// a missing barrier gives wrong numbers here too.
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__

struct Dimensions {
    unsigned x;
};
static Dimensions threadIdx, blockIdx, blockDim, gridDim;

static jmp_buf scheduler, lanes[32];
static char stacks[32][1 << 16];
static double offered[2][32];
static unsigned turn, finished;
static void (*body)();
static void** arguments;

static void __syncwarp() {
    if (!_setjmp(lanes[threadIdx.x % 32])) _longjmp(scheduler, 1);
}

static double __shfl_xor_sync(unsigned, double value, int distance) {
    double* values = offered[turn % 2];
    values[threadIdx.x % 32] = value;
    __syncwarp();
    return values[(threadIdx.x % 32) ^ distance];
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
    _longjmp(scheduler, 1);
}

// A parameter's code is its size, or that of what it points to; 100 more for reals, and 1,000 for a pointer.
template <class Type>
static constexpr int code = sizeof(Type) + 100 * std::is_floating_point_v<Type>;
template <class Type>
static constexpr int code<Type*> = 1000 + code<Type>;

template <class... Types>
static bool types_match(void (*)(Types...), int count, const int* codes) {
    int index = 0;
    return count == sizeof...(Types) && ((code<Types> == codes[index++]) && ...);
}

static void take_turn(int lane, bool started) {
    if (_setjmp(scheduler)) return;
    if (started) _longjmp(lanes[lane], 1);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = stacks[lane], start.uc_stack.ss_size = sizeof stacks[lane], start.uc_link = nullptr;
    makecontext(&start, body, 0);
    setcontext(&start);
}

// False if some lanes of a warp finish while others wait for them.
static bool run_grid(unsigned blocks, unsigned threads) {
    unsigned seed = 1;
    gridDim.x = blocks, blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (unsigned first = 0; first < threads; first += 32) {
            for (turn = finished = 0; !finished; turn++)
                for (int count = 0, flip = rand_r(&seed) % 2 * 31; count < 32; count++) {
                    threadIdx.x = first + (count ^ flip);
                    take_turn(count ^ flip, turn > 0);
                }
            if (finished != 32) return false;
        }
    return true;
}

#define LAUNCHER(kernel)                                                                                          \
    extern "C" int launch_##kernel(unsigned blocks, unsigned threads, int count, const int* codes, void** values) { \
        arguments = values, body = [] { call(kernel); };                                                          \
        return types_match(kernel, count, codes) && run_grid(blocks, threads);                                    \
    }
