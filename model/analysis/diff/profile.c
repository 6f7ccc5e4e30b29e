/* Runs the analysis and the stages over the whole, and over each piece. The time is that in which a
 * GPU was judged, so that a program's start-up does not thin out its rates. */
#include "model/analysis/diff/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/stages/stages.h"
#include "model/analysis/work/spans.h"
#include "model/trace/coverage.h"

/* A key is the subject's digit and then the name. The caller frees it. */
static char *key_of(enum subject subject, const char *name)
{
    char *key;
    return asprintf(&key, "%d%s", subject, name) < 0 ? NULL : key;
}

const struct profile_entry *profile_find(const struct profile *profile, enum subject subject,
                                         const char *name)
{
    char *key = key_of(subject, name);
    uint32_t id = key ? intern_find(profile->keys, key, strlen(key)) : NO_ID;
    free(key);
    return id < profile->entries.count ? &profile->entries.items[id] : NULL;
}

static struct profile_entry *entry_for(struct profile *profile, enum subject subject,
                                       const char *name)
{
    char *key = key_of(subject, name);
    uint32_t id = key ? intern_add(profile->keys, key, strlen(key)) : NO_ID;
    free(key);
    if (id == NO_ID)
        return NULL;
    struct profile_entry entry = {.subject = subject,
                                  .name = (const char *)intern_key(profile->keys, id) + 1,
                                  .cause = CAUSES};
    for (size_t piece = 0; piece <= PROFILE_WHOLE; piece++)
        entry.readings[piece].parallel_share = UNMEASURED;
    return id < profile->entries.count || ARRAY_PUSH(profile->entries, entry)
               ? &profile->entries.items[id]
               : NULL;
}

static bool add_gpu(struct profile *profile, const struct trace *trace,
                    const struct gpu_result *gpu, size_t piece)
{
    char id[16];
    snprintf(id, sizeof id, "%d", trace->gpus.items[gpu->gpu].id);
    struct profile_entry *entry = entry_for(profile, SUBJECT_GPU, id);
    if (!entry)
        return false;
    double judged_ns = (double)gpu->judged_ns;
    entry->readings[piece] =
        (struct reading){judged_ns, gpu->use.busy_share * judged_ns, 0, gpu->parallel_share};
    if (piece == PROFILE_WHOLE) {
        entry->verdict = gpu->verdict;
        entry->cause = gpu->causes.count ? gpu->causes.items[0].id : CAUSES;
        entry->cause_share = gpu->causes.count ? gpu->causes.items[0].share : 0;
    }
    for (size_t i = 0; i < gpu->use.kernels.count; i++) {
        const struct kernel_figures *kernel = &gpu->use.kernels.items[i];
        if (!(entry = entry_for(profile, SUBJECT_KERNEL, trace_text(trace, kernel->name))))
            return false;
        /* What was judged stands for the whole piece. */
        double scale = profile->seconds[piece] * 1e9 / judged_ns;
        entry->readings[piece].count += scale * (double)kernel->count;
        entry->readings[piece].time_ns += scale * (double)kernel->sum_ns;
    }
    return true;
}

static struct span piece_of(struct span whole, size_t piece)
{
    int64_t step_ns = span_length_ns(whole) / PROFILE_PIECES;
    int64_t from_ns = whole.from_ns + (int64_t)piece * step_ns;
    return piece == PROFILE_WHOLE ? whole : (struct span){from_ns, from_ns + step_ns};
}

/* A piece may hold too few frames for a rate of its own, so the frames are shared out among the
 * pieces as the work is. */
static bool add_model(struct profile *profile, const struct trace *trace,
                      const struct gpu_result *gpu, size_t index, struct span whole)
{
    const struct model *model = &gpu->models.items[index];
    struct profile_model kept = {
        .entry = {SUBJECT_MODEL, texts_format(&profile->texts, "%s", model->name),
                  .untraced_hz = gpu->untraced_hz ? gpu->untraced_hz[index] : UNMEASURED,
                  .cause = CAUSES},
        .gpu = trace->gpus.items[gpu->gpu].id,
        .predicted = gpu->gain >= 0 || gpu->changes.count > 0};
    double frames = model->rate_hz * profile->seconds[PROFILE_WHOLE];
    double work = (double)footprint_work_begun(trace, model, whole);
    for (size_t piece = 0; piece <= PROFILE_WHOLE; piece++)
        kept.entry.readings[piece].count =
            model->rate_hz < 0 || work == 0
                ? UNMEASURED
                : frames * (double)footprint_work_begun(trace, model, piece_of(whole, piece)) /
                      work;
    kept.entry.readings[PROFILE_WHOLE].time_ns = (double)model->busy_ns;
    if (footprint_take(&kept.footprint, trace, model, gpu->judged) &&
        ARRAY_PUSH(profile->models, kept))
        return true;
    footprint_release(&kept.footprint);
    return false;
}

static bool add_models(struct profile *profile, const struct trace *trace,
                       const struct gpu_result *gpu, struct span whole)
{
    for (size_t i = 0; i < gpu->models.count; i++) {
        profile->has_more_models |= profile->models.count == PROFILE_MOST_MODELS;
        if (!profile->has_more_models && !add_model(profile, trace, gpu, i, whole))
            return false;
    }
    for (size_t i = 0; i < gpu->changes.count; i++) {
        const struct change *change = &gpu->changes.items[i];
        struct profile_change kept = {trace->gpus.items[gpu->gpu].id,
                                      texts_format(&profile->texts, "%s", change->id),
                                      texts_format(&profile->texts, "%s", change->brief),
                                      change->speedup,
                                      change->low,
                                      change->high};
        if (!ARRAY_PUSH(profile->changes, kept))
            return false;
    }
    return !profile->texts.failed;
}

static bool add_stages(struct profile *profile, const struct trace *trace, struct span span,
                       size_t piece)
{
    struct stages stages;
    bool ok = stages_find(trace, span, NULL, &stages);
    for (size_t i = 0; ok && i < stages.count; i++) {
        const struct stage *stage = &stages.items[i];
        struct profile_entry *entry = entry_for(profile, SUBJECT_STAGE, stage->name);
        if (!(ok = entry != NULL))
            break;
        /* An element's length holds those of all the elements after it. */
        struct reading *reading = &entry->readings[piece];
        reading->count += (double)stage->count;
        reading->time_ns +=
            (double)max_ns(0, stage->kind == STAGE_RANGE ? stage->wall_ns : stage->self_ns);
        reading->gpu_ns += (double)max_ns(0, stage->gpu_ns);
    }
    stages_release(&stages);
    return ok;
}

/* Narrows options->span to the time that was judged. */
static bool add_piece(struct profile *profile, const struct trace *trace,
                      struct analysis_options *options, size_t piece, struct error *error)
{
    struct analysis *analysis = analysis_open(trace, *options, error);
    if (!analysis)
        return false;
    options->span = analysis->span;
    if (piece == PROFILE_WHOLE) {
        struct span judged = SPAN_NONE;
        for (size_t i = 0; i < analysis->gpus.count; i++)
            if (analysis->gpus.items[i].judged_ns > 0)
                judged = span_hull(judged, analysis->gpus.items[i].judged);
        options->span = span_length_ns(judged) > 0 ? judged : options->span;
        profile->complete = analysis->complete;
        profile->sees_gpus = analysis->gpus.count > 0;
        for (uint32_t id = 0; id < trace->processes.count; id++)
            profile->sees_gpus |= coverage_recorded(trace, id, SOURCE_KERNELS);
    }
    profile->seconds[piece] = (double)span_length_ns(options->span) / 1e9;
    bool ok = add_stages(profile, trace, options->span, piece);
    for (size_t i = 0; ok && i < analysis->gpus.count; i++)
        ok = add_gpu(profile, trace, &analysis->gpus.items[i], piece) &&
             (piece != PROFILE_WHOLE ||
              add_models(profile, trace, &analysis->gpus.items[i], options->span));
    analysis_close(analysis);
    return ok;
}

struct profile *profile_open(const struct trace *trace, struct analysis_options options,
                             struct error *error)
{
    struct profile *profile = calloc(1, sizeof *profile);
    bool ok = profile && (profile->keys = intern_open()) &&
              (profile->texts.table = intern_open()) &&
              add_piece(profile, trace, &options, PROFILE_WHOLE, error);
    struct span whole = options.span;
    for (size_t piece = 0; ok && piece < PROFILE_PIECES; piece++) {
        options.span = piece_of(whole, piece);
        ok = add_piece(profile, trace, &options, piece, error);
    }
    if (ok)
        return profile;
    profile_close(profile);
    error_set(error, "out of memory in comparing. Take less time with --from and --to");
    return NULL;
}

void profile_close(struct profile *profile)
{
    if (!profile)
        return;
    intern_close(profile->keys);
    intern_close(profile->texts.table);
    for (size_t i = 0; i < profile->models.count; i++)
        footprint_release(&profile->models.items[i].footprint);
    free(profile->models.items);
    free(profile->changes.items);
    free(profile->entries.items);
    free(profile);
}
