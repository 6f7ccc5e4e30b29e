/* Its fields are promises, listed in docs/report.md. */
#include "tui/report/hardware_json.h"

static void put_shares(struct json *json, struct counter_shares shares)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        json_real(json, counter_descriptors[counter].word, shares.of[counter]);
}

void hardware_json_counters(struct json *json, const struct counter_figures *counters)
{
    json_text(json, "bound_by", analysis_bound_name(counters->bound));
    if (counters->sampled_ns == 0) {
        json_text(json, "counters", NULL);
        return;
    }
    json_begin(json, "counters", '{');
    put_shares(json, counters->mean);
    json_integer(json, "sampled_ns", counters->sampled_ns);
    json_begin_flat(json, "while_busy", '{');
    put_shares(json, counters->while_busy);
    json_text(json, "bound_by", analysis_bound_name(counters->bound_while_busy));
    json_end(json, '}');
    json_end(json, '}');
}

void hardware_json_own(struct json *json, const struct own_counters *counters)
{
    if (counters->sampled_ns == 0) {
        json_text(json, "counters", NULL);
        return;
    }
    json_begin_flat(json, "counters", '{');
    put_shares(json, counters->shares);
    json_integer(json, "sampled_ns", counters->sampled_ns);
    json_end(json, '}');
}

static void put_process(struct json *json, int32_t pid, const char *name)
{
    json_measured(json, "pid", pid ? pid : UNMEASURED);
    json_text(json, "name", name[0] ? name : NULL);
}

static void put_residency(struct json *json, const struct slicing *slicing)
{
    if (slicing->known_ns == 0) {
        json_text(json, "residency", NULL);
        return;
    }
    json_begin(json, "residency", '{');
    json_integer(json, "known_ns", slicing->known_ns);
    json_integer(json, "switches", (int64_t)slicing->switches);
    json_real(json, "switches_hz", slicing->switches_hz);
    json_measured(json, "turn_ns", slicing->turn_ns);
    json_measured(json, "switch_ns", slicing->switch_ns);
    json_real(json, "switching_share", slicing->switching_share);
    json_real(json, "unknown_share", slicing->unknown_share);
    json_begin(json, "holders", '[');
    for (size_t i = 0; i < slicing->holders.count; i++) {
        const struct holder_figures *holder = &slicing->holders.items[i];
        json_begin_flat(json, NULL, '{');
        put_process(json, holder->pid, holder->name);
        json_bool(json, "traced", holder->traced);
        json_integer(json, "turns", (int64_t)holder->turns);
        json_integer(json, "held_ns", holder->held_ns);
        json_real(json, "share", holder->share);
        json_end(json, '}');
    }
    json_end(json, ']');
    json_end(json, '}');
}

static void put_engine(struct json *json, const struct engine_figures *engine)
{
    json_begin(json, NULL, '{');
    json_text(json, "id", engine->id);
    json_text(json, "name", engine->name);
    json_integer(json, "known_ns", engine->known_ns);
    json_real(json, "busy_share", engine->busy_share);
    json_measured(json, "jobs", engine->known_ns > 0 ? (int64_t)engine->jobs : UNMEASURED);
    json_real(json, "jobs_hz", engine->jobs_hz);
    json_measured(json, "median_ns", engine->median_ns);
    json_measured(json, "queue_median_ns", engine->queue_median_ns);
    json_begin(json, "submitters", '[');
    for (size_t i = 0; i < engine->clients.count; i++) {
        const struct engine_client *client = &engine->clients.items[i];
        json_begin_flat(json, NULL, '{');
        put_process(json, client->pid, client->name);
        json_measured(json, "tid", client->tid ? client->tid : UNMEASURED);
        json_text(json, "stage", client->stage[0] ? client->stage : NULL);
        json_integer(json, "jobs", (int64_t)client->jobs);
        json_integer(json, "busy_ns", client->busy_ns);
        json_end(json, '}');
    }
    json_end(json, ']');
    json_end(json, '}');
}

void hardware_json_put(struct json *json, const struct analysis *analysis)
{
    json_begin(json, "untraced_gpus", '[');
    for (size_t i = 0; i < analysis->unseen_gpus.count; i++) {
        json_begin(json, NULL, '{');
        json_integer(json, "id", analysis->unseen_gpus.items[i].id);
        hardware_json_counters(json, &analysis->unseen_gpus.items[i].counters);
        json_end(json, '}');
    }
    json_end(json, ']');
    put_residency(json, &analysis->slicing);
    json_begin(json, "engines", '[');
    for (size_t i = 0; i < analysis->engines.count; i++)
        put_engine(json, &analysis->engines.items[i]);
    json_end(json, ']');
}
