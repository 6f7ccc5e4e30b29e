/* Counters are asked for only where another reading of them would give another answer. */
#include "model/analysis/verdict/hardware_words.h"

#include <string.h>

#include "model/analysis/hardware/saturation.h"
#include "model/analysis/work/occupancy.h"

/* A GPU that is busy for this share of the time, with no more than this share of its SMs active
 * meanwhile, looks fuller than it is. */
#define HOLLOW 0.5
/* Figures of less of the time than this say so. */
#define MOSTLY_SAMPLED 0.9
/* A kernel cannot fill the memory's bandwidth from a smaller share of the SMs, or in less time. */
#define WIDE 0.25
#define LONG_NS (20 * US_NS)
/* Two models can get in each other's way through memory if such kernels add up to this share of
 * the time. */
#define HEAVY 0.5
#define SMALLEST_HOLDER 0.01

enum {
    HOLDERS_TOLD = 3
};

/* clang-format off */
static const struct {
    enum counter counter;
    const char *name, *measure, *advice;
} bounds[GPU_BOUNDS] = {
    [BOUND_MEMORY] = {COUNTER_DRAM, "memory", "of peak bandwidth",
        "More streams cannot help while memory bandwidth is full. Move fewer bytes: fuse kernels, "
        "or use FP16 or INT8."},
    [BOUND_TENSOR] = {COUNTER_TENSOR, "its tensor cores", "busy",
        "More streams cannot help while the tensor cores are full. Use a lower precision, or a "
        "smaller model or input."},
    [BOUND_SMS] = {COUNTER_SM_ACTIVE, "its SMs", "active",
        "More streams can gain little while nearly every SM has work. Do less: a lower precision, "
        "or a smaller model or input."},
};
/* clang-format on */

static bool is_hollow(const struct counter_figures *figures)
{
    double active = figures->mean.of[COUNTER_SM_ACTIVE];
    return figures->busy_share >= HOLLOW && active >= 0 && active <= HOLLOW * figures->busy_share;
}

const char *hardware_words_bound(const struct counter_figures *figures, int64_t whole_ns,
                                 struct texts *texts)
{
    const char *when =
        (double)figures->sampled_ns < MOSTLY_SAMPLED * (double)whole_ns ? "where sampled, " : "";
    if (bounds[figures->bound].name)
        return texts_format(
            texts, "%sthe GPU is bound by %s (%.0f%% %s)", when, bounds[figures->bound].name,
            100 * figures->mean.of[bounds[figures->bound].counter], bounds[figures->bound].measure);
    if (saturation_is_full(figures))
        return texts_format(texts, "%sthe GPU is full (%.0f%% of its SMs active)", when,
                            100 * figures->mean.of[COUNTER_SM_ACTIVE]);
    if (is_hollow(figures))
        return texts_format(texts,
                            "%sthe GPU is busy %.0f%%, but only %.0f%% of its SMs are active", when,
                            100 * figures->busy_share, 100 * figures->mean.of[COUNTER_SM_ACTIVE]);
    return NULL;
}

static const char *advise_sampled(const struct counter_figures *figures, struct texts *texts)
{
    enum gpu_bound inner = figures->bound_while_busy;
    if (bounds[figures->bound].advice)
        return bounds[figures->bound].advice;
    if (saturation_is_full(figures))
        return texts_format(texts,
                            "%s Whether they wait for %s is not known: that was not sampled.",
                            bounds[BOUND_SMS].advice,
                            figures->mean.of[COUNTER_DRAM] < 0 ? "memory" : "the tensor cores");
    if (inner == BOUND_MEMORY || inner == BOUND_TENSOR)
        return texts_format(texts, "While a kernel runs, the GPU is bound by %s (%.0f%% %s).",
                            bounds[inner].name, 100 * figures->while_busy.of[bounds[inner].counter],
                            bounds[inner].measure);
    return is_hollow(figures) ? "The kernels leave most SMs empty. A larger batch, or more work "
                                "side by side, can use them."
                              : NULL;
}

/* Whether kernels that could fill the memory's bandwidth take much of the time. What is in a whole
 * graph is not known. */
static bool may_fill_memory(const struct workload *load, const struct gpu_result *result)
{
    double heavy_ns = 0;
    for (const struct work *work = load->works.items; work < load->works.items + load->works.count;
         work++) {
        if (!work->computes || work_length_ns(work) < LONG_NS)
            continue;
        const struct label *label = trace_label(load->trace, work->label);
        if (occupancy_blocks(label) == 0 || occupancy_demand(&load->size, label) >= WIDE)
            heavy_ns += (double)work_length_ns(work);
    }
    return heavy_ns >= HEAVY * (double)result->judged_ns;
}

static bool is_advised(const struct gpu_result *result)
{
    return result->changes.count > 0 && result->changes.items[0].outlook == OUTLOOK_FRAMES;
}

/* NULL where the answer does not turn on the counters. */
static const char *find_question(const struct workload *load, const struct gpu_result *result,
                                 const struct forecast *forecast)
{
    bool advised = is_advised(result);
    bool overlap =
        result->verdict == VERDICT_PARALLEL || result->verdict == VERDICT_PARTLY_PARALLEL;
    if (forecast->paced)
        return NULL;
    if (forecast->gpu_full && !advised)
        return "Whether the SMs or memory bandwidth is full";
    if (result->models.count < 2 || !(overlap || advised) || !may_fill_memory(load, result))
        return NULL;
    return overlap ? "Whether the models slow each other through memory"
                   : "Whether memory bandwidth leaves room for that gain";
}

/* The recorder's note gives the cause and the fix. */
static bool was_tried(const struct trace *trace, int32_t gpu_id)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (strstr(trace_text(trace, trace->notes.items[i].id), "counters"))
            return true;
    return hardware_counter(trace, gpu_id, COUNTER_SM_ACTIVE) != NO_ID;
}

const char *hardware_words_advice(const struct workload *load, const struct gpu_result *result,
                                  const struct forecast *forecast, struct texts *texts)
{
    const struct trace *trace = load->trace;
    /* A change that pays is the advice. */
    if (result->counters.sampled_ns > 0)
        return is_advised(result) ? NULL : advise_sampled(&result->counters, texts);
    const char *question = find_question(load, result, forecast);
    if (!question)
        return NULL;
    return texts_format(texts, "%s is not known: %s.", question,
                        was_tried(trace, trace->gpus.items[load->gpu].id)
                            ? "the counters have no samples of this time"
                        : trace->origin == ORIGIN_NSYS
                            ? "record with dstop --counters, or nsys --gpu-metrics-devices"
                        : trace->origin == ORIGIN_DSTOP ? "record with --counters"
                                                        : "record with dstop --counters");
}

const char *hardware_words_holders(const struct slicing *slicing, bool only_untraced,
                                   struct texts *texts)
{
    const char *text = NULL;
    size_t told = 0;
    for (size_t i = 0; i < slicing->holders.count; i++) {
        const struct holder_figures *holder = &slicing->holders.items[i];
        if ((only_untraced && holder->traced) || holder->share < SMALLEST_HOLDER)
            continue;
        if (told++ == HOLDERS_TOLD)
            return texts_format(texts, "%s of the time, and others", text);
        text = texts_format(texts, "%s%s%s for %.0f%%", text ? text : "", text ? ", " : "",
                            texts_outsider(texts, holder->name, holder->pid), 100 * holder->share);
    }
    return text ? texts_format(texts, "%s of the time", text) : NULL;
}
