/* What was not recorded of a thread is null, never an empty list. */
#include "tui/report/threads_json.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"
#include "model/trace/correlation.h"

static void put_site_fields(struct json *json, const struct trace *trace, uint32_t site)
{
    const struct stack_frame *frame = trace_frame(trace, site);
    json_text(json, "function", frame->function ? sites_plain_function(trace, site).text : NULL);
    json_text(json, "file", frame->file ? trace_text(trace, frame->file) : NULL);
    json_measured(json, "line", frame->line ? (int64_t)frame->line : -1);
}

void threads_json_site(struct json *json, const char *key, const struct trace *trace, uint32_t site)
{
    if (site == 0) {
        json_text(json, key, NULL);
        return;
    }
    json_begin_flat(json, key, '{');
    put_site_fields(json, trace, site);
    json_end(json, '}');
}

static void put_states(struct json *json, const struct trace *trace, uint32_t thread,
                       struct span span)
{
    int64_t time_ns[RUN_STATES];
    if (!states_sum(trace, thread, span, time_ns)) {
        json_text(json, "states", NULL);
        return;
    }
    json_begin_flat(json, "states", '{');
    for (enum run_state state = 0; state < RUN_STATES; state++) {
        char key[32];
        snprintf(key, sizeof key, "%s_ns", states_name(state));
        json_integer(json, key, time_ns[state]);
    }
    json_end(json, '}');
}

static void put_sites(struct json *json, const struct trace *trace, const site_times *sites)
{
    json_begin(json, "sites", '[');
    for (size_t i = 0; i < sites->count; i++) {
        json_begin_flat(json, NULL, '{');
        put_site_fields(json, trace, sites->items[i].site);
        json_integer(json, "ns", sites->items[i].time_ns);
        json_end(json, '}');
    }
    json_end(json, ']');
}

void threads_json_put(struct json *json, const struct trace *trace, uint32_t process,
                      struct span span)
{
    site_times sites = {0};
    json_begin(json, "threads", '[');
    for (uint32_t id = trace_first_thread(trace, process); id != NO_ID;
         id = trace->threads.items[id].next) {
        const struct thread *thread = &trace->threads.items[id];
        if (states_is_dstops(trace, id))
            continue;
        bool sampled = trace_thread_row(trace, id, LANE_STACKS) &&
                       samples_sites(trace, id, span, &sites) && sites.count > 0;
        (sampled ? json_begin : json_begin_flat)(json, NULL, '{');
        json_integer(json, "tid", thread->tid);
        json_text(json, "name", trace_text(trace, thread->name));
        json_measured(json, "cpu_ns", correlation_cpu_ns(trace, id, span));
        put_states(json, trace, id, span);
        if (sampled)
            put_sites(json, trace, &sites);
        else
            json_text(json, "sites", NULL);
        json_end(json, '}');
    }
    json_end(json, ']');
    free(sites.items);
}
