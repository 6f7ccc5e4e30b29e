/* The agent's side of NVTX 3: the functions that go into a module's tables. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_CALLBACKS_H
#define DSTOP_CAPTURE_AGENT_NVTX_CALLBACKS_H

#include <stddef.h>

enum nvtx_module {
    NVTX_CORE = 1,
    NVTX_CUDA,
    NVTX_OPENCL,
    NVTX_CUDART,
    NVTX_CORE2,
    NVTX_SYNC,
    NVTX_MODULES
};

typedef void nvtx_function(void);

/* NULL for a call that the agent ignores, which NVTX then skips. */
nvtx_function *nvtx_callback(enum nvtx_module module, size_t id);

#endif
