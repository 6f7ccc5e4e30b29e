/* The few CUDA driver calls that the demo makes, declared here and found at run time, so that it
 * builds with no CUDA at all. A test compares these declarations with NVIDIA's. */
#ifndef DSTOP_EXAMPLES_DEMO_DRIVER_H
#define DSTOP_EXAMPLES_DEMO_DRIVER_H

#include <stddef.h>

typedef struct CUctx_st *cuda_context;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphExec_st *cuda_graph_exec;
typedef unsigned long long cuda_address;

enum {
    DRIVER_SM_COUNT = 16,
    DRIVER_THREADS_PER_SM = 39,
    DRIVER_STREAM_NON_BLOCKING = 1,
    DRIVER_EVENT_NO_TIMING = 2,
    DRIVER_CAPTURE_THREAD_LOCAL = 1,
};

#define DRIVER_CALLS(X)                                                                            \
    X(cuInit, unsigned)                                                                            \
    X(cuGetErrorName, unsigned, const char **)                                                     \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetAttribute, int *, unsigned, int)                                                  \
    X(cuDevicePrimaryCtxRetain, cuda_context *, int)                                               \
    X(cuCtxCreate_v2, cuda_context *, unsigned, int)                                               \
    X(cuCtxSetCurrent, cuda_context)                                                               \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuModuleLoadData, cuda_module *, const void *)                                               \
    X(cuModuleGetFunction, cuda_function *, cuda_module, const char *)                             \
    X(cuLaunchKernel, cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
      unsigned, cuda_stream, void **, void **)                                                     \
    X(cuStreamCreate, cuda_stream *, unsigned)                                                     \
    X(cuStreamSynchronize, cuda_stream)                                                            \
    X(cuStreamWaitEvent, cuda_stream, cuda_event, unsigned)                                        \
    X(cuStreamBeginCapture_v2, cuda_stream, unsigned)                                              \
    X(cuStreamEndCapture, cuda_stream, cuda_graph *)                                               \
    X(cuGraphInstantiateWithFlags, cuda_graph_exec *, cuda_graph, unsigned long long)              \
    X(cuGraphLaunch, cuda_graph_exec, cuda_stream)                                                 \
    X(cuEventCreate, cuda_event *, unsigned)                                                       \
    X(cuEventRecord, cuda_event, cuda_stream)                                                      \
    X(cuEventSynchronize, cuda_event)                                                              \
    X(cuMemAlloc_v2, cuda_address *, size_t)                                                       \
    X(cuMemFree_v2, cuda_address)                                                                  \
    X(cuMemAllocHost_v2, void **, size_t)                                                          \
    X(cuMemcpyHtoDAsync_v2, cuda_address, const void *, size_t, cuda_stream)                       \
    X(cuMemcpyDtoHAsync_v2, void *, cuda_address, size_t, cuda_stream)                             \
    X(cuMemsetD8Async, cuda_address, unsigned char, size_t, cuda_stream)

extern struct driver {
#define X(name, ...) unsigned (*(name))(__VA_ARGS__);
    DRIVER_CALLS(X)
#undef X
} driver;

/* Loads and initialises the driver. Returns NULL, or why there is no GPU. */
const char *driver_open(void);
/* Ends the process, with a message, unless the result is success. */
void driver_check(unsigned result, const char *call);

#define CUDA(call) driver_check(driver.call, #call)

#endif
