/* Which change was made is read from how the two programs are built, and never from the speed-up:
 * choosing the prediction that fits would prove nothing. */
#include "model/analysis/diff/outcome.h"

#include <math.h>
#include <string.h>

/* The models of one file that are compared. */
struct model_lineage {
    const struct profile_model *items[PROFILE_MOST_MODELS];
    size_t count;
};

struct mending {
    const struct profile *after;
    struct model_lineage old, new;
};

static size_t processes_of(const struct model_lineage *models)
{
    size_t count = 0;
    for (size_t i = 0; i < models->count; i++) {
        size_t first = 0;
        while (models->items[first]->footprint.process != models->items[i]->footprint.process)
            first++;
        count += first == i;
    }
    return count;
}

static size_t processes_under_mps(const struct model_lineage *models)
{
    size_t count = 0;
    for (size_t i = 0; i < models->count; i++)
        count += models->items[i]->footprint.mps;
    return count > 0 ? processes_of(models) : 0;
}

static bool launches_with(const struct profile_model *model, uint32_t thread)
{
    for (size_t i = 0; i < model->footprint.threads.count; i++)
        if (model->footprint.threads.items[i] == thread)
            return true;
    return false;
}

static size_t threads_of(const struct model_lineage *models)
{
    size_t count = 0;
    for (size_t i = 0; i < models->count; i++) {
        for (size_t t = 0; t < models->items[i]->footprint.threads.count; t++) {
            size_t first = 0;
            while (
                !launches_with(models->items[first], models->items[i]->footprint.threads.items[t]))
                first++;
            count += first == i;
        }
    }
    return count;
}

static bool has_more_processes(const struct mending *mending)
{
    return processes_of(&mending->new) > processes_of(&mending->old);
}

static bool has_fewer_processes(const struct mending *mending)
{
    return processes_of(&mending->new) < processes_of(&mending->old);
}

static bool took_up_mps(const struct mending *mending)
{
    return processes_under_mps(&mending->old) == 0 && processes_under_mps(&mending->new) > 1;
}

/* No threads are seen where calls were not recorded. */
static bool has_more_threads(const struct mending *mending)
{
    size_t before = threads_of(&mending->old);
    return !has_more_processes(mending) && before > 0 && threads_of(&mending->new) > before;
}

static bool took_up_graphs(const struct mending *mending)
{
    for (size_t i = 0; i < mending->old.count; i++)
        if (!mending->old.items[i]->footprint.graphs && mending->new.items[i]->footprint.graphs)
            return true;
    return false;
}

static bool took_up_pinned_copies(const struct mending *mending)
{
    for (size_t i = 0; i < mending->old.count; i++)
        if (mending->old.items[i]->footprint.pageable_copies &&
            !mending->new.items[i]->footprint.pageable_copies &&
            mending->new.items[i]->footprint.pinned_copies)
            return true;
    return false;
}

/* How much of what was done a change accounts for. */
enum credit {
    CREDIT_PLAIN = 4,
    CREDIT_INCLUDES = 5,   /* to launch together is also to give each model a stream */
    CREDIT_REARRANGES = 6, /* it ends the need for the plain ones as well */
};

/* A change with no row here, or nothing that `shows` it, was made if it no longer applies. */
static const struct change_sign {
    const char *id;
    bool (*shows)(const struct mending *mending);
    enum credit credit;
} signs[] = {
    {"processes", has_more_processes, CREDIT_REARRANGES},
    {"one-process", has_fewer_processes, CREDIT_REARRANGES},
    {"mps", took_up_mps, CREDIT_REARRANGES},
    {"threads", has_more_threads, CREDIT_REARRANGES},
    {"launch-together", NULL, CREDIT_INCLUDES},
    {"cuda-graphs", took_up_graphs, CREDIT_PLAIN},
    {"pinned-copies", took_up_pinned_copies, CREDIT_PLAIN},
};

/* An id is one part, or several with '+' between. These take a part by where it begins. */
static const char *next_part(const char *part)
{
    const char *plus = strchr(part, '+');
    return plus ? plus + 1 : NULL;
}

static bool has_part(const char *id, const char *part)
{
    size_t length = strcspn(part, "+");
    for (; id; id = next_part(id))
        if (strcspn(id, "+") == length && strncmp(id, part, length) == 0)
            return true;
    return false;
}

static const struct change_sign *sign_of(const char *part)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (has_part(signs[i].id, part))
            return &signs[i];
    return NULL;
}

static bool was_made(const struct mending *mending, const char *part)
{
    const struct change_sign *sign = sign_of(part);
    if (sign && sign->shows)
        return sign->shows(mending);
    const struct profile_model *model = mending->new.items[0];
    for (size_t i = 0; i < mending->after->changes.count; i++)
        if (mending->after->changes.items[i].gpu == model->gpu &&
            has_part(mending->after->changes.items[i].id, part))
            return false;
    return model->predicted;
}

/* How much of what was done the change accounts for; 0 unless all of it was made. */
static size_t credit_of(const struct mending *mending, const char *id)
{
    size_t credit = 0;
    for (const char *part = id; part; part = next_part(part)) {
        if (!was_made(mending, part))
            return 0;
        credit += sign_of(part) ? sign_of(part)->credit : CREDIT_PLAIN;
    }
    return credit;
}

static void choose_change(struct outcome *outcome, const struct profile *before,
                          const struct mending *mending)
{
    size_t most = 0;
    for (size_t i = 0; i < before->changes.count; i++) {
        const struct profile_change *change = &before->changes.items[i];
        if (change->gpu != outcome->gpu)
            continue;
        size_t credit = credit_of(mending, change->id);
        if (!outcome->change || credit > most) {
            outcome->change = change;
            most = credit;
        }
    }
    outcome->made = most > 0;
    for (size_t i = 0; outcome->made && i < COUNT_OF(signs); i++)
        outcome->mixed |= signs[i].shows && signs[i].shows(mending) &&
                          !has_part(outcome->change->id, signs[i].id);
}

/* A model that has come or gone changes the others' rates, so no prediction would be for this. */
static bool gather(struct mending *mending, const struct profile *before,
                   const struct matching *matching, int32_t gpu)
{
    const struct profile *after = mending->after;
    bool matched[PROFILE_MOST_MODELS] = {false};
    for (size_t i = 0; i < before->models.count; i++) {
        const struct profile_model *old = &before->models.items[i];
        uint32_t partner = matching->partners[i];
        if (partner != NO_ID)
            matched[partner] = true;
        if (old->gpu != gpu || old->footprint.rate_hz <= 0)
            continue;
        if (partner == NO_ID || after->models.items[partner].footprint.rate_hz <= 0)
            return false;
        mending->old.items[mending->old.count++] = old;
        mending->new.items[mending->new.count++] = &after->models.items[partner];
    }
    for (size_t i = 0; mending->new.count > 0 && i < after->models.count; i++)
        if (!matched[i] && after->models.items[i].footprint.rate_hz > 0 &&
            after->models.items[i].gpu == mending->new.items[0]->gpu)
            return false;
    return mending->old.count > 0 && !before->has_more_models && !after->has_more_models;
}

bool outcome_find(struct outcome *outcome, const struct profile *before,
                  const struct profile *after, const struct matching *matching, int32_t gpu)
{
    struct mending mending = {.after = after};
    if (!gather(&mending, before, matching, gpu))
        return false;
    double traced = 0, untraced = 0, count = (double)mending.old.count;
    bool corrected = true;
    for (size_t i = 0; i < mending.old.count; i++) {
        const struct profile_model *old = mending.old.items[i], *new = mending.new.items[i];
        corrected &= old->entry.untraced_hz > 0 && new->entry.untraced_hz > 0;
        traced += log(new->footprint.rate_hz / old->footprint.rate_hz);
        untraced += corrected ? log(new->entry.untraced_hz / old->entry.untraced_hz) : 0;
    }
    *outcome = (struct outcome){
        gpu,  exp(traced / count), corrected ? exp(untraced / count) : UNMEASURED, NULL, false,
        false};
    choose_change(outcome, before, &mending);
    return true;
}

double outcome_speedup(const struct outcome *outcome)
{
    return outcome->untraced_speedup < 0 ? outcome->traced_speedup : outcome->untraced_speedup;
}

int outcome_miss(const struct outcome *outcome)
{
    double speedup = outcome_speedup(outcome);
    return (speedup > outcome->change->high) - (speedup < outcome->change->low);
}
