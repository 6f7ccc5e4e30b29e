/* Two engines back to back in one stream, with one wait for both, on the fake CUDA. It pushes
 * only strings that it registered at its start. It ends with its input. */
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <stdio.h>

#include "tests/fakes/cuda.h"

static nvtxDomainHandle_t domain;
static nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                      .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                      .messageType = NVTX_MESSAGE_TYPE_REGISTERED};

static void enqueue(int layers)
{
    nvtxDomainRangePushEx(domain, &range);
    for (int layer = 0; layer < layers; layer++) {
        nvtxDomainRangePushEx(domain, &range);
        cuLaunchKernel(300);
        nvtxDomainRangePop(domain);
    }
    nvtxDomainRangePop(domain);
}

int main(void)
{
    cuInit(0);
    domain = nvtxDomainCreateA("Engines");
    range.message.registered = nvtxDomainRegisterStringA(domain, "enqueue");
    puts("ready");
    fflush(stdout);
    for (struct pollfd input = {0, POLLIN, 0}; poll(&input, 1, 1) <= 0;) {
        enqueue(6); /* first engine */
        enqueue(4); /* second engine */
        cuCtxSynchronize();
    }
    return 0;
}
