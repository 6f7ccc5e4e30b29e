/* Puts a finding into one sentence and its evidence. */
#include "model/analysis/stages/explain.h"

#include <stdio.h>

#include "model/analysis/stages/sentences.h"
#include "model/naming/frameworks.h"
#include "model/naming/sites.h"

/* Long names are cut, so that the figures after them still fit. */
#define NAME "%.80s"

struct explanation {
    const struct stage_tally *tally;
    const struct limit *limit;
    const struct tally_stage *stage;
    const char *name;
    struct bottleneck *out;
};

static struct site_text caption_of(const struct stage_tally *tally, const struct tally_stage *stage)
{
    struct site_text caption;
    char buffer[sizeof caption.text];
    snprintf(caption.text, sizeof caption.text, "%s",
             stage_caption(tally->trace, &stage->figures, buffer, sizeof buffer));
    return caption;
}

static double percent(double part)
{
    return part > 1 ? 100 : part * 100;
}

/* What leaves an element may be less than what enters it. */
static struct units_text throughput(const struct explanation *telling)
{
    const struct tally_share *own = &telling->stage->sums[SIDE_OWN];
    return sentences_rate(own->begun ? tally_part(telling->tally, SECOND_NS) * (double)own->begun
                                     : telling->stage->figures.rate_hz);
}

static struct units_text each(const struct tally_stage *stage, int64_t sum_ns)
{
    uint64_t count =
        stage->sleeps_at_work[SIDE_OWN] ? stage->sums[SIDE_OWN].count : stage->figures.count;
    return units_time(sum_ns / (int64_t)(count ? count : 1));
}

static void show_costs(const struct explanation *telling)
{
    const struct tally_stage *stage = telling->stage;
    const struct stage *figures = &stage->figures;
    if (figures->cpu_ns == STAGE_UNKNOWN)
        sentences_show(telling->out, NAME " takes %s a call itself.", telling->name,
                       each(stage, figures->self_ns).text);
    else
        sentences_show(telling->out, NAME " takes %s a call itself: %s on a CPU and %s off it.",
                       telling->name, each(stage, figures->self_ns).text,
                       each(stage, figures->cpu_ns).text, each(stage, figures->off_cpu_ns).text);
    if (figures->gpu_ns > 0 && telling->limit->reason != LIMIT_GPU)
        sentences_show(telling->out, "It launches %s of GPU work a call.",
                       each(stage, figures->gpu_ns).text);
}

static void show_thread(const struct explanation *telling)
{
    const struct limit *limit = telling->limit;
    if (limit->thread == NO_ID || (telling->stage->traits & RANGE_SCHEDULED))
        return;
    sentences_show(telling->out, "Stages keep thread %d busy %.0f%% of the time.",
                   telling->tally->trace->threads.items[limit->thread].tid, percent(limit->busy));
}

static void show_runner_up(const struct explanation *telling)
{
    if (telling->limit->runner_up == NO_ID)
        return;
    const struct tally_stage *next = &telling->tally->stages.items[telling->limit->runner_up];
    sentences_show(telling->out, "Next on its thread is " NAME ", with %s.",
                   caption_of(telling->tally, next).text, each(next, next->figures.self_ns).text);
}

static void tell_thread(const struct explanation *telling)
{
    sentences_say(telling->out,
                  NAME " limits throughput to %s: it takes %.0f%% of its thread's time.",
                  telling->name, throughput(telling).text, percent(telling->limit->part));
    show_costs(telling);
    show_thread(telling);
    show_runner_up(telling);
}

static void tell_asleep(const struct explanation *telling)
{
    tell_thread(telling);
    sentences_show(telling->out, "If it only waits for input, the input's own rate is the limit.");
}

static void tell_gpu(const struct explanation *telling)
{
    sentences_say(telling->out, NAME " limits throughput to %s: its GPU work takes %s a call.",
                  telling->name, throughput(telling).text,
                  units_time(telling->limit->each_ns).text);
    sentences_show(telling->out,
                   "Work on the GPU is %.0f%% of the critical path, and this stage launches most.",
                   percent(telling->limit->busy));
    show_costs(telling);
}

static void tell_backlog(const struct explanation *telling)
{
    static const char *const signs[] = {
        [BACKLOG_NONE] = "Its thread never runs out of input.",
        [BACKLOG_BLOCKS] = "What feeds it is held up, and what follows it has time to spare.",
        [BACKLOG_GROWS] = "Each buffer stays in it longer than the last.",
        [BACKLOG_LAGS] = "More buffers go in than come out, and its thread never waits for one.",
    };
    sentences_say(telling->out, NAME " limits throughput to %s: buffers pile up before it.",
                  telling->name, throughput(telling).text);
    sentences_show(telling->out, "%s", signs[telling->stage->backlog]);
    if (telling->stage->figures.latency_ns != STAGE_UNKNOWN)
        sentences_show(telling->out, "A buffer takes %s from in to out.",
                       units_time(telling->stage->figures.latency_ns).text);
    show_costs(telling);
}

static void tell_blocks(const struct explanation *telling)
{
    sentences_say(telling->out,
                  "No stage can be named: " NAME
                  " is held to %s by something that was not recorded.",
                  telling->name, throughput(telling).text);
    sentences_show(
        telling->out,
        "It waits %.0f%% of the time for room or for a free buffer, and no recorded stage "
        "after it is busy. Put a range around what takes its buffers, such as the code "
        "that pulls from an appsink.",
        percent(telling->limit->part));
}

static const struct tally_stage *find_busiest(const struct stage_tally *tally)
{
    const struct tally_stage *busiest = NULL;
    for (size_t id = 0; id < tally->stages.count; id++) {
        const struct tally_stage *stage = &tally->stages.items[id];
        if (stage->figures.count > 1 && !stage->only_waits &&
            (!busiest || stage->figures.load > busiest->figures.load))
            busiest = stage;
    }
    return busiest;
}

static void show_busiest(const struct explanation *telling)
{
    const struct tally_stage *busiest = find_busiest(telling->tally);
    if (busiest && busiest->figures.load >= 0)
        sentences_show(
            telling->out, "The busiest stage, " NAME ", takes %s a call and %.0f%% of its thread.",
            caption_of(telling->tally, busiest).text, each(busiest, busiest->figures.self_ns).text,
            percent(busiest->figures.load));
}

static void tell_clock(const struct explanation *telling)
{
    sentences_say(telling->out,
                  "No stage limits throughput: the source plays at its own rate, %s, by the clock.",
                  throughput(telling).text);
    sentences_show(telling->out, NAME " waits for the clock %.0f%% of the time.", telling->name,
                   percent(telling->limit->part));
    show_busiest(telling);
}

static void show_spare(const struct explanation *telling)
{
    const struct tally_stage *busiest = find_busiest(telling->tally);
    if (busiest && busiest->figures.load > telling->limit->busy + SPARE &&
        !(busiest->traits & RANGE_SCHEDULED)) {
        sentences_show(telling->out,
                       NAME " takes %.0f%% of its thread, but waits for its input in that time.",
                       caption_of(telling->tally, busiest).text, percent(busiest->figures.load));
        return;
    }
    sentences_show(telling->out, "No thread is in its stages more than %.0f%% of the time.",
                   percent(telling->limit->busy));
    show_busiest(telling);
}

static void tell_source(const struct explanation *telling)
{
    int64_t beat_ns = telling->limit->beat_ns;
    sentences_say(
        telling->out, "No stage limits throughput: the source's own rate, %s, is the limit.",
        (beat_ns ? sentences_rate((double)SECOND_NS / (double)beat_ns) : throughput(telling)).text);
    show_spare(telling);
    if (!tally_is_element(telling->stage))
        sentences_show(telling->out, NAME " starts every %s, after a wait.", telling->name,
                       units_time(beat_ns).text);
    else
        sentences_show(telling->out, "The source, " NAME ", waits between its buffers.",
                       telling->name);
}

static void tell_unpaced(const struct explanation *telling)
{
    sentences_say(
        telling->out,
        "No stage can be named: every thread has time to spare, but no paced source is seen.");
    show_spare(telling);
    sentences_show(
        telling->out,
        "A paced source shows as a steady beat of waits. Record for longer, or put a range "
        "around what the threads wait for.");
}

static void tell_one_core(const struct explanation *telling)
{
    sentences_say(
        telling->out,
        "No stage can be named: no thread is full, but together they fill just one core.");
    sentences_show(telling->out, "They may be taking turns on the GIL, a lock or that core.");
    show_busiest(telling);
}

static void tell_gpu_busy(const struct explanation *telling)
{
    sentences_say(
        telling->out,
        "No stage can be named: no thread is full, but the GPU has work %.0f%% of the time.",
        percent(telling->limit->busy));
    show_busiest(telling);
}

static void tell_held(const struct explanation *telling)
{
    const struct trace *trace = telling->tally->trace;
    const struct thread *holder = &trace->threads.items[telling->limit->holder];
    sentences_say(telling->out,
                  "No stage can be named here: the thread of " NAME
                  " waits for thread %d of process %d.",
                  telling->name, holder->tid, trace->processes.items[holder->process].pid);
    sentences_show(telling->out, "It wakes when that thread goes on, as at a queue. Look there.");
}

static void tell_start_up(const struct explanation *telling)
{
    sentences_say(telling->out,
                  "No stage can be named: the ranges end before most of the GPU's work.");
    sentences_show(
        telling->out,
        "They cover only how the program starts. Put a range around each step of the loop.");
}

static void tell_outside(const struct explanation *telling)
{
    sentences_say(
        telling->out,
        "No stage can be named: thread %d is always on a CPU or in a CUDA call, but mostly "
        "outside ranges.",
        telling->tally->trace->threads.items[telling->limit->thread].tid);
    if (telling->limit->stage != NO_ID)
        show_thread(telling);
    sentences_show(telling->out, "Put a range around the rest of its loop.");
}

static void tell_lost(const struct explanation *telling)
{
    sentences_say(telling->out,
                  "No stage can be named: none fills its thread, but records were lost.");
    show_busiest(telling);
}

static void tell_unseen(const struct explanation *telling)
{
    sentences_say(telling->out,
                  "No stage can be named: none fills its thread, and what the threads do outside "
                  "their ranges is not known. CPU time was not recorded.");
    show_busiest(telling);
}

static void tell_too_few(const struct explanation *telling)
{
    sentences_say(telling->out,
                  "No stage can be named: none ran often enough on a thread of its own.");
    sentences_show(telling->out,
                   "Record for longer, or put a push/pop range around each step of the loop.");
}

static const struct {
    enum bottleneck_kind kind;
    void (*tell)(const struct explanation *telling);
} reasons[] = {
    [LIMIT_TOO_FEW] = {BOTTLENECK_UNKNOWN, tell_too_few},
    [LIMIT_START_UP] = {BOTTLENECK_UNKNOWN, tell_start_up},
    [LIMIT_HELD] = {BOTTLENECK_UNKNOWN, tell_held},
    [LIMIT_UNSEEN] = {BOTTLENECK_UNKNOWN, tell_unseen},
    [LIMIT_LOST] = {BOTTLENECK_UNKNOWN, tell_lost},
    [LIMIT_UNPACED] = {BOTTLENECK_UNKNOWN, tell_unpaced},
    [LIMIT_SOURCE] = {BOTTLENECK_SOURCE, tell_source},
    [LIMIT_ONE_CORE] = {BOTTLENECK_UNKNOWN, tell_one_core},
    [LIMIT_GPU_BUSY] = {BOTTLENECK_UNKNOWN, tell_gpu_busy},
    [LIMIT_OUTSIDE] = {BOTTLENECK_UNKNOWN, tell_outside},
    [LIMIT_BLOCKS] = {BOTTLENECK_UNKNOWN, tell_blocks},
    [LIMIT_ASLEEP] = {BOTTLENECK_STAGE, tell_asleep},
    [LIMIT_CLOCK] = {BOTTLENECK_CLOCK, tell_clock},
    [LIMIT_BACKLOG] = {BOTTLENECK_STAGE, tell_backlog},
    [LIMIT_THREAD] = {BOTTLENECK_STAGE, tell_thread},
    [LIMIT_GPU] = {BOTTLENECK_STAGE, tell_gpu},
};

static void show_scheduler(const struct explanation *telling)
{
    const struct stage_tally *tally = telling->tally;
    uint32_t operators = 0, workers = 0, last = NO_ID;
    for (size_t id = 0; id < tally->stages.count; id++)
        operators += (tally->stages.items[id].traits & RANGE_SCHEDULED) != 0;
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        if ((tally->stages.items[share->stage].traits & RANGE_SCHEDULED) && share->thread != last) {
            last = share->thread;
            workers++;
        }
    }
    telling->out->workers = workers;
    if (operators > 1 && workers == 1)
        sentences_show(
            telling->out,
            "All %u operators take turns on one thread: the Greedy scheduler, or one worker.",
            operators);
    else if (operators > 1)
        sentences_show(telling->out,
                       "The %u operators run on %u threads of a multi-threaded scheduler.",
                       operators, workers);
}

void explain_limit(const struct stage_tally *tally, const struct limit *limit,
                   struct bottleneck *bottleneck)
{
    enum bottleneck_kind kind = reasons[limit->reason].kind;
    *bottleneck = sentences_blank(tally->process);
    bottleneck->kind = kind;
    bottleneck->stage = kind == BOTTLENECK_STAGE ? limit->stage : NO_ID;
    const struct tally_stage *stage =
        &tally->stages.items[limit->stage == NO_ID ? 0 : limit->stage];
    struct site_text caption = caption_of(tally, stage);
    struct explanation telling = {tally, limit, stage, caption.text, bottleneck};
    reasons[limit->reason].tell(&telling);
    show_scheduler(&telling);
}

void explain_steady(const struct stage_tally *tally, struct span whole,
                    struct bottleneck *bottleneck)
{
    if ((double)span_length_ns(tally->span) >= FULL * (double)span_length_ns(whole))
        return;
    int64_t zero_ns = tally->trace->zero_ns;
    sentences_show(bottleneck,
                   "Rates and loads leave out start-up and tear-down: they are of %s to %s.",
                   units_time(tally->span.from_ns - zero_ns).text,
                   units_time(tally->span.to_ns - zero_ns).text);
}

void explain_no_stages(const struct analysis *analysis, struct bottleneck *bottleneck)
{
    const struct gpu_result *gpu =
        analysis && analysis->gpus.count ? &analysis->gpus.items[analysis->lead] : NULL;
    const struct model *model =
        gpu && gpu->models.count && gpu->models.items[0].path.gpu >= 0 ? gpu->models.items : NULL;
    *bottleneck = sentences_blank(NO_ID);
    sentences_say(bottleneck, "No stages were recorded, so no bottleneck can be named.");
    if (model && model->path.source >= SPARE) {
        bottleneck->kind = BOTTLENECK_SOURCE;
        bottleneck->process = model->process;
        sentences_say(bottleneck,
                      "No stage limits throughput: the source's own rate, %s, is the limit.",
                      sentences_rate(model->rate_hz).text);
    }
    if (model)
        sentences_show(bottleneck,
                       "The critical path of " NAME
                       " is %.0f%% work on the GPU, %.0f%% work on the host and %.0f%% waiting.",
                       model->name, percent(model->path.gpu), percent(model->path.host),
                       percent(model->path.source + model->path.asleep));
    sentences_show(bottleneck,
                   "Stages are GStreamer elements and NVTX ranges. Put a range around each step.");
}
