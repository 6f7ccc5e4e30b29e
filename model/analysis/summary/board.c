/* Judges the meters. Each warning needs the samples that it speaks of to be there: a meter that was
 * not read supports no claim. */
#include "model/analysis/summary/board.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/analysis/hardware/engine_use.h"
#include "model/analysis/work/spans.h"
#include "model/base/units.h"

#define HELD_SHARE_LEAST 0.1 /* of the time, for a limit to be worth a warning */
#define LOW_CLOCK_SHARE 0.9  /* of the highest clock */
#define AT_LIMIT_SHARE 0.99
#define HOT_DEGREES 95.0 /* an Orin starts to lower its clocks a little above this */
#define IDLE_PERCENT 20.0
#define BUSY_ENGINE_SHARE 0.6

static const struct {
    const char *stem, *field, *name, *verb;
} engines[] = {
    {"dla", "active", "DLA 0", "on"},
    {"dla1", "active", "DLA 1", "on"},
    {"decoder", "load", "the video decoder", "busy"},
    {"encoder", "load", "the video encoder", "busy"},
    {"vic", "load", "the VIC", "busy"},
};

struct judge {
    const struct trace *trace;
    struct span span;
    int gpu;
    struct board_warning *warnings;
    size_t count;
};

/* The time in which the clock was low for one reason, and the clock summed over that time. */
struct clock_sum {
    double time_ns, megahertz_ns;
};

uint32_t board_process_meter(const struct trace *trace, const char *key, uint32_t process)
{
    for (uint32_t i = 0; i < trace->meters.count; i++)
        if (trace->meters.items[i].process == process + 1 &&
            strcmp(trace_text(trace, trace->meters.items[i].key), key) == 0)
            return i;
    return NO_ID;
}

uint32_t board_meter(const struct trace *trace, const char *key)
{
    return board_process_meter(trace, key, NO_ID);
}

void board_process_meters(const struct trace *trace, const char *key, uint32_t *meters)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        meters[i] = NO_ID;
    for (uint32_t i = 0; i < trace->meters.count; i++) {
        const struct meter *meter = &trace->meters.items[i];
        if (meter->process && strcmp(trace_text(trace, meter->key), key) == 0)
            meters[meter->process - 1] = i;
    }
}

/* Only a Jetson lists a power mode, even where it cannot be read. An IGX may have a card too. */
bool board_shares_memory(const struct trace *trace)
{
    uint32_t own = board_meter(trace, "gpu.memory");
    return board_meter(trace, "power.mode") != NO_ID &&
           (own == NO_ID || trace->meters.items[own].absent);
}

static double in_units(const struct trace *trace, uint32_t meter, int32_t value)
{
    int32_t divisor = trace->meters.items[meter].divisor;
    return (double)value / (divisor > 0 ? divisor : 1);
}

/* NULL for a meter that has no readings, as an engine's has none. */
static const struct lane *lane_of(const struct trace *trace, uint32_t meter)
{
    if (meter == NO_ID || trace->meters.items[meter].lane == NO_ID)
        return NULL;
    const struct lane *lane = &trace->lanes.items[trace->meters.items[meter].lane];
    return lane->kind == LANE_METER && lane->rows.count ? lane : NULL;
}

/* Empty for a slice that is no reading. */
static struct span span_of(const struct trace *trace, struct slice slice, struct span within)
{
    return trace_label(trace, slice.label)->kind == SLICE_SAMPLE
               ? span_clip(slice_span(slice), within)
               : (struct span){0};
}

/* `seen` runs from the start of the first sample so far to the start of the last. */
static void add_sample(struct board_reading *reading, struct span *seen, struct span span,
                       double value)
{
    int64_t length_ns = min_ns(span_length_ns(span), TIME_MAX - reading->read_ns);
    if (length_ns == 0)
        return;
    if (reading->read_ns == 0 || value < reading->least)
        reading->least = value;
    if (reading->read_ns == 0 || value > reading->most)
        reading->most = value;
    reading->first = span.from_ns < seen->from_ns ? value : reading->first;
    reading->last = span.from_ns > seen->to_ns ? value : reading->last;
    *seen = span_hull(*seen, (struct span){span.from_ns, span.from_ns});
    reading->sum += value;
    reading->mean += value * (double)length_ns;
    reading->read_ns += length_ns;
}

bool board_read(const struct trace *trace, uint32_t meter, struct span span,
                struct board_reading *reading)
{
    const struct lane *lane = lane_of(trace, meter);
    struct span seen = SPAN_NONE;
    *reading = (struct board_reading){0};
    for (size_t r = 0; lane && r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t end = row_starting_from(row, span.to_ns);
        for (size_t i = row_open_from(row, span.from_ns); i < end; i++) {
            struct slice slice = row_slice(row, i);
            add_sample(reading, &seen, span_of(trace, slice, span),
                       in_units(trace, meter, (int32_t)slice.arg));
        }
    }
    if (reading->read_ns > 0)
        reading->mean /= (double)reading->read_ns;
    return reading->read_ns > 0;
}

static uint32_t meter_of(const struct judge *judge, const char *stem, const char *field)
{
    char key[64];
    snprintf(key, sizeof key, "%s%.0d.%s", stem, judge->gpu, field);
    return board_meter(judge->trace, key);
}

static double full_scale(const struct trace *trace, uint32_t meter)
{
    return in_units(trace, meter, trace->meters.items[meter].full_scale);
}

/* -1 when it was not read. */
static double mean_of(const struct judge *judge, uint32_t meter, struct span span)
{
    struct board_reading reading;
    return board_read(judge->trace, meter, span, &reading) ? reading.mean : -1;
}

__attribute__((format(printf, 3, 4))) static void warn(struct judge *judge, const char *id,
                                                       const char *format, ...)
{
    if (judge->count == BOARD_WARNINGS_MOST)
        return;
    struct board_warning *warning = &judge->warnings[judge->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning->text, sizeof warning->text, format, arguments);
    va_end(arguments);
    warning->id = id;
}

/* An idle GPU lowers its clock by itself, so a low clock counts only while a limit holds it: one
 * that the driver reports, or one that the clock sits at. Returns the time that has samples. */
static double sum_held(const struct judge *judge, uint32_t clock, struct clock_sum *heat,
                       struct clock_sum *power)
{
    const struct row *row = lane_of(judge->trace, clock)->rows.items[0];
    uint32_t limit = meter_of(judge, "gpu", "clock_limit");
    uint32_t by_heat = meter_of(judge, "gpu", "held_by_heat");
    uint32_t by_power = meter_of(judge, "gpu", "held_by_power");
    uint32_t temperature = meter_of(judge, "gpu", "temperature");
    double read_ns = 0, low = LOW_CLOCK_SHARE * full_scale(judge->trace, clock);
    size_t end = row_starting_from(row, judge->span.to_ns);
    for (size_t i = row_open_from(row, judge->span.from_ns); i < end; i++) {
        struct span span = span_of(judge->trace, row_slice(row, i), judge->span);
        double megahertz = in_units(judge->trace, clock, (int32_t)row_slice(row, i).arg);
        double length_ns = (double)span_length_ns(span), most = mean_of(judge, limit, span);
        double hot = mean_of(judge, by_heat, span);
        bool at_limit = most > 0 && megahertz >= AT_LIMIT_SHARE * most;
        struct clock_sum *held = NULL;
        if (hot >= 0.5 ? most < 0 || at_limit
                       : hot < 0 && at_limit && mean_of(judge, temperature, span) >= HOT_DEGREES)
            held = heat;
        else if (at_limit || mean_of(judge, by_power, span) >= 0.5)
            held = power;
        read_ns += length_ns;
        if (held && megahertz < low) {
            held->time_ns += length_ns;
            held->megahertz_ns += megahertz * length_ns;
        }
    }
    return read_ns;
}

static void describe_hold(const struct judge *judge, uint32_t clock, struct clock_sum held,
                          double read_ns, char *text, size_t size)
{
    snprintf(text, size, "GPU %d's clock was held at %.0f of %.0f MHz for %.0f%% of the time",
             judge->gpu, held.megahertz_ns / held.time_ns, full_scale(judge->trace, clock),
             100 * held.time_ns / read_ns);
}

static void judge_clock(struct judge *judge)
{
    const struct trace *trace = judge->trace;
    uint32_t clock = meter_of(judge, "gpu", "clock"), mode = board_meter(trace, "power.mode");
    struct clock_sum heat = {0}, power = {0};
    struct board_reading reading;
    char hold[128], detail[160] = "";
    if (!lane_of(trace, clock))
        return;
    double read_ns = sum_held(judge, clock, &heat, &power);
    if (heat.time_ns > 0 && heat.time_ns >= HELD_SHARE_LEAST * read_ns) {
        describe_hold(judge, clock, heat, read_ns, hold, sizeof hold);
        if (board_read(trace, meter_of(judge, "gpu", "temperature"), judge->span, &reading))
            snprintf(detail, sizeof detail, " (up to %.0f °C)", reading.most);
        warn(judge, "gpu-clock-heat",
             "%s by heat%s, so kernels ran slower. Check the fan and the air", hold, detail);
    }
    if (power.time_ns == 0 || power.time_ns < HELD_SHARE_LEAST * read_ns)
        return;
    describe_hold(judge, clock, power, read_ns, hold, sizeof hold);
    if (meter_of(judge, "gpu", "clock_limit") == NO_ID) {
        warn(judge, "gpu-clock-power",
             "%s by its power limit, so kernels ran slower. See: nvidia-smi -q -d POWER", hold);
        return;
    }
    const char *name =
        mode == NO_ID ? NULL : strchr(trace_text(trace, trace->meters.items[mode].name), '(');
    if (name)
        snprintf(detail, sizeof detail, " %s", name);
    warn(judge, "gpu-clock-power",
         "%s by the limit of the power mode%s, so kernels ran slower. List the modes with: sudo "
         "nvpmodel -p --verbose; choose one with: sudo nvpmodel -m NUMBER",
         hold, detail);
}

struct busy_engines {
    char text[256];
};

static void add_if_busy(struct busy_engines *busy, const char *name, const char *verb, double share)
{
    size_t used = strlen(busy->text);
    if (share >= BUSY_ENGINE_SHARE)
        snprintf(busy->text + used, sizeof busy->text - used, "%s%.40s was %s %.0f%%",
                 used ? " and " : "", name, verb, 100 * share);
}

/* -1 unless the meter is an engine's jobs, which are known for that long. */
static double jobs_share(const struct judge *judge, uint32_t meter, int64_t least_ns)
{
    uint32_t lane = meter == NO_ID || judge->gpu > 0 ? NO_ID : engine_use_lane(judge->trace, meter);
    struct engine_figures use;
    return lane != NO_ID && engine_use_busy(judge->trace, lane, judge->span, &use) &&
                   use.known_ns >= least_ns
               ? use.busy_share
               : -1;
}

/* An engine's jobs say more than its meter, which for a DLA shows only that it is on. */
static void judge_engines(struct judge *judge)
{
    const struct trace *trace = judge->trace;
    struct board_reading load, engine;
    struct busy_engines busy = {""};
    if (!board_read(trace, meter_of(judge, "gpu", "load"), judge->span, &load) ||
        load.mean >= IDLE_PERCENT)
        return;
    for (uint32_t meter = 0; meter < trace->meters.count; meter++)
        add_if_busy(&busy, trace_text(trace, trace->meters.items[meter].name), "busy",
                    jobs_share(judge, meter, load.read_ns / 2));
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        uint32_t meter = meter_of(judge, engines[i].stem, engines[i].field);
        if (board_read(trace, meter, judge->span, &engine) && engine.read_ns >= load.read_ns / 2 &&
            full_scale(trace, meter) > 0 &&
            jobs_share(judge, meter_of(judge, engines[i].stem, "jobs"), load.read_ns / 2) < 0)
            add_if_busy(&busy, engines[i].name, engines[i].verb,
                        engine.mean / full_scale(trace, meter));
    }
    if (busy.text[0])
        warn(judge, "other-engine-busy",
             "GPU %d's load was only %.0f%%, but %s of the time. That work has no kernels in the "
             "timeline and may set the pace: look at its lane before changing the GPU's work",
             judge->gpu, load.mean, busy.text);
}

static void judge_current(struct judge *judge)
{
    struct board_reading events;
    if (board_read(judge->trace, board_meter(judge->trace, "power.overcurrent"), judge->span,
                   &events) &&
        events.sum >= 1)
        warn(
            judge, "over-current",
            "The board drew too much current %.0f time%s in %s. Each time it slows the CPU and the "
            "GPU for a moment, which need not show in their clocks. Check the power supply, or "
            "choose a lower power mode with: sudo nvpmodel -m NUMBER",
            events.sum, events.sum < 2 ? "" : "s", units_time(events.read_ns).text);
}

static bool is_traced(const struct trace *trace, int gpu)
{
    for (size_t i = 0; i < trace->gpus.count; i++)
        if (trace->gpus.items[i].id == gpu)
            return true;
    return gpu == 0 && board_meter(trace, "gpu1.load") == NO_ID;
}

size_t board_warnings(const struct trace *trace, struct span span,
                      struct board_warning warnings[BOARD_WARNINGS_MOST])
{
    struct judge judge = {trace, span_clip(span, trace->window), 0, warnings, 0};
    judge_current(&judge);
    for (; trace->meters.count > 0 && judge.gpu < BOARD_GPUS_MOST; judge.gpu++) {
        if (is_traced(trace, judge.gpu)) {
            judge_clock(&judge);
            judge_engines(&judge);
        }
    }
    return judge.count;
}
