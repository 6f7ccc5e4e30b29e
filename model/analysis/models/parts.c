/* Ranges come first. What no surviving range accounts for is then divided by stream, and within a
 * stream by thread. */
#include "model/analysis/models/parts.h"

#include <stdlib.h>

/* As shares of the busiest part's time. Less than a sliver is a stray conversion or a statistic. */
#define SLIVER 0.02
/* An unnamed stream that the same thread feeds, or a thread in another's stream, needs more. */
#define SIDE_STREAM_SLIVER 0.05
/* What repeats and has less does not say when the program is steady: it may be the warm-up. */
#define START_UP 0.25
/* As a multiple of the busiest part. More work in no range is a model that has none. */
#define LONGEST_WARM_UP 4

enum {
    MAX_THREADS_IN_STREAM = 8, /* more are a pool */
    /* So many ranges that count up are layers, even with a wait after each. Fewer may be cameras.
     */
    NUMBERED_LAYERS = 4,
};

struct division {
    const struct strands *strands;
    const struct path *above;
    bool strict;
    int64_t largest_ns;
    struct parts *parts;
};

static int compare_keys(const void *left, const void *right)
{
    const struct strand *a = *(struct strand *const *)left, *b = *(struct strand *const *)right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : (a > b) - (a < b);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    if (a->sum.busy_ns != b->sum.busy_ns)
        return a->sum.busy_ns > b->sum.busy_ns ? -1 : 1;
    return (a->sum.present.from_ns > b->sum.present.from_ns) -
           (a->sum.present.from_ns < b->sum.present.from_ns);
}

bool parts_by_key(struct strand_set set, enum grouping grouping, struct parts *parts)
{
    size_t before = parts->count;
    qsort(set.items, set.count, sizeof *set.items, compare_keys);
    for (size_t i = 0; i < set.count;) {
        struct part part = {.set = {set.items + i, 0},
                            .busiest = set.items[i],
                            .sum.present = SPAN_NONE,
                            .grouping = grouping,
                            .path = (uint32_t)set.items[i]->key,
                            .kept = true};
        for (uint64_t key = set.items[i]->key; i < set.count && set.items[i]->key == key; i++) {
            strands_add_sum(&part.sum, &set.items[i]->sum);
            if (set.items[i]->sum.busy_ns > part.busiest->sum.busy_ns)
                part.busiest = set.items[i];
            part.set.count++;
        }
        if (!ARRAY_PUSH(*parts, part))
            return false;
    }
    if (parts->count > before)
        qsort(parts->items + before, parts->count - before, sizeof *parts->items, compare_parts);
    return true;
}

static bool is_under(const struct part *part, int64_t whole_ns, double share)
{
    return part->sum.busy_ns == 0 || (double)part->sum.busy_ns < share * (double)whole_ns;
}

/* A network is a model however little of the GPU it gets. */
static bool is_sliver(const struct part *part, int64_t whole_ns, double share)
{
    return part->sum.busy_ns == 0 ||
           (is_under(part, whole_ns, share) && part->sum.variety < NETWORK_KERNELS);
}

static uint64_t instances(const struct division *division, const struct part *part)
{
    return part->grouping == GROUPED_BY_RANGE
               ? paths_get(division->strands->load->paths, part->path)->instances
               : part->sum.kernels;
}

/* Whether it shows many frames. If nothing waits for it, its length must say so. */
static bool goes_on(const struct division *division, const struct part *part)
{
    uint64_t turns =
        part->grouping == GROUPED_BY_RANGE ? instances(division, part) : part->sum.waits;
    return turns >= BEYOND_CHANCE ||
           (turns == 0 && span_length_ns(part->sum.present) * 2 >=
                              span_length_ns(division->strands->load->trace->window));
}

static bool may_be_start_or_end(const struct workload *load, const struct part *part)
{
    uint32_t process = part->busiest->process;
    return workload_may_start(load, process) ||
           load->trace->processes.items[process].life.to_ns <= load->trace->window.to_ns;
}

/* Warm-up and tear-down: small or done once, and wholly outside the time of what repeats, which
 * this returns. Beside a few frames of a running program, what comes once is only slower. */
static struct span strike_start_up(const struct division *division)
{
    struct part *first = division->parts->items, *end = first + division->parts->count;
    struct span steady = SPAN_NONE;
    int64_t steady_ns = 0;
    bool is_sure = false;
    for (struct part *part = first; part < end; part++)
        if (part->kept && instances(division, part) > 2)
            steady_ns = max_ns(steady_ns, part->sum.busy_ns);
    for (struct part *part = first; part < end; part++) {
        if (!part->kept || instances(division, part) <= 2 || is_under(part, steady_ns, START_UP))
            continue;
        steady = span_hull(steady, part->sum.present);
        is_sure |= goes_on(division, part);
    }
    for (struct part *part = first; steady_ns > 0 && part < end; part++) {
        if (!part->kept || span_length_ns(span_clip(steady, part->sum.present)) > 0 ||
            !(is_sure || may_be_start_or_end(division->strands->load, part)))
            continue;
        part->kept = false;
        for (size_t i = 0; i < part->set.count; i++)
            part->set.items[i]->starts_up = true;
    }
    return steady;
}

/* Work in no range, in a stream that is later used only from ranges, warms up their models. */
static void strike_warm_up(const struct division *division, struct strand_set unranged,
                           struct span steady)
{
    for (size_t p = 0; p < division->parts->count; p++) {
        const struct part *part = &division->parts->items[p];
        for (size_t i = 0; part->kept && i < part->set.count; i++)
            strands_use(division->strands, part->set.items[i], SEAT_LINE)->is_ranged = true;
    }
    for (size_t i = 0; span_length_ns(steady) > 0 && i < unranged.count; i++) {
        struct strand *strand = unranged.items[i];
        strand->starts_up |=
            strands_use(division->strands, strand, SEAT_LINE)->is_ranged &&
            (double)strand->sum.busy_ns > SIDE_STREAM_SLIVER * (double)division->largest_ns &&
            strand->sum.busy_ns < division->largest_ns * LONGEST_WARM_UP &&
            strand->sum.present.to_ns <= steady.from_ns;
    }
}

static bool is_awaited(const struct division *division, const struct part *part)
{
    return part->sum.waits * 2 >= instances(division, part);
}

/* Whether a range that follows a larger one in its stream prepares or finishes that one's work. The
 * more time it takes, the more else must say so: up to a twentieth, nothing; up to 15%, few kernels
 * or no wait of its own; up to half, very few kernels, or the copies that the larger one lacks. */
static bool is_stage(const struct division *division, const struct part *part)
{
    const struct part *leader = part->leader;
    uint64_t kernels = part->sum.kernels, led = leader->sum.kernels;
    bool moves_the_data = part->sum.host_copies * 2 >= instances(division, part) &&
                          leader->sum.host_copies * 2 < instances(division, leader);
    bool stands_alone = is_awaited(division, part) && is_awaited(division, leader);
    return is_under(part, leader->sum.busy_ns, 0.05) ||
           (is_under(part, leader->sum.busy_ns, 0.15) && (kernels * 3 <= led || !stands_alone)) ||
           (is_under(part, leader->sum.busy_ns, 0.5) &&
            (kernels * 8 <= led || (moves_the_data && !stands_alone)));
}

/* Whether the ranges that this one leads are the layers of one model: they count up, or they are
 * launched without waits and are more than a loop has models. A library's own ranges hold a kernel
 * or two each, with other kernels between them. */
static bool are_layers(const struct division *division, const struct part *leader)
{
    bool in_a_model = division->above->depth > 0 && !division->above->counted;
    bool library_calls = leader->unranged_ns * 5 > leader->sum.busy_ns &&
                         leader->sum.kernels < 3 * instances(division, leader);
    /* Gaps are allowed for, as a short window may hold only some of them. */
    if (leader->numbered.count >= NUMBERED_LAYERS &&
        leader->numbered.highest - leader->numbered.lowest < 2 * leader->numbered.count)
        return true;
    return leader->awaited * 2 <= leader->survivors &&
           (leader->members > 6 || leader->survivors > (in_a_model ? 3 : 4) || library_calls);
}

static void find_leader(const struct strands *strands, struct part *part, enum seat seat)
{
    int64_t taken_ns = 0;
    for (size_t i = 0; i < part->set.count; i++) {
        const struct strand *strand = part->set.items[i];
        taken_ns += strands_use(strands, strand, seat)->owner ? strand->sum.busy_ns : 0;
    }
    struct seat_use *main = strands_use(strands, part->busiest, seat);
    part->leader = main->owner && taken_ns * 5 >= part->sum.busy_ns * 4 ? main->owner : part;
    for (size_t i = 0; part->leader == part && i < part->set.count; i++) {
        struct seat_use *use = strands_use(strands, part->set.items[i], seat);
        if (use->owner || part->set.items[i]->sum.busy_ns == 0)
            continue;
        use->owner = part;
        part->unranged_ns += use->unranged_ns;
    }
}

static void count_numbered(struct part *leader, const struct path *path)
{
    if (path->number == NO_ID || path->scheduled)
        return;
    /* One range with a number of its own, such as a head, does not hide the rest. */
    if (leader->numbered.count < 2 && leader->numbered.shape != path->shape) {
        leader->numbered.shape = path->shape;
        leader->numbered.count = 0;
        leader->numbered.lowest = leader->numbered.highest = path->number;
    }
    if (leader->numbered.shape != path->shape)
        return;
    leader->numbered.count++;
    if (path->number < leader->numbered.lowest)
        leader->numbered.lowest = path->number;
    if (path->number > leader->numbered.highest)
        leader->numbered.highest = path->number;
}

static void strike_stages(const struct division *division, struct strand_set unranged)
{
    const struct strands *strands = division->strands;
    enum seat seat = division->strict ? SEAT_LINE : SEAT_STREAM_THREAD;
    struct part *first = division->parts->items, *end = first + division->parts->count;
    for (size_t i = 0; i < unranged.count; i++)
        if (unranged.items[i]->thread != NO_ID && !unranged.items[i]->starts_up)
            strands_use(strands, unranged.items[i], seat)->unranged_ns +=
                unranged.items[i]->sum.busy_ns;
    for (struct part *part = first; part < end; part++) {
        if (!part->kept)
            continue;
        find_leader(strands, part, seat);
        part->kept = part->leader == part || !(division->strict || is_stage(division, part));
        part->leader->members++;
        part->leader->survivors += part->kept;
        part->leader->awaited += part->kept && is_awaited(division, part);
        count_numbered(part->leader, paths_get(strands->load->paths, part->path));
    }
    for (struct part *part = first; part < end; part++) {
        const struct part *leader = part->leader;
        if (leader && (are_layers(division, leader) ||
                       (leader->survivors == 1 && leader->unranged_ns > leader->sum.busy_ns)))
            part->kept = false;
        division->parts->has_stages |=
            leader && !part->kept && !is_under(part, division->largest_ns, SLIVER);
    }
}

static void keep_survivors(const struct division *division)
{
    struct parts *parts = division->parts;
    size_t kept = 0;
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i].kept && !is_sliver(&parts->items[i], division->largest_ns, SLIVER))
            parts->items[kept++] = parts->items[i];
    parts->count = kept;
    if (kept > 0)
        qsort(parts->items, kept, sizeof *parts->items, compare_parts);
}

static bool feeds(const struct seat_use *thread, const struct part *line)
{
    return (double)thread->line_ns > SIDE_STREAM_SLIVER * (double)line->sum.busy_ns;
}

static void note_shared_line(const struct strands *strands, const struct part *line)
{
    size_t feeders = 0;
    for (size_t i = 0; i < line->set.count; i++) {
        struct seat_use *use = strands_use(strands, line->set.items[i], SEAT_THREAD);
        bool fed = feeds(use, line);
        use->line_ns += line->set.items[i]->thread == NO_ID ? 0 : line->set.items[i]->sum.busy_ns;
        feeders += !fed && feeds(use, line);
    }
    for (size_t i = 0; i < line->set.count; i++) {
        struct seat_use *use = strands_use(strands, line->set.items[i], SEAT_THREAD);
        if (feeders >= 2 && feeds(use, line) && !use->shared[1])
            use->shared[use->shared[0] != NULL] = line;
        use->line_ns = 0;
    }
}

/* Threads that meet in another line too are a pool, whose jobs go by stream and not by thread. */
static bool are_a_pool(const struct strands *strands, const struct part *feeders, size_t count,
                       const struct part *line)
{
    size_t elsewhere = 0;
    for (size_t i = 0; i < count; i++) {
        const struct seat_use *use = strands_use(strands, feeders[i].busiest, SEAT_THREAD);
        const struct part *other = use->shared[use->shared[0] == line];
        elsewhere += other && !is_under(other, line->sum.busy_ns, SLIVER) &&
                     span_length_ns(span_clip(other->sum.present, line->sum.present)) > 0;
    }
    return elsewhere >= 2;
}

/* Adds the line as one part, or as one for each of the threads that feed it side by side. */
static bool add_line(const struct division *division, const struct part *whole_line)
{
    struct part line = *whole_line;
    struct parts threads = {0};
    for (size_t i = 0; i < line.set.count; i++)
        line.set.items[i]->key = line.set.items[i]->thread;
    bool ok = parts_by_key(line.set, GROUPED_BY_THREAD, &threads);
    size_t feeders = 0, others = 0;
    for (size_t i = 0; i < threads.count; i++) {
        const struct part *thread = &threads.items[i];
        if (thread->busiest->thread == NO_ID ||
            is_sliver(thread, threads.items[0].sum.busy_ns, SIDE_STREAM_SLIVER))
            continue;
        if (feeders == 0 ||
            span_length_ns(span_clip(thread->sum.present, threads.items[0].sum.present)) > 0)
            threads.items[feeders++] = *thread;
        else
            others++;
    }
    bool whole = division->strict || division->above->scheduled || feeders < 2 ||
                 feeders + others > MAX_THREADS_IN_STREAM ||
                 are_a_pool(division->strands, threads.items, feeders, whole_line);
    for (size_t i = 0; ok && i < (whole ? 1 : feeders); i++)
        ok = ARRAY_PUSH(*division->parts, whole ? line : threads.items[i]);
    free(threads.items);
    return ok;
}

static void take_seats(const struct strands *strands, const struct part *part)
{
    for (size_t i = 0; i < part->set.count; i++)
        for (enum seat seat = 0; seat < SEATS; seat++)
            strands_use(strands, part->set.items[i], seat)->is_taken |=
                part->set.items[i]->sum.kernels > 0;
}

/* `spare` has room for the whole set, and holds the new parts' strands. Inside a model, a thread's
 * further streams are helpers; but an operator's may each run a network. */
static bool add_lines(struct division *division, struct strand_set set, struct strand **spare)
{
    const struct strands *strands = division->strands;
    for (size_t i = 0; i < division->parts->count; i++)
        take_seats(strands, &division->parts->items[i]);
    struct strand_set rest = {spare, 0};
    for (size_t i = 0; i < set.count; i++) {
        struct strand *strand = set.items[i];
        enum seat seat = strand->thread == NO_ID || division->strict ? SEAT_LINE : SEAT_LINE_THREAD;
        strand->key = strand->line;
        if (!strands_use(strands, strand, seat)->is_taken && strand->sum.kernels > 0 &&
            !strand->starts_up)
            rest.items[rest.count++] = strand;
    }
    struct parts lines = {0};
    bool ok = parts_by_key(rest, GROUPED_BY_STREAM, &lines);
    for (size_t i = 0; ok && i < lines.count; i++)
        note_shared_line(strands, &lines.items[i]);
    for (size_t i = 0; ok && i < lines.count; i++) {
        const struct part *line = &lines.items[i];
        division->largest_ns = max_ns(division->largest_ns, line->sum.busy_ns);
        if (strands_use(strands, line->busiest, SEAT_THREAD)->is_taken &&
            ((division->strict && !division->above->scheduled) ||
             is_sliver(line, division->largest_ns, SIDE_STREAM_SLIVER)))
            continue;
        take_seats(strands, line);
        ok = add_line(division, line);
    }
    free(lines.items);
    return ok;
}

static bool add_ranges(struct division *division, struct strand_set set, uint32_t path)
{
    struct parts *parts = division->parts;
    struct strand_set unranged = {0};
    for (size_t i = 0; i < set.count; i++)
        set.items[i]->key = paths_toward(division->strands->load->paths, path, set.items[i]->path);
    bool ok = parts_by_key(set, GROUPED_BY_RANGE, parts);
    for (size_t i = 0; ok && i < parts->count; i++) {
        struct part *part = &parts->items[i];
        part->kept = part->path != NO_ID && part->sum.busy_ns > 0;
        unranged = part->path == NO_ID ? part->set : unranged;
    }
    if (ok && parts->count > 0) {
        struct span steady = strike_start_up(division);
        for (size_t i = parts->count; i-- > 0;)
            division->largest_ns =
                parts->items[i].kept ? parts->items[i].sum.busy_ns : division->largest_ns;
        strike_warm_up(division, unranged, steady);
        strike_stages(division, unranged);
        keep_survivors(division);
    }
    return ok;
}

bool parts_find(const struct strands *strands, struct strand_set set, uint32_t path, bool strict,
                struct parts *parts)
{
    *parts = (struct parts){0};
    struct division division = {strands, paths_get(strands->load->paths, path), strict, 0, parts};
    parts->spare = malloc((set.count + 1) * sizeof *parts->spare);
    bool ok =
        parts->spare && add_ranges(&division, set, path) && add_lines(&division, set, parts->spare);
    for (size_t i = 0; i < set.count; i++)
        for (enum seat seat = 0; seat < SEATS; seat++)
            *strands_use(strands, set.items[i], seat) = (struct seat_use){0};
    if (!ok)
        return false;
    if (parts->count > 0)
        strike_start_up(&division);
    keep_survivors(&division);
    return true;
}

void parts_release(struct parts *parts)
{
    free(parts->items);
    free(parts->spare);
}
