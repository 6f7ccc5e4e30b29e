/* The mailbox is read once: after the request, nothing in it changes without a window's opening. */
#include "capture/session/quiet.h"

#include "capture/decode/decode.h"
#include "capture/decode/decode_ranges.h"
#include "model/base/clock.h"

static void take_range(const struct wire_range *record, void *decoder)
{
    decode_record(decoder, 0, &record->head);
}

static void read_mailbox(struct quiet *quiet, const struct session_state *shared, uint32_t process,
                         const struct activation_status *status)
{
    struct decoder *decoder = quiet->decoder =
        decode_open(shared->trace, process, -shared->zero_ns);
    shared->trace->failed |= !decoder;
    if (!decoder)
        return;
    int64_t now_ns = clock_now_ns();
    decoder->now_ns = now_ns - shared->zero_ns;
    decoder->from_ns = max_ns(status->quiet_ns - shared->zero_ns, 0);
    mailbox_visit_open(status->mailbox, take_range, decoder);
    struct wire_missed unkept = {{WIRE_MISSED, sizeof unkept, WIRE_MISS_UNKEPT, now_ns},
                                 now_ns,
                                 WIRE_SOURCE_RANGES,
                                 status->mailbox->unkept};
    decode_record(decoder, 0, &unkept.head);
}

void quiet_update(struct quiet *quiet, const struct session_state *shared, uint32_t process,
                  const struct activation_status *status, int64_t known_ns)
{
    /* Hooks on GStreamer need the agent's thread, which starts with the program's first one. */
    uint32_t sources = status->inspection->features & FEATURE_GSTREAMER && !status->watched
                           ? 1 << SOURCE_RANGES
                           : kinds_sources_with(SOURCE_IS_HOOKED);
    shared->trace->processes.items[process].flags |= PROCESS_NO_CUDA;
    session_state_cover(shared, process, sources, (struct span){status->quiet_ns, known_ns});
    session_state_note_late(shared, process, status->quiet_ns);
    quiet->until_ns = min_ns(known_ns - shared->zero_ns, shared->end_ns);
    if (status->mailbox && !quiet->decoder && shared->options->sources >> SOURCE_RANGES & 1)
        read_mailbox(quiet, shared, process, status);
    if (quiet->decoder)
        decode_ranges_show_open(quiet->decoder, quiet->until_ns);
}

void quiet_end(struct quiet *quiet, bool keep)
{
    if (quiet->decoder && keep)
        decode_ranges_cut(quiet->decoder, quiet->until_ns);
    else if (quiet->decoder)
        decode_ranges_hide_open(quiet->decoder);
    decode_close(quiet->decoder);
    quiet->decoder = NULL;
}
