/* The Verdict view: for each GPU its rates, then the changes that pay and the causes, since those
 * are what one can act on. */

#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/sites.h"
#include "model/naming/symbol.h"
#include "tui/report/hardware_wording.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/pages/verdict_hardware.h"
#include "tui/viewer/state/lead_limit.h"
#include "tui/viewer/timeline/banner.h"

enum {
    MODELS_LISTED = 16,
    PAIRS_LISTED = 15,
    KERNELS_LISTED = 8,
    BAR_WIDTH = 12,
    RATE_WIDTH = 7
};

/* Whether there is a site that neither text names. */
static bool is_untold(const struct trace *trace, uint32_t site, const char *one, const char *other)
{
    struct site_text place = sites_place(trace, site);
    return site && !strstr(one, place.text) && !strstr(other, place.text);
}

static void write_causes(struct page *page, const struct trace *trace, const struct gpu_result *gpu)
{
    if (gpu->causes.count > 0)
        page_heading(page, "Why: each cause, with its share of the lost overlap");
    for (size_t i = 0; i < gpu->causes.count; i++) {
        const struct cause *cause = &gpu->causes.items[i];
        struct placed target = {cause->lane, NO_ID, {cause->at.from_ns, cause->at.to_ns, 0, 0}};
        struct pen *pen = page_item(page, target), name = grid_field(pen, 16);
        grid_text(&name, STYLE_STRONG, analysis_cause_name(cause->id));
        page_bar(pen, BAR_WIDTH, STYLE_WARN, cause->share);
        page_figure(pen, 5, STYLE_STRONG, page_percent(cause->share).text);
        if (page->in_chosen && cause->lane != NO_ID)
            grid_right(pen, STYLE_DIM, "Enter shows an instance ");
        grid_text(page_line(page), STYLE_DIM, "  seen  ");
        page_wrap_text(page, STYLE_PLAIN, cause->evidence);
        if (is_untold(trace, cause->site, cause->evidence, cause->fix)) {
            grid_text(page_line(page), STYLE_DIM, "  in    ");
            page_wrap_text(page, STYLE_PLAIN, sites_describe(trace, cause->site).text);
        }
        grid_text(page_line(page), STYLE_GOOD, "  fix   ");
        page_wrap_text(page, STYLE_PLAIN, cause->fix);
    }
}

static void write_pairs(struct page *page, const struct gpu_result *gpu)
{
    if (gpu->pairs.count > 0)
        page_heading(page, "Pairs: how much of the less busy one ran together with the other");
    for (size_t i = 0; i < gpu->pairs.count && i < PAIRS_LISTED; i++) {
        const struct pair *pair = &gpu->pairs.items[i];
        struct pen *pen = page_line(page), verdict = grid_field(pen, 16);
        grid_text(&verdict, STYLE_PLAIN, analysis_verdict_name(pair->verdict));
        page_bar(pen, BAR_WIDTH, STYLE_GOOD, pair->parallel_share);
        page_figure(pen, 5, STYLE_STRONG, page_percent(pair->parallel_share).text);
        grid_format(pen, STYLE_PLAIN, "  %s", gpu->models.items[pair->a].name);
        grid_text(pen, STYLE_DIM, " and ");
        grid_text(pen, STYLE_PLAIN, gpu->models.items[pair->b].name);
    }
    if (gpu->pairs.count > PAIRS_LISTED)
        grid_format(page_line(page), STYLE_DIM,
                    "and %zu lighter pairs: dstop report --json has all",
                    gpu->pairs.count - PAIRS_LISTED);
}

static void write_models(struct page *page, struct viewer *viewer, const struct gpu_result *gpu)
{
    char buffer[CAPTION_BYTES];
    if (gpu->models.count > 0)
        page_heading(page, "Models: how the work was grouped, and how busy each kept the GPU");
    for (size_t i = 0; i < gpu->models.count; i++) {
        const struct model *model = &gpu->models.items[i];
        enum style style = STYLE_HUE + state_hue(viewer, model->name);
        double share = gpu->judged_ns > 0 ? (double)model->busy_ns / (double)gpu->judged_ns : -1;
        struct pen *pen = page_line(page), grouping = grid_field(pen, 16);
        grid_format(&grouping, STYLE_DIM, "by %s", analysis_grouping_name(model->grouping));
        page_bar(pen, BAR_WIDTH, style, share);
        page_figure(pen, 5, STYLE_STRONG, page_percent(share).text);
        grid_format(pen, style, "  %s", model->name);
        grid_format(pen, STYLE_DIM, "  %s %s", page_count(model->kernels).text,
                    wording_launched(gpu));
        for (size_t s = 0; s < model->streams.count && pen->x < pen->end; s++)
            grid_format(pen, STYLE_DIM, ", %s",
                        caption_stream(viewer->trace, model->streams.items[s], buffer));
        if (model->process != NO_ID)
            grid_format(pen, STYLE_DIM, ", %s",
                        caption_process(viewer->trace, model->process, buffer));
        if (is_untold(viewer->trace, model->site, model->name, ""))
            page_wrap_text(page_label(page, "  launched in"), STYLE_PLAIN,
                           sites_describe(viewer->trace, model->site).text);
    }
}

/* Writes nothing if there is nothing to say. */
static void write_words(struct page *page, const char *label, enum style style,
                        struct wording words)
{
    if (words.text[0])
        page_wrap_text(page_label(page, label), style, words.text);
}

static struct units_text rate_text(double rate_hz)
{
    return rate_hz < 0 ? (struct units_text){"–"} : wording_rate(rate_hz);
}

static void write_rates(struct page *page, struct viewer *viewer, const struct gpu_result *gpu)
{
    if (gpu->models.count == 0)
        return;
    int name_width = page_within(page->grid->columns - 50, 10, 40);
    page_line(page);
    grid_format(page_line(page), STYLE_DIM, "%-*s%*s%*s%10s%11s", name_width, "model", RATE_WIDTH,
                "fps", RATE_WIDTH + 1, "alone", "untraced", "GPU/frame");
    for (size_t i = 0; i < gpu->models.count && i < MODELS_LISTED; i++) {
        const struct model *model = &gpu->models.items[i];
        struct pen *pen = page_line(page), name = grid_field(pen, name_width);
        grid_text(&name, STYLE_HUE + state_hue(viewer, model->name), model->name);
        page_figure(pen, RATE_WIDTH, STYLE_STRONG, rate_text(model->rate_hz).text);
        page_figure(pen, RATE_WIDTH + 1, STYLE_PLAIN, rate_text(model->alone_hz).text);
        page_figure(pen, 10, STYLE_PLAIN,
                    rate_text(gpu->untraced_hz ? gpu->untraced_hz[i] : UNMEASURED).text);
        page_figure(pen, 11, STYLE_PLAIN, page_time(model->frame_gpu_ns).text);
    }
    if (gpu->models.count > MODELS_LISTED)
        grid_format(page_line(page), STYLE_DIM,
                    "and %zu less busy models: dstop report --json has all",
                    gpu->models.count - MODELS_LISTED);
    write_words(page, "gain", STYLE_PLAIN, wording_gain(gpu));
    write_words(page, "told apart", STYLE_PLAIN, wording_proviso(gpu));
    write_words(page, "tracing", STYLE_PLAIN, wording_slowdown(gpu->slowdown));
}

/* Those that offer something, or else the others. */
static void write_changes(struct page *page, const struct trace *trace,
                          const struct gpu_result *gpu, bool offering)
{
    static const enum style styles[OUTLOOKS] = {[OUTLOOK_FRAMES] = STYLE_GOOD,
                                                [OUTLOOK_HEADROOM] = STYLE_GOOD,
                                                [OUTLOOK_NO_HELP] = STYLE_PLAIN,
                                                [OUTLOOK_HURTS] = STYLE_BAD};
    for (size_t i = 0, written = 0; i < gpu->changes.count; i++) {
        const struct change *change = &gpu->changes.items[i];
        if ((change->outlook <= OUTLOOK_HEADROOM) != offering)
            continue;
        if (written++ == 0)
            page_heading(page, offering ? "What to change: best first, as predicted without tracing"
                                        : "What to leave: as predicted without tracing");
        struct pen outlook = grid_field(page_line(page), 16);
        grid_text(&outlook, styles[change->outlook], wording_outlook(change->outlook));
        page_wrap(page, STYLE_STRONG, "%s: %s", change->brief,
                  wording_speedup(change->speedup, change->low, change->high).text);
        write_words(page, "", STYLE_PLAIN, wording_effect(gpu, change));
        if (offering)
            page_wrap_text(page_label(page, "  how"), STYLE_PLAIN, change->text);
        if (offering && is_untold(trace, change->site, change->brief, change->text))
            page_wrap_text(page_label(page, "  in"), STYLE_PLAIN,
                           sites_describe(trace, change->site).text);
    }
}

static void write_share(struct page *page, const char *label, enum style style, double share,
                        const char *meaning)
{
    struct pen *pen = &page_label(page, label)->pen;
    page_bar(pen, BAR_WIDTH, style, share);
    page_figure(pen, 5, STYLE_STRONG, page_percent(share).text);
    grid_format(pen, STYLE_DIM, "  %s", meaning);
}

static void write_use(struct page *page, const struct trace *trace, const struct gpu_result *gpu)
{
    static const char *const idles[IDLE_REASONS] = {
        [IDLE_COPYING] = "a copy or memset ran",
        [IDLE_QUEUED] = "work was launched and had not begun",
        [IDLE_LAUNCHING] = "the next launch was under way",
        [IDLE_WAITING] = "the launcher was in a CUDA call that waits",
        [IDLE_HOST] = "the launcher was busy or asleep outside CUDA",
        [IDLE_UNKNOWN] = "for a reason that was not recorded",
    };
    const struct gpu_utilization *use = &gpu->use;
    char buffer[CAPTION_BYTES];
    page_heading(page, "Utilization: is the GPU used well?");
    write_share(page, "busy", STYLE_GOOD, use->busy_share, "a kernel ran");
    for (int reason = 0; reason < IDLE_REASONS && gpu->judged_ns > 0; reason++)
        if (use->idle_ns[reason] > gpu->judged_ns / 200)
            write_share(page, "idle", STYLE_WARN,
                        (double)use->idle_ns[reason] / (double)gpu->judged_ns, idles[reason]);
    if (use->fill >= 0)
        write_share(page, "occupancy", STYLE_GOOD, use->fill, "at most, by the kernels' grids");
    if (use->copy_ns > 0 && use->copy_hidden_ns >= 0)
        write_share(page, "copies hidden", STYLE_GOOD,
                    (double)use->copy_hidden_ns / (double)use->copy_ns,
                    "of copy time lay behind kernels");
    for (size_t i = 0; i < use->queue_waits.count; i++)
        page_wrap(page_label(page, "queue wait"), STYLE_PLAIN, "median %s, p99 %s in %s",
                  page_time(use->queue_waits.items[i].median_ns).text,
                  page_time(use->queue_waits.items[i].p99_ns).text,
                  caption_process(trace, use->queue_waits.items[i].process, buffer));
    if (use->kernels.count > 0) {
        page_line(page);
        grid_format(page_line(page), STYLE_DIM, "%9s%10s%11s%10s%10s  %s", "total", "median",
                    "occupancy", "queued", "its p99", "kernel");
    }
    for (size_t i = 0; i < use->kernels.count && i < KERNELS_LISTED; i++) {
        const struct kernel_figures *kernel = &use->kernels.items[i];
        struct pen *pen = page_line(page);
        page_figure(pen, 9, STYLE_PLAIN, page_time(kernel->sum_ns).text);
        page_figure(pen, 10, STYLE_PLAIN, page_time(kernel->median_ns).text);
        page_figure(pen, 11, STYLE_PLAIN, page_percent(kernel->fill).text);
        page_figure(pen, 10, STYLE_PLAIN, page_time(kernel->queue_median_ns).text);
        page_figure(pen, 10, STYLE_PLAIN, page_time(kernel->queue_p99_ns).text);
        grid_format(pen, STYLE_PLAIN, "  %s",
                    symbol_short(trace_text(trace, kernel->name), buffer, sizeof buffer));
    }
    struct wording turns = hardware_wording_preempted(use);
    if (turns.text[0]) {
        page_line(page);
        page_wrap_text(page, STYLE_DIM, turns.text);
    }
}

static void write_without_gpu(struct page *page, struct viewer *viewer,
                              const struct cached_analysis *cached, const char *scope)
{
    const struct analysis *analysis = cached->analysis;
    const struct cached_analysis *staged = lead_limit_find(viewer, cached);
    page_heading(page, scope);
    if (!staged || !stages_lead(viewer->trace, analysis, &staged->stages)) {
        banner_badge(page_line(page), analysis->verdict, NULL);
        page_wrap_text(page, STYLE_PLAIN, analysis->sentence);
    }
    if (!staged)
        return;
    banner_limit_badge(page_line(page), viewer->trace, analysis, &staged->stages);
    page_wrap_text(page, STYLE_STRONG, staged->stages.bottleneck.sentence);
    pages_bottleneck(page, viewer, staged);
}

static void write_page(struct page *page, void *context)
{
    struct viewer *viewer = context;
    const struct cached_analysis *cached = pages_analysis(page, viewer, ANALYSIS_VERDICT);
    if (!cached)
        return;
    const struct analysis *analysis = cached->analysis;
    char scope[64], heading[CAPTION_BYTES];
    state_scope(viewer, ANALYSIS_VERDICT, cached->span, scope);
    if (analysis->gpus.count == 0)
        write_without_gpu(page, viewer, cached, scope);
    for (size_t i = 0; i < analysis->gpus.count; i++) {
        const struct gpu_result *gpu =
            &analysis->gpus.items[(i + analysis->lead) % analysis->gpus.count];
        const struct gpu *facts = &viewer->trace->gpus.items[gpu->gpu];
        snprintf(heading, sizeof heading, "GPU %d%s%.100s, %s", facts->id, facts->name ? ", " : "",
                 trace_text(viewer->trace, facts->name), scope);
        page_heading(page, heading);
        banner_badge(page_line(page), gpu->verdict, gpu);
        page_wrap_text(page, STYLE_STRONG, gpu->sentence);
        if (gpu->advice) {
            grid_text(page_line(page), STYLE_KEY, "→ ");
            page_wrap_text(page, banner_advice_style(gpu), gpu->advice);
        }
        if (gpu->counters_advice) {
            grid_text(page_line(page), STYLE_DIM, "  ");
            page_wrap_text(page, STYLE_PLAIN, gpu->counters_advice);
        }
        write_rates(page, viewer, gpu);
        write_changes(page, viewer->trace, gpu, true);
        write_causes(page, viewer->trace, gpu);
        write_changes(page, viewer->trace, gpu, false);
        write_pairs(page, gpu);
        write_models(page, viewer, gpu);
        write_use(page, viewer->trace, gpu);
        verdict_hardware_counters(page, viewer->trace, gpu);
    }
    verdict_hardware_write(page, viewer->trace, analysis);
    if (analysis->warnings.count > 0)
        page_heading(page, "Warnings");
    for (size_t i = 0; i < analysis->warnings.count; i++) {
        grid_text(page_line(page), STYLE_WARN, "! ");
        page_wrap_text(page, STYLE_PLAIN, analysis->warnings.items[i].text);
    }
}

void verdict_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, write_page);
}
