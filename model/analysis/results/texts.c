/* Interning gives each text a fixed address and one owner. */
#include "model/analysis/results/texts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/naming/sites.h"

enum {
    BRIEF_BYTES = 60
};

const char *texts_format(struct texts *texts, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uint32_t id = intern_add(texts->table, text, strlen(text));
    texts->failed |= id == NO_ID;
    return id == NO_ID ? "" : intern_key(texts->table, id);
}

const char *texts_brief(struct texts *texts, const char *text)
{
    if (strnlen(text, BRIEF_BYTES + 1) <= BRIEF_BYTES)
        return texts_format(texts, "%s", text);
    int length = BRIEF_BYTES - 3;
    while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80)
        length--;
    return texts_format(texts, "%.*s...", length, text);
}

const char *texts_thread(struct texts *texts, const struct trace *trace, uint32_t thread)
{
    const struct thread *about = &trace->threads.items[thread];
    if (about->name == 0)
        return texts_format(texts, "thread %d", about->tid);
    return texts_format(texts, "thread %s (%d)", texts_brief(texts, trace_text(trace, about->name)),
                        about->tid);
}

const char *texts_stream(struct texts *texts, const struct trace *trace, uint32_t stream)
{
    const struct stream *about = &trace->streams.items[stream];
    return about->kind == STREAM_DEFAULT ? "the default stream"
                                         : texts_format(texts, "stream %u", about->number);
}

const char *texts_place(struct texts *texts, const struct trace *trace, uint32_t site)
{
    return trace_frame(trace, site)->line
               ? texts_format(texts, "at %s", sites_place(trace, site).text)
               : texts_format(texts, "in %s", texts_brief(texts, sites_function(trace, site).text));
}

const char *texts_process(struct texts *texts, const struct trace *trace, uint32_t process)
{
    const struct process *about = &trace->processes.items[process];
    const char *name = about->name ? texts_brief(texts, trace_text(trace, about->name)) : "process";
    return texts_format(texts, "%s (%d)", name, about->pid);
}

const char *texts_outsider(struct texts *texts, const char *name, int32_t pid)
{
    if (pid == 0)
        return name[0] ? texts_brief(texts, name) : "a process that dstop cannot see";
    return texts_format(texts, "%s (%d)", name[0] ? texts_brief(texts, name) : "process", pid);
}
