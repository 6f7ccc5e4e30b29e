/* A window lasts while dstop's heartbeat moves, so it closes by itself when dstop is killed. */
#include "capture/agent/core/window.h"

#include "capture/agent/core/channel.h"
#include "capture/agent/core/hooks.h"
#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/cupti.h"
#include "capture/agent/nvtx/registry.h"

#define MS_NS INT64_C(1000000)
enum {
    IDLE_STEP_MS = 250,
    OPEN_STEP_MS = 20,
    CUDA_WAIT_MS = 500,
    EXIT_WAIT_MS = 200
};

static struct wire_memory *memory;
static _Atomic uint32_t sources;
static uint32_t number; /* 0 until dstop claims a window that was opened eagerly */
static uint32_t heartbeat;
static int64_t heartbeat_ns;

static void begin(uint32_t wanted_sources, uint32_t flags)
{
    struct wire_status *status = &memory->control.status;
    writer_reset(memory);
    status->flags = flags;
    status->cupti = WIRE_CUPTI_OFF;
    status->until_ns = status->gpu_from_ns = status->gpu_until_ns = 0;
    status->dropped = status->gpu_dropped = status->unfinished = 0;
    status->from_ns = heartbeat_ns = writer_now_ns();
    number = 0;
    writer_sources = sources = wanted_sources;
    registry_announce();
}

static void end(uint32_t flags)
{
    struct wire_status *status = &memory->control.status;
    int64_t end_ns = writer_now_ns();
    writer_sources = 0;
    status->flags |= flags;
    status->until_ns = end_ns;
    cupti_stop(&memory->control, end_ns, flags & WIRE_FLAG_EXITING);
    sources = 0;
    if (flags & WIRE_FLAG_LEASE_LAPSED)
        writer_reset(memory);
    if (number)
        status->closed = number;
}

static void update_hooks(void)
{
    if (!hooks_update(sources))
        memory->control.status.flags |= WIRE_FLAG_NVTX_TAKEN;
}

static void follow_request(void)
{
    struct wire_control *control = &memory->control;
    uint32_t wanted = control->request.window;
    if (sources && number && wanted != number)
        end(0);
    if (!wanted || wanted == control->status.closed || (sources && number))
        return;
    uint32_t wanted_sources = control->request.sources & ~WRITER_DORMANT;
    if (sources) {
        writer_sources = sources = wanted_sources;
    } else {
        begin(wanted_sources, 0);
        update_hooks();
        control->status.from_ns = writer_now_ns();
    }
    heartbeat_ns = writer_now_ns();
    control->status.opened = number = wanted;
}

struct wire_control *window_init(uint32_t eager_sources)
{
    struct wire_memory *made = channel_open();
    if (!made)
        return NULL;
    memory = made;
    if (eager_sources)
        begin(eager_sources, WIRE_FLAG_FROM_BIRTH);
    return &memory->control;
}

int64_t window_step(void)
{
    if (!(sources && number) && !channel_reachable()) {
        uint32_t eager_sources = sources;
        writer_sources = sources = 0;
        if (window_init(eager_sources))
            memory->control.status.flags = 0;
    }
    struct wire_control *control = &memory->control;
    follow_request();
    if (!sources)
        return IDLE_STEP_MS * MS_NS;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): window_init has made it */
    if (control->request.heartbeat != heartbeat) {
        heartbeat = control->request.heartbeat;
        heartbeat_ns = writer_now_ns();
    } else if (writer_now_ns() - heartbeat_ns > WIRE_LEASE_MS * MS_NS) {
        end(WIRE_FLAG_LEASE_LAPSED);
        return IDLE_STEP_MS * MS_NS;
    }
    update_hooks();
    if (number && (sources & WIRE_SOURCES_CUPTI))
        cupti_advance(control, sources, false);
    return OPEN_STEP_MS * MS_NS;
}

static bool wait_a_little(int64_t since_ns, int64_t most_ms)
{
    nanosleep(&(struct timespec){0, MS_NS}, NULL);
    return writer_now_ns() - since_ns < most_ms * MS_NS;
}

void window_cuda_starting(void)
{
    for (int64_t since_ns = writer_now_ns(); sources & WIRE_SOURCES_CUPTI;) {
        if (!number)
            follow_request();
        if (number)
            cupti_advance(&memory->control, sources, true);
        if (memory->control.status.cupti >= WIRE_CUPTI_ON || !wait_a_little(since_ns, CUDA_WAIT_MS))
            break;
    }
}

void window_exit(void)
{
    /* The memory goes with the process unless dstop has opened it. */
    for (int64_t since_ns = writer_now_ns(); sources && !number && memory->control.next_sequence &&
                                             wait_a_little(since_ns, EXIT_WAIT_MS);)
        follow_request();
    if (sources)
        end(WIRE_FLAG_EXITING);
    else
        cupti_stop(&memory->control, 0, true);
}

uint32_t window_sources(void)
{
    return sources;
}

void window_after_fork(void)
{
    sources = number = 0;
    writer_epochs++;
    writer_sources = WRITER_DORMANT;
    channel_after_fork();
    cupti_after_fork();
}
