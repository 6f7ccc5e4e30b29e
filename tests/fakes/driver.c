/* Gives the fake libcuda the calls, with their real parameters, that the self-test makes. Its own
 * launch is built as fake_launch. FAKE_DIE_WHEN_TRACED makes a traced launch fatal. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define cuLaunchKernel fake_launch
#include "tests/fakes/cuda.h"
#undef cuLaunchKernel

#pragma GCC diagnostic ignored "-Wunused-parameter"

// NOLINTBEGIN(misc-unused-parameters)
#define DOES_NOTHING(name)                                                                         \
    int name(void)                                                                                 \
    {                                                                                              \
        return 0;                                                                                  \
    }

DOES_NOTHING(cuDevicePrimaryCtxRetain)
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuModuleLoadData)
DOES_NOTHING(cuModuleGetFunction)
DOES_NOTHING(cuStreamCreate)

int cuMemAlloc_v2(void **address, size_t size)
{
    return !(*address = malloc(size));
}

int cuMemsetD8Async(void *address, unsigned char value, size_t size)
{
    return !memset(address, value, size);
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size)
{
    return !memcpy(to, from, size);
}

int cuStreamSynchronize(void)
{
    return cuCtxSynchronize();
}

int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, uint32_t ***parameters)
{
    if (fake_cuda_observer && getenv("FAKE_DIE_WHEN_TRACED"))
        raise(SIGKILL);
    ++**parameters[0];
    /* Long beside the self-test's pause, so that taking turns plainly slows both models. */
    return fake_launch(1000);
}
// NOLINTEND(misc-unused-parameters)
