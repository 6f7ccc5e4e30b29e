/* A model takes the plainest name that no other has. */
#include "model/analysis/models/titles.h"

#include <stdlib.h>
#include <string.h>

#include "model/naming/frameworks.h"

/* How many models there are, this one included. */
struct company {
    size_t on_gpu, in_process, on_thread;
};

static const char *first_name(struct texts *texts, const struct trace *trace,
                              const struct group *group, struct company company,
                              enum grouping *grouping)
{
    const struct strand *strand = group->busiest;
    const struct process *process = &trace->processes.items[strand->process];
    const struct thread *thread =
        strand->thread == NO_ID ? NULL : &trace->threads.items[strand->thread];
    char buffer[200];
    const char *stream_name = frameworks_stream(trace, strand->line, buffer, sizeof buffer);
    bool by_thread = thread && group->grouping == GROUPED_BY_THREAD;
    *grouping = group->grouping;
    if (group->grouping == GROUPED_BY_WAIT)
        return texts_format(texts, "model %u", group->ordinal);
    if (group->name && group->name[0])
        return texts_brief(texts, group->name);
    if (stream_name[0] && !by_thread)
        return texts_brief(texts, stream_name);
    if (company.in_process == 1 && company.on_gpu > 1) {
        *grouping = GROUPED_BY_PROCESS;
        return texts_process(texts, trace, strand->process);
    }
    /* A thread that was never named has the first letters of its process's name. */
    const char *own_name = thread ? trace_text(trace, thread->name) : "";
    if (company.on_thread == 1 &&
        strncmp(own_name, trace_text(trace, process->name), strlen(own_name)) != 0)
        return texts_brief(texts, own_name);
    if (by_thread)
        return texts_format(texts, "thread %d", thread->tid);
    return texts_format(texts, "stream %u", trace->streams.items[strand->line].number);
}

enum suffix {
    SUFFIX_PID,
    SUFFIX_STREAM,
    SUFFIX_THREAD,
    SUFFIX_RANK,
    SUFFIXES
};

static int64_t suffix_of(const struct trace *trace, const struct strand *strand, size_t rank,
                         enum suffix suffix)
{
    const int64_t values[SUFFIXES] = {
        trace->processes.items[strand->process].pid, trace->streams.items[strand->line].number,
        strand->thread == NO_ID ? 0 : trace->threads.items[strand->thread].tid, (int64_t)rank + 1};
    return values[suffix];
}

static bool give_first_names(const struct trace *trace, const struct group *groups,
                             struct model *models, size_t count, struct texts *texts)
{
    size_t *in_process = calloc(trace->processes.count + 1, sizeof *in_process);
    size_t *on_thread = calloc(trace->threads.count + 1, sizeof *on_thread); /* plus one */
    bool ok = in_process && on_thread;
    for (size_t i = 0; ok && i < count; i++) {
        in_process[groups[i].busiest->process]++;
        on_thread[groups[i].busiest->thread + 1]++;
    }
    for (size_t i = 0; ok && i < count; i++) {
        struct company company = {count, in_process[groups[i].busiest->process],
                                  on_thread[groups[i].busiest->thread + 1]};
        models[i].name = first_name(texts, trace, &groups[i], company, &models[i].grouping);
    }
    free(in_process);
    free(on_thread);
    return ok;
}

/* Of the models that have one name. */
struct namesakes {
    int64_t value;
    bool differ;
};

/* Names are interned, so equal ones have one address. */
static bool add_suffix(const struct trace *trace, const struct group *groups, struct model *models,
                       size_t count, struct texts *texts, enum suffix suffix)
{
    static const char *const words[SUFFIXES] = {"pid", "stream", "thread", "number"};
    struct intern *names = intern_open();
    ARRAY(struct namesakes) all = {0};
    bool ok = names != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        int64_t value = suffix_of(trace, groups[i].busiest, i, suffix);
        uint32_t id = intern_add(names, &models[i].name, sizeof models[i].name);
        ok = id < all.count ||
             (id == all.count && ARRAY_PUSH(all, (struct namesakes){value, false}));
        if (ok)
            all.items[id].differ |= all.items[id].value != value;
    }
    for (size_t i = 0; ok && i < count; i++)
        if (all.items[intern_find(names, &models[i].name, sizeof models[i].name)].differ)
            models[i].name =
                texts_format(texts, "%s (%s %lld)", models[i].name, words[suffix],
                             (long long)suffix_of(trace, groups[i].busiest, i, suffix));
    intern_close(names);
    free(all.items);
    return ok;
}

bool titles_give(const struct trace *trace, const struct group *groups, struct model *models,
                 size_t count, struct texts *texts)
{
    bool ok = give_first_names(trace, groups, models, count, texts);
    for (enum suffix suffix = 0; ok && suffix < SUFFIXES; suffix++)
        ok = add_suffix(trace, groups, models, count, texts, suffix);
    return ok;
}
