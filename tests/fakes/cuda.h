/* What the fake libcuda gives the fake libcupti and the test programs. A "kernel" is only a length
 * of time, and the calls take that in place of their real arguments. */
#ifndef DSTOP_TESTS_FAKES_CUDA_H
#define DSTOP_TESTS_FAKES_CUDA_H

#include <stddef.h>
#include <stdint.h>

enum fake_call {
    FAKE_LAUNCH = 1,
    FAKE_GRAPH_LAUNCH,
    FAKE_SYNCHRONIZE,
    FAKE_GET_DEVICE,
    FAKE_LOAD,
    FAKE_MEMSET, /* the calls from FAKE_LOAD on last for their length, and queue nothing */
    FAKE_COPY,
    FAKE_DEVICE_COPY,
    FAKE_HOST_COPY,
    FAKE_GRAPH_DESTROY,
    FAKE_GRAPH_INSTANTIATE,
    FAKE_GRAPH_CONDITION,
    FAKE_CALLS
};

/* Called first with FAKE_ENTERING, then with the work's CLOCK_MONOTONIC times, or 0 for none. */
#define FAKE_ENTERING (-1)
typedef void fake_observer(enum fake_call call, int64_t start_ns, int64_t end_ns);
extern fake_observer *_Atomic fake_cuda_observer;
/* The stream that callbacks are told of a launch. The work still goes to the one stream. */
extern _Atomic uint64_t fake_cuda_stream;
/* What the driver says of each stream, by its handle, and the one that is being captured. */
#define FAKE_STREAMS 64
extern struct fake_stream {
    unsigned flags;
    int priority;
} fake_cuda_streams[FAKE_STREAMS];
extern _Atomic uint64_t fake_cuda_captured;
int64_t fake_cuda_now_ns(void);

int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);
int cuDriverGetVersion(int *version);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetName(char *name, int size);
int cuDeviceGetUuid(uint8_t *uuid);
int cuStreamIsCapturing(uintptr_t stream, int *status);
int cuStreamGetFlags(uintptr_t stream, unsigned *flags);
int cuStreamGetPriority(uintptr_t stream, int *priority);
int cuStreamGetId(void *stream, uint64_t *id);
int cuLaunchKernel(int length_us);
int cuGraphLaunch(int length_us);
int cuGraphExecDestroy(int length_us);
int cuGraphInstantiateWithFlags(int length_us);
int cuGraphConditionalHandleCreate(void);
int cuGraphGetNodes(void *graph, uintptr_t *nodes, size_t *count);
int cuGraphNodeGetType(uintptr_t node, int *type);
int cuCtxSynchronize(void);
int cuCtxGetDevice(void);
int cuLibraryLoadData(int length_us);
int cuMemsetD32Async(int length_us);
int cuMemcpyAsync(int length_us);
int cuMemcpyDtoDAsync(int length_us);
int cuMemcpyDtoH(int length_us);

#endif
