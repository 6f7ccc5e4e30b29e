/* Loads a file in steps, as the viewer does, and prints as JSON when the first 100 ms could be
 * drawn, when all was loaded, the longest step, the events and the peak memory. */
#include <stdio.h>
#include <sys/resource.h>

#include "model/base/clock.h"
#include "model/formats/load.h"

int main(int count, char **arguments)
{
    struct error error = {"usage: time_load FILE"};
    int64_t began_ns = clock_now_ns(), before_ns = began_ns, first_ns = 0, longest_ns = 0;
    struct trace *trace = trace_open();
    struct load *load =
        count == 2 ? load_open(arguments[1], (struct load_options){.span = SPAN_ALL}, trace, &error)
                   : NULL;
    enum load_state state = load ? LOAD_READING : LOAD_FAILED;
    while (state != LOAD_FAILED && state != LOAD_DONE) {
        state = load_step(load, &error);
        int64_t now_ns = clock_now_ns();
        longest_ns = max_ns(longest_ns, now_ns - before_ns);
        before_ns = now_ns;
        if (first_ns == 0 && trace->loaded_ns >= trace->window.from_ns + 100 * MS_NS)
            first_ns = now_ns - began_ns;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (state == LOAD_DONE)
        printf(
            "{\"first_s\": %f, \"all_s\": %f, \"step_s\": %f, \"events\": %zu, \"bytes\": %ld}\n",
            (double)first_ns / SECOND_NS, (double)(before_ns - began_ns) / SECOND_NS,
            (double)longest_ns / SECOND_NS, trace_slice_count(trace), usage.ru_maxrss * 1024);
    else
        fprintf(stderr, "%s\n", error.text);
    load_close(load);
    trace_close(trace);
    return state != LOAD_DONE;
}
