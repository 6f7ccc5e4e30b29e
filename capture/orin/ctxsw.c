/* The driver fills a ring from the hardware 60 times a second, and drops what does not fit. It
 * allows one reader. The feed's thread. */
#include "capture/orin/ctxsw.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/orin/ctxsw_turns.h"
#include "capture/orin/pid_names.h"
#include "capture/platform/tegra.h"
#include "model/base/clock.h"
#include "model/base/shell.h"

#define TRACE_ENABLE _IO('C', 1)
#define TRACE_DISABLE _IO('C', 2)
#define TRACE_RING_SIZE _IOWR('C', 3, uint32_t)
#define TRACE_DRAIN _IO('C', 6)
#define GPU_TIME _IOWR('G', 25, uint64_t[2])

/* A switch that is under way is not yet in the hardware's buffer. */
#define UNDER_WAY_NS (50 * MS_NS)

enum {
    RING_BYTES = 128 * 4096,
    RING_HEADER_BYTES = 32,
    RING_ENTRIES = (RING_BYTES - RING_HEADER_BYTES) / CTXSW_ENTRY_BYTES - 1,
    JUMPS_MOST = 5, /* in a row */
    ENTRIES_JUDGED = 100,
};

static const struct {
    const char *trace, *control;
} nodes[] = {{"/dev/nvgpu/igpu0/ctxsw", "/dev/nvgpu/igpu0/ctrl"},
             {"/dev/nvhost-ctxsw-gpu", "/dev/nvhost-ctrl-gpu"}};

struct ctxsw {
    int trace_fd, control_fd;
    bool enabled;
    unsigned jumps;
    struct timer_map timer;
    struct ctxsw_turns turns;
    struct pid_names names;
    char entries[RING_ENTRIES * CTXSW_ENTRY_BYTES];
};

static bool read_timer(void *context, uint64_t *ticks)
{
    uint64_t answer[2] = {0};
    bool answered = ioctl(((struct ctxsw *)context)->control_fd, GPU_TIME, answer) == 0;
    *ticks = answer[0];
    return answered;
}

static bool find_nodes(char trace[PATH_MAX], char control[PATH_MAX])
{
    const char *roots[] = {tegra_root(), ""};
    for (size_t r = 0; r < COUNT_OF(roots); r++) {
        for (size_t n = 0; n < COUNT_OF(nodes); n++) {
            snprintf(trace, PATH_MAX, "%s%s", roots[r], nodes[n].trace);
            snprintf(control, PATH_MAX, "%s%s", roots[r], nodes[n].control);
            if (access(trace, F_OK) == 0)
                return true;
        }
    }
    return false;
}

static bool open_node(const char *path, int *fd, struct error *error)
{
    if ((*fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) >= 0)
        return true;
    if (errno == EBUSY)
        return error_set(error,
                         "another tool reads %s, which allows one reader. End that tool; to find "
                         "it, run: sudo fuser -v %s",
                         path, shell_path(path).text);
    if (errno != EACCES && errno != EPERM)
        return error_set(error, "cannot open %s: %s. " FEED_REPORT, path, strerror(errno));
    return error_set(
        error, "no right to open %s. %s", path,
        geteuid() ? "Run dstop with sudo"
                  : "Run dstop on the host, or start the container with --cap-add SYS_ADMIN");
}

static bool refused(const char *request, struct error *error)
{
    return error_set(error, "the driver refused to %s: %s. " FEED_REPORT, request, strerror(errno));
}

/* A refused size may leave the driver with no ring at all, so it must not be read then. */
static bool start(struct ctxsw *ctxsw, struct error *error)
{
    uint32_t ring_bytes = RING_BYTES;
    struct timer_pair pair;
    if (!timer_map_read(read_timer, ctxsw, &pair))
        return refused("tell the GPU's time", error);
    ctxsw->timer.tick_ns = 1;
    timer_map_add(&ctxsw->timer, pair);
    if (ioctl(ctxsw->trace_fd, TRACE_RING_SIZE, &ring_bytes) != 0)
        return refused("make a ring for the trace", error);
    ctxsw->enabled = ioctl(ctxsw->trace_fd, TRACE_ENABLE, NULL) == 0;
    ctxsw->turns = ctxsw_turns_begin(clock_now_ns());
    return ctxsw->enabled || refused("start the trace", error);
}

static void open_ctxsw(void *reader, struct feed_status *status)
{
    struct ctxsw *ctxsw = reader;
    char trace[PATH_MAX], control[PATH_MAX];
    ctxsw->trace_fd = ctxsw->control_fd = -1;
    status->state = FEED_FAILED;
    if (!find_nodes(trace, control)) {
        status->state = tegra_is_orin() ? FEED_FAILED : FEED_UNSUPPORTED;
        error_set(&status->problem, "there is no %s. %s", nodes[0].trace,
                  status->state == FEED_FAILED
                      ? "Run dstop on the host, after a program has used the GPU"
                      : "It needs an Orin");
    } else if (!pid_names_of_host(&ctxsw->names)) {
        error_set(&status->problem,
                  "the driver gives the host's pids, which this container cannot match with its "
                  "own. Run dstop on the host, or start the container with --pid=host");
    } else if (open_node(trace, &ctxsw->trace_fd, &status->problem) &&
               open_node(control, &ctxsw->control_fd, &status->problem) &&
               start(ctxsw, &status->problem)) {
        status->state = FEED_ON;
        status->whole = (struct span){ctxsw->turns.settled_ns, ctxsw->turns.settled_ns};
    }
}

static bool read_ring(struct ctxsw *ctxsw, size_t *count, struct error *error)
{
    if (ioctl(ctxsw->trace_fd, TRACE_DRAIN, NULL) != 0)
        return refused("empty the GPU's buffer", error);
    ssize_t size = read(ctxsw->trace_fd, ctxsw->entries, sizeof ctxsw->entries);
    *count = size > 0 ? (size_t)size / CTXSW_ENTRY_BYTES : 0;
    if (size < 0)
        return errno == EAGAIN || refused("give its entries", error);
    return size % CTXSW_ENTRY_BYTES == 0 ||
           error_set(error, "the driver's entries are not of %d bytes. " FEED_REPORT,
                     CTXSW_ENTRY_BYTES);
}

/* With a timer that has jumped, no entry of this reading has a sure time. */
static bool take_ring(struct ctxsw *ctxsw, engine_events *seen, struct error *error)
{
    size_t count = 0;
    struct timer_pair pair;
    if (!read_ring(ctxsw, &count, error))
        return false;
    if (!timer_map_read(read_timer, ctxsw, &pair))
        return refused("tell the GPU's time", error);
    ctxsw->jumps = timer_map_add(&ctxsw->timer, pair) ? 0 : ctxsw->jumps + 1;
    int64_t now_ns = clock_now_ns();
    if (ctxsw->jumps)
        ctxsw->turns.sequence = (uint16_t)(ctxsw->turns.sequence + count);
    else
        ctxsw_turns_take(&ctxsw->turns, ctxsw->entries, count, &ctxsw->timer, now_ns, seen);
    if (count == RING_ENTRIES || ctxsw->turns.overflowed)
        error_set(error, FEED_OVERFLOW);
    if (ctxsw->jumps || count == RING_ENTRIES)
        ctxsw_turns_lose(&ctxsw->turns, now_ns, ctxsw->jumps && count ? count : 1, seen);
    return ctxsw->jumps < JUMPS_MOST ||
           error_set(error, "the GPU's timer does not count nanoseconds. " FEED_REPORT);
}

static bool is_believable(const struct ctxsw_turns *turns, struct error *error)
{
    if (turns->impossible)
        error_set(error,
                  "some of the driver's entries cannot be right, and count as lost. " FEED_REPORT);
    return turns->impossible < ENTRIES_JUDGED || turns->impossible < turns->entries / 2 ||
           error_set(error, "most of the driver's entries cannot be right. " FEED_REPORT);
}

static void read_ctxsw(void *reader, bool last, engine_events *seen, struct feed_status *status)
{
    struct ctxsw *ctxsw = reader;
    struct ctxsw_turns *turns = &ctxsw->turns;
    int64_t now_ns = clock_now_ns();
    if (take_ring(ctxsw, seen, &status->problem) && is_believable(turns, &status->problem)) {
        /* The entries of a context vanish with it, so the end of its last turn may never come. */
        const struct pid_name *holder =
            turns->held ? pid_names_find(&ctxsw->names, turns->turn.pid, now_ns) : NULL;
        if (holder && holder->has_lived && holder->missed_ns)
            ctxsw_turns_lose(turns, now_ns, 1, seen);
        ctxsw_turns_reach(turns, last ? now_ns : now_ns - UNDER_WAY_NS, last, seen);
        status->whole.to_ns = last ? now_ns : turns->settled_ns;
    } else {
        status->state = FEED_FAILED;
        status->whole.to_ns = turns->settled_ns;
    }
    status->records = turns->entries;
    for (size_t i = 0; i < seen->count; i++) {
        struct engine_event *turn = &seen->items[i];
        const struct pid_name *holder = pid_names_find(&ctxsw->names, turn->pid, now_ns);
        turn->pid = holder->pid;
        memcpy(turn->name, holder->name, sizeof turn->name);
    }
}

static void close_ctxsw(void *reader)
{
    struct ctxsw *ctxsw = reader;
    if (ctxsw->enabled)
        ioctl(ctxsw->trace_fd, TRACE_DISABLE, NULL);
    if (ctxsw->trace_fd >= 0)
        close(ctxsw->trace_fd);
    if (ctxsw->control_fd >= 0)
        close(ctxsw->control_fd);
}

const struct feed_source ctxsw_source = {sizeof(struct ctxsw), open_ctxsw, read_ctxsw, close_ctxsw};
