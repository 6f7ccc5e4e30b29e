/* A window lasts while dstop's heartbeat moves, so it closes by itself when dstop is killed. No
 * step blocks: what has to wait for the loader or the GPU is tried again at the next. */
#include "capture/agent/core/window.h"

#include <errno.h>

#include "capture/agent/core/channel.h"
#include "capture/agent/core/hooks.h"
#include "capture/agent/core/preload.h"
#include "capture/agent/core/writer.h"

enum {
    STEP_MS = 5,
    BUSY_STEP_MS = 1,
    LONGEST_STEP_MS = 50,
    UNCLAIMED_EXIT_MS = 200,
    FLUSH_EXIT_MS = 500,
    HOST_SOURCES = WIRE_SOURCE_RANGES | WIRE_SOURCE_ELEMENTS,
};

enum phase {
    NONE,
    WAITING,
    CLAIMED,
    ENDING
};

static source_list table;
static bool injected;
static struct wire_control *_Atomic control;
static _Atomic enum phase phase;
static _Atomic uint32_t sources, exit_visits;
static atomic_bool unrecorded, exiting, handed_over;
static uint32_t heartbeat;
static int64_t heartbeat_ns, hooked_ns; /* `hooked_ns` is when every module last had its hooks */
static bool behind;                     /* some have not had them since */

void window_init(source_list all)
{
    table = all;
}

static void start_recording(uint32_t wanted)
{
    struct mailbox *mailbox = gate.mailbox;
    if (mailbox)
        mailbox->epoch = writer_epoch();
    sources = wanted & control->abilities;
    gate_set_sources(sources);
    if ((injected || control->status.flags & WIRE_FLAG_FROM_BIRTH) &&
        !control->status.ranges_from_ns)
        control->status.ranges_from_ns = timing_now_ns();
}

int window_open(uint32_t wanted, uint32_t flags)
{
    uint32_t abilities = 0;
    for (source_list source = table; *source; source++)
        abilities |= (*source)->gives;
    struct wire_control *made = channel_open(abilities);
    if (!made)
        return errno;
    injected = preload_injected();
    made->status.flags = flags | (injected ? WIRE_FLAG_INJECTED : 0U);
    heartbeat = 0;
    heartbeat_ns = timing_now_ns();
    hooked_ns = 0;
    hooks_begin();
    control = made;
    phase = WAITING;
    if (wanted)
        start_recording(wanted);
    return 0;
}

static void write_missed(enum wire_miss miss, uint32_t missed_sources, uint32_t count)
{
    struct wire_missed record = {
        {WIRE_MISSED, sizeof record, miss, timing_now_ns()}, hooked_ns, missed_sources, count};
    if (count > 0 && (missed_sources & sources))
        writer_copy(&record.head);
}

/* A source's time begins when its hooks are in. */
static void update_hooks(void)
{
    struct wire_status *status = &control->status;
    struct hooks_report report;
    int64_t now_ns = timing_now_ns();
    behind = !hooks_update(table, sources, &report);
    if (behind)
        return;
    if (report.findings & SOURCE_TAKEN)
        status->flags |= WIRE_FLAG_NVTX_TAKEN;
    if (report.findings & SOURCE_SILENT)
        status->flags |= WIRE_FLAG_TENSORRT_SILENT;
    if (!hooked_ns) {
        if (!report.in_use && !unrecorded)
            status->flags |= WIRE_FLAG_FROM_BIRTH;
        status->elements_from_ns = timing_now_ns();
        if (!status->ranges_from_ns)
            status->ranges_from_ns = status->elements_from_ns;
    } else if (!injected) {
        write_missed(WIRE_MISS_HOOKED_LATE, report.in_use, report.in_use_count);
        write_missed(WIRE_MISS_UNSEEN, HOST_SOURCES, report.unseen_count);
    }
    hooked_ns = now_ns;
}

static void write_earlier(const struct wire_range *record, void *unused)
{
    (void)unused;
    writer_copy(&record->head);
}

static void claim(void)
{
    const struct mailbox *mailbox = gate.mailbox;
    start_recording(control->request.sources);
    heartbeat_ns = timing_now_ns();
    if (mailbox && (sources & WIRE_SOURCE_RANGES)) {
        mailbox_visit_open(mailbox, write_earlier, NULL);
        write_missed(WIRE_MISS_UNKEPT, WIRE_SOURCE_RANGES,
                     control->status.flags & WIRE_FLAG_FROM_BIRTH ? 0 : mailbox->unkept);
    }
    for (source_list source = table; *source; source++)
        if ((*source)->begin)
            (*source)->begin(control, sources);
    phase = CLAIMED;
    control->status.stage = WIRE_OPEN;
}

static void stop_recording(uint32_t flags)
{
    struct mailbox *mailbox = gate.mailbox;
    struct wire_status *status = &control->status;
    if (phase == ENDING)
        return;
    if (phase == WAITING && sources && mailbox)
        mailbox->missed++;
    if (hooked_ns && behind && !injected && !exiting)
        write_missed(WIRE_MISS_UNSEEN, HOST_SOURCES, 1);
    status->flags |= flags;
    if (!status->until_ns)
        status->until_ns = timing_now_ns();
    gate_set_sources(0);
    unrecorded = true;
    phase = ENDING;
}

/* True when every source has handed its records over. */
static bool end_sources(enum source_ending ending)
{
    bool ended = true;
    for (source_list source = table; *source; source++)
        ended &= !(*source)->end || (*source)->end(ending);
    control->status.dropped += writer_take_dropped();
    if (ended)
        control->status.stage = WIRE_CLOSED;
    return ended;
}

static void let_go(void)
{
    struct mailbox *mailbox = gate.mailbox;
    bool lapsed = control->status.flags & WIRE_FLAG_LEASE_LAPSED;
    if (mailbox)
        mailbox->epoch = mailbox->request = 0;
    sources = 0;
    control = NULL;
    /* An exiting thread may be marking the page, which will go with the process. */
    if (exit_visits == 0)
        channel_close(lapsed);
    phase = NONE;
}

void window_close(enum source_ending ending)
{
    if (phase == NONE)
        return;
    stop_recording(ending == SOURCE_EXITING ? WIRE_FLAG_EXITING : 0);
    end_sources(ending);
    handed_over = ending == SOURCE_EXITING;
    let_go();
}

static bool lease_has_lapsed(void)
{
    if (control->request.heartbeat != heartbeat) {
        heartbeat = control->request.heartbeat;
        heartbeat_ns = timing_now_ns();
    }
    return timing_now_ns() - heartbeat_ns > WIRE_LEASE_MS * TIMING_MS_NS;
}

static void follow_request(void)
{
    uint32_t wanted = control->request.stage;
    if (phase == WAITING && wanted != WIRE_WAITING)
        claim();
    if (wanted >= WIRE_CLOSED)
        stop_recording(0);
    /* Without its descriptor, a window that is not yet claimed can never be found. */
    else if (lease_has_lapsed() || (phase == WAITING && !channel_reachable()))
        stop_recording(WIRE_FLAG_LEASE_LAPSED);
}

int64_t window_step(void)
{
    if (phase != ENDING)
        follow_request();
    if (exiting && phase != WAITING)
        window_close(SOURCE_EXITING);
    if (phase == ENDING && end_sources(SOURCE_IN_ORDER))
        let_go();
    if (phase == NONE || phase == ENDING || !sources || exiting)
        return (phase == ENDING ? STEP_MS : BUSY_STEP_MS) * TIMING_MS_NS;
    update_hooks();
    control->status.dropped += writer_take_dropped();
    for (source_list source = table; phase == CLAIMED && *source; source++)
        if ((*source)->step)
            (*source)->step();
    uint32_t rest_ms = control->request.rest_ms;
    rest_ms = rest_ms > STEP_MS && rest_ms <= LONGEST_STEP_MS ? rest_ms : STEP_MS;
    return (behind || phase == WAITING ? BUSY_STEP_MS : rest_ms) * TIMING_MS_NS;
}

bool window_exists(void)
{
    return phase != NONE;
}

bool window_claimed(void)
{
    return phase == CLAIMED;
}

uint32_t window_sources(void)
{
    return phase == ENDING ? 0 : sources;
}

void window_note_unrecorded(void)
{
    unrecorded = true;
}

int64_t window_exit(void)
{
    int64_t most_ms = 0;
    exit_visits++;
    for (source_list source = table; *source; source++)
        if ((*source)->at_exit && (*source)->at_exit())
            most_ms = FLUSH_EXIT_MS;
    struct wire_control *open = control;
    if (!open)
        return 0;
    /* The memory goes with the process unless dstop has opened it. */
    if (phase == WAITING && sources && !most_ms)
        most_ms = UNCLAIMED_EXIT_MS;
    if (!open->status.until_ns)
        open->status.until_ns = timing_now_ns();
    open->status.flags |= WIRE_FLAG_EXITING;
    exiting = true;
    return most_ms;
}

bool window_handed_over(void)
{
    return handed_over || phase == NONE;
}

void window_after_fork(void)
{
    control = NULL;
    phase = NONE;
    sources = exit_visits = 0;
    unrecorded = exiting = handed_over = false;
    writer_epochs++;
    channel_after_fork();
    hooks_after_fork();
    for (source_list source = table; *source; source++)
        if ((*source)->after_fork)
            (*source)->after_fork();
}
