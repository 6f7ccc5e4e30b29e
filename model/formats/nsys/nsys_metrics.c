/* The GPU metrics of an Nsight Systems export, as counters. A row has its sample's start, and no
 * length: it lasts until the next, unless that comes much later than usual. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yajl/yajl_parse.h>

#include "model/formats/nsys/nsys.h"
#include "model/trace/hardware.h"

/* Rounding can give a little over 100. Beyond this, a value is no share. */
#define MOST_PERCENT 110.0

enum {
    GPU_MASK = 0xFF, /* of a typeId: the system's number of the GPU */
    BOARD = 0x100    /* in place of that: a Tegra's SoC metrics */
};

/* Memory bandwidth is the sum of two halves. */
enum {
    READ = 1,
    WRITTEN = 2,
    WHOLE = READ | WRITTEN
};

static const struct nsys_metric {
    const char *name;
    enum counter counter;
    unsigned halves;
} metrics[] = {
    {"SMs Active", COUNTER_SM_ACTIVE, WHOLE},
    {"SM Active", COUNTER_SM_ACTIVE, WHOLE},
    {"Compute Warps in Flight", COUNTER_WARPS, WHOLE},
    {"Tensor Active", COUNTER_TENSOR, WHOLE},
    {"DRAM Read Bandwidth", COUNTER_DRAM, READ},
    {"DRAM Write Bandwidth", COUNTER_DRAM, WRITTEN},
    {"DRAM Read Throughput", COUNTER_DRAM, READ},
    {"DRAM Write Throughput", COUNTER_DRAM, WRITTEN},
    {"VRAM Read Bandwidth", COUNTER_DRAM, READ},
    {"VRAM Write Bandwidth", COUNTER_DRAM, WRITTEN},
};

/* One counter of one GPU, while its table is read. */
struct nsys_series {
    uint32_t source; /* a GPU's number, or BOARD */
    enum counter counter;
    uint32_t lane;
    int64_t time_ns;   /* of the sample that is being read */
    int64_t period_ns; /* 0 until two have come */
    double percent;
    unsigned halves;
    struct slice held; /* until it is known that the next is not equal */
};

/* Its index, or NO_ID. Later versions name a unit, and give some metrics in several. */
static uint32_t find_metric(const char *name)
{
    for (uint32_t i = 0; i < COUNT_OF(metrics); i++) {
        size_t length = strlen(metrics[i].name);
        if (strncasecmp(name, metrics[i].name, length) == 0 &&
            (name[length] == '\0' || strcmp(name + length, " [Throughput %]") == 0))
            return i;
    }
    return NO_ID;
}

/* NO_ID where an earlier table gave that counter, or the GPU is in doubt. */
static uint32_t lane_for(struct nsys *nsys, uint32_t source, enum counter counter)
{
    struct trace *trace = nsys->trace;
    uint32_t gpu = source != BOARD          ? nsys_sampled_gpu(nsys, source)
                   : trace->gpus.count == 0 ? nsys_sampled_gpu(nsys, 0)
                   : trace->gpus.count == 1 ? 0
                                            : NO_ID;
    if (gpu == NO_ID ||
        process_table_recall(nsys->table, FACT_COUNTED, gpu, counter, NO_ID) == nsys->ingest->pass)
        return NO_ID;
    process_table_learn(nsys->table, FACT_COUNTED, gpu, counter, nsys->ingest->pass);
    return trace_lane(trace, LANE_METER,
                      hardware_add_counter(trace, trace->gpus.items[gpu].id, counter));
}

static struct nsys_series *series_of(struct nsys *nsys, uint32_t source, enum counter counter)
{
    for (size_t i = 0; i < nsys->series.count; i++)
        if (nsys->series.items[i].source == source && nsys->series.items[i].counter == counter)
            return &nsys->series.items[i];
    struct nsys_series series = {.source = source,
                                 .counter = counter,
                                 .lane = lane_for(nsys, source, counter),
                                 .time_ns = TIME_MIN};
    if (ARRAY_PUSH(nsys->series, series))
        return &nsys->series.items[nsys->series.count - 1];
    nsys->trace->failed = true;
    return NULL;
}

/* Sampling begins long before a program's first call, and must not dilute its figures. */
static void offer_held(struct nsys *nsys, const struct nsys_series *series)
{
    struct span span = slice_span(series->held);
    if (nsys->trace->streams.count > 0)
        span = span_clip(span, nsys->ingest->extent);
    uint32_t label = trace_add_label(nsys->trace, &(struct label){.kind = SLICE_SAMPLE});
    if (span_length_ns(span) > 0)
        ingest_add(nsys->ingest, series->lane,
                   (struct slice){span.from_ns, span.to_ns, label, series->held.arg});
}

/* On some GPUs the period follows a clock, so it may grow, but only step by step. The first sample
 * is left out, since nothing tells whether a gap follows it. */
static void end_sample(struct nsys *nsys, struct nsys_series *series, int64_t next_ns)
{
    int64_t until_ns = series->time_ns == TIME_MIN ? 0 : next_ns - series->time_ns;
    int64_t period_ns = series->period_ns;
    bool follows = until_ns - period_ns <= period_ns / 2;
    struct slice slice = {.start_ns = series->time_ns,
                          .end_ns = series->time_ns + (follows ? until_ns : period_ns)};
    series->period_ns = follows || period_ns == 0 ? until_ns : period_ns + period_ns / 4;
    if (period_ns == 0 || series->halves != WHOLE ||
        !(series->percent >= 0 && series->percent <= MOST_PERCENT))
        return;
    slice.arg = (uint32_t)lround(fmin(series->percent, 100) * COUNTER_FULL_SCALE / 100);
    if (slice.start_ns == series->held.end_ns && slice.arg == series->held.arg) {
        series->held.end_ns = slice.end_ns;
        return;
    }
    offer_held(nsys, series);
    series->held = slice;
}

static void add_value(struct nsys *nsys, uint32_t source, const struct nsys_metric *metric,
                      int64_t time_ns, double percent)
{
    struct nsys_series *series = series_of(nsys, source, metric->counter);
    if (!series || series->lane == NO_ID)
        return;
    if (time_ns <= TIME_MIN || time_ns > TIME_MAX || time_ns < series->time_ns) {
        nsys->ingest->refused += nsys->ingest->pass == 0;
        return;
    }
    if (time_ns > series->time_ns) {
        end_sample(nsys, series, time_ns);
        series->time_ns = time_ns;
        series->percent = 0;
        series->halves = 0;
    }
    if (series->halves & metric->halves)
        return;
    series->percent += percent >= 0 ? percent : NAN;
    series->halves |= metric->halves;
}

static void end_table(struct nsys *nsys)
{
    for (size_t i = 0; i < nsys->series.count; i++) {
        struct nsys_series *series = &nsys->series.items[i];
        end_sample(nsys, series, series->time_ns + min_ns(series->period_ns, SECOND_NS));
        offer_held(nsys, series);
    }
    nsys->series.count = 0;
}

static void take_name(struct nsys *nsys, sqlite3_stmt *row)
{
    process_table_learn(nsys->table, FACT_METRIC, nsys_number(row, 0), nsys_number(row, 1),
                        find_metric(nsys_text(row, 2)));
}

const struct nsys_table nsys_gpu_metric_names = {
    "TARGET_INFO_GPU_METRICS", "typeId metricId metricName", 3, .take = take_name};
const struct nsys_table nsys_soc_metric_names = {
    "TARGET_INFO_SOC_METRICS", "typeId metricId metricName", 3, .take = take_name};

static void take_value(struct nsys *nsys, sqlite3_stmt *row, uint32_t source)
{
    uint32_t metric = process_table_recall(nsys->table, FACT_METRIC, nsys_number(row, 0),
                                           nsys_number(row, 1), NO_ID);
    if (metric == NO_ID)
        return;
    nsys->has_metrics = true;
    add_value(nsys, source, &metrics[metric], nsys_number(row, 2),
              nsys_has(row, 3) ? sqlite3_column_double(row, 3) : NAN);
}

static void take_gpu_value(struct nsys *nsys, sqlite3_stmt *row)
{
    take_value(nsys, row, nsys_id(row, 0) & GPU_MASK);
}

static void take_soc_value(struct nsys *nsys, sqlite3_stmt *row)
{
    take_value(nsys, row, BOARD);
}

const struct nsys_table nsys_gpu_metrics = {"GPU_METRICS", "typeId metricId timestamp value", 4,
                                            .take = take_gpu_value, .end = end_table};
const struct nsys_table nsys_soc_metrics = {"SOC_METRICS", "typeId metricId timestamp value", 4,
                                            .take = take_soc_value, .end = end_table};

/* Older exports have each sample as one JSON object, whose values may be strings. */
struct nsys_sample {
    struct nsys *nsys;
    uint32_t source, metric; /* of the latest key */
    int64_t time_ns;
};

static int take_key(void *context, const unsigned char *key, size_t length)
{
    struct nsys_sample *sample = context;
    char name[64] = "";
    if (length < sizeof name)
        memcpy(name, key, length);
    sample->metric = find_metric(name);
    return true;
}

static int take_number(void *context, const char *digits, size_t length)
{
    struct nsys_sample *sample = context;
    char text[32] = "", *end;
    if (sample->metric == NO_ID || length >= sizeof text)
        return true;
    memcpy(text, digits, length);
    double percent = strtod(text, &end);
    add_value(sample->nsys, sample->source, &metrics[sample->metric], sample->time_ns,
              end != text ? percent : NAN);
    return true;
}

static int take_string(void *context, const unsigned char *text, size_t length)
{
    return take_number(context, (const char *)text, length);
}

/* A sample that has nothing of the SMs is the board's. */
static void take_generic(struct nsys *nsys, sqlite3_stmt *row)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = take_number, .yajl_string = take_string, .yajl_map_key = take_key};
    const char *text = nsys->has_metrics ? "" : nsys_text(row, 3);
    bool of_gpu = strstr(text, "\"SM") != NULL;
    if (!of_gpu && !strstr(text, "\"DRAM "))
        return;
    struct nsys_sample sample = {nsys, of_gpu ? nsys_id(row, 0) & GPU_MASK : BOARD, NO_ID,
                                 nsys_number(row, nsys_has(row, 1) ? 1 : 2)};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &sample);
    nsys->trace->failed |= !parser;
    if (!parser)
        return;
    yajl_parse(parser, (const unsigned char *)text, strlen(text));
    yajl_free(parser);
}

const struct nsys_table nsys_generic_events = {"GENERIC_EVENTS",
                                               "typeId timestamp rawTimestamp data", 0,
                                               .take = take_generic, .end = end_table};
