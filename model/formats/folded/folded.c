/* A line for each thread, stack and state: "process;thread;outer;inner;[wait: io] MICROSECONDS".
 * Every frame ends in a bracket, since the tools take a number there for a second count. */
#include "model/formats/folded/folded.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/analysis/threads/states.h"
#include "model/base/text.h"
#include "model/base/units.h"
#include "model/naming/sites.h"

/* A stack that every sample saw for this long was there between the samples too. */
#define STEADY_NS (100 * MS_NS)
#define STATE_UNKNOWN RUN_STATES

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

static void add_time(struct folding *folding, struct folded_key key, int64_t time_ns)
{
    if (time_ns <= 0 || folding->failed)
        return;
    uint32_t id = intern_add(folding->keys, &key, sizeof key);
    if (id < folding->times_ns.count)
        folding->times_ns.items[id] += time_ns;
    else
        folding->failed = id == NO_ID || !ARRAY_PUSH(folding->times_ns, time_ns);
}

static void add_steady(struct folding *folding, uint32_t stack, struct span span)
{
    int64_t times_ns[RUN_STATES], unknown_ns = span_length_ns(span);
    states_sum(folding->trace, folding->thread, span, times_ns);
    for (uint32_t state = 0; state < RUN_STATES; state++) {
        add_time(folding, (struct folded_key){stack, state}, times_ns[state]);
        unknown_ns -= times_ns[state];
    }
    add_time(folding, (struct folded_key){stack, STATE_UNKNOWN}, unknown_ns);
}

/* At the time within the span that is nearest to `time_ns`. */
static uint32_t state_near(const struct folding *folding, int64_t time_ns, struct span span)
{
    time_ns = max_ns(span.from_ns, min_ns(time_ns, span.to_ns - 1));
    struct state_cursor cursor =
        states_open(folding->trace, folding->thread, (struct span){time_ns, time_ns + 1});
    struct state_run run;
    return states_next(&cursor, &run) ? run.state : STATE_UNKNOWN;
}

/* Between two samples a thread can do much else, so a brief stack has the states that its first and
 * last samples met. Otherwise a line that computes would get the sleep of the line after it. */
static void add_samples(struct folding *folding, struct slice slice)
{
    uint32_t stack = trace_label(folding->trace, slice.label)->stack;
    struct span span = span_clip(slice_span(slice), folding->trace->window);
    int64_t length_ns = span_length_ns(span), sampled_ns = slice.arg * US_NS;
    if (length_ns == 0)
        return;
    if (sampled_ns >= STEADY_NS) {
        add_steady(folding, stack, span);
        return;
    }
    uint32_t first = state_near(folding, slice.start_ns, span),
             last = state_near(folding, slice.start_ns + sampled_ns, span);
    add_time(folding, (struct folded_key){stack, first}, length_ns / 2);
    add_time(folding, (struct folded_key){stack, last}, length_ns - length_ns / 2);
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
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    if (!row)
        return true;
    struct folding folding = {.trace = trace, .thread = thread, .keys = intern_open()};
    folding.failed = !folding.keys;
    for (size_t i = 0; i < row_count(row); i++)
        add_samples(&folding, row_slice(row, i));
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
