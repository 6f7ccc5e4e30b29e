/* CUPTI has one user at a time. The agent holds the subscription only while it needs it, never
 * starts beside another profiler, and gives way to one that starts later. */
#include "capture/agent/cupti/cupti.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/agent/agent.h"
#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/activity.h"
#include "capture/agent/cupti/buffers.h"
#include "capture/agent/cupti/calls.h"
#include "capture/agent/cupti/driver.h"
#include "capture/agent/cupti/subscriber.h"

enum {
    FLUSH_NS = 100000000,
    FINISH_NS = 1500000000,
    FINISH_POLL_NS = 5000000
};

#define FUNCTION(member, name)                                                                     \
    {                                                                                              \
        offsetof(struct abi_functions, member), "cupti" name                                       \
    }
static const struct {
    size_t offset;
    const char *name;
} functions[] = {
    FUNCTION(get_version, "GetVersion"),
    FUNCTION(get_timestamp, "GetTimestamp"),
    FUNCTION(get_callback_name, "GetCallbackName"),
    FUNCTION(subscribe, "Subscribe"),
    FUNCTION(unsubscribe, "Unsubscribe"),
    FUNCTION(enable_callback, "EnableCallback"),
    FUNCTION(enable_domain, "EnableDomain"),
    FUNCTION(register_buffers, "ActivityRegisterCallbacks"),
    FUNCTION(enable, "ActivityEnable"),
    FUNCTION(disable, "ActivityDisable"),
    FUNCTION(flush, "ActivityFlushAll"),
    FUNCTION(next_record, "ActivityGetNextRecord"),
    FUNCTION(count_dropped, "ActivityGetNumDroppedRecords"),
    FUNCTION(get_context_id, "GetContextId"),
    FUNCTION(get_stream_id, "GetStreamIdEx"),
    FUNCTION(finalize, "Finalize"),
    FUNCTION(enable_and_dump, "ActivityEnableAndDump"),
};

/* In the order of enabling. A source of 0 marks facts, which exist before the window. */
static const struct {
    uint32_t kind, source;
} kinds[] = {
    {ABI_KIND_DEVICE, 0},
    {ABI_KIND_CONTEXT, 0},
    {ABI_KIND_STREAM, 0},
    {ABI_KIND_CONCURRENT_KERNEL, WIRE_SOURCE_KERNELS},
    {ABI_KIND_MEMCPY, WIRE_SOURCE_COPIES},
    {ABI_KIND_MEMCPY2, WIRE_SOURCE_COPIES},
    {ABI_KIND_MEMSET, WIRE_SOURCE_MEMSETS},
};
enum {
    KINDS = sizeof kinds / sizeof *kinds
};

static struct abi_functions api;
static uint32_t version;
static bool loaded, inherited, given_away, asked_mps, watching_exit, enabled[KINDS];
static struct wire_control *_Atomic tracing;
static int64_t flushed_ns;
static int lend_fd = -1;

static bool fail(struct wire_status *status, int code, const char *problem)
{
    snprintf(status->problem, sizeof status->problem, "%s", problem ? problem : "");
    status->cupti_error = code;
    status->cupti =
        code == ABI_ERROR_MULTIPLE_SUBSCRIBERS ? WIRE_CUPTI_CONFLICT : WIRE_CUPTI_FAILED;
    return false;
}

static bool load(struct wire_status *status, const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return fail(status, 0, dlerror());
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function && functions[i].offset < offsetof(struct abi_functions, finalize))
            return fail(status, 0, dlerror());
        memcpy((char *)&api + functions[i].offset, &function, sizeof function);
    }
    api.get_version(&version);
    return loaded = true;
}

static int enable_kinds(uint32_t sources, bool in_init)
{
    for (size_t i = 0; i < KINDS; i++) {
        uint32_t kind = kinds[i].kind, source = kinds[i].source;
        if (source && !(source & sources))
            continue;
        bool dump = !source && !in_init && api.enable_and_dump;
        int code = dump && api.enable_and_dump(kind) == 0 ? 0 : api.enable(kind);
        enabled[i] = code == 0;
        if (code != 0 && kind == ABI_KIND_CONCURRENT_KERNEL)
            return code;
    }
    return 0;
}

static void disable_kinds(void)
{
    for (size_t i = KINDS; i-- > 0; enabled[i] = false)
        if (enabled[i])
            api.disable(kinds[i].kind);
}

static void start(struct wire_control *control, uint32_t sources, bool in_init)
{
    struct wire_status *status = &control->status;
    status->cupti_version = (int32_t)version;
    if (!subscriber_cancel())
        return;
    /* Calls come before work, so that all recorded work has its launch. */
    int code = subscriber_begin(&api, sources & WIRE_SOURCE_CALLS);
    if (code != 0) {
        fail(status, code, "cuptiSubscribe");
        return;
    }
    if ((code = buffers_begin(&api, version, status)) || (code = enable_kinds(sources, in_init))) {
        disable_kinds();
        calls_end();
        buffers_end();
        subscriber_end(false);
        fail(status, code, "cuptiActivityEnable");
        return;
    }
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    status->flags |= (blocking && blocking[0] == '1' ? WIRE_FLAG_LAUNCH_BLOCKING : 0U) |
                     (in_init ? WIRE_FLAG_GPU_FROM_INIT : 0U);
    status->gpu_until_ns = status->gpu_from_ns = flushed_ns = writer_now_ns();
    status->cupti = WIRE_CUPTI_ON;
    asked_mps = false;
    tracing = control;
    if (!watching_exit)
        agent_watch_exit();
    watching_exit = true;
}

static void take_answer(struct wire_control *control)
{
    struct wire_status *status = &control->status;
    uint32_t answer = control->request.answer;
    char path[sizeof control->request.cupti_path] = "";
    if (answer == WIRE_ANSWER_REFUSED) {
        status->cupti = WIRE_CUPTI_REFUSED;
    } else if (answer == WIRE_ANSWER_PATH) {
        memcpy(path, control->request.cupti_path, sizeof path - 1);
        load(status, path);
    } else if (answer == WIRE_ANSWER_LEND && status->cupti == WIRE_CUPTI_WANTED) {
        status->lend_fd = lend_fd = memfd_create(WIRE_LEND_NAME, MFD_CLOEXEC);
        status->cupti = WIRE_CUPTI_BORROWING;
    } else if (answer == WIRE_ANSWER_LENT && lend_fd >= 0) {
        /* The loader remembers paths, so this one must differ from the agent's own. */
        snprintf(path, sizeof path, "/proc/self/task/../fd/%d", lend_fd);
        char target[64] = "";
        bool ours = readlink(path, target, sizeof target - 1) > 0 && strstr(target, WIRE_LEND_NAME);
        if (ours) {
            load(status, path);
            close(lend_fd);
        } else {
            fail(status, 0, "the process closed the descriptor of the lent library");
        }
        lend_fd = -1;
    }
}

static bool may_finalize(const struct wire_control *control)
{
    /* Only versions on which it has been tried, and never once a graph has run under CUPTI. */
    return !control->request.keep_cupti && api.finalize && version >= ABI_VERSION_12_6 &&
           version < ABI_VERSION_13_1 && !given_away && !subscriber_saw_graph() &&
           !activity_saw_graph();
}

/* True when CUPTI holds no record back. */
static bool collect(struct wire_control *control)
{
    int64_t asked_ns = writer_now_ns(), until_ns = buffers_flush();
    if (until_ns > control->status.gpu_until_ns)
        control->status.gpu_until_ns = until_ns;
    flushed_ns = writer_now_ns();
    return until_ns >= asked_ns;
}

static void note_facts(struct wire_control *control)
{
    if (!asked_mps && driver_uses_mps())
        control->status.flags |= WIRE_FLAG_MPS;
    /* Asking fails while cuInit still runs, so ask until well after it. */
    asked_mps = writer_now_ns() > control->status.gpu_from_ns + 5 * (int64_t)FINISH_NS;
    if (subscriber_saw_graph() || activity_saw_graph())
        control->status.flags |= WIRE_FLAG_GRAPHS;
    if (!may_finalize(control))
        control->status.flags |= WIRE_FLAG_CUPTI_STAYS;
}

void cupti_advance(struct wire_control *control, uint32_t sources, bool in_init)
{
    struct wire_status *status = &control->status;
    if (tracing) {
        if (!in_init && writer_now_ns() - flushed_ns >= FLUSH_NS) {
            collect(control);
            note_facts(control);
        }
        return;
    }
    if (status->cupti <= WIRE_CUPTI_NO_CUDA) {
        if (inherited || !driver_in_use()) {
            status->cupti = WIRE_CUPTI_NO_CUDA;
        } else if (agent_rival("CUDA_INJECTION64_PATH")) {
            fail(status, ABI_ERROR_MULTIPLE_SUBSCRIBERS, "CUDA_INJECTION64_PATH");
        } else {
            status->driver_version = driver_version();
            status->cupti = WIRE_CUPTI_WANTED;
        }
    }
    if (status->cupti != WIRE_CUPTI_WANTED && status->cupti != WIRE_CUPTI_BORROWING)
        return;
    if (!loaded)
        take_answer(control);
    if (loaded)
        start(control, sources, in_init);
}

void cupti_stop(struct wire_control *control, int64_t end_ns, bool exiting)
{
    if (exiting)
        subscriber_cancel();
    if (!tracing)
        return;
    tracing = NULL;
    struct wire_status *status = &control->status;
    if (!exiting) {
        note_facts(control);
        disable_kinds();
    }
    /* Work launched just after the window is waited for too: CUPTI is removed only when idle. */
    while (!collect(control) && !exiting && flushed_ns - end_ns < FINISH_NS)
        nanosleep(&(struct timespec){0, FINISH_POLL_NS}, NULL);
    calls_end();
    buffers_end();
    if (status->unfinished == 0)
        status->gpu_until_ns = end_ns;
    if (exiting)
        return;
    bool finalize = may_finalize(control) && status->unfinished == 0;
    if (!finalize)
        status->flags |= WIRE_FLAG_CUPTI_STAYS;
    subscriber_end(finalize);
}

bool cupti_stream_id(void *context, void *stream, uint32_t *id)
{
    return tracing && api.get_stream_id(context, stream, 0, id) == 0;
}

void cupti_after_fork(void)
{
    inherited |= loaded;
    tracing = NULL;
    lend_fd = -1;
    calls_end();
    subscriber_after_fork();
}

/* Runs on the target's thread, as its own profiler starts. */
static void give_way(void)
{
    if (!agent_lock())
        return;
    given_away = true;
    struct wire_control *control = tracing;
    if (control) {
        cupti_stop(control, writer_now_ns(), false);
        fail(&control->status, ABI_ERROR_MULTIPLE_SUBSCRIBERS, "a profiler started in the process");
    }
    subscriber_cancel();
    agent_unlock();
}

typedef int entry_point(void *a, void *b, void *c, void *d);
static entry_point *entry_points[CUPTI_REDIRECTS];

#define AFTER_GIVING_WAY(name, index)                                                              \
    static int name(void *a, void *b, void *c, void *d)                                            \
    {                                                                                              \
        give_way();                                                                                \
        return entry_points[index](a, b, c, d);                                                    \
    }
AFTER_GIVING_WAY(their_subscribe, 0)
AFTER_GIVING_WAY(their_subscribe_v2, 1)
AFTER_GIVING_WAY(their_register, 2)

static const struct redirect profiler_starts[CUPTI_REDIRECTS] = {
    {"cuptiSubscribe", NULL, (void *)their_subscribe},
    {"cuptiSubscribe_v2", NULL, (void *)their_subscribe_v2},
    {"cuptiActivityRegisterCallbacks", NULL, (void *)their_register},
};

void cupti_look(const struct module *module)
{
    if (entry_points[0] || strncmp(module->name, "libcupti.so", 11) != 0)
        return;
    for (size_t i = 0; i < CUPTI_REDIRECTS; i++)
        entry_points[i] = (entry_point *)module_symbol(module, profiler_starts[i].name);
}

void cupti_redirects(struct redirect *redirects)
{
    for (size_t i = 0; i < CUPTI_REDIRECTS; i++) {
        redirects[i] = profiler_starts[i];
        redirects[i].original = (void *)entry_points[i];
    }
}
