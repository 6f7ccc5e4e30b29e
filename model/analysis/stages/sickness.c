/* A leaky queue and an appsink that drops never make a thread wait, so every thread before them has
 * time to spare. That must not read as "the source is the limit". */
#include "model/analysis/stages/sickness.h"

#include <stdio.h>
#include <string.h>

#include "model/analysis/stages/sentences.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"

const struct pipeline *sickness_worst(const struct pipelines *pipelines, uint32_t process)
{
    for (size_t i = 0; i < pipelines->count; i++) {
        const struct pipeline *path = &pipelines->items[i];
        if ((process == NO_ID || path->process == process) &&
            (path->state >= PIPELINE_DROPPING || path->backlog_at[0]))
            return path;
    }
    return NULL;
}

void sickness_time_source(const struct pipelines *pipelines, const struct stage_tally *tally,
                          struct limit *limit)
{
    if (limit->reason != LIMIT_SOURCE || limit->stage == NO_ID)
        return;
    for (size_t i = 0; i < pipelines->count; i++) {
        const struct pipeline *path = &pipelines->items[i];
        if (path->process == tally->process && path->frames_in >= ENOUGH_BEATS &&
            path->state != PIPELINE_STUCK &&
            strcmp(path->source, tally->stages.items[limit->stage].figures.name) == 0)
            limit->beat_ns = (int64_t)(1e9 / path->in_hz);
    }
}

static void begin(const struct trace *trace, const struct pipeline *path, enum bottleneck_kind kind,
                  struct bottleneck *finding)
{
    uint32_t workers = finding->workers;
    *finding = sentences_blank(path->process);
    finding->kind = kind;
    finding->workers = workers;
    finding->thread = path->thread;
    finding->site = path->site;
    if (path->thread != NO_ID)
        snprintf(finding->name, sizeof finding->name, "%s",
                 states_thread_name(trace, path->thread));
}

void sickness_explain(const struct trace *trace, const struct pipeline *path,
                      struct bottleneck *finding)
{
    bool paced = bottleneck_is_paced(finding->kind);
    if (path->state == PIPELINE_STUCK) {
        if (finding->kind != BOTTLENECK_STUCK || finding->thread != path->thread)
            begin(trace, path, BOTTLENECK_STUCK, finding);
        sentences_say(finding, "%s", path->sentence);
    } else if (path->is_outrun && (paced || finding->kind == BOTTLENECK_UNKNOWN)) {
        const char *place = path->backlog_at[0] ? path->backlog_at : path->dropped_at;
        begin(trace, path, BOTTLENECK_THREAD, finding);
        sentences_say(finding,
                      "%s sets the pace: it takes %.1f of the %.1f frames a second that reach %s.",
                      path->site ? sites_describe(trace, path->site).text : finding->name,
                      path->out_hz, path->in_hz, place);
        sentences_show(finding, "The others %s there, so nothing before it waits.",
                       path->backlog_at[0] ? "pile up" : "are dropped");
    }
}
