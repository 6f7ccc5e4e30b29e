/* A model's stacks form a tree. Its site is as deep in that as most of its kernels stay together,
 * but not inside a network, and not in a helper through which other models are launched too. */
#include "model/analysis/models/origins.h"

#include <stdlib.h>

#include "model/analysis/work/callsites.h"

/* A line that launches this share of the kernels is the model, and the others prepare or finish. */
#define MOST_KERNELS (2.0 / 3)

enum {
    /* From the middle of a model's run; a few hundred of these have stacks. */
    WORKS_READ = 16384
};

struct kernel_use {
    int64_t busy_ns;
    uint32_t count, with_stack;
};

struct stack_node {
    uint32_t link;
    uint32_t heaviest; /* of those that it calls: an index, or 0 */
    double kernels, busy_ns;
    double own_kernels, own_ns; /* of the stacks that end here */
};

struct stack_tree {
    const struct workload *load;
    struct kernel_use *uses; /* by label; all zeros between models */
    struct intern *links;
    ARRAY(struct stack_node) nodes; /* the first is the root, with a link of 0 */
    uint32_t thread;
    struct span called;
};

/* NO_ID when memory runs out. */
static uint32_t node_of(struct stack_tree *tree, uint32_t link)
{
    uint32_t id = intern_add(tree->links, &link, sizeof link);
    return id != tree->nodes.count || ARRAY_PUSH(tree->nodes, (struct stack_node){.link = link})
               ? id
               : NO_ID;
}

/* Some launches always have a stack and the rest seldom do, so each stack counts for its share of
 * all the runs of its kernel. */
static bool add_stacks(struct stack_tree *tree, struct work_list works)
{
    bool ok = true, framed = false;
    for (size_t at = 0; at < works.count; at++) {
        const struct work *work = workload_at(tree->load, &works, at);
        struct kernel_use *use = &tree->uses[work->label];
        use->busy_ns += work_length_ns(work);
        use->count++;
        use->with_stack += work->stack != 0;
        framed |= work->frame != NO_ID;
    }
    for (size_t at = 0; ok && at < works.count; at++) {
        const struct work *work = workload_at(tree->load, &works, at);
        const struct kernel_use *use = &tree->uses[work->label];
        if (!work->stack || !work->computes || (framed && work->frame == NO_ID))
            continue;
        uint32_t id = node_of(tree, work->stack);
        if (!(ok = id != NO_ID))
            break;
        tree->nodes.items[id].own_kernels += (double)use->count / use->with_stack;
        tree->nodes.items[id].own_ns += (double)(use->busy_ns + 1) / use->with_stack;
        tree->thread = work->thread;
        tree->called = span_hull(tree->called, work->call);
    }
    for (size_t at = 0; at < works.count; at++)
        tree->uses[workload_at(tree->load, &works, at)->label] = (struct kernel_use){0};
    return ok;
}

static bool add_callers(struct stack_tree *tree, uint32_t leaf)
{
    struct stack_node own = tree->nodes.items[leaf];
    for (uint32_t id = leaf, callee = 0; id != NO_ID;) {
        struct stack_node *node = &tree->nodes.items[id];
        node->kernels += own.own_kernels;
        node->busy_ns += own.own_ns;
        if (callee && (!node->heaviest || tree->nodes.items[callee].busy_ns >
                                              tree->nodes.items[node->heaviest].busy_ns))
            node->heaviest = callee;
        if (id == 0)
            return true;
        callee = id;
        id = node_of(tree, trace_frame(tree->load->trace, node->link)->caller);
    }
    return false;
}

/* The frames that the thread was in for all its calls. They hold its loop, and are not in it. */
static uint32_t find_trunk(const struct stack_tree *tree, uint32_t trunk)
{
    const struct trace *trace = tree->load->trace;
    const struct row *row = trace_thread_row(trace, tree->thread, LANE_CALLS);
    size_t first = row ? row_open_from(row, tree->called.from_ns) : 0;
    size_t end = row ? row_starting_from(row, tree->called.to_ns) : 0;
    for (size_t at = first; at < end && at < first + WORKS_READ; at++) {
        uint32_t stack = trace_label(trace, row_slice(row, at).label)->stack;
        trunk = stack ? callsites_fork(trace, trunk, stack).common : trunk;
    }
    return trunk;
}

static struct launch_origin descend(const struct stack_tree *tree)
{
    const struct trace *trace = tree->load->trace;
    const struct stack_node *nodes = tree->nodes.items, *node = nodes;
    while (node->heaviest)
        node = &nodes[node->heaviest];
    struct launch_origin origin = {.stack = node->link};
    uint32_t deepest = callsites_outside(trace, origin.stack);
    uint32_t trunk = deepest ? find_trunk(tree, deepest) : 0;
    /* Along one stack, the deeper frame has the greater link. */
    for (node = nodes; node->link < deepest;) {
        const struct stack_node *next = &nodes[node->heaviest];
        if (origin.site > trunk && next->kernels < MOST_KERNELS * nodes->kernels)
            break;
        node = next;
        origin.site = sites_of(trace, node->link);
    }
    return origin;
}

static bool find_origin(struct stack_tree *tree, struct work_list works,
                        struct launch_origin *origin)
{
    if (works.count > WORKS_READ) {
        works.items += (works.count - WORKS_READ) / 2;
        works.count = WORKS_READ;
    }
    tree->links = intern_open();
    tree->nodes.count = 0;
    tree->called = SPAN_NONE;
    bool ok = tree->links && node_of(tree, 0) == 0 && add_stacks(tree, works);
    for (uint32_t id = 1, leaves = (uint32_t)tree->nodes.count; ok && id < leaves; id++)
        ok = add_callers(tree, id);
    if (ok && tree->nodes.count > 1)
        *origin = descend(tree);
    intern_close(tree->links);
    return ok;
}

/* The models that pass through each line. */
struct line_users {
    struct intern *lines;
    ARRAY(uint32_t) counts;
};

/* NULL when memory runs out. */
static uint32_t *users_of(struct line_users *users, const struct trace *trace, uint32_t site)
{
    struct stack_frame line = *trace_frame(trace, site);
    line.caller = 0;
    uint32_t id = intern_add(users->lines, &line, sizeof line);
    return id < users->counts.count || (id != NO_ID && ARRAY_PUSH(users->counts, 0))
               ? &users->counts.items[id]
               : NULL;
}

/* Moves each site out to the nearest line that fewest models pass through. */
static bool leave_helpers(const struct trace *trace, struct launch_origin *origins, size_t count)
{
    struct line_users users = {.lines = intern_open()};
    bool ok = users.lines != NULL;
    for (size_t i = 0; i < count; i++)
        for (uint32_t site = origins[i].site; ok && site; site = callsites_caller(trace, site)) {
            uint32_t *models = users_of(&users, trace, site);
            if ((ok = models != NULL))
                ++*models;
        }
    for (size_t i = 0; ok && i < count; i++) {
        uint32_t fewest = UINT32_MAX;
        for (uint32_t site = origins[i].site; site; site = callsites_caller(trace, site)) {
            const uint32_t *models = users_of(&users, trace, site);
            if (models && *models < fewest) {
                fewest = *models;
                origins[i].site = site;
            }
        }
    }
    intern_close(users.lines);
    free(users.counts.items);
    return ok;
}

bool origins_find(const struct workload *load, const struct work_list *works, size_t count,
                  struct launch_origin *origins)
{
    if (trace_frame_count(load->trace) == 0)
        return true;
    struct stack_tree tree = {
        .load = load, .uses = calloc(trace_label_count(load->trace) + 1U, sizeof *tree.uses)};
    bool ok = tree.uses != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = find_origin(&tree, works[i], &origins[i]);
    free(tree.uses);
    free(tree.nodes.items);
    return ok && leave_helpers(load->trace, origins, count);
}
