/* A fake libcuda.so.1 with one in-order stream. Like the real one, it loads the injection library
 * in cuInit and is unusable in the forked child of a process that has initialised it. */
#include "tests/fakes/cuda.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    NOT_INITIALIZED = 3,
    CONDITIONAL_NODE = 13,
    MPS_ENABLED = 133
};

fake_observer *_Atomic fake_cuda_observer;
_Atomic uint64_t fake_cuda_stream, fake_cuda_captured = UINT64_MAX;
struct fake_stream fake_cuda_streams[FAKE_STREAMS];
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
    const char *wanted = getenv("FAKE_DRIVER_VERSION");
    *version = wanted ? (int)strtol(wanted, NULL, 10) : 13000;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    /* An H100's, as in the saved records. */
    static const int values[MPS_ENABLED] = {
        [10] = 32, [16] = 132, [39] = 2048, [81] = 233472, [82] = 65536, [106] = 32};
    (void)device;
    *value = attribute < MPS_ENABLED ? values[attribute]
                                     : attribute == MPS_ENABLED && getenv("FAKE_MPS");
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = 0;
    return ordinal != 0;
}

int cuDeviceGetName(char *name, int size)
{
    return snprintf(name, (size_t)size, "a fake GPU") < 0;
}

int cuDeviceGetUuid(uint8_t *uuid)
{
    return !memset(uuid, 0xab, 16);
}

int cuStreamIsCapturing(uintptr_t stream, int *status)
{
    *status = stream == fake_cuda_captured;
    return 0;
}

/* Such a question may spoil a capture. */
static const struct fake_stream *asked_about(uintptr_t stream)
{
    if (stream == fake_cuda_captured)
        abort();
    return &fake_cuda_streams[stream % FAKE_STREAMS];
}

int cuStreamGetFlags(uintptr_t stream, unsigned *flags)
{
    *flags = asked_about(stream)->flags;
    return 0;
}

int cuStreamGetPriority(uintptr_t stream, int *priority)
{
    *priority = asked_about(stream)->priority;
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
    if (which >= FAKE_LOAD) {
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

int cuGraphExecDestroy(int length_us)
{
    return call(FAKE_GRAPH_DESTROY, length_us);
}

int cuGraphInstantiateWithFlags(int length_us)
{
    return call(FAKE_GRAPH_INSTANTIATE, length_us);
}

int cuGraphConditionalHandleCreate(void)
{
    return call(FAKE_GRAPH_CONDITION, 0);
}

/* Every graph has the same three nodes. A node's handle is its type. */
int cuGraphGetNodes(void *graph, uintptr_t *nodes, size_t *count)
{
    const uintptr_t all[] = {0, getenv("FAKE_CONDITIONAL_NODE") ? CONDITIONAL_NODE : 0, 0};
    (void)graph;
    if (nodes)
        memcpy(nodes, all, *count * sizeof *nodes);
    *count = sizeof all / sizeof *all;
    return 0;
}

int cuGraphNodeGetType(uintptr_t node, int *type)
{
    *type = (int)node;
    return 0;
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

int cuMemsetD32Async(int length_us)
{
    return call(FAKE_MEMSET, length_us);
}

int cuMemcpyAsync(int length_us)
{
    return call(FAKE_COPY, length_us);
}

int cuMemcpyDtoDAsync(int length_us)
{
    return call(FAKE_DEVICE_COPY, length_us);
}

int cuMemcpyDtoH(int length_us)
{
    return call(FAKE_HOST_COPY, length_us);
}
