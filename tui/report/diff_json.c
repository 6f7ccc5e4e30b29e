/* The fields of dstop diff are promises, listed in docs/report.md: add, never rename. */
#include "tui/report/diff_json.h"

#include "tui/report/print_json.h"

enum {
    FORMAT = 1
};

static const char *const figure_keys[FIGURES] = {
    [FIGURE_PARALLEL_SHARE] = "parallel_share",
    [FIGURE_BUSY_SHARE] = "busy_share",
    [FIGURE_RATE] = "rate_hz",
    [FIGURE_MEAN] = "mean_ns",
    [FIGURE_PER_FRAME] = "per_frame_ns",
};

static const char *const subject_keys[] = {
    [SUBJECT_MODEL] = "models",
    [SUBJECT_GPU] = "gpus",
    [SUBJECT_STAGE] = "stages",
    [SUBJECT_KERNEL] = "kernels",
};

static void put_words(struct json *json, const char *key, const struct diff_row *row,
                      const char *(*word_of)(const struct profile_entry *), bool changed)
{
    json_begin_flat(json, key, '{');
    for (enum side side = 0; side < SIDES; side++)
        json_text(json, diff_side_name(side), word_of(row->entries[side]));
    json_bool(json, "changed", changed);
    json_end(json, '}');
}

static void put_model(struct json *json, const struct diff_row *row)
{
    json_begin_flat(json, "names", '{');
    for (enum side side = 0; side < SIDES; side++)
        json_text(json, diff_side_name(side), row->entries[side] ? row->entries[side]->name : NULL);
    json_end(json, '}');
    json_begin_flat(json, "untraced_hz", '{');
    for (enum side side = 0; side < SIDES; side++)
        json_real(json, diff_side_name(side),
                  row->entries[side] ? row->entries[side]->untraced_hz : UNMEASURED);
    json_end(json, '}');
}

static void put_row(struct json *json, const struct diff_row *row)
{
    json_begin(json, NULL, '{');
    json_text(json, "name", row->either->name);
    json_bool(json, "changed", row->changed);
    if (row->either->subject == SUBJECT_MODEL)
        put_model(json, row);
    if (row->either->subject == SUBJECT_GPU) {
        put_words(json, "verdict", row, diff_verdict_name, row->verdict_changed);
        put_words(json, "cause", row, diff_cause_name, row->cause_changed);
    }
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        const struct comparison *comparison = &row->figures[figure];
        if (!comparison->applies)
            continue;
        json_begin_flat(json, figure_keys[figure], '{');
        for (enum side side = 0; side < SIDES; side++)
            json_real(json, diff_side_name(side), comparison->values[side]);
        json_real(json, "noise", comparison->noise);
        json_bool(json, "changed", comparison->changed);
        json_end(json, '}');
    }
    json_end(json, '}');
}

static void put_outcome(struct json *json, const struct outcome *outcome)
{
    const struct profile_change *change = outcome->change;
    json_begin(json, NULL, '{');
    json_integer(json, "gpu", outcome->gpu);
    json_real(json, "traced", outcome->traced_speedup);
    json_real(json, "untraced", outcome->untraced_speedup);
    if (change) {
        json_begin_flat(json, "prediction", '{');
        json_text(json, "id", change->id);
        json_bool(json, "made", outcome->made);
        json_bool(json, "mixed", outcome->mixed);
        json_real(json, "speedup", change->speedup);
        json_real(json, "low", change->low);
        json_real(json, "high", change->high);
        json_bool(json, "inside", outcome_miss(outcome) == 0);
        json_end(json, '}');
    } else {
        json_text(json, "prediction", NULL);
    }
    json_end(json, '}');
}

static void put_diff(struct json *json, const void *context)
{
    const struct diff *diff = context;
    json_integer(json, "format", FORMAT);
    json_bool(json, "changed", diff->changes > 0);
    json_text(json, "frame", diff->frames[BEFORE] ? diff->frames[BEFORE]->name : NULL);
    for (enum side side = 0; side < SIDES; side++) {
        json_begin_flat(json, diff_side_name(side), '{');
        json_integer(json, "window_ns",
                     (int64_t)(diff->profiles[side]->seconds[PROFILE_WHOLE] * 1e9));
        json_bool(json, "complete", diff->profiles[side]->complete);
        json_bool(json, "gpu_recorded", diff->profiles[side]->sees_gpus);
        json_real(json, "frames",
                  diff->frames[side] ? diff->frames[side]->readings[PROFILE_WHOLE].count
                                     : UNMEASURED);
        json_end(json, '}');
    }
    json_begin(json, "speedups", '[');
    for (size_t i = 0; i < diff->outcomes.count; i++)
        put_outcome(json, &diff->outcomes.items[i]);
    json_end(json, ']');
    for (size_t subject = 0, at = 0; subject < COUNT_OF(subject_keys); subject++) {
        json_begin(json, subject_keys[subject], '[');
        for (; at < diff->rows.count && diff->rows.items[at].either->subject == subject; at++)
            put_row(json, &diff->rows.items[at]);
        json_end(json, ']');
    }
}

bool diff_json(const struct diff *diff, struct error *error)
{
    return print_json(put_diff, diff, error);
}
