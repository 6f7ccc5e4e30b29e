/* A library that gives a Python test program real NVTX calls. */
#include <nvtx3/nvToolsExt.h>
#include <stddef.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* With NVTX's own header, which needs CUDA's, this would be nvtxNameCuStreamA. */
void name_stream(size_t stream, const char *name)
{
    nvtxResourceAttributes_t resource = {.version = NVTX_VERSION,
                                         .size = sizeof resource,
                                         .identifierType = 4 << 16 | 3,
                                         .identifier.ullValue = stream,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message.ascii = name};
    nvtxDomainResourceCreate(NULL, &resource);
}

void name_thread(const char *name)
{
    nvtxNameOsThreadA((uint32_t)gettid(), name);
}

void push(const char *name)
{
    nvtxRangePushA(name);
}

void pop(void)
{
    nvtxRangePop();
}

void burst(const char *name, int count)
{
    for (int i = 0; i < count; i++) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}

void wait_for_ever(int (*wait)(void))
{
    for (;;)
        wait();
}

/* A pad probe, which answers GST_PAD_PROBE_OK. */
int pass_buffer(void)
{
    return 1;
}
