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
    MOST_LISTED_BYTES = 600, /* of names, in an error of 1024 */
};

/* A model or a stage. */
struct rated {
    const char *kind, *name;
    uint32_t process;
    double rate_hz;
    uint64_t count;
};

static bool is_verdict(const char *name, enum verdict verdict)
{
    return strcmp(name, analysis_verdict_name(verdict)) == 0;
}

bool expect_check_options(const struct options *options, struct error *error)
{
    for (enum verdict verdict = 0; options->expect && verdict < VERDICTS; verdict++)
        if (is_verdict(options->expect, verdict))
            return true;
    return !options->expect ||
           error_set(error,
                     "--expect needs parallel, partly-parallel, uncontended, time-sliced, serial, "
                     "single or unknown, not '%s'",
                     options->expect);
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
            *rated =
                (struct rated){"model", model->name, model->process, model->rate_hz, model->frames};
            return true;
        }
        index -= gpu->models.count;
    }
    if (index >= report->stages->count)
        return false;
    const struct stage *stage = &report->stages->items[index];
    *rated = (struct rated){"stage", stage->name, stage->process, stage->rate_hz, stage->count};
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

static bool is_fast_enough(const struct trace *trace, struct rated rated, double wanted_hz,
                           struct error *error)
{
    int pid = trace->processes.items[rated.process].pid;
    if (rated.rate_hz < 0)
        return error_set(error, "the rate of that %s in pid %d is not known. Record for longer",
                         rated.kind, pid);
    bool one_short = rated.count > 0 && rated.rate_hz * (1 + 1 / (double)rated.count) >= wanted_hz;
    return rated.rate_hz >= wanted_hz * (1 - RATE_TOLERANCE) ||
           error_set(error, "that %s runs at %s fps in pid %d%s", rated.kind,
                     wording_rate(rated.rate_hz).text, pid,
                     one_short ? ". That is one frame short at most: record for longer" : "");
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
        if (!is_fast_enough(report->trace, rated, expected->rate_hz, error))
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
