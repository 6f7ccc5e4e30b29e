/* One table of parts of names. */
#include "model/naming/cuda_calls.h"

#include <string.h>

/* The first part that a call's name holds decides. */
static const struct {
    const char *part;
    enum call_kind kind;
} parts[] = {
    {"Launch", CALL_OTHER},
    {"GraphicsUnregister", CALL_MEMORY},
    {"GraphicsEGLRegister", CALL_MEMORY},
    {"Graphics", CALL_OTHER},
    {"EGL", CALL_OTHER},
    {"Graph", CALL_IGNORED}, /* building one runs nothing */
    {"Synchronize", CALL_SYNC},
    {"StreamWaitEvent", CALL_WAIT_EVENT},
    {"StreamQuery", CALL_QUERY},
    {"EventQuery", CALL_QUERY},
    {"Memcpy", CALL_COPY},
    {"Async", CALL_OTHER},
    {"Malloc", CALL_MEMORY},
    {"Alloc", CALL_MEMORY},
    {"Free", CALL_MEMORY},
    {"HostRegister", CALL_MEMORY},
    {"HostUnregister", CALL_MEMORY},
    {"MemUnmap", CALL_MEMORY},
    {"ArrayCreate", CALL_MEMORY},
    {"Array3DCreate", CALL_MEMORY},
    {"ArrayDestroy", CALL_MEMORY},
    {"ModuleLoad", CALL_MEMORY},
    {"ModuleUnload", CALL_MEMORY},
    {"LibraryLoad", CALL_OTHER},
    {"LibraryUnload", CALL_OTHER},
    {"Memset", CALL_OTHER},
    {"EventRecord", CALL_OTHER},
    {"WaitEvent", CALL_OTHER},
    {"ExternalSemaphore", CALL_OTHER},
    {"StreamAddCallback", CALL_OTHER},
    {"StreamWaitValue", CALL_OTHER},
    {"StreamWriteValue", CALL_OTHER},
    {"StreamBatchMemOp", CALL_OTHER},
};

enum call_kind cuda_calls_kind(const char *name)
{
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strstr(name, parts[i].part))
            return parts[i].kind;
    return CALL_IGNORED;
}
