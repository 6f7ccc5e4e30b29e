/* The report for scripts. Its fields are promises, listed in docs/report.md: add, never rename. */
#include "tui/report/report_json.h"

#include "model/analysis/verdict/counts.h"
#include "tui/report/answer_text.h"
#include "tui/report/hardware_json.h"
#include "tui/report/memory_use.h"
#include "tui/report/pipelines_json.h"
#include "tui/report/print_json.h"
#include "tui/report/stalls_json.h"
#include "tui/report/threads_json.h"

enum {
    FORMAT = 1
};

static void put_pid(struct json *json, const struct trace *trace, uint32_t process)
{
    if (process == NO_ID)
        json_text(json, "pid", NULL);
    else
        json_integer(json, "pid", trace->processes.items[process].pid);
}

static void put_known_text(struct json *json, const char *key, const struct trace *trace,
                           uint32_t id)
{
    json_text(json, key, id ? trace_text(trace, id) : NULL);
}

static void put_warnings(struct json *json, const struct report *report)
{
    json_begin(json, "warnings", '[');
    for (size_t i = 0; i < report->analysis->warnings.count; i++) {
        const struct warning *warning = &report->analysis->warnings.items[i];
        json_begin_flat(json, NULL, '{');
        json_text(json, "id", warning->id);
        put_pid(json, report->trace, warning->process);
        json_text(json, "text", warning->text);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void put_process(struct json *json, const struct trace *trace, uint32_t process,
                        struct span span)
{
    struct counts counts = counts_of(trace, process, span);
    json_begin(json, NULL, '{');
    put_pid(json, trace, process);
    json_text(json, "name", trace_text(trace, trace->processes.items[process].name));
    json_measured(json, "kernels", counts.kernels);
    json_measured(json, "ranges", counts.ranges);
    memory_use_process_json(json, trace, process, span);
    threads_json_put(json, trace, process, span);
    json_end(json, '}');
}

static void put_models(struct json *json, const struct trace *trace, const struct gpu_result *gpu)
{
    json_begin(json, "models", '[');
    for (size_t i = 0; i < gpu->models.count; i++) {
        const struct model *model = &gpu->models.items[i];
        json_begin_flat(json, NULL, '{');
        json_text(json, "name", model->name);
        put_pid(json, trace, model->process);
        json_begin(json, "streams", '[');
        for (size_t s = 0; s < model->streams.count; s++)
            json_integer(json, NULL, trace->streams.items[model->streams.items[s]].number);
        json_end(json, ']');
        json_integer(json, "busy_ns", model->busy_ns);
        json_integer(json, "kernels", (int64_t)model->kernels);
        json_text(json, "grouped_by", analysis_grouping_name(model->grouping));
        threads_json_site(json, "site", trace, model->site);
        json_measured(json, "frames", model->rate_hz < 0 ? UNMEASURED : (int64_t)model->frames);
        json_real(json, "rate_hz", model->rate_hz);
        json_measured(json, "gpu_per_frame_ns", model->frame_gpu_ns);
        json_measured(json, "latency_ns", model->latency_ns);
        json_real(json, "alone_hz", model->alone_hz);
        json_real(json, "untraced_hz", gpu->untraced_hz ? gpu->untraced_hz[i] : UNMEASURED);
        hardware_json_own(json, &model->counters);
        json_begin(json, "critical_path", '{');
        json_real(json, "gpu", model->path.gpu);
        json_real(json, "host", model->path.host);
        json_real(json, "source", model->path.source);
        json_real(json, "asleep", model->path.asleep);
        json_end(json, '}');
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void put_changes(struct json *json, const struct trace *trace, const struct gpu_result *gpu)
{
    json_begin(json, "changes", '[');
    for (size_t i = 0; i < gpu->changes.count; i++) {
        const struct change *change = &gpu->changes.items[i];
        json_begin(json, NULL, '{');
        json_text(json, "id", change->id);
        json_text(json, "brief", change->brief);
        json_text(json, "text", change->text);
        threads_json_site(json, "site", trace, change->site);
        json_text(json, "outlook", analysis_outlook_name(change->outlook));
        json_real(json, "speedup", change->speedup);
        json_real(json, "low", change->low);
        json_real(json, "high", change->high);
        json_real(json, "latency_ratio", change->latency_ratio);
        json_begin_flat(json, "rates_hz", '{');
        for (size_t m = 0; m < gpu->models.count; m++)
            json_real(json, gpu->models.items[m].name,
                      change->rates_hz ? change->rates_hz[m] : UNMEASURED);
        json_end(json, '}');
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void put_pairs(struct json *json, const struct gpu_result *gpu)
{
    json_begin(json, "pairs", '[');
    for (size_t i = 0; i < gpu->pairs.count; i++) {
        const struct pair *pair = &gpu->pairs.items[i];
        json_begin_flat(json, NULL, '{');
        json_text(json, "a", gpu->models.items[pair->a].name);
        json_text(json, "b", gpu->models.items[pair->b].name);
        json_text(json, "verdict", analysis_verdict_name(pair->verdict));
        json_real(json, "parallel_share", pair->parallel_share);
        json_integer(json, "together_ns", pair->together_ns);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void put_causes(struct json *json, const struct trace *trace, const struct gpu_result *gpu)
{
    json_begin(json, "causes", '[');
    for (size_t i = 0; i < gpu->causes.count; i++) {
        const struct cause *cause = &gpu->causes.items[i];
        json_begin(json, NULL, '{');
        json_text(json, "id", analysis_cause_name(cause->id));
        json_real(json, "share", cause->share);
        json_text(json, "evidence", cause->evidence);
        json_text(json, "fix", cause->fix);
        threads_json_site(json, "site", trace, cause->site);
        json_integer(json, "at_ns",
                     max_ns(cause->at.from_ns, trace->window.from_ns) - trace->zero_ns);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void put_kernels(struct json *json, const struct trace *trace,
                        const struct gpu_utilization *use)
{
    json_begin(json, "kernels", '[');
    for (size_t i = 0; i < use->kernels.count; i++) {
        const struct kernel_figures *kernel = &use->kernels.items[i];
        json_begin_flat(json, NULL, '{');
        json_text(json, "name", trace_text(trace, kernel->name));
        put_pid(json, trace, kernel->process);
        json_integer(json, "count", (int64_t)kernel->count);
        json_integer(json, "sum_ns", kernel->sum_ns);
        json_measured(json, "median_ns", kernel->median_ns);
        json_measured(json, "queue_median_ns", kernel->queue_median_ns);
        json_measured(json, "queue_p99_ns", kernel->queue_p99_ns);
        json_real(json, "fill", kernel->fill);
        json_measured(json, "preempted_ns", kernel->preempted_ns);
        hardware_json_own(json, &kernel->counters);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void put_use(struct json *json, const struct trace *trace, const struct gpu_utilization *use)
{
    json_begin(json, "use", '{');
    json_real(json, "busy_share", use->busy_share);
    json_real(json, "idle_share", use->busy_share < 0 ? UNMEASURED : 1 - use->busy_share);
    json_begin_flat(json, "idle_ns", '{');
    for (enum idle_reason reason = 0; reason < IDLE_REASONS; reason++)
        json_measured(json, analysis_idle_name(reason), use->idle_ns[reason]);
    json_end(json, '}');
    json_measured(json, "copy_ns", use->copy_ns);
    json_measured(json, "copy_hidden_ns", use->copy_hidden_ns);
    json_real(json, "fill", use->fill);
    json_real(json, "gain_bound", use->gain_bound);
    json_begin(json, "queue_waits", '[');
    for (size_t i = 0; i < use->queue_waits.count; i++) {
        const struct queue_wait *wait = &use->queue_waits.items[i];
        json_begin_flat(json, NULL, '{');
        put_pid(json, trace, wait->process);
        json_integer(json, "kernels", (int64_t)wait->kernels);
        json_integer(json, "median_ns", wait->median_ns);
        json_integer(json, "p99_ns", wait->p99_ns);
        json_end(json, '}');
    }
    json_end(json, ']');
    put_kernels(json, trace, use);
    json_end(json, '}');
}

static void put_gpu(struct json *json, const struct trace *trace, const struct gpu_result *gpu)
{
    json_begin(json, NULL, '{');
    json_integer(json, "id", trace->gpus.items[gpu->gpu].id);
    put_known_text(json, "name", trace, trace->gpus.items[gpu->gpu].name);
    json_integer(json, "kernels", (int64_t)gpu->kernels);
    json_integer(json, "streams", (int64_t)gpu->streams);
    json_integer(json, "kernel_sum_ns", gpu->kernel_sum_ns);
    json_integer(json, "kernel_busy_ns", gpu->kernel_busy_ns);
    json_integer(json, "overlap_ns", gpu->overlap_ns);
    json_integer(json, "parallel_ns", gpu->parallel_ns);
    json_integer(json, "judged_ns", gpu->judged_ns);
    json_text(json, "verdict", analysis_verdict_name(gpu->verdict));
    json_real(json, "parallel_share", gpu->parallel_share);
    json_text(json, "sentence", gpu->sentence);
    json_text(json, "advice", gpu->advice);
    json_real(json, "gain", gpu->gain);
    json_real(json, "slowdown", gpu->slowdown);
    json_real(json, "replay_error", gpu->replay_error);
    json_integer(json, "whole_graphs", (int64_t)gpu->graphs);
    json_integer(json, "whole_graph_sum_ns", gpu->graph_ns);
    hardware_json_counters(json, &gpu->counters);
    json_text(json, "counters_advice", gpu->counters_advice);
    put_models(json, trace, gpu);
    put_changes(json, trace, gpu);
    put_pairs(json, gpu);
    put_causes(json, trace, gpu);
    put_use(json, trace, &gpu->use);
    json_end(json, '}');
}

static void put_stage(struct json *json, const struct trace *trace, const struct stage *stage)
{
    json_begin_flat(json, NULL, '{');
    json_text(json, "name", stage->name);
    put_pid(json, trace, stage->process);
    json_text(json, "kind", stages_kind_name(stage->kind));
    put_known_text(json, "factory", trace, stage->factory);
    threads_json_site(json, "site", trace, stage->site);
    json_integer(json, "count", (int64_t)stage->count);
    json_integer(json, "threads", stage->threads);
    json_real(json, "rate_hz", stage->rate_hz);
    json_measured(json, "wall_ns", stage->wall_ns);
    json_measured(json, "self_ns", stage->self_ns);
    json_measured(json, "cpu_ns", stage->cpu_ns);
    json_measured(json, "off_cpu_ns", stage->off_cpu_ns);
    json_measured(json, "wait_ns", stage->wait_ns);
    json_measured(json, "gpu_ns", stage->gpu_ns);
    json_measured(json, "median_ns", stage->median_ns);
    json_measured(json, "p99_ns", stage->p99_ns);
    json_measured(json, "max_ns", stage->max_ns);
    json_measured(json, "held", stage->held);
    json_measured(json, "most_held", stage->most_held);
    json_real(json, "fill", stage->fill);
    json_measured(json, "latency_ns", stage->latency_ns);
    json_real(json, "load", stage->load);
    json_measured(json, "slowest_at_ns",
                  stage->slowest.lane == NO_ID
                      ? UNMEASURED
                      : max_ns(stage->slowest.slice.start_ns, trace->window.from_ns) -
                            trace->zero_ns);
    json_bool(json, "partial", stage->partial);
    json_bool(json, "unnamed", stage->unnamed);
    json_end(json, '}');
}

static void put_bottleneck(struct json *json, const char *key, const struct report *report,
                           const struct bottleneck *bottleneck)
{
    json_begin(json, key, '{');
    json_text(json, "name",
              bottleneck->stage != NO_ID ? report->stages->items[bottleneck->stage].name
              : bottleneck->name[0]      ? bottleneck->name
                                         : NULL);
    put_pid(json, report->trace, bottleneck->process);
    json_measured(json, "tid",
                  bottleneck->thread == NO_ID
                      ? UNMEASURED
                      : report->trace->threads.items[bottleneck->thread].tid);
    threads_json_site(json, "site", report->trace, bottleneck->site);
    threads_json_site(json, "wait_site", report->trace, bottleneck->wait_site);
    json_text(json, "kind", stages_bottleneck_name(bottleneck->kind));
    json_text(json, "sentence", bottleneck->sentence);
    json_text(json, "evidence", bottleneck->evidence);
    json_measured(json, "workers", bottleneck->workers ? (int64_t)bottleneck->workers : UNMEASURED);
    json_end(json, '}');
}

static void put_stages(struct json *json, const struct report *report)
{
    const struct stages *stages = report->stages;
    json_begin(json, "stages", '[');
    for (size_t i = 0; i < stages->count; i++)
        put_stage(json, report->trace, &stages->items[i]);
    json_end(json, ']');
    put_bottleneck(json, "bottleneck", report, &stages->bottleneck);
    json_begin(json, "bottlenecks", '[');
    for (size_t i = 0; i < stages->process_count; i++)
        put_bottleneck(json, NULL, report, &stages->by_process[i]);
    json_end(json, ']');
}

static void put_report(struct json *json, const void *context)
{
    const struct report *report = context;
    const struct trace *trace = report->trace;
    const struct analysis *analysis = report->analysis;
    json_integer(json, "format", FORMAT);
    json_integer(json, "window_ns", span_length_ns(analysis->span));
    json_bool(json, "complete", analysis->complete);
    json_integer(json, "lost", (int64_t)analysis->lost);
    json_text(json, "verdict", analysis_verdict_name(analysis->verdict));
    json_text(json, "sentence", answer_text_sentence(report).text);
    json_text(json, "advice", analysis->advice);
    put_warnings(json, report);
    json_begin_flat(json, "tracing_cost", '{');
    json_measured(json, "added_ns", analysis->cost.added_ns);
    json_real(json, "share", analysis->cost.share);
    json_real(json, "least_share", analysis->cost.least_share);
    json_real(json, "slowdown", analysis->cost.slowdown);
    json_end(json, '}');
    pipelines_json_put(json, trace, &report->stages->pipelines);
    memory_use_json(json, trace, analysis->span);
    json_begin(json, "processes", '[');
    for (uint32_t process = 0; process < trace->processes.count; process++)
        put_process(json, trace, process, analysis->span);
    json_end(json, ']');
    json_begin(json, "gpus", '[');
    for (size_t i = 0; i < analysis->gpus.count; i++)
        put_gpu(json, trace, &analysis->gpus.items[i]);
    json_end(json, ']');
    hardware_json_put(json, analysis);
    put_stages(json, report);
    stalls_json_put(json, trace, report->stalls);
}

bool report_json(const struct report *report, struct error *error)
{
    return print_json(put_report, report, error);
}
