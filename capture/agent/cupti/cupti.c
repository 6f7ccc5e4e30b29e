/* CUPTI has one user at a time. The agent never starts beside another profiler, and gives way to
 * one that starts later.
 *
 * The agent's thread holds `lock` for one step at a time, never between two. Only two of the
 * target's take it: one that is in cuInit, and one that starts a profiler. */
#include "capture/agent/cupti/cupti.h"

#include <errno.h>
#include <stdlib.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/core/preload.h"
#include "capture/agent/core/service.h"
#include "capture/agent/core/timing.h"
#include "capture/agent/core/window.h"
#include "capture/agent/cupti/activity.h"
#include "capture/agent/cupti/barrier.h"
#include "capture/agent/cupti/buffers.h"
#include "capture/agent/cupti/calls.h"
#include "capture/agent/cupti/driver.h"
#include "capture/agent/cupti/facts.h"
#include "capture/agent/cupti/graphs.h"
#include "capture/agent/cupti/growth.h"
#include "capture/agent/cupti/library.h"
#include "capture/agent/cupti/profilers.h"
#include "capture/agent/cupti/subscriber.h"

enum {
    ASK_DRIVER_MS = 20,
    FLUSH_MS = 100,
    FINISH_MS = 1500,
    LAST_LAUNCH_MS = 100, /* for one that was under way as tracing was switched off */
    SWITCH_OFF_AGAIN_MS = 200,
    MPS_ASKED_MS = 7500,
    INIT_WAIT_MS = 500,
    GIVE_WAY_MS = 1000,
    STARTING_UP_MS = 1000, /* libraries that the program was linked with run their constructors */
};

/* In the order of enabling. A source of 0 marks facts, which exist before the window. */
static const struct {
    uint32_t kind, source;
} kinds[] = {
    {ABI_KIND_DEVICE, 0},
    {ABI_KIND_CONTEXT, 0},
    {ABI_KIND_STREAM, 0},
    {ABI_KIND_GRAPH_TRACE, WIRE_SOURCE_KERNELS},
    {ABI_KIND_CONCURRENT_KERNEL, WIRE_SOURCE_KERNELS},
    {ABI_KIND_MEMCPY, WIRE_SOURCE_COPIES},
    {ABI_KIND_MEMCPY2, WIRE_SOURCE_COPIES},
    {ABI_KIND_MEMSET, WIRE_SOURCE_MEMSETS},
};
enum {
    KINDS = sizeof kinds / sizeof *kinds
};

enum cupti_state {
    OFF,
    STARTING,
    TRACING,
    STOPPING,  /* the window is over, but CUPTI cannot be switched off at this moment */
    FINISHING, /* no new work is traced, and what was queued is waited for */
};

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static const struct abi_functions *api;
static _Atomic enum cupti_state state;
static struct wire_control *control; /* of the claimed window, if that wants CUPTI */
static uint32_t version, sources;
static bool inherited, given_away, leaking, asked_mps, watching_exit, enabled[KINDS];
static atomic_bool in_cuinit;
static int64_t started_up_ns, stepped_ns, ended_ns, tried_ns, switched_off_ns;

/* The launch of a graph that was made while GRAPH_TRACE was off crashes the process, or in 13.2
 * leaves no record. Only a window that is open from cuInit on has seen every graph made.
 * Before 13.0 Update 1, runs get lost or have wrong times. */
static bool wants_whole_graphs(bool in_init)
{
    return control->request.whole_graphs && in_init && version >= ABI_VERSION_13_0_1 &&
           version < ABI_VERSION_13_3;
}

static int enable_kinds(bool in_init)
{
    for (size_t i = 0; i < KINDS; i++) {
        uint32_t kind = kinds[i].kind, source = kinds[i].source;
        if ((source && !(source & sources)) ||
            (kind == ABI_KIND_GRAPH_TRACE && !wants_whole_graphs(in_init)))
            continue;
        bool dump = !source && !in_init && api->enable_and_dump;
        int code = dump && api->enable_and_dump(kind) == 0 ? 0 : api->enable(kind);
        enabled[i] = code == 0;
        if (code == 0 && kind == ABI_KIND_GRAPH_TRACE)
            control->status.flags |= WIRE_FLAG_WHOLE_GRAPHS;
        if (code != 0 && kind == ABI_KIND_CONCURRENT_KERNEL)
            return code;
    }
    return 0;
}

static void disable_kinds(void)
{
    for (size_t i = KINDS; i-- > 0; enabled[i] = false)
        if (enabled[i])
            api->disable(kinds[i].kind);
    graphs_hold_launches(false);
}

static bool may_finalize(void)
{
    /* Only 13.0 has come through it. Never once a graph has run under CUPTI. */
    return !control->request.keep_cupti && api->finalize && version >= ABI_VERSION_13_0 &&
           version < ABI_VERSION_13_1 && !given_away && !graphs_seen() && !activity_saw_graph() &&
           !subscriber_heard_threads();
}

static int start_tracing(bool in_init, const char **call)
{
    /* Calls come before work, so that all recorded work has its launch. */
    *call = "cuptiSubscribe";
    if (!in_init && !api->enable_and_dump)
        facts_begin(api);
    if (wants_whole_graphs(in_init))
        barrier_watch_launches();
    int code = subscriber_begin(api, version, sources & WIRE_SOURCE_CALLS, may_finalize());
    if (code != 0)
        return code;
    *call = "cuptiActivityEnable";
    if ((code = buffers_begin(api, version, &control->status)) || (code = enable_kinds(in_init))) {
        disable_kinds();
        calls_end();
        buffers_end();
    }
    return code;
}

static void start(bool in_init)
{
    struct wire_status *status = &control->status;
    api->get_version(&version);
    status->cupti_version = (int32_t)version;
    const char *call, *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    state = STARTING;
    if (version < ABI_VERSION_11_5 && sources & WIRE_SOURCE_COPIES &&
        !control->request.risky_copies) {
        sources &= ~(uint32_t)WIRE_SOURCE_COPIES;
        status->flags |= WIRE_FLAG_NO_COPIES;
    }
    bool blind = !in_init && library_hangs_on_earlier_graphs(status->driver_version);
    graphs_hold_launches(blind);
    int code = start_tracing(in_init, &call);
    state = code == 0 ? TRACING : OFF;
    if (code != 0) {
        graphs_hold_launches(false);
        facts_end();
        library_fail(status, code, call);
        return;
    }
    facts_write_devices();
    status->flags |= (blocking && blocking[0] == '1' ? WIRE_FLAG_LAUNCH_BLOCKING : 0U) |
                     (in_init ? WIRE_FLAG_GPU_FROM_INIT : 0U) |
                     (blind ? WIRE_FLAG_BLIND_TO_GRAPHS : 0U);
    status->gpu_until_ns = status->gpu_from_ns = stepped_ns = timing_now_ns();
    status->cupti = WIRE_CUPTI_ON;
    asked_mps = false;
    /* Again, so that it runs before the exit handlers that CUDA and CUPTI have registered. */
    watching_exit = watching_exit || atexit(service_exit) == 0;
}

/* True when CUPTI holds no record back. */
static bool collect(void)
{
    int64_t asked_ns = timing_now_ns(), until_ns = buffers_flush();
    if (until_ns > control->status.gpu_until_ns)
        control->status.gpu_until_ns = until_ns;
    stepped_ns = timing_now_ns();
    return until_ns >= asked_ns;
}

static void note_facts(void)
{
    if (!asked_mps && driver_uses_mps())
        control->status.flags |= WIRE_FLAG_MPS;
    /* Asking fails while cuInit still runs, so ask until well after it. */
    asked_mps = timing_now_ns() > control->status.gpu_from_ns + MPS_ASKED_MS * TIMING_MS_NS;
    if (graphs_seen() || activity_saw_graph())
        control->status.flags |= WIRE_FLAG_GRAPHS;
    if (subscriber_heard_threads())
        control->status.flags |= WIRE_FLAG_THREADS;
    if (!may_finalize())
        control->status.flags |= WIRE_FLAG_CUPTI_STAYS;
}

static void ask_driver(void)
{
    struct wire_status *status = &control->status;
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    stepped_ns = timing_now_ns();
    enum driver_use use = inherited ? DRIVER_UNUSED : driver_use(stepped_ns < started_up_ns);
    if (use == DRIVER_UNUSED) {
        status->cupti = WIRE_CUPTI_NO_CUDA;
    } else if (use == DRIVER_IN_USE && tool && tool[0] && !strstr(tool, "dstop-agent")) {
        library_fail(status, ABI_ERROR_MULTIPLE_SUBSCRIBERS, "CUDA_INJECTION64_PATH");
    } else if (use == DRIVER_IN_USE) {
        status->driver_version = driver_version();
        status->cupti = WIRE_CUPTI_WANTED;
    }
}

/* Takes the next step towards tracing. `in_init` is for a call from inside cuInit, where the driver
 * cannot be asked anything yet. */
static void approach(bool in_init)
{
    struct wire_status *status = &control->status;
    /* Even a question to the driver must not meet a removal. */
    if (!subscriber_cancel())
        return;
    if (status->cupti <= WIRE_CUPTI_NO_CUDA)
        ask_driver();
    if (status->cupti == WIRE_CUPTI_WANTED && leaking)
        status->cupti = WIRE_CUPTI_LEAKING;
    if ((status->cupti == WIRE_CUPTI_WANTED || status->cupti == WIRE_CUPTI_BORROWING) &&
        (api = library_advance(control)))
        start(in_init);
}

/* Each try can hold the target's launches back, so they are spaced. */
static bool switch_off(enum source_ending ending)
{
    if (ending == SOURCE_IN_ORDER &&
        timing_now_ns() - tried_ns < SWITCH_OFF_AGAIN_MS * TIMING_MS_NS)
        return false;
    if (!barrier_close()) {
        tried_ns = timing_now_ns();
        return false;
    }
    disable_kinds();
    barrier_open();
    switched_off_ns = timing_now_ns();
    return true;
}

static void mark_end(int64_t now_ns)
{
    ended_ns = control->status.until_ns ? control->status.until_ns : now_ns;
}

/* Work launched just after the window is waited for too: CUPTI is removed only when idle. */
static void stop(enum source_ending ending)
{
    struct wire_status *status = &control->status;
    if (state == TRACING) {
        mark_end(timing_now_ns());
        if (ending != SOURCE_EXITING)
            note_facts();
        state = STOPPING;
    }
    if (state == STOPPING && (ending == SOURCE_EXITING || switch_off(ending)))
        state = FINISHING;
    /* The forced flush must not meet a launch: see growth.c. */
    if (state == FINISHING && ending == SOURCE_IN_ORDER &&
        timing_now_ns() - switched_off_ns < LAST_LAUNCH_MS * TIMING_MS_NS)
        return;
    bool done = collect() && state == FINISHING;
    if (!done && ending == SOURCE_IN_ORDER && stepped_ns - ended_ns < FINISH_MS * TIMING_MS_NS)
        return;
    graphs_hold_launches(false);
    calls_end();
    facts_end();
    buffers_end();
    if (status->unfinished == 0)
        status->gpu_until_ns = ended_ns;
    if (state == STOPPING)
        status->flags |= WIRE_FLAG_STILL_TRACING;
    bool finalize = may_finalize() && status->unfinished == 0 && state == FINISHING &&
                    ending == SOURCE_IN_ORDER && !barrier_is_loading();
    if (finalize)
        subscriber_remove_later();
    else if (ending != SOURCE_EXITING)
        status->flags |= WIRE_FLAG_CUPTI_STAYS;
    state = OFF;
}

/* Does nothing while a thread's call keeps CUPTI from being switched off. A graph's launch then
 * stays held. */
static void stop_early(enum wire_cupti reason)
{
    int64_t asked_ns = timing_now_ns();
    if (!switch_off(SOURCE_IN_ORDER))
        return;
    mark_end(asked_ns);
    note_facts();
    state = FINISHING;
    stop(SOURCE_AT_ONCE);
    leaking = reason == WIRE_CUPTI_LEAKING;
    control->status.cupti = reason;
}

static bool is_due(void)
{
    int64_t period_ms = state == TRACING                              ? FLUSH_MS
                        : control->status.cupti == WIRE_CUPTI_NO_CUDA ? ASK_DRIVER_MS
                                                                      : 0;
    return timing_now_ns() - stepped_ns >= period_ms * TIMING_MS_NS || graphs_launch_is_held();
}

static void step(void)
{
    /* Until the hooks are in, it is not known whether libcuda is loaded. */
    if (!control || !control->status.elements_from_ns || pthread_mutex_trylock(&lock) != 0)
        return;
    if (!in_cuinit && is_due() && loader_enter_library()) {
        if (state == TRACING && graphs_launch_is_held()) {
            stop_early(WIRE_CUPTI_EARLIER_GRAPH);
        } else if (state == TRACING) {
            collect();
            note_facts();
            facts_write_devices();
            if (growth_is_leak())
                stop_early(WIRE_CUPTI_LEAKING);
        } else {
            approach(false);
        }
        loader_leave_library();
    }
    pthread_mutex_unlock(&lock);
}

static void begin(struct wire_control *claimed, uint32_t wanted)
{
    pthread_mutex_lock(&lock);
    sources = wanted;
    control = wanted & WIRE_SOURCES_CUPTI ? claimed : NULL;
    pthread_mutex_unlock(&lock);
}

static bool end(enum source_ending ending)
{
    pthread_mutex_lock(&lock);
    bool entered = loader_enter_library();
    if (state != OFF && (entered || ending != SOURCE_IN_ORDER))
        stop(ending);
    if (entered)
        loader_leave_library();
    bool ended = state == OFF;
    if (ended) {
        library_forget_loan();
        control = NULL;
    }
    pthread_mutex_unlock(&lock);
    return ended;
}

static bool at_exit(void)
{
    subscriber_at_exit();
    return state != OFF;
}

/* CUDA is unusable in the forked child of a process that had it, and so is CUPTI. */
static void after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    inherited |= library_loaded();
    state = OFF;
    control = NULL;
    in_cuinit = false;
    library_forget_loan();
    calls_end();
    facts_end();
    graphs_hold_launches(false);
    subscriber_after_fork();
    driver_after_fork();
}

const struct agent_source cupti_source = {.gives = WIRE_SOURCES_CUPTI,
                                          .look = driver_look,
                                          .begin = begin,
                                          .step = step,
                                          .end = end,
                                          .at_exit = at_exit,
                                          .after_fork = after_fork};

static bool lock_within(int64_t most_ms)
{
    struct timespec deadline = timing_deadline(most_ms);
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

/* Work that is still queued is cut off, since the profiler must not wait for the GPU. */
static void give_way(void)
{
    int saved = errno;
    if (gate.pid && lock_within(GIVE_WAY_MS)) {
        given_away = true;
        if (state != OFF) {
            stop(SOURCE_AT_ONCE);
            library_fail(&control->status, ABI_ERROR_MULTIPLE_SUBSCRIBERS,
                         "a profiler started in the process");
        }
        for (int64_t since_ns = timing_now_ns();
             !subscriber_release() && timing_pause(since_ns, GIVE_WAY_MS);)
            continue;
        pthread_mutex_unlock(&lock);
    }
    errno = saved;
}

void cupti_init(bool preloaded)
{
    started_up_ns = preloaded ? timing_now_ns() + STARTING_UP_MS * TIMING_MS_NS : 0;
    profilers_init(give_way);
}

void cupti_driver_starting(void)
{
    if (preload_sealed())
        return;
    in_cuinit = true;
    driver_announce();
    service_attend(true);
    bool settled = false;
    for (int64_t since_ns = timing_now_ns(); !settled && window_sources() & WIRE_SOURCES_CUPTI &&
                                             timing_pause(since_ns, INIT_WAIT_MS);) {
        if (pthread_mutex_trylock(&lock) != 0)
            continue;
        if (control && state == OFF)
            approach(true);
        settled = control && control->status.cupti >= WIRE_CUPTI_ON;
        pthread_mutex_unlock(&lock);
    }
    in_cuinit = false;
}

bool cupti_stream_id(void *stream, uint32_t *id)
{
    int saved = errno;
    void *context;
    bool known =
        driver_describe_stream(stream, id, &context) &&
        (!context || (state == TRACING && api->get_stream_id(context, stream, 0, id) == 0));
    errno = saved;
    return known;
}
