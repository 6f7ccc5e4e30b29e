/* Prints what discovery, the choice of libcupti and the meters find, as tab-separated lines. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/meters/meters.h"
#include "capture/platform/libcupti.h"
#include "capture/process/discover.h"
#include "model/analysis/summary/board.h"
#include "model/base/clock.h"

static int32_t number(const char *text)
{
    return (int32_t)strtol(text, NULL, 10);
}

static bool print_pipelines(char **arguments, struct error *error)
{
    pipeline_list list = {0};
    size_t hidden;
    bool ok = discover_pipelines(&list, &hidden, error);
    (void)arguments;
    for (size_t i = 0; i < list.count; i++)
        printf("pipeline\t%d\t%u\t%u\t%s\t%s\t%u\n", list.items[i].pid, list.items[i].processes,
               list.items[i].uses, list.items[i].user, list.items[i].container,
               discover_flags(list.items[i].pid));
    printf("hidden\t%zu\n", hidden);
    free(list.items);
    return ok;
}

/* [TEXT] */
static bool print_pids(char **arguments, struct error *error)
{
    proc_ids pids = {0};
    bool ok =
        arguments[0] ? discover_named(arguments[0], &pids, error) : discover_cuda(&pids, error);
    for (size_t i = 0; i < pids.count; i++)
        printf("pid\t%d\n", pids.items[i]);
    free(pids.items);
    return ok;
}

/* PID DRIVER-VERSION [WANTED] */
static bool print_libcupti(char **arguments, struct error *error)
{
    static const char *const choices[] = {"loaded", "inside", "lent", "missing", "forbidden"};
    char path[4096];
    enum libcupti_choice choice = libcupti_choose(number(arguments[0]), number(arguments[1]),
                                                  arguments[2], path, sizeof path, error);
    printf("libcupti\t%s\t%s\n", choices[choice], choice >= LIBCUPTI_MISSING ? error->text : path);
    return true;
}

static void print_trace(const struct trace *trace)
{
    struct board_warning warnings[BOARD_WARNINGS_MOST];
    for (uint32_t i = 0; i < trace->meters.count; i++) {
        const struct meter *meter = &trace->meters.items[i];
        struct board_reading reading;
        printf("meter\t%s\t%s\t", trace_text(trace, meter->key), trace_text(trace, meter->name));
        if (board_read(trace, i, trace->window, &reading))
            printf("%g %s", reading.most, trace_text(trace, meter->unit));
        printf("\t%s\n", trace_text(trace, meter->absent));
    }
    for (size_t i = 0, count = board_warnings(trace, SPAN_ALL, warnings); i < count; i++)
        printf("warning\t%s\t%s\n", warnings[i].id, warnings[i].text);
    for (size_t i = 0; i < trace->notes.count; i++)
        printf("warning\t%s\t%s\n", trace_text(trace, trace->notes.items[i].id),
               trace_text(trace, trace->notes.items[i].text));
}

/* [UUID PID...]: the trace's GPU and processes. It prints how many samples the CPU's load has
 * whenever that changes, and the rest when its input ends. */
static bool print_meters(char **arguments, struct error *error)
{
    struct trace *trace = trace_open();
    if (arguments[0]) {
        uint32_t gpu = trace_add_gpu(trace, 0);
        trace->gpus.items[gpu].uuid = trace_add_text(trace, arguments[0]);
        while (*++arguments) {
            uint32_t stream =
                trace_stream(trace, trace_add_process(trace, number(*arguments)), 1, 1);
            trace->streams.items[stream].gpu = gpu;
            trace_lane(trace, LANE_STREAM, stream);
        }
    }
    int64_t zero_ns = clock_now_ns();
    struct meters *meters = meters_open(trace, zero_ns);
    for (size_t told = SIZE_MAX; poll(&(struct pollfd){0, POLLIN, 0}, 1, 20) == 0;) {
        meters_poll(meters);
        trace_commit(trace);
        uint32_t meter = board_meter(trace, "cpu.load");
        uint32_t lane = meter == NO_ID ? NO_ID : trace->meters.items[meter].lane;
        size_t count = lane == NO_ID ? 0 : lane_count(&trace->lanes.items[lane]);
        if (count != told)
            dprintf(1, "samples\t%zu\t%zu\n", told = count, trace_slice_count(trace));
    }
    meters_close(meters);
    trace->window = (struct span){0, clock_now_ns() - zero_ns};
    bool ok = trace_commit(trace) || error_set(error, "out of memory");
    print_trace(trace);
    trace_close(trace);
    return ok;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        bool (*run)(char **arguments, struct error *error);
    } actions[] = {{"pipelines", print_pipelines},
                   {"pids", print_pids},
                   {"libcupti", print_libcupti},
                   {"meters", print_meters}};
    struct error error = {"no such action"};
    for (size_t i = 0; count > 1 && i < COUNT_OF(actions); i++)
        if (strcmp(arguments[1], actions[i].name) == 0 && actions[i].run(arguments + 2, &error))
            return 0;
    fprintf(stderr, "probe: %s\n", error.text);
    return 1;
}
