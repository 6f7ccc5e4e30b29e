/* Gathers what the report shows, and holds it against --expect. */
#include "tui/report/report.h"

#include <string.h>

#include "tui/report/report_json.h"
#include "tui/report/report_text.h"

bool report_check_options(const struct options *options, struct error *error)
{
    for (enum verdict verdict = 0; options->expect && verdict < VERDICTS; verdict++)
        if (strcmp(options->expect, analysis_verdict_name(verdict)) == 0)
            return true;
    return !options->expect ||
           error_set(error,
                     "--expect needs parallel, partly-parallel, uncontended, time-sliced, serial, "
                     "single or unknown, not '%s'",
                     options->expect);
}

static bool is_verdict(const char *name, enum verdict verdict)
{
    return strcmp(name, analysis_verdict_name(verdict)) == 0;
}

/* Every GPU must agree, but for those with a single model, or with no kernels, beside others. */
static bool meets(const struct report *report, const char *expected, struct error *error)
{
    const struct analysis *analysis = report->analysis;
    if (!analysis->complete)
        return error_set(error, "expected %s, but the recording is not complete: see its warnings",
                         expected);
    if (!is_verdict(expected, analysis->verdict))
        return error_set(error, "expected %s, but the verdict is %s: %s", expected,
                         analysis_verdict_name(analysis->verdict), analysis->sentence);
    for (size_t i = 0; i < analysis->gpus.count; i++) {
        const struct gpu_result *gpu = &analysis->gpus.items[i];
        if (gpu->models.count > 1 && !is_verdict(expected, gpu->verdict))
            return error_set(error, "expected %s, but the verdict on GPU %d is %s: %s", expected,
                             report->trace->gpus.items[gpu->gpu].id,
                             analysis_verdict_name(gpu->verdict), gpu->sentence);
    }
    return true;
}

struct analysis_options report_options(const struct trace *trace, const struct options *options)
{
    return (struct analysis_options){.span = options_span(options, trace->zero_ns),
                                     .models = options->models.items,
                                     .model_count = options->models.count};
}

enum status report_print(const struct trace *trace, const struct options *options,
                         struct error *error)
{
    struct analysis *analysis = analysis_open(trace, report_options(trace, options), error);
    if (!analysis)
        return STATUS_FAILED;
    struct stages stages;
    struct report report = {trace, analysis, &stages};
    enum status status = STATUS_FAILED;
    if (stages_find(trace, analysis->span, &stages)) {
        bool printed = true;
        if (options->json)
            printed = report_json(&report, error);
        else
            report_text(&report);
        if (printed)
            status = !options->expect || meets(&report, options->expect, error) ? STATUS_DONE
                                                                                : STATUS_UNEXPECTED;
    } else {
        error_set(error,
                  "out of memory in finding the stages. Take less time with --from and --to");
    }
    stages_release(&stages);
    analysis_close(analysis);
    return status;
}
