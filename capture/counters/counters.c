/* The first helper takes the machine's only GPU. Where there are several, it takes none, and each
 * that the trace shows at work gets one: the others may be somebody else's to measure. */
#include "capture/counters/counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/counters/counter_link.h"
#include "capture/counters/counter_needs.h"
#include "capture/counters/counter_slices.h"
#include "model/base/clock.h"
#include "model/base/units.h"

/* How long a helper may take to let go of the hardware. */
#define CLOSE_NS (2 * SECOND_NS)

enum {
    GPUS_MOST = 8,
    /* Helpers in a row that broke before they gave a sample. */
    RESTARTS_MOST = 3,
    WARNED_ONE_IN = 100, /* a smaller loss changes no figure */
};

struct counted_gpu {
    struct counter_link link;
    struct counter_slices slices;
    char uuid[TEXT_UUID_BYTES];
    unsigned restarts;
    int64_t busy_until_ns; /* when to stop waiting for the hardware; or 0 */
};

struct counters {
    struct trace *trace;
    char cupti[PATH_MAX];
    struct counted_gpu gpus[GPUS_MOST];
    size_t count;
    struct error failure; /* not yet in the trace; or "" */
    bool polled, several, closing;
    uint64_t noted_lost;
};

static void start_helper(struct counters *counters, struct counted_gpu *gpu)
{
    if (counter_needs_memory(&counters->failure))
        counter_link_open(&gpu->link, counters->cupti, gpu->uuid, &counters->failure);
}

static void add_gpu(struct counters *counters, const char *uuid)
{
    struct counted_gpu *gpu = &counters->gpus[counters->count++];
    *gpu = (struct counted_gpu){
        .slices = {.trace = counters->trace, .end_ns = TIME_MAX, .whole_ns = TIME_MIN}};
    snprintf(gpu->uuid, sizeof gpu->uuid, "%s", uuid);
    start_helper(counters, gpu);
}

struct counters *counters_open(struct trace *trace, const char *cupti, int32_t pid)
{
    struct counters *counters = calloc(1, sizeof *counters);
    if (!counters)
        return NULL;
    counters->trace = trace;
    /* An earlier try's failure is no news now. */
    for (size_t i = 0; i < trace->notes.count; i++)
        if (strcmp(trace_text(trace, trace->notes.items[i].id), "no-counters") == 0)
            trace->notes.items[i].level = NOTE_INFO;
    if (counter_needs_cupti(cupti, pid, counters->cupti, &counters->failure))
        add_gpu(counters, "");
    return counters;
}

static void note_refused(struct counters *counters, const struct counted_gpu *gpu, bool integrated)
{
    struct trace *trace = counters->trace;
    char names[128] = "";
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        if (gpu->slices.counters >> counter & 1)
            continue;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                 counter_descriptors[counter].name);
    }
    if (names[0])
        trace_add_note(
            trace, NOTE_WARNING, "counters-refused", NO_ID,
            "no counter for %s: this CUPTI refuses the metric on this GPU. %s", names,
            integrated && !(gpu->slices.counters >> COUNTER_DRAM & 1)
                ? "On a Jetson, memory bandwidth needs CUPTI 13, which came with JetPack "
                  "7; until then see the meter memory.load"
                : "Name a newer libcupti with --cupti FILE");
}

/* A GPU's number in the trace is settled only once a process or NVML has told of it. */
static void follow_number(struct counted_gpu *gpu, struct trace *trace)
{
    for (size_t i = 0; i < trace->gpus.count; i++) {
        int32_t id = trace->gpus.items[i].id;
        if (id == gpu->slices.gpu_id ||
            strcmp(trace_text(trace, trace->gpus.items[i].uuid), gpu->uuid) != 0)
            continue;
        if (gpu->slices.whole_ns != TIME_MIN)
            hardware_swap_counters(trace, gpu->slices.gpu_id, id);
        gpu->slices.gpu_id = id;
    }
}

static void take_start(struct counters *counters, struct counted_gpu *gpu,
                       const struct counter_start *start)
{
    snprintf(gpu->uuid, sizeof gpu->uuid, "%.*s", TEXT_UUID_BYTES - 1, start->uuid);
    if (gpu->slices.whole_ns == TIME_MIN)
        gpu->slices.gpu_id = start->gpu_id;
    gpu->slices.counters = start->counters;
    gpu->busy_until_ns = 0;
    follow_number(gpu, counters->trace);
    note_refused(counters, gpu, start->integrated);
}

/* The holder may be the helper of a dstop that has just been killed. */
static bool worth_waiting(const struct counters *counters, struct counted_gpu *gpu)
{
    if (gpu->busy_until_ns == 0)
        gpu->busy_until_ns = clock_now_ns() + CLOSE_NS;
    return !counters->closing && clock_now_ns() < gpu->busy_until_ns;
}

static void take_message(struct counters *counters, struct counted_gpu *gpu,
                         struct counter_message *message)
{
    switch (message->news) {
    case COUNTERS_STARTED:
        take_start(counters, gpu, &message->started);
        break;
    case COUNTERS_SAMPLES:
        gpu->restarts = 0;
        counter_slices_add(&gpu->slices, message->samples,
                           message->count < COUNTER_BATCH ? message->count : COUNTER_BATCH);
        break;
    case COUNTERS_SEVERAL:
        counters->several = true;
        break;
    case COUNTERS_BROKEN:
        if (++gpu->restarts > RESTARTS_MOST)
            error_set(&counters->failure,
                      "the hardware's buffer keeps overflowing, as their helper "
                      "process gets too little of a core. Try again under "
                      "sudo nice -n -5");
        else if (!counters->closing)
            start_helper(counters, gpu);
        break;
    case COUNTERS_BUSY:
    case COUNTERS_FAILED:
        message->failure.text[sizeof message->failure.text - 1] = '\0';
        if (message->news == COUNTERS_BUSY && worth_waiting(counters, gpu))
            start_helper(counters, gpu);
        else
            counters->failure = message->failure;
        break;
    }
}

bool counters_ready(struct counters *counters)
{
    struct counter_message message;
    struct counted_gpu *first = counters ? counters->gpus : NULL;
    if (first && !first->slices.counters && counter_link_hear(&first->link, 0, &message))
        take_message(counters, first, &message);
    return !first || first->link.pid == 0 || first->slices.counters;
}

static bool is_sampled(const struct counters *counters, const char *uuid)
{
    for (size_t i = 0; i < counters->count; i++)
        if (strcmp(counters->gpus[i].uuid, uuid) == 0)
            return true;
    return false;
}

static void add_working_gpus(struct counters *counters)
{
    const struct trace *trace = counters->trace;
    for (size_t i = 0; i < trace->streams.count && counters->count < GPUS_MOST; i++) {
        const struct stream *stream = &trace->streams.items[i];
        if (stream->lane == NO_ID || stream->gpu == NO_ID)
            continue;
        const char *uuid = trace_text(trace, trace->gpus.items[stream->gpu].uuid);
        if (!is_sampled(counters, uuid))
            add_gpu(counters, uuid);
    }
}

static void write_notes(struct counters *counters)
{
    uint64_t taken = 0, lost = 0;
    for (size_t i = 0; i < counters->count; i++) {
        taken += counters->gpus[i].slices.taken;
        lost += counters->gpus[i].slices.lost;
    }
    if (counters->failure.text[0])
        trace_add_note(counters->trace, NOTE_WARNING, "no-counters", NO_ID, "%s: %s",
                       taken ? "the hardware counters stopped" : "no hardware counters",
                       counters->failure.text);
    counters->failure.text[0] = '\0';
    if (lost == counters->noted_lost ||
        (!counters->closing && !trace_recount_due(counters->noted_lost, lost)))
        return;
    counters->noted_lost = lost;
    trace_add_note(counters->trace, lost > taken / WARNED_ONE_IN ? NOTE_WARNING : NOTE_INFO,
                   "counters-lost", NO_ID,
                   "%s of the hardware counters' samples were lost, because dstop fell behind or "
                   "the clock was set. Give it a free core, or run it under sudo nice -n -5",
                   units_time((int64_t)lost * COUNTER_PERIOD_NS).text);
}

void counters_poll(struct counters *counters, int64_t zero_ns)
{
    if (!counters)
        return;
    counters->polled = true;
    if (counters->several)
        add_working_gpus(counters);
    for (size_t i = 0; i < counters->count; i++) {
        struct counted_gpu *gpu = &counters->gpus[i];
        gpu->slices.zero_ns = zero_ns;
        follow_number(gpu, counters->trace);
        for (struct counter_message message; counter_link_hear(&gpu->link, 0, &message);)
            take_message(counters, gpu, &message);
    }
    write_notes(counters);
}

bool counters_working(const struct counters *counters)
{
    for (size_t i = 0; counters && i < counters->count; i++)
        if (counters->gpus[i].link.pid)
            return true;
    return counters && counters->several && counters->count == 1;
}

static void take_the_rest(struct counters *counters)
{
    int64_t until_ns = clock_now_ns() + CLOSE_NS;
    counters->closing = true;
    for (size_t i = 0; i < counters->count; i++) {
        struct counted_gpu *gpu = &counters->gpus[i];
        bool sampling = gpu->link.pid != 0;
        struct counter_message message;
        gpu->slices.end_ns = counters->trace->window.to_ns;
        for (int64_t now_ns; gpu->link.pid && (now_ns = clock_now_ns()) < until_ns;)
            if (counter_link_hear(&gpu->link, until_ns - now_ns, &message))
                take_message(counters, gpu, &message);
        if (sampling)
            counter_slices_lose_until(&gpu->slices, gpu->slices.end_ns);
        if (sampling && gpu->slices.taken == 0 && !counters->failure.text[0] && !counters->several)
            error_set(&counters->failure, "no sample had come when the window closed. Record for "
                                          "longer");
    }
    if (counters->several && counters->count == 1)
        error_set(&counters->failure,
                  "there are several GPUs, and no kernel showed which is the pipeline's. Name one, "
                  "as in: CUDA_VISIBLE_DEVICES=0 dstop ...");
    write_notes(counters);
}

void counters_close(struct counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < counters->count; i++)
        counter_link_finish(&counters->gpus[i].link);
    if (counters->polled)
        take_the_rest(counters);
    for (size_t i = 0; i < counters->count; i++)
        counter_link_close(&counters->gpus[i].link);
    free(counters);
}
