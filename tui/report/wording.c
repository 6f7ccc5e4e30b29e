/* Puts rates and predictions into words. A figure that was not measured is left out, or is a dash.
 */
#include "tui/report/wording.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A smaller change of latency is within the error of a prediction. */
#define NOTABLE_LATENCY 0.05

enum {
    MOST_NAMED = 4, /* models in one sentence */
};

void wording_append(struct wording *words, const char *format, ...)
{
    size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

struct units_text wording_rate(double rate_hz)
{
    struct units_text shown = {"-"};
    if (rate_hz >= 0)
        snprintf(shown.text, sizeof shown.text, rate_hz > 0 && rate_hz < 99.95 ? "%#.3g" : "%.0f",
                 rate_hz);
    return shown;
}

struct units_text wording_held(int64_t held, int64_t most_held)
{
    struct units_text shown = {""};
    if (held >= 0 && most_held > held)
        snprintf(shown.text, sizeof shown.text, "%d (%d)", (int)held, (int)most_held);
    else if (held >= 0)
        shown = units_decimal(held, 0);
    return shown;
}

struct wording wording_speedup(double speedup, double low, double high)
{
    struct wording words = {""};
    if (speedup >= 0)
        wording_append(&words, "%.2fx", speedup);
    if (speedup >= 0 && low >= 0 && high >= 0)
        wording_append(&words, " (%.2f-%.2fx)", low, high);
    return words;
}

const char *wording_outlook(enum outlook outlook)
{
    static const char *const words[OUTLOOKS] = {
        [OUTLOOK_FRAMES] = "more frames",
        [OUTLOOK_HEADROOM] = "headroom only",
        [OUTLOOK_NO_HELP] = "would not help",
        [OUTLOOK_HURTS] = "would hurt",
    };
    return words[outlook];
}

static void append_rates(struct wording *words, const struct gpu_result *gpu,
                         const struct change *change)
{
    size_t named = 0;
    for (size_t i = 0; change->rates_hz && i < gpu->models.count; i++) {
        if (change->rates_hz[i] < 0 || named++ >= MOST_NAMED)
            continue;
        wording_append(words, "%s%.100s ", named > 1 ? ", " : "", gpu->models.items[i].name);
        if (gpu->untraced_hz && gpu->untraced_hz[i] >= 0)
            wording_append(words, "%s ", wording_rate(gpu->untraced_hz[i]).text);
        wording_append(words, "→ %s fps", wording_rate(change->rates_hz[i]).text);
    }
    if (named > MOST_NAMED)
        wording_append(words, ", and %zu more", named - MOST_NAMED);
}

struct wording wording_latency(const struct change *change)
{
    struct wording words = {""};
    if (change->latency_ratio >= 0 && fabs(change->latency_ratio - 1) >= NOTABLE_LATENCY)
        wording_append(&words, "latency %+.0f%%", 100 * (change->latency_ratio - 1));
    return words;
}

struct wording wording_effect(const struct gpu_result *gpu, const struct change *change)
{
    struct wording words = {""};
    if (change->outlook == OUTLOOK_HEADROOM)
        wording_append(&words, "no more frames, as the source sets the rate");
    else
        append_rates(&words, gpu, change);
    struct wording latency = wording_latency(change);
    wording_append(&words, "%s%s", words.text[0] && latency.text[0] ? "; " : "", latency.text);
    return words;
}

struct wording wording_gain(const struct gpu_result *gpu)
{
    struct wording words = {""};
    size_t summed = 0;
    for (size_t i = 0; i < gpu->models.count; i++)
        summed += gpu->models.items[i].alone_hz > 0;
    if (gpu->gain >= 0 && summed > 1)
        wording_append(&words, "%.2fx over taking turns; it is %zux if %s", gpu->gain, summed,
                       summed == 2 ? "neither slows the other" : "none slows another");
    return words;
}

struct wording wording_proviso(const struct gpu_result *gpu)
{
    struct wording words = {""};
    for (size_t i = 0; i < gpu->models.count && !words.text[0]; i++)
        if (gpu->models.items[i].grouping == GROUPED_BY_WAIT)
            wording_append(&words,
                           "by the waits between them, in one thread and stream. One model that "
                           "waits in its middle looks the same, so the gain and the changes hold "
                           "only if they are independent");
    return words;
}

const char *wording_launched(const struct gpu_result *gpu)
{
    return gpu->graphs == 0 ? "kernels" : gpu->kernels == 0 ? "graphs" : "kernels and graphs";
}

struct wording wording_slowdown(double slowdown)
{
    struct wording words = {""};
    if (slowdown >= 0.01)
        wording_append(&words, "lowered the rates by about %.0f%%", 100 * slowdown);
    else if (slowdown >= 0)
        wording_append(&words, "lowered the rates by under 1%%");
    return words;
}
