/* Waits and graph launches cut the launches into pieces. Long pieces are different models if most
 * of their kernels differ, or if they differ in shape and strictly take turns. Others are layers,
 * tokens or another batch size. A short piece prepares the next long one or finishes the last.
 * Where call sites are recorded, pieces that are alike can still differ in their places. */
#include "model/analysis/models/series.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/models/seams.h"

enum {
    /* A long piece has this part of the kernels and of the time of the largest. With twice a
     * network's kernels it is long at any size. */
    SHORT_DIVISOR = 8,
    /* With very few kernels, only a function that has this part of them is a model. */
    FEW_KERNELS_DIVISOR = 3,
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
    struct pieces pieces; /* `from` and `to` are positions in `kernels` */
    uint32_t *kernels;    /* labels, piece by piece; then their numbers in `ids` */
    uint32_t *names;      /* by those numbers: the first with the same kernel */
    uint32_t *counts;     /* by those numbers; all zeros between uses */
    uint32_t *users;      /* by those numbers: a bit for each sort that has the kernel */
    uint32_t kinds;
    struct sort sorts[MOST_SORTS];
    size_t sort_count;
    bool only_engines;
};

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
    if (size < ALIKE * whole ||
        (piece->place != example->place && (piece->place || !piece->is_cut)))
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

static bool reads_a_number(const struct sorting *sorting, const struct piece *piece)
{
    return sorting->launches->items[piece->end - 1].copies_a_number;
}

/* Postprocessing has many small kernels too, but it waits to read a count and go on. That says
 * nothing among calls that each do a whole job, and all end so. */
static bool is_long(const struct sorting *sorting, const struct piece *piece,
                    const struct piece *main)
{
    bool is_large = piece->weight * SHORT_DIVISOR >= main->weight &&
                    piece->busy_ns * SHORT_DIVISOR >= main->busy_ns;
    if (reads_a_number(sorting, piece) &&
        !(piece->stands_alone && main->stands_alone && reads_a_number(sorting, main)))
        return piece == main || (is_large && piece->weight >= NETWORK_KERNELS);
    if (piece->weight < LEAST_KERNELS && !piece->is_one_call)
        return is_large && piece->weight * FEW_KERNELS_DIVISOR > main->weight;
    return is_large ||
           piece->weight >= (piece->place && piece->is_one_call ? 1 : 2) * NETWORK_KERNELS;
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

static bool are_apart(const struct sorting *sorting, size_t a, size_t b, bool is_steady)
{
    const struct piece *one = sorting->sorts[a].example, *other = sorting->sorts[b].example;
    bool by_place = one->place && other->place && one->place != other->place;
    if (sorting->only_engines)
        return by_place && one->is_one_call && other->is_one_call && !one->is_graph &&
               !other->is_graph;
    if (by_place && ((one->stands_alone && other->stands_alone) || take_turns(sorting, a, b)))
        return true;
    return one->weight >= LEAST_KERNELS && other->weight >= LEAST_KERNELS &&
           (differ_in_kernels(sorting, a, b) || (is_steady && take_turns(sorting, a, b)));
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
        while (model < model_count && are_apart(sorting, own, models[model], is_steady))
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

/* Fills in the series if it finds more models than that has. */
static bool divide_works(struct sorting *sorting, const struct work_list *works,
                         const uint32_t *piece_of, struct series *series)
{
    struct series found = {.count = 1};
    sorting->sort_count = 0;
    memset(sorting->users, 0, sorting->kinds * sizeof *sorting->users);
    for (size_t i = 0; i < sorting->pieces.count; i++)
        sorting->pieces.items[i].sort = NO_SORT;
    /* From the end, so that start-up does not use up the sorts. */
    for (int cut = 0; cut < 2; cut++) {
        for (uint32_t i = (uint32_t)sorting->pieces.count; i-- > 0;) {
            const struct piece *piece = &sorting->pieces.items[i];
            if (piece->is_cut == cut && piece->weight >= (cut || piece->place ? 1 : LEAST_KERNELS))
                sort_piece(sorting, i);
        }
    }
    size_t main = find_main(sorting);
    if (main != NO_SORT)
        choose_models(sorting, main, &found);
    if (found.count <= series->count)
        return true;
    found.of_work = series->of_work ? series->of_work : malloc(works->count);
    *series = found;
    give_out_pieces(sorting);
    for (size_t i = 0; found.of_work && i < works->count; i++)
        found.of_work[i] =
            sorting->pieces.items[piece_of[sorting->launches->of_work.items[i]]].sort;
    return found.of_work != NULL;
}

/* Places only add to what the kernels show, since any stack can be missing. */
static bool divide_pieces(struct sorting *sorting, const struct work_list *works,
                          struct series *series)
{
    uint32_t *piece_of = malloc((sorting->launches->count + 1) * sizeof *piece_of);
    bool has_places = false;
    if (piece_of)
        place_launches(sorting, piece_of);
    bool ok = piece_of && list_kernels(sorting, works, piece_of) &&
              divide_works(sorting, works, piece_of, series) &&
              (trace_frame_count(sorting->load->trace) == 0 ||
               pieces_place(&sorting->pieces, sorting->load, sorting->launches, &has_places)) &&
              (!has_places || divide_works(sorting, works, piece_of, series));
    free(piece_of);
    return ok;
}

bool series_find(struct series *series, const struct workload *load, const struct work_list *works,
                 bool only_engines, struct launches *launches)
{
    *series = (struct series){.count = 1};
    struct sorting sorting = {.load = load, .launches = launches, .only_engines = only_engines};
    bool ok = launches_list(launches, load, works) && pieces_cut(&sorting.pieces, load, launches) &&
              (trace_frame_count(load->trace) == 0 ||
               seams_cut(&sorting.pieces, load->trace, launches)) &&
              (sorting.pieces.count < 2UL * LEAST_TURNS || divide_pieces(&sorting, works, series));
    free(sorting.pieces.items);
    free(sorting.kernels);
    free(sorting.names);
    return ok;
}
