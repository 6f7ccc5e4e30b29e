/* A probe's function pointer is exchanged, under its pad's lock, for a stub that calls it. Stub N
 * calls function N for the rest of the process's life, with the probe's own data, so there is
 * nothing to undo or free when a probe, a pad or the window goes. GStreamer knows a probe by its id
 * and only ever calls the pointer. Once the stubs are used up, a further function's time stays with
 * the element that it pushes into. */
#include "capture/agent/gstreamer/probes.h"

#include <errno.h>
#include <string.h>

#include "capture/agent/core/writer.h"
#include "capture/agent/gstreamer/passages.h"
#include "capture/agent/gstreamer/transit.h"

enum {
    STUBS = 256,
    PART_BYTES = 120
};

static abi_probe *_Atomic functions[STUBS];

static char *append(char *at, const char *text, char end)
{
    size_t length = text ? strnlen(text, PART_BYTES) : 0;
    if (length)
        memcpy(at, text, length);
    at[length] = end;
    return at + length + 1;
}

static void enter(struct gstreamer_frame *frame, struct abi_pad *pad)
{
    int saved = errno;
    char name[2 * (PART_BYTES + 1)];
    struct abi_object *parent = gstreamer_calls.get_parent(&pad->object);
    append(append(name, parent ? parent->name : NULL, '.'), pad->object.name, '\0');
    if (parent)
        gstreamer_calls.unref(parent);
    gstreamer_timing_enter(frame, WIRE_RANGE_PROBE, (struct gstreamer_names){name, ""});
    errno = saved;
}

/* dstop reads from outside which function this is. */
static void write_probe(struct wire_probe probe)
{
    probe.head = (struct wire_head){WIRE_PROBE, sizeof probe, 0, timing_now_ns()};
    writer_copy(&probe.head);
}

/* A buffer enters the element only after the probes before it, and they may have replaced it. One
 * that a probe has dropped or handled may be gone. */
static void report_outcome(const struct abi_probe_info *info, int result)
{
    struct gstreamer_entry entry = gstreamer_timing_entry();
    if (!entry.pad || !gate_on(WIRE_SOURCE_ELEMENTS))
        return;
    if (result == ABI_PROBE_DROP || result == ABI_PROBE_HANDLED || !info->data) {
        gstreamer_passages_add(WIRE_DISCARDED, entry.pad, (struct gstreamer_identity){0});
        return;
    }
    struct abi_buffer *buffer = info->data;
    if (!(info->type & ABI_PROBE_ON_BUFFER))
        buffer = gstreamer_calls.list_length(info->data) ? gstreamer_calls.list_get(info->data, 0)
                                                         : NULL;
    if (!buffer)
        return;
    gstreamer_passages_add(WIRE_PROBED, entry.pad, gstreamer_passages_identify(buffer));
    gstreamer_transit_in(entry.element, buffer);
}

__attribute__((noinline)) static int run(void *pad, struct abi_probe_info *info, void *data,
                                         size_t index)
{
    abi_probe *function = functions[index];
    if (!gate_on(WIRE_SOURCE_ELEMENTS) || !(info->type & ABI_PROBE_ON_BUFFERS))
        return function(pad, info, data);
    struct gstreamer_frame frame;
    write_probe((struct wire_probe){.function = (uintptr_t)function,
                                    .data = (uintptr_t)data,
                                    .pad = (uintptr_t)pad,
                                    .id = info->id});
    enter(&frame, pad);
    int result = function(pad, info, data);
    gstreamer_timing_leave(&frame);
    report_outcome(info, result);
    return result;
}

/* clang-format off */
#define SIXTEEN(X, h) X(h##0) X(h##1) X(h##2) X(h##3) X(h##4) X(h##5) X(h##6) X(h##7) \
                      X(h##8) X(h##9) X(h##a) X(h##b) X(h##c) X(h##d) X(h##e) X(h##f)
#define EACH_STUB(X) SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) \
                     SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) \
                     SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) \
                     SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)
#define DEFINE(n) static int stub_##n(void *pad, struct abi_probe_info *info, void *data) \
                  { return run(pad, info, data, n); }
#define LIST(n) stub_##n,

EACH_STUB(DEFINE)
static abi_probe *const stubs[STUBS] = {EACH_STUB(LIST)};
/* clang-format on */

static abi_probe *stub_for(abi_probe *function)
{
    for (size_t i = 0; i < STUBS; i++) {
        abi_probe *held = functions[i];
        if (function == stubs[i])
            break;
        if ((!held && atomic_compare_exchange_strong(&functions[i], &held, function)) ||
            held == function)
            return stubs[i];
    }
    return function;
}

void gstreamer_probes_wrap(struct abi_pad *pad)
{
    if (__atomic_load_n(&pad->probe_count, __ATOMIC_RELAXED) == 0 ||
        !gstreamer_calls.try_lock(&pad->object.lock))
        return;
    for (struct abi_hook *hook = pad->probes; hook; hook = hook->next)
        if (hook->call)
            hook->call = stub_for(hook->call);
    gstreamer_calls.unlock(&pad->object.lock);
}
