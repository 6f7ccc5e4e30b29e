/* The tables of an Nsight Systems export that tell what threads did. */
#include <string.h>

#include "model/formats/nsys/nsys.h"
#include "model/naming/names.h"
#include "model/naming/symbol.h"

enum nvtx_type {
    NVTX_CATEGORY = 33,
    NVTX_MARK = 34,
    NVTX_THREAD_NAME = 39,
    NVTX_PUSH_POP = 59,
    NVTX_START_END = 60,
    NVTX_DOMAIN = 75
};

#define NVTX_COLUMNS "start end globalTid eventType text textId domainId category"

/* Every table of events here starts with the first three. */
enum host_column {
    START,
    END,
    THREAD,
    NVTX_TYPE,
    NVTX_TEXT,
    NVTX_TEXT_ID,
    NVTX_DOMAIN_ID,
    NVTX_CATEGORY_ID,
    CALL_NAME = THREAD + 1,
    CALL_CORRELATION,
    CALL_RESULT
};

static uint32_t string_at(const struct nsys *nsys, sqlite3_stmt *row, int column)
{
    return nsys_has(row, column)
               ? process_table_recall(nsys->table, FACT_STRING, nsys_number(row, column), 0, 0)
               : 0;
}

static void add(struct nsys *nsys, enum lane_kind kind, uint32_t thread, struct slice slice)
{
    ingest_add(nsys->ingest, trace_lane(nsys->trace, kind, thread), slice);
}

static void take_string(struct nsys *nsys, sqlite3_stmt *row)
{
    process_table_learn(nsys->table, FACT_STRING, nsys_number(row, 0), 0,
                        trace_add_text(nsys->trace, nsys_text(row, 1)));
}

const struct nsys_table nsys_strings = {"StringIds", "id value", 2, .take = take_string};

static void take_session(struct nsys *nsys, sqlite3_stmt *row)
{
    nsys->epoch_ns = nsys_number(row, 0);
}

const struct nsys_table nsys_session = {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs", 0,
                                        .take = take_session};

static const char *nvtx_text(const struct nsys *nsys, sqlite3_stmt *row)
{
    uint32_t registered = string_at(nsys, row, NVTX_TEXT_ID);
    return registered ? trace_text(nsys->trace, registered) : nsys_text(row, NVTX_TEXT);
}

static int64_t category_key(sqlite3_stmt *row)
{
    return (int64_t)((uint64_t)nsys_id(row, NVTX_DOMAIN_ID) << 32 | nsys_id(row, NVTX_CATEGORY_ID));
}

static void take_nvtx_name(struct nsys *nsys, sqlite3_stmt *row)
{
    int32_t pid = nsys_pid(nsys_number(row, THREAD));
    uint32_t name = trace_add_text(nsys->trace, nvtx_text(nsys, row));
    int64_t type = nsys_number(row, NVTX_TYPE);
    if (type == NVTX_DOMAIN)
        process_table_learn(nsys->table, FACT_DOMAIN, pid, nsys_number(row, NVTX_DOMAIN_ID), name);
    if (type == NVTX_CATEGORY)
        process_table_learn(nsys->table, FACT_CATEGORY, pid, category_key(row), name);
    uint32_t thread =
        type == NVTX_THREAD_NAME ? nsys_thread(nsys, nsys_number(row, THREAD)) : NO_ID;
    if (thread != NO_ID)
        nsys->trace->threads.items[thread].name = name;
}

const struct nsys_table nsys_nvtx_names = {
    "NVTX_EVENTS", NVTX_COLUMNS, 0, .where = "eventType IN (33, 39, 75)", .take = take_nvtx_name};

static void add_nvtx(struct nsys *nsys, sqlite3_stmt *row, int64_t end_ns, uint16_t flags)
{
    int64_t type = nsys_number(row, NVTX_TYPE), global_id = nsys_number(row, THREAD);
    int32_t pid = nsys_pid(global_id);
    struct label label = {
        .kind = type == NVTX_MARK       ? SLICE_MARK
                : type == NVTX_PUSH_POP ? SLICE_RANGE
                                        : SLICE_SPAN,
        .flags = flags,
        .domain = process_table_recall(nsys->table, FACT_DOMAIN, pid,
                                       nsys_number(row, NVTX_DOMAIN_ID), 0),
        .category = process_table_recall(nsys->table, FACT_CATEGORY, pid, category_key(row), 0),
    };
    enum lane_kind lane = type == NVTX_MARK       ? LANE_MARKS
                          : type == NVTX_PUSH_POP ? LANE_RANGES
                                                  : LANE_SPANS;
    uint32_t arg = names_set(nsys->trace, &label, nvtx_text(nsys, row));
    add(nsys, lane, nsys_thread(nsys, global_id),
        (struct slice){nsys_number(row, START), end_ns, trace_add_label(nsys->trace, &label), arg});
}

static void take_nvtx(struct nsys *nsys, sqlite3_stmt *row)
{
    int64_t type = nsys_number(row, NVTX_TYPE);
    if (type == NVTX_MARK && nsys_number(row, START) >= 0)
        add_nvtx(nsys, row, nsys_number(row, START), 0);
    else if ((type == NVTX_PUSH_POP || type == NVTX_START_END) && nsys_has(row, END))
        add_nvtx(nsys, row, nsys_number(row, END), 0);
}

const struct nsys_table nsys_nvtx = {"NVTX_EVENTS", NVTX_COLUMNS, 4, 1 << SOURCE_RANGES,
                                     .take = take_nvtx};

static void take_unended(struct nsys *nsys, sqlite3_stmt *row)
{
    add_nvtx(nsys, row, max_ns(nsys->ingest->extent.to_ns, nsys_number(row, START)), LABEL_CUT_END);
}

const struct nsys_table nsys_nvtx_unended = {
    "NVTX_EVENTS", NVTX_COLUMNS, 0,
    .where = "[end] IS NULL AND eventType IN (59, 60) AND start >= 0 AND globalTid",
    .take = take_unended};

static uint32_t call_name(struct nsys *nsys, sqlite3_stmt *row)
{
    int64_t id = nsys_number(row, CALL_NAME);
    uint32_t name = process_table_recall(nsys->table, FACT_CALL_NAME, id, 0, NO_ID);
    if (name == NO_ID) {
        name =
            symbol_add_call(nsys->trace, trace_text(nsys->trace, string_at(nsys, row, CALL_NAME)));
        process_table_learn(nsys->table, FACT_CALL_NAME, id, 0, name);
    }
    return name;
}

static bool holds(struct slice outer, struct slice inner)
{
    return outer.arg != 0 && outer.arg == inner.arg && outer.start_ns <= inner.start_ns &&
           inner.end_ns <= outer.end_ns;
}

static void release_call(struct nsys *nsys, uint32_t id)
{
    struct nsys_thread *thread = &nsys->threads.items[id];
    if (thread->has_call)
        process_table_add_call(nsys->table, trace_lane(nsys->trace, LANE_CALLS, id), thread->call,
                               thread->call_failed);
    thread->has_call = false;
}

/* Some versions write a call twice, one inside the other: the outer one stands. */
static void take_call(struct nsys *nsys, sqlite3_stmt *row)
{
    struct label label = {.kind = SLICE_CALL, .name = call_name(nsys, row)};
    struct slice call = {nsys_number(row, START), nsys_number(row, END),
                         trace_add_label(nsys->trace, &label), nsys_id(row, CALL_CORRELATION)};
    uint32_t id = nsys_thread(nsys, nsys_number(row, THREAD));
    if (id == NO_ID)
        return;
    struct nsys_thread *thread = &nsys->threads.items[id];
    if (thread->has_call && holds(thread->call, call))
        return;
    if (!holds(call, thread->call))
        release_call(nsys, id);
    thread->call = call;
    thread->call_failed = nsys_number(row, CALL_RESULT) != 0;
    thread->has_call = true;
}

static void end_calls(struct nsys *nsys)
{
    for (uint32_t id = 0; id < nsys->threads.count; id++)
        release_call(nsys, id);
    /* Event records take their time from their calls, which must be indexed for that. */
    trace_commit(nsys->trace);
}

const struct nsys_table nsys_calls = {"CUPTI_ACTIVITY_KIND_RUNTIME",
                                      "start end globalTid nameId correlationId returnValue",
                                      5,
                                      1 << SOURCE_CALLS,
                                      .take = take_call,
                                      .end = end_calls};

static void take_os_call(struct nsys *nsys, sqlite3_stmt *row)
{
    struct label label = {.kind = SLICE_OS, .name = string_at(nsys, row, CALL_NAME)};
    add(nsys, LANE_OS, nsys_thread(nsys, nsys_number(row, THREAD)),
        (struct slice){nsys_number(row, START), nsys_number(row, END),
                       trace_add_label(nsys->trace, &label), 0});
}

const struct nsys_table nsys_os_calls = {"OSRT_API", "start end globalTid nameId", 3,
                                         .take = take_os_call};

static void end_run(struct nsys *nsys, uint32_t id, int64_t end_ns, uint16_t flags)
{
    struct nsys_thread *thread = &nsys->threads.items[id];
    struct label label = {.kind = SLICE_CPU, .flags = flags};
    if (thread->running && end_ns >= thread->running_ns)
        add(nsys, LANE_CPU, id,
            (struct slice){thread->running_ns, end_ns, trace_add_label(nsys->trace, &label), 0});
    thread->running = false;
}

static void take_switch(struct nsys *nsys, sqlite3_stmt *row)
{
    int64_t time_ns = nsys_number(row, START);
    uint32_t id = time_ns < 0 ? NO_ID : nsys_thread(nsys, nsys_number(row, THREAD));
    if (id == NO_ID)
        return;
    if (nsys_number(row, 1) == 0) {
        end_run(nsys, id, time_ns, 0);
    } else {
        nsys->threads.items[id].running = true;
        nsys->threads.items[id].running_ns = time_ns;
    }
}

/* A thread that exits is never switched out, so a last run has no known length. */
static void end_switches(struct nsys *nsys)
{
    for (uint32_t id = 0; id < nsys->threads.count; id++)
        end_run(nsys, id, nsys->threads.items[id].running_ns, LABEL_CUT_END);
}

const struct nsys_table nsys_scheduling = {
    "SCHED_EVENTS",  "start isSchedIn globalTid", 3,
    1 << SOURCE_CPU, .take = take_switch,         .end = end_switches};

static void take_thread_name(struct nsys *nsys, sqlite3_stmt *row)
{
    int64_t global_id = nsys_number(row, 0);
    if (process_table_find(nsys->table, nsys_pid(global_id)) == NO_ID)
        return;
    uint32_t id = nsys_thread(nsys, global_id);
    if (id == NO_ID)
        return;
    struct thread *thread = &nsys->trace->threads.items[id];
    struct process *process = &nsys->trace->processes.items[thread->process];
    if (thread->name == 0)
        thread->name = string_at(nsys, row, 1);
    if (thread->tid == process->pid && process->name == 0)
        process->name = string_at(nsys, row, 1);
}

const struct nsys_table nsys_thread_names = {"ThreadNames", "globalTid nameId", 2,
                                             .take = take_thread_name};

static void take_process(struct nsys *nsys, sqlite3_stmt *row)
{
    const char *command = nsys_text(row, 1), *slash = strrchr(command, '/');
    const char *name = slash ? slash + 1 : command;
    nsys->mps |= strstr(name, "nvidia-cuda-mps") == name;
    uint32_t id = process_table_find(nsys->table, nsys_pid(nsys_number(row, 0)));
    if (id == NO_ID || !*name)
        return;
    nsys->trace->processes.items[id].name = trace_add_text(nsys->trace, name);
    nsys->trace->processes.items[id].command = trace_add_text(nsys->trace, command);
}

const struct nsys_table nsys_processes = {"PROCESSES", "globalPid name", 2, .take = take_process};
