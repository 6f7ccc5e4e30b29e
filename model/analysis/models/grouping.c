/* Walks down the tree of ranges for as long as one range holds all the work that matters. */
#include "model/analysis/models/grouping.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/models/parts.h"
#include "model/naming/frameworks.h"
#include "model/trace/coverage.h"

struct process_parts {
    int count;
    size_t turn; /* of the part that was counted last */
};

struct walk {
    struct strands *strands;
    bool failed;
    struct process_parts *processes;
    size_t turn;
};

/* A group never crosses processes. */
static void add_group(struct walk *walk, struct strand_set set, struct group group)
{
    for (size_t i = 0; i < set.count; i++)
        if (set.items[i]->process == group.busiest->process && !set.items[i]->starts_up)
            set.items[i]->group = (uint32_t)walk->strands->groups.count;
    walk->failed |= !ARRAY_PUSH(walk->strands->groups, group);
}

static bool divide(struct walk *walk, struct strand_set set, uint32_t path, bool strict,
                   struct group *whole);

/* Adds to each process's count the parts that have work in it, or takes them away again. */
static void count_parts(struct walk *walk, const struct parts *parts, int step)
{
    for (size_t p = 0; p < parts->count; p++) {
        const struct strand_set *set = &parts->items[p].set;
        walk->turn++;
        for (size_t i = 0; i < set->count; i++) {
            struct process_parts *own = &walk->processes[set->items[i]->process];
            own->count += own->turn == walk->turn ? 0 : step;
            own->turn = walk->turn;
        }
    }
}

static void mark_alone(struct walk *walk, const struct parts *parts)
{
    count_parts(walk, parts, 1);
    for (size_t p = 0; p < parts->count; p++)
        for (size_t i = 0; i < parts->items[p].set.count; i++) {
            struct strand *strand = parts->items[p].set.items[i];
            strand->is_alone = walk->processes[strand->process].count == 1;
        }
    count_parts(walk, parts, -1);
}

/* A range that was told apart from others is one model in each process, unless it looks like a
 * bracket around several: it counts frames, it is an operator, or it is nearly all that there is.
 */
static void add_range(struct walk *walk, const struct parts *siblings, const struct part *range)
{
    const struct path *path = paths_get(walk->strands->load->paths, range->path);
    struct parts shares = {0};
    for (size_t i = 0; i < range->set.count; i++)
        range->set.items[i]->key = range->set.items[i]->process;
    walk->failed |= !parts_by_key(range->set, GROUPED_BY_RANGE, &shares);
    for (size_t i = 0; i < shares.count && shares.items[i].sum.busy_ns > 0; i++) {
        const struct part *share = &shares.items[i];
        struct group group = {.grouping = GROUPED_BY_RANGE,
                              .name = path->name,
                              .busiest = share->busiest,
                              .is_bracket = path->counted},
                     inner = group;
        bool bracket = path->counted || path->scheduled ||
                       share->sum.busy_ns > 4 * siblings->items[1].sum.busy_ns ||
                       share->busiest->is_alone;
        if (bracket && divide(walk, share->set, range->path, true, &inner))
            continue;
        if (path->counted && !inner.has_parts) {
            group.name = inner.name;
            group.is_bracket = inner.is_bracket;
        }
        add_group(walk, share->set, group);
    }
    parts_release(&shares);
}

/* Adds groups and gives true if the set holds several models. Otherwise `whole` describes it. */
static bool divide(struct walk *walk, struct strand_set set, uint32_t path, bool strict,
                   struct group *whole)
{
    const struct paths *paths = walk->strands->load->paths;
    const struct path *here = paths_get(paths, path);
    struct parts parts;
    bool ok = parts_find(walk->strands, set, path, strict, &parts);
    bool divided = ok && parts.count > 1;
    walk->failed |= !ok;
    whole->has_parts |= parts.has_stages;
    if (ok && parts.count == 1) {
        const struct part *only = parts.items;
        whole->busiest = only->busiest;
        if (only->grouping == GROUPED_BY_RANGE) {
            const struct path *inner = paths_get(paths, only->path);
            if (!whole->name || (here->counted && !inner->counted)) {
                whole->grouping = GROUPED_BY_RANGE;
                whole->name = inner->name;
                whole->is_bracket = inner->counted;
            }
            divided = divide(walk, only->set, only->path, strict, whole);
        }
    }
    if (divided && parts.count > 1)
        mark_alone(walk, &parts);
    for (size_t i = 0; ok && parts.count > 1 && i < parts.count; i++) {
        const struct part *part = &parts.items[i];
        const char *name = path == PATH_ROOT || here->counted ? NULL : here->name;
        if (part->grouping == GROUPED_BY_RANGE)
            add_range(walk, &parts, part);
        else
            add_group(
                walk, part->set,
                (struct group){.grouping = part->grouping, .name = name, .busiest = part->busiest});
    }
    parts_release(&parts);
    return divided;
}

static struct strand_set list_strands(struct strands *strands)
{
    struct strand_set set = {calloc(strands->all.count + 1, sizeof *set.items), strands->all.count};
    for (size_t i = 0; set.items && i < set.count; i++)
        set.items[i] = &strands->all.items[i];
    return set;
}

/* What stands in for a lost name is the same for all ranges of a library. A site says more. */
static void drop_stand_in(const struct workload *load, struct group *group)
{
    const struct path *path = paths_get(load->paths, group->busiest->path);
    while (path->depth > 0 && path->name != group->name)
        path = paths_get(load->paths, path->parent);
    if (!path->nameless || !coverage_recorded(load->trace, group->busiest->process, SOURCE_SITES))
        return;
    group->name = NULL;
    group->grouping = group->grouping == GROUPED_BY_RANGE ? GROUPED_BY_STREAM : group->grouping;
}

bool grouping_find(struct strands *strands)
{
    struct strand_set set = list_strands(strands);
    struct walk walk = {
        .strands = strands,
        .processes = calloc(strands->load->trace->processes.count + 1, sizeof *walk.processes)};
    struct group whole = {.grouping = GROUPED_BY_STREAM};
    walk.failed = !set.items || !walk.processes;
    if (!walk.failed && !divide(&walk, set, PATH_ROOT, false, &whole) && whole.busiest)
        add_group(&walk, set, whole);
    for (size_t i = 0; i < strands->groups.count; i++)
        drop_stand_in(strands->load, &strands->groups.items[i]);
    free(set.items);
    free(walk.processes);
    return !walk.failed && strands_adopt(strands);
}

enum {
    WHOLE_NAME = 100
};

/* 0 for no match. A whole name beats a part of one, and then the earlier name wins. */
static unsigned match(const char *text, const char *name, unsigned *rank)
{
    --*rank;
    return strcmp(name, text) == 0 ? WHOLE_NAME + *rank : strstr(name, text) ? *rank : 0;
}

/* "stream 13", "s13" and "13" all name stream 13. */
static unsigned match_number(const char *text, const char *word, int64_t number, unsigned *rank)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)number);
    size_t length = strlen(word);
    if (strncmp(text, word, length) == 0)
        text += length + (text[length] == ' ');
    else if (text[0] == word[0])
        text++;
    --*rank;
    return strcmp(text, digits) == 0 ? WHOLE_NAME + *rank : 0;
}

static unsigned better(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

static unsigned score(const struct workload *load, const struct strand *strand, const char *text)
{
    const struct trace *trace = load->trace;
    unsigned best = 0, rank = WHOLE_NAME;
    for (uint32_t id = strand->path; id != PATH_ROOT; id = paths_get(load->paths, id)->parent)
        best = better(best, match(text, paths_get(load->paths, id)->name, &rank));
    const uint32_t streams[] = {strand->stream, strand->line};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        const struct stream *stream = &trace->streams.items[streams[i]];
        char name[200];
        best = better(best, match_number(text, "stream", stream->number, &rank));
        best = better(best, match(text, trace_text(trace, stream->name), &rank));
        best = better(best,
                      match(text, frameworks_stream(trace, streams[i], name, sizeof name), &rank));
    }
    if (strand->thread != NO_ID) {
        const struct thread *thread = &trace->threads.items[strand->thread];
        best = better(best, match_number(text, "thread", thread->tid, &rank));
        best = better(best, match(text, trace_text(trace, thread->name), &rank));
    }
    const struct process *process = &trace->processes.items[strand->process];
    best = better(best, match_number(text, "pid", process->pid, &rank));
    return better(best, strcmp(text, trace_text(trace, process->name)) == 0);
}

bool grouping_match(struct strands *strands, const char *const *texts, size_t count, bool *matched)
{
    struct strand_set set = list_strands(strands), named = {set.items, 0};
    struct walk walk = {.strands = strands, .failed = !set.items};
    for (size_t i = 0; set.items && i < set.count; i++) {
        struct strand *strand = set.items[i];
        unsigned best = 0;
        for (size_t t = 0; t < count; t++) {
            unsigned points = better(score(strands->load, strand, texts[t]),
                                     strand->chosen == t ? WHOLE_NAME : 0);
            if (points > best)
                strand->key = (uint64_t)strand->process << 32 | t;
            best = better(best, points);
        }
        if (best > 0)
            named.items[named.count++] = strand;
    }
    struct parts parts = {0};
    walk.failed = walk.failed || !parts_by_key(named, GROUPED_BY_USER, &parts);
    for (size_t i = 0; i < parts.count && parts.items[i].sum.busy_ns > 0; i++) {
        const struct part *part = &parts.items[i];
        uint32_t text = (uint32_t)part->busiest->key;
        matched[text] = true;
        add_group(&walk, part->set,
                  (struct group){
                      .grouping = GROUPED_BY_USER, .name = texts[text], .busiest = part->busiest});
    }
    parts_release(&parts);
    free(set.items);
    return !walk.failed;
}
