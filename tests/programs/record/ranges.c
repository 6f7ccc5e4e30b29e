/* A library that gives a Python test program real NVTX calls. */
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/fakes/cuda.h"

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

_Atomic int stalled_count, resumed_count;
static _Thread_local volatile sig_atomic_t has_stalled;

static void stall(int number)
{
    (void)number;
    has_stalled = 1;
    stalled_count++;
    poll(NULL, 0, 300);
    resumed_count++;
}

void say_resumed(void)
{
    dprintf(1, "%d\n", resumed_count);
    poll(NULL, 0, 50);
}

/* Begins a wait again and again through fake_cupti_call, stands still for a while at some point of
 * that, and never returns. */
void stall_in(void (*call)(unsigned domain, unsigned id, unsigned site, unsigned correlation,
                           unsigned first, unsigned second, int result))
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    has_stalled = 0;
    signal(SIGUSR1, stall);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
    for (unsigned correlation = 1; !has_stalled; correlation++)
        call(1, FAKE_SYNCHRONIZE, 0, correlation, 0, 0, 0);
    for (;;)
        pause();
}

/* A pad probe, which answers GST_PAD_PROBE_OK. */
int pass_buffer(void)
{
    return 1;
}
