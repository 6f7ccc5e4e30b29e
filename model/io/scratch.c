/* A file is unlinked as soon as it is made, which works on every file system. */
#include "model/io/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "model/base/units.h"

const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

bool scratch_fail(struct error *error)
{
    return error_set(error,
                     "cannot write a temporary file in %s: %s. Set TMPDIR to a folder that can be "
                     "written",
                     scratch_folder(), strerror(errno));
}

int scratch_open(struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dstop-XXXXXX", scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        scratch_fail(error);
    else
        unlink(path);
    return fd;
}

uint64_t scratch_room_bytes(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    struct statvfs space;
    getrlimit(RLIMIT_FSIZE, &limit);
    /* Some file systems give no size. */
    if (statvfs(scratch_folder(), &space) != 0 || space.f_blocks == 0)
        return limit.rlim_cur;
    uint64_t room_bytes = (uint64_t)space.f_bavail * space.f_frsize / 10 * 9;
    return room_bytes < limit.rlim_cur ? room_bytes : limit.rlim_cur;
}

bool scratch_refuse(const char *name, uint64_t room_bytes, struct error *error)
{
    return error_set(error,
                     "%s needs a temporary file larger than the %s of free space that it may take "
                     "in %s. Set TMPDIR to a folder with more room",
                     name, units_bytes(room_bytes).text, scratch_folder());
}
