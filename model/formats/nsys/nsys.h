/* What the parts of the Nsight Systems importer share. Each table of an export has one function
 * that takes a row; nsys_reader.c runs them in the order of its list. */
#ifndef DSTOP_MODEL_FORMATS_NSYS_NSYS_H
#define DSTOP_MODEL_FORMATS_NSYS_NSYS_H

#include <sqlite3.h>

#include "model/formats/import/process_table.h"

/* What the export's small tables say, for the rows of its large ones to look up. */
enum nsys_fact {
    FACT_STRING,       /* string id: text id */
    FACT_KERNEL_NAME,  /* string id: text id, once demangled */
    FACT_CALL_NAME,    /* string id: text id, once trimmed */
    FACT_DOMAIN,       /* process, domain: text id */
    FACT_CATEGORY,     /* process, domain and category: text id */
    FACT_STREAM_KIND,  /* pid, stream */
    FACT_PRIORITY,     /* pid, stream */
    FACT_STREAM_NAME,  /* pid, stream: text id */
    FACT_GREEN_PARENT, /* pid, context */
    FACT_GPU_OF,       /* pid, CUDA's device number: the system's */
    FACT_NUMBER_OF,    /* the system's device number: CUDA's */
    FACT_NUMBERED,     /* CUDA's device number: the system's */
    FACT_GPU,          /* the system's device number: the trace's GPU */
    FACT_CUDA_NUMBER,  /* the system's device number: CUDA's, by the table of GPUs */
    FACT_METRIC,       /* type, metric: which of those that dstop reads, or NO_ID */
    FACT_COUNTED,      /* the trace's GPU, counter: the last pass in which a table gave it */
    FACT_DIAGNOSTIC,   /* a note's id, process: the diagnostic that it quotes */
};

struct nsys_thread {
    struct slice call; /* held back, in case the next row repeats it */
    int64_t running_ns;
    bool has_call, call_failed, running;
};

struct nsys {
    struct ingest *ingest;
    struct trace *trace;
    struct process_table *table;
    ARRAY(struct nsys_thread) threads; /* as the trace's */
    ARRAY(struct nsys_series) series;  /* of the table of metrics that is being read */
    uint32_t call_hint;
    int64_t epoch_ns;
    bool mps, tracing_failed;
    bool has_metrics;   /* in their own tables */
    bool numbers_clash; /* processes disagree about CUDA's device numbers */
};

struct nsys_table {
    const char *name;
    /* Separated by spaces, in the order in which `take` reads them. The first `required` must
     * exist; the rest read as NULL where they do not. */
    const char *columns;
    int required;
    uint32_t sources;  /* bits: what is unknown if the table cannot be read */
    const char *where; /* or NULL */
    void (*take)(struct nsys *nsys, sqlite3_stmt *row);
    void (*end)(struct nsys *nsys); /* or NULL */
};

extern const struct nsys_table nsys_strings, nsys_nvtx_names, nsys_nvtx, nsys_nvtx_unended,
    nsys_calls, nsys_os_calls, nsys_scheduling, nsys_thread_names, nsys_processes, nsys_session;
extern const struct nsys_table nsys_devices, nsys_streams, nsys_null_streams, nsys_contexts,
    nsys_stream_names, nsys_kernels, nsys_copies, nsys_memsets, nsys_graphs, nsys_syncs,
    nsys_event_records, nsys_gpu_numbers, nsys_gpus;
extern const struct nsys_table nsys_gpu_metric_names, nsys_gpu_metrics, nsys_soc_metric_names,
    nsys_soc_metrics, nsys_generic_events;
extern const struct nsys_table nsys_diagnostics, nsys_session_length;

/* These take a globalPid or a globalTid. The first two find, or else add. */
uint32_t nsys_process(struct nsys *nsys, int64_t global_id);
uint32_t nsys_thread(struct nsys *nsys, int64_t global_id);
int32_t nsys_pid(int64_t global_id);
/* Finds, or else adds, a GPU by the system's number. It comes after all GPU work. */
uint32_t nsys_sampled_gpu(struct nsys *nsys, uint32_t system);

static inline int64_t nsys_number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static inline uint32_t nsys_id(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

static inline bool nsys_has(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) != SQLITE_NULL;
}

static inline const char *nsys_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

#endif
