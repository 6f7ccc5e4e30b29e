/* Readers go over a file several times, and SQLite in any order, so a pipe and a packed database
 * are copied to temporary files. Text is unpacked as it is read, and needs none. */
#include "model/formats/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/units.h"
#include "model/formats/contents.h"
#include "model/formats/nsys/nsys_export.h"
#include "model/formats/sniff.h"
#include "model/io/output.h"
#include "model/io/scratch.h"
#include "model/io/unpack.h"

enum {
    BLOCK_BYTES = 1 << 16,
    /* Each takes a pass over its archive. */
    MOST_CONFIRMED = 8
};

struct staging_job {
    const char *name;
    const char *path; /* NULL if the file cannot be opened again by it */
    int fd;           /* the file as it is stored */
    struct progress progress;
    struct contents contents;
    struct error *error;
};

/* A temporary file that is being written. */
struct spool {
    int fd;
    uint64_t size_bytes, room_bytes;
};

static void close_file(struct reader_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->log_fd >= 0)
        close(file->log_fd);
    *file = (struct reader_file){.fd = -1, .log_fd = -1};
}

static struct spool open_spool(const struct staging_job *job)
{
    return (struct spool){scratch_open(job->error), 0, scratch_room_bytes()};
}

static bool add_to_spool(const struct staging_job *job, struct spool *spool, const char *bytes,
                         size_t count)
{
    if ((spool->size_bytes += count) > spool->room_bytes)
        return scratch_refuse(job->name, spool->room_bytes, job->error);
    return output_send(spool->fd, bytes, count) || scratch_fail(job->error);
}

static bool save_pipe(struct staging_job *job)
{
    char bytes[BLOCK_BYTES];
    int pipe_fd = job->fd;
    struct spool spool = open_spool(job);
    bool ok = (job->fd = spool.fd) >= 0;
    for (ssize_t count = -1; ok && count != 0;) {
        poll(&(struct pollfd){pipe_fd, POLLIN, 0}, 1, -1);
        if ((count = read(pipe_fd, bytes, sizeof bytes)) < 0)
            ok = errno == EAGAIN || errno == EINTR ||
                 error_set(job->error, "cannot read %s: %s", job->name, strerror(errno));
        else if (spool.size_bytes + (size_t)count > UNPACK_LIMIT_BYTES)
            ok = error_set(job->error,
                           "%s gives more than the limit of %s. Save the data to a file, and "
                           "open that",
                           job->name, units_bytes(UNPACK_LIMIT_BYTES).text);
        else
            ok = add_to_spool(job, &spool, bytes, (size_t)count);
        progress_tell(job->progress, "receiving", PROGRESS_UNKNOWN);
    }
    close(pipe_fd);
    return ok;
}

static bool cannot_open(const char *name, struct error *error)
{
    return error_set(error, "cannot open %s: %s. %s", name, strerror(errno),
                     errno == EACCES ? "Run dstop as the file's owner, or with sudo"
                                     : "Check the path");
}

static bool open_stored(struct staging_job *job, const char *path)
{
    struct stat status;
    bool standard = strcmp(path, "-") == 0;
    job->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                       : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (job->fd < 0 || fstat(job->fd, &status) != 0)
        return cannot_open(job->name, job->error);
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        return save_pipe(job);
    if (S_ISDIR(status.st_mode))
        return error_set(job->error, "%s is a folder. Name a file in it", job->name);
    if (!S_ISREG(status.st_mode))
        return error_set(job->error, "%s is %s. Name a file, or pipe one into dstop -", job->name,
                         isatty(job->fd) ? "a terminal" : "a device");
    job->path = standard ? NULL : path;
    return true;
}

static bool copy_out(const struct staging_job *job, uint32_t number, int *fd)
{
    char bytes[BLOCK_BYTES];
    struct unpack *unpack = unpack_open(job->fd, job->progress);
    if (!unpack)
        return error_set(job->error, "out of memory");
    struct spool spool = open_spool(job);
    bool ok = (*fd = spool.fd) >= 0;
    unpack_seek(unpack, number);
    for (size_t count; ok && (count = unpack_read(unpack, bytes, sizeof bytes)) > 0;)
        ok = add_to_spool(job, &spool, bytes, count);
    ok = ok &&
         (unpack_finish(unpack) == UNPACK_FINE || unpack_refuse(unpack, job->name, job->error));
    unpack_close(unpack);
    return ok;
}

/* SQLite keeps the log beside the file that a link leads to. */
static bool open_log(const struct staging_job *job, int *fd)
{
    char path[PATH_MAX + sizeof "-wal"];
    if (!job->path || !realpath(job->path, path))
        return true;
    memcpy(strchr(path, '\0'), "-wal", sizeof "-wal");
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return *fd >= 0 || errno == ENOENT || errno == ENAMETOOLONG || cannot_open(path, job->error);
}

static bool open_content(const struct staging_job *job, const struct content *content,
                         struct reader_file *file)
{
    file->number = content->number;
    if (content->plain || (content->reader && content->reader->unpacks))
        return ((file->fd = fcntl(job->fd, F_DUPFD_CLOEXEC, 3)) >= 0 ||
                cannot_open(job->name, job->error)) &&
               (!content->database || open_log(job, &file->log_fd));
    const struct content *log =
        content->name && content->database ? contents_log(&job->contents, content) : NULL;
    return copy_out(job, content->number, &file->fd) &&
           (!log || copy_out(job, log->number, &file->log_fd));
}

/* Leaves out the databases that turn out to hold something else. */
static bool narrow_down(struct staging_job *job)
{
    struct content *traces = job->contents.traces.items;
    size_t *count = &job->contents.traces.count;
    for (size_t i = *count; *count > 1 && *count <= MOST_CONFIRMED && i-- > 0;) {
        if (!traces[i].reader || !traces[i].reader->confirms)
            continue;
        struct reader_file file = {.fd = -1, .log_fd = -1};
        bool opened = open_content(job, &traces[i], &file);
        if (opened && !traces[i].reader->confirms(file)) {
            free(traces[i].name);
            memmove(&traces[i], &traces[i + 1], (--*count - i) * sizeof *traces);
        }
        close_file(&file);
        if (!opened)
            return false;
    }
    return *count == 1 || contents_refuse(&job->contents, job->name, job->path, job->error);
}

static bool stage(struct staging_job *job, struct staging *staging)
{
    const struct content *trace = job->contents.traces.items;
    if (!open_content(job, trace, &staging->file))
        return false;
    if ((staging->reader = trace->reader))
        return !trace->database || sniff_is_whole(staging->file.fd, job->name, job->error);
    const char *own_name = trace->name ? trace->name : job->path ? job->path : "report.nsys-rep";
    int fd = nsys_export(staging->file.fd, own_name, job->progress, job->error);
    close_file(&staging->file);
    staging->file.fd = fd;
    staging->reader = &nsys_reader;
    return fd >= 0;
}

const char *staging_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

bool staging_open(struct staging *staging, const char *path, struct progress progress,
                  struct error *error)
{
    *staging = (struct staging){.file = {.fd = -1, .log_fd = -1}};
    struct staging_job job = {.name = staging_name(path), .progress = progress, .error = error};
    bool ok = open_stored(&job, path) &&
              contents_find(&job.contents, job.fd, job.name, progress, error) &&
              narrow_down(&job) && stage(&job, staging);
    contents_release(&job.contents);
    if (job.fd >= 0)
        close(job.fd);
    return ok;
}

void staging_close(struct staging *staging)
{
    close_file(&staging->file);
}
