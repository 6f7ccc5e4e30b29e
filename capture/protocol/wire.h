/* The contract between an agent and dstop: one sealed memfd for each window, which holds a control
 * page and then a pool of blocks. The agent makes it and dstop opens it through /proc/PID/fd, so
 * the kernel decides who may record, in any namespace. dstop holds a lock on it while it records.
 *
 * A thread takes the lowest free block, appends records, publishes `used`, and seals the block when
 * it is full. dstop copies what is new and frees sealed blocks. A block has one writer, and a
 * thread's blocks are in order by `sequence`. With no block free, the record is dropped and
 * counted. Neither side trusts an offset or a size that it reads here.
 *
 * Times are the target's CLOCK_MONOTONIC, and ids are those of its own pid namespace. */
#ifndef DSTOP_CAPTURE_PROTOCOL_WIRE_H
#define DSTOP_CAPTURE_PROTOCOL_WIRE_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/protocol/python_layout.h"

/* Every mapping of an agent has this in its path. */
#define WIRE_AGENT_NAME "dstop-agent"
/* An agent outlives the dstop that loaded it, so the contract grows by addition alone:
 * - A source gets a new bit. An agent lists the bits that it knows in `abilities`.
 * - A record gets a new type, or new fields at its end. A reader skips what it does not know.
 * - A request or a status gets new fields at its end, for which 0 means "as before".
 * Only a change that breaks these rules takes a new WIRE_VERSION, and a restart of the pipeline.
 * These names and struct wire_hello never change. The symbol takes nothing and returns an errno. */
#define WIRE_MEMFD_NAME "dstop-agent-control"
#define WIRE_WAKE_SYMBOL "dstop_agent_wake"
#define WIRE_MAGIC UINT64_C(0x31746e6567617364)

struct wire_hello {
    _Atomic uint64_t magic; /* stored last */
    uint32_t version;
    int32_t pid;
    char release[48];
};

#define WIRE_VERSION 2
#define WIRE_LEND_NAME "dstop-lent-cupti"

enum {
    WIRE_CONTROL_BYTES = 65536, /* a whole page on every machine */
    WIRE_BLOCK_BYTES = 16384,
    WIRE_MOST_BLOCKS = 4096,
    WIRE_LEAST_BLOCKS =
        64,               /* their number is a multiple of this, and follows from the file's size */
    WIRE_LEASE_MS = 1500, /* a window closes when the heartbeat has stood still for this long */
    WIRE_TEXT_SLOTS = 8192,
    WIRE_NODES = 6000,
    WIRE_STACK_BYTES = 131072, /* the most that is copied of a native stack */
    WIRE_MESSAGE_BYTES = WIRE_STACK_BYTES + 64,
    WIRE_PYTHON_FRAMES = 256, /* outer ones are left out */
};

enum wire_source {
    WIRE_SOURCE_RANGES = 1,
    WIRE_SOURCE_ELEMENTS = 2,
    WIRE_SOURCE_CALLS = 4,
    WIRE_SOURCE_KERNELS = 8,
    WIRE_SOURCE_COPIES = 16,
    WIRE_SOURCE_MEMSETS = 32,
    WIRE_SOURCE_SITES = 64,
    WIRE_SOURCES_CUPTI = 4 | 8 | 16 | 32,
    WIRE_SOURCES_ALL = 0xffffff, /* room for later ones */
};

enum wire_answer {
    WIRE_ANSWER_NONE,
    WIRE_ANSWER_PATH,
    WIRE_ANSWER_LEND,
    WIRE_ANSWER_LENT,
    WIRE_ANSWER_REFUSED
};

/* A window goes through these once, in order. One that nobody claims is never open. */
enum wire_stage {
    WIRE_WAITING,
    WIRE_OPEN,
    WIRE_CLOSED, /* all its records are in the pool */
    WIRE_GONE,   /* and the agent has let go of the memory */
};

/* Written by dstop. The agent looks at it every few milliseconds. */
struct wire_request {
    _Atomic uint32_t stage; /* the one that dstop wants; stored last */
    _Atomic uint32_t heartbeat;
    uint32_t sources;
    uint32_t keep_cupti;
    _Atomic uint32_t answer; /* to WIRE_CUPTI_WANTED */
    char cupti_path[1024];
    _Atomic uint32_t has_python; /* the answer to WIRE_FLAG_PYTHON; stored after `python` */
    struct python_layout python;
    _Atomic uint32_t rest_ms; /* the agent may look this seldom; 0 leaves it to the agent */
    uint32_t whole_graphs;    /* one record for a graph's run, where that is safe */
    uint32_t risky_copies;    /* copies, also under a CUPTI that can crash on them */
};

enum wire_cupti {
    WIRE_CUPTI_OFF,       /* not asked for, or not looked at yet */
    WIRE_CUPTI_NO_CUDA,   /* the process has not initialised CUDA */
    WIRE_CUPTI_WANTED,    /* it has, and the agent waits for an answer */
    WIRE_CUPTI_BORROWING, /* `lend_fd` is an empty memfd for dstop to fill */
    WIRE_CUPTI_ON,
    WIRE_CUPTI_REFUSED,
    WIRE_CUPTI_FAILED,        /* see `problem` and `cupti_error` */
    WIRE_CUPTI_CONFLICT,      /* another profiler has it, or has taken it */
    WIRE_CUPTI_EARLIER_GRAPH, /* it was stopped for a graph that this version cannot trace */
    WIRE_CUPTI_LEAKING,       /* it was stopped for good, in this window or an earlier one */
};

enum wire_flag {
    WIRE_FLAG_MPS = 1,
    WIRE_FLAG_LAUNCH_BLOCKING = 2,
    WIRE_FLAG_GRAPHS = 4,
    WIRE_FLAG_CUPTI_STAYS = 8,    /* it will not be removed after the window */
    WIRE_FLAG_NVTX_TAKEN = 16,    /* another tool receives the ranges */
    WIRE_FLAG_FROM_BIRTH = 32,    /* the process had no ranges or elements before the window */
    WIRE_FLAG_GPU_FROM_INIT = 64, /* nor GPU work before `gpu_from_ns` */
    WIRE_FLAG_EXITING = 128,
    WIRE_FLAG_LEASE_LAPSED = 256,
    WIRE_FLAG_FROM_REQUEST = 512,   /* it has had none since dstop asked: see mailbox.h */
    WIRE_FLAG_INJECTED = 1024,      /* NVTX has had the agent as its tool from the start */
    WIRE_FLAG_STILL_TRACING = 2048, /* CUPTI could not be switched off safely */
    WIRE_FLAG_THREADS = 4096,       /* more than one thread uses CUDA */
    WIRE_FLAG_SITES = 8192,         /* it has looked for Python, and takes stacks */
    WIRE_FLAG_PYTHON = 16384,       /* it has found one whose frames are safe to read */
    WIRE_FLAG_NO_COPIES = 32768,    /* they were left out, because this CUPTI can crash on them */
    WIRE_FLAG_WHOLE_GRAPHS = 65536,
    WIRE_FLAG_BLIND_TO_GRAPHS = 131072, /* the first launch of one will stop the tracing */
    WIRE_FLAG_TENSORRT_SILENT = 262144, /* it started NVTX with no tool, and makes no ranges */
};

/* Written by the agent. */
struct wire_status {
    _Atomic uint32_t stage, flags, cupti;
    _Atomic int32_t driver_version, cupti_version, cupti_error, lend_fd;
    _Atomic int64_t ranges_from_ns, elements_from_ns; /* 0 until their hooks are in */
    _Atomic int64_t until_ns;                         /* of both; 0 while open */
    _Atomic int64_t gpu_from_ns, gpu_until_ns; /* all GPU records between these are in the pool */
    _Atomic uint64_t dropped, gpu_dropped;     /* records that were lost */
    _Atomic uint64_t unfinished;               /* GPU work that the window's end cut off */
    char problem[256];
};

/* One test of a native stack: whether the low half of a word, counted from the stack pointer, is
 * this value. If so the next node follows, and if not `other`, where 0 is none. */
struct wire_node {
    uint32_t value;
    uint16_t word, other;
};

/* As a node's word: all tests have passed, and the value is the site. */
#define WIRE_LEAF UINT16_MAX

/* Written by dstop: the native stacks that it has unwound, as a tree of their return addresses. */
struct wire_sites {
    /* Moves when dstop forgets the keys that it was sent, and before it reuses a node. */
    _Atomic uint32_t generation;
    _Atomic uint32_t root;
    _Atomic uint64_t nodes[WIRE_NODES];
};

static inline struct wire_node wire_node_at(const struct wire_sites *sites, size_t index)
{
    uint64_t bits = sites->nodes[index];
    return (struct wire_node){(uint32_t)bits, (uint16_t)(bits >> 32), (uint16_t)(bits >> 48)};
}

static inline void wire_node_set(struct wire_sites *sites, size_t index, struct wire_node node)
{
    sites->nodes[index] = node.value | (uint64_t)node.word << 32 | (uint64_t)node.other << 48;
}

struct wire_control {
    struct wire_hello hello;
    uint32_t abilities; /* wire_source bits */
    _Alignas(4096) struct wire_request request;
    _Alignas(4096) struct wire_status status;
    _Alignas(4096) _Atomic uint64_t next_sequence;
    _Atomic uint64_t taken[WIRE_MOST_BLOCKS / 64];
    _Alignas(4096) struct wire_sites sites;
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
    struct wire_block blocks[];
};

_Static_assert(sizeof(struct wire_memory) == WIRE_CONTROL_BYTES &&
                   sizeof(struct wire_block) == WIRE_BLOCK_BYTES,
               "the layout is the same everywhere");

static inline size_t wire_size_bytes(size_t block_count)
{
    return WIRE_CONTROL_BYTES + block_count * WIRE_BLOCK_BYTES;
}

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
    /* Ranges that began before the window. The id is the thread that began one, and the value is
     * the same wherever one range is meant. The time is its end, or 0 while it is open. */
    WIRE_EARLIER_PUSH,
    WIRE_EARLIER_START,
    WIRE_MISSED, /* missed: id is a wire_miss */
    WIRE_PART,   /* part: id is a wire_message */
    WIRE_PROBE,  /* probe: of the push that follows */
    WIRE_BUFFER, /* buffer: id is a wire_passage */
    WIRE_GRAPH,  /* work: a whole run */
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
    WIRE_RANGE_NO_ROOM, /* as WIRE_RANGE_UNNAMED, but the agent had no room for the name */
};

/* Names travel with each range. Copying one costs less than looking it up, needs no table, and
 * leaves nothing for a lost record or a fork to spoil. */
struct wire_range {
    struct wire_head head;
    uint64_t value;
    uint8_t kind;
    char texts[]; /* the name, the domain and the category, each with its NUL */
};

enum wire_miss {
    WIRE_MISS_HOOKED_LATE, /* libraries that were in use before their hooks were in */
    WIRE_MISS_UNSEEN,      /* libraries that came and went between two looks */
    WIRE_MISS_UNKEPT,      /* ranges that were open before the window, and had no room */
    WIRE_MISSES
};

/* Work that may have happened between `since_ns` and the head's time, and was not recorded. */
struct wire_missed {
    struct wire_head head;
    int64_t since_ns;
    uint32_t sources, count;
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

/* With this bit a site is the key of a message, and without it a leaf's value. The bit
 * alone is a stack that was wanted and could not be taken. */
#define WIRE_SITE_KEY (UINT64_C(1) << 63)

/* A WIRE_CALL that is long enough. */
struct wire_sited_call {
    struct wire_call call;
    uint64_t site;
};

enum wire_message {
    WIRE_NATIVE_STACK, /* wire_registers, then the stack from its pointer up */
    WIRE_PYTHON_CODE,  /* wire_python_code, then its name, file and line table */
    WIRE_PYTHON_STACK, /* wire_python_frame for each, innermost first */
    WIRE_MESSAGES
};

/* A message's parts come in order, with other threads' records between them. */
struct wire_part {
    struct wire_head head;
    uint64_t key;
    uint32_t offset, size_bytes, total_bytes, spare;
    unsigned char bytes[];
};

struct wire_registers {
    uint64_t pc, stack, frame;
};

struct wire_python_code {
    int32_t first_line;
    uint16_t name_bytes, file_bytes;
    uint8_t name_width, file_width; /* of a character, in bytes */
    uint16_t minor;
};

struct wire_python_frame {
    uint64_t code; /* its key */
    int64_t offset_bytes;
};

/* Addresses in the target, and GStreamer's id of the probe within its pad. */
struct wire_probe {
    struct wire_head head;
    uint64_t function, data, pad, id;
};

enum wire_passage {
    WIRE_PUSHED,
    WIRE_PROBED,
    WIRE_DISCARDED, /* by a probe */
    WIRE_TAKEN,     /* by `to`, from where it waited */
    WIRE_PULLED,    /* by the application, from an appsink; `port` lies just below that in memory */
    WIRE_LINKED,    /* no buffer: the link exists, and `stamp` is its wire_link_state */
    WIRE_PASSAGES
};

enum wire_link_state {
    WIRE_LINK_PLAYING,
    WIRE_LINK_STOPPED,
    WIRE_LINK_ENDED,
    WIRE_LINK_IN_FROM, /* playing, and the operator at that end is at work */
    WIRE_LINK_IN_TO,
    WIRE_LINK_STATES
};

enum wire_link_text {
    WIRE_FROM_NAME,
    WIRE_FROM_FACTORY,
    WIRE_FROM_PAD,
    WIRE_TO_NAME,
    WIRE_TO_FACTORY,
    WIRE_TO_PAD,
    WIRE_MEDIA,
    WIRE_LINK_TEXTS
};

/* A buffer on the link between two elements, which are known by their addresses. With a `from` of
 * 0 it has only a port, and is on the link that was last named with that. */
struct wire_buffer {
    struct wire_head head;
    uint64_t from, to;
    uint64_t port;          /* the pad at which it enters `to` */
    uint64_t stamp, memory; /* its timestamp, or UINT64_MAX; and where its data is */
    uint64_t origin;        /* what the link's timestamps count from */
    int32_t level;          /* the buffers in the queue `to` before it; -1 if that was not read */
    uint32_t fill;          /* in thousandths of the queue's nearest limit */
    char texts[];           /* by wire_link_text, each with its NUL */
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
