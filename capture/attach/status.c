/* Parses a thread's status file. A field that this kernel lacks reads as 0. */
#include "capture/attach/status.h"

#include <stdlib.h>
#include <string.h>

#include "capture/process/proc.h"

enum {
    TEXT_BYTES = 16384
};

static uint64_t field(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static bool parse(const char *text, struct thread_status *status)
{
    const char *state = strstr(text, "\nState:\t");
    *status = (struct thread_status){
        .tracer = (int32_t)field(text, "\nTracerPid:", 10),
        .user = (int32_t)field(text, "\nUid:", 10),
        .descriptor_slots = (int32_t)field(text, "\nFDSize:", 10),
        .seccomp_mode = (int32_t)field(text, "\nSeccomp:", 10),
        .seccomp_filters = (int32_t)field(text, "\nSeccomp_filters:", 10),
        .pending = field(text, "\nSigPnd:", 16) | field(text, "\nShdPnd:", 16),
        .caught = field(text, "\nSigCgt:", 16),
        .blocked = field(text, "\nSigBlk:", 16),
        .capabilities = field(text, "\nCapEff:", 16),
        .sleeps = field(text, "\nvoluntary_ctxt_switches:", 10),
        .shadow_stack = strstr(text, "\nx86_Thread_features:\tshstk") != NULL};
    if (status->seccomp_mode && !status->seccomp_filters) /* counted since Linux 5.9 */
        status->seccomp_filters = 1;
    if (state)
        status->state = state[strlen("\nState:\t")];
    return state != NULL;
}

bool status_read(int32_t tid, struct thread_status *status)
{
    char text[TEXT_BYTES];
    proc_read(text, sizeof text, "/proc/%d/task/%d/status", tid, tid);
    return parse(text, status);
}

bool status_read_own(struct thread_status *status)
{
    char text[TEXT_BYTES];
    proc_read(text, sizeof text, "/proc/self/status");
    return parse(text, status);
}
