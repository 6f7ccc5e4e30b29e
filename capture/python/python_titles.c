/* A thread's name in the trace is the kernel's, the last one given here, or else one that the
 * program gave through NVTX, which stays. */
#include "capture/python/python_titles.h"

#include <string.h>

#include "capture/process/proc.h"
#include "capture/process/python_command.h"

enum {
    COMM_BYTES = 64,
    SPARE_TITLES = 64 /* of ended threads, before they are cleared out */
};

/* Empty if the thread has gone. */
static void read_comm(int32_t pid, int32_t tid, char comm[COMM_BYTES])
{
    ssize_t length = proc_read(comm, COMM_BYTES, "/proc/%d/task/%d/comm", pid, tid);
    comm[length > 0 ? length - 1 : 0] = '\0';
}

static struct given_title *find_title(const struct python_titles *titles, int32_t tid)
{
    for (size_t i = 0; i < titles->given.count; i++)
        if (titles->given.items[i].tid == tid)
            return &titles->given.items[i];
    return NULL;
}

/* A name that Python made up says less than one that the program gave to the kernel. */
static bool says_less(int32_t pid, const char *name, const char *comm, const char *process_comm)
{
    if (strncmp(name, "Thread-", strlen("Thread-")) == 0)
        return strcmp(comm, process_comm) != 0 && strncmp(name, comm, strlen(comm)) != 0;
    return strcmp(name, "MainThread") == 0 && comm[0] && !python_command_is_plain_name(pid, comm);
}

static void give_thread(struct python_titles *titles, struct trace *trace, uint32_t process,
                        const struct python_thread_name *name)
{
    int32_t pid = trace->processes.items[process].pid;
    uint32_t thread = trace_thread(trace, process, name->tid);
    uint32_t text = trace_add_text(trace, name->text);
    if (thread == NO_ID || (!find_title(titles, name->tid) &&
                            !ARRAY_PUSH(titles->given, (struct given_title){name->tid, 0})))
        return;
    struct given_title *title = find_title(titles, name->tid);
    uint32_t *shown = &trace->threads.items[thread].name;
    if (*shown != text && (!title->name || *shown != title->name)) {
        char comm[COMM_BYTES], process_comm[COMM_BYTES];
        const char *now = trace_text(trace, *shown);
        read_comm(pid, name->tid, comm);
        read_comm(pid, pid, process_comm);
        if ((now[0] && strcmp(now, comm) != 0 && strcmp(now, process_comm) != 0) ||
            says_less(pid, name->text, comm, process_comm))
            return;
    }
    *shown = title->name = text;
}

static void clear_out(struct python_titles *titles, int32_t pid)
{
    size_t kept = 0;
    for (size_t i = 0; i < titles->given.count; i++)
        if (proc_has_thread(pid, titles->given.items[i].tid))
            titles->given.items[kept++] = titles->given.items[i];
    titles->given.count = kept;
}

void python_titles_give(struct python_titles *titles, struct trace *trace, uint32_t process,
                        const struct python_names *names)
{
    if (titles->given.count > 2 * names->threads.count + SPARE_TITLES)
        clear_out(titles, trace->processes.items[process].pid);
    for (size_t i = 0; i < names->threads.count; i++)
        give_thread(titles, trace, process, &names->threads.items[i]);
    if (names->worker[0])
        trace->processes.items[process].name = trace_add_text(trace, names->worker);
}

void python_titles_withdraw(struct python_titles *titles, struct trace *trace, uint32_t process)
{
    char comm[COMM_BYTES];
    int32_t pid = trace->processes.items[process].pid;
    const struct given_title *title = find_title(titles, pid);
    uint32_t thread = trace_find_thread(trace, process, pid);
    read_comm(pid, pid, comm);
    if (title && thread != NO_ID && comm[0] && trace->threads.items[thread].name == title->name)
        trace->threads.items[thread].name = trace_add_text(trace, comm);
    titles->given.count = 0;
}
