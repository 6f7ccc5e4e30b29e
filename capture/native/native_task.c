/* Opening a file of /proc costs several times as much as reading it again, so the files of a few
 * busy threads stay open. */
#include "capture/native/native_task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture/process/proc.h"

enum {
    MOST_KEPT_FILES = 64
};

static size_t kept_files;

static bool read_file(struct native_task *task, enum native_file file, char *text, size_t size)
{
    static const char *const names[] = {
        [NATIVE_SCHEDSTAT] = "schedstat", [NATIVE_SYSCALL] = "syscall"};
    int fd = task->fds[file] - 1;
    if (fd < 0) {
        snprintf(text, size, "/proc/%d/task/%d/%s", task->pid, task->tid, names[file]);
        if ((fd = open(text, O_RDONLY | O_CLOEXEC)) < 0)
            return false;
    }
    ssize_t length = pread(fd, text, size - 1, 0);
    if (!task->fds[file] && task->keeps_files && kept_files < MOST_KEPT_FILES) {
        task->fds[file] = fd + 1;
        kept_files++;
    } else if (!task->fds[file]) {
        close(fd);
    }
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

void native_task_close_files(struct native_task *task)
{
    for (size_t file = 0; file < NATIVE_FILES; file++) {
        if (task->fds[file]) {
            close(task->fds[file] - 1);
            kept_files--;
        }
        task->fds[file] = 0;
    }
}

/* For a kernel with no scheduler statistics. A switch is counted only as a turn ends, so a turn
 * under way counts a half. */
static bool read_switches(const struct native_task *task, struct native_activity *activity)
{
    static const char field[] = "voluntary_ctxt_switches:";
    char text[8192];
    if (proc_read(text, sizeof text, "/proc/%d/task/%d/status", task->pid, task->tid) <= 0)
        return false;
    *activity = (struct native_activity){.turns = strstr(text, "\nState:\tR") != NULL};
    const char *at = strstr(text, field);
    if (!at)
        return false;
    for (; at; at = strstr(at + 1, field))
        activity->turns += 2 * strtoull(at + strlen(field), NULL, 10);
    return true;
}

bool native_task_activity(struct native_task *task, struct native_activity *activity)
{
    char text[96], *rest;
    if (!read_file(task, NATIVE_SCHEDSTAT, text, sizeof text))
        return read_switches(task, activity);
    activity->cpu_ns = strtoll(text, &rest, 10);
    const char *last = strrchr(rest, ' ');
    activity->turns = last ? strtoull(last, NULL, 10) : 0;
    return activity->turns > 0 || read_switches(task, activity);
}

static enum native_state read_public_state(const struct native_task *task)
{
    char text[1024];
    proc_read(text, sizeof text, "/proc/%d/task/%d/stat", task->pid, task->tid);
    char state = proc_stat_field(text, 3)[0];
    return state == 'R' ? NATIVE_RUNNING : strchr("ZX", state) ? NATIVE_ENDED : NATIVE_HIDDEN;
}

/* The line is "running", or else ends with the stack pointer and the pc. */
enum native_state native_task_state(struct native_task *task, struct register_file *registers)
{
    char text[256];
    if (!read_file(task, NATIVE_SYSCALL, text, sizeof text))
        return read_public_state(task);
    char *pc = strrchr(text, ' ');
    if (!pc)
        return NATIVE_RUNNING;
    *pc = '\0';
    const char *stack = strrchr(text, ' ');
    *registers = (struct register_file){.pc = strtoull(pc + 1, NULL, 16)};
    stack_copy_set(registers, REGISTER_STACK, stack ? strtoull(stack, NULL, 16) : 0);
    return registers->pc && registers->values[REGISTER_STACK] ? NATIVE_BLOCKED : NATIVE_ENDED;
}

size_t native_task_read_stack(const struct native_task *task, uint64_t address, void *bytes,
                              size_t size_bytes)
{
    struct iovec local = {bytes, size_bytes}, remote = {(void *)(uintptr_t)address, size_bytes};
    ssize_t length = process_vm_readv(task->tid, &local, 1, &remote, 1, 0);
    return length > 0 ? (size_t)length : 0;
}
