/* A figure's noise comes from how it scatters over the pieces of each window. Two runs differ by
 * more than one run does within itself, so a change must also pass a floor. */
#include "model/analysis/diff/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Standard errors: with eight pieces a side, chance passes this about once in a thousand. */
#define DEVIATIONS 4.0
/* What takes less of the time than this can neither come nor go. */
#define NOTICEABLE 0.01

enum {
    FEWEST_PIECES = 3,
    FEWEST_MISSED = 3,
};

static const struct {
    unsigned subjects;
    double relative_floor, absolute_floor;
} figures[FIGURES] = {
    [FIGURE_PARALLEL_SHARE] = {1U << SUBJECT_GPU, 0, 0.10},
    [FIGURE_BUSY_SHARE] = {1U << SUBJECT_GPU, 0, 0.05},
    [FIGURE_RATE] = {1U << SUBJECT_MODEL | 1U << SUBJECT_STAGE, 0.10, 0},
    [FIGURE_MEAN] = {1U << SUBJECT_STAGE | 1U << SUBJECT_KERNEL, 0.10, 1000},
    [FIGURE_PER_FRAME] = {1U << SUBJECT_KERNEL, 0.10, 1000},
};

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : UNMEASURED;
}

static double value_of(const struct diff *diff, enum side side, const struct profile_entry *entry,
                       enum figure figure, size_t piece)
{
    const struct reading *reading = &entry->readings[piece];
    const struct profile_entry *frames = diff->frames[side];
    switch (figure) {
    case FIGURE_PARALLEL_SHARE:
        return reading->parallel_share;
    case FIGURE_RATE:
        return ratio(reading->count, diff->profiles[side]->seconds[piece]);
    case FIGURE_PER_FRAME:
        return ratio(reading->time_ns, frames ? frames->readings[piece].count : 0);
    default:
        return ratio(reading->time_ns, reading->count);
    }
}

/* The variance of the mean of the pieces; negative when too few have the figure. */
static double variance_of(const struct diff *diff, enum side side,
                          const struct profile_entry *entry, enum figure figure)
{
    double count = 0, sum = 0, squares = 0;
    for (size_t piece = 0; piece < PROFILE_PIECES; piece++) {
        double value = value_of(diff, side, entry, figure, piece);
        if (value < 0)
            continue;
        count++;
        sum += value;
        squares += value * value;
    }
    return count < FEWEST_PIECES ? UNMEASURED
                                 : fmax(0, squares - sum * sum / count) / (count - 1) / count;
}

static struct comparison compare(const struct diff *diff, const struct diff_row *row,
                                 enum figure figure)
{
    struct comparison result = {figures[figure].subjects >> row->either->subject & 1,
                                {UNMEASURED, UNMEASURED},
                                UNMEASURED,
                                false};
    double variances[SIDES] = {UNMEASURED, UNMEASURED};
    for (enum side side = 0; result.applies && side < SIDES; side++) {
        if (!row->entries[side])
            continue;
        result.values[side] = value_of(diff, side, row->entries[side], figure, PROFILE_WHOLE);
        variances[side] = variance_of(diff, side, row->entries[side], figure);
    }
    double before = result.values[BEFORE], after = result.values[AFTER];
    if (before < 0 || after < 0 || variances[BEFORE] < 0 || variances[AFTER] < 0)
        return result;
    result.noise = DEVIATIONS * sqrt(variances[BEFORE] + variances[AFTER]);
    result.changed =
        fabs(after - before) > fmax(fmax(result.noise, figures[figure].absolute_floor),
                                    figures[figure].relative_floor * fmax(before, after));
    return result;
}

static bool goes_by_share(enum verdict verdict)
{
    return verdict == VERDICT_PARALLEL || verdict == VERDICT_PARTLY_PARALLEL;
}

/* A share that wavers about a threshold changes the verdict's name and nothing else. */
static void compare_verdicts(struct diff_row *row)
{
    const struct profile_entry *before = row->entries[BEFORE], *after = row->entries[AFTER];
    const struct comparison *share = &row->figures[FIGURE_PARALLEL_SHARE];
    bool wavers = (goes_by_share(before->verdict) || goes_by_share(after->verdict)) &&
                  share->values[BEFORE] >= 0 && share->values[AFTER] >= 0 &&
                  fabs(share->values[AFTER] - share->values[BEFORE]) <=
                      figures[FIGURE_PARALLEL_SHARE].absolute_floor;
    row->verdict_changed = before->verdict != after->verdict && !wavers;
    row->cause_changed =
        before->cause != after->cause &&
        (row->verdict_changed || fmin(before->cause_share, after->cause_share) > 0.6);
}

/* The share of the time that it takes. */
static double load_of(const struct diff *diff, enum side side, const struct profile_entry *entry)
{
    return fmax(0, ratio(entry->readings[PROFILE_WHOLE].time_ns,
                         diff->profiles[side]->seconds[PROFILE_WHOLE] * 1e9));
}

/* Whether the side that lacks the entry would have shown it, had it gone on at the other's rate. */
static bool is_missed(const struct diff *diff, enum side side, const struct profile_entry *entry)
{
    const struct profile *own = diff->profiles[side], *other = diff->profiles[!side];
    return (entry->subject == SUBJECT_STAGE || own->sees_gpus) &&
           entry->readings[PROFILE_WHOLE].count * own->seconds[PROFILE_WHOLE] >=
               FEWEST_MISSED * other->seconds[PROFILE_WHOLE];
}

/* `other` is the entry's counterpart on the other side, or NULL. */
static bool add_row(struct diff *diff, enum side side, const struct profile_entry *entry,
                    const struct profile_entry *other)
{
    const struct profile_entry *before = side == BEFORE ? entry : other,
                               *after = side == BEFORE ? other : entry;
    struct diff_row row = {{before, after}, entry, .changed = false};
    row.weight = fmax(load_of(diff, side, entry), other ? load_of(diff, !side, other) : 0);
    bool noticeable = row.weight >= NOTICEABLE;
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        row.figures[figure] = compare(diff, &row, figure);
        /* Of hundreds of tiny kernels and ranges, some always differ; a rate matters regardless. */
        row.figures[figure].changed &= noticeable || figure < FIGURE_MEAN;
        row.changed |= row.figures[figure].changed;
    }
    if (other && entry->subject == SUBJECT_GPU)
        compare_verdicts(&row);
    row.came_or_went = !other && is_missed(diff, !side, entry);
    row.changed |= row.verdict_changed || row.cause_changed || (noticeable && row.came_or_went);
    diff->changes += row.changed;
    return ARRAY_PUSH(diff->rows, row);
}

static bool add_models(struct diff *diff)
{
    const struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];
    struct matching matching = matching_find(before, after);
    bool matched[PROFILE_MOST_MODELS] = {false}, ok = true;
    for (size_t i = 0; ok && i < before->models.count; i++) {
        const struct profile_model *model = &before->models.items[i];
        uint32_t partner = matching.partners[i];
        if (partner != NO_ID)
            matched[partner] = true;
        ok = add_row(diff, BEFORE, &model->entry,
                     partner == NO_ID ? NULL : &after->models.items[partner].entry);
        struct outcome outcome;
        if (ok && (i == 0 || model[-1].gpu != model->gpu) &&
            outcome_find(&outcome, before, after, &matching, model->gpu))
            ok = ARRAY_PUSH(diff->outcomes, outcome);
    }
    for (size_t i = 0; ok && i < after->models.count; i++)
        ok = matched[i] || add_row(diff, AFTER, &after->models.items[i].entry, NULL);
    return ok;
}

/* On one GPU each, the two are the same GPU whatever their ids. */
static const struct profile_entry *counterpart(const struct profile *own,
                                               const struct profile *other,
                                               const struct profile_entry *entry)
{
    const struct profile_entry *only[SIDES] = {NULL, NULL};
    size_t gpus = 0;
    for (size_t side = 0; entry->subject == SUBJECT_GPU && side < SIDES; side++) {
        const struct profile *profile = side ? other : own;
        for (size_t i = 0; i < profile->entries.count; i++) {
            bool gpu = profile->entries.items[i].subject == SUBJECT_GPU;
            only[side] = gpu ? &profile->entries.items[i] : only[side];
            gpus += gpu;
        }
    }
    return gpus == SIDES && only[1] ? only[1] : profile_find(other, entry->subject, entry->name);
}

/* A frame is the stage that launches most GPU work; with no stages, the rarest kernel that recurs
 * throughout. Higher is better, and 0 will not do. */
static double fitness_as_frame(const struct profile_entry *entry)
{
    const struct reading *whole = &entry->readings[PROFILE_WHOLE];
    size_t pieces = 0;
    for (size_t piece = 0; piece < PROFILE_PIECES; piece++)
        pieces += entry->readings[piece].count > 0;
    if (pieces * 2 <= PROFILE_PIECES || whole->count < FEWEST_PIECES ||
        entry->subject == SUBJECT_GPU)
        return 0;
    return entry->subject == SUBJECT_KERNEL ? 1 / whole->count : whole->gpu_ns;
}

static void choose_frames(struct diff *diff)
{
    const struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];
    double best = 0;
    for (size_t i = 0; i < before->entries.count; i++) {
        const struct profile_entry *entry = &before->entries.items[i];
        const struct profile_entry *other =
            fitness_as_frame(entry) > best ? counterpart(before, after, entry) : NULL;
        if (!other || fitness_as_frame(other) == 0)
            continue;
        best = fitness_as_frame(entry);
        diff->frames[BEFORE] = entry;
        diff->frames[AFTER] = other;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    if (a->either->subject != b->either->subject)
        return a->either->subject < b->either->subject ? -1 : 1;
    if (a->either->subject != SUBJECT_GPU && a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return strverscmp(a->either->name, b->either->name);
}

bool diff_compare(struct diff *diff, const struct profile *before, const struct profile *after)
{
    *diff = (struct diff){.profiles = {before, after}};
    choose_frames(diff);
    bool ok = ARRAY_RESERVE(diff->rows, 1) && add_models(diff);
    for (size_t i = 0; ok && i < before->entries.count; i++)
        ok = add_row(diff, BEFORE, &before->entries.items[i],
                     counterpart(before, after, &before->entries.items[i]));
    for (size_t i = 0; ok && i < after->entries.count; i++)
        ok = counterpart(after, before, &after->entries.items[i]) ||
             add_row(diff, AFTER, &after->entries.items[i], NULL);
    if (ok)
        qsort(diff->rows.items, diff->rows.count, sizeof *diff->rows.items, compare_rows);
    return ok;
}

void diff_release(struct diff *diff)
{
    free(diff->rows.items);
    free(diff->outcomes.items);
}

const char *diff_side_name(enum side side)
{
    return side == BEFORE ? "before" : "after";
}

const char *diff_verdict_name(const struct profile_entry *entry)
{
    return entry ? analysis_verdict_name(entry->verdict) : NULL;
}

const char *diff_cause_name(const struct profile_entry *entry)
{
    return entry && entry->cause != CAUSES ? analysis_cause_name(entry->cause) : NULL;
}
