// Two networks that take turns in one stream, with no ranges, until input ends.
#include <poll.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                                \
    if ((call) != cudaSuccess)                                                                     \
    exit(1)

enum { VALUES = 1 << 14, LAYERS = 8 };

__global__ void convolve(float *values, int rounds)
{
    for (int i = 0; i < rounds; i++)
        values[blockIdx.x * blockDim.x + threadIdx.x] *= sinf(float(i));
}

__global__ void attend(float *values, int rounds)
{
    for (int i = 0; i < rounds; i++)
        values[blockIdx.x * blockDim.x + threadIdx.x] += cosf(float(i));
}

static float *values, results[64];

__attribute__((noinline)) void detect()
{
    for (int layer = 0; layer < LAYERS; layer++)
        convolve<<<VALUES / 256, 256>>>(values, 2000 + 100 * layer); // launch in detect
    CHECK(cudaMemcpy(results, values, sizeof results, cudaMemcpyDeviceToHost)); // wait in detect
}

__attribute__((noinline)) void classify()
{
    for (int layer = 0; layer < LAYERS; layer++)
        attend<<<VALUES / 256, 256>>>(values, 1500 + 100 * layer); // launch in classify
    CHECK(cudaDeviceSynchronize());                                // wait in classify
}

int main()
{
    CHECK(cudaMalloc(&values, VALUES * sizeof *values));
    detect();
    classify();
    puts("ready");
    fflush(stdout);
    for (pollfd input = {0, POLLIN, 0}; poll(&input, 1, 0) <= 0;) {
        detect();
        classify();
    }
}
