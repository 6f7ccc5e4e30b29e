/* A line for each thread, stack and state: "process;thread;outer;inner;[wait: io] MICROSECONDS".
 * Every frame ends in a bracket, since the tools take a number there for a second count. */
#include "model/formats/folded/folded.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/analysis/threads/stack_time.h"
#include "model/base/text.h"
#include "model/base/units.h"
#include "model/naming/sites.h"

struct folded_key {
    uint32_t stack, state;
};

/* One thread's sums. */
struct folding {
    const struct trace *trace;
    uint32_t thread;
    struct intern *keys;
    ARRAY(int64_t) times_ns; /* by key */
    ARRAY(uint32_t) links;   /* of the stack being written */
    bool failed;
};

static void add_time(void *context, uint32_t stack, enum run_state state, int64_t time_ns)
{
    struct folding *folding = context;
    struct folded_key key = {stack, state};
    if (folding->failed)
        return;
    uint32_t id = intern_add(folding->keys, &key, sizeof key);
    if (id < folding->times_ns.count)
        folding->times_ns.items[id] += time_ns;
    else
        folding->failed = id == NO_ID || !ARRAY_PUSH(folding->times_ns, time_ns);
}

/* A semicolon would end the frame. A line that begins with # is a comment, even after spaces. */
static void put_name(struct sink *sink, const char *name)
{
    char clean[256];
    text_clean(name, clean, sizeof clean);
    for (char *at = clean; *at; at++) {
        if (*at == ';')
            *at = ',';
        else if (at == clean && (*at == '#' || *at == ' '))
            *at = '_';
    }
    sink_text(sink, clean);
}

static void put_frame(struct sink *sink, const char *name, const char *detail)
{
    put_name(sink, name);
    sink_text(sink, *name ? " (" : "(");
    put_name(sink, detail);
    sink_text(sink, ")");
}

static void write_stack(struct folding *folding, struct sink *sink, uint32_t stack)
{
    const struct trace *trace = folding->trace;
    folding->links.count = 0;
    for (uint32_t link = stack; link && !folding->failed; link = trace_frame(trace, link)->caller)
        folding->failed = !ARRAY_PUSH(folding->links, link);
    if (stack == 0)
        sink_text(sink, ";[stack unknown]");
    for (size_t i = folding->links.count; i-- > 0;) {
        uint32_t link = folding->links.items[i];
        sink_text(sink, ";");
        put_frame(sink, trace_frame(trace, link)->function ? sites_function(trace, link).text : "",
                  sites_place(trace, link).text);
    }
}

static void write_line(struct folding *folding, struct sink *sink, struct folded_key key,
                       int64_t time_us)
{
    const struct trace *trace = folding->trace;
    const struct thread *thread = &trace->threads.items[folding->thread];
    const struct process *process = &trace->processes.items[thread->process];
    put_frame(sink, process->name ? trace_text(trace, process->name) : "process",
              units_decimal(process->pid, 0).text);
    sink_text(sink, ";");
    put_frame(sink, thread->name ? trace_text(trace, thread->name) : "thread",
              units_decimal(thread->tid, 0).text);
    write_stack(folding, sink, key.stack);
    char end[64] = "";
    if (key.state == STATE_UNKNOWN)
        snprintf(end, sizeof end, ";[state unknown]");
    else if (key.state != STATE_RUNNING)
        snprintf(end, sizeof end, ";[wait: %s]", states_name(key.state));
    sink_text(sink, end);
    sink_text(sink, " ");
    sink_text(sink, units_decimal(time_us, 0).text);
    sink_text(sink, "\n");
}

static bool write_thread(const struct trace *trace, struct sink *sink, uint32_t thread)
{
    if (!trace_thread_row(trace, thread, LANE_STACKS))
        return true;
    struct folding folding = {.trace = trace, .thread = thread, .keys = intern_open()};
    folding.failed = !folding.keys;
    stack_time_share(trace, thread, trace->window, add_time, &folding);
    for (uint32_t id = 0; id < folding.times_ns.count && !sink_failed(sink); id++) {
        const struct folded_key *key = intern_key(folding.keys, id);
        int64_t time_us = (folding.times_ns.items[id] + US_NS / 2) / US_NS;
        if (time_us > 0)
            write_line(&folding, sink, *key, time_us);
    }
    intern_close(folding.keys);
    free(folding.times_ns.items);
    free(folding.links.items);
    return !folding.failed;
}

bool folded_write(const struct trace *trace, struct sink *sink)
{
    for (uint32_t thread = 0; thread < trace->threads.count; thread++)
        if (!write_thread(trace, sink, thread))
            return false;
    return true;
}

bool folded_check(const struct trace *trace, struct error *error)
{
    bool has_lane = false;
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
        if (row && row_busy_ns(row, trace->window) >= US_NS)
            return true;
        has_lane |= trace->threads.items[thread].lanes[LANE_STACKS] != NO_ID;
    }
    return error_set(error, "cannot write folded stacks: %s",
                     has_lane ? "no stack was sampled in that time. Choose another with --from "
                                "and --to"
                              : "the file has no sampled stacks. Record them with dstop record, "
                                "without --no-stacks or --light");
}
