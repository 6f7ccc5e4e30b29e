/* A gap must be a few columns wide, so zooming out skips the small ones. */
#include "tui/viewer/actions/idle_gaps.h"

#include "tui/viewer/actions/move.h"
#include "tui/viewer/timeline/canvas.h"

enum {
    GAP_COLUMNS = 2,
    GAPS_TRIED = 1000
};

/* A stretch that was lost or not recorded is no idle gap. */
static struct span known_gap(const struct viewer *viewer, uint32_t gpu, int64_t from_ns,
                             int64_t least_ns, int direction)
{
    for (int tried = 0; tried < GAPS_TRIED; tried++) {
        struct span gap = gpu_state_gap(viewer->gpu_state, gpu, from_ns, least_ns, direction);
        if (span_length_ns(gap) == 0 || gap.to_ns > viewer->extent.to_ns)
            break;
        if (canvas_gpu_coverage(viewer->trace, gap) == COVERAGE_KNOWN)
            return gap;
        from_ns = gap.from_ns;
    }
    return (struct span){0};
}

void idle_gaps_scan(struct viewer *viewer)
{
    struct gap_scan *gaps = &viewer->gaps;
    uint32_t gpu = state_gpu(viewer);
    if (gpu == NO_ID || (gaps->valid && gaps->gpu == gpu))
        return;
    *gaps = (struct gap_scan){true, gpu, 0};
    for (struct span gap = {viewer->extent.from_ns, 0};;) {
        gap = known_gap(viewer, gpu, gap.from_ns, max_ns(US_NS, gaps->gap_ns * 2), 1);
        if (span_length_ns(gap) == 0)
            return;
        gaps->gap_ns = span_length_ns(gap);
    }
}

void idle_gaps_go(struct viewer *viewer, int key)
{
    uint32_t gpu = state_gpu(viewer);
    if (gpu == NO_ID) {
        state_say(viewer, "No GPU work was recorded, so there are no gaps in it");
        return;
    }
    int direction = key ? -1 : 1;
    int64_t least_ns = viewer->at.axis.column_ns * GAP_COLUMNS;
    idle_gaps_scan(viewer);
    if (least_ns > max_ns(US_NS, viewer->gaps.gap_ns))
        least_ns = max_ns(US_NS, viewer->gaps.gap_ns / 2);
    struct span gap = known_gap(viewer, gpu, viewer->at.cursor_ns, least_ns, direction);
    if (span_length_ns(gap) == 0) {
        state_say(viewer, "No %s idle gap of %s or more", direction > 0 ? "later" : "earlier",
                  units_time(least_ns).text);
        return;
    }
    move_to_gap(viewer, gpu, gap, GAP_COLUMNS);
}
