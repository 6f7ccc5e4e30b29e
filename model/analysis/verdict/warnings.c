/* One function a warning. Their ids are promises, listed in docs/report.md. */
#include "model/analysis/verdict/warnings.h"

#include <math.h>
#include <string.h>

#include "model/analysis/hardware/saturation.h"
#include "model/analysis/summary/board.h"
#include "model/analysis/verdict/hardware_words.h"
#include "model/analysis/verdict/holds.h"
#include "model/base/units.h"
#include "model/trace/coverage.h"

#define STRETCHED 1.3
#define PART_TIME 0.75
/* Residency shows who did not use the GPU only if it names the holder for this share of the time.
 */
#define ACCOUNTED 0.9
#define UNTRACED_USER "untraced-gpu-user"

enum {
    THIN_KERNELS = 10,
    THIN_FRAMES = 4,
};

const char *warnings_add(struct warning_list warnings, const char *id, uint32_t process,
                         const char *text)
{
    struct warning warning = {texts_format(warnings.texts, "%s", id),
                              texts_format(warnings.texts, "%s", text), process};
    warnings.texts->failed |= !ARRAY_PUSH(warnings.analysis->warnings, warning);
    return warning.text;
}

static const char *ours_only(const struct trace *trace, const char *advice)
{
    return trace->origin == ORIGIN_DSTOP ? advice : "";
}

/* The recorder knows only who has the GPU open. Gives whether residency has a better answer. */
static bool warn_of_holders(struct warning_list warnings, const struct trace *trace)
{
    const struct slicing *slicing = &warnings.analysis->slicing;
    bool any_traced = false;
    for (uint32_t id = 0; id < trace->processes.count; id++)
        any_traced |= coverage_recorded(trace, id, SOURCE_KERNELS);
    const char *holders = any_traced ? hardware_words_holders(slicing, true, warnings.texts) : NULL;
    if (holders)
        warnings_add(
            warnings, UNTRACED_USER, NO_ID,
            texts_format(warnings.texts,
                         "GPU 0 was also held by %s, not traced. A holder may be idle, but "
                         "any work in its turns delays these kernels. Record with --all to "
                         "see it",
                         holders));
    /* The recorder's note may be of another GPU. */
    return trace->gpus.count <= 1 &&
           (holders || (slicing->untraced_share == 0 &&
                        (1 - slicing->unknown_share) * (double)slicing->known_ns >
                            ACCOUNTED * (double)span_length_ns(warnings.analysis->span)));
}

void warnings_of_trace(struct warning_list warnings, const struct trace *trace)
{
    const struct analysis *analysis = warnings.analysis;
    if (analysis->lost > 0)
        warnings_add(
            warnings, "lost", NO_ID,
            texts_format(warnings.texts,
                         "%llu records were lost. The counts are too low, and time in which "
                         "kernels were lost is not judged.%s",
                         (unsigned long long)analysis->lost,
                         ours_only(trace, " Record with --light, or for less long.")));
    bool measured = warn_of_holders(warnings, trace);
    for (size_t i = 0; i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        if (note->level != NOTE_INFO &&
            !(measured && strcmp(trace_text(trace, note->id), UNTRACED_USER) == 0))
            warnings_add(warnings, trace_text(trace, note->id), note->process,
                         trace_text(trace, note->text));
    }
    struct board_warning board[BOARD_WARNINGS_MOST];
    size_t count = board_warnings(trace, analysis->span, board);
    for (size_t i = 0; i < count; i++)
        warnings_add(warnings, board[i].id, NO_ID, board[i].text);
}

struct review {
    struct warning_list warnings;
    struct texts *texts;
    const struct workload *load;
    const struct sharing *sharing;
    const struct gpu_result *result;
};

static void warn(const struct review *review, const char *id, const char *text)
{
    const struct trace *trace = review->load->trace;
    if (trace->gpus.count > 1)
        text = texts_format(review->texts, "GPU %d: %s", trace->gpus.items[review->load->gpu].id,
                            text);
    warnings_add(review->warnings, id, NO_ID, text);
}

static void review_launch_bound(const struct review *review)
{
    const struct gpu_result *result = review->result;
    double launching_ns = (double)result->use.idle_ns[IDLE_LAUNCHING];
    double share =
        launching_ns / (launching_ns + result->use.busy_share * (double)result->judged_ns);
    if (!(share >= 0.25) || result->kernels < 10 * THIN_KERNELS)
        return;

    warn(review, "launch-bound",
         texts_format(
             review->texts,
             "The GPU waits for launches for %.0f%% of its working time. Tracing slows each "
             "launch, so it may have changed this picture: untraced, the gaps are shorter.%s",
             100 * share,
             ours_only(review->load->trace, " Record with --light to disturb it less.")));
}

static void review_records(const struct review *review)
{
    const struct workload *load = review->load;
    size_t launched = 0, unlaunched = 0;
    for (size_t i = 0; i < load->works.count; i++) {
        const struct work *work = &load->works.items[i];
        launched += work_is_launched(work);
        unlaunched += work_is_launched(work) && work->thread == NO_ID;
    }
    if (unlaunched * 2 > launched)
        warn(review, "no-launches",
             texts_format(
                 review->texts,
                 "The calls that launched most of the work were not recorded. That work is grouped "
                 "by stream alone, so a helper stream may pass for a model and a shared stream for "
                 "one model, and causes on the host cannot be seen.%s",
                 ours_only(review->load->trace, " Record without --light and --no-calls.")));
    else if (load->trace->origin == ORIGIN_XLA && review->result->causes.count > 0)
        warn(review, "no-waits",
             "This profiler does not record what the host waits for, so a wait for the GPU can "
             "pass for work on the host, and be missing from the causes. dstop record has them.");
    /* Without calls, nothing tells one graph from another. nsys records graphs whole unasked. */
    if (review->result->graphs > 0 &&
        (review->result->models.count > 1 || unlaunched * 2 > launched ||
         load->trace->origin != ORIGIN_DSTOP))
        warn(review, "whole-graphs",
             texts_format(
                 review->texts,
                 "CUDA graphs were recorded whole, without their kernels. Two graphs can overlap "
                 "while their kernels take turns, and a frame of several graphs can count as "
                 "several frames. Record %s.",
                 load->trace->origin == ORIGIN_DSTOP
                     ? "without --light"
                     : "with nsys --cuda-graph-trace=node, or dstop"));
}

static void review_stretch(const struct review *review)
{
    const struct gpu_result *result = review->result;
    const struct pair *pair = result->pairs.items;
    const double *stretch = review->sharing->stretch;
    uint32_t worse = stretch[pair->b] > stretch[pair->a] ? pair->b : pair->a;
    if ((pair->verdict == VERDICT_PARALLEL || pair->verdict == VERDICT_PARTLY_PARALLEL) &&
        stretch[worse] >= STRETCHED)
        warn(review, "stretched",
             texts_format(review->texts,
                          "The kernels of %s take %.1f times as long beside %s as alone. They "
                          "share %s, so the gain is less than the overlap.",
                          result->models.items[worse].name, stretch[worse],
                          result->models.items[pair->a + pair->b - worse].name,
                          result->counters.bound == BOUND_MEMORY ? "memory bandwidth"
                                                                 : "SMs or memory bandwidth"));
}

/* Two causes rest on timing alone, which a few frames can show by chance. */
static void review_amount(const struct review *review)
{
    const struct gpu_result *result = review->result;
    const struct model *lesser = &result->models.items[1];
    enum cause_id first = result->causes.count ? result->causes.items[0].id : CAUSES;
    bool few_kernels = lesser->kernels < THIN_KERNELS;
    uint64_t count = few_kernels ? lesser->kernels : lesser->frames;
    if (few_kernels ||
        (count < THIN_FRAMES && (first == CAUSE_STARVED || first == CAUSE_HOST_SERIAL)))
        warn(review, "thin-evidence",
             texts_format(review->texts,
                          "%s %s only %llu %s%s here, which is little to judge by. Take a longer "
                          "time.",
                          lesser->name, few_kernels ? "ran" : "had", (unsigned long long)count,
                          few_kernels ? "kernel" : "whole frame", count == 1 ? "" : "s"));
}

/* A rate is of the time in which its model ran. Another tool's file also holds the start-up. */
static void review_presence(const struct review *review)
{
    const struct model *models = review->result->models.items;
    double all_s = review->load->trace->origin == ORIGIN_DSTOP
                       ? (double)review->result->judged_ns / SECOND_NS
                       : 0;
    for (size_t m = 0; m < review->result->models.count; m++)
        all_s = fmax(all_s, (double)models[m].frames / models[m].rate_hz);
    for (size_t m = 0; m < review->result->models.count; m++) {
        /* The window's edges cut a frame each, and hide the start of the next. */
        double share = (double)(models[m].frames + 3) / models[m].rate_hz / all_s;
        if (models[m].rate_hz > 0 && share < PART_TIME) {
            warn(review, "part-time",
                 texts_format(review->texts,
                              "%s made frames for only about %.0f%% of this time, and its rate is "
                              "of that part.",
                              models[m].name, 100 * share));
            return;
        }
    }
}

static void review_pairs(const struct review *review)
{
    const struct gpu_result *result = review->result;
    review_amount(review);
    if (result->models.count > HOLDS_MOST_MODELS)
        warn(review, "many-models",
             texts_format(
                 review->texts,
                 "Of %zu models, only the %d busiest are paired. Choose others with --model.",
                 result->models.count, HOLDS_MOST_MODELS));
    if (result->verdict == VERDICT_UNKNOWN)
        warn(review, "too-little", result->sentence);
    review_stretch(review);
}

void warnings_of_gpu(struct warning_list warnings, const struct workload *load,
                     const struct judged *judged, const struct sharing *sharing,
                     const struct gpu_result *result, int64_t stalled_ns)
{
    struct review review = {warnings, warnings.texts, load, sharing, result};
    review_records(&review);
    review_launch_bound(&review);
    review_presence(&review);
    if (result->pairs.count > 0)
        review_pairs(&review);
    if (stalled_ns > result->judged_ns / 10)
        warn(&review, "untraced-work",
             texts_format(warnings.texts,
                          "For %.0f%% of the time, kernels were ready and the GPU ran nothing that "
                          "was traced. Another process, a display or a host callback is likely "
                          "holding it, and stretches long kernels too. Record with --all.",
                          100 * (double)stalled_ns / (double)result->judged_ns));
    if (result->counters.outside >= SATURATION_OUTSIDE)
        warn(&review, "untraced-activity",
             texts_format(
                 warnings.texts,
                 "The SMs were %.0f%% active, and %.0f points of that came while no recorded "
                 "work ran. The counters count every process, so no model or kernel gets "
                 "figures from them. Record with --all.",
                 100 * result->counters.mean.of[COUNTER_SM_ACTIVE],
                 100 * result->counters.outside));
    if (judged->sampled)
        warn(&review, "sampled",
             texts_format(warnings.texts,
                          "There is so much work that the verdict and the use of the GPU come from "
                          "%s, in evenly spread stretches. The kernel figures are of the whole.",
                          units_time(result->judged_ns).text));
}
