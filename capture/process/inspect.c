/* Names say most. Files are read only in a process whose names say nothing. */
#include "capture/process/inspect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/process/proc.h"
#include "capture/protocol/mailbox.h"
#include "model/base/text.h"

struct mapping_walk {
    int32_t pid;
    struct inspection *inspection;
    uint64_t inode;
    bool any;
};

static int folder_length(const char *path)
{
    return (int)(strrchr(path, '/') - path);
}

/* From 0.2.12 it puts a dummy in place of each domain if no tool is there, and decorators then
 * return their functions unchanged. Nothing can undo that. */
static bool is_deaf(int32_t pid, const char *library)
{
    char text[8192];
    return proc_read(text, sizeof text, "/proc/%d/root%.*s/__init__.py", pid,
                     folder_length(library), library) <= 0 ||
           strstr(text, "dummy_domain");
}

static bool read_name(const struct proc_mapping *mapping, void *context)
{
    struct mapping_walk *walk = context;
    struct inspection *inspection = walk->inspection;
    const char *path = mapping->path;
    bool segment = text_starts_with(path, "/SYSV");
    walk->any = true;
    if (mapping->to - mapping->from == MAILBOX_BYTES &&
        (segment || text_starts_with(path, "/dev/zero")))
        inspection->mailbox =
            (struct mailbox_place){mapping->from, segment ? (int)mapping->inode : -1};
    if (mapping->inode == walk->inode)
        return true; /* a library has several mappings in a row */
    walk->inode = mapping->inode;
    unsigned features = features_of_path(path);
    if ((features & FEATURE_AGENT) && !text_starts_with(path, "/memfd:"))
        snprintf(inspection->agent_folder, sizeof inspection->agent_folder, "%.*s",
                 folder_length(path), path);
    if (features & ~inspection->features & FEATURE_PYTHON_NVTX)
        inspection->deaf_python = is_deaf(walk->pid, path);
    inspection->features |= features;
    return true;
}

/* A file that cannot be read may have anything. Code that is made at run time has no NVTX. */
unsigned inspect_file(int32_t pid, const char *path)
{
    char inside[PATH_MAX + 32];
    unsigned features = features_of_path(path);
    if (features & (FEATURES_OF_WORK | FEATURE_AGENT) || path[0] != '/' || path[1] == '/' ||
        text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/zero"))
        return features;
    snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, path);
    int found = features_file_has_nvtx(inside);
    return features | ((found < 0 ? features_file_has_nvtx(path) : found) ? FEATURE_NVTX : 0U);
}

static bool read_file(const struct proc_mapping *mapping, void *context)
{
    struct mapping_walk *walk = context;
    if (!strchr(mapping->permissions, 'x') || mapping->path[0] != '/' ||
        strstr(mapping->path, WIRE_AGENT_NAME))
        return true;
    /* This reaches one that has been deleted too, but only for root. */
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/map_files/%llx-%llx", walk->pid,
             (unsigned long long)mapping->from, (unsigned long long)mapping->to);
    int found = features_file_has_nvtx(path);
    walk->inspection->features |= found < 0 ? inspect_file(walk->pid, mapping->path)
                                  : found   ? FEATURE_NVTX
                                            : 0;
    return !(walk->inspection->features & FEATURE_NVTX);
}

static bool take_through(int32_t tid, struct inspection *inspection)
{
    struct mapping_walk walk = {tid, inspection, 0, false};
    *inspection = (struct inspection){0};
    if (!proc_mappings(tid, read_name, &walk))
        return false;
    if (inspection->features & FEATURE_LIBCUDA)
        inspection->features |= features_devices(tid);
    if (!(inspection->features & FEATURES_OF_WORK))
        proc_mappings(tid, read_file, &walk);
    errno = ESRCH;
    return walk.any;
}

bool inspect_process(int32_t pid, struct inspection *inspection)
{
    if (take_through(pid, inspection))
        return true;
    /* A main thread that has ended before the others lists nothing. */
    proc_ids tids = {0};
    int cause = errno;
    bool taken = cause == ESRCH && proc_threads(pid, &tids) && tids.count > 1 &&
                 take_through(tids.items[tids.count - 1], inspection);
    free(tids.items);
    errno = cause;
    return taken;
}
