/* A row with stalls is never called ok. */
#include "tui/report/health.h"

#include <stdio.h>
#include <string.h>

static const enum health_level levels[] = {[PIPELINE_OK] = HEALTH_GOOD,
                                           [PIPELINE_UNKNOWN] = HEALTH_UNKNOWN,
                                           [PIPELINE_DROPPING] = HEALTH_DROPPING,
                                           [PIPELINE_STUCK] = HEALTH_STUCK};

static bool is_stall_of(const struct health_row *row, const struct stall *stall)
{
    if (stall->process != row->process)
        return false;
    if (row->model)
        return strcmp(stall->name, row->model->name) == 0;
    for (size_t i = 0; i < row->path->threads.count; i++)
        if (row->path->threads.items[i] == stall->thread)
            return true;
    return strcmp(stall->name, row->path->sink) == 0;
}

static struct health_row with_stalls(struct health_row row, const struct stalls *stalls)
{
    for (size_t i = 0; stalls && i < stalls->count; i++) {
        if (!is_stall_of(&row, &stalls->items[i]))
            continue;
        row.stalls++;
        row.longest_stall_ns = max_ns(row.longest_stall_ns, span_length_ns(stalls->items[i].span));
    }
    if (row.stalls > 0 && row.level < HEALTH_STALLS)
        row.level = HEALTH_STALLS;
    return row;
}

struct health_row health_of_path(const struct pipeline *path, const struct stalls *stalls)
{
    return with_stalls(
        (struct health_row){.title = path->title,
                            .process = path->process,
                            .path = path,
                            .level = path->state == PIPELINE_OK && path->backlog_at[0]
                                         ? HEALTH_STALLS
                                         : levels[path->state]},
        stalls);
}

struct health_row health_of_model(const struct model *model, const struct stalls *stalls)
{
    return with_stalls(
        (struct health_row){.title = model->name, .process = model->process, .model = model},
        stalls);
}

/* `count` rows were offered before this one. */
static void offer(struct health_row *rows, size_t most, size_t count, struct health_row row)
{
    size_t at = count < most ? count : most;
    for (; at > 0 && rows[at - 1].level < row.level; at--)
        if (at < most)
            rows[at] = rows[at - 1];
    if (at < most)
        rows[at] = row;
}

size_t health_worst(struct health_sources sources, struct health_row *rows, size_t most)
{
    size_t count = 0;
    for (size_t g = 0; sources.analysis && g < sources.analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &sources.analysis->gpus.items[g];
        for (size_t m = 0; m < gpu->models.count; m++)
            offer(rows, most, count++, health_of_model(&gpu->models.items[m], sources.stalls));
    }
    for (size_t i = 0; sources.pipelines && i < sources.pipelines->count; i++)
        offer(rows, most, count++, health_of_path(&sources.pipelines->items[i], sources.stalls));
    return count;
}

const char *health_heading(const struct health_row *rows, size_t count, enum health_column column)
{
    static const char *const headings[HEALTH_COLUMNS] = {
        [HEALTH_IN] = "in",         [HEALTH_RATE] = "fps",        [HEALTH_ALONE] = "alone",
        [HEALTH_GPU] = "GPU/frame", [HEALTH_LATENCY] = "latency", [HEALTH_DROPPED] = "dropped"};
    for (size_t i = 0; i < count; i++)
        if (health_cell(&rows[i], column).text[0])
            return headings[column];
    return NULL;
}

static struct units_text time_cell(int64_t time_ns)
{
    return time_ns < 0 ? (struct units_text){"-"} : units_time(time_ns);
}

static struct units_text path_cell(const struct pipeline *path, enum health_column column)
{
    struct units_text cell = {""};
    if (column == HEALTH_IN || column == HEALTH_RATE)
        cell = wording_rate(column == HEALTH_IN ? path->in_hz : path->out_hz);
    else if (column == HEALTH_LATENCY && path->latency_ns < 0 && path->part_latency_ns > 0)
        snprintf(cell.text, sizeof cell.text, ">%.20s", units_time(path->part_latency_ns).text);
    else if (column == HEALTH_LATENCY)
        cell = time_cell(path->latency_ns);
    else if (column == HEALTH_DROPPED)
        cell = path->dropped < 0 ? (struct units_text){"-"} : units_decimal(path->dropped, 0);
    return cell;
}

static struct units_text model_cell(const struct model *model, enum health_column column)
{
    if (column == HEALTH_RATE || column == HEALTH_ALONE)
        return wording_rate(column == HEALTH_RATE ? model->rate_hz : model->alone_hz);
    if (column == HEALTH_GPU || column == HEALTH_LATENCY)
        return time_cell(column == HEALTH_GPU ? model->frame_gpu_ns : model->latency_ns);
    return (struct units_text){""};
}

struct units_text health_cell(const struct health_row *row, enum health_column column)
{
    return row->path ? path_cell(row->path, column) : model_cell(row->model, column);
}

struct wording health_state(const struct health_row *row)
{
    struct wording words = {""};
    if (row->level == HEALTH_STALLS && row->stalls > 0) {
        wording_append(&words, row->stalls == 1 ? "%zu stall of %s" : "%zu stalls, up to %s",
                       row->stalls, units_time(row->longest_stall_ns).text);
    } else if (row->level == HEALTH_STALLS) {
        wording_append(&words, "%s", row->path->remark);
    } else if (row->path) {
        const char *state = pipeline_state_name(row->path->state), *remark = row->path->remark;
        bool place = strncmp(remark, "at ", 3) == 0 || strncmp(remark, "in ", 3) == 0;
        wording_append(&words, "%s%s%s",
                       state       ? state
                       : remark[0] ? ""
                                   : "unknown",
                       !state || !remark[0] ? ""
                       : place              ? " "
                                            : ": ",
                       remark);
    }
    return words;
}

struct wording health_rest(size_t count, size_t shown, const struct health_row *next)
{
    struct wording words = {""};
    if (count > shown)
        wording_append(&words, "and %zu more%s", count - shown,
                       next->level == HEALTH_GOOD      ? ", none in trouble"
                       : next->level == HEALTH_UNKNOWN ? ""
                                                       : ", with more trouble among them");
    return words;
}

struct wording health_stalls(const struct stalls *stalls)
{
    struct wording words = {""};
    if (!stalls || stalls->count == 0)
        return words;
    const struct stall *longest = stalls->items;
    wording_append(&words, "%s took %s%s", longest->name, longest->unended ? "over " : "",
                   units_time(span_length_ns(longest->span)).text);
    if (longest->usual_ns >= 0)
        wording_append(&words, " where %s is usual", units_time(longest->usual_ns).text);
    if (longest->brief[0])
        wording_append(&words, ": %s", longest->brief);
    if (stalls->count > 1)
        wording_append(&words, " (the longest of %zu stalls)", stalls->count + stalls->omitted);
    return words;
}
