/* Finds a kernel tracepoint's number and the places of its fields. They differ between kernels, so
 * they are always read from its `format` file. perf_add_tracepoint then records it. */
#ifndef DSTOP_CAPTURE_SCHED_TRACEPOINT_H
#define DSTOP_CAPTURE_SCHED_TRACEPOINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TRACEPOINT_FIELDS = 6
};

struct tracepoint_spec {
    const char *event;                     /* such as "sched/sched_waking" */
    const char *fields[TRACEPOINT_FIELDS]; /* the integers that are wanted */
};

struct tracepoint_field {
    uint16_t offset_bytes, size_bytes;
    bool is_signed;
};

struct tracepoint {
    uint16_t id;
    size_t least_bytes;                                /* of a record that has all the fields */
    struct tracepoint_field fields[TRACEPOINT_FIELDS]; /* in the spec's order */
};

/* A descriptor for the root of tracefs, or -1 with errno set. Where none is mounted, this is a
 * mount that is attached nowhere and ends with the descriptor. `prefix` stands before /sys. */
int tracepoint_open_root(const char *prefix);
/* False with errno set; EPROTO where the file lacks something. */
bool tracepoint_load(int root_fd, const struct tracepoint_spec *spec,
                     struct tracepoint *tracepoint);
bool tracepoint_parse(const char *format, const struct tracepoint_spec *spec,
                      struct tracepoint *tracepoint);

/* Whether a record is this tracepoint's, and whole. */
bool tracepoint_matches(const struct tracepoint *tracepoint, const void *data, size_t size_bytes);
/* A field of a record that matches. */
int64_t tracepoint_value(const struct tracepoint *tracepoint, size_t field, const void *data);

#endif
