/* The dependency graph of one GPU. Its nodes are the works of a workload, the host calls that
 * launch them or wait for them, and the rests between those calls. Each node keeps the edge that
 * was met last, so walking those edges back from any node gives what it waited for. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_NODES_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_NODES_H

#include "model/analysis/models/lineup.h"

enum edge_kind {
    EDGE_UNSEEN, /* the launch was not recorded, and nothing on the GPU held it */

    /* Into a work. All but the first come from another work. */
    EDGE_LAUNCH,
    EDGE_STREAM,    /* a stream runs in order, and so does a graph */
    EDGE_FENCE,     /* the legacy default stream and the blocking streams wait for each other */
    EDGE_EVENT,     /* its stream was told to wait for an event */
    EDGE_COPY_LOCK, /* a process makes one copy to or from pageable memory at a time */
    EDGE_CONTEXT,   /* contexts take turns */
    EDGE_ROOM,      /* a kernel left no room on the SMs, or a copy had the copy engine */

    /* Into the end of a rest. */
    EDGE_SLEEP,    /* from nothing that is seen: a fixed sleep, or input with no beat */
    EDGE_PACE,     /* from a source that keeps a beat */
    EDGE_CALLBACK, /* from the actor's own work, as with a host function or a future */
    EDGE_QUEUE,    /* from a step of the actor that feeds it */
    EDGE_LOCK,     /* from a step of an actor with which it takes turns */
    EDGE_GIL,      /* from a thread that ran Python, and makes no CUDA calls */
    EDGE_CORE,     /* from the kernel, which had no core for it */
    /* And EDGE_COPY_LOCK, from the step of the copy. */
};

struct edge {
    uint32_t from; /* a work or a step, by the kind; or NO_ID */
    uint8_t kind;  /* enum edge_kind */
    bool inferred; /* from timing, where the trace has no record of it */
};

/* The edges of the work with the same index. */
struct work_node {
    int64_t ready_ns; /* when only the GPU itself could still hold it back */
    struct edge met;
    struct edge after; /* from work in another stream, whether or not it was met last */
    uint32_t step;     /* its launch, or NO_ID */
    uint32_t next;     /* the next work of that launch, or NO_ID */
};

/* What a call returns only after. */
enum scope {
    SCOPE_NONE,
    SCOPE_OWN, /* what it launched itself */
    SCOPE_WORK,
    SCOPE_STREAM,
    SCOPE_CONTEXT,
};

/* A host call. */
struct step {
    struct span call;
    uint32_t label, correlation, thread;
    uint32_t actor, previous; /* NO_ID for a call that neither launches nor waits */
    uint32_t model;           /* of its work, or else the one that it is done for; or NO_ID */
    uint32_t work;            /* the first that it launched, or NO_ID */
    uint32_t awaited;         /* the work in its scope that ended last, or NO_ID */
    uint32_t stream;          /* with SCOPE_STREAM */
    uint32_t rest;            /* just before it, or NO_ID */
    uint8_t scope;            /* enum scope */
    uint8_t kind;             /* enum call_kind */
    bool listed;              /* among the thread's waits */
};

/* Time between two steps in which their actor slept, or may have. */
struct rest {
    struct span asleep; /* from its first sleep to its last waking */
    struct edge met;
    uint32_t step;
    /* The state lane's record of the wait that ended it; its label is NO_ID where there is none. */
    struct slice wait;
    bool seen;    /* the trace shows it asleep; otherwise it only shows no call */
    bool on_lock; /* in a call that the C library names as a lock */
    bool tried;   /* it woke for a moment and slept again, as one does that finds a lock taken */
    bool on_beat; /* such rests end on the beat of a source, even if another actor ends them */
};

/* What makes calls in order: a thread, or a model that a pool moves between threads. */
struct actor {
    uint32_t process;
    ARRAY(uint32_t) steps;
    bool pooled;
};

/* Which host time of a process needs Python's interpreter lock. */
struct gil_use {
    bool in_bursts;   /* between the launches of one frame: an eager framework's */
    bool elsewhere;   /* before and after them */
    bool bursts_seen; /* the first was observed, and not assumed from the framework */
};

struct graph {
    const struct workload *load;
    const struct lineup *lineup;
    struct work_node *nodes;
    uint32_t *by_end; /* the works in order of their ends */
    bool saturated;   /* kernels that crowd others out run nearly all the time */
    ARRAY(struct step) steps;
    ARRAY(struct rest) rests;
    ARRAY(struct actor) actors;
    struct gil_use *gil; /* by process */
};

/* Whether the actor could have gone on, and so waited for no input. */
static inline bool rest_is_delay(const struct rest *rest)
{
    return rest->met.kind == EDGE_GIL || rest->met.kind == EDGE_CORE;
}

static inline const struct work *graph_work(const struct graph *graph, uint32_t id)
{
    return &graph->load->works.items[id];
}

static inline const struct stream *graph_stream(const struct graph *graph, const struct work *work)
{
    return &graph->load->trace->streams.items[work->stream];
}

static inline enum stream_kind graph_stream_kind(const struct graph *graph, const struct work *work)
{
    return graph->load->kinds[work->stream];
}

/* How many works had ended by the time: a position in `by_end`. */
static inline size_t graph_ended_by(const struct graph *graph, int64_t time_ns)
{
    size_t low = 0, high = graph->load->works.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (graph_work(graph, graph->by_end[middle])->end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The host time before a step. It is empty for an actor's first. */
static inline struct span graph_gap(const struct graph *graph, const struct step *step)
{
    int64_t from_ns = step->previous == NO_ID ? step->call.from_ns
                                              : graph->steps.items[step->previous].call.to_ns;
    return (struct span){min_ns(from_ns, step->call.from_ns), step->call.from_ns};
}

/* Work in no model counts for the one that its thread launched it for. */
static inline uint32_t graph_model(const struct graph *graph, uint32_t work)
{
    uint32_t step = graph->nodes[work].step;
    return step == NO_ID ? graph_work(graph, work)->model : graph->steps.items[step].model;
}

/* The work that the call really waited for, or NO_ID if all was done when it began. */
static inline uint32_t graph_blocked_by(const struct graph *graph, const struct step *step)
{
    return step->awaited != NO_ID && graph_work(graph, step->awaited)->end_ns > step->call.from_ns
               ? step->awaited
               : NO_ID;
}

/* Whether it launches a kernel, memset or copy of its own, and goes on. */
static inline bool graph_is_eager(const struct graph *graph, const struct step *step)
{
    return step->work != NO_ID && step->scope == SCOPE_NONE &&
           graph->nodes[step->work].next == NO_ID &&
           trace_label(graph->load->trace, graph_work(graph, step->work)->label)->kind !=
               SLICE_GRAPH;
}

/* Whether it and the step before it are eager launches of one frame. */
static inline bool graph_in_burst(const struct graph *graph, const struct step *step)
{
    if (step->previous == NO_ID || step->rest != NO_ID || !graph_is_eager(graph, step))
        return false;
    const struct step *previous = &graph->steps.items[step->previous];
    return graph_is_eager(graph, previous) && previous->model == step->model &&
           graph_work(graph, previous->work)->frame == graph_work(graph, step->work)->frame;
}

/* Whether the call waited for a copy to or from pageable memory. */
static inline bool graph_copies_pageable(const struct graph *graph, const struct step *step)
{
    if (step->scope != SCOPE_OWN)
        return false;
    const struct label *copy =
        trace_label(graph->load->trace, graph_work(graph, step->work)->label);
    return copy->kind == SLICE_COPY &&
           ((copy->direction == COPY_DEVICE_TO_HOST && copy->to_memory != MEMORY_PINNED) ||
            (copy->direction == COPY_HOST_TO_DEVICE && copy->from_memory != MEMORY_PINNED));
}

static inline bool streams_in_one_context(const struct stream *a, const struct stream *b)
{
    return a->process == b->process && a->context == b->context;
}

#endif
