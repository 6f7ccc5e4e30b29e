/* The pipeline rests for most of each frame. So if the two clocks agree, the SMs are active in
 * every kernel, and far less so between them. */
#include "capture/doctor/selftest_counters.h"

#include "model/analysis/work/counter_means.h"
#include "model/trace/merge.h"

#define LEAST_SHARE 0.9
#define LEAST_CONTRAST 2

struct kernel_activity {
    unsigned sampled, active; /* kernels */
    struct counter_sums inside;
};

static struct kernel_activity sum_kernels(const struct trace *trace,
                                          const struct counter_series *lanes)
{
    struct kernel_activity sum = {0};
    struct merge merge = {0};
    int64_t reached_ns = TIME_MIN;
    bool ok = merge_add_gpu(&merge, trace, 0, NO_ID, trace->window);
    for (struct placed work; ok && merge_next(&merge, &work);) {
        struct counter_sums own = {0};
        if (trace_label(trace, work.slice.label)->kind != SLICE_KERNEL)
            continue;
        counter_means_add(lanes, slice_span(work.slice), &own);
        sum.sampled += own.read_ns[COUNTER_SM_ACTIVE] > 0;
        sum.active += own.full_ns[COUNTER_SM_ACTIVE] > 0;
        struct span fresh = {max_ns(reached_ns, work.slice.start_ns), work.slice.end_ns};
        if (span_length_ns(fresh) > 0)
            counter_means_add(lanes, fresh, &sum.inside);
        reached_ns = max_ns(reached_ns, work.slice.end_ns);
    }
    merge_release(&merge);
    return sum;
}

static void compare(const struct selftest_window *window, const struct counter_series *lanes)
{
    struct kernel_activity kernels = sum_kernels(window->trace, lanes);
    struct counter_sums all = {0};
    counter_means_add(lanes, window->trace->window, &all);
    int64_t read_ns = all.read_ns[COUNTER_SM_ACTIVE];
    int64_t inside_ns = kernels.inside.read_ns[COUNTER_SM_ACTIVE];
    double busy_ns = kernels.inside.full_ns[COUNTER_SM_ACTIVE];
    double inside = 100 * busy_ns / (double)max_ns(inside_ns, 1);
    double between =
        100 * (all.full_ns[COUNTER_SM_ACTIVE] - busy_ns) / (double)max_ns(read_ns - inside_ns, 1);
    double read = (double)read_ns / (double)max_ns(span_length_ns(window->trace->window), 1);
    if (read < LEAST_SHARE || kernels.sampled == 0 ||
        kernels.active < LEAST_SHARE * kernels.sampled)
        findings_add(window->findings, FINDING_FAILURE, window->topic,
                     "%.0f%% of the time was sampled, and the SMs were active in %u of %u kernels. "
                     "Do not rely on --counters on this machine",
                     100 * read, kernels.active, kernels.sampled);
    else if (inside < LEAST_CONTRAST * between)
        findings_untested(window->findings, FINDING_WARNING, window->topic,
                          "the SMs were %.1f%% active in the kernels and %.1f%% between them. End "
                          "other work on the GPU, and try again",
                          inside, between);
    else
        findings_add(
            window->findings, FINDING_OK, window->topic,
            "%.0f%% of the time was sampled; the SMs were %.1f%% active in %u kernels, and "
            "%.1f%% between them",
            100 * read, inside, kernels.sampled, between);
}

void selftest_counters(const struct selftest_window *window)
{
    const struct trace *trace = window->trace;
    const char *absent = trace_note_text(trace, "no-counters");
    const char *refused = trace_note_text(trace, "counters-refused");
    struct counter_series lanes;
    if (refused)
        findings_add(window->findings, FINDING_NOTE, window->topic, "%s", refused);
    if (absent)
        findings_untested(window->findings, FINDING_WARNING, window->topic, "%s", absent);
    else if (trace->gpus.count == 0)
        findings_untested(window->findings, FINDING_WARNING, window->topic,
                          "there are no kernels to hold them against");
    else if (counter_means_find(trace, trace->gpus.items[0].id, &lanes))
        compare(window, &lanes);
    else
        findings_add(window->findings, FINDING_FAILURE, window->topic,
                     "no sample came for the pipeline's GPU. Do not rely on --counters on this "
                     "machine");
}
