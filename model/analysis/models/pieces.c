/* The stacks of the pieces that matter share a trunk: the program's loop. Each call out of it is a
 * place. What lies deeper is the inside of that call, however many lines it has. */
#include "model/analysis/models/pieces.h"

#include <stdlib.h>

#include "model/analysis/work/callsites.h"

enum {
    /* A site with less than this part of the busiest one's time does not move the trunk. */
    SLIVER_DIVISOR = 32
};

/* The last wait between two launches of a thread. */
static uint32_t stack_of_wait(const struct workload *load, const struct submission *next)
{
    const struct slice *waits;
    size_t count = waits_within(load->waits, next[-1].thread,
                                (struct span){next[-1].call.to_ns - 1, next->call.from_ns}, &waits);
    return count ? trace_label(load->trace, waits[count - 1].label)->stack : 0;
}

/* A wait or a second graph in the middle of a network does not end it. */
static bool resumes(const struct workload *load, const struct submission *launch)
{
    return launch->stack && launch->thread == launch[-1].thread &&
           callsites_resumes(load->trace,
                             launch->after_wait ? stack_of_wait(load, launch) : launch[-1].stack,
                             launch->stack);
}

static bool is_one_call(const struct workload *load, const struct submission *launch)
{
    return launch->is_batch ||
           (launch->stack && launch->entered && paths_get(load->paths, launch->path)->nameless);
}

static void add_launch(struct piece *piece, const struct submission *launch, bool one_call)
{
    piece->end++;
    piece->weight += launch->kernels;
    piece->busy_ns += launch->busy_ns;
    if (one_call ? !piece->is_one_call : !piece->stack && launch->kernels > 0)
        piece->stack = launch->stack;
    piece->is_one_call |= one_call;
    piece->is_graph |= launch->is_graph;
}

/* Threads that launch side by side leave no pieces to speak of. */
bool pieces_cut(struct pieces *pieces, const struct workload *load, struct launches *launches)
{
    const struct submission *items = launches->items;
    size_t handovers = 0;
    struct piece *piece = NULL;
    launches_find_waits(load, launches->items, launches->count);
    for (uint32_t at = 0; at < launches->count; at++) {
        bool edge = !piece || items[at].stretch != items[at - 1].stretch;
        bool one_call = is_one_call(load, &items[at]);
        /* No model ends by sending a number to the GPU. */
        bool ends =
            !edge && items[at].after_wait &&
            !(items[at - 1].copies_a_number && items[at - 1].direction == COPY_HOST_TO_DEVICE);
        if (edge || ((ends || (one_call && piece->is_one_call)) && !resumes(load, &items[at]))) {
            if (edge && piece)
                piece->is_cut = true;
            if (!ARRAY_PUSH(*pieces, (struct piece){.first = at, .end = at, .is_cut = edge}))
                return false;
            piece = &pieces->items[pieces->count - 1];
            handovers += !edge && items[at].thread != items[at - 1].thread;
        }
        add_launch(piece, &items[at], one_call);
    }
    if (piece)
        piece->is_cut = true;
    pieces->count = handovers * 4 > pieces->count ? 0 : pieces->count;
    return true;
}

/* What the pieces with one stack have in common. */
struct launch_site {
    uint32_t site, branch; /* the second is its frame next to the trunk, or 0 */
    int64_t busy_ns;
    bool in_network, is_plain;
};

struct placing {
    const struct workload *load;
    struct intern *stacks, *places;
    ARRAY(struct launch_site) sites; /* by stack */
    uint32_t trunk;
    bool by_function; /* one line of the trunk calls several functions */
    bool has_layers;
};

/* Leaves the index of each piece's site in its `place`. */
static bool list_sites(struct placing *placing, struct pieces *pieces)
{
    const struct trace *trace = placing->load->trace;
    for (struct piece *piece = pieces->items; piece < pieces->items + pieces->count; piece++) {
        uint32_t id = intern_add(placing->stacks, &piece->stack, sizeof piece->stack);
        if (id >= placing->sites.count) {
            struct launch_site site = {.site = callsites_outside(trace, piece->stack),
                                       .in_network = callsites_network(trace, piece->stack) != 0};
            site.is_plain = !site.in_network && !piece->is_one_call;
            if (id == NO_ID || !ARRAY_PUSH(placing->sites, site))
                return false;
        }
        placing->sites.items[id].busy_ns += piece->is_cut ? 0 : piece->busy_ns;
        piece->place = id;
    }
    return true;
}

/* The frame of the stack that the trunk calls; 0 if it is not under the trunk. */
static uint32_t branch_of(const struct placing *placing, uint32_t stack)
{
    struct stack_fork fork = callsites_fork(placing->load->trace, placing->trunk, stack);
    return fork.common == placing->trunk ? fork.b : 0;
}

static bool is_same_branch(const struct placing *placing, uint32_t a, uint32_t b)
{
    return placing->by_function ? sites_same_function(placing->load->trace, a, b) : a == b;
}

static void count_calls(struct placing *placing, int64_t least_ns)
{
    uint32_t calls[MOST_CALLS];
    size_t count = 0;
    for (size_t i = 0; i < placing->sites.count && !placing->has_layers; i++) {
        const struct launch_site *site = &placing->sites.items[i];
        size_t at = 0;
        if (!site->branch || !site->is_plain || site->busy_ns <= least_ns)
            continue;
        while (at < count && !is_same_branch(placing, calls[at], site->branch))
            at++;
        placing->has_layers = at == MOST_CALLS;
        if (at == count && at < MOST_CALLS)
            calls[count++] = site->branch;
    }
}

static void find_trunk(struct placing *placing)
{
    const struct trace *trace = placing->load->trace;
    struct launch_site *first = placing->sites.items, *end = first + placing->sites.count;
    const struct launch_site *busiest = first;
    for (const struct launch_site *site = first; site < end; site++)
        busiest =
            !busiest->site || (site->site && site->busy_ns > busiest->busy_ns) ? site : busiest;
    int64_t least_ns = busiest->busy_ns / SLIVER_DIVISOR;
    placing->trunk = busiest->site;
    for (const struct launch_site *site = first; site < end; site++)
        if (site->site && site->busy_ns > least_ns)
            placing->trunk = callsites_fork(trace, placing->trunk, site->site).common;
    uint32_t main = branch_of(placing, busiest->site);
    for (struct launch_site *site = first; site < end; site++) {
        site->branch = branch_of(placing, site->site);
        placing->by_function |= main && site->branch && site->busy_ns > least_ns &&
                                !sites_same_function(trace, main, site->branch);
    }
    count_calls(placing, least_ns);
}

/* A line that launches by itself is no call, and may be one of many in a model. */
static bool place_piece(struct placing *placing, const struct launches *launches,
                        struct piece *piece)
{
    const struct launch_site *site = &placing->sites.items[piece->place];
    const struct stack_frame *branch = trace_frame(placing->load->trace, site->branch);
    bool is_call =
        branch && !placing->has_layers && (placing->by_function || site->site != site->branch);
    bool waits_inside =
        is_call && piece->end < launches->count &&
        is_same_branch(
            placing, site->branch,
            branch_of(placing, stack_of_wait(placing->load, &launches->items[piece->end])));
    bool is_large = piece->weight >= LEAST_KERNELS;
    piece->place = 0;
    piece->is_cut |= site->site == 0;
    /* One network can be called from two lines, as a language model is for its prompt. */
    piece->stands_alone = piece->is_one_call || (waits_inside && !site->in_network);
    uint32_t key[3] = {0};
    if (piece->is_one_call && site->site)
        key[0] = site->site;
    else if (!branch || !(site->in_network || waits_inside || (is_call && is_large)))
        return true;
    else if (placing->by_function)
        key[1] = branch->function, key[2] = branch->file;
    else
        key[0] = site->branch;
    piece->place = intern_add(placing->places, key, sizeof key) + 1;
    return piece->place != 0;
}

bool pieces_place(struct pieces *pieces, const struct workload *load,
                  const struct launches *launches, bool *several)
{
    struct placing placing = {.load = load, .stacks = intern_open(), .places = intern_open()};
    bool ok = placing.stacks && placing.places && list_sites(&placing, pieces);
    if (ok && placing.sites.count > 0)
        find_trunk(&placing);
    for (size_t i = 0; ok && placing.sites.count > 0 && i < pieces->count; i++)
        ok = place_piece(&placing, launches, &pieces->items[i]);
    *several = ok && intern_count(placing.places) > 1;
    intern_close(placing.stacks);
    intern_close(placing.places);
    free(placing.sites.items);
    return ok;
}
