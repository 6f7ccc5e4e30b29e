/* Finds the CPython in a process, by what its program or its libpython exports. It reads memory and
 * no file, so stripped and deleted files and containers make no difference. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_RUNTIME_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_RUNTIME_H

#include "capture/python/python_versions.h"

enum python_finding {
    PYTHON_ABSENT, /* as yet: a process can load it later */
    PYTHON_FOUND,
    PYTHON_UNKNOWN_VERSION,
    PYTHON_DEBUG_BUILD,
    PYTHON_FREE_THREADED,
    PYTHON_FORBIDDEN, /* it looks like Python, and dstop may not read its memory */
};

/* Addresses are the process's. They hold until it calls exec, and in the children that it forks. */
struct python_runtime {
    struct python_version version;
    uint32_t hex_version; /* as sys.hexversion; before 3.11 only the major and minor are there */
    uint64_t address;     /* _PyRuntime */
    uint64_t this_thread; /* the function PyGILState_GetThisThreadState */
    uint64_t code_type, string_type, bytes_type;
    uint32_t pthread_tid; /* where a pthread_t has its tid */
};

/* Without PYTHON_FOUND, all but `hex_version` is 0. The interpreter may not have started yet, or
 * may have ended. It reads the process's mappings, so it is not for every poll. */
enum python_finding python_runtime_find(int32_t pid, struct python_runtime *runtime);

/* The address of the main interpreter's GIL. */
static inline uint64_t python_runtime_gil(const struct python_runtime *runtime,
                                          uint64_t interpreter)
{
    return runtime->version.runtime_gil ? runtime->address + runtime->version.runtime_gil
                                        : interpreter + runtime->version.interpreter_gil;
}

#endif
