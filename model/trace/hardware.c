/* Names and finds the hardware's meters, and packs who submitted a job. */
#include "model/trace/hardware.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct counter_descriptor counter_descriptors[COUNTERS] = {
    [COUNTER_SM_ACTIVE] = {"sm_active", "SMs active"},
    [COUNTER_WARPS] = {"warps", "warps"},
    [COUNTER_TENSOR] = {"tensor", "tensor cores"},
    [COUNTER_DRAM] = {"dram", "memory bandwidth"},
};

struct counter_key {
    char text[40];
};

static struct counter_key key_of(int32_t gpu_id, enum counter counter)
{
    struct counter_key key;
    /* A precision of 0 prints nothing for GPU 0. */
    snprintf(key.text, sizeof key.text, "gpu%.0d.%s", gpu_id, counter_descriptors[counter].word);
    return key;
}

static uint32_t find_meter(const struct trace *trace, const char *key)
{
    for (uint32_t id = 0; id < trace->meters.count; id++)
        if (strcmp(trace_text(trace, trace->meters.items[id].key), key) == 0)
            return id;
    return NO_ID;
}

uint32_t hardware_counter(const struct trace *trace, int32_t gpu_id, enum counter counter)
{
    return find_meter(trace, key_of(gpu_id, counter).text);
}

uint32_t hardware_add_counter(struct trace *trace, int32_t gpu_id, enum counter counter)
{
    uint32_t id = hardware_counter(trace, gpu_id, counter);
    if (id != NO_ID || (id = trace_add_meter(trace, key_of(gpu_id, counter).text)) == NO_ID)
        return id;
    struct meter *meter = &trace->meters.items[id];
    meter->name = trace_add_text(trace, counter_descriptors[counter].name);
    meter->unit = trace_add_text(trace, "%");
    meter->divisor = COUNTER_FULL_SCALE / 100;
    meter->full_scale = COUNTER_FULL_SCALE;
    return id;
}

void hardware_swap_counters(struct trace *trace, int32_t gpu_id, int32_t other_id)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        uint32_t one = hardware_counter(trace, gpu_id, counter);
        uint32_t other = hardware_counter(trace, other_id, counter);
        if (one != NO_ID)
            trace->meters.items[one].key = trace_add_text(trace, key_of(other_id, counter).text);
        if (other != NO_ID)
            trace->meters.items[other].key = trace_add_text(trace, key_of(gpu_id, counter).text);
    }
}

bool hardware_is_counter(const struct trace *trace, uint32_t meter, int32_t *gpu_id,
                         enum counter *counter)
{
    const char *key = trace_text(trace, trace->meters.items[meter].key);
    if (strncmp(key, "gpu", strlen("gpu")) != 0)
        return false;
    *gpu_id = (int32_t)(strtol(key + strlen("gpu"), NULL, 10) & INT32_MAX);
    for (*counter = 0; *counter < COUNTERS; ++*counter)
        if (strcmp(key, key_of(*gpu_id, *counter).text) == 0)
            return true;
    return false;
}

uint32_t hardware_add_engine(struct trace *trace, const char *key, const char *name)
{
    uint32_t id = trace_add_meter(trace, key);
    if (id == NO_ID)
        return NO_ID;
    trace->meters.items[id].name = trace_add_text(trace, name);
    trace->meters.items[id].divisor = 1;
    return trace_lane(trace, LANE_ENGINE, id);
}

uint32_t hardware_residency(const struct trace *trace)
{
    uint32_t meter = find_meter(trace, HARDWARE_RESIDENCY);
    uint32_t lane = meter == NO_ID ? NO_ID : trace->meters.items[meter].lane;
    return lane != NO_ID && trace->lanes.items[lane].kind == LANE_ENGINE ? lane : NO_ID;
}

static uint32_t add_number(struct trace *trace, const char *key, int32_t number, uint32_t next)
{
    if (number == 0)
        return next;
    return trace_add_argument(
        trace,
        (struct argument){.number = number, .key = trace_add_text(trace, key), .next = next});
}

struct slice hardware_job(struct trace *trace, struct span span, const char *name,
                          struct job_submitter submitter)
{
    struct label label = {.kind = SLICE_JOB, .name = trace_add_text(trace, name)};
    label.arguments =
        add_number(trace, "pid", submitter.pid, add_number(trace, "tid", submitter.tid, 0));
    int64_t queued_us = submitter.tid ? (span.from_ns - submitter.time_ns) / US_NS : 0;
    return (struct slice){span.from_ns, span.to_ns, trace_add_label(trace, &label),
                          (uint32_t)min_ns(max_ns(queued_us, 0), UINT32_MAX)};
}

struct job_submitter hardware_submitter(const struct trace *trace, struct slice job)
{
    struct job_submitter submitter = {.time_ns = job.start_ns - job.arg * US_NS};
    for (const struct argument *argument =
             trace_argument(trace, trace_label(trace, job.label)->arguments);
         argument; argument = trace_argument(trace, argument->next)) {
        const char *key = trace_text(trace, argument->key);
        if (strcmp(key, "pid") == 0)
            submitter.pid = (int32_t)(argument->number & INT32_MAX);
        else if (strcmp(key, "tid") == 0)
            submitter.tid = (int32_t)(argument->number & INT32_MAX);
    }
    return submitter;
}

uint32_t hardware_submitting_thread(const struct trace *trace, struct job_submitter submitter)
{
    for (uint32_t id = 0; submitter.tid && id < trace->processes.count; id++) {
        const struct process *process = &trace->processes.items[id];
        if (process->pid == submitter.pid && process->life.from_ns <= submitter.time_ns &&
            submitter.time_ns <= process->life.to_ns)
            return trace_find_thread(trace, id, submitter.tid);
    }
    return NO_ID;
}
