/* A fake libcupti. It reports the fake libcuda's launches, and holds a buffer back until its work
 * has finished, as the real one does. Variables steer it:
 * - FAKE_CUPTI_REPLAY: saved buffers to deliver in each window
 * - FAKE_CUPTI_LOG: a file that gets a line for each call that changes its state
 * - FAKE_CUPTI_VERSION: what cuptiGetVersion gives
 * - FAKE_CUPTI_ERROR: what cuptiSubscribe gives
 * - FAKE_CUPTI_SLOW_CLOCK: cuptiGetTimestamp takes 50 µs
 * - FAKE_CUPTI_DROP: records to report as dropped, once a kernel has been delivered
 * - FAKE_LATE_LAUNCH: a launch is under way as tracing is switched off
 * - FAKE_CUPTI_LEAK: bytes that each kernel costs, once one was handed back with no times or a copy
 *   has met the switching off
 * Built with FAKE_BEFORE_11_7 it has no cuptiActivityEnableAndDump, and replays no record of a
 * device, context or stream. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/fakes/cuda.h"
#include "tests/fakes/hazards.h"
#include "tests/fakes/replay.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    DRIVER = 4,
    RUNTIME = 5,
    CALL_IDS = 1024,
    CONTEXT = 1,
    DEFAULT_STREAM = 7,
    COPY = 1,
    DEVICE_FACT = 8,
    CONTEXT_FACT = 9,
    KERNEL = 10,
    STREAM_FACT = 37,
    WHOLE_GRAPH = 51,
    CORRELATIONS = 65536,
    KINDS = 64,
    MAX_BUFFERS = 4096,
    SLOT_BYTES = 256
};
enum {
    INVALID = 1,
    NO_MORE = 12,
    TAKEN = 39
};

typedef void callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void buffer_wanted(uint8_t **bytes, size_t *size, size_t *most);
typedef void buffer_done(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t used);

static const char *const driver_names[FAKE_CALLS] = {NULL,
                                                     "cuLaunchKernel",
                                                     "cuGraphLaunch",
                                                     "cuCtxSynchronize",
                                                     "cuCtxGetDevice",
                                                     "cuLibraryLoadData",
                                                     "cuMemsetD32Async",
                                                     "cuMemcpyAsync",
                                                     "cuMemcpyDtoDAsync_v2",
                                                     "cuMemcpyDtoH_v2",
                                                     "cuGraphExecDestroy",
                                                     "cuGraphInstantiateWithFlags",
                                                     "cuGraphConditionalHandleCreate"};
/* The calls in the saved buffers, by their real ids. */
static const struct {
    uint32_t domain, id;
    const char *name;
} saved_names[] = {
    {1, 307, "cuLaunchKernel"},         {2, 41, "cudaMemcpyAsync_v3020"},
    {2, 51, "cudaMemsetAsync_v3020"},   {2, 131, "cudaStreamSynchronize_v3020"},
    {2, 135, "cudaEventRecord_v3020"},  {2, 147, "cudaStreamWaitEvent_v3020"},
    {1, 126, "cuStreamSynchronize"},    {2, 137, "cudaEventSynchronize_v3020"},
    {2, 211, "cudaLaunchKernel_v7000"}, {2, 311, "cudaGraphLaunch_v10000"},
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static callback *subscriber;
static bool enabled[KINDS], watched[3][CALL_IDS], delivered, missed_graphs, leaking;
static buffer_wanted *wanted;
static buffer_done *done;
static struct buffer {
    uint8_t *bytes;
    size_t size, used;
    int64_t ready_ns;
    bool closed;
} buffers[MAX_BUFFERS];
static size_t buffer_count;
static uint8_t *late_record;
static int64_t late_launch_ends_ns;
static int64_t clock_offset_ns = INT64_C(1700000000000000000);
static uint32_t correlation;

static int note(const char *what)
{
    const char *path = getenv("FAKE_CUPTI_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%s\n", what);
        fclose(log);
    }
    return 0;
}

static uint32_t setting(const char *name, uint32_t otherwise)
{
    const char *value = getenv(name);
    return value ? (uint32_t)strtoul(value, NULL, 10) : otherwise;
}

static uint32_t version(void)
{
    return setting("FAKE_CUPTI_VERSION", 130001);
}

static void append(const uint8_t *record, uint32_t size_bytes)
{
#ifdef FAKE_BEFORE_11_7
    if (record[0] == DEVICE_FACT || record[0] == CONTEXT_FACT || record[0] == STREAM_FACT)
        return;
#endif
    if (!enabled[record[0] % KINDS] || size_bytes > SLOT_BYTES)
        return;
    struct buffer *last = buffer_count ? &buffers[buffer_count - 1] : NULL;
    if (!last || last->closed || last->used + SLOT_BYTES > last->size) {
        if (buffer_count == MAX_BUFFERS)
            abort();
        size_t most;
        *(last = &buffers[buffer_count++]) = (struct buffer){0};
        wanted(&last->bytes, &last->size, &most);
    }
    memcpy(last->bytes + last->used, record, size_bytes);
    last->used += SLOT_BYTES;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = domain == 1 && id < FAKE_CALLS ? driver_names[id] : NULL;
    for (size_t i = 0; i < sizeof saved_names / sizeof *saved_names; i++)
        if (saved_names[i].domain == domain && saved_names[i].id == id)
            *name = saved_names[i].name;
    return *name ? 0 : INVALID;
}

/* Not CUPTI's: one end of a call, with its first two arguments and its result. */
void fake_cupti_call(uint32_t domain, uint32_t id, uint32_t site, uint32_t call_correlation,
                     uint32_t first, uint32_t second, int result)
{
    static __thread uint64_t kept[3];
    uint64_t arguments[8] = {first, second, [5] = fake_cuda_stream};
    uint64_t data[9] = {site,
                        0,
                        (uintptr_t)arguments,
                        (uintptr_t)&result,
                        [5] = CONTEXT,
                        [7] = (uintptr_t)&kept[domain],
                        [8] = call_correlation};
    const char *name;
    cuptiGetCallbackName(domain, id, &name);
    data[1] = (uintptr_t)name;
    callback *listener = watched[domain][id] ? subscriber : NULL;
    if (!listener)
        return;
    const void *subscription = hazards_before_callback();
    listener(NULL, domain, id, data);
    hazards_after_callback(subscription, version());
}

static void leak(void)
{
    static void *volatile kept;
    uint32_t size_bytes = leaking ? setting("FAKE_CUPTI_LEAK", 0) : 0;
    if (size_bytes && (kept = malloc(size_bytes)))
        memset(kept, 1, size_bytes);
}

static void observe(enum fake_call call, int64_t start_ns, int64_t end_ns)
{
    static __thread uint64_t id;
    if (start_ns == FAKE_ENTERING) {
        id = __atomic_add_fetch(&correlation, 1, __ATOMIC_RELAXED);
        fake_cupti_call(1, call, 0, (uint32_t)id, 0, 0, 0);
        if (call == FAKE_GRAPH_LAUNCH && enabled[WHOLE_GRAPH] && missed_graphs)
            abort();
        hazards_enter(call, version(), enabled[KERNEL]);
        return;
    }
    hazards_leave(call);
    pthread_mutex_lock(&lock);
    uint64_t kernel[27] = {KERNEL,
                           0,
                           (uint64_t)(start_ns + clock_offset_ns),
                           (uint64_t)(end_ns + clock_offset_ns),
                           [5] = UINT64_C(1) << 32,
                           [6] = UINT64_C(8) << 32 | 13,
                           [11] = id << 32,
                           [13] = (uintptr_t) "_Z4spinPfi",
                           [19] = (uint64_t)(call == FAKE_GRAPH_LAUNCH) << 32};
    uint64_t graph[7] = {WHOLE_GRAPH | id << 32, kernel[2], kernel[3], 0,
                         UINT64_C(13) << 32 | CONTEXT};
    bool whole = call == FAKE_GRAPH_LAUNCH && enabled[WHOLE_GRAPH];
    if (end_ns && (whole || enabled[KERNEL])) {
        append((const uint8_t *)(whole ? graph : kernel), whole ? sizeof graph : sizeof kernel);
        buffers[buffer_count - 1].ready_ns = end_ns;
        leak();
    }
    pthread_mutex_unlock(&lock);
    fake_cupti_call(1, call, 1, (uint32_t)id, 0, 0, 0);
}

/* The saved records of calls become callbacks, on a thread for each that made them. */
static const char *replay_stem;
static int64_t replay_due_ns;
static uint32_t replay_thread, next_replay_thread;

static uint8_t launched_to[CORRELATIONS]; /* the stream's handle */

/* Tells the driver of the streams, and notes where each kernel went. */
static void learn_streams(const uint8_t *bytes, uint32_t size_bytes)
{
    uint32_t words[24] = {0};
    memcpy(words, bytes, size_bytes < sizeof words ? size_bytes : sizeof words);
    if (words[0] == STREAM_FACT)
        fake_cuda_streams[words[2] % FAKE_STREAMS] =
            (struct fake_stream){words[4] == 2, (int)words[3]};
    if (words[0] == KERNEL)
        launched_to[words[23] % CORRELATIONS] =
            (uint8_t)(words[12] == DEFAULT_STREAM ? 0 : words[12]);
}

static void call_again(const uint8_t *bytes, uint32_t size_bytes)
{
    uint32_t words[9];
    if (size_bytes < sizeof words || (bytes[0] != DRIVER && bytes[0] != RUNTIME))
        return;
    memcpy(words, bytes, sizeof words);
    if (words[7] > replay_thread && words[7] < next_replay_thread)
        next_replay_thread = words[7];
    if (words[7] != replay_thread)
        return;
    uint32_t domain = words[0] == DRIVER ? 1 : 2;
    if (words[1] == 211 || words[1] == 307)
        fake_cuda_stream = launched_to[words[8] % CORRELATIONS];
    uint32_t stream = (uint32_t)fake_cuda_stream;
    fake_cupti_call(domain, words[1], 0, words[8], stream, stream, 0);
    /* The driver's launch inside the runtime's has callbacks, though it leaves no record. */
    for (uint32_t site = 0; domain == 2 && words[1] == 211 && site < 2; site++)
        fake_cupti_call(1, 307, site, words[8], 0, 0, 0);
    fake_cupti_call(domain, words[1], 1, words[8], stream, stream, 0);
}

static void *replay_calls(void *unused)
{
    replay_read(replay_stem, 0, call_again);
    return unused;
}

static void replay(const char *stem)
{
    replay_stem = stem;
    replay_read(stem, 0, learn_streams);
    for (replay_thread = 0; replay_thread != UINT32_MAX; replay_thread = next_replay_thread) {
        pthread_t thread;
        next_replay_thread = UINT32_MAX;
        if (pthread_create(&thread, NULL, replay_calls, NULL) != 0)
            abort();
        pthread_join(thread, NULL);
    }
    int64_t last_ns = replay_read(stem, fake_cuda_now_ns() + clock_offset_ns, append);
    for (size_t i = 0; i < buffer_count; i++)
        buffers[i].ready_ns = last_ns - clock_offset_ns;
    replay_due_ns = 0;
}

/* Not CUPTI's: steps the wall clock. */
void fake_cupti_step(int seconds)
{
    pthread_mutex_lock(&lock);
    clock_offset_ns += seconds * INT64_C(1000000000);
    pthread_mutex_unlock(&lock);
}

int cuptiGetVersion(uint32_t *number)
{
    hazards_ask();
    *number = version();
    return 0;
}

int cuptiGetTimestamp(int64_t *time_ns)
{
    int64_t now_ns = fake_cuda_now_ns();
    *time_ns = now_ns + clock_offset_ns;
    while (getenv("FAKE_CUPTI_SLOW_CLOCK") && fake_cuda_now_ns() < now_ns + 50000)
        continue;
    return 0;
}

/* Like the real one, it starts CUPTI. */
int cuptiGetContextId(uintptr_t context, uint32_t *id)
{
    fake_cuda_observer = observe;
    *id = (uint32_t)context;
    return 0;
}

/* A stream's handle is its id. Those from 100 up are in another context. */
int cuptiGetStreamIdEx(uintptr_t context, uintptr_t stream, uint8_t per_thread, uint32_t *id)
{
    (void)per_thread;
    *id = stream ? (uint32_t)stream : DEFAULT_STREAM;
    return context && stream >= 100 ? INVALID : 0;
}

int cuptiSubscribe(void **handle, callback *listener)
{
    int error = subscriber ? TAKEN : (int)setting("FAKE_CUPTI_ERROR", 0);
    if (error)
        return error;
    *handle = &subscriber;
    fake_cuda_observer = observe;
    hazards_subscribe();
    subscriber = listener;
    return note("subscribe");
}

int cuptiUnsubscribe(void)
{
    subscriber = NULL;
    memset(watched, 0, sizeof watched);
    hazards_unsubscribe();
    return note("unsubscribe");
}

int cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id)
{
    if (handle && domain <= 2 && id < CALL_IDS)
        watched[domain][id] = on;
    return !on && domain == 1 && id == FAKE_SYNCHRONIZE ? note("disable-callback") : 0;
}

int cuptiEnableDomain(uint32_t on, void *handle, uint32_t domain)
{
    for (uint32_t id = 0; handle && domain <= 2 && id < CALL_IDS; id++)
        watched[domain][id] = on;
    return 0;
}

int cuptiActivityRegisterCallbacks(buffer_wanted *their_wanted, buffer_done *their_done)
{
    wanted = their_wanted;
    done = their_done;
    return note("register");
}

int cuptiActivityEnable(uint32_t kind)
{
    pthread_mutex_lock(&lock);
    enabled[kind % KINDS] = true;
    /* Once cuInit has returned, any graph may be one that it has not seen made. */
    int devices;
    missed_graphs |= kind == WHOLE_GRAPH && cuDeviceGetCount(&devices) == 0;
    /* It stands for the copy from device to device. */
    if (kind == COPY && version() < 16 && getenv("FAKE_HAZARDS"))
        abort();
    if (kind == KERNEL && getenv("FAKE_CUPTI_REPLAY"))
        replay_due_ns = fake_cuda_now_ns() + 500000000; /* well inside the window */
    pthread_mutex_unlock(&lock);
    return kind == KERNEL ? note("enable") : 0;
}

#ifndef FAKE_BEFORE_11_7
int cuptiActivityEnableAndDump(uint32_t kind)
{
    return cuptiActivityEnable(kind);
}
#endif

int cuptiActivityDisable(uint32_t kind)
{
    bool met_copy = kind == KERNEL && hazards_disable(version());
    if (met_copy)
        note("met-copy");
    pthread_mutex_lock(&lock);
    leaking |= met_copy;
    enabled[kind % KINDS] = false;
    if (kind == KERNEL && getenv("FAKE_LATE_LAUNCH"))
        late_launch_ends_ns = fake_cuda_now_ns() + 50000000;
    pthread_mutex_unlock(&lock);
    return kind == KERNEL ? note("disable") : 0;
}

/* Whether all its kernels have times. A forced flush takes the times from those still running. */
static bool is_finished(struct buffer *buffer, bool forced)
{
    bool finished = buffer->ready_ns <= fake_cuda_now_ns();
    for (size_t at = 0; at < buffer->used; at += SLOT_BYTES) {
        int64_t *record = (int64_t *)(buffer->bytes + at);
        if ((uint32_t)record[0] != KERNEL)
            continue;
        if (forced && !finished && record[3] - clock_offset_ns > fake_cuda_now_ns())
            record[2] = record[3] = 0;
        delivered = true;
        if (record[3] == 0 && !forced)
            return false;
        leaking |= record[3] == 0;
    }
    return finished;
}

/* A launch has just been given its place in a new buffer, and gets no core for a long time. */
static void take_from_a_launch(void)
{
    size_t size, most;
    wanted(&late_record, &size, &most);
    *late_record = UINT8_MAX;
    done(NULL, 0, late_record, size, 0);
}

/* It got its place only after the ordinary flush, which therefore held nothing back. */
static void cut_a_launch_off(void)
{
    uint8_t *bytes;
    size_t size, most;
    wanted(&bytes, &size, &most);
    memset(bytes, 0, SLOT_BYTES);
    *bytes = KERNEL;
    leaking = true;
    done(NULL, 0, bytes, size, SLOT_BYTES);
}

int cuptiActivityFlushAll(uint32_t forced)
{
    pthread_mutex_lock(&lock);
    if (replay_due_ns && replay_due_ns < fake_cuda_now_ns())
        replay(getenv("FAKE_CUPTI_REPLAY"));
    size_t kept = 0;
    for (size_t i = 0; i < buffer_count; i++) {
        buffers[i].closed = true;
        if (is_finished(&buffers[i], forced) || forced)
            done(NULL, 0, buffers[i].bytes, buffers[i].size, buffers[i].used);
        else
            buffers[kept++] = buffers[i];
    }
    buffer_count = kept;
    if (late_record && *late_record != UINT8_MAX)
        abort();
    const char *late = getenv("FAKE_LATE_RECORD");
    if (late && !enabled[KERNEL] && (forced != 0) == (strcmp(late, "forced") == 0))
        take_from_a_launch();
    if (forced && fake_cuda_now_ns() < late_launch_ends_ns)
        cut_a_launch_off();
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuptiActivityGetNextRecord(uint8_t *bytes, size_t used, uint8_t **record)
{
    *record = *record ? *record + SLOT_BYTES : bytes;
    return *record < bytes + used ? 0 : NO_MORE;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    static bool told;
    (void)context, (void)stream;
    *count = delivered && !told ? setting("FAKE_CUPTI_DROP", 0) : 0;
    told = delivered;
    return 0;
}

int cuptiFinalize(void)
{
    hazards_finalize();
    leaking = false;
    fake_cuda_observer = NULL;
    return note("finalize");
}
