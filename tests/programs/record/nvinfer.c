/* Uses NVTX as libnvinfer 8.5 and 10 do: it asks for its domain once, at its first use, and makes
 * no range if that was null. */
#include <nvtx3/nvToolsExt.h>
#include <stdbool.h>

void enqueue(void);

void enqueue(void)
{
    static bool asked;
    static nvtxDomainHandle_t domain;
    if (!asked)
        domain = nvtxDomainCreateA("TensorRT");
    asked = true;
    if (!domain)
        return;
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = "ExecutionContext::enqueue"};
    nvtxDomainRangePushEx(domain, &range);
    nvtxDomainRangePop(domain);
}
