/* Half a job is lost time on each engine that it may have run on. The two DLAs number their jobs
 * alike, so a number may fit several submissions: the times then decide, or else both are lost. */
#include "capture/orin/job_join.h"

#include <stdlib.h>
#include <string.h>

#define SLACK_NS (200 * US_NS)
#define LONGEST_NS (10 * SECOND_NS) /* the driver ends a job that takes longer */
#define PATIENCE_NS SECOND_NS       /* with times whose submission is missing or in doubt */

enum {
    FIELD_ID,
    FIELD_TICKS, /* of the submission, or of the begin */
    FIELD_CLASS,
    FIELD_END = FIELD_CLASS,
};

#define SYSTEM(name)                                                                               \
    {                                                                                              \
        [JOB_SUBMIT] = {name "/job_submit", {"job_id", "hw_timestamp", "class_id"}},               \
        [JOB_TIMES] = {name "/job_timestamps", {"job_id", "begin", "end"}},                        \
    }

const struct tracepoint_spec job_join_specs[JOB_SYSTEMS][JOB_POINTS] = {
    [JOBS_TEGRA] = SYSTEM("tegra"),
    [JOBS_DLA] = SYSTEM("nvdla_ftrace"),
    [JOBS_PVA] = SYSTEM("tegra_pva"),
};

/* The JPEG engines give no times. */
static const struct {
    enum job_system system;
    uint32_t class;
    enum orin_engine engine;
} classes[] = {
    {JOBS_TEGRA, 0xf0, ENGINE_DECODER}, {JOBS_TEGRA, 0xf5, ENGINE_DECODER1},
    {JOBS_TEGRA, 0x21, ENGINE_ENCODER}, {JOBS_TEGRA, 0x22, ENGINE_ENCODER1},
    {JOBS_TEGRA, 0x5d, ENGINE_VIC},     {JOBS_TEGRA, 0xf8, ENGINE_OFA},
    {JOBS_DLA, 0xf3, ENGINE_DLA},       {JOBS_DLA, 0xf4, ENGINE_DLA1},
    {JOBS_PVA, 0xf1, ENGINE_PVA},
};

struct job_record {
    enum job_system system;
    enum job_point point;
    uint32_t id;
    uint32_t engines; /* a submission's, if it has a lane; for times, all of the system's */
    int32_t pid, tid;
    int64_t time_ns;
    uint64_t ticks[2];
    /* The engine's begin and end. For a submission, its time and the latest that it may end. */
    struct span span;
    bool doubted; /* it makes no job */
};

static uint32_t engines_of(enum job_system system, bool any_class, int64_t class)
{
    uint32_t engines = 0;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i].system == system && (any_class || classes[i].class == class))
            engines |= 1U << classes[i].engine;
    return engines;
}

void job_join_take(struct job_join *join, const struct perf_record *record)
{
    for (enum job_system system = 0; system < JOB_SYSTEMS; system++) {
        for (enum job_point point = 0; point < JOB_POINTS; point++) {
            const struct tracepoint *layout = &join->points[system][point];
            const void *data = record->sample->data;
            if (!tracepoint_matches(layout, data, record->sample->size_bytes))
                continue;
            struct job_record half = {
                .system = system,
                .point = point,
                .id = (uint32_t)tracepoint_value(layout, FIELD_ID, data),
                .engines = engines_of(system, point == JOB_TIMES,
                                      tracepoint_value(layout, FIELD_CLASS, data)),
                .pid = record->pid > 0 ? record->pid : 0,
                .tid = record->tid > 0 ? record->tid : 0,
                .time_ns = record->time_ns,
                .ticks = {(uint64_t)tracepoint_value(layout, FIELD_TICKS, data),
                          (uint64_t)tracepoint_value(layout, FIELD_END, data)},
            };
            join->records++;
            (void)ARRAY_PUSH(join->fresh, half);
        }
    }
}

static struct job_record take_out(job_records *list, size_t index)
{
    struct job_record record = list->items[index];
    memmove(list->items + index, list->items + index + 1, (--list->count - index) * sizeof record);
    return record;
}

static void lose(uint32_t engines, struct span span, uint32_t count, engine_events *seen)
{
    if (engines)
        (void)ARRAY_PUSH(*seen, engine_event_lost(engines, span, count));
}

/* One that no later job has overtaken may only be running still. */
static void drop_submission(struct job_join *join, size_t index, int64_t time_ns, bool last,
                            engine_events *seen)
{
    struct job_record submission = take_out(&join->submitted, index);
    lose(submission.engines, span_clip(submission.span, (struct span){TIME_MIN, time_ns}),
         !last || submission.span.to_ns != TIME_MAX, seen);
}

static bool fits(const struct job_record *submission, const struct job_record *times)
{
    return submission->system == times->system && submission->id == times->id &&
           submission->span.from_ns <=
               SLACK_NS + (times->doubted ? times->time_ns : times->span.from_ns);
}

/* The jobs of a `tegra` engine run in order, so any earlier one has ended too. */
static void finish(struct job_join *join, size_t index, const struct job_record *times,
                   engine_events *seen)
{
    struct job_record submission = take_out(&join->submitted, index);
    for (struct job_record *earlier = join->submitted.items;
         times->system == JOBS_TEGRA && earlier < join->submitted.items + index; earlier++)
        if (earlier->engines == submission.engines)
            earlier->span.to_ns = min_ns(earlier->span.to_ns, times->span.to_ns);
    struct engine_event job = {.kind = SLICE_JOB,
                               .engines = submission.engines,
                               .span = times->span,
                               .submitted_ns = submission.span.from_ns,
                               .pid = submission.pid,
                               .tid = submission.tid};
    if (times->doubted || submission.doubted)
        lose(job.engines, (struct span){job.submitted_ns, times->time_ns}, 1, seen);
    else if (job.engines)
        (void)ARRAY_PUSH(*seen, job);
}

/* False while it is worth waiting for more records, unless it is `forced`. */
static bool resolve(struct job_join *join, struct job_record *times, bool forced,
                    engine_events *seen)
{
    size_t count = 0, first = 0;
    uint32_t engines = 0;
    for (size_t i = join->submitted.count; i-- > 0;) {
        if (fits(&join->submitted.items[i], times)) {
            first = i;
            count++;
            engines |= join->submitted.items[i].engines;
        }
    }
    if (count != 1 && !forced)
        return false;
    if (count == 0) { /* at first, of a job that was submitted before the recording */
        lose(times->engines, times->span, times->time_ns - join->began_ns > PATIENCE_NS, seen);
        return true;
    }
    for (size_t i = first; count > 1 && i < join->submitted.count; i++)
        join->submitted.items[i].doubted |= fits(&join->submitted.items[i], times);
    if (count > 1)
        lose(engines & ~join->submitted.items[first].engines, times->span, 1, seen);
    finish(join, first, times, seen);
    return true;
}

static void resolve_waiting(struct job_join *join, int64_t forced_before_ns, engine_events *seen)
{
    for (int pass = 0; pass < 2; pass++) {
        size_t kept = 0;
        for (size_t i = 0; i < join->timed.count; i++) {
            struct job_record *times = &join->timed.items[i];
            if (!resolve(join, times, pass > 0 && times->time_ns < forced_before_ns, seen))
                join->timed.items[kept++] = *times;
        }
        join->timed.count = kept;
    }
}

static bool is_near(int64_t time_ns, const struct job_record *record)
{
    return time_ns >= record->time_ns - LONGEST_NS && time_ns <= record->time_ns + SLACK_NS;
}

/* The record itself comes after the engine was given the job, and so often after its begin. */
static void add_submission(struct job_join *join, struct job_record submission,
                           const struct timer_map *map, engine_events *seen)
{
    int64_t time_ns = timer_map_time_ns(map, submission.ticks[0]);
    submission.doubted = !is_near(time_ns, &submission);
    submission.span = (struct span){submission.doubted ? submission.time_ns : time_ns, TIME_MAX};
    join->impossible += submission.doubted;
    for (size_t i = join->submitted.count; i-- > 0;) {
        const struct job_record *old = &join->submitted.items[i];
        if (old->system == submission.system && old->id == submission.id &&
            old->engines == submission.engines)
            drop_submission(join, i, submission.time_ns, false, seen);
    }
    if (join->submitted.count == JOBS_WAITING_MOST)
        drop_submission(join, 0, submission.time_ns, false, seen);
    if (!ARRAY_PUSH(join->submitted, submission))
        lose(submission.engines, (struct span){submission.span.from_ns, submission.time_ns}, 1,
             seen);
}

static void add_times(struct job_join *join, struct job_record times, const struct timer_map *map,
                      engine_events *seen)
{
    times.span = (struct span){timer_map_time_ns(map, times.ticks[0]),
                               timer_map_time_ns(map, times.ticks[1])};
    times.doubted = times.span.from_ns > times.span.to_ns || !is_near(times.span.to_ns, &times) ||
                    span_length_ns(times.span) > LONGEST_NS;
    if (times.doubted)
        times.span = (struct span){times.time_ns - SLACK_NS, times.time_ns};
    join->impossible += times.doubted;
    if (!resolve(join, &times, join->timed.count == JOBS_WAITING_MOST, seen) &&
        !ARRAY_PUSH(join->timed, times))
        resolve(join, &times, true, seen);
}

static int compare_times(const void *a, const void *b)
{
    const struct job_record *first = a, *second = b;
    return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

/* A record from after `time_ns` waits: an earlier one may be in a ring that had been read by then.
 */
void job_join_reach(struct job_join *join, const struct timer_map *map, int64_t time_ns, bool last,
                    engine_events *seen)
{
    size_t kept = 0;
    if (join->fresh.count > 1)
        qsort(join->fresh.items, join->fresh.count, sizeof *join->fresh.items, compare_times);
    for (size_t i = 0; i < join->fresh.count; i++) {
        struct job_record record = join->fresh.items[i];
        if (!last && record.time_ns > time_ns && record.time_ns < time_ns + PATIENCE_NS)
            join->fresh.items[kept++] = record;
        else if (record.point == JOB_SUBMIT)
            add_submission(join, record, map, seen);
        else
            add_times(join, record, map, seen);
    }
    join->fresh.count = kept;
    resolve_waiting(join, last ? TIME_MAX : time_ns - PATIENCE_NS, seen);
    while (join->submitted.count &&
           (last || join->submitted.items[0].time_ns < time_ns - LONGEST_NS))
        drop_submission(join, 0, time_ns, last, seen);
}

void job_join_release(struct job_join *join)
{
    free(join->fresh.items);
    free(join->submitted.items);
    free(join->timed.items);
}
