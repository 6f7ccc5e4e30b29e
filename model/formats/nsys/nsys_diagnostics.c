/* What nsys says about its own recording. Most of its warnings are harmless and have no code, so
 * those that mean a loss are known by their words. */
#include <stdlib.h>
#include <string.h>

#include "model/formats/nsys/nsys.h"

#define FAILED "profiler-failed", NOTE_INCOMPLETE
#define LOST "profiler-lost", NOTE_INCOMPLETE
#define DOUBTED "profiler-warning", NOTE_WARNING
#define AGAIN "Record again, with an nsys that is as new as the driver"
#define SHORTER "Record for less long, and let the program end by itself"

enum {
    SEVERITY_ERROR = 3,
    ANY_PROCESS = LANE_KINDS
};

/* Of those with one id, an earlier row says more. */
static const struct diagnostic {
    const char *words, *id;
    enum note_level level;
    const char *fix;
    unsigned lane; /* nsys also says it of a process with no such lane, where it means nothing */
    bool counts;   /* its first number is of lost records */
} diagnostics[] = {
    {"to be launched as root", FAILED, "Run nsys, and with it the program, under sudo", ANY_PROCESS,
     false},
    {"CUPTI_ERROR_", FAILED, "Run it under sudo, and with no other profiler", ANY_PROCESS, false},
    {"is no longer supported. Please update the GPU driver", FAILED, "Record again", ANY_PROCESS,
     false},
    {"CUDA injection initialization failed", FAILED, AGAIN, ANY_PROCESS, false},
    {"CUPTI activity records. Please try updating", LOST, AGAIN, ANY_PROCESS, true},
    {"CUPTI dropped", LOST, SHORTER, ANY_PROCESS, true},
    {"incomplete CUPTI events dropped", LOST, SHORTER, ANY_PROCESS, true},
    {"CUPTI events were detected incomplete", LOST, SHORTER, ANY_PROCESS, false},
    {"CUPTI events might be missing", LOST, SHORTER, ANY_PROCESS, false},
    {"Cannot allocate CUPTI buffer", LOST, SHORTER, ANY_PROCESS, false},
    {"Not all CUDA events might", LOST, SHORTER, LANE_CALLS, false},
    {"Not all NVTX events might", DOUBTED, SHORTER, LANE_RANGES, false},
    {") were lost", DOUBTED, "The CPU lanes may have gaps", ANY_PROCESS, false},
    {"", DOUBTED, "The trace may lack something", ANY_PROCESS, false}, /* any other error */
};

static void take_diagnostic(struct nsys *nsys, sqlite3_stmt *row)
{
    const char *text = nsys_text(row, 0);
    uint32_t index = 0;
    while (!strstr(text, diagnostics[index].words))
        index++;
    const struct diagnostic *found = &diagnostics[index];
    uint32_t process = process_table_find(nsys->table, nsys_pid(nsys_number(row, 2)));
    uint32_t count = (uint32_t)strtoul(text + strcspn(text, "0123456789"), NULL, 10);
    if (nsys->ingest->pass > 0 || (found->counts && count == 0) ||
        (!found->words[0] && nsys_number(row, 1) != SEVERITY_ERROR) ||
        (found->lane != ANY_PROCESS &&
         (process == NO_ID || trace_first_lane(nsys->trace, process, found->lane) == NO_ID)))
        return;
    if (found->counts)
        process_table_lose(nsys->table, nsys_process(nsys, nsys_number(row, 2)), count);
    nsys->tracing_failed |= strcmp(found->id, "profiler-failed") == 0;
    uint32_t id = trace_add_text(nsys->trace, found->id);
    if (process_table_recall(nsys->table, FACT_DIAGNOSTIC, id, process, NO_ID) <= index)
        return;
    process_table_learn(nsys->table, FACT_DIAGNOSTIC, id, process, index);
    trace_add_note(nsys->trace, found->level, found->id, process, "nsys says: \"%.400s\" %s", text,
                   found->fix);
}

const struct nsys_table nsys_diagnostics = {"DIAGNOSTIC_EVENT", "text severity globalPid", 1,
                                            .take = take_diagnostic};

static void take_length(struct nsys *nsys, sqlite3_stmt *row)
{
    struct span *session = &nsys->ingest->strays.session;
    session->to_ns = max_ns(session->to_ns, min_ns(nsys_number(row, 0), TIME_MAX));
}

const struct nsys_table nsys_session_length = {"ANALYSIS_DETAILS", "duration", 0,
                                               .take = take_length};
