/* One object for each path, the worst first. */
#include "tui/report/pipelines_json.h"

#include "tui/report/threads_json.h"

static void put_name(struct json *json, const char *key, const char *name)
{
    json_text(json, key, name[0] ? name : NULL);
}

static void put_path(struct json *json, const struct trace *trace, const struct pipeline *path)
{
    json_begin(json, NULL, '{');
    json_integer(json, "pid", trace->processes.items[path->process].pid);
    json_text(json, "source", path->source);
    put_name(json, "source_bin", path->bin);
    json_text(json, "sink", path->sink);
    json_text(json, "state", pipeline_state_name(path->state));
    json_real(json, "in_hz", path->in_hz);
    json_real(json, "out_hz", path->out_hz);
    json_measured(json, "frames_in", path->frames_in);
    json_measured(json, "frames_out", path->frames_out);
    json_measured(json, "dropped", path->dropped);
    put_name(json, "dropped_at", path->dropped_at);
    put_name(json, "backlog_at", path->backlog_at);
    json_measured(json, "latency_ns", path->latency_ns);
    json_measured(json, "latency_p99_ns", path->latency_p99_ns);
    json_measured(json, "part_latency_ns", path->part_latency_ns);
    put_name(json, "part_from", path->part_from);
    put_name(json, "part_to", path->part_to);
    put_name(json, "stuck_in", path->stuck_in);
    json_measured(json, "stuck_ns", path->stuck_ns);
    json_measured(json, "tid",
                  path->thread == NO_ID ? UNMEASURED : trace->threads.items[path->thread].tid);
    threads_json_site(json, "site", trace, path->site);
    put_name(json, "remark", path->remark);
    put_name(json, "sentence", path->sentence);
    json_end(json, '}');
}

void pipelines_json_put(struct json *json, const struct trace *trace,
                        const struct pipelines *pipelines)
{
    json_begin(json, "pipelines", '[');
    for (size_t i = 0; i < pipelines->count; i++)
        put_path(json, trace, &pipelines->items[i]);
    json_end(json, ']');
}
