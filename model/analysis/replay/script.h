/* An excerpt of the graph in the form that a replay runs: each actor is a player with a loop of
 * ops, and each work a task. Times are what each piece would take alone, in nanoseconds; what
 * sharing adds is the replay's to work out. A change is an edit to a copy of this. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_SCRIPT_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_SCRIPT_H

#include "model/analysis/graph/nodes.h"

enum {
    SCRIPT_QUEUES = 64, /* sets of them are kept as bits */
    SCRIPT_PLAYERS = 64,
    SCRIPT_MODELS = 16,
    SCRIPT_NO_MODEL = SCRIPT_MODELS,
    /* Processes and contexts are numbered below this, also when an edit makes more. */
    SCRIPT_GROUPS = SCRIPT_QUEUES + SCRIPT_PLAYERS + SCRIPT_MODELS + 1,
};

/* The part of the GPU that a task shares with others. */
enum engine {
    ENGINE_SMS,
    ENGINE_UPLOAD,
    ENGINE_DOWNLOAD,
    ENGINE_NONE,
    ENGINES
};

/* What host time shares with the other threads of its process. */
enum host_lock {
    LOCK_NONE,
    LOCK_DRIVER,
    LOCK_GIL,
    LOCK_GIL_EAGER,  /* the GIL, handed over at each operator */
    LOCK_GIL_STREAM, /* and the launches go into a stream that another thread feeds too */
    HOST_LOCKS
};

struct gpu_task {
    float length_ns;
    float stall_ns; /* it waited this long in its queue for something that was not recorded */
    float demand;   /* the share of its engine that it asks for */
    float memory;   /* and of the memory's bandwidth; 0 without counters */
    float tail_ns;  /* only for this last part of it can a later kernel find room */
    uint32_t after; /* a task in another queue, or NO_ID */
    uint8_t queue, engine;
    bool computes, ends_frame;
    uint8_t after_edge; /* enum edge_kind; EDGE_STREAM within one model */
};

/* A step with the host time before it. In order: lead, rest, tail; then the call, which is before,
 * the launch of its tasks, the wait, and after. */
struct op {
    double beat_ns;  /* with `paced`: the rest lasts at least until this, in the first lap */
    uint64_t queues; /* the wait is for all that these were given before it */
    float lead_ns, rest_ns, tail_ns, before_ns, after_ns;
    float latency_ns;  /* from the launch to the earliest start */
    float turnover_ns; /* from one task's end to the start of the next */
    float speed;       /* of its tasks, against the recording */
    uint32_t id;
    uint32_t first_task, tasks;
    uint32_t until; /* the wait is for this task; or NO_ID */
    uint32_t waker; /* the rest follows this op, or with EDGE_CALLBACK this task; or NO_ID */
    uint8_t model, edge, scope, kind; /* enum edge_kind of its rest, enum scope, enum call_kind */
    uint8_t gap_lock, call_lock;      /* enum host_lock */
    bool paced, waker_lags;           /* the second: it follows the waker's last lap */
    bool in_copy_line; /* it waits for other threads' pageable copies, and they for it */
    bool delayed;      /* its rest was a wait for a core or the GIL, and not for input */
    bool opens_frame, eager, in_burst, pageable;
};

struct player {
    ARRAY(struct op) ops;
    double start_ns, lap_ns; /* as recorded */
    uint32_t process;
};

/* One model's work in one stream. */
struct task_queue {
    uint64_t siblings;                 /* the queues of its stream, itself too */
    uint64_t fences;                   /* those that the default stream orders it with */
    uint32_t stream, process, context; /* the stream is the trace's; contexts take turns */
    int32_t priority;
    uint8_t model;
};

struct script {
    const struct gpu_task *tasks; /* lent to every copy */
    size_t task_count, op_ids;
    struct player players[SCRIPT_PLAYERS];
    struct task_queue queues[SCRIPT_QUEUES];
    size_t player_count, queue_count, models;
    double turn_ns;   /* of a context, while another waits */
    double switch_ns; /* from one context to another */
    /* By model, and last for work in none. */
    double launch_ns[SCRIPT_MODELS + 1]; /* the usual length of an eager launch */
    uint32_t frames[SCRIPT_MODELS + 1];  /* in one lap */
    /* An edit has parted the models of one thread, so the host must now keep each record of an
     * event before the wait for it. Otherwise a wait is for the latest record, as in CUDA. */
    bool keeps_event_order;
    unsigned dropped; /* bits by enum edge_kind: such edges between two models are ignored */
};

/* Gives the op's eager host time, if it has any, this lock in place of its own. */
static inline void script_relock(struct op *op, enum host_lock lock)
{
    op->gap_lock = op->gap_lock >= LOCK_GIL_EAGER ? (uint8_t)lock : op->gap_lock;
    op->call_lock = op->call_lock >= LOCK_GIL_EAGER ? (uint8_t)lock : op->call_lock;
}

/* Whether there are several contexts. */
bool script_takes_turns(const struct script *script);

static inline enum engine script_engine(const struct label *work)
{
    return work->kind != SLICE_COPY                 ? ENGINE_SMS
           : work->direction == COPY_HOST_TO_DEVICE ? ENGINE_UPLOAD
           : work->direction == COPY_DEVICE_TO_HOST ? ENGINE_DOWNLOAD
                                                    : ENGINE_NONE;
}

/* How many times as slow each of `count` users of one thing runs, if they ask for `demand` of it.
 */
static inline double script_slowing(size_t count, double demand)
{
    return count > 1 && demand > 1 ? demand : 1;
}

/* A context's turn while another waits, where it was not measured. */
#define TURN_NS 2.1e6
/* So much of a kernel is latency: its start, its first loads and its end. That suffers from any
 * company. */
#define KERNEL_LATENCY_NS 2500.0

/* What a kernel of this length asks for, if its blocks reach that share of the SMs. For about a
 * microsecond of it, they are not yet there, or have left. */
static inline float script_demand(double reached, double length_ns)
{
    return (float)(reached * length_ns / (length_ns + US_NS));
}

/* How many times as long that latency is beside kernels that ask for `others`. On an H100, kernels
 * of 2 µs take 1.35 times as long beside their like, and twice as long beside one that fills it. */
static inline double script_latency_slowing(double others)
{
    return 1.3 + (others < 1 ? others * others : 1);
}

/* Two eager PyTorch threads make about 0.9 of the launches that one makes, and a tenth fewer
 * again if they share a stream. */
static inline double script_lock_demand(enum host_lock lock)
{
    return lock == LOCK_GIL_STREAM ? 1.22 : lock == LOCK_GIL_EAGER ? 1.1 : 1;
}

/* How many times as long eager launches take while another process makes them too. With their
 * colder caches, two PyTorch processes then gain 1.75 under MPS, and 1.55 without. */
static inline double script_neighbour_slowing(const struct script *script)
{
    return script_takes_turns(script) ? 1.22 : 1.09;
}

/* Whether it is the GIL or the driver's lock, as an index below 2. */
static inline size_t script_lock_index(enum host_lock lock)
{
    return lock != LOCK_DRIVER;
}

/* False when memory runs out. Release the copy either way. */
bool script_copy(struct script *copy, const struct script *script);
/* Leaves the tasks to their owner. */
void script_release(struct script *script);

#endif
