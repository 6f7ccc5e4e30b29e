/* Gathers what the report shows, prints it, and holds it against what is expected. */
#include "tui/report/report.h"

#include "tui/report/expect.h"
#include "tui/report/report_json.h"
#include "tui/report/report_text.h"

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
    struct stalls stalls = {0};
    struct report report = {trace, analysis, &stages, &stalls};
    enum status status = STATUS_FAILED;
    if (stages_find(trace, analysis->span, analysis, &stages) &&
        stalls_find(trace, analysis->span, analysis, &stalls)) {
        bool printed = true;
        if (options->json)
            printed = report_json(&report, error);
        else
            report_text(&report);
        if (printed)
            status = expect_met(&report, options) ? STATUS_DONE : STATUS_UNEXPECTED;
    } else {
        error_set(error,
                  "out of memory in finding the stages. Take less time with --from and --to");
    }
    stalls_release(&stalls);
    stages_release(&stages);
    analysis_close(analysis);
    return status;
}
