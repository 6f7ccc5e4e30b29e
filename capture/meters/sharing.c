/* NVML knows which GPU a process uses, but in a container it may give the host's pids; /proc knows
 * the pids, but not the GPU. So a stranger is named only when its pid is sure, and otherwise is
 * inferred only when there are more users than the trace could account for. */
#include "capture/meters/sharing.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/features.h"
#include "model/trace/hardware.h"

enum {
    NAMED_MOST = 4,
    DEPTH_MOST = 64,
};

static const struct gpu_user *find_user(const struct gpu_users *gpu_users, int32_t pid, int gpu)
{
    for (size_t i = 0; i < gpu_users->users.count; i++)
        if (gpu_users->users.items[i].pid == pid && gpu_users->users.items[i].gpu == gpu)
            return &gpu_users->users.items[i];
    return NULL;
}

static void add_user(struct gpu_users *gpu_users, const struct gpu_users *last, int32_t pid,
                     int gpu, bool local, uint64_t memory_bytes)
{
    struct gpu_user user = {pid, gpu, local, find_user(last, pid, gpu) != NULL, memory_bytes, ""};
    struct proc_stat stat;
    if (local && proc_stat(pid, &stat))
        memcpy(user.name, stat.name, sizeof user.name);
    if (!find_user(gpu_users, pid, gpu))
        (void)ARRAY_PUSH(gpu_users->users, user);
}

static bool has_one_gpu(const struct nvml *nvml)
{
    glob_t nodes = {0};
    bool several = glob("/dev/nvidia[0-9]*", 0, NULL, &nodes) == 0 && nodes.gl_pathc > 1;
    globfree(&nodes);
    return nvml ? nvml_count(nvml) == 1 && !several : !several;
}

/* With the desktop driver, a process that only counts or watches GPUs holds the devices too. */
static bool has_context(int32_t pid)
{
    unsigned features;
    return features_read(pid, &features) && features_has_cuda(features) &&
           (features & (FEATURE_TEGRA_NODE | FEATURE_GPU_MEMORY));
}

static void count_from_proc(struct gpu_users *gpu_users, const struct gpu_users *last)
{
    proc_ids pids = {0};
    proc_list(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        int32_t pid = pids.items[i];
        if (pid != getpid() && features_devices(pid) &&
            (find_user(last, pid, -1) || has_context(pid)))
            add_user(gpu_users, last, pid, -1, true, 0);
    }
    free(pids.items);
}

void sharing_count(struct gpu_users *gpu_users, const struct gpu_users *last,
                   const struct nvml *nvml)
{
    nvml_process_list list = {0};
    bool trusted = false;
    for (unsigned gpu = 0; gpu < nvml_count(nvml); gpu++) {
        (void)ARRAY_PUSH(gpu_users->gpus, *nvml_gpu(nvml, gpu));
        if (!nvml_processes(nvml, gpu, &list))
            continue;
        for (size_t i = 0; i < list.count; i++) {
            struct nvml_process process = list.items[i];
            bool local = process.pid > 0 && features_devices(process.pid) != 0;
            add_user(gpu_users, last, process.pid, (int)gpu, local, process.memory_bytes);
            trusted |= local;
        }
    }
    free(list.items);
    if ((!trusted || gpu_users->users.count == 1) && has_one_gpu(nvml))
        count_from_proc(gpu_users, last);
}

void sharing_release(struct gpu_users *gpu_users)
{
    free(gpu_users->users.items);
    free(gpu_users->gpus.items);
    *gpu_users = (struct gpu_users){0};
}

static bool same_uuid(const char *a, const char *b)
{
    for (size_t digits = 0;; a++, b++, digits++) {
        while (*a && !isxdigit((unsigned char)*a))
            a++;
        while (*b && !isxdigit((unsigned char)*b))
            b++;
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b && digits > 0;
    }
}

static int index_of(const struct gpu_users *gpu_users, const struct trace *trace, size_t gpu)
{
    for (size_t i = 0; i < gpu_users->gpus.count; i++)
        if (same_uuid(gpu_users->gpus.items[i].uuid,
                      trace_text(trace, trace->gpus.items[gpu].uuid)))
            return (int)i;
    return -1;
}

void sharing_number_gpus(const struct gpu_users *gpu_users, struct trace *trace)
{
    for (size_t gpu = 0; gpu < trace->gpus.count; gpu++) {
        int index = index_of(gpu_users, trace, gpu);
        for (size_t other = 0; index >= 0 && other < trace->gpus.count; other++)
            if (trace->gpus.items[other].id == index)
                trace->gpus.items[other].id = trace->gpus.items[gpu].id;
        if (index >= 0)
            trace->gpus.items[gpu].id = index;
    }
}

static bool has_work(const struct trace *trace, size_t gpu)
{
    for (size_t i = 0; i < trace->streams.count; i++)
        if (trace->streams.items[i].gpu == gpu && trace->streams.items[i].lane != NO_ID)
            return true;
    return false;
}

static bool in_trace(const struct trace *trace, int32_t pid)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].pid == pid)
            return true;
    return false;
}

/* A child of a traced process is about to be traced; the MPS server only acts for others, and
 * dstop's counter helper launches nothing. */
static bool is_stranger(const struct trace *trace, const struct gpu_user *user)
{
    struct proc_stat stat = {.parent_pid = user->pid};
    if (!user->confirmed || !user->local || strncmp(user->name, "nvidia-cuda-mps", 15) == 0 ||
        strcmp(user->name, HARDWARE_HELPER_NAME) == 0)
        return false;
    for (int depth = 0; depth < DEPTH_MOST && stat.parent_pid > 0; depth++) {
        if (in_trace(trace, stat.parent_pid))
            return false;
        if (!proc_stat(stat.parent_pid, &stat))
            return depth > 0;
    }
    return true;
}

/* How many of NVML's entries with pids that mean nothing here cannot be the trace's own. */
static long count_unnamed(const struct gpu_users *gpu_users, const struct trace *trace, int index)
{
    long count = 0;
    bool mps = false;
    for (size_t i = 0; i < gpu_users->users.count; i++) {
        const struct gpu_user *user = &gpu_users->users.items[i];
        count += user->gpu == index && user->confirmed && !user->local;
    }
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct process *process = &trace->processes.items[i];
        const struct gpu_user *user = find_user(gpu_users, process->pid, index);
        count -= !(process->flags & PROCESS_NO_CUDA) && !(user && user->local);
        mps |= process->flags & PROCESS_MPS;
    }
    return count - mps;
}

static void list_strangers(const struct gpu_users *gpu_users, const struct trace *trace, int index,
                           char *text, size_t size, long *count)
{
    for (size_t i = 0; i < gpu_users->users.count; i++) {
        const struct gpu_user *user = &gpu_users->users.items[i];
        const struct gpu_user *twin = find_user(gpu_users, user->pid, index);
        bool here = user->gpu == index || (user->gpu < 0 && !(twin && twin->local));
        size_t used = strlen(text);
        if (here && is_stranger(trace, user) && ++*count <= NAMED_MOST)
            snprintf(text + used, size - used, "%s%d (%s)", used ? ", " : "", user->pid,
                     user->name);
    }
}

void sharing_warn(const struct gpu_users *gpu_users, struct trace *trace)
{
    for (size_t gpu = 0; gpu < trace->gpus.count; gpu++) {
        int index = index_of(gpu_users, trace, gpu);
        char names[NAMED_MOST * 96] = "";
        long named = 0, unnamed = index < 0 ? 0 : count_unnamed(gpu_users, trace, index);
        /* A GPU that NVML does not know is a MIG slice, which others do not share. */
        if (!has_work(trace, gpu) ||
            (index < 0 && gpu_users->gpus.count > 0 && trace->gpus.items[gpu].uuid != 0))
            continue;
        list_strangers(gpu_users, trace, index, names, sizeof names, &named);
        if (named > 0)
            trace_add_note(trace, NOTE_WARNING, "untraced-gpu-user", NO_ID,
                           "GPU %d is also open in %s%s, not traced. Any work from there is not "
                           "shown, and can delay or stretch these kernels. Record with --all to "
                           "see it",
                           trace->gpus.items[gpu].id, names, named > NAMED_MOST ? " and more" : "");
        else if (unnamed > 0)
            trace_add_note(trace, NOTE_WARNING, "untraced-gpu-user", NO_ID,
                           "GPU %d is also open in at least %ld process%s that dstop cannot see. "
                           "Any work from there is not shown, and can delay or stretch these "
                           "kernels. Run sudo dstop record --all on the host to see it",
                           trace->gpus.items[gpu].id, unnamed, unnamed == 1 ? "" : "es");
    }
}
