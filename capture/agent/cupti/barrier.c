/* cuptiActivityDisable deadlocks with a thread that loads a module, and cuptiFinalize frees what
 * that thread is using. Before 13.0 Update 1 a launch can deadlock it too. A thread is held in the
 * callback at the start of its call, where it has none of the driver's locks.
 *
 * A memset that meets cuptiActivityDisable can crash the process. That, or a copy within the GPU,
 * can also make CUPTI leak: see growth.c. Copies from and to the host do neither.
 *
 * The first launch from a library loads it before that callback. So a thread that has just asked a
 * library for something counts as busy until its next load or launch, or for a set time. */
#include "capture/agent/cupti/barrier.h"

#include <errno.h>
#include <string.h>

#include "capture/agent/core/threads.h"
#include "capture/agent/core/timing.h"
#include "capture/agent/cupti/growth.h"

enum {
    DRAIN_MS = 50,
    HOLD_MS = 1000,
    SETTLED_MS = 1000,       /* loads come in runs */
    NEVER_LAUNCHES_MS = 500, /* for a thread that has used a library */
    HAS_LAUNCHED_MS = 25,    /* the same, where its launch would not be heard */
};

enum call_class {
    UNWATCHED,
    LOADING,
    LAUNCHING,
    WRITING,        /* within the GPU */
    COPYING,        /* anywhere, so it may be waiting for the GPU, and must not keep tracing on */
    BEFORE_LOADING, /* not a class of calls, but the time after some */
    CLASSES
};

/* The first part that a call's name holds decides. */
static const struct {
    const char *part;
    enum call_class class;
} parts[] = {
    {"LoadingMode", UNWATCHED}, /* these two only ask */
    {"IsLoaded", UNWATCHED},
    {"Load", LOADING},
    {"Unload", LOADING},
    {"ModuleGetFunction", LOADING},
    {"CtxCreate", LOADING},
    {"CtxDestroy", LOADING},
    {"PrimaryCtxRe", LOADING}, /* Retain, Release and Reset */
    {"Graphics", UNWATCHED},
    {"Launch", LAUNCHING},
    {"Graph", LAUNCHING},
    {"Module", LAUNCHING}, /* these four can load a kernel, as a launch can */
    {"Library", LAUNCHING},
    {"KernelGetFunction", LAUNCHING},
    {"Func", LAUNCHING},
    {"Memset", WRITING},
    {"DtoD", WRITING},
    {"Hto", UNWATCHED},
    {"toH", UNWATCHED},
    {"Memcpy", COPYING},
};

static struct {
    uint8_t class;
    bool precedes_loading;
} calls[ABI_MAX_CALLBACK_ID];
static bool watches_launches;
static _Atomic uint32_t subscription, bell;
static _Atomic int32_t under_way[CLASSES];
static _Atomic int64_t open_at_ns; /* at the latest; 0 while it is open */
static _Atomic int64_t library_used_ns, loaded_ns;

void barrier_begin(uint32_t version)
{
    watches_launches |= version < ABI_VERSION_13_0_1;
    subscription++;
    for (size_t i = 0; i < CLASSES; i++)
        under_way[i] = 0;
}

void barrier_watch_launches(void)
{
    watches_launches = true;
}

bool barrier_learn(uint32_t id, const char *name)
{
    size_t at = 0, count = sizeof parts / sizeof *parts;
    while (at < count && !strstr(name, parts[at].part))
        at++;
    enum call_class class = at < count ? parts[at].class : UNWATCHED;
    calls[id].class = (uint8_t) class;
    calls[id].precedes_loading = strstr(name, "Library") && !strstr(name, "Unload");
    return class == LAUNCHING ? watches_launches : class != UNWATCHED;
}

/* False at once if it is open, or has been closed for too long. */
static bool await_opening(_Atomic int32_t *count)
{
    uint32_t rung = bell;
    int64_t until_ns = open_at_ns, left_ns = until_ns ? until_ns - timing_now_ns() : 0;
    if (left_ns <= 0)
        return false;
    int saved = errno;
    --*count;
    timing_await(&bell, rung, left_ns);
    errno = saved;
    return true;
}

static void set_about_to_load(bool is)
{
    struct thread_state *own = threads_own();
    uint32_t current = subscription;
    if (!own)
        return;
    if (is)
        library_used_ns = timing_now_ns();
    under_way[BEFORE_LOADING] += is - (own->about_to_load == current);
    own->about_to_load = is ? current : 0;
}

void barrier_note(uint32_t id, const struct abi_callback_data *call)
{
    _Atomic int32_t *count = &under_way[calls[id].class];
    /* The start of a call may have gone unheard, and then `kept` holds anything. */
    uint64_t mark = (uint64_t)subscription << 32 | call->correlation;
    if (call->site != ABI_API_EXIT) {
        if (under_way[BEFORE_LOADING] &&
            (calls[id].class == LOADING || calls[id].class == LAUNCHING))
            set_about_to_load(false);
        do
            ++*count;
        while (await_opening(count));
        *call->kept = mark;
    } else if (*call->kept == mark) {
        if (calls[id].precedes_loading)
            set_about_to_load(true);
        if (calls[id].class == LOADING)
            loaded_ns = timing_now_ns();
        --*count;
    }
}

bool barrier_is_loading(void)
{
    return under_way[LOADING] > 0 || timing_now_ns() - loaded_ns < SETTLED_MS * TIMING_MS_NS;
}

static bool is_busy(void)
{
    int64_t lapse_ms = watches_launches ? NEVER_LAUNCHES_MS : HAS_LAUNCHED_MS;
    return under_way[LOADING] > 0 || under_way[LAUNCHING] > 0 || under_way[WRITING] > 0 ||
           (under_way[BEFORE_LOADING] > 0 &&
            timing_now_ns() - library_used_ns < lapse_ms * TIMING_MS_NS);
}

bool barrier_close(void)
{
    int64_t since_ns = timing_now_ns();
    open_at_ns = since_ns + HOLD_MS * TIMING_MS_NS;
    while (is_busy()) {
        if (!timing_pause(since_ns, DRAIN_MS)) {
            barrier_open();
            return false;
        }
    }
    while (under_way[COPYING] > 0) {
        if (!timing_pause(since_ns, DRAIN_MS)) {
            growth_suspect();
            break;
        }
    }
    return true;
}

void barrier_open(void)
{
    open_at_ns = 0;
    timing_ring(&bell);
}
