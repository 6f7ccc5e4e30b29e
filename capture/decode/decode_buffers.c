/* Only a push or a report of the link names it. Another thread's records may be read first, even a
 * batch earlier, so one whose port is not yet known waits for two batches. */
#include "capture/decode/decode_buffers.h"

#include <stdlib.h>
#include <string.h>

#include "capture/topology/survey.h"
#include "model/trace/links.h"

enum {
    MOST_PORTS = 8192,
    MOST_EARLY = 4096,
    EARLY_PATIENCE = 2,
    /* An appsink's private part, with its mutex, is a few hundred bytes just before it. */
    PRIVATE_BYTES = 2048,
    MOST_LEVEL = UINT32_MAX >> LINK_FILL_BITS,
    WHOLE_FILL = 1000
};

struct port {
    uint64_t from, to, texts_hash; /* of the latest push, which the labels are for */
    uint64_t origin;
    bool is_appsink;
    uint32_t labels[WIRE_PASSAGES], level_label;
};

struct early_buffer {
    uint64_t port, stamp, memory;
    enum wire_passage passage;
    int32_t tid;
    uint32_t batches;
    struct slice slice;
};

struct buffer_decoder {
    struct intern *addresses;
    ARRAY(struct port) ports; /* by `addresses` */
    ARRAY(struct early_buffer) early;
    struct survey *survey;
};

static const enum slice_kind kinds[WIRE_PASSAGES] = {
    [WIRE_PUSHED] = SLICE_PUSHED, [WIRE_PROBED] = SLICE_PROBED, [WIRE_DISCARDED] = SLICE_DISCARDED,
    [WIRE_TAKEN] = SLICE_TAKEN,   [WIRE_PULLED] = SLICE_TAKEN,  [WIRE_LINKED] = SLICE_LINK};
static const enum link_state states[WIRE_LINK_STATES] = {[WIRE_LINK_PLAYING] = LINK_PLAYING,
                                                         [WIRE_LINK_STOPPED] = LINK_STOPPED,
                                                         [WIRE_LINK_ENDED] = LINK_ENDED,
                                                         [WIRE_LINK_IN_FROM] = LINK_IN_FROM,
                                                         [WIRE_LINK_IN_TO] = LINK_IN_TO};

struct buffer_decoder *decode_buffers_open(void)
{
    struct buffer_decoder *buffers = calloc(1, sizeof *buffers);
    if (buffers && (buffers->addresses = intern_open()) && (buffers->survey = survey_open()))
        return buffers;
    decode_buffers_close(buffers);
    return NULL;
}

void decode_buffers_close(struct buffer_decoder *buffers)
{
    if (!buffers)
        return;
    survey_close(buffers->survey);
    intern_close(buffers->addresses);
    free(buffers->ports.items);
    free(buffers->early.items);
    free(buffers);
}

static void name_port(struct trace *trace, const struct wire_buffer *record, struct port *port)
{
    uint32_t texts[WIRE_LINK_TEXTS];
    const char *text = record->texts;
    for (size_t i = 0; i < WIRE_LINK_TEXTS; i++, text = strchr(text, '\0') + 1)
        texts[i] = trace_add_text(trace, text);
    struct element_link link = {.from = {(int64_t)record->from, texts[WIRE_FROM_NAME],
                                         texts[WIRE_FROM_FACTORY], texts[WIRE_FROM_PAD], 0},
                                .to = {(int64_t)record->to, texts[WIRE_TO_NAME],
                                       texts[WIRE_TO_FACTORY], texts[WIRE_TO_PAD], 0},
                                .media = texts[WIRE_MEDIA]};
    struct label label = {.kind = SLICE_LEVEL, .arguments = links_add(trace, &link)};
    port->is_appsink = strcmp(trace_text(trace, link.to.factory), "appsink") == 0;
    port->level_label = trace_add_label(trace, &label);
    for (enum wire_passage passage = 0; passage < WIRE_PASSAGES; passage++) {
        label.kind = (uint16_t)kinds[passage];
        port->labels[passage] = trace_add_label(trace, &label);
    }
}

static uint64_t hash_texts(const struct wire_buffer *record)
{
    uint64_t hash = 1;
    const char *at = record->texts;
    for (size_t ends = 0; ends < WIRE_LINK_TEXTS; ends += *at++ == '\0')
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return hash;
}

static const struct port *learn_port(struct decoder *decoder, const struct wire_buffer *record)
{
    struct buffer_decoder *buffers = decoder->buffers;
    struct intern *fresh = buffers->ports.count == MOST_PORTS ? intern_open() : NULL;
    if (fresh) {
        intern_close(buffers->addresses);
        buffers->addresses = fresh;
        buffers->ports.count = 0;
    }
    uint32_t id = ARRAY_RESERVE(buffers->ports, buffers->ports.count + 1)
                      ? intern_add(buffers->addresses, &record->port, sizeof record->port)
                      : NO_ID;
    decoder->trace->failed |= id == NO_ID;
    if (id == NO_ID)
        return NULL;
    if (id == buffers->ports.count)
        buffers->ports.items[buffers->ports.count++] = (struct port){0};
    struct port *port = &buffers->ports.items[id];
    uint64_t texts_hash = hash_texts(record);
    if (port->from != record->from || port->to != record->to || port->texts_hash != texts_hash) {
        *port = (struct port){.from = record->from, .to = record->to, .texts_hash = texts_hash};
        name_port(decoder->trace, record, port);
        if (record->head.id != WIRE_LINKED)
            survey_offer(buffers->survey, record->from);
    }
    port->origin = record->origin;
    return port;
}

static const struct port *find_port(const struct buffer_decoder *buffers,
                                    const struct early_buffer *buffer)
{
    const struct port *ports = buffers->ports.items, *found = NULL;
    if (buffer->passage != WIRE_PULLED) {
        uint32_t id = intern_find(buffers->addresses, &buffer->port, sizeof buffer->port);
        return id == NO_ID ? NULL : &ports[id];
    }
    for (size_t i = 0; ports && i < buffers->ports.count; i++)
        if (ports[i].is_appsink && ports[i].to - buffer->port < PRIVATE_BYTES &&
            (!found || ports[i].to <= found->to))
            found = &ports[i];
    return found;
}

static void add_slice(struct decoder *decoder, int32_t tid, struct slice slice, uint32_t label)
{
    slice.label = label;
    decoder_slice(decoder, LANE_BUFFERS, decoder_thread(decoder, tid), slice);
}

static void add_buffer(struct decoder *decoder, struct early_buffer buffer, const struct port *port)
{
    buffer.slice.arg = links_key(
        buffer.stamp == LINK_NO_STAMP ? buffer.stamp : buffer.stamp - port->origin, buffer.memory);
    add_slice(decoder, buffer.tid, buffer.slice, port->labels[buffer.passage]);
}

/* The agent's own thread reports these, so they go to the main thread's lane. */
static void take_link(struct decoder *decoder, const struct wire_buffer *record, struct slice slice)
{
    const struct port *port = record->from ? learn_port(decoder, record) : NULL;
    if (!port || record->stamp >= WIRE_LINK_STATES)
        return;
    slice.label = port->labels[WIRE_LINKED];
    slice.arg = states[record->stamp];
    decoder_slice(decoder, LANE_BUFFERS,
                  trace_thread(decoder->trace, decoder->process, decoder_pid(decoder)), slice);
}

void decode_buffers_record(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    const struct wire_buffer *record = (const struct wire_buffer *)head;
    struct early_buffer buffer = {.port = record->port,
                                  .stamp = record->stamp,
                                  .memory = record->memory,
                                  .passage = head->id,
                                  .tid = tid};
    if (tid <= 0 || head->id >= WIRE_PASSAGES ||
        !decoder_time(decoder, head->time_ns, &buffer.slice.start_ns))
        return;
    buffer.slice.end_ns = buffer.slice.start_ns;
    if (head->id == WIRE_LINKED) {
        take_link(decoder, record, buffer.slice);
        return;
    }
    const struct port *port =
        record->from ? learn_port(decoder, record) : find_port(decoder->buffers, &buffer);
    if (!port) {
        decoder->trace->failed |= decoder->buffers->early.count < MOST_EARLY &&
                                  !ARRAY_PUSH(decoder->buffers->early, buffer);
        return;
    }
    add_buffer(decoder, buffer, port);
    if (record->level < 0)
        return;
    buffer.slice.arg = (uint32_t)min_ns(record->level, MOST_LEVEL) << LINK_FILL_BITS |
                       (uint32_t)min_ns(record->fill, WHOLE_FILL);
    add_slice(decoder, tid, buffer.slice, port->level_label);
}

void decode_buffers_settle(struct decoder *decoder)
{
    struct buffer_decoder *buffers = decoder->buffers;
    size_t kept = 0;
    for (size_t i = 0; i < buffers->early.count; i++) {
        struct early_buffer buffer = buffers->early.items[i];
        const struct port *port = find_port(buffers, &buffer);
        if (port)
            add_buffer(decoder, buffer, port);
        else if (buffer.batches++ < EARLY_PATIENCE)
            buffers->early.items[kept++] = buffer;
    }
    buffers->early.count = kept;
}

void decode_buffers_survey(struct decoder *decoder, int64_t time_ns)
{
    survey_poll(decoder->buffers->survey, decoder->trace, decoder->process, time_ns);
}
