/* A trace in memory. Every source (agents, a capture, an importer) adds to one through this header,
 * and every screen and analysis reads one. One thread only.
 *
 * Things refer to each other by index. Indexes are stable, except under forget.h, but a pointer
 * into an array is good only until the next addition. Sources fill in the fields of what they
 * added. An addition that runs out of memory sets `failed` and gives NO_ID, and additions that are
 * given NO_ID do nothing. */
#ifndef DSTOP_MODEL_TRACE_TRACE_H
#define DSTOP_MODEL_TRACE_TRACE_H

#include "model/base/intern.h"
#include "model/trace/label.h"
#include "model/trace/lane.h"

/* The numbers in these enums are stored in captures: add, never renumber. */
enum process_flag {
    PROCESS_MPS = 1,
    PROCESS_LAUNCH_BLOCKING = 2, /* CUDA_LAUNCH_BLOCKING is on */
    PROCESS_NO_CUDA = 4,         /* known not to have initialised CUDA: no kernels is the truth */
    PROCESS_PYTORCH = 8,         /* these four: its libraries were loaded */
    PROCESS_HOLOSCAN = 16,
    PROCESS_DEEPSTREAM = 32,
    PROCESS_GSTREAMER = 64,
    PROCESS_PYTHON = 128,   /* it runs CPython */
    PROCESS_TENSORRT = 256, /* its library was loaded */
};

struct process {
    int32_t pid, parent_pid; /* as the user sees them; a parent of 0 is unknown */
    uint32_t name, command;  /* text ids */
    uint32_t flags;
    /* When it existed, as far as is known; SPAN_ALL at first. Outside this, nothing is missing. */
    struct span life;
    /* The time for which each source is complete, but for `losses`. Empty, as at first, means not
     * recorded. Time outside it is unknown, never idle. */
    struct span covered[SOURCE_COUNT];
    uint32_t sync_lane;
    /* Private: the ends of its chain of lanes of each kind, and of its threads, plus one. */
    uint32_t first_lanes[LANE_KINDS], last_lanes[LANE_KINDS];
    uint32_t first_thread, last_thread;
};

struct thread {
    uint32_t process;
    int32_t tid;
    uint32_t name;
    uint32_t lanes[LANE_KINDS]; /* NO_ID until used, and for kinds that are not a thread's */
    uint32_t next;              /* see trace_first_thread */
};

/* Figures are 0 when unknown. */
struct gpu {
    int32_t id; /* the number shown to the user */
    uint32_t uuid, name;
    uint32_t sm_count, warps_per_sm, blocks_per_sm, registers_per_sm, shared_bytes_per_sm;
};

enum stream_kind {
    STREAM_UNKNOWN = 0,
    STREAM_BLOCKING = 1,
    STREAM_NON_BLOCKING = 2,
    STREAM_DEFAULT = 3, /* the legacy default stream */
};

struct stream {
    uint32_t process;
    uint32_t context, number; /* the process's own ids */
    uint32_t gpu;             /* NO_ID until known; a stream with work always has one */
    uint32_t green_parent;    /* the context that this green one is part of, or 0 */
    uint32_t name;            /* from NVTX */
    int32_t priority;
    enum stream_kind kind;
    uint32_t lane; /* NO_ID until used */
};

/* A board's, GPU's or process's own reading. A sample's value is its arg divided by `divisor`. */
struct meter {
    uint32_t key;        /* text id of a stable name, such as gpu.load */
    uint32_t name, unit; /* text ids, for people */
    int32_t divisor;
    int32_t full_scale; /* in the unit of arg; 0 when it has none */
    uint32_t absent;    /* text id of why it cannot be read, or 0 */
    uint32_t lane;
    uint32_t process; /* the index plus one of the process that it is of, and goes with; or 0 */
};

/* Records that existed and did not arrive. */
struct loss {
    uint32_t process;
    uint32_t thread;  /* NO_ID for all of them */
    uint32_t sources; /* bits: 1 << enum source */
    struct span span;
    uint64_t count; /* at least 1 */
};

enum note_level {
    NOTE_INFO = 0,       /* for the Info view */
    NOTE_WARNING = 1,    /* for the first screen and the report's warnings too */
    NOTE_INCOMPLETE = 2, /* and the report's `complete` is false */
};

struct note {
    uint32_t id, text; /* text ids: a stable word such as no-cupti, and the cause with its fix */
    uint32_t process;  /* or NO_ID */
    enum note_level level;
};

struct trace {
    struct span window;
    int64_t zero_ns;      /* the time shown as 0 and counted from by --from, --to and at_ns */
    int64_t zero_unix_ns; /* the wall clock at zero_ns; 0 when unknown */
    /* While a file is still loading, everything from here on is unknown; otherwise TIME_MAX. */
    int64_t loaded_ns;
    enum trace_origin origin;
    bool failed;
    /* Past this much, new texts all read "(too many names)" and new labels lose their figures. This
     * bounds a live trace, in which names are never forgotten. 0 is no limit. */
    uint64_t name_budget_bytes;
    uint64_t moved; /* how often commits have laid a slice again, because an earlier one came */

    ARRAY(struct process) processes;
    ARRAY(struct thread) threads;
    ARRAY(struct gpu) gpus;
    ARRAY(struct stream) streams;
    ARRAY(struct meter) meters;
    ARRAY(struct lane) lanes;
    ARRAY(struct loss) losses;
    ARRAY(struct note) notes;

    /* Private to this folder and model/naming/names.c. */
    struct intern *texts, *labels, *frames, *arguments, *thread_keys, *stream_keys;
    struct numbers *numbers;
    struct callers *callers;
    bool links_refused;
};

struct trace *trace_open(void);
void trace_close(struct trace *trace);
/* Makes it as new. False, with no change, when memory runs out. */
bool trace_clear(struct trace *trace);

/* Text id 0 is "", and is also what running out of memory gives. Text is kept as it came. */
uint32_t trace_add_text(struct trace *trace, const char *text);
const char *trace_text(const struct trace *trace, uint32_t id);
uint32_t trace_text_count(const struct trace *trace);
uint32_t trace_add_label(struct trace *trace, const struct label *label);
const struct label *trace_label(const struct trace *trace, uint32_t id);
uint32_t trace_label_count(const struct trace *trace);
/* Build a chain from its end: a stack from the outermost frame. NO_ID, past half the budget for
 * names, passes along the chain, and the label that gets it keeps neither chain. */
uint32_t trace_add_frame(struct trace *trace, struct stack_frame frame);
uint32_t trace_add_argument(struct trace *trace, struct argument argument);
/* NULL for 0. */
const struct stack_frame *trace_frame(const struct trace *trace, uint32_t link);
const struct argument *trace_argument(const struct trace *trace, uint32_t link);
uint32_t trace_frame_count(const struct trace *trace);
uint32_t trace_argument_count(const struct trace *trace);

/* Always a new one, since pids are reused. */
uint32_t trace_add_process(struct trace *trace, int32_t pid);
uint32_t trace_add_gpu(struct trace *trace, int32_t id);
uint32_t trace_add_meter(struct trace *trace, const char *key);
/* These find, or else add. */
uint32_t trace_thread(struct trace *trace, uint32_t process, int32_t tid);
uint32_t trace_stream(struct trace *trace, uint32_t process, uint32_t context, uint32_t number);
uint32_t trace_lane(struct trace *trace, enum lane_kind kind, uint32_t owner);

/* NO_ID where the process has no such thread. */
uint32_t trace_find_thread(const struct trace *trace, uint32_t process, int32_t tid);

/* The process's first lane of a kind. Each lane's `next` leads to the others, and NO_ID ends it. */
static inline uint32_t trace_first_lane(const struct trace *trace, uint32_t process,
                                        enum lane_kind kind)
{
    return trace->processes.items[process].first_lanes[kind] - 1;
}

/* The process's first thread. The others follow as its lanes do. */
static inline uint32_t trace_first_thread(const struct trace *trace, uint32_t process)
{
    return trace->processes.items[process].first_thread - 1;
}

/* The outermost row of one of a thread's lanes; NULL where it has no slices. */
static inline const struct row *trace_thread_row(const struct trace *trace, uint32_t thread,
                                                 enum lane_kind kind)
{
    uint32_t id = trace->threads.items[thread].lanes[kind];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    return lane && lane->rows.count > 0 && row_count(lane->rows.items[0]) > 0 ? lane->rows.items[0]
                                                                              : NULL;
}

/* NULL also where its time on the CPU was only sampled. */
static inline const struct row *trace_exact_cpu_row(const struct trace *trace, uint32_t thread)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_CPU);
    return row && trace_label(trace, row_slice(row, 0).label)->kind == SLICE_CPU ? row : NULL;
}

/* NO_ID for a lane that is no thread's, and for NO_ID. */
static inline uint32_t trace_lane_thread(const struct trace *trace, uint32_t id)
{
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    return lane && lane_descriptors[lane->kind].owner == OWNER_THREAD ? lane->owner : NO_ID;
}

/* The slice is pending until trace_commit. One that ends before it starts, or lies outside
 * TIME_MIN and TIME_MAX, is refused with false. */
bool trace_add_slice(struct trace *trace, uint32_t lane, struct slice slice);
/* A loss that continues an earlier one of the same kind is merged with it. */
void trace_add_loss(struct trace *trace, struct loss loss);
/* One note for each id and process: a later one replaces the earlier. */
void trace_add_note(struct trace *trace, enum note_level level, const char *id, uint32_t process,
                    const char *format, ...) __attribute__((format(printf, 5, 6)));
/* The text of the first note with this id, or NULL. */
const char *trace_note_text(const struct trace *trace, const char *id);
/* Whether a count has grown enough to write its note anew: each text is kept for good. */
static inline bool trace_recount_due(uint64_t noted, uint64_t count)
{
    return count - noted > noted / 64;
}
/* Indexes what is pending. False once anything has run out of memory. */
bool trace_commit(struct trace *trace);
/* Forgets slices and losses that end before `time_ns`, and starts the window there. */
void trace_trim(struct trace *trace, int64_t time_ns);
/* After threads, streams or lanes have been moved: lets them be found again. */
void trace_make_keys(struct trace *trace);

/* Whether open kernels of these two streams really run at once: one context, green contexts of one,
 * or MPS. Otherwise they are on two GPUs, or take turns however their bars overlap. */
bool trace_streams_share(const struct trace *trace, uint32_t a, uint32_t b);
/* Streams of one GPU share it exactly when this is the same for them. */
uint64_t trace_sharing_key(const struct trace *trace, uint32_t stream);

size_t trace_slice_count(const struct trace *trace);
size_t trace_memory_bytes(const struct trace *trace);

#endif
