/* zlib does the writing in both cases. */
#include "model/io/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

struct sink {
    gzFile file;
    int failure;
    size_t count;
    char buffer[1 << 16];
};

struct sink *sink_open(int fd, bool packed)
{
    struct sink *sink = calloc(1, sizeof *sink);
    int own = sink ? fcntl(fd, F_DUPFD_CLOEXEC, 3) : -1;
    if (own >= 0 && (sink->file = gzdopen(own, packed ? "wb3" : "wbT")))
        return sink;
    if (own >= 0)
        close(own);
    free(sink);
    return NULL;
}

static void check(struct sink *sink, bool ok)
{
    if (!ok && !sink->failure)
        sink->failure = errno ? errno : EIO;
}

static void flush(struct sink *sink)
{
    errno = 0;
    if (!sink->failure && sink->count)
        check(sink, gzwrite(sink->file, sink->buffer, (unsigned)sink->count) > 0);
    sink->count = 0;
}

int sink_close(struct sink *sink)
{
    flush(sink);
    check(sink, gzclose(sink->file) == Z_OK);
    int failure = sink->failure;
    free(sink);
    return failure;
}

bool sink_failed(const struct sink *sink)
{
    return sink->failure != 0;
}

void sink_bytes(struct sink *sink, const char *bytes, size_t count)
{
    /* Most pieces of JSON are one quote or comma. */
    if (count == 1 && sink->count + 1 < sizeof sink->buffer) {
        sink->buffer[sink->count++] = *bytes;
        return;
    }
    while (count > 0) {
        size_t room = sizeof sink->buffer - sink->count, part = count < room ? count : room;
        memcpy(sink->buffer + sink->count, bytes, part);
        sink->count += part;
        bytes += part;
        count -= part;
        if (part == room)
            flush(sink);
    }
}

void sink_text(struct sink *sink, const char *text)
{
    sink_bytes(sink, text, strlen(text));
}
