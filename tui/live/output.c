/* Reads the tail of the file when it has grown, and gives the disk back for what came before. */
#include "tui/live/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TAIL_BYTES = 32768
};

struct output {
    int descriptor;
    bool keep;
    off_t size_bytes;
    char path[PATH_MAX], text[TAIL_BYTES + 1];
};

struct output *output_open(bool keep, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    struct output *output = calloc(1, sizeof *output);
    if (!output) {
        error_set(error, "out of memory");
        return NULL;
    }
    folder = folder && folder[0] ? folder : "/tmp";
    snprintf(output->path, sizeof output->path, "%s/dstop-output-XXXXXX", folder);
    output->keep = keep;
    output->descriptor = mkostemp(output->path, O_APPEND | O_CLOEXEC);
    if (output->descriptor < 0) {
        error_set(error, "cannot keep the command's output in %s: %s. Set TMPDIR to another folder",
                  folder, strerror(errno));
        free(output);
        return NULL;
    }
    if (!keep)
        unlink(output->path);
    return output;
}

void output_close(struct output *output)
{
    if (output)
        close(output->descriptor);
    free(output);
}

int output_descriptor(const struct output *output)
{
    return output->descriptor;
}

const char *output_path(const struct output *output)
{
    return output->path;
}

/* Drops colour codes, and lines that a carriage return wrote over. */
static void tidy(char *text, size_t length)
{
    size_t kept = 0, line = 0;
    for (size_t at = 0; at < length; at++) {
        if (text[at] == '\033' && at + 1 < length && text[at + 1] == '[') {
            for (at += 2; at < length && text[at] >= ' ' && text[at] < '@';)
                at++;
        } else if (text[at] == '\r') {
            kept = at + 1 < length && text[at + 1] != '\n' ? line : kept;
        } else {
            text[kept++] = (char)(text[at] == '\t' || text[at] == '\0' ? ' ' : text[at]);
            line = text[kept - 1] == '\n' ? kept : line;
        }
    }
    text[kept] = '\0';
}

const char *output_text(struct output *output)
{
    struct stat facts;
    if (fstat(output->descriptor, &facts) != 0 || facts.st_size == output->size_bytes)
        return output->text;
    output->size_bytes = facts.st_size;
    off_t from = facts.st_size > TAIL_BYTES ? facts.st_size - TAIL_BYTES : 0;
    ssize_t count = pread(output->descriptor, output->text, TAIL_BYTES, from);
    tidy(output->text, count > 0 ? (size_t)count : 0);
    if (from > 0 && !output->keep)
        fallocate(output->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, from);
    return output->text;
}
