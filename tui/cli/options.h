/* The command line, parsed from one table that also feeds the help and the completions. */
#ifndef DSTOP_TUI_CLI_OPTIONS_H
#define DSTOP_TUI_CLI_OPTIONS_H

#include "model/analysis/stalls/condition.h"
#include "model/base/error.h"
#include "model/trace/trace.h"

/* A command accepts the options of the groups that it names. */
enum option_group {
    OPTIONS_TARGET = 1 << 0, /* --name, --all, -- COMMAND, and what to record */
    OPTIONS_PID = 1 << 1,
    OPTIONS_RECORD = 1 << 2,
    OPTIONS_OUTPUT = 1 << 3,
    OPTIONS_SPAN = 1 << 4,
    OPTIONS_MODEL = 1 << 5,
    OPTIONS_JSON = 1 << 6,
    OPTIONS_EXPECT = 1 << 7,
    OPTIONS_SCREEN = 1 << 8,
    OPTIONS_SHOW = 1 << 9,
    OPTIONS_LIVE = 1 << 10,
    OPTIONS_DOCTOR = 1 << 11,
    OPTIONS_COMMAND = 1 << 12, /* -- COMMAND */
    OPTIONS_MEMORY = 1 << 13,
    OPTIONS_FORMAT = 1 << 14,
};

/* --expect-rate NAME=HZ */
struct expected_rate {
    const char *name; /* it does not end after its length */
    int name_length;
    double rate_hz;
};

/* Text is lent from argv. A time that was not given is -1. */
struct options {
    const char *files[3]; /* one more than any command takes; the rest are dropped */
    size_t file_count;
    ARRAY(int32_t) pids;
    const char *name;
    bool all;
    char **command; /* NULL, or ends in NULL */
    bool keep;

    bool counters;
    bool light, no_copies, no_memsets, no_calls, no_cupti, no_elements, no_stacks, no_meters;
    bool keep_cupti, copies;
    const char *cupti;

    int64_t duration_ns, delay_ns;
    const char *when_text;
    struct condition when; /* only with `when_text` */
    const char *output, *format;
    bool force;

    int64_t from_ns, to_ns;
    ARRAY(const char *) models;
    bool json;
    const char *expect; /* NULL, or a verdict's name as reports have it */
    ARRAY(struct expected_rate) rates;

    bool ascii, no_mouse, no_color;
    const char *theme; /* NULL, "dark" or "light" */
    int columns, rows; /* --size; 120x36 unless given */
    const char *view, *keys;

    int64_t history_ns;    /* what the save key writes; 30 s unless given */
    uint64_t memory_bytes; /* 0 unless given */
    bool self_test, help;

    ARRAY(char *) joined; /* values that came as several words */
};

struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its placeholder, or NULL for a switch */
    unsigned group;
    const char *help;
    size_t offset;
    bool (*parse)(const char *text, void *field);
    const char *wanted; /* what to say when `parse` refuses */
    int most_words;     /* that its value may be typed as, without quotes */
};

extern const struct option_spec option_specs[];
extern const size_t option_spec_count;

/* `arguments` is as argv: a name first, and NULL last. `files` is how many the command takes.
 * Call options_release whatever the result. */
bool options_parse(struct options *options, char **arguments, unsigned groups, size_t files,
                   struct error *error);
void options_release(struct options *options);
/* --from and --to, counted from the trace's zero; SPAN_ALL where they were not given. */
struct span options_span(const struct options *options, int64_t zero_ns);

#endif
