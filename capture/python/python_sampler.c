/* Looks for an interpreter until there is one, and again after an exec. It passes what the reader
 * has seen on to the trace, and says what is missing. All of it runs on the trace's thread. */
#include "capture/python/python_sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/process/proc.h"
#include "capture/process/thrift.h"
#include "capture/python/python_reader.h"
#include "capture/python/python_runs.h"
#include "capture/python/python_titles.h"
#include "model/base/clock.h"

enum {
    LONGEST_LOOK_NS = 250 * MS_NS,
    LOOK_AGE_FACTOR = 8,   /* libraries are loaded early in a life */
    LOOK_COST_FACTOR = 500 /* and reading a long list of mappings takes at most this share */
};

struct python_sampler {
    struct trace *trace;
    uint32_t process;
    int32_t pid;
    int64_t zero_ns;
    bool stacks;

    struct proc_stat stat; /* at the last search */
    int64_t image_ns, look_due_ns, search_due_ns;
    enum python_finding finding;
    struct python_runtime runtime;
    uint64_t gil_address;

    struct python_reader *reader; /* while there is an interpreter, as are the runs with stacks */
    struct python_runs *runs;
    struct python_titles titles;
    uint64_t stack_count, torn_count, noted_torn_count;
};

static void note_finding(const struct python_sampler *sampler)
{
    static const char *const kinds[] = {[PYTHON_UNKNOWN_VERSION] = "a Python",
                                        [PYTHON_DEBUG_BUILD] = "a debug build of Python",
                                        [PYTHON_FREE_THREADED] = "a free-threaded Python"};
    uint32_t hex = sampler->runtime.hex_version;
    char version[32] = "older than 3.8";
    if (hex)
        snprintf(version, sizeof version, "%u.%u%s", hex >> 24, hex >> 16 & 255,
                 (hex & 255) == 0xf0 ? "" : " pre-release");
    if (sampler->finding == PYTHON_FORBIDDEN)
        trace_add_note(sampler->trace, NOTE_WARNING, "python-memory", sampler->process,
                       "process %d has no Python stacks, names or GIL, because dstop may not read "
                       "its memory. Run dstop with sudo, or in Docker add: --cap-add SYS_PTRACE",
                       sampler->pid);
    else if (sampler->finding != PYTHON_FOUND)
        trace_add_note(
            sampler->trace, NOTE_WARNING, "python-version", sampler->process,
            "process %d has no Python stacks, names or GIL, because it runs %s (%s) that "
            "dstop cannot read. Use a standard build of CPython 3.%d to 3.%d",
            sampler->pid, kinds[sampler->finding], version, PYTHON_OLDEST_MINOR,
            PYTHON_NEWEST_MINOR);
}

static void note_torn(struct python_sampler *sampler)
{
    trace_add_note(sampler->trace, NOTE_INFO, "python-torn", sampler->process,
                   "%" PRIu64 " of %" PRIu64 " sampled Python stacks of process %d changed while "
                   "they were read, and were dropped",
                   sampler->torn_count, sampler->stack_count, sampler->pid);
    sampler->noted_torn_count = sampler->torn_count;
}

static void take(struct python_sampler *sampler, struct python_findings *findings)
{
    if (sampler->runs)
        python_runs_take(sampler->runs, sampler->process, &findings->batch);
    sampler->stack_count += findings->batch.stack_count;
    sampler->torn_count += findings->batch.torn_count;
    python_batch_clear(&findings->batch);
    if (findings->has_new_names)
        python_titles_give(&sampler->titles, sampler->trace, sampler->process, &findings->names);
    findings->has_new_names = false;
    if (trace_recount_due(sampler->noted_torn_count, sampler->torn_count))
        note_torn(sampler);
}

static void start(struct python_sampler *sampler)
{
    sampler->reader = python_reader_open(sampler->pid, &sampler->runtime, sampler->stacks);
    if (sampler->reader && sampler->stacks)
        sampler->runs = python_runs_open(sampler->trace, sampler->zero_ns);
    if (!sampler->reader || (sampler->stacks && !sampler->runs))
        trace_add_note(
            sampler->trace, NOTE_WARNING, "python-memory", sampler->process,
            "process %d has no Python stacks, because dstop is out of memory or threads. "
            "See its limits with: ulimit -a",
            sampler->pid);
}

static void stop(struct python_sampler *sampler)
{
    if (sampler->reader) {
        take(sampler, python_reader_stop(sampler->reader));
        python_reader_close(sampler->reader);
    }
    python_runs_close(sampler->runs, sampler->process);
    sampler->reader = NULL;
    sampler->runs = NULL;
    sampler->gil_address = 0;
    sampler->finding = PYTHON_ABSENT;
}

static void search(struct python_sampler *sampler)
{
    char byte;
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    sampler->finding = python_runtime_find(sampler->pid, &sampler->runtime);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, now_ns = clock_now_ns();
    sampler->search_due_ns =
        now_ns + min_ns(cost_ns * LOOK_COST_FACTOR, (now_ns - sampler->image_ns) / LOOK_AGE_FACTOR);
    /* A seccomp filter on dstop can forbid this call and leave /proc open. */
    if (sampler->finding == PYTHON_FOUND &&
        !python_memory_peek(sampler->pid, sampler->runtime.address, &byte, 1))
        sampler->finding = errno == EPERM || errno == ENOSYS ? PYTHON_FORBIDDEN : PYTHON_ABSENT;
    if (sampler->finding == PYTHON_ABSENT)
        return;
    sampler->trace->processes.items[sampler->process].flags |= PROCESS_PYTHON;
    note_finding(sampler);
    if (sampler->finding == PYTHON_FOUND)
        start(sampler);
}

/* Nothing has been loaded while the size of the address space stands. */
static void look(struct python_sampler *sampler, int64_t now_ns)
{
    struct proc_stat stat;
    if (!proc_stat(sampler->pid, &stat) || stat.start_ticks != sampler->stat.start_ticks ||
        stat.size_bytes == 0)
        return;
    if (stat.image && stat.image != sampler->stat.image) {
        stop(sampler);
        python_titles_withdraw(&sampler->titles, sampler->trace, sampler->process);
        sampler->stat.image = stat.image;
        sampler->stat.size_bytes = 0;
        sampler->image_ns = sampler->search_due_ns = now_ns;
    }
    if (sampler->finding == PYTHON_ABSENT && stat.size_bytes != sampler->stat.size_bytes &&
        now_ns >= sampler->search_due_ns) {
        sampler->stat.size_bytes = stat.size_bytes;
        search(sampler);
    }
    sampler->look_due_ns = now_ns + min_ns((now_ns - sampler->image_ns) / LOOK_AGE_FACTOR,
                                           thrift_stretch_ns(LONGEST_LOOK_NS));
}

/* From 3.12 it lies in the interpreter, which may not have been made yet. */
static void find_gil(struct python_sampler *sampler)
{
    const struct python_runtime *runtime = &sampler->runtime;
    uint64_t interpreter = 0;
    if (sampler->reader && !sampler->gil_address &&
        python_memory_peek(sampler->pid, runtime->address + runtime->version.runtime_interpreter,
                           &interpreter, sizeof interpreter) &&
        (interpreter || runtime->version.runtime_gil))
        sampler->gil_address = python_runtime_gil(runtime, interpreter);
}

struct python_sampler *python_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           bool stacks)
{
    struct python_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    *sampler = (struct python_sampler){.trace = trace,
                                       .process = process,
                                       .pid = trace->processes.items[process].pid,
                                       .zero_ns = zero_ns,
                                       .stacks = stacks};
    proc_stat(sampler->pid, &sampler->stat);
    sampler->stat.size_bytes = 0;
    sampler->image_ns = clock_now_ns() - proc_age_ns(&sampler->stat);
    python_sampler_poll(sampler);
    return sampler;
}

void python_sampler_poll(struct python_sampler *sampler)
{
    static const struct python_batch nothing;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= sampler->look_due_ns)
        look(sampler, now_ns);
    find_gil(sampler);
    struct python_findings *findings =
        sampler->reader ? python_reader_borrow(sampler->reader) : NULL;
    if (!findings) {
        if (sampler->runs)
            python_runs_take(sampler->runs, sampler->process, &nothing);
        return;
    }
    bool unreadable = findings->unreadable;
    take(sampler, findings);
    python_reader_return(sampler->reader);
    if (unreadable) {
        stop(sampler);
        sampler->stat.size_bytes = 0;
        look(sampler, now_ns);
    }
}

void python_sampler_renumber(struct python_sampler *sampler, const struct renumbering *renumbering)
{
    sampler->process = forget_index(&renumbering->processes, sampler->process);
}

void python_sampler_close(struct python_sampler *sampler)
{
    if (!sampler)
        return;
    stop(sampler);
    if (sampler->torn_count > 0)
        note_torn(sampler);
    free(sampler->titles.given.items);
    free(sampler);
}

bool python_sampler_gil(const struct python_sampler *sampler, uint64_t *address,
                        uint64_t *size_bytes)
{
    *address = sampler->gil_address;
    *size_bytes = sampler->gil_address ? PYTHON_GIL_BYTES : 0;
    return sampler->gil_address;
}

bool python_sampler_has_thread(const struct python_sampler *sampler, int32_t tid)
{
    return sampler->runs && python_runs_has_thread(sampler->runs, tid);
}

int64_t python_sampler_given_to_ns(const struct python_sampler *sampler)
{
    return sampler->runs ? python_runs_last_ns(sampler->runs) + sampler->zero_ns : TIME_MAX;
}
