/* An engine is called the limit only where the stage that already limits gives it jobs, and mostly
 * sleeps. Otherwise it is only evidence. */
#include "model/analysis/stages/full_engine.h"

#include <string.h>

#include "model/analysis/stages/sentences.h"
#include "model/analysis/stages/tally.h"

/* The process's client that is in the blamed stage, or else its busiest; or NULL. */
static const struct engine_client *client_of(const struct engine_figures *engine, int32_t pid,
                                             const struct stage *blamed)
{
    const struct engine_client *found = NULL;
    for (size_t i = 0; i < engine->clients.count; i++) {
        const struct engine_client *client = &engine->clients.items[i];
        if (client->pid == pid && blamed && strcmp(client->stage, blamed->name) == 0)
            return client;
        found = found || client->pid != pid ? found : client;
    }
    return found;
}

static bool is_held(const struct stage *blamed, const struct engine_client *client)
{
    return blamed && strcmp(client->stage, blamed->name) == 0 && blamed->cpu_ns != STAGE_UNKNOWN &&
           blamed->gpu_ns <= client->busy_ns &&
           (double)blamed->cpu_ns < MOSTLY * (double)blamed->self_ns;
}

void full_engine_explain(const struct trace *trace, const struct analysis *analysis,
                         const struct stage *blamed, struct bottleneck *finding)
{
    for (size_t i = 0; analysis && finding->process != NO_ID && i < analysis->engines.count; i++) {
        const struct engine_figures *engine = &analysis->engines.items[i];
        const struct engine_client *client =
            client_of(engine, trace->processes.items[finding->process].pid, blamed);
        if (!client || engine->busy_share < FULL ||
            (double)engine->known_ns < MOSTLY * (double)span_length_ns(analysis->span))
            continue;
        if (is_held(blamed, client)) {
            sentences_say(finding, "%.80s limits throughput to %s: its engine, %s, is %.0f%% busy.",
                          blamed->name, sentences_rate(blamed->rate_hz).text, engine->name,
                          100 * engine->busy_share);
            sentences_show(finding, "Give that engine less to do: more threads will not help.");
        } else {
            sentences_show(
                finding, "An engine may set the pace: %s is %.0f%% busy, and %.80s gives it jobs.",
                engine->name, 100 * engine->busy_share,
                client->stage[0] ? client->stage : "this process");
        }
    }
}
