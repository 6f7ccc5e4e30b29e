/* Times that one model waited for another explain the lost overlap first, as far as they go. Only
 * the rest is put down to having nothing to run. A cause's fix is the best change that mends it. */
#include "model/analysis/verdict/causes.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/graph/sleeps.h"
#include "model/analysis/verdict/evidence.h"
#include "model/analysis/verdict/pairs.h"
#include "model/naming/frameworks.h"
#include "model/naming/sites.h"
#include "model/trace/correlation.h"

/* A smaller share is not worth a reader's time. */
#define SMALLEST_SHARE 0.02
/* What takes less of a model's time than this is not why it is slow. */
#define SLOWS 0.1

enum {
    MOST_RANGES = 32
};

/* The causes that no change mends. */
/* clang-format off */
static const char *const remedies[CAUSES][FRAMEWORK_NONE + 1] = {
    [CAUSE_GPU_FULL] = {
        [FRAMEWORK_NONE] = "While the GPU is full, running them together is no faster. Only less "
            "work shortens that part: FP16 or INT8, a smaller input, or a DLA for one model on a "
            "Jetson.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream these are nvinfer's network-mode, interval and "
            "enable-dla.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, see InferenceOp's enable_fp16.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, try model.half() or torch.autocast.",
        [FRAMEWORK_TENSORRT] = "With trtexec these are --fp16, --int8 and --useDLACore.",
    },
    [CAUSE_STARVED] = {
        [FRAMEWORK_NONE] = "If the frame rate is enough, no fix is needed. If not, speed up "
            "what the threads do between launches, or move it to a thread of its own: see the "
            "stages.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, check the sources' rate, nvstreammux's "
            "batched-push-timeout and the sink's sync.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, raise the DataLoader's num_workers.",
    },
};
/* clang-format on */

static const char *fix_of(const struct diagnosis *found, const struct gpu_result *result,
                          enum cause_id id, const struct hold *hold, struct texts *texts)
{
    struct setting setting = found->setting;
    if (remedies[id][FRAMEWORK_NONE])
        return changes_words(remedies[id], setting.framework, texts);
    for (const struct change *change = result->changes.items;
         change < result->changes.items + result->changes.count; change++) {
        if (change->mends >> id & 1)
            return change->outlook < OUTLOOK_NO_HELP
                       ? change->text
                       : texts_format(texts, "Mending this alone would not pay (%.2fx). %s",
                                      change->speedup, change->text);
    }
    /* With no prediction, the first that fits. */
    bool one_thread = hold->holder->thread == hold->held->thread;
    const struct change_kind *kind = change_kinds;
    while (!(kind->mends >> id & 1) || (kind->needs_mps && !setting.has_mps) ||
           kind->fits == (one_thread ? FITS_THREADS : FITS_ONE_THREAD) ||
           kind->fits == FITS_IF_SEEN)
        kind++;
    return changes_text(kind, setting, found->graph->load->trace,
                        culprits_find(found->graph, kind->edits, NO_ID), texts);
}

/* A thread with nothing to launch is shown by its innermost range, or else its wait. */
static void show_thread(const struct trace *trace, struct hold *hold)
{
    uint32_t thread = hold->held->thread;
    int64_t time_ns =
        max_ns(hold->span.from_ns, min_ns(hold->holder->start_ns, hold->span.to_ns - 1));
    struct placed around[MOST_RANGES];
    size_t count =
        correlation_around(trace, thread, (struct span){time_ns, time_ns + 1}, around, MOST_RANGES);
    while (count > 0 && frameworks_traits(trace, around[count - 1].slice.label) & RANGE_IN_TO_OUT)
        count--;
    uint32_t waits = trace->threads.items[thread].lanes[LANE_OS];
    const struct row *row = waits == NO_ID || trace->lanes.items[waits].rows.count == 0
                                ? NULL
                                : trace->lanes.items[waits].rows.items[0];
    size_t at = row ? row_open_from(row, time_ns) : 0;
    if (!trace_thread_row(trace, thread, LANE_STATE))
        hold->span.from_ns = time_ns;
    if (count > 0 && !sleeps_on_lock(trace, thread, time_ns)) {
        hold->slice = around[count - 1].slice;
        hold->lane = around[count - 1].lane;
    } else if (row && at < row_count(row) && row_slice(row, at).start_ns <= time_ns) {
        hold->slice = row_slice(row, at);
        hold->lane = waits;
    }
}

/* A call that shows a cause is its line. */
static uint32_t site_of(const struct graph *graph, enum cause_id id, const struct hold *hold)
{
    static const enum culprit culprits[CAUSES] = {[CAUSE_TIME_SLICING] = CULPRIT_LAUNCH,
                                                  [CAUSE_SHARED_STREAM] = CULPRIT_LAUNCH,
                                                  [CAUSE_DEFAULT_STREAM] = CULPRIT_DEFAULT_STREAM,
                                                  [CAUSE_EVENT_WAIT] = CULPRIT_EVENT_WAIT,
                                                  [CAUSE_HOST_SERIAL] = CULPRIT_HANDOFF,
                                                  [CAUSE_GPU_FULL] = CULPRIT_LAUNCH,
                                                  [CAUSE_LAUNCH_BOUND] = CULPRIT_LAUNCH,
                                                  [CAUSE_STARVED] = CULPRIT_HOST,
                                                  [CAUSE_GIL] = CULPRIT_GIL};
    const struct trace *trace = graph->load->trace;
    const struct label *shown = trace_label(trace, hold->slice.label);
    bool is_others = id == CAUSE_GPU_FULL ||
                     (id == CAUSE_LAUNCH_BOUND && hold->slice.start_ns != hold->held->start_ns);
    bool is_anyones = id == CAUSE_DEFAULT_STREAM || id == CAUSE_EVENT_WAIT;
    /* A launch that blocks is one of many, and seldom has a stack. */
    if (shown->kind == SLICE_CALL && hold->slice.arg == hold->holder->correlation &&
        hold->holder->computes)
        return culprits_find(graph, CULPRIT_LAUNCH, hold->other);
    if (shown->kind == SLICE_CALL)
        return sites_of(trace, shown->stack);
    return culprits_find(graph, culprits[id],
                         is_anyones  ? NO_ID
                         : is_others ? hold->other
                                     : hold->model);
}

static struct hold complete(const struct graph *graph, enum cause_id id, struct hold hold)
{
    if (!hold.holder) {
        hold.holder = holds_other_at(graph, hold.model, hold.span.to_ns - 1);
        hold.other = hold.other == NO_ID ? hold.holder->model : hold.other;
    }
    hold.site = site_of(graph, id, &hold);
    if ((id == CAUSE_STARVED || id == CAUSE_HOST_SERIAL) && hold.held->thread != NO_ID)
        show_thread(graph->load->trace, &hold);
    return hold;
}

/* The longest kernel of the middle of its run. */
static const struct work *typical_kernel(const struct graph *graph, uint32_t model)
{
    const struct work_list *works = &graph->lineup->items[model].works;
    const struct work *best = NULL;
    for (size_t at = works->count / 2; at < works->count && at < works->count / 2 + 256; at++) {
        const struct work *work = workload_at(graph->load, works, at);
        best =
            !best || (work->computes && work_length_ns(work) > work_length_ns(best)) ? work : best;
    }
    return best;
}

/* What slows a model without leaving a gap: the GIL, and kernels that stretch each other. */
static void add_sharing(struct diagnosis *found, const struct gpu_result *result, uint32_t model)
{
    const struct graph *graph = found->graph;
    const struct sharing *sharing = &found->forecast.sharing;
    const struct work *held = typical_kernel(graph, model);
    const struct work *holder = holds_other_at(graph, model, held->end_ns - 1);
    bool share = trace_streams_share(graph->load->trace, held->stream, holder->stream);
    /* Records of two contexts that overlap only seem to: one of them is waiting. */
    const struct model_work *models = graph->lineup->items;
    double crowding =
        share ? sharing->crowding[model]
              : (double)spans_common_ns(&models[model].busy, &models[holder->model].busy) /
                    (double)result->judged_ns;
    /* The replay assumes that Python holds the GIL, which the thread's states can disprove. */
    double waited = sharing->gil[model] < SLOWS ? -1 : sleeps_gil_share(graph->load, held->thread);
    double gil = waited >= 0 && waited < SMALLEST_SHARE ? 0 : sharing->gil[model];
    const struct {
        enum cause_id id;
        double share;
        const struct work *shown;
    } kinds[] = {{CAUSE_GIL, gil, held},
                 {share ? CAUSE_GPU_FULL : CAUSE_TIME_SLICING, crowding, holder}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct hold_tally *tally = &found->holds.causes[kinds[i].id];
        const struct work *shown = kinds[i].shown;
        double length_ns = kinds[i].share * (double)result->judged_ns;
        if (kinds[i].share < SLOWS)
            continue;
        tally->firm_ns += length_ns;
        if (!tally->typical.held || (kinds[i].id == CAUSE_GIL && !tally->typical.holder))
            tally->typical =
                (struct hold){held,
                              holder,
                              model,
                              holder->model,
                              {held->start_ns, held->start_ns + (int64_t)length_ns},
                              {shown->start_ns, shown->end_ns, shown->label, shown->correlation},
                              graph_stream(graph, shown)->lane,
                              true,
                              0};
    }
}

static int compare_causes(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share)
                                : (int)a->id - (int)b->id;
}

/* Gives false if there is nothing to explain: they overlap, and no model is slowed by a hold. */
static bool find_shares(const struct diagnosis *found, const struct gpu_result *result,
                        double shares[CAUSES + 1])
{
    const struct holds *holds = &found->holds;
    double firm_ns = 0, own_ns = holds->unseen_ns;
    bool slowed = false;
    for (size_t m = 0; m < result->models.count; m++)
        slowed |= pairs_is_slowed(&result->models.items[m]);
    for (enum cause_id id = 0; id < CAUSES; id++) {
        firm_ns += holds->causes[id].firm_ns;
        own_ns += holds->causes[id].own_ns;
    }
    if (found->lost_ns <= 0 && !(slowed && firm_ns >= SLOWS * (double)result->judged_ns))
        return false;
    double whole_ns = own_ns > 0 ? fmax(firm_ns + holds->unseen_ns, found->lost_ns) : firm_ns;
    double own = own_ns > 0 ? (1 - firm_ns / whole_ns) / own_ns : 0;
    for (enum cause_id id = 0; whole_ns > 0 && id < CAUSES; id++)
        shares[id] = holds->causes[id].firm_ns / whole_ns + holds->causes[id].own_ns * own;
    shares[CAUSES] = holds->unseen_ns * own;
    return true;
}

/* The one that the advised change mends, if that is among those that matter; else the largest. */
static enum cause_id leading_cause(const struct gpu_result *result)
{
    const struct change *best = result->changes.count ? result->changes.items : NULL;
    for (const struct cause *cause = result->causes.items;
         best && best->outlook < OUTLOOK_NO_HELP &&
         cause < result->causes.items + result->causes.count;
         cause++)
        if (best->mends >> cause->id & 1 && cause->share >= SLOWS)
            return cause->id;
    return result->causes.items[0].id;
}

bool causes_explain(struct diagnosis *found, struct texts *texts, struct gpu_result *result,
                    const char **reason)
{
    const struct workload *load = found->graph->load;
    double shares[CAUSES + 1] = {0};
    struct hold holds[CAUSES];
    *reason = NULL;
    for (uint32_t m = 0; m < result->models.count && m < HOLDS_MOST_MODELS; m++)
        add_sharing(found, result, m);
    if (!find_shares(found, result, shares))
        return true;
    for (enum cause_id id = 0; id < CAUSES; id++) {
        if (shares[id] < SMALLEST_SHARE || !found->holds.causes[id].typical.held)
            continue;
        const struct hold *hold = &holds[id];
        holds[id] = complete(found->graph, id, found->holds.causes[id].typical);
        struct cause cause = {.id = id,
                              .share = fmin(shares[id], 1),
                              .evidence = evidence_tell(load, result, id, hold, texts),
                              .fix = fix_of(found, result, id, hold, texts),
                              .site = hold->site,
                              .at = {hold->slice.start_ns, hold->slice.end_ns},
                              .lane = hold->lane};
        if (!ARRAY_PUSH(result->causes, cause))
            return false;
    }
    if (result->causes.count == 0)
        return true;
    qsort(result->causes.items, result->causes.count, sizeof(struct cause), compare_causes);
    enum cause_id first = leading_cause(result);
    if (shares[first] * 2 >= shares[CAUSES])
        *reason = evidence_in_brief(load, result, first, &holds[first], texts);
    return true;
}
