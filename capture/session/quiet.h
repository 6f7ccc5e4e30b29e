/* What is known of a process that has no window: that it has had no events, and which ranges are
 * open in its mailbox. */
#ifndef DSTOP_CAPTURE_SESSION_QUIET_H
#define DSTOP_CAPTURE_SESSION_QUIET_H

#include "capture/session/activation.h"
#include "capture/session/session_state.h"

/* Starts as all zeros. */
struct quiet {
    struct decoder *decoder; /* holds the open ranges */
    int64_t until_ns;        /* in the trace */
};

/* For an activation that is ACTIVATION_NEEDLESS or ACTIVATION_ASLEEP, as it was at `known_ns` on
 * dstop's clock. */
void quiet_update(struct quiet *quiet, const struct session_state *shared, uint32_t process,
                  const struct activation_status *status, int64_t known_ns);
/* With `keep` the open ranges are cut and added. Otherwise a window has opened, and gives them. */
void quiet_end(struct quiet *quiet, bool keep);

#endif
