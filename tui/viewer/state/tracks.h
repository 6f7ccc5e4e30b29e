/* The timeline's rows, top to bottom: GPUs with their counters, their streams, the other engines,
 * processes with their threads, meters. The list is rebuilt from the trace, the folds and the
 * filter; a track is known by its fields. */
#ifndef DSTOP_TUI_VIEWER_STATE_TRACKS_H
#define DSTOP_TUI_VIEWER_STATE_TRACKS_H

#include "model/analysis/summary/gpu_state.h"
#include "model/analysis/summary/projection.h"
#include "model/analysis/summary/thread_digest.h"
#include "model/trace/forget.h"
#include "tui/viewer/state/engine_rows.h"
#include "tui/viewer/state/meter_sums.h"
#include "tui/viewer/state/model_bars.h"

enum track_kind {
    TRACK_BUSY,       /* of a GPU */
    TRACK_AT_ONCE,    /* of a GPU */
    TRACK_PROJECTION, /* of a stream: ranges, on the GPU time of their work */
    TRACK_LANE,       /* one row of a lane; for an engine's, see engine_slices.h */
    TRACK_GIL,        /* of a process: which thread holds it */
    TRACK_PROCESS,    /* a heading */
    TRACK_METERS,     /* a heading */
    TRACK_BARE_GPU,   /* a heading, for a GPU with no recorded work; the owner is its number */
};

struct track {
    enum track_kind kind;
    uint32_t owner, depth;
    bool named;            /* the first of its thread or stream */
    bool folded;           /* with `named`: some of its rows are not shown */
    uint32_t hidden, idle; /* of a heading: its quiet threads, and its idle streams */
    /* Of sampled stacks: how many outer functions are left out, and whether this row shows the
     * innermost of those that have no row. */
    uint32_t skipped;
    bool innermost;
    bool of_model; /* a TRACK_PROJECTION that shows `models.items[depth]` in place of ranges */
};

enum fold {
    FOLD_USUAL,
    FOLD_OPEN,
    FOLD_SHUT
};

/* What has one fold for the whole trace. */
enum track_group {
    GROUP_METERS,
    GROUP_HOLDERS,
    GROUP_BARE_GPUS
};

/* How much is folded away by itself, so that the rows fit the screen. */
enum density {
    DENSITY_ROOMY,
    DENSITY_SNUG,  /* a thread's waits, marks and queued buffers; work that overlaps in a stream */
    DENSITY_TIGHT, /* all but a thread's first row and its state; a stream's ranges */
};

typedef ARRAY(uint8_t) fold_list;
typedef ARRAY(bool) flag_list;

struct tracks {
    ARRAY(struct track) list;
    size_t gpu_count;  /* of those with recorded work */
    size_t gpu_tracks; /* the leading tracks, which belong to GPUs */
    char filter[64];
    bool show_quiet, failed;
    enum density hardware_density, stream_density, thread_density;
    fold_list gpus, streams, processes, threads, groups;
    fold_list sought;      /* FOLD_OPEN for a thread that is in trouble, and so is never quiet */
    fold_list lined;       /* FOLD_OPEN for those in `order` */
    ARRAY(uint32_t) order; /* the threads that come first in their process */
    /* The thread that the headline names, or NO_ID; and the depth of ranges that it takes. */
    uint32_t blamed, blamed_rows;
    uint32_t wanted;      /* the lane that was last gone to while it had no row, or NO_ID */
    model_bars models;    /* of a file */
    flag_list quiet;      /* by thread, as of the last build */
    struct span quiet_in; /* what those were judged on; empty once the trace has changed */
};

/* What the list is built from. */
struct track_sources {
    const struct trace *trace;
    const struct gpu_state *gpu_state;
    struct projection *projection;
    const struct thread_digest *digest;
    const struct meter_sums *sums;
    const struct engine_rows *engines;
    struct span recent;  /* a process that ended before it has no rows */
    struct span judged;  /* a thread or stream with nothing in it is quiet */
    struct track chosen; /* it stays */
};

static inline bool tracks_same(struct track a, struct track b)
{
    return a.kind == b.kind && a.owner == b.owner && a.depth == b.depth && a.of_model == b.of_model;
}

static inline bool tracks_is_heading(struct track track)
{
    return track.kind == TRACK_PROCESS || track.kind == TRACK_METERS ||
           track.kind == TRACK_BARE_GPU;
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

/* Keeps a thread, which may be NO_ID, from being hidden as quiet. */
void tracks_seek(struct tracks *tracks, uint32_t thread);
/* Puts a thread after those that were lined up before it, and before the others. */
void tracks_line_up(struct tracks *tracks, uint32_t thread);

/* For building the list. The first sets `failed` when memory runs out. */
void tracks_add(struct tracks *tracks, struct track track);
/* Marks the first of the tracks added since `first` as their owner's. */
void tracks_name_group(struct tracks *tracks, size_t first, enum fold fold, bool cut);
/* How many of the lane's rows must stay, because it is chosen or was gone to. */
size_t tracks_rows_kept(const struct tracks *tracks, const struct track_sources *sources,
                        uint32_t lane);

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
