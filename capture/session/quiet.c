/* The door is read once: after the knock, nothing in it changes without a window's opening. */
#include "capture/session/quiet.h"

#include "model/base/clock.h"
#include "capture/decode/decode.h"
#include "capture/decode/decode_ranges.h"

static void take_range(const struct wire_range *record, void *decode)
{
    decode_record(decode, 0, &record->head);
}

static void read_door(struct quiet *quiet, const struct setting *setting, uint32_t process,
                      const struct entry_status *status)
{
    struct decode *decode = quiet->decode = decode_open(setting->trace, process, -setting->zero_ns);
    setting->trace->failed |= !decode;
    if (!decode)
        return;
    int64_t now_ns = clock_now_ns();
    decode->now_ns = now_ns - setting->zero_ns;
    decode->from_ns = max_ns(status->quiet_ns - setting->zero_ns, 0);
    door_visit_open(status->door, take_range, decode);
    struct wire_missed unkept = {{WIRE_MISSED, sizeof unkept, WIRE_MISS_UNKEPT, now_ns},
                                 now_ns,
                                 WIRE_SOURCE_RANGES,
                                 status->door->unkept};
    decode_record(decode, 0, &unkept.head);
}

void quiet_update(struct quiet *quiet, const struct setting *setting, uint32_t process,
                  const struct entry_status *status, int64_t known_ns)
{
    /* Hooks on GStreamer need the agent's thread, which starts with the program's first one. */
    uint32_t sources = status->survey->signs & SIGN_GSTREAMER && !status->watched
                           ? 1 << SOURCE_RANGES
                           : SETTING_HOST_SOURCES;
    setting->trace->processes.items[process].flags |= PROCESS_NO_CUDA;
    setting_cover(setting, process, sources, (struct span){status->quiet_ns, known_ns});
    setting_note_late(setting, process, status->quiet_ns);
    quiet->until_ns = min_ns(known_ns - setting->zero_ns, setting->end_ns);
    if (status->door && !quiet->decode && setting->options->sources >> SOURCE_RANGES & 1)
        read_door(quiet, setting, process, status);
    if (quiet->decode)
        stacks_show_open(quiet->decode, quiet->until_ns);
}

void quiet_end(struct quiet *quiet, bool keep)
{
    if (quiet->decode && keep)
        stacks_cut(quiet->decode, quiet->until_ns);
    else if (quiet->decode)
        stacks_hide_open(quiet->decode);
    decode_close(quiet->decode);
    quiet->decode = NULL;
}
