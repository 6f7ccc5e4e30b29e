/* Waits and graph launches cut the launches into pieces. Long pieces are different models if most
 * of their kernels differ, or if they differ in shape and strictly take turns. Others are layers,
 * tokens or another batch size. A short piece prepares the next long one or finishes the last. */
#include "model/analysis/models/series.h"

#include <stdlib.h>

enum {
    /* A long piece has so many kernels, and this part of the kernels and of the time of the
     * largest. With twice a network's kernels it is long at any size. */
    LEAST_KERNELS = 8,
    SHORT_DIVISOR = 8,
    /* The shortest window in which the same pieces are seen to come back. */
    LEAST_TURNS = 2,
    /* So rare a piece, such as that of a last and smaller batch, does not upset the turns. */
    RARE_DIVISOR = 16,
    MOST_SORTS = 32, /* the bits of `users` */
    NO_SORT = UINT8_MAX,
};

/* Pieces of one sort have this share of their kernels in common. Two depths of one architecture
 * have fewer. */
#define ALIKE 0.9
/* And this share with the same grids: a cache that grows with each token changes some of them, but
 * another width of the network changes most. */
#define SAME_GRIDS 0.5

/* Kernels are told apart without their grids, or with them. */
enum grain {
    GRAIN_KERNEL,
    GRAIN_SHAPE,
};

struct piece {
    uint32_t first, end; /* launches */
    uint32_t from, to;   /* in `kernels` */
    uint32_t weight;
    int64_t busy_ns;
    bool is_cut; /* by an edge of the judged time */
    uint8_t sort;
};

/* Pieces that are alike. */
struct sort {
    const struct piece *example;
    uint32_t count, first, last; /* pieces */
    int64_t busy_ns;
    uint8_t model;
};

struct sorting {
    const struct workload *load;
    struct launches *launches;
    ARRAY(struct piece) pieces;
    uint32_t *kernels; /* labels, piece by piece; then their numbers in `ids` */
    uint32_t *names;   /* by those numbers: the first with the same kernel */
    uint32_t *counts;  /* by those numbers; all zeros between uses */
    uint32_t *users;   /* by those numbers: a bit for each sort that has the kernel */
    uint32_t kinds;
    struct sort sorts[MOST_SORTS];
    size_t sort_count;
};

/* Threads that launch side by side leave no pieces to speak of. */
static bool cut_pieces(struct sorting *sorting)
{
    const struct submission *items = sorting->launches->items;
    size_t count = sorting->launches->count, handovers = 0;
    bool has_batch = false;
    launches_find_waits(sorting->load, sorting->launches->items, count);
    for (uint32_t at = 0; at < count; at++) {
        bool edge = at == 0 || items[at].stretch != items[at - 1].stretch;
        /* No model ends by sending a number to the GPU. */
        bool ends =
            !edge && items[at].after_wait &&
            !(items[at - 1].copies_a_number && items[at - 1].direction == COPY_HOST_TO_DEVICE);
        if (edge || ends || (items[at].is_batch && has_batch)) {
            if (edge && at > 0)
                sorting->pieces.items[sorting->pieces.count - 1].is_cut = true;
            if (!ARRAY_PUSH(sorting->pieces,
                            (struct piece){.first = at, .is_cut = edge, .sort = NO_SORT}))
                return false;
            handovers += !edge && items[at].thread != items[at - 1].thread;
            has_batch = false;
        }
        struct piece *piece = &sorting->pieces.items[sorting->pieces.count - 1];
        piece->end = at + 1;
        piece->weight += items[at].kernels;
        piece->busy_ns += items[at].busy_ns;
        piece->is_cut |= at + 1 == count;
        has_batch |= items[at].is_batch;
    }
    sorting->pieces.count = handovers * 4 > sorting->pieces.count ? 0 : sorting->pieces.count;
    return true;
}

/* Sets `piece_of`, by launch id. */
static void place_launches(const struct sorting *sorting, uint32_t *piece_of)
{
    for (uint32_t i = 0; i < sorting->pieces.count; i++)
        for (uint32_t at = sorting->pieces.items[i].first; at < sorting->pieces.items[i].end; at++)
            piece_of[sorting->launches->items[at].id] = i;
}

/* Numbers the labels from 0, so that a piece's kernels can be counted in an array. */
static bool list_kernels(struct sorting *sorting, const struct work_list *works,
                         const uint32_t *piece_of)
{
    uint32_t total = 0, recent[512][2] = {0}; /* a label plus one, and its number */
    for (struct piece *piece = sorting->pieces.items;
         piece < sorting->pieces.items + sorting->pieces.count; piece++) {
        piece->from = piece->to = total;
        for (uint32_t at = piece->first; at < piece->end; at++)
            total += sorting->launches->items[at].works;
    }
    struct intern *labels = intern_open(), *names = intern_open();
    bool ok =
        labels && names && (sorting->kernels = malloc((total + 1U) * sizeof(uint32_t))) != NULL;
    for (size_t i = 0; ok && i < works->count; i++) {
        const struct work *work = workload_at(sorting->load, works, i);
        struct piece *piece = &sorting->pieces.items[piece_of[sorting->launches->of_work.items[i]]];
        uint32_t *known = recent[work->label % COUNT_OF(recent)];
        if (!work->computes)
            continue;
        if (known[0] != work->label + 1) {
            known[0] = work->label + 1;
            known[1] = intern_add(labels, &work->label, sizeof work->label);
        }
        ok = (sorting->kernels[piece->to++] = known[1]) != NO_ID;
    }
    sorting->kinds = ok ? intern_count(labels) : 0;
    ok = ok && (sorting->names = calloc(3 * (sorting->kinds + 1UL), sizeof(uint32_t))) != NULL;
    if (ok) {
        sorting->counts = sorting->names + sorting->kinds;
        sorting->users = sorting->counts + sorting->kinds;
    }
    for (uint32_t id = 0; ok && id < sorting->kinds; id++) {
        const struct label *label =
            trace_label(sorting->load->trace, *(const uint32_t *)intern_key(labels, id));
        ok = (sorting->names[id] = intern_add(names, &label->name, sizeof label->name)) != NO_ID;
    }
    intern_close(labels);
    intern_close(names);
    return ok;
}

static uint32_t kernel_at(const struct sorting *sorting, uint32_t at, enum grain grain)
{
    return grain == GRAIN_SHAPE ? sorting->kernels[at] : sorting->names[sorting->kernels[at]];
}

/* How many kernels of one have a twin in the other. */
static uint32_t common(const struct sorting *sorting, const struct piece *a, const struct piece *b,
                       enum grain grain)
{
    uint32_t twins = 0;
    for (uint32_t at = a->from; at < a->to; at++)
        sorting->counts[kernel_at(sorting, at, grain)]++;
    for (uint32_t at = b->from; at < b->to; at++) {
        uint32_t *count = &sorting->counts[kernel_at(sorting, at, grain)];
        twins += *count > 0;
        *count -= *count > 0;
    }
    for (uint32_t at = a->from; at < a->to; at++)
        sorting->counts[kernel_at(sorting, at, grain)] = 0;
    return twins;
}

static uint32_t larger(const struct piece *a, const struct piece *b)
{
    return a->to - a->from > b->to - b->from ? a->to - a->from : b->to - b->from;
}

/* From 0 to 1, and at least ALIKE for pieces of one sort. */
static double likeness(const struct sorting *sorting, const struct piece *piece,
                       const struct piece *example)
{
    double size = piece->to - piece->from, whole = piece->is_cut ? size : larger(piece, example);
    /* Sizes far apart decide it, which keeps the time in step with the piece's own size. */
    if (size < ALIKE * whole)
        return 0;
    double grids = common(sorting, piece, example, GRAIN_SHAPE) / whole;
    return grids < SAME_GRIDS || grids >= ALIKE || piece->is_cut
               ? grids
               : common(sorting, piece, example, GRAIN_KERNEL) / whole;
}

/* When there is no room for another sort, a piece joins the nearest. */
static void sort_piece(struct sorting *sorting, uint32_t index)
{
    struct piece *piece = &sorting->pieces.items[index];
    size_t best = 0;
    double best_share = 0;
    for (size_t i = 0; i < sorting->sort_count && best_share < 1; i++) {
        double share = likeness(sorting, piece, sorting->sorts[i].example);
        best = share > best_share ? i : best;
        best_share = share > best_share ? share : best_share;
    }
    if (best_share < ALIKE && !piece->is_cut && sorting->sort_count < MOST_SORTS)
        sorting->sorts[best = sorting->sort_count++] =
            (struct sort){.example = piece, .last = index};
    else if (best_share == 0)
        return;
    piece->sort = (uint8_t)best;
    if (piece->is_cut)
        return;
    sorting->sorts[best].count++;
    sorting->sorts[best].busy_ns += piece->busy_ns;
    sorting->sorts[best].first = index;
    for (uint32_t at = piece->from; at < piece->to; at++)
        sorting->users[kernel_at(sorting, at, GRAIN_KERNEL)] |= 1U << best;
}

/* The sort with most time in all, which the program's start-up is not. NO_SORT if none comes back.
 */
static size_t find_main(const struct sorting *sorting)
{
    const struct sort *sorts = sorting->sorts;
    size_t main = NO_SORT;
    for (size_t i = 0; i < sorting->sort_count; i++)
        if (sorts[i].count >= LEAST_TURNS &&
            (main == NO_SORT || sorts[i].busy_ns > sorts[main].busy_ns))
            main = i;
    return main;
}

/* Postprocessing has many small kernels too, but it waits to read a count and go on. */
static bool is_long(const struct sorting *sorting, const struct piece *piece,
                    const struct piece *main)
{
    bool is_large = piece->weight * SHORT_DIVISOR >= main->weight &&
                    piece->busy_ns * SHORT_DIVISOR >= main->busy_ns;
    if (sorting->launches->items[piece->end - 1].copies_a_number)
        return piece == main || (is_large && piece->weight >= NETWORK_KERNELS);
    return is_large || piece->weight >= 2 * NETWORK_KERNELS;
}

/* Between any two of one lies one of the other, but for a warm-up of each alone. */
static bool take_turns(const struct sorting *sorting, size_t a, size_t b)
{
    uint32_t changes = 0, repeats = 0, warm_ups = 0, run = 0;
    size_t last = NO_SORT;
    for (size_t i = 0; i < sorting->pieces.count; i++) {
        const struct piece *piece = &sorting->pieces.items[i];
        if (piece->is_cut) {
            last = NO_SORT;
        } else if (piece->sort == last && last != NO_SORT) {
            run = run < LEAST_TURNS ? 0 : run;
            *(run ? &repeats : &warm_ups) += 1;
        } else if (piece->sort == a || piece->sort == b) {
            changes += last != NO_SORT;
            run += last != NO_SORT;
            last = piece->sort;
        }
    }
    return changes + 1 >= 2 * LEAST_TURNS && repeats * RARE_DIVISOR < changes &&
           warm_ups * 2 <= changes;
}

static bool differ_in_kernels(const struct sorting *sorting, size_t a, size_t b)
{
    const struct piece *one = sorting->sorts[a].example, *other = sorting->sorts[b].example;
    uint32_t both = 1U << a | 1U << b, own = 0;
    for (uint32_t id = 0; id < sorting->kinds; id++)
        own |= (sorting->users[id] & both) == both ? 0 : sorting->users[id] & both;
    return own == both && common(sorting, one, other, GRAIN_KERNEL) * 2 < larger(one, other);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct sort *a = *(struct sort *const *)left, *b = *(struct sort *const *)right;
    if (a->example->weight != b->example->weight)
        return a->example->weight > b->example->weight ? -1 : 1;
    return (a->example->busy_ns < b->example->busy_ns) -
           (a->example->busy_ns > b->example->busy_ns);
}

/* Gives each sort its model, or NO_SORT if it is short, rare or part of the start-up. Where batch
 * sizes come at random, two of them may take turns by chance, but then the others do not. */
static void choose_models(struct sorting *sorting, size_t main, struct series *series)
{
    const struct sort *lead = &sorting->sorts[main];
    struct sort *chosen[MOST_SORTS];
    size_t count = 0, models[MOST_SORTS], model_count = 0, strays = 0;
    int64_t balance_ns = 0;
    for (size_t i = 0; i < sorting->sort_count; i++) {
        struct sort *sort = &sorting->sorts[i];
        sort->model = NO_SORT;
        if (!is_long(sorting, sort->example, lead->example))
            continue;
        bool starts_up = sort->last < lead->first && lead->count >= BEYOND_CHANCE;
        if (i != main && !starts_up && !differ_in_kernels(sorting, i, main) &&
            !take_turns(sorting, i, main))
            strays += sort->count;
        bool comes_back =
            sort->count >= LEAST_TURNS && sort->last > lead->first && sort->first < lead->last;
        if (comes_back)
            chosen[count++] = sort;
        balance_ns += comes_back ? sort->busy_ns : starts_up ? 0 : -3 * sort->busy_ns;
    }
    /* If a quarter of the pieces never come back, as when threads mix their launches, the rest do
     * so by chance.
     */
    if (balance_ns <= 0)
        return;
    bool is_steady = strays * RARE_DIVISOR < lead->count;
    qsort(chosen, count, sizeof *chosen, compare_sizes);
    for (size_t i = 0; i < count; i++) {
        size_t own = (size_t)(chosen[i] - sorting->sorts), model = 0;
        while (model < model_count && (differ_in_kernels(sorting, own, models[model]) ||
                                       (is_steady && take_turns(sorting, own, models[model]))))
            model++;
        if (model == model_count)
            models[model_count++] = own;
        chosen[i]->model = (uint8_t)model;
    }
    series->count = model_count > 1 && model_count <= SERIES_MOST ? model_count : 1;
    for (size_t i = 0; series->count > 1 && i < series->count; i++) {
        const struct piece *example = sorting->sorts[models[i]].example;
        for (uint32_t at = example->first; at < example->end; at++)
            series->signs[i] += sorting->launches->items[at].sign;
    }
}

static bool uploads(const struct sorting *sorting, const struct piece *piece)
{
    bool found = false;
    for (uint32_t at = piece->first; at < piece->end; at++) {
        if (sorting->launches->items[at].direction == COPY_DEVICE_TO_HOST)
            return false;
        found |= sorting->launches->items[at].direction == COPY_HOST_TO_DEVICE;
    }
    return found;
}

/* Leaves each piece's model in its `sort`. From an upload on, short pieces prepare the next model.
 */
static void give_out_pieces(struct sorting *sorting)
{
    struct piece *first = sorting->pieces.items, *end = first + sorting->pieces.count,
                 *waiting = first;
    uint8_t model = 0;
    for (struct piece *piece = first; piece < end; piece++) {
        uint8_t own = piece->sort == NO_SORT ? NO_SORT : sorting->sorts[piece->sort].model;
        if (own == NO_SORT && !waiting && uploads(sorting, piece))
            waiting = piece;
        piece->sort = model = own == NO_SORT ? model : own;
        if (own == NO_SORT)
            continue;
        for (; waiting && waiting < piece; waiting++)
            waiting->sort = model;
        waiting = NULL;
    }
}

static bool divide_works(struct sorting *sorting, const struct work_list *works,
                         struct series *series)
{
    uint32_t *piece_of = malloc((sorting->launches->count + 1) * sizeof *piece_of);
    if (piece_of)
        place_launches(sorting, piece_of);
    bool ok = piece_of && list_kernels(sorting, works, piece_of);
    /* From the end, so that start-up does not use up the sorts. */
    for (int cut = 0; ok && cut < 2; cut++) {
        for (uint32_t i = (uint32_t)sorting->pieces.count; i-- > 0;) {
            const struct piece *piece = &sorting->pieces.items[i];
            if (piece->is_cut == cut && piece->weight >= (cut ? 1 : LEAST_KERNELS))
                sort_piece(sorting, i);
        }
    }
    size_t main = find_main(sorting);
    if (main != NO_SORT)
        choose_models(sorting, main, series);
    if (ok && series->count > 1 && (ok = (series->of_work = malloc(works->count)) != NULL)) {
        give_out_pieces(sorting);
        for (size_t i = 0; i < works->count; i++)
            series->of_work[i] =
                sorting->pieces.items[piece_of[sorting->launches->of_work.items[i]]].sort;
    }
    free(piece_of);
    return ok;
}

bool series_find(struct series *series, const struct workload *load, const struct work_list *works,
                 struct launches *launches)
{
    *series = (struct series){.count = 1};
    struct sorting sorting = {.load = load, .launches = launches};
    bool ok = launches_list(launches, load, works) && cut_pieces(&sorting) &&
              (sorting.pieces.count < 2UL * LEAST_TURNS || divide_works(&sorting, works, series));
    free(sorting.pieces.items);
    free(sorting.kernels);
    free(sorting.names);
    return ok;
}
