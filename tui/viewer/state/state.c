/* Small questions about the viewer's state that several of its files ask. */
#include "tui/viewer/state/state.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "model/naming/caption.h"
#include "tui/viewer/state/track_list.h"

#define RECENT_NS (30 * SECOND_NS)
/* While live mode runs, rows stay this long after they fall quiet, or they would flicker. */
#define LINGER_NS (10 * SECOND_NS)

enum {
    LIVE_SLICES = 50000,  /* about as many as a live answer looks at */
    SAMPLES_A_SLICE = 16, /* cost it as much: they are only summed */
    OLD_S = 5,            /* a dear answer is renewed seldom, and from this age on it says so */
    QUICK_SLICES = 20000, /* in a file of more, answers are worked out aside */
};

bool state_running(const struct viewer *viewer)
{
    return viewer->mode == VIEWER_LIVE && !viewer->frozen;
}

static struct span last_seconds(const struct viewer *viewer)
{
    struct span span = viewer->extent;
    double slices = (double)viewer->slices + 1;
    for (uint32_t id = 0; id < viewer->trace->meters.count; id++) {
        const struct lane *lane = meter_sums_lane(viewer->trace, id);
        slices -= lane ? (double)lane_count(lane) * (1 - 1.0 / SAMPLES_A_SLICE) : 0;
    }
    double share = (double)LIVE_SLICES / fmax(1, slices);
    double length_ns = (double)span_length_ns(viewer->trace->window) * share;
    int64_t seconds = length_ns < 10.0 * SECOND_NS ? (int64_t)(length_ns / SECOND_NS) : 10;
    span.from_ns = max_ns(span.from_ns, span.to_ns - max_ns(seconds * SECOND_NS, SECOND_NS / 2));
    return span;
}

void state_freeze(struct viewer *viewer)
{
    struct position *at = &viewer->at;
    if (!state_running(viewer))
        return;
    viewer->frozen = true;
    /* It finds its beat again when it runs on, whatever the zoom has become. */
    if (viewer->trigger.automatic)
        viewer->trigger = (struct trigger){.mode = TRIGGER_OFF};
    viewer->frozen_span = last_seconds(viewer);
    int column = axis_column(at->axis, at->cursor_ns);
    if (at->selected.lane == NO_ID)
        at->selected = tracks_pick(viewer->trace, at->track, at->cursor_ns,
                                   axis_columns(at->axis, column, column + 1));
}

bool state_is_note(const struct viewer *viewer, const char *id)
{
    return trace_note_text(viewer->trace, id) != NULL;
}

size_t state_last_blamed_track(const struct viewer *viewer)
{
    for (size_t i = viewer->tracks.list.count; viewer->tracks.blamed != NO_ID && i-- > 0;) {
        struct track track = viewer->tracks.list.items[i];
        if (track.kind == TRACK_LANE &&
            trace_lane_thread(viewer->trace, track.owner) == viewer->tracks.blamed)
            return i;
    }
    return SIZE_MAX;
}

/* The last row of the thread that the headline names, so that all its rows show; or the first. */
static size_t opening_track(const struct viewer *viewer)
{
    size_t last = state_last_blamed_track(viewer);
    bool leads = viewer->tracks.gpu_count == 0 || viewer->concern >= CONCERN_DROPPING;
    return leads && last != SIZE_MAX ? last : 0;
}

void state_rebuild(struct viewer *viewer)
{
    struct tracks *tracks = &viewer->tracks;
    size_t index = state_track(viewer);
    struct span recent = viewer->extent;
    if (viewer->mode == VIEWER_LIVE)
        recent.from_ns = max_ns(recent.from_ns, recent.to_ns - RECENT_NS);
    if (state_running(viewer))
        viewer->fit.judged =
            (struct span){min_ns(viewer->at.axis.from_ns, recent.to_ns - LINGER_NS), recent.to_ns};
    struct span judged = span_clip(viewer->fit.judged, viewer->extent);
    bool follows = state_running(viewer) && !viewer->steered;
    struct track_sources sources = {
        .trace = viewer->trace,
        .gpu_state = viewer->gpu_state,
        .projection = viewer->projection,
        .digest = viewer->digest,
        .sums = &viewer->sums,
        .engines = &viewer->engines,
        .recent = recent,
        .judged = span_length_ns(judged) > 0 ? judged : recent,
        .chosen = follows ? (struct track){0} : viewer->at.track,
    };
    viewer->failed |= !track_list_build(tracks, &sources);
    /* The first rows to arrive may end up far down, and would take the screen with them. */
    if (follows && tracks->list.count > 0)
        viewer->at.track = tracks->list.items[opening_track(viewer)];
    if (tracks->list.count == 0 || tracks_index(tracks, viewer->at.track) != SIZE_MAX)
        return;
    index = index < tracks->list.count ? index : tracks->list.count - 1;
    while (tracks->list.items[index].kind == TRACK_PROJECTION && index + 1 < tracks->list.count)
        index++;
    viewer->at.track = tracks->list.items[index];
    viewer->at.selected.lane = NO_ID;
}

size_t state_track(const struct viewer *viewer)
{
    size_t index = tracks_index(&viewer->tracks, viewer->at.track);
    return index == SIZE_MAX ? 0 : index;
}

/* For a counter, the row of its GPU. */
static struct track chosen_or_its_gpu(const struct viewer *viewer)
{
    const struct track *list = viewer->tracks.list.items;
    struct track track = viewer->at.track;
    if (track.kind != TRACK_LANE || viewer->tracks.list.count == 0 ||
        viewer->trace->lanes.items[track.owner].kind != LANE_METER)
        return track;
    size_t index = state_track(viewer);
    while (index > 0 && !list[index].named)
        index--;
    return list[index];
}

int32_t state_gpu_id(const struct viewer *viewer)
{
    struct track track = chosen_or_its_gpu(viewer);
    if (track.kind != TRACK_BARE_GPU && viewer->tracks.gpu_count > 0)
        return viewer->trace->gpus.items[state_gpu(viewer)].id;
    if (track.kind != TRACK_BARE_GPU && viewer->tracks.gpu_tracks > 0)
        track = viewer->tracks.list.items[0];
    return track.kind == TRACK_BARE_GPU ? (int32_t)track.owner : 0;
}

uint32_t state_gpu(const struct viewer *viewer)
{
    struct track track = chosen_or_its_gpu(viewer);
    if (viewer->tracks.gpu_count == 0)
        return NO_ID;
    uint32_t gpu = track.kind == TRACK_BUSY || track.kind == TRACK_AT_ONCE ? track.owner : NO_ID;
    if (track.kind == TRACK_LANE && viewer->trace->lanes.items[track.owner].kind == LANE_STREAM)
        gpu = viewer->trace->streams.items[viewer->trace->lanes.items[track.owner].owner].gpu;
    return gpu_state_seen(viewer->gpu_state, gpu) ? gpu : viewer->tracks.list.items[0].owner;
}

/* The first view holds too few samples to go by. */
static bool is_of_the_visible(const struct viewer *viewer, enum analysis_kind kind)
{
    struct span visible = axis_span(viewer->at.axis);
    bool moved =
        visible.from_ns != viewer->opening.from_ns || visible.to_ns != viewer->opening.to_ns;
    return !state_running(viewer) && (kind == ANALYSIS_TOP || (kind == ANALYSIS_SITES && moved));
}

struct cached_analysis *state_analysis(struct viewer *viewer, enum analysis_kind kind)
{
    if (viewer->news.loading)
        return NULL;
    struct span span = viewer->extent;
    enum analysis_pace pace = PACE_AT_ONCE;
    if (viewer->mode == VIEWER_FILE && viewer->slices > QUICK_SLICES)
        pace = PACE_ASIDE;
    if (viewer->mark.state == MARK_SET) {
        span = viewer->mark.span;
    } else if (is_of_the_visible(viewer, kind)) {
        span = span_clip(span, axis_span(viewer->at.axis));
    } else if (viewer->mode == VIEWER_LIVE) {
        span = state_running(viewer) ? last_seconds(viewer) : viewer->frozen_span;
        pace = state_running(viewer) ? PACE_ROLLING : PACE_AT_ONCE;
    }
    return analysis_cache_get(viewer->cache, kind, span, pace);
}

const struct stalls *state_stalls(struct viewer *viewer, const struct cached_analysis *staged)
{
    if (viewer->mark.state == MARK_SET || staged->failed)
        return &staged->stalls;
    viewer->failed |=
        !stall_log_take(&viewer->stall_log, &staged->stalls, staged->span, viewer->extent);
    return &viewer->stall_log.stalls;
}

int state_age_s(const struct viewer *viewer, struct span span)
{
    int64_t age_s = (viewer->extent.to_ns - span.to_ns) / SECOND_NS;
    return state_running(viewer) && viewer->mark.state != MARK_SET && age_s >= OLD_S ? (int)age_s
                                                                                     : 0;
}

const char *state_scope(const struct viewer *viewer, enum analysis_kind kind, struct span span,
                        char buffer[64])
{
    const char *which = viewer->mark.state == MARK_SET    ? "the marked"
                        : is_of_the_visible(viewer, kind) ? "the visible"
                        : viewer->mode == VIEWER_LIVE     ? "the last"
                                                          : "all";
    struct units_text length = units_time(span_length_ns(span));
    if (state_age_s(viewer, span) > 0)
        snprintf(buffer, 64, "the %s up to %d s ago", length.text, state_age_s(viewer, span));
    else
        snprintf(buffer, 64, "%s %s", which, length.text);
    return buffer;
}

bool state_top_shows_sites(const struct viewer *viewer)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < viewer->trace->lanes.count; i++)
        kinds |= 1U << viewer->trace->lanes.items[i].kind;
    unsigned others = kinds_lanes_with(LANE_HAS_RANGES) | 1U << LANE_CALLS | 1U << LANE_STREAM;
    return viewer->top_sites || ((kinds >> LANE_STACKS & 1) && !(kinds & others));
}

const struct source_line *state_source(struct viewer *viewer, uint32_t process, uint32_t site)
{
    if (viewer->source_site != site)
        viewer->source =
            source_line_read(viewer->trace, site, viewer->mode == VIEWER_LIVE ? process : NO_ID);
    viewer->source_site = site;
    return &viewer->source;
}

unsigned state_hue(struct viewer *viewer, const char *name)
{
    return intern_add(viewer->hues, name, strlen(name)) % STYLE_HUES;
}

unsigned state_stream_hue(struct viewer *viewer, uint32_t stream)
{
    const struct trace *trace = viewer->trace;
    const char *name = projection_of_stream(viewer->projection, stream)->name;
    char buffer[CAPTION_BYTES], key[CAPTION_BYTES + 16];
    if (name[0])
        return state_hue(viewer, name);
    snprintf(key, sizeof key, "%s %u", caption_stream(trace, stream, buffer),
             trace->streams.items[stream].process);
    return state_hue(viewer, key);
}

void state_vsay(struct viewer *viewer, const char *format, va_list arguments)
{
    vsnprintf(viewer->message, sizeof viewer->message, format, arguments);
}

void state_say(struct viewer *viewer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    state_vsay(viewer, format, arguments);
    va_end(arguments);
}

size_t state_memory_bytes(const struct viewer *viewer)
{
    return trace_memory_bytes(viewer->trace) + gpu_state_memory_bytes(viewer->gpu_state) +
           thread_digest_memory_bytes(viewer->digest) + intern_memory_bytes(viewer->hues) +
           meter_sums_memory_bytes(&viewer->sums) + engine_rows_memory_bytes(&viewer->engines);
}
