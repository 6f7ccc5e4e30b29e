/* A sampler thread finds and reads the gauges, and leaves the results under a lock that is never
 * held across a read. So a meter that hangs cannot hold up the caller, not even at the close: then
 * the sampler is left to free what they share. */
#include "capture/meters/meters.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/meters/process_memory.h"
#include "capture/meters/sharing.h"
#include "capture/meters/sysfs.h"
#include "capture/process/own_thread.h"
#include "capture/process/thrift.h"
#include "model/base/clock.h"

#define FIRST_GPU_USERS_NS (300 * MS_NS)
#define GPU_USERS_NS (2 * SECOND_NS)
#define RETRY_NS SECOND_NS
#define CLOSE_NS (500 * MS_NS)

enum {
    SAMPLES_MOST = 1 << 16
};

struct gauge_sample {
    struct span span;
    uint32_t gauge;
    int32_t value;
};

struct schedule {
    int64_t read_ns, due_ns;
    bool works; /* it has been read at least once */
};

struct meters {
    struct trace *trace;
    int64_t zero_ns;
    uint32_t label, first_meter;     /* the latter is NO_ID until the meters are in the trace */
    int64_t resident_ns, on_gpus_ns; /* when the processes' memory was last read */
    pthread_t sampler;
    bool started;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    bool stopping, finished, abandoned, gpu_users_is_new;
    gauge_list found; /* a copy of the gauges, as they were at their first reading */
    ARRAY(struct gauge_sample) samples;
    struct gpu_users gpu_users; /* written by the sampler only */
};

struct nvml *meters_find(gauge_list *gauges)
{
    struct error error;
    int32_t value;
    sysfs_find(gauges);
    struct gauge *load =
        gauges->count && strcmp(gauges->items[0].key, "gpu.load") == 0 ? &gauges->items[0] : NULL;
    /* Where sysfs has the GPU's load, NVML has nothing to add. */
    bool wanted = !load || !load->read;
    struct nvml *nvml = wanted ? nvml_open(&error) : NULL;
    if (nvml) {
        nvml_find(nvml, gauges);
    } else if (!load) {
        struct gauge missing = {.key = "gpu.load", .name = "GPU load", .unit = "%", .divisor = 1};
        snprintf(missing.absent, sizeof missing.absent, "%.400s", error.text);
        (void)ARRAY_PUSH(*gauges, missing);
    }
    for (size_t i = 0; i < gauges->count; i++)
        if (gauges->items[i].read && gauges->items[i].read(&gauges->items[i], &value))
            gauges->items[i].absent[0] = '\0';
    return nvml;
}

static void release(struct meters *meters)
{
    pthread_mutex_destroy(&meters->lock);
    pthread_cond_destroy(&meters->wake);
    sharing_release(&meters->gpu_users);
    free(meters->found.items);
    free(meters->samples.items);
    free(meters);
}

static struct timespec to_timespec(int64_t time_ns)
{
    return (struct timespec){time_ns / SECOND_NS, time_ns % SECOND_NS};
}

/* A reading stands for the time since the one before, unless that was long ago. */
static void sample(struct meters *meters, struct gauge *gauge, uint32_t index,
                   struct schedule *schedule)
{
    struct gauge_sample sample = {.gauge = index};
    bool read = gauge->read(gauge, &sample.value);
    int64_t now_ns = clock_now_ns();
    sample.span = (struct span){max_ns(schedule->read_ns, now_ns - 3 * gauge->period_ns), now_ns};
    schedule->works |= read || !gauge->absent[0];
    schedule->read_ns = now_ns;
    schedule->due_ns = now_ns - now_ns % gauge->period_ns + gauge->period_ns;
    if (!schedule->works)
        schedule->due_ns = now_ns + RETRY_NS;
    pthread_mutex_lock(&meters->lock);
    if (read && meters->samples.count < SAMPLES_MOST)
        (void)ARRAY_PUSH(meters->samples, sample);
    pthread_mutex_unlock(&meters->lock);
}

static void take_gpu_users(struct meters *meters, const struct nvml *nvml)
{
    struct gpu_users gpu_users = {0};
    sharing_count(&gpu_users, &meters->gpu_users, nvml);
    pthread_mutex_lock(&meters->lock);
    sharing_release(&meters->gpu_users);
    meters->gpu_users = gpu_users;
    meters->gpu_users_is_new = true;
    pthread_mutex_unlock(&meters->lock);
}

/* False once it is time to stop. */
static bool sleep_until(struct meters *meters, int64_t time_ns)
{
    struct timespec until = to_timespec(time_ns);
    pthread_mutex_lock(&meters->lock);
    while (!meters->stopping && pthread_cond_timedwait(&meters->wake, &meters->lock, &until) == 0)
        continue;
    bool stopping = meters->stopping;
    pthread_mutex_unlock(&meters->lock);
    return !stopping;
}

static void sample_until_stopped(struct meters *meters, gauge_list *gauges, const struct nvml *nvml,
                                 struct schedule *schedules)
{
    int64_t next_ns = clock_now_ns(), gpu_users_ns = next_ns, gpu_users_gap_ns = FIRST_GPU_USERS_NS;
    for (size_t i = 0; i < gauges->count; i++)
        schedules[i] = (struct schedule){next_ns, next_ns + GAUGE_FAST_NS / 2, false};
    while (sleep_until(meters, next_ns)) {
        if (clock_now_ns() >= gpu_users_ns) {
            take_gpu_users(meters, nvml);
            gpu_users_ns = clock_now_ns() + gpu_users_gap_ns;
            gpu_users_gap_ns = min_ns(2 * gpu_users_gap_ns, thrift_stretch_ns(GPU_USERS_NS));
        }
        next_ns = gpu_users_ns;
        for (uint32_t i = 0; i < gauges->count; i++) {
            if (!gauges->items[i].read)
                continue;
            if (clock_now_ns() >= schedules[i].due_ns)
                sample(meters, &gauges->items[i], i, &schedules[i]);
            next_ns = min_ns(next_ns, schedules[i].due_ns);
        }
    }
}

static void *run_sampler(void *context)
{
    struct meters *meters = context;
    gauge_list gauges = {0};
    struct nvml *nvml = meters_find(&gauges);
    struct schedule *schedules = calloc(gauges.count + 1, sizeof *schedules);
    pthread_mutex_lock(&meters->lock);
    bool ready = schedules && gauges.count && ARRAY_RESERVE(meters->found, gauges.count);
    for (size_t i = 0; ready && i < gauges.count; i++)
        meters->found.items[meters->found.count++] = gauges.items[i];
    pthread_mutex_unlock(&meters->lock);
    if (ready)
        sample_until_stopped(meters, &gauges, nvml, schedules);
    nvml_close(nvml);
    free(schedules);
    free(gauges.items);
    pthread_mutex_lock(&meters->lock);
    bool abandoned = meters->abandoned;
    meters->finished = true;
    pthread_cond_broadcast(&meters->wake);
    pthread_mutex_unlock(&meters->lock);
    if (abandoned)
        release(meters);
    return NULL;
}

struct meters *meters_open(struct trace *trace, int64_t zero_ns)
{
    struct meters *meters = calloc(1, sizeof *meters);
    if (!meters)
        return NULL;
    *meters = (struct meters){.trace = trace, .zero_ns = zero_ns, .first_meter = NO_ID};
    meters->resident_ns = meters->on_gpus_ns = clock_now_ns() - zero_ns;
    meters->label = trace_add_label(trace, &(struct label){.kind = SLICE_SAMPLE});
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&meters->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&meters->lock, NULL);
    meters->started = own_thread_start(&meters->sampler, run_sampler, meters) == 0;
    if (!meters->started)
        trace_add_note(trace, NOTE_INFO, "no-meters", NO_ID,
                       "no meters: a thread could not be started. Raise ulimit -u");
    return meters;
}

static void add_meters(struct meters *meters)
{
    struct trace *trace = meters->trace;
    if (!ARRAY_RESERVE(trace->meters, trace->meters.count + meters->found.count))
        return;
    meters->first_meter = (uint32_t)trace->meters.count;
    for (size_t i = 0; i < meters->found.count; i++) {
        const struct gauge *gauge = &meters->found.items[i];
        struct meter *meter = &trace->meters.items[trace_add_meter(trace, gauge->key)];
        meter->name = trace_add_text(trace, gauge->name);
        meter->unit = trace_add_text(trace, gauge->unit);
        meter->divisor = gauge->divisor;
        meter->full_scale = gauge->full_scale;
        meter->absent = trace_add_text(trace, gauge->absent);
    }
}

static void add_sample(struct meters *meters, const struct gauge_sample *sample)
{
    uint32_t meter = meters->first_meter + sample->gauge;
    meters->trace->meters.items[meter].absent = 0;
    trace_add_slice(meters->trace, trace_lane(meters->trace, LANE_METER, meter),
                    (struct slice){sample->span.from_ns - meters->zero_ns,
                                   sample->span.to_ns - meters->zero_ns, meters->label,
                                   (uint32_t)sample->value});
}

/* The time that a reading stands for, as in `sample`. */
static struct span since(const struct meters *meters, int64_t *read_ns, int64_t period_ns)
{
    int64_t now_ns = clock_now_ns() - meters->zero_ns;
    struct span span = {max_ns(*read_ns, now_ns - 3 * period_ns), now_ns};
    *read_ns = now_ns;
    return span;
}

/* These meters come and go, so they must stand after the board's, which are known by index. */
static void add_processes(struct meters *meters)
{
    if (meters->first_meter == NO_ID)
        return;
    if (meters->stopping || clock_now_ns() - meters->zero_ns >= meters->resident_ns + GAUGE_SLOW_NS)
        process_memory_resident(meters->trace, meters->label,
                                since(meters, &meters->resident_ns, GAUGE_SLOW_NS));
    if (meters->gpu_users_is_new)
        process_memory_on_gpus(meters->trace, meters->label,
                               since(meters, &meters->on_gpus_ns, thrift_stretch_ns(GPU_USERS_NS)),
                               &meters->gpu_users);
}

static void collect(struct meters *meters)
{
    if (meters->first_meter == NO_ID && meters->found.count > 0)
        add_meters(meters);
    for (size_t i = 0; meters->first_meter != NO_ID && i < meters->samples.count; i++)
        add_sample(meters, &meters->samples.items[i]);
    meters->samples.count = 0;
    add_processes(meters);
    sharing_number_gpus(&meters->gpu_users, meters->trace);
    if (meters->gpu_users_is_new || meters->stopping)
        sharing_warn(&meters->gpu_users, meters->trace);
    meters->gpu_users_is_new = false;
}

void meters_poll(struct meters *meters)
{
    if (!meters)
        return;
    pthread_mutex_lock(&meters->lock);
    collect(meters);
    pthread_mutex_unlock(&meters->lock);
}

void meters_close(struct meters *meters)
{
    if (!meters)
        return;
    struct timespec until = to_timespec(clock_now_ns() + CLOSE_NS);
    pthread_t sampler = meters->sampler;
    pthread_mutex_lock(&meters->lock);
    meters->stopping = true;
    pthread_cond_broadcast(&meters->wake);
    while (meters->started && !meters->finished &&
           pthread_cond_timedwait(&meters->wake, &meters->lock, &until) == 0)
        continue;
    collect(meters);
    if (meters->started && meters->found.count == 0)
        trace_add_note(meters->trace, NOTE_INFO, "no-meters", NO_ID,
                       "no meters: the driver had not answered when the recording ended");
    bool abandoned = meters->abandoned = meters->started && !meters->finished;
    pthread_mutex_unlock(&meters->lock);
    if (abandoned) {
        pthread_detach(sampler);
        return;
    }
    if (meters->started)
        pthread_join(sampler, NULL);
    release(meters);
}
