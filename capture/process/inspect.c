/* Names say most. Files are read only in a process whose names say nothing. */
#include "capture/process/inspect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/protocol/mailbox.h"
#include "capture/attach/image.h"
#include "capture/process/proc.h"

struct walk {
    int32_t pid;
    struct survey *survey;
    uint64_t inode;
    bool any;
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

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
    struct walk *walk = context;
    struct survey *survey = walk->survey;
    const char *path = mapping->path;
    bool segment = starts_with(path, "/SYSV");
    walk->any = true;
    if (mapping->to - mapping->from == DOOR_BYTES && (segment || starts_with(path, "/dev/zero")))
        survey->door = (struct survey_door){mapping->from, segment ? (int)mapping->inode : -1};
    if (mapping->inode == walk->inode)
        return true; /* a library has several mappings in a row */
    walk->inode = mapping->inode;
    unsigned signs = footprint_of_path(path);
    if ((signs & SIGN_AGENT) && !starts_with(path, "/memfd:"))
        snprintf(survey->agent_folder, sizeof survey->agent_folder, "%.*s", folder_length(path),
                 path);
    if (signs & ~survey->signs & SIGN_PYTHON_NVTX)
        survey->deaf_python = is_deaf(walk->pid, path);
    survey->signs |= signs;
    return true;
}

/* A file that cannot be read may have anything. Code that is made at run time has no NVTX. */
unsigned survey_file(int32_t pid, const char *path)
{
    char inside[PATH_MAX + 32];
    unsigned signs = footprint_of_path(path);
    if (signs & (SIGNS_OF_WORK | SIGN_AGENT) || path[0] != '/' || path[1] == '/' ||
        starts_with(path, "/memfd:") || starts_with(path, "/dev/zero"))
        return signs;
    snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, path);
    int found = footprint_file_has_nvtx(inside);
    return signs | ((found < 0 ? footprint_file_has_nvtx(path) : found) ? SIGN_NVTX : 0U);
}

static bool read_file(const struct proc_mapping *mapping, void *context)
{
    struct walk *walk = context;
    if (!strchr(mapping->permissions, 'x') || mapping->path[0] != '/' ||
        strstr(mapping->path, IMAGE_NAME))
        return true;
    /* This reaches one that has been deleted too, but only for root. */
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/map_files/%llx-%llx", walk->pid,
             (unsigned long long)mapping->from, (unsigned long long)mapping->to);
    int found = footprint_file_has_nvtx(path);
    walk->survey->signs |= found < 0 ? survey_file(walk->pid, mapping->path)
                           : found   ? SIGN_NVTX
                                     : 0;
    return !(walk->survey->signs & SIGN_NVTX);
}

static bool take_through(int32_t tid, struct survey *survey)
{
    struct walk walk = {tid, survey, 0, false};
    *survey = (struct survey){0};
    if (!proc_mappings(tid, read_name, &walk))
        return false;
    if (survey->signs & SIGN_LIBCUDA)
        survey->signs |= footprint_devices(tid);
    if (!(survey->signs & SIGNS_OF_WORK))
        proc_mappings(tid, read_file, &walk);
    errno = ESRCH;
    return walk.any;
}

bool survey_take(int32_t pid, struct survey *survey)
{
    if (take_through(pid, survey))
        return true;
    /* A main thread that has ended before the others lists nothing. */
    proc_ids tids = {0};
    int cause = errno;
    bool taken = cause == ESRCH && proc_threads(pid, &tids) && tids.count > 1 &&
                 take_through(tids.items[tids.count - 1], survey);
    free(tids.items);
    errno = cause;
    return taken;
}
