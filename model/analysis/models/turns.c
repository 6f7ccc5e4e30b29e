/* A cue is something that can be seen at a launch: its kernel, its kernel and the one before, a
 * wait, the entry of a range, a graph, a pause. A cue that comes back after about the same number
 * of works all through the sequence is regular, and a turn is the longest such period. Shorter ones
 * are layers. But a wait or a graph ends a turn, unless a longer one has kernels of its own to
 * show.
 *
 * Where waits come at uneven steps, what ran since the last wait is a cue too. Where postprocessing
 * varies much, only the model's heaviest kernel is counted in place of works.
 */
#include "model/analysis/models/turns.h"

#include <stdlib.h>

#include "model/base/quantile.h"

enum {
    /* Turns may differ by this part of their length, as with NMS, and this part of them by more. */
    LEEWAY = 4,
    /* An LLM's prompt adds this many kernels to its tokens. A statistic that is read every so many
     * frames adds fewer. */
    PROLOGUE_KERNELS = 5,
    /* A pause is this many times the usual gap between works. */
    PAUSE_FACTOR = 4,
    GAPS_SAMPLED = 2000,
};

enum cue_type {
    CUE_WAIT,
    CUE_RANGE,
    CUE_BATCH,
    CUE_PAUSE,
    CUE_KERNEL, /* from here on there is one cue for each value */
    CUE_PAIR,
};

/* Sums over the launches before some position. */
struct mileage {
    uint64_t length, works, sign; /* the length is in what the search counts */
    int64_t busy_ns;
};

struct cue {
    enum cue_type type;
    bool ends_turns;
    uint32_t stretch, position; /* where it was last seen */
    struct mileage seen;
    uint64_t period;
    uint32_t votes, works;
    /* Turns of that length, those like the one before, and other turns that lie between them. */
    uint32_t hits, twins, misses, pending;
    uint32_t stretches, first, last;
    uint64_t last_sign, covered_works;
    int64_t covered_ns, rank, pause_ns; /* sums over the hits */
};

/* The two cues of a launch that need a search, and the step that followed it last time. */
struct transition {
    uint64_t key;
    uint32_t kernel, pair, next;
};

struct search {
    const struct submission *launches;
    size_t count;
    uint32_t *step_at;
    ARRAY(struct transition) steps;
    ARRAY(struct cue) cues;
    uint32_t range_depth; /* of the innermost range that holds all the others */
    int64_t pause_ns;
    bool by_runs;          /* after a wait, a pair is the kernel and all since the wait before */
    const uint64_t *ruler; /* the sign of the only launches that count; NULL for all works */
};

static uint64_t length_of(const struct search *search, const struct submission *launch)
{
    return search->ruler ? launch->sign == *search->ruler : launch->works;
}

int turns_rank(const struct submission *before, const struct submission *launch)
{
    bool uploads = launch->direction == COPY_HOST_TO_DEVICE;
    if (launch->direction == COPY_DEVICE_TO_HOST)
        return 0;
    return 1 + 4 * launch->after_wait + 2 * (uploads && before->direction != COPY_HOST_TO_DEVICE) +
           (before->direction == COPY_DEVICE_TO_HOST) + (launch->entered > 0);
}

int64_t turns_pause_ns(const struct submission *before, const struct submission *launch)
{
    int64_t idle_ns = max_ns(0, launch->run.from_ns - before->run.to_ns);
    return launch->after_wait ? idle_ns
                              : max_ns(idle_ns, launch->call.from_ns - before->call.to_ns);
}

/* Well above the short gaps, and near the long ones, so that jitter makes no pause. */
static int64_t least_pause_ns(const struct submission *launches, size_t count)
{
    int64_t gaps[GAPS_SAMPLED];
    size_t taken = count - 1 < GAPS_SAMPLED ? count - 1 : GAPS_SAMPLED;
    const struct submission *from = launches + (count - 1 - taken) / 2;
    for (size_t i = 0; i < taken; i++)
        gaps[i] = from[i].stretch != from[i + 1].stretch
                      ? 0
                      : max_ns(0, from[i + 1].run.from_ns - from[i].run.to_ns);
    return max_ns(max_ns(quantile_of(gaps, taken, 25), US_NS) * PAUSE_FACTOR,
                  quantile_of(gaps, taken, 99) / PAUSE_FACTOR);
}

static uint32_t range_depth(const struct paths *paths, const struct submission *launches,
                            size_t count)
{
    uint32_t common = NO_ID;
    for (size_t i = 0; i < count; i++)
        if (launches[i].path != PATH_ROOT)
            common =
                common == NO_ID ? launches[i].path : paths_common(paths, common, launches[i].path);
    return common == NO_ID ? 0 : paths_get(paths, common)->depth;
}

static uint32_t add_cue(struct search *search, struct intern *keys, uint64_t value, struct cue cue)
{
    uint64_t key[] = {cue.type, value};
    uint32_t id = intern_add(keys, key, sizeof key);
    return id != search->cues.count || ARRAY_PUSH(search->cues, cue) ? id : NO_ID;
}

static bool list_cues(struct search *search)
{
    struct intern *keys = intern_open(), *steps = intern_open();
    bool ok = keys && steps;
    for (enum cue_type type = 0; ok && type < CUE_KERNEL; type++)
        ok = add_cue(search, keys, 0,
                     (struct cue){.type = type, .ends_turns = type != CUE_PAUSE}) != NO_ID;
    uint64_t before = 0, run = 0;
    for (uint32_t i = 0, last = NO_ID; ok && i < search->count; i++) {
        const struct submission *launch = &search->launches[i];
        uint64_t kernel = launch->sign + launch->path;
        if (search->by_runs && launch->after_wait) {
            before = run;
            run = 0;
        }
        run += kernel;
        uint64_t key = launches_mix(before + 2U * launch->entered + launch->after_wait) + kernel;
        uint32_t id = last == NO_ID ? NO_ID : search->steps.items[last].next;
        if (id == NO_ID || search->steps.items[id].key != key)
            id = intern_add(steps, &key, sizeof key);
        if (id == search->steps.count) {
            struct cue own = {CUE_KERNEL, launch->is_batch, .works = launch->works};
            struct transition step = {key, add_cue(search, keys, kernel, own), NO_ID, NO_ID};
            step.pair = add_cue(search, keys, key,
                                (struct cue){.type = CUE_PAIR, .ends_turns = launch->after_wait});
            ok = step.kernel != NO_ID && step.pair != NO_ID && ARRAY_PUSH(search->steps, step);
        }
        if ((ok = ok && id != NO_ID) && last != NO_ID)
            search->steps.items[last].next = id;
        search->step_at[i] = last = id;
        before = launches_mix(kernel);
    }
    intern_close(keys);
    intern_close(steps);
    return ok;
}

/* Gives how many there are. */
static size_t cues_at(const struct search *search, size_t at, uint32_t ids[CUE_PAIR + 1])
{
    const struct submission *launch = &search->launches[at];
    const struct transition *step = &search->steps.items[search->step_at[at]];
    size_t count = 0;
    ids[count++] = step->kernel;
    ids[count++] = step->pair;
    if (launch->after_wait)
        ids[count++] = CUE_WAIT;
    if (launch->entered > 0 && launch->entered <= search->range_depth)
        ids[count++] = CUE_RANGE;
    if (launch->is_batch)
        ids[count++] = CUE_BATCH;
    if (at > 0 && launch->stretch == launch[-1].stretch &&
        launch->run.from_ns - launch[-1].run.to_ns >= search->pause_ns)
        ids[count++] = CUE_PAUSE;
    return count;
}

static bool is_near(uint64_t length, uint64_t period)
{
    return (length > period ? length - period : period - length) * LEEWAY < period;
}

/* Boyer and Moore's vote: if most turns have about one length, that one is left standing. */
static void vote(struct cue *cue, uint64_t length)
{
    if (cue->votes > 0 && !is_near(length, cue->period))
        cue->votes--;
    else if (cue->votes++ == 0)
        cue->period = length;
}

static void measure(struct cue *cue, const struct submission *launch, uint32_t at,
                    struct mileage now)
{
    if (!is_near(now.length - cue->seen.length, cue->period)) {
        cue->pending += cue->hits > 0;
        return;
    }
    if (cue->hits++ == 0)
        cue->first = cue->position;
    cue->last = at;
    cue->misses += cue->pending;
    cue->pending = 0;
    cue->twins += now.sign - cue->seen.sign == cue->last_sign;
    cue->last_sign = now.sign - cue->seen.sign;
    cue->covered_works += now.works - cue->seen.works;
    cue->covered_ns += now.busy_ns - cue->seen.busy_ns;
    cue->rank += turns_rank(launch - 1, launch);
    cue->pause_ns += turns_pause_ns(launch - 1, launch);
}

static void walk(struct search *search, bool votes)
{
    for (struct cue *cue = search->cues.items; cue < search->cues.items + search->cues.count;
         cue++) {
        if (votes)
            *cue = (struct cue){cue->type, cue->ends_turns, .works = cue->works};
        cue->stretch = NO_ID;
    }
    struct mileage now = {0};
    for (uint32_t at = 0; at < search->count; at++) {
        const struct submission *launch = &search->launches[at];
        uint32_t ids[CUE_PAIR + 1];
        for (size_t i = cues_at(search, at, ids); i-- > 0;) {
            struct cue *cue = &search->cues.items[ids[i]];
            if (cue->stretch != launch->stretch)
                cue->stretches += votes;
            else if (votes)
                vote(cue, now.length - cue->seen.length);
            else
                measure(cue, launch, at, now);
            cue->stretch = launch->stretch;
            cue->position = at;
            cue->seen = now;
        }
        now.length += length_of(search, launch);
        now.works += launch->works;
        now.sign += launch->sign;
        now.busy_ns += launch->busy_ns;
    }
}

static int compare_periods(const void *left, const void *right)
{
    const struct cue *a = *(const struct cue *const *)left, *b = *(const struct cue *const *)right;
    return a->period != b->period ? (a->period > b->period) - (a->period < b->period)
                                  : (a > b) - (a < b);
}

/* Those that keep their period through about as much of the GPU time as any does, shortest first.
 * The edges of each stretch cost a cue one turn. */
static size_t list_regular(const struct search *search, const struct cue **regular)
{
    size_t count = 0, kept = 0;
    int64_t most_ns = 0;
    for (const struct cue *cue = search->cues.items; cue < search->cues.items + search->cues.count;
         cue++) {
        if (cue->hits < 2 || cue->misses * LEEWAY > cue->hits + cue->misses)
            continue;
        regular[count++] = cue;
        most_ns = max_ns(most_ns, cue->covered_ns);
    }
    for (size_t i = 0; i < count; i++) {
        const struct cue *cue = regular[i];
        if (cue->covered_ns / cue->hits * (cue->hits + cue->stretches) >=
            most_ns - most_ns / LEEWAY)
            regular[kept++] = cue;
    }
    qsort(regular, kept, sizeof *regular, compare_periods);
    return kept;
}

/* The regular cues that have about one period. */
struct level {
    const struct cue *start; /* the likeliest beginning of a turn */
    size_t cues, kernels, patterns;
    uint64_t own_works; /* of the kernels that come once in it */
    bool ends_turns, has_range, has_pause, is_exact;
};

static bool starts_better(const struct cue *a, const struct cue *b)
{
    /* A cue that fails now and then would cost frames. */
    if (a->misses > b->misses + b->hits / 50 || b->misses > a->misses + a->hits / 50)
        return a->misses < b->misses;
    int64_t rank_a = (a->rank + a->hits / 2) / a->hits, rank_b = (b->rank + b->hits / 2) / b->hits;
    return rank_a != rank_b ? rank_a > rank_b : a->pause_ns / a->hits > b->pause_ns / b->hits;
}

static struct level level_of(const struct cue *const *cues, size_t count)
{
    struct level level = {.start = cues[0]};
    /* The next period is at least twice this one. */
    for (; level.cues < count && cues[level.cues]->period * 2 < cues[0]->period * 3; level.cues++) {
        const struct cue *cue = cues[level.cues];
        level.start = starts_better(cue, level.start) ? cue : level.start;
        level.kernels += cue->type == CUE_KERNEL;
        level.patterns += cue->type >= CUE_KERNEL;
        level.own_works += cue->works;
        level.ends_turns |= cue->ends_turns;
        level.has_range |= cue->type == CUE_RANGE;
        level.has_pause |= cue->type == CUE_PAUSE;
        level.is_exact |= (cue->hits - 1 - cue->twins) * LEEWAY < cue->hits - 1;
    }
    return level;
}

/* Whether several turns of `inner` make one of `outer`. */
static bool holds(const struct level *outer, const struct level *inner, bool ended)
{
    if (outer->has_range)
        return true;
    /* Threads that share a stream make many pairs, of which some come at even steps by chance. */
    if (outer->patterns == outer->cues && outer->kernels == 0 && !outer->is_exact &&
        outer->start->hits < BEYOND_CHANCE)
        return false;
    /* A pause alone may be another program's turn. It groups what is too plain to be a frame, a
     * kernel and perhaps a memset; other turns, only if it never fails. */
    if (!ended && !outer->ends_turns && outer->patterns == 0)
        return outer->is_exact && (inner->kernels <= 2 || (outer->start->hits >= BEYOND_CHANCE &&
                                                           outer->start->misses == 0));
    if (!ended)
        return outer->ends_turns || outer->is_exact || outer->has_pause ||
               outer->start->hits >= BEYOND_CHANCE;
    return outer->own_works * LEEWAY >= outer->start->covered_works / outer->start->hits ||
           (outer->is_exact && outer->patterns > 0 &&
            (outer->kernels >= PROLOGUE_KERNELS || inner->patterns == 0));
}

static struct level choose_level(const struct cue *const *regular, size_t count)
{
    struct level chosen = {0};
    bool ended = false;
    for (size_t at = 0; at < count;) {
        struct level level = level_of(regular + at, count - at);
        at += level.cues;
        if (holds(&level, &chosen, ended))
            chosen = level;
        ended |= chosen.ends_turns;
    }
    return chosen;
}

static bool list_turns(struct turns *turns, const struct search *search, const struct cue *cue)
{
    uint64_t length = cue->period;
    for (uint32_t at = cue->first; at <= cue->last; at++) {
        const struct submission *launch = &search->launches[at];
        uint32_t ids[CUE_PAIR + 1];
        length = at > 0 && launch->stretch != launch[-1].stretch ? cue->period : length;
        /* A cue that comes too early is a stray one. */
        for (size_t i = length * 2 > cue->period ? cues_at(search, at, ids) : 0; i-- > 0;) {
            if (&search->cues.items[ids[i]] != cue)
                continue;
            if (!ARRAY_PUSH(*turns, at))
                return false;
            length = 0;
        }
        length += length_of(search, launch);
    }
    return true;
}

static struct level search_level(struct search *search, const struct cue **regular)
{
    walk(search, true);
    walk(search, false);
    return choose_level(regular, list_regular(search, regular));
}

static bool is_marked(const struct level *level)
{
    return level->ends_turns || level->has_pause;
}

/* Takes the place of any turns that were found before. */
static bool take_level(struct turns *turns, const struct search *search, const struct level *level)
{
    turns->count = 0;
    turns->are_marked = is_marked(level);
    turns->are_ended = level->ends_turns;
    return list_turns(turns, search, level->start);
}

static bool search_turns(struct turns *turns, struct search *search, const struct cue **regular)
{
    struct level level = search_level(search, regular);
    if (search->by_runs)
        return !level.ends_turns || !level.is_exact || take_level(turns, search, &level);
    if (level.start && (is_marked(&level) || level.start->misses * MOST_LAYERS < level.start->hits))
        return take_level(turns, search, &level);
    uint64_t heaviest;
    if (!launches_heaviest(search->launches, search->count, &heaviest))
        return false;
    struct search by_heaviest = *search;
    by_heaviest.ruler = &heaviest;
    level = search_level(&by_heaviest, regular);
    return !is_marked(&level) || take_level(turns, &by_heaviest, &level);
}

static bool run_search(struct turns *turns, struct search search)
{
    const struct cue **regular = NULL;
    search.step_at = malloc(search.count * sizeof *search.step_at);
    bool ok = search.step_at && list_cues(&search) &&
              (regular = malloc((search.cues.count + 1) * sizeof *regular)) != NULL &&
              search_turns(turns, &search, regular);
    free(regular);
    free(search.step_at);
    free(search.steps.items);
    free(search.cues.items);
    return ok;
}

bool turns_find(struct turns *turns, const struct workload *load, const struct submission *launches,
                size_t count)
{
    *turns = (struct turns){0};
    if (count < 2)
        return true;
    struct search search = {.launches = launches,
                            .count = count,
                            .range_depth = range_depth(load->paths, launches, count),
                            .pause_ns = least_pause_ns(launches, count)};
    if (!run_search(turns, search))
        return false;
    for (size_t i = 0; !turns->are_marked && i < count; i++)
        search.by_runs |= launches[i].after_wait;
    return !search.by_runs || run_search(turns, search);
}
