/* The timeline's rows, top to bottom: GPUs, their streams, processes with their threads, meters.
 * The list is rebuilt from the trace, the folds and the filter; a track is known by its fields. */
#ifndef DSTOP_TUI_VIEWER_STATE_TRACKS_H
#define DSTOP_TUI_VIEWER_STATE_TRACKS_H

#include "model/analysis/summary/gpu_state.h"
#include "model/analysis/summary/projection.h"
#include "model/analysis/summary/thread_digest.h"
#include "model/trace/forget.h"

enum track_kind {
    TRACK_BUSY,       /* of a GPU */
    TRACK_AT_ONCE,    /* of a GPU */
    TRACK_PROJECTION, /* of a stream: ranges, on the GPU time of their work */
    TRACK_LANE,       /* one row of a lane */
    TRACK_GIL,        /* of a process: which thread holds it */
    TRACK_PROCESS,    /* a heading */
    TRACK_METERS,     /* a heading */
};

struct track {
    enum track_kind kind;
    uint32_t owner, depth;
    bool named;      /* the first of its thread or stream */
    bool folded;     /* with `named`: some of its rows are not shown */
    uint32_t hidden; /* of a heading: its quiet threads */
    /* Of sampled stacks: how many outer functions are left out, and whether this row shows the
     * innermost of those that have no row. */
    uint32_t skipped;
    bool innermost;
};

enum fold {
    FOLD_USUAL,
    FOLD_OPEN,
    FOLD_SHUT
};

typedef ARRAY(uint8_t) fold_list;
typedef ARRAY(bool) flag_list;

struct tracks {
    ARRAY(struct track) list;
    size_t gpu_count; /* the leading tracks that belong to GPUs */
    char filter[64];
    bool show_quiet;
    fold_list gpus, streams, processes, threads, meters;
    fold_list sought; /* FOLD_OPEN for a thread that was gone to, and so is never quiet */
    flag_list quiet;  /* by thread, as of the last build */
};

/* What the list is built from. A thread or stream with nothing in `recent` is quiet. */
struct track_sources {
    const struct trace *trace;
    const struct gpu_state *gpu_state;
    struct projection *projection;
    const struct thread_digest *digest;
    struct span recent;
};

static inline bool tracks_same(struct track a, struct track b)
{
    return a.kind == b.kind && a.owner == b.owner && a.depth == b.depth;
}

static inline enum fold tracks_fold_of(const fold_list *folds, uint32_t id)
{
    return id < folds->count ? folds->items[id] : FOLD_USUAL;
}

void tracks_release(struct tracks *tracks);
/* Moves the folds along. The list must then be rebuilt. */
void tracks_renumber(struct tracks *tracks, const struct renumbering *renumbering);
/* The owner of one that has gone is NO_ID. */
void tracks_renumber_one(struct track *track, const struct renumbering *renumbering);
/* Its index, or SIZE_MAX. */
size_t tracks_index(const struct tracks *tracks, struct track track);

/* The list must be rebuilt after these three. tracks_fold returns the track that stays. */
struct track tracks_fold(struct tracks *tracks, const struct trace *trace, size_t index);
void tracks_fold_all(struct tracks *tracks, const struct trace *trace);
/* Undoes one more of the things that can hide the lane; false when none is left. */
bool tracks_uncover(struct tracks *tracks, const struct trace *trace, uint32_t lane);

/* Keeps a thread from being hidden as quiet. */
void tracks_seek(struct tracks *tracks, uint32_t thread);

/* In live mode a range that has not ended is in no row yet, and those inside it lie one too high.
 * This is how many have begun by that time. */
uint32_t tracks_lift(const struct lane *lane, int64_t time_ns);
/* The row of the lane that a TRACK_LANE shows at that time; it may be past the last. */
uint32_t tracks_row(const struct lane *lane, struct track track, int64_t time_ns);
/* The track's slice that holds `time_ns`, or else the longest that touches the span. Where a CUDA
 * wait lies over a thread's state, it is that call. */
struct placed tracks_pick(const struct trace *trace, struct track track, int64_t time_ns,
                          struct span span);

#endif
