/* The table of framework knowledge. The first rule that fits a label decides. */
#include "model/naming/frameworks.h"

#include <string.h>

#include "model/naming/names.h"

static const struct {
    const char *name;
    uint32_t flag;
} frameworks[] = {
    [FRAMEWORK_DEEPSTREAM] = {"DeepStream", PROCESS_DEEPSTREAM},
    [FRAMEWORK_HOLOSCAN] = {"Holoscan", PROCESS_HOLOSCAN},
    [FRAMEWORK_PYTORCH] = {"PyTorch", PROCESS_PYTORCH},
    [FRAMEWORK_TENSORRT] = {"TensorRT", PROCESS_TENSORRT},
    [FRAMEWORK_GSTREAMER] = {"GStreamer", PROCESS_GSTREAMER},
    [FRAMEWORK_NONE] = {"", 0},
};

// clang-format off
#define DEEPSTREAM_ELEMENT(type, element) \
    {FRAMEWORK_DEEPSTREAM, type ": UID=*", "buffer_process batch_num", RANGE_IN_TO_OUT, \
     element " $d buffer_process", element " $d"}, \
    {FRAMEWORK_DEEPSTREAM, type ": UID=*", "* batch_num", 0, element " $d $n", element " $d"}, \
    {FRAMEWORK_DEEPSTREAM, type ": UID=*", "*", 0, element " $d $n", element " $d"}
// clang-format on

/* A pattern has at most one *, which stands for any text. Names are matched without their counter.
 * In a form, $d and $n are what the * stood for in the domain and the name, and $c is the category.
 * No form leaves the name as it is. A domain is lost when it was made before the attach, so the
 * names that are distinctive enough are also known without one. */
static const struct rule {
    enum framework framework;
    const char *domain, *name;
    unsigned traits;
    const char *stage, *model;
} rules[] = {
    DEEPSTREAM_ELEMENT("GstNvInfer", "nvinfer"),
    DEEPSTREAM_ELEMENT("GstNvInferServer", "nvinferserver"),
    DEEPSTREAM_ELEMENT("GstNvDsPreProcess", "nvdspreprocess"),
    {FRAMEWORK_DEEPSTREAM, "*", "buffer_process batch_num", RANGE_IN_TO_OUT, NULL, NULL},
    {FRAMEWORK_NONE, "*", "*_(Frame)", 0, "$n", "$n"},
    {FRAMEWORK_NONE, "*", "*_process(Batch)", 0, "$n process", "$n"},
    {FRAMEWORK_HOLOSCAN, "*", "tick codelet: *", RANGE_SCHEDULED, "$n", "$n"},
    {FRAMEWORK_HOLOSCAN, "*", "entity state update: *", RANGE_NOT_WORK, NULL, NULL},
    {FRAMEWORK_HOLOSCAN, "*", "entity check: *", RANGE_NOT_WORK, NULL, NULL},
    {FRAMEWORK_HOLOSCAN, "*", "term check: *", RANGE_NOT_WORK, NULL, NULL},
    {FRAMEWORK_HOLOSCAN, "*", "scheduling term onExecute calls", RANGE_NOT_WORK, NULL, NULL},
    {FRAMEWORK_HOLOSCAN, "Holoscan", "compute", RANGE_SCHEDULED, "$c", "$c"},
    {FRAMEWORK_HOLOSCAN, "Holoscan", "tick", RANGE_SCHEDULED, "$c", "$c"},
    {FRAMEWORK_HOLOSCAN, "Holoscan", "*", RANGE_NOT_WORK, NULL, NULL},
    /* Its ranges, unnamed after a late attach. GXF's tick around them has the operator's name. */
    {FRAMEWORK_HOLOSCAN, "*", "(libholoscan*", RANGE_NOT_WORK, NULL, NULL},
    {FRAMEWORK_HOLOSCAN, "GXF", "*", 0, NULL, NULL},
    {FRAMEWORK_TENSORRT, "*", "ExecutionContext::enqueue*", RANGE_FOLDS, NULL, NULL},
    {FRAMEWORK_TENSORRT, "TensorRT", "ExecutionContext::execute*", RANGE_FOLDS, NULL, NULL},
    {FRAMEWORK_TENSORRT, "*", "(libnvinfer.so*", RANGE_FOLDS, NULL, NULL},
    {FRAMEWORK_TENSORRT, "TensorRT", "*", 0, NULL, NULL},
    {FRAMEWORK_PYTORCH, "", "ProfilerStep", RANGE_ENVELOPE, NULL, NULL},
    {FRAMEWORK_NONE, "*", "wait*", RANGE_WAITS, NULL, NULL},
    {FRAMEWORK_NONE, "*", "idle*", RANGE_WAITS, NULL, NULL},
};

static const struct {
    const char *name, *model;
} stream_rules[] = {
    {"nvdsinfer_infer_uid=*", "nvinfer $n"},
    {"nvdsinfer_preprocess_uid=*", "nvinfer $n"},
    {"nvdsinfer_postproc_uid=*", "nvinfer $n"},
};

enum {
    NAME_BYTES = 512,
    /* A process's domains show in the first slices of each row. */
    SLICES_SAMPLED = 64
};

struct captured {
    const char *text;
    size_t length;
};

struct match {
    struct captured domain, name, category;
};

static bool fits(const char *pattern, const char *text, struct captured *rest)
{
    const char *star = strchr(pattern, '*');
    size_t length = strlen(text);
    *rest = (struct captured){text, length};
    if (!star)
        return strcmp(pattern, text) == 0;
    size_t before = (size_t)(star - pattern), after = strlen(star + 1);
    if (length < before + after || strncmp(pattern, text, before) != 0 ||
        strcmp(star + 1, text + length - after) != 0)
        return false;
    *rest = (struct captured){text + before, length - before - after};
    return true;
}

static const struct rule *find_rule(const struct trace *trace, const struct label *label,
                                    const char *stem, struct match *match)
{
    if (!label_is_range(label))
        return NULL;
    const char *category = trace_text(trace, label->category);
    match->category = (struct captured){category, strlen(category)};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (fits(rule->domain, trace_text(trace, label->domain), &match->domain) &&
            fits(rule->name, stem, &match->name))
            return rule;
    return NULL;
}

static const struct rule *rule_of(const struct trace *trace, uint32_t label)
{
    char stem[NAME_BYTES];
    struct match match;
    return find_rule(trace, trace_label(trace, label),
                     names_stem(trace, (struct slice){.label = label}, stem, sizeof stem), &match);
}

/* False when the form needs a piece that is empty. */
static bool fill(const char *form, const struct match *match, char *buffer, size_t size)
{
    size_t used = 0;
    for (; *form; form++) {
        struct captured piece = {form, 1};
        if (*form == '$') {
            form++;
            piece = *form == 'd' ? match->domain : *form == 'n' ? match->name : match->category;
        }
        if (piece.length == 0)
            return false;
        size_t length = piece.length < size - 1 - used ? piece.length : size - 1 - used;
        memcpy(buffer + used, piece.text, length);
        used += length;
    }
    buffer[used] = '\0';
    return true;
}

static const char *name_of(const struct trace *trace, struct slice slice, bool model, char *buffer,
                           size_t size)
{
    char stem[NAME_BYTES];
    struct match match;
    const struct rule *rule = find_rule(trace, trace_label(trace, slice.label),
                                        names_stem(trace, slice, stem, sizeof stem), &match);
    const char *form = !rule ? NULL : model ? rule->model : rule->stage;
    /* An operator ticks under one name for good, so a number in it is never a counter. */
    if (form && (rule->traits & RANGE_SCHEDULED))
        fits(rule->name, names_whole(trace, slice, stem, sizeof stem), &match.name);
    if (form && fill(form, &match, buffer, size))
        return buffer;
    return names_stem(trace, slice, buffer, size);
}

const char *frameworks_stage(const struct trace *trace, struct slice slice, char *buffer,
                             size_t size)
{
    return name_of(trace, slice, false, buffer, size);
}

const char *frameworks_model(const struct trace *trace, struct slice slice, char *buffer,
                             size_t size)
{
    return name_of(trace, slice, true, buffer, size);
}

const char *frameworks_stream(const struct trace *trace, uint32_t stream, char *buffer, size_t size)
{
    const char *name = trace_text(trace, trace->streams.items[stream].name);
    struct match match = {0};
    for (size_t i = 0; i < COUNT_OF(stream_rules); i++)
        if (fits(stream_rules[i].name, name, &match.name) &&
            fill(stream_rules[i].model, &match, buffer, size))
            return buffer;
    return name;
}

unsigned frameworks_traits(const struct trace *trace, uint32_t label)
{
    if (trace_label(trace, label)->kind == SLICE_TRANSIT)
        return RANGE_IN_TO_OUT;
    const struct rule *rule = rule_of(trace, label);
    return rule ? rule->traits : 0;
}

static enum framework shown_by(const struct trace *trace, const struct row *row)
{
    enum framework first = FRAMEWORK_NONE;
    for (size_t i = 0; i < row_count(row) && i < SLICES_SAMPLED; i++) {
        uint32_t label = row_slice(row, i).label;
        if (i > 0 && label == row_slice(row, i - 1).label)
            continue;
        const struct rule *rule = rule_of(trace, label);
        enum framework shown = rule ? rule->framework : FRAMEWORK_NONE;
        if (trace_label(trace, label)->kind == SLICE_ELEMENT)
            shown = FRAMEWORK_GSTREAMER;
        first = shown < first ? shown : first;
    }
    return first;
}

enum framework frameworks_of(const struct trace *trace, uint32_t process)
{
    enum framework first = 0;
    while (first < FRAMEWORK_NONE &&
           !(trace->processes.items[process].flags & frameworks[first].flag))
        first++;
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++) {
        if (!kinds_lane_is(kind, LANE_HAS_RANGES))
            continue;
        for (uint32_t id = trace_first_lane(trace, process, kind); id != NO_ID;
             id = trace->lanes.items[id].next) {
            const struct lane *lane = &trace->lanes.items[id];
            for (size_t r = 0; r < lane->rows.count; r++) {
                enum framework shown = shown_by(trace, lane->rows.items[r]);
                first = shown < first ? shown : first;
            }
        }
    }
    return first;
}

const char *frameworks_name(enum framework framework)
{
    return frameworks[framework].name;
}
