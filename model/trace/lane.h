/* A lane is the slices of one kind that belong to one thread, stream, process or meter. Slices
 * arrive in any order and wait as `pending`; a commit lays them into rows, outermost first, so the
 * row of a nested range is its depth. The layout never depends on the order of arrival. */
#ifndef DSTOP_MODEL_TRACE_LANE_H
#define DSTOP_MODEL_TRACE_LANE_H

#include "model/base/array.h"
#include "model/trace/kinds.h"
#include "model/trace/row.h"

enum {
    LANE_MAX_ROWS = 1024
};

struct lane {
    enum lane_kind kind;
    uint32_t owner;   /* the thread, stream, process or meter, by kind */
    uint32_t process; /* NO_ID for a meter */
    uint32_t next;    /* see trace_first_lane */
    ARRAY(struct row *) rows;
    ARRAY(struct slice) pending;
    int64_t added_to_ns; /* the latest end of all that were added, also if a file has taken them */
    uint64_t added;      /* how many those were */
    /* Live only: ranges that have begun and not ended, outermost first; end_ns is "so far". */
    ARRAY(struct slice) open;
    /* A reader that derives data from the rows keeps `commits`; when it next sees that number plus
     * one, only slices that start at or after `changed_from_ns` are new or have moved. */
    uint64_t commits;
    int64_t changed_from_ns;
};

/* A commit adds to these counts of slices. */
struct lane_tally {
    uint64_t dropped; /* because they would need more than LANE_MAX_ROWS rows */
    uint64_t moved;   /* taken back and laid again */
};

/* False when memory runs out. */
bool lane_commit(struct lane *lane, struct lane_tally *tally);
void lane_release(struct lane *lane);
/* Committed slices. */
size_t lane_count(const struct lane *lane);

#endif
