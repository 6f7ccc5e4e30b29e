/* What an analysis is asked and what it finds, with the names that reports give to each.
 *
 * What was not measured is UNMEASURED, never 0: test with `< 0`. Text holds names from the trace
 * and is not yet sanitised. Times are the trace's own, not counted from its zero_ns. */
#ifndef DSTOP_MODEL_ANALYSIS_RESULTS_RESULTS_H
#define DSTOP_MODEL_ANALYSIS_RESULTS_RESULTS_H

#include "model/trace/hardware.h"

#define UNMEASURED (-1)

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_SINGLE,
    VERDICT_PARALLEL,
    VERDICT_PARTLY_PARALLEL,
    VERDICT_UNCONTENDED,
    VERDICT_TIME_SLICED,
    VERDICT_SERIAL,
    VERDICTS
};

enum cause_id {
    CAUSE_TIME_SLICING,
    CAUSE_SHARED_STREAM,
    CAUSE_DEFAULT_STREAM,
    CAUSE_HOST_SYNC,
    CAUSE_IMPLICIT_SYNC,
    CAUSE_BLOCKING_COPY,
    CAUSE_EVENT_WAIT,
    CAUSE_HOST_SERIAL,
    CAUSE_GPU_FULL,
    CAUSE_LAUNCH_BOUND,
    CAUSE_STARVED,
    CAUSE_GIL,
    CAUSES
};

/* Why no kernel ran. */
enum idle_reason {
    IDLE_COPYING,   /* a copy or memset ran */
    IDLE_QUEUED,    /* work was launched and had not begun */
    IDLE_LAUNCHING, /* the next launch was under way, or close behind the last */
    IDLE_WAITING,   /* the next launcher was in a CUDA call that waits, allocates or copies */
    IDLE_HOST,      /* the next launcher was busy or asleep outside CUDA */
    IDLE_UNKNOWN,   /* calls were not recorded, or nothing followed */
    IDLE_REASONS
};

enum grouping {
    GROUPED_BY_RANGE,
    GROUPED_BY_STREAM,
    GROUPED_BY_THREAD,
    GROUPED_BY_PROCESS,
    GROUPED_BY_USER, /* --model */
    GROUPED_BY_WAIT, /* in one thread and stream, by the waits between them */
    GROUPED_BY_SITE, /* by where it is launched, which also names it */
    GROUPINGS
};

/* What the chain of edges that were met last, back from a model's last frame, is made of. The
 * shares sum to 1, or are all UNMEASURED. */
struct critical_path {
    double gpu;    /* work on the GPU, its own or others' */
    double host;   /* threads at work */
    double source; /* waiting for a source that keeps a beat */
    double asleep; /* waiting for something that was not recorded */
};

/* By enum counter, as shares of the peak. */
struct counter_shares {
    double of[COUNTERS];
};

#define NO_COUNTER_SHARES                                                                          \
    ((struct counter_shares){{UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED}})
_Static_assert(COUNTERS == 4, "NO_COUNTER_SHARES has one for each");

/* The resource of a GPU that is full. */
enum gpu_bound {
    BOUND_UNKNOWN,
    BOUND_NONE,
    BOUND_MEMORY,
    BOUND_TENSOR,
    BOUND_SMS,
    GPU_BOUNDS
};

/* A GPU's counters, which count every process on it. */
struct counter_figures {
    int64_t sampled_ns; /* 0: there are none. The rest is of this time */
    struct counter_shares mean, while_busy;
    enum gpu_bound bound, bound_while_busy;
    double busy_share; /* a recorded kernel ran */
    double outside;    /* the part of the SMs' mean that came while no recorded work ran */
};

#define NO_COUNTER_FIGURES                                                                         \
    ((struct counter_figures){0, NO_COUNTER_SHARES, NO_COUNTER_SHARES, BOUND_UNKNOWN,              \
                              BOUND_UNKNOWN, UNMEASURED, UNMEASURED})

/* Those of a model or a kernel while it ran, from the samples in which nothing else did. */
struct own_counters {
    int64_t sampled_ns; /* its time in those; 0 if that is too little, and there are no shares */
    struct counter_shares shares;
};

/* A process that had turns on the GPU, in which it may have been idle. */
struct holder_figures {
    const char *name; /* may be "" */
    int32_t pid;      /* 0 for one that dstop cannot see */
    uint32_t process; /* or NO_ID */
    bool traced;      /* its kernels were recorded */
    uint64_t turns;
    int64_t held_ns;
    double share;
};

/* Time-slicing, as residency shows it. */
struct slicing {
    int64_t known_ns; /* the span less what was lost; 0: there is none. Shares are of this */
    uint64_t switches;
    double switches_hz;
    int64_t turn_ns, switch_ns; /* medians */
    double switching_share, untraced_share;
    double unknown_share;                 /* in no turn and no switch, which is not idle */
    ARRAY(struct holder_figures) holders; /* longest first */
};

/* A thread, in one stage, that gave an engine jobs. */
struct engine_client {
    const char *name, *stage; /* its process's, and the element or range; either may be "" */
    int32_t pid, tid;         /* 0 where unknown */
    uint32_t thread;          /* or NO_ID */
    uint64_t jobs;
    int64_t busy_ns;
};

/* A decoder, encoder, VIC or DLA. */
struct engine_figures {
    const char *id, *name;
    int64_t known_ns; /* the span less what was lost. The rest is of this time */
    uint64_t jobs;
    double busy_share, jobs_hz;
    int64_t median_ns, queue_median_ns;
    ARRAY(struct engine_client) clients; /* busiest first */
};

struct engine_uses {
    struct engine_figures *items;
    size_t count, capacity;
};

/* The counters of a GPU on which no work was recorded, over the whole span. */
struct unseen_gpu {
    int32_t id;
    struct counter_figures counters;
};

struct model_frame {
    struct span span;   /* from its first launch to the end of its last work */
    struct span on_gpu; /* from the start of its first work */
    uint32_t thread;    /* of its first launch, or NO_ID */
    bool follows;       /* all the time since the one before it was judged */
};

/* Pieces of work that follow each other in a stream, and belong to one frame. */
struct work_run {
    int64_t first_ns, last_ns; /* the starts of the first and of the last */
    uint32_t stream, frame;
};

struct model {
    const char *name; /* unique on its GPU */
    uint32_t process;
    enum grouping grouping;
    bool name_lasts;         /* the program or the user chose it: it is no id, and no line number */
    uint32_t site;           /* where it is launched. This and every site: a frame, or 0 */
    ARRAY(uint32_t) streams; /* indexes into the trace, busiest first */
    uint64_t kernels;
    int64_t busy_ns;
    uint64_t frames; /* whole ones in the judged time */
    double rate_hz;
    int64_t frame_gpu_ns; /* its busy time for one frame, less other contexts' turns */
    double alone_hz;      /* predicted: without the others, and slowed as much by tracing */
    int64_t latency_ns;   /* the median length of a frame */
    ARRAY(struct model_frame) each_frame; /* in order of time */
    ARRAY(struct work_run) work_runs;     /* their work */
    struct critical_path path;
    struct own_counters counters;
};

/* What a change would do, in falling order of worth. */
enum outlook {
    OUTLOOK_FRAMES,   /* more frames: it is advised */
    OUTLOOK_HEADROOM, /* the source sets the rate, but each frame would be done sooner */
    OUTLOOK_NO_HELP,
    OUTLOOK_HURTS,
    OUTLOOKS
};

struct change {
    const char *id;    /* "own-streams"; of two that pay only together, "own-streams+cuda-graphs" */
    const char *brief; /* a few words, in the imperative: "launch both, then wait" */
    const char *text;  /* how to make it, in the framework in use */
    uint32_t site;
    enum outlook outlook;
    uint32_t mends;    /* bits by enum cause_id */
    bool parts_models; /* it runs side by side what ran in order */
    /* For the untraced program: the geometric mean over the models, and its range. */
    double speedup, low, high;
    double latency_ratio; /* the time from a frame's first call to its last, after over before */
    double *rates_hz;     /* untraced, in the order of the GPU's models */
};

struct pair {
    uint32_t a, b; /* indexes into the GPU's models */
    enum verdict verdict;
    double parallel_share;
    int64_t together_ns; /* in which both really ran */
};

struct cause {
    enum cause_id id;
    double share; /* of the lost overlap */
    const char *evidence, *fix;
    uint32_t site;
    struct span at; /* a typical instance */
    uint32_t lane;  /* where it is best seen; a slice of this lane touches `at` */
};

/* From the end of a launch call to the start of its kernel. */
struct queue_wait {
    uint32_t process;
    uint64_t kernels;
    int64_t median_ns, p99_ns;
};

/* The kernels of one name in one process. */
struct kernel_figures {
    uint32_t name; /* text id of the whole name */
    uint32_t process;
    uint64_t count;
    int64_t sum_ns, median_ns; /* less other contexts' turns */
    int64_t preempted_ns;      /* those; UNMEASURED without residency */
    int64_t queue_median_ns, queue_p99_ns;
    double fill; /* how much of the GPU its grid can fill, 0 to 1, weighted by time */
    struct own_counters counters;
};

/* Of the judged time. */
struct gpu_utilization {
    double busy_share; /* a kernel or graph ran */
    int64_t idle_ns[IDLE_REASONS];
    int64_t copy_ns, copy_hidden_ns; /* copies ran; and a kernel ran meanwhile */
    double fill;                     /* the kernels' own, weighted by time */
    double gain_bound;               /* perfect overlap is at most this many times as fast */
    ARRAY(struct queue_wait) queue_waits;
    ARRAY(struct kernel_figures) kernels; /* most time first */
};

struct gpu_result {
    uint32_t gpu; /* index into the trace */
    /* Over the whole span, exactly. */
    uint64_t kernels, streams;
    int64_t kernel_sum_ns, kernel_busy_ns, overlap_ns, parallel_ns;

    /* The rest is of the judged time: the span less what is unknown or lost. */
    int64_t judged_ns;
    struct span judged; /* from its first instant to its last */
    enum verdict verdict;
    double parallel_share;
    const char *sentence;       /* does not repeat the verdict's name; the main point comes first */
    ARRAY(struct model) models; /* busiest first */
    ARRAY(struct pair) pairs;   /* weightiest first */
    ARRAY(struct cause) causes; /* largest share first */
    struct gpu_utilization use;
    uint64_t graphs;  /* runs that were recorded whole, and are not among the kernels above */
    int64_t graph_ns; /* their summed length */
    struct counter_figures counters;
    /* What to do about the full resource; or that the answer turns on counters; or NULL. */
    const char *counters_advice;
    const struct slicing *slicing; /* the analysis's, if it is of this GPU; or NULL */

    double gain;                  /* the sum of rate_hz over alone_hz; 1 is taking turns */
    double slowdown;              /* the share by which tracing lowered the rates */
    double replay_error;          /* how far the unedited replay is from the recorded rates */
    double *untraced_hz;          /* predicted, in the order of the models; or NULL */
    ARRAY(struct change) changes; /* best first; empty when nothing can be predicted */
    /* The best change with its rates; or else why none is advised, or nothing is predicted. */
    const char *advice;
};

struct warning {
    const char *id, *text;
    uint32_t process; /* or NO_ID */
};

/* An estimate: recorded events times what one was measured to cost, at the dear end. */
struct tracing_cost {
    int64_t added_ns;   /* to all traced threads; UNMEASURED unless dstop made the recording */
    double share;       /* of the time of the thread that paid most */
    double least_share; /* the same, at the cheap end */
    double slowdown;    /* the lead GPU's */
};

struct analysis {
    struct span span; /* what was asked for, within the window and what is loaded */
    bool complete;
    uint64_t lost;
    ARRAY(struct gpu_result) gpus; /* those with work in the span, by id */
    /* The headline: that of the GPU with most to say, which is gpus.items[lead] if there is one. */
    enum verdict verdict;
    const char *sentence;
    const char *advice; /* or NULL */
    size_t lead;
    ARRAY(struct warning) warnings; /* the trace's notes, the board's and the analysis's own */
    struct tracing_cost cost;
    struct slicing slicing;
    struct engine_uses engines;
    ARRAY(struct unseen_gpu) unseen_gpus;

    struct intern *texts; /* private */
};

struct analysis_options {
    struct span span;          /* SPAN_ALL for everything */
    const char *const *models; /* --model */
    size_t model_count;
    /* Past this many kernels and copies on one GPU, evenly spread stretches are judged in place of
     * the whole, which bounds time and memory. 0 is a million; a screen wants about 100,000. */
    size_t work_limit;
    /* Only that process's models and their frames: the rest is unknown, and it takes less time. */
    bool only_frames;
    uint32_t process;
};

/* The names in reports: "partly-parallel", "host-sync", "launching", "range". */
const char *analysis_verdict_name(enum verdict verdict);
const char *analysis_cause_name(enum cause_id id);
const char *analysis_idle_name(enum idle_reason reason);
const char *analysis_grouping_name(enum grouping grouping);
const char *analysis_outlook_name(enum outlook outlook);
/* NULL for one that is unknown. */
const char *analysis_bound_name(enum gpu_bound bound);

#endif
