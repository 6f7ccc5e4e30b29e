/* Opens those that were asked for, and tells each what it needs of the others. */
#include "capture/session/observers.h"

#include <stdlib.h>

#include "capture/native/native_sampler.h"
#include "capture/python/python_sampler.h"
#include "capture/sched/cpu.h"

struct observers {
    struct cpu *cpu;
    struct python_sampler *python;
    struct native_sampler *native;
};

static bool is_python_thread(const void *python, int32_t tid)
{
    return python && python_sampler_has_thread(python, tid);
}

static int64_t python_given_to_ns(const void *python)
{
    return python ? python_sampler_given_to_ns(python) : TIME_MAX;
}

static void share_gil(const struct observers *observers)
{
    uint64_t address, size_bytes;
    if (observers->cpu && observers->python &&
        python_sampler_gil(observers->python, &address, &size_bytes))
        cpu_set_gil(observers->cpu, address, size_bytes);
}

struct observers *observers_open(const struct session_state *shared, uint32_t process)
{
    struct observers *observers = calloc(1, sizeof *observers);
    uint32_t sources = shared->options->sources;
    bool stacks = sources >> SOURCE_STACKS & 1;
    if (!observers || !(sources >> SOURCE_CPU & 1))
        return observers;
    observers->cpu = cpu_open(shared->trace, process, shared->zero_ns);
    observers->python = python_sampler_open(shared->trace, process, shared->zero_ns, stacks);
    share_gil(observers);
    const struct stack_source python = {is_python_thread, python_given_to_ns, observers->python};
    if (stacks)
        observers->native = native_sampler_open(shared->trace, process, shared->zero_ns, python);
    return observers;
}

void observers_poll(struct observers *observers)
{
    if (!observers)
        return;
    if (observers->python)
        python_sampler_poll(observers->python);
    share_gil(observers);
    cpu_poll(observers->cpu);
    if (observers->native)
        native_sampler_poll(observers->native);
}

void observers_renumber(struct observers *observers, const struct renumbering *renumbering)
{
    if (observers->cpu)
        cpu_renumber(observers->cpu, renumbering);
    if (observers->python)
        python_sampler_renumber(observers->python, renumbering);
    if (observers->native)
        native_sampler_renumber(observers->native, renumbering);
}

void observers_close(struct observers *observers)
{
    if (!observers)
        return;
    cpu_close(observers->cpu);
    native_sampler_close(observers->native);
    python_sampler_close(observers->python);
    free(observers);
}
