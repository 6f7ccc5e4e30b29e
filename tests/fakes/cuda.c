/* A fake libcuda.so.1 with one in-order stream. Like the real one, it loads the injection library
 * in cuInit and is unusable in the forked child of a process that has initialised it. */
#include "tests/fakes/cuda.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    NOT_INITIALIZED = 3,
    MPS_ENABLED = 133
};

fake_observer *_Atomic fake_cuda_observer;
_Atomic uint64_t fake_cuda_stream;
static _Atomic pid_t initialised_in;
static int64_t busy_until_ns;

int64_t fake_cuda_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int cuInit(unsigned flags)
{
    (void)flags;
    if (initialised_in)
        return initialised_in == getpid() ? 0 : NOT_INITIALIZED;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*inject)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (inject)
        inject();
    initialised_in = getpid();
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return initialised_in == getpid() ? 0 : NOT_INITIALIZED;
}

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    (void)device;
    *value = attribute == MPS_ENABLED && getenv("FAKE_MPS");
    return 0;
}

int cuStreamGetId(void *stream, uint64_t *id)
{
    *id = (uintptr_t)stream;
    return 0;
}

static int call(enum fake_call which, int length_us)
{
    fake_observer *observer = fake_cuda_observer;
    if (observer)
        observer(which, FAKE_ENTERING, 0);
    int64_t call_ns = fake_cuda_now_ns(), start_ns = 0, end_ns = 0;
    if (which == FAKE_LOAD) {
        usleep((unsigned)length_us);
    } else if (length_us > 0) {
        start_ns = (busy_until_ns > call_ns ? busy_until_ns : call_ns) + 1000;
        busy_until_ns = end_ns = start_ns + length_us * INT64_C(1000);
    }
    while (which == FAKE_SYNCHRONIZE && fake_cuda_now_ns() < busy_until_ns)
        usleep(100);
    if (observer)
        observer(which, start_ns, end_ns);
    return initialised_in == getpid() ? 0 : NOT_INITIALIZED;
}

int cuLaunchKernel(int length_us)
{
    return call(FAKE_LAUNCH, length_us);
}

int cuGraphLaunch(int length_us)
{
    return call(FAKE_GRAPH_LAUNCH, length_us);
}

int cuCtxSynchronize(void)
{
    return call(FAKE_SYNCHRONIZE, 0);
}

int cuCtxGetDevice(void)
{
    return call(FAKE_GET_DEVICE, 0);
}

int cuLibraryLoadData(int length_us)
{
    return call(FAKE_LOAD, length_us);
}
