/* Reads the tail of the file when it has grown, and gives the disk back for what came before. */
#include "tui/live/console.h"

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

struct console {
    int descriptor;
    bool keep;
    off_t size_bytes;
    char path[PATH_MAX], text[TAIL_BYTES + 1];
};

struct console *console_open(bool keep, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    struct console *console = calloc(1, sizeof *console);
    if (!console) {
        error_set(error, "out of memory");
        return NULL;
    }
    folder = folder && folder[0] ? folder : "/tmp";
    snprintf(console->path, sizeof console->path, "%s/dstop-output-XXXXXX", folder);
    console->keep = keep;
    console->descriptor = mkostemp(console->path, O_APPEND | O_CLOEXEC);
    if (console->descriptor < 0) {
        error_set(error, "cannot keep the command's output in %s: %s. Set TMPDIR to another folder",
                  folder, strerror(errno));
        free(console);
        return NULL;
    }
    if (!keep)
        unlink(console->path);
    return console;
}

void console_close(struct console *console)
{
    if (console)
        close(console->descriptor);
    free(console);
}

int console_descriptor(const struct console *console)
{
    return console->descriptor;
}

const char *console_path(const struct console *console)
{
    return console->path;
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

const char *console_text(struct console *console)
{
    struct stat facts;
    if (fstat(console->descriptor, &facts) != 0 || facts.st_size == console->size_bytes)
        return console->text;
    console->size_bytes = facts.st_size;
    off_t from = facts.st_size > TAIL_BYTES ? facts.st_size - TAIL_BYTES : 0;
    ssize_t count = pread(console->descriptor, console->text, TAIL_BYTES, from);
    tidy(console->text, count > 0 ? (size_t)count : 0);
    if (from > 0 && !console->keep)
        fallocate(console->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, from);
    return console->text;
}
