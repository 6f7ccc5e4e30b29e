/* Finds running pipelines through /proc alone. It enters nothing. */
#ifndef DSTOP_CAPTURE_PROCESS_DISCOVER_H
#define DSTOP_CAPTURE_PROCESS_DISCOVER_H

#include "capture/process/proc.h"
#include "model/base/error.h"

enum discover_use {
    USES_CUDA = 1, /* has initialised it, not merely linked it */
    USES_NVTX = 2,
    USES_GSTREAMER = 4,
};

/* A tree of processes, named by the topmost one that belongs to the pipeline. */
struct running_pipeline {
    int32_t pid;
    uint32_t processes;
    unsigned uses; /* enum discover_use, over the tree */
    char user[33];
    char container[64]; /* empty outside one */
    char command[256];
};

typedef ARRAY(struct running_pipeline) pipeline_list;

/* `*hidden` counts the processes that this user may not look into. */
bool discover_pipelines(pipeline_list *pipelines, size_t *hidden, struct error *error);
/* The processes whose name or command holds `text`; never dstop, nor one of its ancestors. */
bool discover_named(const char *text, proc_ids *pids, struct error *error);
/* Every process that has initialised CUDA. */
bool discover_cuda(proc_ids *pids, struct error *error);
/* Whether a program of this name is a shell, or another that starts other people's work. */
bool discover_starts_others(const char *name);
/* The enum process_flag bits that a process's libraries and start-up environment show. */
uint32_t discover_flags(int32_t pid);

#endif
