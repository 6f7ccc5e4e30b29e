/* Files are only ever created anew and renamed, never opened and truncated, so that root cannot be
 * led through a link and an old file's mode does not carry over. */
#include "model/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/io/scratch.h"

struct output {
    char path[PATH_MAX];
    char draft[PATH_MAX + 16]; /* the file's name until it is kept; else empty */
    int fd;
    int pipe_fd; /* where a spooled file goes in the end, or -1 */
};

static struct output *_Atomic latest;

static bool cannot_create(const char *path, struct error *error)
{
    return error_set(error, "cannot create %s: %s. Choose another place with -o", path,
                     strerror(errno));
}

static bool read_id(const char *variable, unsigned *id)
{
    const char *text = getenv(variable);
    char *end;
    unsigned long number = text ? strtoul(text, &end, 10) : 0;
    *id = (unsigned)number;
    return text && end != text && *end == '\0' && number < UINT_MAX;
}

/* Some file systems have no owners, so the caller goes on either way. */
static bool give_to_sudo_user(int fd)
{
    unsigned user, group;
    return geteuid() == 0 && read_id("SUDO_UID", &user) &&
           fchown(fd, user, read_id("SUDO_GID", &group) ? group : (gid_t)-1) == 0;
}

static bool open_stream(struct output *output, int fd, unsigned flags, struct error *error)
{
    if (fd < 0)
        return cannot_create(output->path, error);
    output->fd = fd;
    if ((flags & OUTPUT_BINARY) && isatty(fd))
        return error_set(error,
                         "%s is a terminal, and this is not text. Redirect it with > FILE, "
                         "and do not give ssh -t",
                         output->path);
    if (!(flags & OUTPUT_SEEKABLE))
        return true;
    output->pipe_fd = fd;
    return (output->fd = scratch_open(error)) >= 0;
}

static bool open_file(struct output *output, unsigned flags, struct error *error)
{
    const char *path = output->path;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)))
        return open_stream(output, open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY), flags,
                           error);
    if (exists && !S_ISREG(status.st_mode))
        return error_set(error, "%s is %s. Name a file with -o", path,
                         S_ISDIR(status.st_mode)   ? "a folder"
                         : S_ISLNK(status.st_mode) ? "a symbolic link"
                                                   : "not a file");
    if (exists && !(flags & OUTPUT_REPLACE))
        return error_set(error, "%s exists. Replace it with -f, or choose another name with -o",
                         path);
    snprintf(output->draft, sizeof output->draft, exists ? "%s.XXXXXX" : "%s", path);
    output->fd = exists ? mkostemp(output->draft, O_CLOEXEC)
                        : open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (output->fd < 0) {
        output->draft[0] = '\0';
        return cannot_create(path, error);
    }
    latest = output;
    give_to_sudo_user(output->fd);
    return true;
}

struct output *output_open(const char *path, unsigned flags, struct error *error)
{
    struct output *output = strlen(path) < PATH_MAX ? calloc(1, sizeof *output) : NULL;
    if (!output) {
        errno = strlen(path) < PATH_MAX ? ENOMEM : ENAMETOOLONG;
        cannot_create(path, error);
        return NULL;
    }
    bool standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    snprintf(output->path, sizeof output->path, "%s", standard ? "standard output" : path);
    output->fd = output->pipe_fd = -1;
    if (standard ? open_stream(output, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), flags, error)
                 : open_file(output, flags, error))
        return output;
    output_close(output);
    return NULL;
}

int output_fd(const struct output *output)
{
    return output->fd;
}

bool output_fail(const struct output *output, const char *why, struct error *error)
{
    if (output->pipe_fd >= 0)
        return error_set(error,
                         "cannot write the temporary file for %s: %s. Set TMPDIR to a folder with "
                         "more room",
                         output->path, why);
    return error_set(error, "cannot write %s: %s. Make room, or choose another place with -o",
                     output->path, why);
}

bool output_keep(struct output *output, struct error *error)
{
    if (output->draft[0] && rename(output->draft, output->path) != 0)
        return cannot_create(output->path, error);
    output->draft[0] = '\0';
    return true;
}

bool output_send(int fd, const char *bytes, size_t size_bytes)
{
    while (size_bytes > 0) {
        ssize_t count = write(fd, bytes, size_bytes);
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (count < 0 && errno != EINTR)
            return false;
        bytes += count > 0 ? count : 0;
        size_bytes -= count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool output_finish(struct output *output, struct error *error)
{
    char bytes[1 << 16];
    for (off_t at = 0; output->pipe_fd >= 0;) {
        ssize_t count = pread(output->fd, bytes, sizeof bytes, at);
        if (count == 0)
            break;
        if (count < 0 || !output_send(output->pipe_fd, bytes, (size_t)count))
            return error_set(error, "cannot write to %s: %s", output->path, strerror(errno));
        at += count;
    }
    return output_keep(output, error);
}

void output_close(struct output *output)
{
    if (!output)
        return;
    if (output->draft[0])
        unlink(output->draft);
    latest = NULL;
    if (output->fd >= 0)
        close(output->fd);
    if (output->pipe_fd >= 0)
        close(output->pipe_fd);
    free(output);
}

void output_abandon(void)
{
    const struct output *output = latest;
    if (output && output->draft[0])
        unlink(output->draft);
}
