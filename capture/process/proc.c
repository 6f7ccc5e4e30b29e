/* Parses /proc. Any thread. */
#include "capture/process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/clock.h"

ssize_t proc_read(char *buffer, size_t size, const char *path_format, ...)
{
    char path[4096];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    buffer[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -1;
    size_t used = 0;
    ssize_t got = 0;
    while (used + 1 < size && (got = read(fd, buffer + used, size - 1 - used)) > 0)
        used += (size_t)got;
    int cause = errno;
    close(fd);
    errno = cause;
    buffer[used] = '\0';
    return got < 0 ? -1 : (ssize_t)used;
}

uint64_t proc_available_bytes(const char *root)
{
    static const char field[] = "MemAvailable:";
    char text[4096];
    const char *at =
        proc_read(text, sizeof text, "%s/proc/meminfo", root) > 0 ? strstr(text, field) : NULL;
    return at ? strtoull(at + strlen(field), NULL, 10) * 1024 : UINT64_MAX;
}

int proc_open_regular(const char *path, int flags)
{
    int pinned = open(path, O_PATH | O_CLOEXEC | (flags & O_NOFOLLOW));
    if (pinned < 0)
        return -1;
    char own[32];
    struct stat status;
    snprintf(own, sizeof own, "/proc/self/fd/%d", pinned);
    errno = EINVAL;
    int fd = fstat(pinned, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(own, (flags & ~O_NOFOLLOW) | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    int cause = errno;
    close(pinned);
    errno = cause;
    return fd;
}

bool proc_stat(int32_t pid, struct proc_stat *stat)
{
    char text[2048];
    if (proc_read(text, sizeof text, "/proc/%d/stat", pid) <= 0)
        return false;
    char *open = strchr(text, '('), *close = strrchr(text, ')'), *rest = NULL;
    if (!open || !close || close < open)
        return false;
    *stat = (struct proc_stat){.state = '?'};
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);
    int number = 3; /* as proc(5) counts the fields */
    for (char *field = strtok_r(close + 1, " ", &rest); field;
         field = strtok_r(NULL, " ", &rest), number++) {
        if (number == 3)
            stat->state = field[0];
        else if (number == 4)
            stat->parent_pid = (int32_t)strtol(field, NULL, 10);
        else if (number == 5)
            stat->group = (int32_t)strtol(field, NULL, 10);
        else if (number == 11)
            stat->reaped_faults = strtoull(field, NULL, 10);
        else if (number == 20)
            stat->threads = (int32_t)strtol(field, NULL, 10);
        else if (number == 22)
            stat->start_ticks = strtoull(field, NULL, 10);
        else if (number == 23)
            stat->size_bytes = strtoull(field, NULL, 10);
        else if (number == 28)
            stat->image = strtoull(field, NULL, 10); /* where its stack starts */
        else if (number == 52)
            stat->exit_status = (int32_t)strtol(field, NULL, 10);
    }
    return true;
}

const char *proc_stat_field(const char *text, int number)
{
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

int64_t proc_cpu_time_ns(int32_t pid, int32_t tid)
{
    char text[1024], *rest;
    if (proc_read(text, sizeof text, "/proc/%d/task/%d/schedstat", pid, tid) > 0 &&
        strcmp(text, "0 0 0\n") != 0)
        return strtoll(text, NULL, 10);
    if (proc_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid) <= 0)
        return -1;
    int64_t user_ticks = strtoll(proc_stat_field(text, 14), &rest, 10);
    return (user_ticks + strtoll(rest, NULL, 10)) * (SECOND_NS / sysconf(_SC_CLK_TCK));
}

int64_t proc_age_ns(const struct proc_stat *stat)
{
    int64_t started_ns = (int64_t)stat->start_ticks * (SECOND_NS / sysconf(_SC_CLK_TCK));
    return max_ns(0, clock_read_ns(CLOCK_BOOTTIME) - started_ns);
}

bool proc_has_thread(int32_t pid, int32_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d", pid, tid);
    return access(path, F_OK) == 0;
}

int32_t proc_owner(int32_t tid)
{
    char text[1024];
    proc_read(text, sizeof text, "/proc/%d/status", tid);
    const char *line = strstr(text, "\nTgid:");
    return line ? (int32_t)strtol(line + strlen("\nTgid:"), NULL, 10) : tid;
}

uint64_t proc_namespace(int32_t pid, const char *kind)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

void proc_command(int32_t pid, char *buffer, size_t size)
{
    ssize_t length = proc_read(buffer, size, "/proc/%d/cmdline", pid);
    while (length > 0 && buffer[length - 1] == '\0')
        length--;
    for (ssize_t i = 0; i < length; i++)
        if (buffer[i] == '\0')
            buffer[i] = ' ';
}

int32_t proc_inner_id(int32_t pid, int32_t tid)
{
    char text[8192];
    proc_read(text, sizeof text, "/proc/%d/task/%d/status", pid, tid);
    char *line = strstr(text, "\nNSpid:");
    if (!line)
        return tid;
    line[1 + strcspn(line + 1, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return last ? (int32_t)strtol(last + 1, NULL, 10) : tid;
}

static FILE *open_file(int32_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

bool proc_variable(int32_t pid, const char *name, char *value, size_t size)
{
    FILE *file = open_file(pid, "environ");
    if (!file)
        return false;
    char *entry = NULL;
    size_t capacity = 0, length = strlen(name);
    bool found = false;
    while (!found && getdelim(&entry, &capacity, '\0', file) > 0)
        found = strncmp(entry, name, length) == 0 && entry[length] == '=';
    if (found)
        snprintf(value, size, "%s", entry + length + 1);
    free(entry);
    fclose(file);
    return found;
}

static char *next_field(char *at)
{
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

bool proc_mappings(int32_t pid, bool (*visit)(const struct proc_mapping *mapping, void *context),
                   void *context)
{
    FILE *file = open_file(pid, "maps");
    if (!file)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        char *dash, *permissions = next_field(line);
        struct proc_mapping mapping = {.from = strtoull(line, &dash, 16),
                                       .permissions = permissions};
        mapping.to = *dash ? strtoull(dash + 1, NULL, 16) : 0;
        mapping.offset = strtoull(next_field(permissions), NULL, 16);
        char *inode = next_field(next_field(next_field(permissions)));
        mapping.inode = strtoull(inode, NULL, 10);
        mapping.path = next_field(inode);
        permissions[strcspn(permissions, " ")] = '\0';
        if (!visit(&mapping, context))
            break;
    }
    free(line);
    fclose(file);
    return true;
}

static bool list_numbers(const char *path, proc_ids *ids)
{
    ids->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            ok = ARRAY_PUSH(*ids, (int32_t)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return ok;
}

bool proc_list(proc_ids *pids)
{
    return list_numbers("/proc", pids);
}

bool proc_threads(int32_t pid, proc_ids *tids)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbers(path, tids);
}

bool proc_descriptors(int32_t pid, proc_ids *descriptors)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    return list_numbers(path, descriptors);
}

int64_t proc_perf_offset_ns(void)
{
    char text[256], *rest;
    proc_read(text, sizeof text, "/proc/self/timens_offsets");
    const char *line = strstr(text, "monotonic");
    if (!line)
        return 0;
    int64_t seconds = strtoll(line + strlen("monotonic"), &rest, 10);
    return seconds * SECOND_NS + strtoll(rest, NULL, 10);
}
