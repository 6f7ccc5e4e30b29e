/* Finds the processes that share a GPU with a trace and are not in it. */
#ifndef DSTOP_CAPTURE_METERS_SHARING_H
#define DSTOP_CAPTURE_METERS_SHARING_H

#include "capture/meters/nvml.h"
#include "capture/process/proc.h"
#include "model/trace/trace.h"

struct gpu_user {
    int32_t pid;
    int gpu;               /* NVML's index, or -1 for the machine's only GPU as /proc shows it */
    bool local;            /* the pid is known to mean this process in dstop's namespace */
    bool confirmed;        /* it was in the list before, too */
    uint64_t memory_bytes; /* on that GPU; 0 when unknown */
    char name[64];
};

/* Starts as all zeros. */
struct gpu_users {
    ARRAY(struct gpu_user) users;
    ARRAY(struct nvml_gpu) gpus;
};

/* Takes a new list, given the last. It is slow, and is for the sampler's thread. */
void sharing_count(struct gpu_users *gpu_users, const struct gpu_users *last,
                   const struct nvml *nvml);
void sharing_release(struct gpu_users *gpu_users);
/* Gives the trace's GPUs the numbers that their meters and nvidia-smi have. */
void sharing_number_gpus(const struct gpu_users *gpu_users, struct trace *trace);
/* Adds the note untraced-gpu-user if it is certain. */
void sharing_warn(const struct gpu_users *gpu_users, struct trace *trace);

#endif
