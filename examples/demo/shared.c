/* The demo's clock and its CPU stages. */
#include "examples/demo/shared.h"

#include <nvtx3/nvToolsExt.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

struct shared *shared;

int64_t shared_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void shared_compute(const char *range, unsigned length_us)
{
    nvtxRangePushA(range);
    int64_t end_ns = shared_now_ns() + (int64_t)length_us * 1000;
    while (shared_now_ns() < end_ns)
        continue;
    nvtxRangePop();
}

void shared_name_thread(const char *name)
{
    prctl(PR_SET_NAME, name);
    nvtxNameOsThreadA((uint32_t)gettid(), name);
}
