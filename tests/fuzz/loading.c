/* Files live in memory, and are opened through /proc/self/fd. */
#include "tests/fuzz/loading.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model/formats/chrome/perfetto.h"
#include "model/formats/csv/csv.h"
#include "model/formats/folded/folded.h"
#include "model/formats/load.h"

static struct trace *load(int fd, struct span span)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct error error = {""};
    struct trace *trace =
        load_file(path, (struct load_options){.span = span, .memory_bytes = 256 << 20}, &error);
    assert(trace || error.text[0]);
    return trace;
}

static void check(const struct trace *trace)
{
    assert(TIME_MIN <= trace->window.from_ns && trace->window.from_ns <= trace->window.to_ns);
    assert(trace->window.to_ns <= TIME_MAX && trace->loaded_ns == TIME_MAX && !trace->failed);
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        assert(lane->pending.count == 0);
        assert(lane->kind != LANE_STREAM ||
               trace->streams.items[lane->owner].gpu < trace->gpus.count);
    }
    for (uint32_t id = 0; id < trace_label_count(trace); id++) {
        assert(trace_label(trace, id)->kind < SLICE_KINDS);
        assert(trace_label(trace, id)->stream <= trace->streams.count);
        assert(trace_label(trace, id)->stack <= trace_frame_count(trace));
        assert(trace_label(trace, id)->arguments <= trace_argument_count(trace));
    }
    for (uint32_t link = 1; link <= trace_frame_count(trace); link++)
        assert(trace_frame(trace, link)->caller < link);
    for (uint32_t link = 1; link <= trace_argument_count(trace); link++)
        assert(trace_argument(trace, link)->next < link);
    for (size_t i = 0; i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        assert(loss->count > 0 && loss->process < trace->processes.count);
        assert(TIME_MIN <= loss->span.from_ns && loss->span.to_ns <= TIME_MAX);
    }
}

static int export(const struct trace *trace, bool (*write)(const struct trace *, struct sink *))
{
    int fd = memfd_create("export", 0);
    struct sink *sink = sink_open(fd, false);
    bool written = write(trace, sink);
    int failure = sink_close(sink);
    assert(written && failure == 0);
    return fd;
}

static void check_exports(const struct trace *trace)
{
    close(export(trace, csv_write));
    close(export(trace, folded_write));
    int fd = export(trace, perfetto_write);
    struct trace *again = load(fd, SPAN_ALL);
    assert(again && trace_slice_count(again) == trace_slice_count(trace));
    assert(again->notes.count == trace->notes.count);
    trace_close(again);
    close(fd);
}

static void try_file(int fd)
{
    struct trace *trace = load(fd, SPAN_ALL);
    if (trace) {
        check(trace);
        check_exports(trace);
        int64_t third_ns = span_length_ns(trace->window) / 3;
        trace_close(trace);
        if ((trace = load(fd, (struct span){third_ns, 2 * third_ns + 1})))
            check(trace);
        if (trace)
            close(export(trace, folded_write));
    }
    trace_close(trace);
    close(fd);
}

static void put(int fd, const void *bytes, size_t count, off_t offset)
{
    ssize_t written = pwrite(fd, bytes, count, offset);
    assert(written == (ssize_t)count);
}

void loading_try(const uint8_t *bytes, size_t count)
{
    int fd = memfd_create("input", 0);
    put(fd, bytes, count, 0);
    try_file(fd);
}

void loading_try_database(const uint8_t *bytes, size_t count, uint32_t application)
{
    enum {
        APPLICATION_AT = 68
    };
    static const char magic[] = "SQLite format 3";
    uint32_t stored = htonl(application);
    int fd = memfd_create("input", 0);
    put(fd, bytes, count, 0);
    put(fd, magic, sizeof magic, 0);
    put(fd, &stored, sizeof stored, APPLICATION_AT);
    try_file(fd);
}
