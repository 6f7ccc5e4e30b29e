/* Both say what an event is by the names of its process and thread, which come before it. The
 * profiler has a process "/device:GPU:0" with a thread "Stream #13(Compute)", and others that sum
 * up the same work by operator or step. The timeline has a process for each stream,
 * "/device:GPU:0/stream:13 Compute", others that repeat them all, and several for the host. */
#include "model/formats/chrome/xla.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/base/text.h"
#include "model/formats/import/process_table.h"

#define TIMELINE " Compute"

enum {
    /* The profiler writes only the earliest events to JSON, and says nothing. */
    MOST_EVENTS = 1000000
};

enum xla_fact {
    FACT_PLANE,   /* pid: the text id of its name */
    FACT_LINE,    /* pid, tid: likewise */
    FACT_REPEATED /* time, duration: whether the timeline's other processes make it a kernel */
};

struct xla {
    struct ingest *ingest;
    struct process_table *names;
    uint64_t events;
    bool kernels_listed; /* the timeline's process of all kernels has come */
    char text[96];
};

struct xla *xla_open(struct ingest *ingest)
{
    struct xla *xla = calloc(1, sizeof *xla);
    if (xla && (xla->names = process_table_open(ingest, true))) {
        xla->ingest = ingest;
        return xla;
    }
    free(xla);
    return NULL;
}

void xla_close(struct xla *xla)
{
    if (xla)
        process_table_close(xla->names);
    free(xla);
}

static const char *after(const char *text, const char *mark)
{
    const char *at = strcasestr(text, mark);
    return at ? at + strlen(mark) : NULL;
}

static void learn(struct xla *xla, const struct record *record)
{
    struct trace *trace = xla->ingest->trace;
    const char *what = record->texts[KEY_NAME], *name = record->texts[KEY_TEXT];
    bool plane = strcmp(what, "process_name") == 0;
    if (plane && (after(name, "/device:") || after(name, "/host:CPU") || after(name, "/gpu:")))
        trace->origin = ORIGIN_XLA;
    if (plane || strcmp(what, "thread_name") == 0)
        process_table_learn(xla->names, plane ? FACT_PLANE : FACT_LINE, record->numbers[KEY_PID],
                            plane ? 0 : record->numbers[KEY_TID], trace_add_text(trace, name));
}

static const char *recall(const struct xla *xla, enum xla_fact fact, int64_t pid, int64_t tid)
{
    return trace_text(xla->ingest->trace, process_table_recall(xla->names, fact, pid, tid, 0));
}

/* Reads "key:1" or "key:1,2,3" from the details. */
static void take_detail(struct record *record, const char *mark, enum record_key key, size_t count)
{
    char *at = (char *)after(record->texts[KEY_DETAILS], mark);
    for (size_t i = 0; at && i < count; i++, at = *at == ',' ? at + 1 : NULL)
        record_set(record, key + (enum record_key)i, (uint32_t)strtoul(at, &at, 10));
}

static void translate_kernel(struct record *record)
{
    take_detail(record, "static_shared:", KEY_SHARED, 1);
    int64_t static_bytes = (uint32_t)record->numbers[KEY_SHARED];
    record_set(record, KEY_SHARED, 0);
    take_detail(record, "dynamic_shared:", KEY_SHARED, 1);
    record->numbers[KEY_SHARED] += static_bytes;
    take_detail(record, "regs:", KEY_REGISTERS, 1);
    take_detail(record, "grid:", KEY_GRID, 3);
    take_detail(record, "block:", KEY_BLOCK, 3);
    record->texts[KEY_CATEGORY] = "kernel";
}

/* `way` begins with such as H2D or HtoD. */
static void translate_copy(struct xla *xla, struct record *record, const char *way)
{
    const char *from = after(record->texts[KEY_DETAILS], "kind_src:");
    const char *to = after(record->texts[KEY_DETAILS], "kind_dst:");
    size_t joint = !way[0] ? 0 : way[1] == '2' ? 2 : text_starts_with(way + 1, "to") ? 3 : 0;
    snprintf(xla->text, sizeof xla->text, "%.1sto%.1s (%.8s -> %.8s)", joint ? way : "?",
             way + joint, from ? from : "", to ? to : "");
    take_detail(record, "size:", KEY_BYTES, 1);
    record->texts[KEY_NAME] = xla->text;
    record->texts[KEY_CATEGORY] = "gpu_memcpy";
}

/* What follows `start` in the name of a copy or a memset. A kernel may have any name. */
static const char *named(const struct record *record, const char *start)
{
    const char *name = record->texts[KEY_NAME];
    return strncasecmp(name, start, strlen(start)) == 0 && name[0] == 'M' &&
                   !after(record->texts[KEY_DETAILS], "regs:")
               ? name + strlen(start)
               : NULL;
}

static void translate_work(struct xla *xla, struct record *record, const char *plane)
{
    const char *way = named(record, "Memcpy");
    /* The timeline names a copy that an operator makes as it names the operator's kernels. */
    if (!way && !(way = after(plane, "Memcpy")) &&
        !process_table_recall(xla->names, FACT_REPEATED, record->numbers[KEY_TIME],
                              record->numbers[KEY_DURATION], !xla->kernels_listed))
        way = "";
    if (way) {
        translate_copy(xla, record, way);
    } else if (named(record, "Memset")) {
        take_detail(record, "num_bytes:", KEY_BYTES, 1);
        record->texts[KEY_CATEGORY] = "gpu_memset";
    } else {
        translate_kernel(record);
    }
}

/* Steps, and runs of a compiled function, are ranges. A call is named after what it launched,
 * unless that is a graph or nothing. */
static void translate_host(struct xla *xla, struct record *record)
{
    const char *name = record->texts[KEY_NAME], *details = record->texts[KEY_DETAILS];
    const char *call = named(record, "Memcpy")   ? "cuMemcpyAsync"
                       : named(record, "Memset") ? "cuMemsetAsync"
                       : text_starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z' ? name
                       : !details[0] || after(details, "regs:") ? "cuLaunchKernel"
                                                                : NULL;
    const char *module = strstr(name, ":XLA GPU module");
    if (module) {
        snprintf(xla->text, sizeof xla->text, "%.*s", (int)(module - name), name);
        record->texts[KEY_NAME] = xla->text;
    }
    if (module || record_has(record, KEY_STEP)) {
        record->texts[KEY_CATEGORY] = "user_annotation";
    } else if (call && record_has(record, KEY_CORRELATION)) {
        snprintf(xla->text, sizeof xla->text, "%.*s", (int)strcspn(call, " "), call);
        record->texts[KEY_NAME] = xla->text;
        record->texts[KEY_CATEGORY] = "cuda_driver";
    }
}

/* Each of the timeline's host processes becomes threads of one process. */
static void translate_timeline_host(struct xla *xla, struct record *record, const char *plane)
{
    const char *device = strrchr(plane, '/');
    snprintf(xla->text, sizeof xla->text, "%.60s %d", device ? device + 1 : plane,
             (int)record->numbers[KEY_TID]);
    record->texts[KEY_TID] = xla->text;
    record->present &= ~(UINT64_C(1) << KEY_TID);
    record_set(record, KEY_PID, 0);
}

bool xla_translate(struct xla *xla, struct record *record)
{
    /* Its thread ids are hashes, which would show as negative. */
    if (xla->ingest->trace->origin == ORIGIN_XLA)
        record->numbers[KEY_TID] &= INT32_MAX;
    if (strcmp(record->texts[KEY_PHASE], "M") == 0)
        learn(xla, record);
    /* The timeline's pid 0, which would lend its name to the one process. */
    if (strcmp(record->texts[KEY_TEXT], "Allocators") == 0 && record->texts[KEY_PHASE][0] == 'M')
        return false;
    if (xla->ingest->trace->origin != ORIGIN_XLA || strcmp(record->texts[KEY_PHASE], "X") != 0)
        return true;
    xla->events += xla->ingest->pass == 0;
    int64_t pid = record->numbers[KEY_PID];
    const char *plane = recall(xla, FACT_PLANE, pid, 0);
    const char *gpu = strstr(plane, "/job:") && !strstr(plane, "/stream") && strstr(plane, TIMELINE)
                          ? NULL
                          : after(plane, "GPU:");
    if (!gpu) {
        if (strstr(plane, TIMELINE))
            translate_timeline_host(xla, record, plane);
        else
            translate_host(xla, record);
        return true;
    }
    const char *line = recall(xla, FACT_LINE, pid, record->numbers[KEY_TID]);
    const char *stream = text_starts_with(line, "Stream #") ? line + 7 : after(plane, "/stream");
    bool numbered = stream && stream[0] && stream[1] >= '0' && stream[1] <= '9';
    if (!numbered && strstr(plane, TIMELINE)) {
        xla->kernels_listed |= stream != NULL;
        process_table_learn(xla->names, FACT_REPEATED, record->numbers[KEY_TIME],
                            record->numbers[KEY_DURATION], stream != NULL);
        return false;
    }
    if (!numbered && line[0] && !record->texts[KEY_DETAILS][0])
        return false;
    if (numbered)
        record_set(record, KEY_STREAM, strtol(stream + 1, NULL, 10));
    record_set(record, KEY_DEVICE, strtol(gpu, NULL, 10));
    translate_work(xla, record, plane);
    return true;
}

bool xla_finish(struct xla *xla)
{
    if (xla->events == MOST_EVENTS)
        trace_add_note(xla->ingest->trace, NOTE_INCOMPLETE, "cut-short", NO_ID,
                       "the profiler wrote only its first million events. Record less, or raise "
                       "TF_PROFILER_TRACE_VIEWER_MAX_EVENTS");
    return xla->events == MOST_EVENTS;
}
