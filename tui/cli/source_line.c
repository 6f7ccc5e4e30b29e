/* The path comes from a capture or a target, and dstop may be root. So only a regular file whose
 * real name or first line marks it as source is shown. */
#include "tui/cli/source_line.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/container.h"
#include "capture/process/proc.h"
#include "model/base/clock.h"
#include "model/base/text.h"
#include "model/naming/sites.h"

enum {
    MOST_SOURCE_BYTES = 2 << 20
};

static const char *const endings[] = {".py", ".pyx", ".c",   ".cc",  ".cpp", ".cxx", ".cu",
                                      ".h",  ".hh",  ".hpp", ".cuh", ".inl", ".rs"};

/* Where to look, and the wall clock's time from which a file is too new. */
struct source_view {
    int32_t pid;
    int64_t began_unix_ns;
};

static int64_t stamp_ns(struct timespec time)
{
    return time.tv_sec > TIME_MAX / SECOND_NS ? TIME_MAX
                                              : max_ns(time.tv_sec, 0) * SECOND_NS + time.tv_nsec;
}

/* A program runs the text that it found at its start. Of a capture's processes, the first counts.
 */
static bool find_view(const struct trace *trace, uint32_t running, struct source_view *view)
{
    *view = (struct source_view){getpid(), trace->zero_unix_ns};
    if (running == NO_ID) {
        int64_t earlier_ns = 0;
        for (size_t p = 0; p < trace->processes.count; p++)
            if (trace->processes.items[p].life.from_ns > TIME_MIN)
                earlier_ns =
                    max_ns(earlier_ns, trace->zero_ns - trace->processes.items[p].life.from_ns);
        view->began_unix_ns = max_ns(0, view->began_unix_ns) - earlier_ns;
        return true;
    }
    const struct process *process = &trace->processes.items[running];
    struct proc_stat facts;
    if (process->life.to_ns != TIME_MAX || !proc_stat(process->pid, &facts))
        return false;
    view->pid = process->pid;
    view->began_unix_ns =
        min_ns(view->began_unix_ns, clock_read_ns(CLOCK_REALTIME) - proc_age_ns(&facts));
    return true;
}

static bool is_source(const char *path, const char *text)
{
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcmp(ending, endings[i]) == 0)
            return true;
    return strncmp(text, "#!", 2) == 0 && memmem(text, strcspn(text, "\n"), "python", 6);
}

/* The whole text, for the caller to free, or NULL. `status` is as of after the reading. */
static char *read_source(const struct source_view *view, const char *path, struct stat *status)
{
    char resolved[PATH_MAX];
    int fd = container_resolve(view->pid, path, resolved)
                 ? proc_open_regular(resolved, O_RDONLY | O_NOFOLLOW)
                 : -1;
    if (fd < 0)
        return NULL;
    bool fits = fstat(fd, status) == 0 && status->st_size <= MOST_SOURCE_BYTES;
    size_t size_bytes = fits ? (size_t)status->st_size : 0;
    char *text = size_bytes > 0 ? calloc(size_bytes + 1, 1) : NULL;
    bool whole = text && read(fd, text, size_bytes) == (ssize_t)size_bytes &&
                 fstat(fd, status) == 0 && strlen(text) == size_bytes && is_source(resolved, text);
    close(fd);
    if (whole)
        return text;
    free(text);
    return NULL;
}

/* Native code is older than its source if that was edited after the build. */
static bool is_built_from(const struct source_view *view, const char *module,
                          const struct stat *source)
{
    char resolved[PATH_MAX];
    struct stat built;
    return container_resolve(view->pid, module, resolved) && stat(resolved, &built) == 0 &&
           stamp_ns(source->st_mtim) <= stamp_ns(built.st_mtim);
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

/* "detect" of "Model.detect" and of "app::detect<float>". It is "" for code with no name in the
 * text, such as a lambda or a module's body. */
static struct site_text own_name(const struct trace *trace, uint32_t site)
{
    struct site_text whole = sites_function(trace, site), name = {""};
    if (trace_frame(trace, site)->module)
        whole.text[strcspn(whole.text, "<.[")] = '\0';
    size_t start = strlen(whole.text);
    while (start > 0 && is_name_byte(whole.text[start - 1]))
        start--;
    if (trace_frame(trace, site)->function)
        memcpy(name.text, whole.text + start, strlen(whole.text + start));
    return name;
}

/* Lines end as they do for Python and for compilers. */
static const char *next_line(const char *line)
{
    line += strcspn(line, "\r\n");
    return line + (line[0] == '\r' && line[1] == '\n' ? 2 : line[0] != '\0');
}

/* What follows `def` or `class`, if the code starts with one; otherwise NULL. */
static const char *defined_by(const char *code)
{
    static const char *const keywords[] = {"def ", "async def ", "class "};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strncmp(code, keywords[i], strlen(keywords[i])) == 0)
            return code + strlen(keywords[i]) + strspn(code + strlen(keywords[i]), " ");
    return NULL;
}

static bool lies_in_definition(const char *text, const char *wanted, const char *name)
{
    size_t body_indent = SIZE_MAX, length = strlen(name);
    for (const char *line = text; line <= wanted; line = next_line(line)) {
        size_t indent = strspn(line, " \t");
        const char *defined = defined_by(line + indent);
        if (defined && strncmp(defined, name, length) == 0 && !is_name_byte(defined[length]))
            body_indent = indent + 1;
        else if (indent < body_indent && (defined || line == wanted))
            body_indent = SIZE_MAX;
    }
    return body_indent != SIZE_MAX;
}

/* Another machine can have an older file of the same path. */
static bool fits_frame(const struct trace *trace, uint32_t site, const char *text, const char *line)
{
    struct site_text name = own_name(trace, site);
    const char *code = line + strspn(line, " \t");
    if (strchr("\r\n#", code[0]))
        return false;
    if (!name.text[0])
        return true;
    if (trace_frame(trace, site)->module)
        return memmem(text, (size_t)(next_line(line) - text), name.text, strlen(name.text)) != NULL;
    return lies_in_definition(text, line, name.text);
}

static void copy_line(const char *line, struct source_line *out)
{
    char raw[sizeof out->text + 4];
    line += strspn(line, " \t");
    size_t length = strcspn(line, "\r\n");
    while (length > 0 && isblank((unsigned char)line[length - 1]))
        length--;
    snprintf(raw, sizeof raw, "%.*s", (int)length, line);
    for (char *tab = strchr(raw, '\t'); tab; tab = strchr(tab, '\t'))
        *tab = ' ';
    text_clean(raw, out->text, sizeof out->text - strlen("..."));
    if (length >= sizeof out->text - strlen("..."))
        memcpy(out->text + strlen(out->text), "...", sizeof "...");
}

struct source_line source_line_read(const struct trace *trace, uint32_t site, uint32_t running)
{
    const struct stack_frame *frame = trace_frame(trace, site);
    if (!frame || frame->line == 0 || trace_text(trace, frame->file)[0] != '/')
        return (struct source_line){LINE_UNNAMED, ""};
    struct source_view view;
    struct stat status;
    char *text = find_view(trace, running, &view)
                     ? read_source(&view, trace_text(trace, frame->file), &status)
                     : NULL;
    if (!text)
        return (struct source_line){LINE_ABSENT, ""};
    const char *line = text;
    for (uint32_t number = 1; number < frame->line && *line; number++)
        line = next_line(line);
    struct source_line out = {LINE_CHANGED, ""};
    /* Unlike the time of its last write, the time of its last change cannot be set back. */
    if (stamp_ns(status.st_ctim) <= view.began_unix_ns && fits_frame(trace, site, text, line) &&
        (!frame->module || is_built_from(&view, trace_text(trace, frame->module), &status))) {
        out.outcome = LINE_READ;
        copy_line(line, &out);
    }
    free(text);
    return out;
}
