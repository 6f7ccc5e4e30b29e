/* RFC 4180. Text is sanitised and always quoted, and text that a spreadsheet would run as a formula
 * gets an apostrophe before it. What does not apply, or is unknown, is an empty field. */
#include "model/formats/csv/csv.h"

#include <string.h>

#include "model/base/text.h"
#include "model/base/units.h"
#include "model/naming/names.h"
#include "model/naming/sites.h"
#include "model/trace/correlation.h"
#include "model/trace/hardware.h"

static const char header[] = "kind,pid,process,tid,thread,gpu,context,stream,name,start_ns,"
                             "duration_ns,correlation,queue_ns,size_bytes,value\r\n";

static void put_number(struct sink *sink, const char *before, int64_t number)
{
    sink_text(sink, before);
    sink_text(sink, units_decimal(number, 0).text);
}

/* These write a comma, and then the field. */

static void text_field(struct sink *sink, const char *text)
{
    sink_text(sink, *text ? ",\"" : ",");
    if (!*text)
        return;
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        sink_text(sink, "'");
    for (uint32_t character; (character = text_next(&text)) != 0;) {
        char bytes[4] = {'"', '"'};
        sink_bytes(sink, bytes, character == '"' ? 2 : text_encode(character, bytes));
    }
    sink_text(sink, "\"");
}

static void number_field(struct sink *sink, bool known, int64_t number)
{
    if (known)
        put_number(sink, ",", number);
    else
        sink_text(sink, ",");
}

static void owner_fields(const struct trace *trace, struct sink *sink, uint32_t process_id,
                         uint32_t thread_id, const struct stream *stream)
{
    const struct process *process =
        process_id == NO_ID ? NULL : &trace->processes.items[process_id];
    const struct thread *thread = thread_id == NO_ID ? NULL : &trace->threads.items[thread_id];
    number_field(sink, process, process ? process->pid : 0);
    text_field(sink, trace_text(trace, process ? process->name : 0));
    number_field(sink, thread, thread ? thread->tid : 0);
    text_field(sink, trace_text(trace, thread ? thread->name : 0));
    number_field(sink, stream, stream ? trace->gpus.items[stream->gpu].id : 0);
    number_field(sink, stream, stream ? stream->context : 0);
    number_field(sink, stream, stream ? stream->number : 0);
}

/* A holder or a submitter need not be a recorded process, so these go by the slice alone. */
static void hardware_owner_fields(const struct trace *trace, struct sink *sink, struct slice slice,
                                  struct job_submitter owner)
{
    const struct label *label = trace_label(trace, slice.label);
    uint32_t thread = hardware_submitting_thread(trace, owner);
    number_field(sink, owner.pid, owner.pid);
    text_field(sink, trace_text(trace, label->name));
    number_field(sink, owner.tid, owner.tid);
    text_field(sink, trace_text(trace, thread == NO_ID ? 0 : trace->threads.items[thread].name));
    sink_text(sink, ",");
    number_field(sink, label->kind == SLICE_RESIDENT, label->event);
    sink_text(sink, ",");
}

static void write_metered(const struct trace *trace, struct sink *sink, const struct meter *meter,
                          struct slice slice)
{
    uint16_t kind = trace_label(trace, slice.label)->kind;
    struct job_submitter owner = {0};
    if (kind == SLICE_JOB)
        owner = hardware_submitter(trace, slice);
    else if (kind == SLICE_RESIDENT)
        owner.pid = (int32_t)slice.arg;
    bool owned = kind == SLICE_JOB || kind == SLICE_RESIDENT;
    sink_text(sink, slice_descriptors[kind].name);
    if (owned)
        hardware_owner_fields(trace, sink, slice, owner);
    else
        owner_fields(trace, sink, meter->process - 1, NO_ID, NULL);
    text_field(sink, trace_text(trace, meter->key));
    put_number(sink, ",", slice.start_ns - trace->zero_ns);
    put_number(sink, ",", slice.end_ns - slice.start_ns);
    sink_text(sink, ",");
    number_field(sink, owner.tid, slice.arg * US_NS);
    sink_text(sink, ",");
    number_field(sink, !owned && kind != SLICE_SAMPLE && slice.arg, slice.arg);
    if (kind == SLICE_SAMPLE)
        sink_text(sink, units_ratio((int32_t)slice.arg, meter->divisor).text);
    sink_text(sink, "\r\n");
}

/* GPU work is listed with the thread that launched it. */
static void write_slice(const struct trace *trace, struct sink *sink, const struct lane *lane,
                        struct slice slice, uint32_t *hint)
{
    const struct label *label = trace_label(trace, slice.label);
    const struct stream *stream = NULL;
    struct placed call = {.lane = NO_ID};
    uint32_t thread = lane->owner;
    if (lane->kind == LANE_STREAM) {
        stream = &trace->streams.items[lane->owner];
        call = correlation_launch(trace, lane->process, slice, *hint);
        thread = call.lane == NO_ID ? NO_ID : trace->lanes.items[ *hint = call.lane].owner;
    }
    char name[4200];
    sink_text(sink, slice_descriptors[label->kind].name);
    owner_fields(trace, sink, lane->process, thread, stream);
    if (label->kind == SLICE_STACK)
        text_field(sink, sites_describe(trace, sites_or_library(trace, label->stack)).text);
    else
        text_field(sink, names_whole(trace, slice, name, sizeof name));
    put_number(sink, ",", slice.start_ns - trace->zero_ns);
    put_number(sink, ",", slice.end_ns - slice.start_ns);
    number_field(sink, kinds_slice_is(label->kind, SLICE_HAS_CORRELATION) && slice.arg, slice.arg);
    number_field(sink, call.lane != NO_ID, max_ns(0, slice.start_ns - call.slice.end_ns));
    number_field(sink, label->size_bytes, (int64_t)label->size_bytes);
    number_field(sink, label->kind == SLICE_CPU_SAMPLED, slice.arg * US_NS);
    sink_text(sink, "\r\n");
}

static void write_loss(const struct trace *trace, struct sink *sink, const struct loss *loss)
{
    sink_text(sink, "lost");
    owner_fields(trace, sink, loss->process, loss->thread, NULL);
    put_number(sink, ",,", loss->span.from_ns - trace->zero_ns);
    put_number(sink, ",", span_length_ns(loss->span));
    put_number(sink, ",,,,", (int64_t)loss->count);
    sink_text(sink, "\r\n");
}

bool csv_write(const struct trace *trace, struct sink *sink)
{
    sink_text(sink, header);
    for (size_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        uint32_t hint = NO_ID;
        for (size_t r = 0; !kinds_lane_is(lane->kind, LANE_IS_HIDDEN) && r < lane->rows.count;
             r++) {
            const struct row *row = lane->rows.items[r];
            for (size_t i = 0; i < row_count(row) && !sink_failed(sink); i++) {
                if (lane_descriptors[lane->kind].owner == OWNER_METER)
                    write_metered(trace, sink, &trace->meters.items[lane->owner],
                                  row_slice(row, i));
                else
                    write_slice(trace, sink, lane, row_slice(row, i), &hint);
            }
        }
    }
    for (size_t i = 0; i < trace->losses.count; i++)
        write_loss(trace, sink, &trace->losses.items[i]);
    return true;
}
