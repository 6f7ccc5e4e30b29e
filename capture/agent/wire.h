/* The contract between an agent and dstop: one sealed memfd for each process, which holds a control
 * page and then a pool of blocks. The agent makes it and dstop opens it through /proc/PID/fd, so
 * the kernel decides who may record, in any namespace. dstop holds a lock on it while it records.
 *
 * A thread takes the lowest free block, appends records, publishes `used`, and seals the block when
 * it is full. dstop copies what is new and frees sealed blocks. A block has one writer, and a
 * thread's blocks are in order by `sequence`. With no block free, the record is dropped and
 * counted. Neither side trusts an offset or a size that it reads here.
 *
 * Times are the target's CLOCK_MONOTONIC, and ids are those of its own pid namespace. */
#ifndef DSTOP_CAPTURE_AGENT_WIRE_H
#define DSTOP_CAPTURE_AGENT_WIRE_H

#include <stdatomic.h>
#include <stdint.h>

/* An agent outlives the dstop that loaded it. These names and struct wire_hello never change; a
 * change to anything below them takes a new WIRE_VERSION. */
#define WIRE_MEMFD_NAME "dstop-agent-control"
#define WIRE_WAKE_SYMBOL "dstop_agent_wake"
#define WIRE_MAGIC UINT64_C(0x31746e6567617364)

struct wire_hello {
    _Atomic uint64_t magic; /* stored last */
    uint32_t version;
    int32_t pid;
    char release[48];
};

#define WIRE_VERSION 1
/* Set for a command that dstop starts and records at once: its agents record from their first
 * event, without waiting to be found. */
#define WIRE_EAGER_VARIABLE "DSTOP_RECORDING"
#define WIRE_LEND_NAME "dstop-lent-cupti"

enum {
    WIRE_CONTROL_BYTES = 65536, /* a whole page on every machine */
    WIRE_BLOCK_BYTES = 16384,
    WIRE_BLOCKS = 4096,
    WIRE_BYTES = WIRE_CONTROL_BYTES + WIRE_BLOCKS * WIRE_BLOCK_BYTES,
    WIRE_LEASE_MS = 1500, /* a window closes when the heartbeat has stood still for this long */
    WIRE_TEXT_SLOTS = 8192,
};

enum wire_source {
    WIRE_SOURCE_RANGES = 1,
    WIRE_SOURCE_ELEMENTS = 2,
    WIRE_SOURCE_CALLS = 4,
    WIRE_SOURCE_KERNELS = 8,
    WIRE_SOURCE_COPIES = 16,
    WIRE_SOURCE_MEMSETS = 32,
    WIRE_SOURCES_CUPTI = 4 | 8 | 16 | 32,
};

enum wire_answer {
    WIRE_ANSWER_NONE,
    WIRE_ANSWER_PATH,
    WIRE_ANSWER_LEND,
    WIRE_ANSWER_LENT,
    WIRE_ANSWER_REFUSED
};

/* Written by dstop, which then rings the bell. */
struct wire_request {
    _Atomic uint32_t bell;   /* a futex */
    _Atomic uint32_t window; /* 0 closes; a new number opens */
    _Atomic uint32_t heartbeat;
    uint32_t sources;
    uint32_t keep_cupti;
    _Atomic uint32_t answer; /* to WIRE_CUPTI_WANTED */
    char cupti_path[1024];
};

enum wire_cupti {
    WIRE_CUPTI_OFF,       /* not asked for, or not looked at yet */
    WIRE_CUPTI_NO_CUDA,   /* the process has not initialised CUDA */
    WIRE_CUPTI_WANTED,    /* it has, and the agent waits for an answer */
    WIRE_CUPTI_BORROWING, /* `lend_fd` is an empty memfd for dstop to fill */
    WIRE_CUPTI_ON,
    WIRE_CUPTI_REFUSED,
    WIRE_CUPTI_FAILED,   /* see `problem` and `cupti_error` */
    WIRE_CUPTI_CONFLICT, /* another profiler has it, or has taken it */
};

enum wire_flag {
    WIRE_FLAG_MPS = 1,
    WIRE_FLAG_LAUNCH_BLOCKING = 2,
    WIRE_FLAG_GRAPHS = 4,
    WIRE_FLAG_CUPTI_STAYS = 8,    /* it will not be removed after the window */
    WIRE_FLAG_NVTX_TAKEN = 16,    /* another tool receives the ranges */
    WIRE_FLAG_FROM_BIRTH = 32,    /* the process had no ranges or elements before `from_ns` */
    WIRE_FLAG_GPU_FROM_INIT = 64, /* nor GPU work before `gpu_from_ns` */
    WIRE_FLAG_EXITING = 128,
    WIRE_FLAG_LEASE_LAPSED = 256,
};

/* Written by the agent, about the window `opened`. */
struct wire_status {
    _Atomic uint32_t opened, closed;
    _Atomic uint32_t flags, cupti;
    _Atomic int32_t driver_version, cupti_version, cupti_error, lend_fd;
    _Atomic int64_t from_ns, until_ns; /* of ranges and elements; `until_ns` is 0 while open */
    _Atomic int64_t gpu_from_ns, gpu_until_ns; /* all GPU records between these are in the pool */
    _Atomic uint64_t dropped, gpu_dropped;     /* records that were lost */
    _Atomic uint64_t unfinished;               /* GPU work that the window's end cut off */
    char problem[256];
};

struct wire_control {
    struct wire_hello hello;
    struct wire_request request;
    struct wire_status status;
    _Alignas(64) _Atomic uint64_t next_sequence;
    _Atomic uint64_t taken[WIRE_BLOCKS / 64];
};

enum wire_block_state {
    WIRE_BLOCK_FREE,
    WIRE_BLOCK_OPEN,
    WIRE_BLOCK_SEALED
};

struct wire_block {
    _Atomic uint32_t state; /* stored after `sequence` and `tid` */
    _Atomic uint32_t used;
    uint64_t sequence;
    int32_t tid;
    uint32_t spare;
    unsigned char records[WIRE_BLOCK_BYTES - 24];
};

struct wire_memory {
    union {
        struct wire_control control;
        char page[WIRE_CONTROL_BYTES];
    };
    struct wire_block blocks[WIRE_BLOCKS];
};

_Static_assert(sizeof(struct wire_memory) == WIRE_BYTES, "the layout is the same everywhere");

enum wire_type {
    WIRE_GAP,         /* head: this thread lost records before this one */
    WIRE_PUSH,        /* range: id is the stack, one for each domain */
    WIRE_POP,         /* head: id is the stack */
    WIRE_ELEMENT_POP, /* head: id is the CPU time in microseconds */
    WIRE_START,       /* range: value is the range's id */
    WIRE_END,         /* value: the range's id */
    WIRE_MARK,        /* range */
    WIRE_TRANSIT,     /* range: value is its start */
    WIRE_THREAD_NAME, /* text: id is the thread */
    WIRE_STREAM_NAME, /* text: id is the stream */
    WIRE_KERNEL_NAME, /* text: id is a slot, which a later text may take over */
    WIRE_CALL_NAME,   /* text: as above */
    WIRE_CALL,        /* call: id is the correlation, as for the next four */
    WIRE_KERNEL,      /* work */
    WIRE_COPY,        /* work */
    WIRE_MEMSET,      /* work */
    WIRE_SYNC,        /* sync */
    WIRE_DEVICE,      /* device: id is the process's number for it */
    WIRE_CONTEXT,     /* context */
    WIRE_STREAM,      /* stream */
    WIRE_TYPES
};

#define WIRE_ELEMENT_STACK UINT32_MAX

struct wire_head {
    uint16_t type;
    uint16_t size_bytes; /* of the whole record; a multiple of 8 */
    uint32_t id;
    int64_t time_ns;
};

struct wire_value {
    struct wire_head head;
    uint64_t value;
};

enum wire_range_kind {
    WIRE_RANGE_NAMED,
    WIRE_RANGE_UNNAMED, /* the name is the caller's address in hexadecimal */
    WIRE_RANGE_ELEMENT,
    WIRE_RANGE_ELEMENT_WAIT,
    WIRE_RANGE_PROBE,
};

/* Names travel with each range. Copying one costs less than looking it up, needs no table, and
 * leaves nothing for a lost record or a fork to spoil. */
struct wire_range {
    struct wire_head head;
    uint64_t value;
    uint8_t kind;
    char texts[]; /* the name, the domain and the category, each with its NUL */
};

struct wire_text {
    struct wire_head head;
    char text[];
};

struct wire_call {
    struct wire_head head;
    int64_t end_ns;
    int32_t tid;
    uint32_t name;
};

struct wire_work {
    struct wire_head head;
    int64_t end_ns;
    uint32_t device, context, stream, in_graph;
    union {
        struct {
            uint32_t name, grid[3], block[3], registers, shared_bytes;
        } kernel;
        struct {
            uint64_t size_bytes;
            uint32_t direction, from_memory, to_memory; /* as CUPTI numbers them */
        } copy;
    };
};

enum wire_sync_kind {
    WIRE_SYNC_EVENT = 1,
    WIRE_SYNC_WAIT,
    WIRE_SYNC_STREAM,
    WIRE_SYNC_CONTEXT,
    WIRE_SYNC_RECORD
};

struct wire_sync {
    struct wire_head head;
    uint32_t kind, context, stream; /* the context is 0 where it is not known */
    uint32_t event;                 /* part of its address */
};

struct wire_device {
    struct wire_head head;
    uint32_t sm_count, warps_per_sm, blocks_per_sm, registers_per_sm, shared_bytes_per_sm;
    uint8_t uuid[16];
    char name[68];
};

struct wire_context {
    struct wire_head head;
    uint32_t device, default_stream, green_parent, spare;
};

struct wire_stream {
    struct wire_head head;
    uint32_t context, flag;
    int32_t priority;
    uint32_t spare;
};

#endif
