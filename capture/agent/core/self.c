/* Reads a status file in /proc line by line, without the allocator. */
#include "capture/agent/core/self.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int self_open(const char *path)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

void self_close(int fd)
{
    syscall(SYS_close, fd);
}

static void take_line(char *line, struct self_status *status)
{
    char *value = strchr(line, '\t');
    if (!value)
        return;
    *value++ = '\0';
    uint64_t number = strtoull(value, NULL, 10);
    if (strcmp(line, "Seccomp:") == 0) /* they are counted since Linux 5.9, on the next line */
        status->filters = number != 0;
    else if (strcmp(line, "Seccomp_filters:") == 0 && number)
        status->filters = (uint32_t)number;
    else if (strcmp(line, "Threads:") == 0)
        status->threads = (uint32_t)number;
    else if (strcmp(line, "VmSize:") == 0)
        status->size_bytes = number * 1024;
    else if (strcmp(line, "VmRSS:") == 0)
        status->resident_bytes = number * 1024;
    else if (strcmp(line, "State:") == 0)
        status->main_ended = *value == 'Z';
}

static bool read_status(const char *path, struct self_status *status)
{
    *status = (struct self_status){0};
    int fd = self_open(path);
    if (fd < 0)
        return false;
    char text[2048], line[48];
    size_t used = 0;
    for (long got; (got = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
        for (long i = 0; i < got; i++) {
            if (text[i] == '\n') {
                line[used] = '\0';
                take_line(line, status);
                used = 0;
            } else if (used + 1 < sizeof line) {
                line[used++] = text[i];
            }
        }
    }
    self_close(fd);
    return status->threads > 0;
}

bool self_read_thread(struct self_status *status)
{
    return read_status("/proc/thread-self/status", status);
}

bool self_read_process(struct self_status *status)
{
    return read_status("/proc/self/status", status);
}
