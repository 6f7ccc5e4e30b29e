/* The viewer's state, which only the files under tui/viewer see. */
#ifndef DSTOP_TUI_VIEWER_STATE_STATE_H
#define DSTOP_TUI_VIEWER_STATE_STATE_H

#include <stdarg.h>

#include "tui/cli/options.h"
#include "tui/cli/source_line.h"
#include "tui/screen/key_event.h"
#include "tui/screen/page.h"
#include "tui/viewer/state/analysis_cache.h"
#include "tui/viewer/state/axis.h"
#include "tui/viewer/state/followed.h"
#include "tui/viewer/state/mode.h"
#include "tui/viewer/state/stall_log.h"
#include "tui/viewer/state/tracks.h"
#include "tui/viewer/state/views.h"

#define USUAL_ROLLING_NS SECOND_NS

/* Where the user is: what a jump leaves, and the way back restores. */
struct position {
    enum view view;
    struct axis axis;
    int64_t cursor_ns;
    struct track track;
    struct placed selected;
    bool on_purpose; /* the slice was gone to, not merely found under the cursor */
    struct span gap; /* the idle gap that was gone to, or empty */
};

struct mark {
    enum {
        MARK_NONE,
        MARK_GROWING,
        MARK_SET
    } state;
    struct span anchor, span;
    bool fresh; /* the cursor has not moved since it was set */
};

struct trigger {
    enum {
        TRIGGER_OFF,
        TRIGGER_LATEST,
        TRIGGER_SLOWEST
    } mode;
    struct placed held; /* an instance, which also says what to look for */
    int64_t checked_ns;
    /* Live mode holds a steady beat by itself, until the user chooses a mode. */
    bool automatic, declined;
    int64_t period_ns, width_ns, sought_ns; /* of that beat; and when one was last looked for */
};

/* What the headline is about, in rising order of trouble. */
enum concern {
    CONCERN_NONE,
    CONCERN_LIMIT, /* a thread sets the rate */
    CONCERN_STALL,
    CONCERN_DROPPING,
    CONCERN_STUCK,
};

/* What the list of tracks was last made for. */
struct row_fit {
    struct span visible, judged;
    int64_t least_ns; /* a few frames: quiet is never judged on less */
    bool done;
    int rows;
    size_t tracks;
};

struct gap_scan {
    bool valid;
    uint32_t gpu;
    int64_t gap_ns; /* the length of an idle gap that is over half as long as the longest */
};

struct prompt {
    const char *label;
    char *text; /* what is being edited, of PROMPT_BYTES; NULL when nothing is */
};

enum {
    PROMPT_BYTES = sizeof(struct tracks){0}.filter,
    PLACES_KEPT = 32
};

/* Rows and columns of the last frame. */
struct screen_layout {
    int columns, rows, gutter;
    int banner_rows; /* it only grows, so that the lanes hold still */
    bool ascii;
    int ruler_y, track_rows, pinned;
    struct track chosen; /* and its index: it keeps its row when others come or go */
    size_t chosen_index;
    int tab_x[VIEW_TABS + 1];
};

struct viewer {
    const struct trace *trace;
    const char *title;
    enum viewer_mode mode;
    const struct options *options;
    struct viewer_news news;
    struct gpu_state *gpu_state;
    struct projection *projection;
    struct thread_digest *digest;
    struct meter_sums sums;
    struct engine_rows engines;
    struct analysis_cache *cache;
    struct intern *hues;
    struct tracks tracks;
    struct row_fit fit;
    struct screen_layout layout;
    struct track overview; /* what the overview shows where there is no GPU */

    struct span extent;      /* the time that can be looked at */
    struct span frozen_span; /* what answers are about while live mode is frozen */
    size_t slices, named_streams;
    int64_t named_ns;
    bool placed, frozen, failed, page_drawn;
    bool stale;           /* a key has asked for what has arrived since the last update */
    bool pressed;         /* any key has been */
    enum concern concern; /* for which tracks.blamed is, */
    int64_t blamed_ns;    /* and when that was last confirmed */
    int answers;          /* how many of a file's the first view has followed */
    int64_t followed_ns;  /* the end of the last live one */
    struct span opening;  /* the time that the first view shows */
    bool steered;         /* a row has been chosen */
    double slowdown;      /* by tracing, as last worked out */
    int64_t rolling_ns;   /* how much a rolling timeline shows */

    struct position at, earlier[PLACES_KEPT];
    size_t earlier_count;
    enum view under; /* the view that help, details and output return to */
    size_t first_track;
    struct scroll scrolls[VIEWS];
    struct mark mark;
    struct trigger trigger;
    struct stall_trap *trap; /* or NULL */
    struct gap_scan gaps;
    struct followed followed;
    struct stall_log stall_log;
    enum top_figure top_figure;
    enum top_kind top_kind;
    bool top_sites, sites_by_running;
    /* The line that a page shows, read once each time that one is opened. */
    uint32_t source_site;
    struct source_line source;

    struct prompt prompt;
    struct slice_search *search; /* a search that has not ended, or NULL */
    char query[PROMPT_BYTES], table_filter[PROMPT_BYTES], message[512];
    enum viewer_request request;
};

/* Whether live mode is moving on, by rolling or by its trigger. */
bool state_running(const struct viewer *viewer);
void state_freeze(struct viewer *viewer);
/* Whether a warning of the analysis only repeats a note of the trace. */
bool state_is_note(const struct viewer *viewer, const char *id);
void state_rebuild(struct viewer *viewer);
/* The selected track's index; 0 when there is none. */
size_t state_track(const struct viewer *viewer);
/* The index of the blamed thread's last track, or SIZE_MAX. */
size_t state_last_blamed_track(const struct viewer *viewer);
/* The GPU that the selected track is about, or else the first; NO_ID when there is none. */
uint32_t state_gpu(const struct viewer *viewer);
/* Likewise its number, also for a GPU of which there are only counters; 0 when there is none. */
int32_t state_gpu_id(const struct viewer *viewer);
/* The marked time; otherwise the visible time for Top, and for the others all, or in live mode the
 * last seconds. NULL until it is there. */
struct cached_analysis *state_analysis(struct viewer *viewer, enum analysis_kind kind);
/* The stalls to list and count, given the result for ANALYSIS_STAGES: its own of a marked time, and
 * otherwise all that have been found in the extent. Good until the next call. */
const struct stalls *state_stalls(struct viewer *viewer, const struct cached_analysis *staged);
/* How many seconds ago a live result's span ended; 0 if it is recent enough to be called the last.
 */
int state_age_s(const struct viewer *viewer, struct span span);
/* What `state_analysis` was about: "the marked 12.0 ms". */
const char *state_scope(const struct viewer *viewer, enum analysis_kind kind, struct span span,
                        char buffer[64]);
/* Whether Top lists the sampled sites: on request, or where it has nothing else. */
bool state_top_shows_sites(const struct viewer *viewer);
/* The site's line of source, as the process sees its files. */
const struct source_line *state_source(struct viewer *viewer, uint32_t process, uint32_t site);
/* A name keeps its hue, and names first seen together get different ones. */
unsigned state_hue(struct viewer *viewer, const char *name);
/* That of its name; streams of several processes that have none get one each. */
unsigned state_stream_hue(struct viewer *viewer, uint32_t stream);
/* Shown in place of the key bar until the next key. */
void state_say(struct viewer *viewer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void state_vsay(struct viewer *viewer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
size_t state_memory_bytes(const struct viewer *viewer);

#endif
