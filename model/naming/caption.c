/* Puts together the names of symbol.h, names.h and frameworks.h by the kind of slice. */
#include "model/naming/caption.h"

#include <stdio.h>

#include "model/base/units.h"
#include "model/naming/frameworks.h"
#include "model/naming/names.h"
#include "model/naming/sites.h"
#include "model/naming/symbol.h"
#include "model/trace/hardware.h"
#include "model/trace/submission.h"

static const char *const directions[] = {
    [COPY_UNKNOWN] = "copy",        [COPY_HOST_TO_DEVICE] = "HtoD",
    [COPY_DEVICE_TO_HOST] = "DtoH", [COPY_DEVICE_TO_DEVICE] = "DtoD",
    [COPY_HOST_TO_HOST] = "HtoH",   [COPY_PEER] = "peer copy",
};

const char *caption_kind(enum slice_kind kind)
{
    const struct slice_descriptor *descriptor = &slice_descriptors[kind];
    return descriptor->caption ? descriptor->caption : descriptor->name;
}

/* The function of a sample or of a probe; 0 for a probe whose function has no name to go by. */
static uint32_t naming_frame(const struct trace *trace, const struct label *label)
{
    const struct stack_frame *frame = trace_frame(trace, label->stack);
    if (label->kind == SLICE_STACK)
        return sites_or_library(trace, label->stack);
    return label->kind == SLICE_PROBE && frame && !frame->caller && frame->function &&
                   trace_text(trace, frame->function)[0] != '<'
               ? label->stack
               : 0;
}

const char *caption_family(const struct trace *trace, struct slice slice,
                           char buffer[CAPTION_BYTES])
{
    const struct label *label = trace_label(trace, slice.label);
    const char *name = trace_text(trace, label->name);
    if (label->kind == SLICE_COPY)
        return directions[label->direction < COUNT_OF(directions) ? label->direction : 0];
    uint32_t frame = naming_frame(trace, label);
    if (frame) {
        snprintf(buffer, CAPTION_BYTES, "%s", sites_function(trace, frame).text);
        name = buffer;
    } else if (label->kind == SLICE_KERNEL)
        name = symbol_short(name, buffer, CAPTION_BYTES);
    else if (kinds_slice_is(label->kind, SLICE_IS_ANNOTATION))
        name = frameworks_stage(trace, slice, buffer, CAPTION_BYTES);
    return name[0] && label->kind != SLICE_MEMSET ? name : caption_kind(label->kind);
}

static const char *with_number(const char *name, const char *otherwise, int32_t number,
                               char buffer[CAPTION_BYTES])
{
    snprintf(buffer, CAPTION_BYTES, "%.200s %d", name[0] ? name : otherwise, number);
    return buffer;
}

const char *caption_outsider(const struct trace *trace, uint32_t name, int32_t pid,
                             char buffer[CAPTION_BYTES])
{
    if (pid != 0)
        return with_number(trace_text(trace, name), "process", pid, buffer);
    return name ? trace_text(trace, name) : "unknown process";
}

static const char *of_job(const struct trace *trace, struct slice job, char buffer[CAPTION_BYTES])
{
    struct placed element = submission_element(trace, job);
    if (element.lane != NO_ID)
        return caption_family(trace, element.slice, buffer);
    struct job_submitter submitter = hardware_submitter(trace, job);
    uint32_t thread = hardware_submitting_thread(trace, submitter);
    if (thread != NO_ID && trace->threads.items[thread].name)
        return trace_text(trace, trace->threads.items[thread].name);
    return caption_outsider(trace, trace_label(trace, job.label)->name, submitter.pid, buffer);
}

const char *caption_slice(const struct trace *trace, struct slice slice, char buffer[CAPTION_BYTES])
{
    const struct label *label = trace_label(trace, slice.label);
    if (label->kind == SLICE_JOB)
        return of_job(trace, slice, buffer);
    if (label->kind == SLICE_RESIDENT)
        return caption_outsider(trace, label->name, (int32_t)slice.arg, buffer);
    if (label->kind == SLICE_ENGINE_LOST && slice.arg == 0)
        return "not recorded";
    if (label->flags & LABEL_NUMBERED)
        return names_whole(trace, slice, buffer, CAPTION_BYTES);
    const char *family = caption_family(trace, slice, buffer);
    if (label->kind == SLICE_ELEMENT_WAIT)
        return "waiting";
    if (label->kind != SLICE_COPY && label->kind != SLICE_MEMSET)
        return family;
    snprintf(buffer, CAPTION_BYTES, "%s %s", family, units_bytes(label->size_bytes).text);
    return buffer;
}

const char *caption_process(const struct trace *trace, uint32_t process, char buffer[CAPTION_BYTES])
{
    const struct process *owner = &trace->processes.items[process];
    return with_number(trace_text(trace, owner->name), "process", owner->pid, buffer);
}

const char *caption_thread(const struct trace *trace, uint32_t thread, char buffer[CAPTION_BYTES])
{
    const struct thread *owner = &trace->threads.items[thread];
    bool first = owner->tid == trace->processes.items[owner->process].pid;
    return with_number(trace_text(trace, owner->name), first ? "main" : "thread", owner->tid,
                       buffer);
}

const char *caption_thread_name(const struct trace *trace, uint32_t thread,
                                char buffer[CAPTION_BYTES])
{
    const char *name = trace_text(trace, trace->threads.items[thread].name);
    return name[0] ? name : caption_thread(trace, thread, buffer);
}

const char *caption_meter(const struct trace *trace, uint32_t meter, char buffer[CAPTION_BYTES])
{
    const struct meter *own = &trace->meters.items[meter];
    const char *name = trace_text(trace, own->name);
    return own->process
               ? with_number(name, "meter", trace->processes.items[own->process - 1].pid, buffer)
               : name;
}

const char *caption_stream(const struct trace *trace, uint32_t stream, char buffer[CAPTION_BYTES])
{
    if (trace->streams.items[stream].kind == STREAM_DEFAULT)
        return "default stream";
    snprintf(buffer, CAPTION_BYTES, "stream %u", trace->streams.items[stream].number);
    return buffer;
}
