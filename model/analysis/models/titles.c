/* A model takes the plainest name that no other has. */
#include "model/analysis/models/titles.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/work/callsites.h"
#include "model/naming/frameworks.h"

/* How many models there are, this one included. */
struct company {
    size_t on_gpu, in_process, on_thread;
};

/* What a model could be called. */
struct title {
    const char *name;
    enum grouping grouping;
    bool lasts;
};

enum {
    KERNEL_NAME_BYTES = 15,
    MOST_FUNCTIONS = 8,
    MOST_TITLES = MOST_FUNCTIONS + 5,
};

/* The best first. */
struct titles {
    struct title items[MOST_TITLES];
    size_t count;
};

/* Names are interned, so equal ones have one address. */
static void offer(struct titles *titles, struct title title)
{
    for (size_t i = 0; i < titles->count; i++)
        if (titles->items[i].name == title.name)
            return;
    if (title.name[0])
        titles->items[titles->count++] = title;
}

/* The names that Python and its libraries give by themselves. */
static bool is_automatic(const char *name)
{
    static const char *const patterns[] = {"MainThread",
                                           "MainProcess",
                                           "Thread-[0-9]*",
                                           "Dummy-[0-9]*",
                                           "*Process-[0-9]*",
                                           "*PoolWorker-[0-9]*",
                                           "ThreadPoolExecutor-*",
                                           "asyncio_[0-9]*",
                                           "AnyIO worker*",
                                           "python*",
                                           "pt_*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

/* A thread that was never named has the first letters of its process's name. */
static const char *name_of_thread(const struct trace *trace, const struct strand *strand)
{
    const struct process *process = &trace->processes.items[strand->process];
    const char *name =
        strand->thread == NO_ID ? "" : trace_text(trace, trace->threads.items[strand->thread].name);
    const char *program = trace_text(trace, process->name);
    bool inherited = strncmp(name, program, strlen(name)) == 0;
    /* But detector.py may well call a thread "detector". */
    if (process->flags & PROCESS_PYTHON)
        inherited = is_automatic(name) || strcmp(name, program) == 0 ||
                    (inherited && strlen(name) == KERNEL_NAME_BYTES);
    return inherited ? "" : name;
}

/* "" for one that any program has. */
static struct site_text name_function(const struct trace *trace, uint32_t site)
{
    struct site_text name = sites_function(trace, site);
    bool is_vague = !trace_frame(trace, site)->function || name.text[0] == '<' ||
                    strcmp(name.text, "main") == 0 || strstr(name.text, "operator()") ||
                    strstr(name.text, "{lambda");
    return is_vague ? (struct site_text){""} : name;
}

/* "ResNet" of "ResNet.forward". Before Python 3.11 a frame has no class, so its file stands in. */
static const char *name_network(struct texts *texts, const struct trace *trace, uint32_t stack)
{
    uint32_t network = callsites_network(trace, stack);
    if (!network)
        return "";
    struct site_text name = name_function(trace, network);
    if (!strpbrk(name.text, ".:"))
        name = sites_place(trace, network);
    char *end = strrchr(name.text, '.') ? strrchr(name.text, '.') : strrchr(name.text, ':');
    while (end && end > name.text && end[-1] == ':')
        end--;
    if (end)
        *end = '\0';
    return texts_brief(texts, name.text);
}

/* Where it is launched, its process and its thread. A script's name says less than a worker's. */
static void offer_titles(struct titles *titles, struct texts *texts, const struct trace *trace,
                         const struct group *group, struct launch_origin origin,
                         struct company company)
{
    const struct process *process = &trace->processes.items[group->busiest->process];
    const char *program = texts_brief(texts, trace_text(trace, process->name));
    bool python = process->flags & PROCESS_PYTHON;
    bool by_process = company.in_process == 1 && company.on_gpu > 1 && !is_automatic(program);
    if (!python && !origin.site)
        return;
    if (by_process && python && fnmatch("*.py", program, 0) != 0)
        offer(titles, (struct title){program, GROUPED_BY_PROCESS, true});
    if (company.on_thread == 1)
        offer(titles, (struct title){texts_brief(texts, name_of_thread(trace, group->busiest)),
                                     group->grouping, true});
    for (uint32_t site = origin.site, depth = 0; site && depth < MOST_FUNCTIONS;
         site = callsites_caller(trace, site), depth++)
        offer(titles, (struct title){texts_brief(texts, name_function(trace, site).text),
                                     GROUPED_BY_SITE, true});
    offer(titles, (struct title){name_network(texts, trace, origin.stack), GROUPED_BY_SITE, true});
    if (by_process)
        offer(titles, (struct title){program, GROUPED_BY_PROCESS, true});
    offer(titles, (struct title){texts_brief(texts, sites_place(trace, origin.site).text),
                                 GROUPED_BY_SITE, false});
}

/* A range's, the user's or a stream's own name; else NULL. */
static const char *given_name(struct texts *texts, const struct trace *trace,
                              const struct group *group)
{
    char buffer[200];
    const char *stream_name = frameworks_stream(trace, group->busiest->line, buffer, sizeof buffer);
    bool by_thread = group->busiest->thread != NO_ID && group->grouping == GROUPED_BY_THREAD;
    if (group->grouping == GROUPED_BY_WAIT)
        return NULL;
    if (group->name && group->name[0])
        return texts_brief(texts, group->name);
    return stream_name[0] && !by_thread ? texts_brief(texts, stream_name) : NULL;
}

static struct title last_resort(struct texts *texts, const struct trace *trace,
                                const struct group *group, struct company company)
{
    const struct strand *strand = group->busiest;
    struct title title = {.grouping = group->grouping};
    if (group->grouping == GROUPED_BY_WAIT)
        title.name = texts_format(texts, "model %u", group->ordinal);
    else if (company.in_process == 1 && company.on_gpu > 1)
        title =
            (struct title){texts_process(texts, trace, strand->process), GROUPED_BY_PROCESS, false};
    else if (company.on_thread == 1 && name_of_thread(trace, strand)[0])
        title.name = texts_brief(texts, name_of_thread(trace, strand));
    else if (strand->thread != NO_ID && group->grouping == GROUPED_BY_THREAD)
        title.name = texts_format(texts, "thread %d", trace->threads.items[strand->thread].tid);
    else
        title.name = texts_format(texts, "stream %u", trace->streams.items[strand->line].number);
    return title;
}

enum suffix {
    SUFFIX_PID,
    SUFFIX_STREAM,
    SUFFIX_THREAD,
    SUFFIX_ORDINAL,
    SUFFIX_RANK,
    SUFFIXES
};

static int64_t suffix_of(const struct trace *trace, const struct group *group, size_t rank,
                         enum suffix suffix)
{
    const struct strand *strand = group->busiest;
    const int64_t values[SUFFIXES] = {
        trace->processes.items[strand->process].pid, trace->streams.items[strand->line].number,
        strand->thread == NO_ID ? 0 : trace->threads.items[strand->thread].tid, group->ordinal,
        (int64_t)rank + 1};
    return values[suffix];
}

struct christening {
    const struct trace *trace;
    struct texts *texts;
    size_t count;
    size_t *in_process, *on_thread; /* by process, and by thread plus one */
    struct titles *titles;          /* by model */
    struct intern *names;
    ARRAY(size_t) bearers; /* by name: how many models could have it */
};

static struct company company_of(const struct christening *all, const struct group *group)
{
    return (struct company){all->count, all->in_process[group->busiest->process],
                            all->on_thread[group->busiest->thread + 1]};
}

static bool count_bearers(struct christening *all, const struct titles *titles)
{
    for (const struct title *title = titles->items; title < titles->items + titles->count;
         title++) {
        uint32_t id = intern_add(all->names, &title->name, sizeof title->name);
        if (id >= all->bearers.count && (id == NO_ID || !ARRAY_PUSH(all->bearers, 0)))
            return false;
        all->bearers.items[id]++;
    }
    return true;
}

/* The first of the titles that fewest models could have. One that is shared did not tell the model
 * apart, and its suffix will be an id. */
static struct title choose(const struct christening *all, const struct group *group,
                           const struct titles *titles)
{
    struct title best = {given_name(all->texts, all->trace, group), group->grouping,
                         group->grouping == GROUPED_BY_RANGE || group->grouping == GROUPED_BY_USER};
    if (best.name)
        return best;
    struct title plain = last_resort(all->texts, all->trace, group, company_of(all, group));
    size_t fewest = SIZE_MAX;
    for (const struct title *title = titles->items; title < titles->items + titles->count;
         title++) {
        size_t bearers =
            all->bearers.items[intern_find(all->names, &title->name, sizeof title->name)];
        best = bearers < fewest ? *title : best;
        fewest = bearers < fewest ? bearers : fewest;
    }
    return !best.name    ? plain
           : fewest == 1 ? best
                         : (struct title){best.name, plain.grouping, false};
}

static bool give_first_names(struct christening *all, const struct group *groups,
                             const struct launch_origin *origins, struct model *models)
{
    for (size_t i = 0; i < all->count; i++) {
        all->in_process[groups[i].busiest->process]++;
        all->on_thread[groups[i].busiest->thread + 1]++;
    }
    for (size_t i = 0; i < all->count; i++) {
        offer_titles(&all->titles[i], all->texts, all->trace, &groups[i], origins[i],
                     company_of(all, &groups[i]));
        if (!count_bearers(all, &all->titles[i]))
            return false;
    }
    for (size_t i = 0; i < all->count; i++) {
        struct title title = choose(all, &groups[i], &all->titles[i]);
        models[i].name = title.name;
        models[i].grouping = title.grouping;
        models[i].name_lasts = title.lasts;
    }
    return true;
}

/* Of the models that have one name. */
struct namesakes {
    int64_t value;
    bool differ;
};

static bool add_suffix(const struct trace *trace, const struct group *groups, struct model *models,
                       size_t count, struct texts *texts, enum suffix suffix)
{
    static const char *const words[SUFFIXES] = {"pid", "stream", "thread", "model", "number"};
    struct intern *names = intern_open();
    ARRAY(struct namesakes) all = {0};
    bool ok = names != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        int64_t value = suffix_of(trace, &groups[i], i, suffix);
        uint32_t id = intern_add(names, &models[i].name, sizeof models[i].name);
        ok = id < all.count ||
             (id == all.count && ARRAY_PUSH(all, (struct namesakes){value, false}));
        if (ok)
            all.items[id].differ |= all.items[id].value != value;
    }
    for (size_t i = 0; ok && i < count; i++)
        if (all.items[intern_find(names, &models[i].name, sizeof models[i].name)].differ)
            models[i].name = texts_format(texts, "%s (%s %lld)", models[i].name, words[suffix],
                                          (long long)suffix_of(trace, &groups[i], i, suffix));
    intern_close(names);
    free(all.items);
    return ok;
}

bool titles_give(const struct trace *trace, const struct group *groups,
                 const struct launch_origin *origins, struct model *models, size_t count,
                 struct texts *texts)
{
    struct christening all = {.trace = trace,
                              .texts = texts,
                              .count = count,
                              .in_process = calloc(trace->processes.count + 1, sizeof(size_t)),
                              .on_thread = calloc(trace->threads.count + 1, sizeof(size_t)),
                              .titles = calloc(count + 1, sizeof *all.titles),
                              .names = intern_open()};
    bool ok = all.in_process && all.on_thread && all.titles && all.names &&
              ARRAY_RESERVE(all.bearers, 1) && give_first_names(&all, groups, origins, models);
    for (enum suffix suffix = 0; ok && suffix < SUFFIXES; suffix++)
        ok = add_suffix(trace, groups, models, count, texts, suffix);
    free(all.in_process);
    free(all.on_thread);
    free(all.titles);
    free(all.bearers.items);
    intern_close(all.names);
    return ok;
}

/* A method also goes by its own name, without its class. */
bool titles_match_stack(const struct trace *trace, uint32_t stack, const char *text)
{
    for (uint32_t site = sites_of(trace, stack); site; site = callsites_caller(trace, site)) {
        struct site_text function = sites_function(trace, site);
        size_t length = strlen(function.text), own = strlen(text);
        const char *last = function.text + (length > own ? length - own : 0);
        if (strcmp(sites_place(trace, site).text, text) == 0 ||
            (strcmp(last, text) == 0 && (last == function.text || strchr(".:", last[-1]))))
            return true;
    }
    return false;
}
