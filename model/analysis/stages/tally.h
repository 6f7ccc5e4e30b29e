/* What one process's stages add up to, thread by thread. sweep.c fills a tally, settle.c turns it
 * into figures, and limit.c reads both. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_TALLY_H
#define DSTOP_MODEL_ANALYSIS_STAGES_TALLY_H

#include "model/analysis/results/results.h"
#include "model/analysis/stages/stage.h"
#include "model/naming/frameworks.h"

/* Shares of a thread's or a stream's time. A loop loses up to a tenth between its ranges, to its
 * own upkeep and to wake-ups, so only more than that is time to spare. */
#define SPARE 0.1
#define FULL (1 - SPARE)
/* More than everything else together. */
#define MOSTLY 0.5

enum {
    /* A range around the whole program is not a step of it, and nor is one for each of two models
     * that it loads. */
    ENOUGH_INSTANCES = 3,
    /* Fewer intervals than this look regular by chance too often. */
    ENOUGH_BEATS = 8
};

typedef ARRAY(int64_t) tally_samples;

/* An instance that lies wholly in the span. */
struct tally_call {
    int64_t from_ns, to_ns, self_ns;
};

typedef ARRAY(struct tally_call) tally_calls;

/* How a stage came to run on a thread. */
enum tally_side {
    SIDE_CALLED, /* a range, a probe, or a push into an element */
    SIDE_OWN,    /* an element's own thread, between two of its pushes */
    SIDE_COUNT
};

/* How it shows that buffers pile up at an element that has a thread of its own. */
enum tally_backlog {
    BACKLOG_NONE,
    BACKLOG_BLOCKS, /* every thread that feeds it is held up */
    BACKLOG_GROWS,  /* each buffer stays longer than the last */
    BACKLOG_LAGS,   /* more go in than come out, and its thread never waits */
};

/* One stage, on one side, on one thread. */
struct tally_share {
    uint32_t stage, thread;
    enum tally_side side;
    uint64_t count, begun; /* instances that touch the span, and that begin in it */
    uint64_t waited;       /* instances with a wait in them */
    int64_t wall_ns, self_ns, cpu_ns;
    int64_t wait_ns, clock_ns;  /* the second is part of the first */
    int64_t sync_ns;            /* the part of self_ns in CUDA calls that wait */
    int64_t gpu_ns, own_gpu_ns; /* with and without what nested stages launched */
    size_t first_call, calls;   /* where its own lie among the stage's */
};

struct tally_stage {
    struct stage figures;
    unsigned traits;  /* enum range_trait */
    bool overlaps;    /* a start/end range that crosses others, so it holds no thread */
    bool is_span;     /* a start/end range */
    bool cpu_unknown; /* for at least one instance */
    tally_calls calls[SIDE_COUNT]; /* thread by thread */
    struct span extent;            /* of those */
    struct slice last_launch; /* its latest call that gave the GPU work; arg is 0 if none did */
    tally_samples cpu_times[SIDE_COUNT], latencies;
    struct placed slowest[SIDE_COUNT], first_transit, last_transit;
    int64_t slowest_ns[SIDE_COUNT];

    /* Set once all threads are swept. */
    struct tally_share sums[SIDE_COUNT];
    /* Whether its time off the CPU on that side is work, and not a wait that went unseen. */
    bool sleeps_at_work[SIDE_COUNT];
    bool only_waits;  /* a range that is never the limit */
    bool takes_turns; /* an element that lets one of its inputs through at a time */
    enum tally_backlog backlog;
    uint32_t inputs, held_inputs; /* threads that push into it, and those that it holds up */
    uint32_t last_thread;         /* plus one: the latest that was counted */
};

struct stage_tally {
    const struct trace *trace;
    uint32_t process;
    struct span span;
    int64_t seen_ns; /* how much of the span the process's ranges or elements were recorded for */
    const struct critical_path *path; /* of its busiest model; NULL if none is known */
    bool partial;                     /* some of its records were lost */
    ARRAY(struct tally_stage) stages;
    ARRAY(struct tally_share) shares; /* a thread's are together */
};

void tally_add(struct tally_share *sum, const struct tally_share *share);
/* Forgets all but the stages' names and traits. */
void tally_clear(struct stage_tally *tally);
void tally_release(struct stage_tally *tally);
/* A stage with no instances yet. It takes the name. */
struct tally_stage tally_new_stage(char *name, uint32_t process, enum stage_kind kind);
/* Where the shares of the next thread begin. */
size_t tally_thread_end(const struct stage_tally *tally, size_t first);
/* How much of the span a lane's outermost slices cover. `lane` may be NO_ID. */
int64_t tally_lane_ns(const struct trace *trace, uint32_t lane, struct span span);
/* Whether a CPU lane with rows holds the thread's very turns. */
bool tally_cpu_is_exact(const struct trace *trace, const struct lane *lane);

/* A damaged file can hold lengths of a century; sums stop short of overflowing. */
static inline int64_t tally_plus_ns(int64_t sum_ns, int64_t more_ns)
{
    const int64_t most_ns = TIME_MAX / 8;
    return min_ns(sum_ns + min_ns(more_ns, most_ns), most_ns);
}

static inline bool tally_is_element(const struct tally_stage *stage)
{
    return stage->figures.kind != STAGE_RANGE;
}

/* As a share of the time seen. */
static inline double tally_part(const struct stage_tally *tally, int64_t length_ns)
{
    return (double)length_ns / (double)max_ns(tally->seen_ns, 1);
}

/* Whether a range is seen to be mostly on a CPU, or busy with the GPU. */
static inline bool tally_is_awake(const struct tally_stage *stage)
{
    const struct tally_share *sum = &stage->sums[SIDE_CALLED];
    int64_t awake_ns = sum->sync_ns + sum->own_gpu_ns + (stage->cpu_unknown ? 0 : sum->cpu_ns);
    return (double)awake_ns >= MOSTLY * (double)sum->self_ns;
}

/* A share's time that is the stage's own doing. */
static inline int64_t tally_work_ns(const struct stage_tally *tally,
                                    const struct tally_share *share)
{
    if (tally->stages.items[share->stage].sleeps_at_work[share->side])
        return share->self_ns;
    return min_ns(share->cpu_ns + share->sync_ns, share->self_ns);
}

#endif
