/* Holds a report against what a script expects of it. What is not known never passes. */
#include "tui/report/expect.h"

#include <stdio.h>
#include <string.h>

#include "model/base/text.h"
#include "tui/report/wording.h"

/* A camera sold as 30 fps gives 29.97 or 29.998, and a window's edge may cut one frame in a
 * hundred. One that drops a frame a second is 3% short. */
#define RATE_TOLERANCE 0.01

enum {
    EDGE_FRAMES = 2,         /* a pause of one frame is usual, and the next may be late */
    MOST_LISTED_BYTES = 600, /* of names, in an error of 1024 */
};

/* A model or a stage. */
struct rated {
    const char *kind, *name;
    uint32_t process;
    double rate_hz;
    uint64_t count;
    const struct model *model; /* these two are NULL for a stage */
    const struct gpu_result *gpu;
};

static bool is_verdict(const char *name, enum verdict verdict)
{
    return strcmp(name, analysis_verdict_name(verdict)) == 0;
}

/* Every GPU must agree, but for those with a single model, or with no kernels, beside others. */
static bool meets_verdict(const struct report *report, const char *expected, struct error *error)
{
    const struct analysis *analysis = report->analysis;
    if (!analysis->complete)
        return error_set(error, "the recording is not complete: see its warnings");
    if (!is_verdict(expected, analysis->verdict))
        return error_set(error, "the verdict is %s: %s", analysis_verdict_name(analysis->verdict),
                         analysis->sentence);
    for (size_t i = 0; i < analysis->gpus.count; i++) {
        const struct gpu_result *gpu = &analysis->gpus.items[i];
        if (gpu->models.count > 1 && !is_verdict(expected, gpu->verdict))
            return error_set(error, "the verdict on GPU %d is %s: %s",
                             report->trace->gpus.items[gpu->gpu].id,
                             analysis_verdict_name(gpu->verdict), gpu->sentence);
    }
    return true;
}

/* The models of every GPU, and then the stages. False past the last. */
static bool rated_at(const struct report *report, size_t index, struct rated *rated)
{
    for (size_t i = 0; i < report->analysis->gpus.count; i++) {
        const struct gpu_result *gpu = &report->analysis->gpus.items[i];
        if (index < gpu->models.count) {
            const struct model *model = &gpu->models.items[index];
            *rated = (struct rated){
                "model", model->name, model->process, model->rate_hz, model->frames, model, gpu};
            return true;
        }
        index -= gpu->models.count;
    }
    if (index >= report->stages->count)
        return false;
    const struct stage *stage = &report->stages->items[index];
    *rated = (struct rated){"stage", stage->name, stage->process, stage->rate_hz, stage->count,
                            NULL,    NULL};
    return true;
}

static bool is_named(const char *name, const struct expected_rate *expected)
{
    size_t length = (size_t)expected->name_length;
    return strncmp(name, expected->name, length) == 0 && !name[length + strspn(name + length, " ")];
}

/* A range that is a model is also a stage. The model's rate is the finer, and leaves out start-up,
 * so the first of the two that is known stands for both. */
static bool gives_way(const struct report *report, size_t index, struct rated rated)
{
    struct rated other;
    for (size_t i = 0; rated_at(report, i, &other); i++)
        if (other.process == rated.process && strcmp(other.kind, rated.kind) != 0 &&
            strcmp(other.name, rated.name) == 0 && other.rate_hz >= 0 &&
            (i < index || rated.rate_hz < 0))
            return true;
    return false;
}

static bool tell_names(const struct report *report, struct error *error)
{
    char names[MOST_LISTED_BYTES] = "", quoted[MOST_LISTED_BYTES];
    struct rated rated;
    bool more = false;
    for (size_t i = 0, used = 0; !more && rated_at(report, i, &rated); i++) {
        size_t length = (size_t)snprintf(quoted, sizeof quoted, "'%.200s'", rated.name);
        if (strstr(names, quoted))
            continue;
        more = used + length + 2 >= sizeof names;
        if (!more)
            used = (size_t)(stpcpy(stpcpy(names + used, used ? ", " : ""), quoted) - names);
    }
    if (!names[0])
        return error_set(error, "no model or stage was recorded");
    return error_set(error, "no model or stage of that name ran. These did: %s%s", names,
                     more ? ", and more, which --json has" : "");
}

/* From a model's last work to the end of what is known. A process that ended is allowed the time
 * that it took to do so. */
static int64_t silence_ns(const struct report *report, struct rated rated)
{
    const struct trace *trace = report->trace;
    const struct process *process = &trace->processes.items[rated.process];
    int64_t end_ns = min_ns(report->analysis->span.to_ns, process->covered[SOURCE_KERNELS].to_ns);
    if (process->life.to_ns < report->analysis->span.to_ns)
        end_ns = rated.gpu->judged.to_ns;
    int64_t last_ns = rated.gpu->judged.from_ns;
    for (size_t i = 0; i < rated.model->streams.count; i++) {
        const struct lane *lane =
            &trace->lanes.items[trace->streams.items[rated.model->streams.items[i]].lane];
        for (size_t r = 0; r < lane->rows.count; r++) {
            size_t begun = row_starting_from(lane->rows.items[r], end_ns);
            if (begun > 0)
                last_ns = max_ns(last_ns, row_slice(lane->rows.items[r], begun - 1).end_ns);
        }
    }
    return end_ns - last_ns;
}

/* A model's rate is that of the frames that it ran, so the time after it has stopped is added. */
static double rate_to_the_end_hz(const struct report *report, struct rated rated)
{
    double missed = rated.rate_hz * (double)silence_ns(report, rated) / 1e9 - EDGE_FRAMES;
    return missed > 0 ? rated.rate_hz * (double)rated.count / ((double)rated.count + missed)
                      : rated.rate_hz;
}

static bool is_fast_enough(const struct report *report, struct rated rated, double wanted_hz,
                           struct error *error)
{
    int pid = report->trace->processes.items[rated.process].pid;
    double least_hz = wanted_hz * (1 - RATE_TOLERANCE);
    if (rated.rate_hz < 0)
        return error_set(error, "the rate of that %s in pid %d is not known. Record for longer",
                         rated.kind, pid);
    bool one_short = !rated.model && rated.count > 0 &&
                     rated.rate_hz * (1 + 1 / (double)rated.count) >= wanted_hz;
    if (rated.rate_hz < least_hz)
        return error_set(error, "that %s runs at %s fps in pid %d%s", rated.kind,
                         wording_rate(rated.rate_hz).text, pid,
                         one_short ? ". That is one call short at most: record for longer" : "");
    return !rated.model || rate_to_the_end_hz(report, rated) >= least_hz ||
           error_set(error, "that model in pid %d did no work in the last %s", pid,
                     units_time(silence_ns(report, rated)).text);
}

/* Everything of that name must be fast enough. */
static bool meets_rate(const struct report *report, const struct expected_rate *expected,
                       struct error *error)
{
    if (!report->analysis->complete)
        return error_set(error, "the recording is not complete: see its warnings");
    bool found = false;
    struct rated rated;
    for (size_t i = 0; rated_at(report, i, &rated); i++) {
        if (!is_named(rated.name, expected) || gives_way(report, i, rated))
            continue;
        if (!is_fast_enough(report, rated, expected->rate_hz, error))
            return false;
        found = true;
    }
    return found || tell_names(report, error);
}

/* Always returns false. */
static bool complain(const char *expected, const struct error *why)
{
    char line[2 * sizeof why->text], clean[3 * sizeof line];
    snprintf(line, sizeof line, "expected %s, but %s", expected, why->text);
    /* Where both go to one place, the reasons come after the report. */
    fflush(stdout);
    fprintf(stderr, "dstop: %s\n", text_clean(line, clean, sizeof clean));
    return false;
}

bool expect_met(const struct report *report, const struct options *options)
{
    struct error why;
    bool met = !options->expect || meets_verdict(report, options->expect, &why) ||
               complain(options->expect, &why);
    for (size_t i = 0; i < options->rates.count; i++) {
        const struct expected_rate *expected = &options->rates.items[i];
        char wish[512];
        snprintf(wish, sizeof wish, "'%.*s' at %g fps", (int)min_ns(expected->name_length, 400),
                 expected->name, expected->rate_hz);
        met &= meets_rate(report, expected, &why) || complain(wish, &why);
    }
    return met;
}
