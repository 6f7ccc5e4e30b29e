/* The words of the report, which scripts rely on. */
#include "model/analysis/results/results.h"

const char *analysis_verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICTS] = {
        [VERDICT_UNKNOWN] = "unknown",         [VERDICT_SINGLE] = "single",
        [VERDICT_PARALLEL] = "parallel",       [VERDICT_PARTLY_PARALLEL] = "partly-parallel",
        [VERDICT_UNCONTENDED] = "uncontended", [VERDICT_TIME_SLICED] = "time-sliced",
        [VERDICT_SERIAL] = "serial",
    };
    return names[verdict];
}

const char *analysis_cause_name(enum cause_id id)
{
    static const char *const names[CAUSES] = {
        [CAUSE_TIME_SLICING] = "time-slicing",
        [CAUSE_SHARED_STREAM] = "shared-stream",
        [CAUSE_DEFAULT_STREAM] = "default-stream",
        [CAUSE_HOST_SYNC] = "host-sync",
        [CAUSE_IMPLICIT_SYNC] = "implicit-sync",
        [CAUSE_BLOCKING_COPY] = "blocking-copy",
        [CAUSE_EVENT_WAIT] = "event-wait",
        [CAUSE_HOST_SERIAL] = "host-serial",
        [CAUSE_GPU_FULL] = "gpu-full",
        [CAUSE_LAUNCH_BOUND] = "launch-bound",
        [CAUSE_STARVED] = "starved",
        [CAUSE_GIL] = "gil",
    };
    return names[id];
}

const char *analysis_idle_name(enum idle_reason reason)
{
    static const char *const names[IDLE_REASONS] = {
        [IDLE_COPYING] = "copying", [IDLE_QUEUED] = "queued", [IDLE_LAUNCHING] = "launching",
        [IDLE_WAITING] = "waiting", [IDLE_HOST] = "host",     [IDLE_UNKNOWN] = "unknown",
    };
    return names[reason];
}

const char *analysis_grouping_name(enum grouping grouping)
{
    static const char *const names[GROUPINGS] = {
        [GROUPED_BY_RANGE] = "range",   [GROUPED_BY_STREAM] = "stream",
        [GROUPED_BY_THREAD] = "thread", [GROUPED_BY_PROCESS] = "process",
        [GROUPED_BY_USER] = "user",     [GROUPED_BY_WAIT] = "wait",
        [GROUPED_BY_SITE] = "site",
    };
    return names[grouping];
}

const char *analysis_outlook_name(enum outlook outlook)
{
    static const char *const names[OUTLOOKS] = {
        [OUTLOOK_FRAMES] = "frames",
        [OUTLOOK_HEADROOM] = "headroom",
        [OUTLOOK_NO_HELP] = "no-help",
        [OUTLOOK_HURTS] = "hurts",
    };
    return names[outlook];
}

const char *analysis_bound_name(enum gpu_bound bound)
{
    static const char *const names[GPU_BOUNDS] = {
        [BOUND_NONE] = "none",
        [BOUND_MEMORY] = "memory",
        [BOUND_TENSOR] = "tensor",
        [BOUND_SMS] = "sms",
    };
    return names[bound];
}
