/* The rows and cells of the health table, which the report and the viewer have in common. A row is
 * a path from a source to a sink, or a model. Nothing here is sanitised. */
#ifndef DSTOP_TUI_REPORT_HEALTH_H
#define DSTOP_TUI_REPORT_HEALTH_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/analysis/stalls/stall.h"
#include "tui/report/wording.h"

/* Each result may be NULL. */
struct health_sources {
    const struct pipelines *pipelines;
    const struct analysis *analysis;
    const struct stalls *stalls;
};

/* In rising order of trouble. */
enum health_level {
    HEALTH_GOOD,
    HEALTH_UNKNOWN,
    HEALTH_STALLS, /* or frames pile up */
    HEALTH_DROPPING,
    HEALTH_STUCK,
};

struct health_row {
    const char *title;
    uint32_t process;
    const struct pipeline *path; /* one of these two is NULL */
    const struct model *model;
    enum health_level level;
    size_t stalls;
    int64_t longest_stall_ns;
};

/* The figures, from left to right. The title stands before them, and the state after. */
enum health_column {
    HEALTH_IN,
    HEALTH_RATE, /* out of a path, or of a model */
    HEALTH_ALONE,
    HEALTH_GPU,
    HEALTH_LATENCY,
    HEALTH_DROPPED,
    HEALTH_COLUMNS
};

struct health_row health_of_path(const struct pipeline *path, const struct stalls *stalls);
struct health_row health_of_model(const struct model *model, const struct stalls *stalls);
/* Writes the worst `most` rows, the worst first, and among equals the models first. Returns how
 * many rows there are in all. */
size_t health_worst(struct health_sources sources, struct health_row *rows, size_t most);

/* "latency". NULL for a column that none of the rows has, which is left out. */
const char *health_heading(const struct health_row *rows, size_t count, enum health_column column);
/* "" where the column does not apply, and "-" where it was not measured. ">12.0 ms" is the latency
 * of the part of a path over which frames can be followed. */
struct units_text health_cell(const struct health_row *row, enum health_column column);
/* "ok", "dropping at before", "stuck in detect", "2 stalls, up to 240 ms". It is "" for a model
 * with no stalls, since only the verdict can call that well. */
struct wording health_state(const struct health_row *row);
/* "and 9 more, none in trouble", for the rows after the first `shown`; `next` is the worst of
 * those. */
struct wording health_rest(size_t count, size_t shown, const struct health_row *next);
/* For a headline: "out took 240 ms where 50.0 ms is usual: housekeeping held the GIL (the longest
 * of 2 stalls)". "" with none. */
struct wording health_stalls(const struct stalls *stalls);

#endif
