/* A job knows only its thread and the time of its submission, so both ways go by those. */
#include "model/trace/submission.h"

#include "model/trace/hardware.h"

#define MOST_QUEUED_NS SECOND_NS

static const struct placed nowhere = {.lane = NO_ID};

/* The innermost slice of the lane that the job was submitted in; SLICE_KINDS stands for any kind.
 */
static struct placed submitted_in(const struct trace *trace, struct slice job, enum lane_kind kind,
                                  unsigned wanted)
{
    struct job_submitter submitter = hardware_submitter(trace, job);
    uint32_t thread = hardware_submitting_thread(trace, submitter);
    uint32_t id = thread == NO_ID ? NO_ID : trace->threads.items[thread].lanes[kind];
    struct placed found = nowhere;
    for (uint32_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        size_t at = row_open_from(row, submitter.time_ns);
        if (at == row_count(row))
            continue;
        struct slice slice = row_slice(row, at);
        if (slice.start_ns <= submitter.time_ns &&
            (wanted == SLICE_KINDS || trace_label(trace, slice.label)->kind == wanted))
            found = (struct placed){id, r, slice};
    }
    return found;
}

struct placed submission_element(const struct trace *trace, struct slice job)
{
    return submitted_in(trace, job, LANE_RANGES, SLICE_ELEMENT);
}

struct placed submission_origin(const struct trace *trace, struct slice job)
{
    static const enum lane_kind kinds[] = {LANE_RANGES, LANE_STATE, LANE_CPU};
    struct placed found = submission_element(trace, job);
    for (size_t i = 0; i < COUNT_OF(kinds) && found.lane == NO_ID; i++)
        found = submitted_in(trace, job, kinds[i], SLICE_KINDS);
    return found;
}

struct placed submission_first_job(const struct trace *trace, uint32_t thread, struct span span)
{
    struct placed found = nowhere;
    int64_t last_start_ns = span.to_ns + MOST_QUEUED_NS;
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        for (uint32_t r = 0; lane->kind == LANE_ENGINE && r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            size_t end = row_starting_from(row, last_start_ns);
            for (size_t i = row_starting_from(row, span.from_ns); i < end; i++) {
                struct slice job = row_slice(row, i);
                if (trace_label(trace, job.label)->kind != SLICE_JOB)
                    continue;
                struct job_submitter submitter = hardware_submitter(trace, job);
                if (submitter.time_ns < span.from_ns || submitter.time_ns >= span.to_ns ||
                    hardware_submitting_thread(trace, submitter) != thread)
                    continue;
                found = (struct placed){id, r, job};
                span.to_ns = submitter.time_ns;
                break;
            }
        }
    }
    return found;
}
