/* /proc/PID/statm gives counters that the kernel keeps anyway. Unlike smaps, reading it walks no
 * pages and takes no lock that the target needs. */
#include "capture/meters/process_memory.h"

#include <stdlib.h>
#include <unistd.h>

#include "model/analysis/summary/board.h"

struct memory_meter {
    const char *key, *name;
    /* 0 where there is no figure. */
    uint64_t (*read_bytes)(int32_t pid, const struct gpu_users *gpu_users);
};

/* A zombie has no pages, and so no figure. */
static uint64_t resident_bytes(int32_t pid, const struct gpu_users *gpu_users)
{
    char text[128], *second;
    (void)gpu_users;
    if (proc_read(text, sizeof text, "/proc/%d/statm", pid) <= 0 || !strtoull(text, &second, 10))
        return 0;
    return strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t gpu_bytes(int32_t pid, const struct gpu_users *gpu_users)
{
    uint64_t sum_bytes = 0;
    for (size_t i = 0; i < gpu_users->users.count; i++)
        if (gpu_users->users.items[i].pid == pid && gpu_users->users.items[i].local)
            sum_bytes += gpu_users->users.items[i].memory_bytes;
    return sum_bytes;
}

static uint32_t add_meter(struct trace *trace, const struct memory_meter *kind, uint32_t process)
{
    uint32_t id = trace_add_meter(trace, kind->key);
    if (id == NO_ID)
        return NO_ID;
    struct meter *meter = &trace->meters.items[id];
    meter->name = trace_add_text(trace, kind->name);
    meter->unit = trace_add_text(trace, "MiB");
    meter->divisor = GAUGE_STEPS_A_MIB;
    meter->process = process + 1;
    return id;
}

static void sample_all(struct trace *trace, const struct memory_meter *kind, uint32_t label,
                       struct span span, const struct gpu_users *gpu_users)
{
    uint32_t *meters = malloc((trace->processes.count + 1) * sizeof *meters);
    if (!meters)
        return;
    board_process_meters(trace, kind->key, meters);
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct process *process = &trace->processes.items[id];
        struct span lived = span_clip(span, process->life);
        int32_t value;
        if (process->life.to_ns != TIME_MAX || span_length_ns(lived) == 0)
            continue;
        uint64_t size_bytes = kind->read_bytes(process->pid, gpu_users);
        if (size_bytes == 0 || !gauge_memory(size_bytes, &value))
            continue;
        uint32_t meter = meters[id] != NO_ID ? meters[id] : add_meter(trace, kind, id);
        trace_add_slice(trace, trace_lane(trace, LANE_METER, meter),
                        (struct slice){lived.from_ns, lived.to_ns, label, (uint32_t)value});
    }
    free(meters);
}

void process_memory_resident(struct trace *trace, uint32_t label, struct span span)
{
    static const struct memory_meter kind = {BOARD_PROCESS_MEMORY, "memory", resident_bytes};
    sample_all(trace, &kind, label, span, NULL);
}

void process_memory_on_gpus(struct trace *trace, uint32_t label, struct span span,
                            const struct gpu_users *gpu_users)
{
    static const struct memory_meter kind = {BOARD_PROCESS_GPU_MEMORY, "GPU memory", gpu_bytes};
    sample_all(trace, &kind, label, span, gpu_users);
}
