/* Reads tracefs, and never changes it or the user's mounts. */
#include "capture/sched/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/process/proc.h"

static int mount_detached(void)
{
    int context_fd = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), root_fd = -1;
    if (context_fd < 0)
        return -1;
    if (syscall(SYS_fsconfig, context_fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root_fd = (int)syscall(SYS_fsmount, context_fd, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    int cause = errno;
    close(context_fd);
    errno = cause;
    return root_fd;
}

/* Not /sys/kernel/debug/tracing: to look there mounts it. */
int tracepoint_open_root(const char *prefix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sys/kernel/tracing", prefix);
    int root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd >= 0 && faccessat(root_fd, "events", F_OK, AT_EACCESS) == 0)
        return root_fd;
    if (root_fd >= 0)
        close(root_fd);
    return mount_detached();
}

bool tracepoint_load(int root_fd, const struct tracepoint_spec *spec, struct tracepoint *tracepoint)
{
    char format[8192];
    if (proc_read(format, sizeof format, "/proc/self/fd/%d/events/%s/format", root_fd,
                  spec->event) < 0)
        return false;
    bool parsed = tracepoint_parse(format, spec, tracepoint);
    errno = EPROTO;
    return parsed;
}

/* The number after `key` in the line that `line` points into, or -1. */
static long number_after(const char *line, const char *key)
{
    const char *found = memmem(line, strcspn(line, "\n"), key, strlen(key));
    char *end;
    if (!found)
        return -1;
    found += strlen(key);
    long number = strtol(found, &end, 10);
    return end == found || number > UINT16_MAX ? -1 : number;
}

/* A line reads "field:pid_t pid; offset:24; size:4; signed:1;", with tabs. */
static bool parse_field(const char *format, const char *name, struct tracepoint_field *field)
{
    char key[96];
    snprintf(key, sizeof key, " %s;\t", name);
    const char *line = strstr(format, key);
    if (!line)
        return false;
    long offset = number_after(line, "offset:"), size = number_after(line, "size:");
    *field = (struct tracepoint_field){(uint16_t)offset, (uint16_t)size,
                                       number_after(line, "signed:") == 1};
    return offset >= 0 && (size == 1 || size == 2 || size == 4 || size == 8);
}

bool tracepoint_parse(const char *format, const struct tracepoint_spec *spec,
                      struct tracepoint *tracepoint)
{
    const char *line = strstr(format, "\nID:");
    long id = line ? number_after(line + 1, "ID:") : -1;
    struct tracepoint parsed = {.id = (uint16_t)id, .least_bytes = sizeof parsed.id};
    struct tracepoint_field type;
    if (id <= 0 || !parse_field(format, "common_type", &type) || type.offset_bytes != 0 ||
        type.size_bytes != sizeof parsed.id)
        return false;
    for (size_t i = 0; i < TRACEPOINT_FIELDS && spec->fields[i]; i++) {
        struct tracepoint_field *field = &parsed.fields[i];
        if (!parse_field(format, spec->fields[i], field))
            return false;
        size_t end_bytes = (size_t)field->offset_bytes + field->size_bytes;
        parsed.least_bytes = end_bytes > parsed.least_bytes ? end_bytes : parsed.least_bytes;
    }
    *tracepoint = parsed;
    return true;
}

bool tracepoint_matches(const struct tracepoint *tracepoint, const void *data, size_t size_bytes)
{
    return tracepoint->id != 0 && size_bytes >= tracepoint->least_bytes &&
           memcmp(data, &tracepoint->id, sizeof tracepoint->id) == 0;
}

/* Both architectures are little-endian. */
int64_t tracepoint_value(const struct tracepoint *tracepoint, size_t field, const void *data)
{
    const struct tracepoint_field *place = &tracepoint->fields[field];
    uint64_t value = 0;
    memcpy(&value, (const char *)data + place->offset_bytes, place->size_bytes);
    uint64_t sign = place->is_signed ? UINT64_C(1) << (place->size_bytes * 8 - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}
