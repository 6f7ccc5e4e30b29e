/* A culprit that is not known, or was not recorded, is null. */
#include "tui/report/stalls_json.h"

#include "model/analysis/stalls/stalls.h"
#include "model/naming/caption.h"
#include "tui/report/threads_json.h"

static void put_culprit(struct json *json, const struct trace *trace, const struct stall *stall)
{
    if (stall->culprit == NO_ID) {
        json_text(json, "culprit", NULL);
        return;
    }
    const struct thread *thread = &trace->threads.items[stall->culprit];
    char buffer[CAPTION_BYTES];
    json_begin(json, "culprit", '{');
    json_integer(json, "pid", trace->processes.items[thread->process].pid);
    json_integer(json, "tid", thread->tid);
    json_text(json, "name", caption_thread_name(trace, stall->culprit, buffer));
    threads_json_site(json, "site", trace, stall->site);
    json_end(json, '}');
}

static void put_stall(struct json *json, const struct trace *trace, const struct stall *stall)
{
    json_begin(json, NULL, '{');
    json_integer(json, "pid", trace->processes.items[stall->process].pid);
    json_measured(json, "tid",
                  stall->thread == NO_ID ? -1 : trace->threads.items[stall->thread].tid);
    json_text(json, "name", stall->name);
    json_integer(json, "at_ns", stall->span.from_ns - trace->zero_ns);
    json_integer(json, "length_ns", span_length_ns(stall->span));
    json_measured(json, "usual_ns", stall->usual_ns);
    json_bool(json, "unended", stall->unended);
    json_integer(json, "slow_frames", stall->slow_frames);
    json_text(json, "cause", stalls_cause_name(stall->cause));
    put_culprit(json, trace, stall);
    json_text(json, "brief", stall->brief);
    json_text(json, "evidence", stall->evidence);
    json_end(json, '}');
}

void stalls_json_put(struct json *json, const struct trace *trace, const struct stalls *stalls)
{
    json_begin(json, "stalls", '[');
    for (size_t i = 0; i < stalls->count; i++)
        put_stall(json, trace, &stalls->items[i]);
    json_end(json, ']');
    json_bool(json, "stalls_judged", stalls->judged);
    json_integer(json, "stalls_omitted", (int64_t)stalls->omitted);
}
