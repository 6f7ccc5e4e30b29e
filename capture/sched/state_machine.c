/* Runs are facts. The time between two of them is told by how the first ended, and by the wake-up.
 * An event that comes late never changes what is written: it is taken as of now. */
#include "capture/sched/state_machine.h"

/* A shorter wait for a core after a wake-up counts with the wait before it. */
#define LATENCY_LEAST_NS (50 * US_NS)
/* A thread can be woken this long before it has left its CPU. */
#define EARLY_MOST_NS (20 * US_NS)

static void begin(struct state_machine *machine, enum stretch_phase phase, int64_t time_ns)
{
    machine->now = (struct stretch){.span = {time_ns, time_ns}, .phase = phase};
    machine->began_ns = time_ns;
    machine->woken = machine->ready = false;
}

static size_t length_class(int64_t length_ns)
{
    size_t power = 0;
    for (int64_t us = length_ns / US_NS; us > 1 && power + 1 < STATE_MACHINE_LENGTHS; us /= 2)
        power++;
    return power;
}

/* A wait that no look fell into is taken for the like of the last one of about its length. */
static void settle_reason(struct state_machine *machine, struct stretch *wait)
{
    size_t power = length_class(wait->span.to_ns - machine->began_ns);
    bool whole = !(wait->flags & (LABEL_CUT_START | LABEL_CUT_END));
    if (wait->blocking.state != BLOCKING_UNKNOWN) {
        if (whole && !(wait->flags & LABEL_SAMPLED))
            machine->reasons[power] = wait->blocking;
        return;
    }
    const size_t near[] = {power, power + 1, power - 1};
    for (size_t i = 0; whole && i < COUNT_OF(near); i++) {
        if (near[i] < STATE_MACHINE_LENGTHS && machine->reasons[near[i]].state) {
            wait->blocking = machine->reasons[near[i]];
            wait->flags |= LABEL_SAMPLED;
            return;
        }
    }
}

static bool is_known(const struct state_machine *machine)
{
    return machine->now.phase != PHASE_UNKNOWN && machine->now.phase != PHASE_GONE;
}

/* Writes the present state up to the time, and gives where it stopped. A run is known only as far
 * as its records go. `flags` are for a wait that has not ended. */
static int64_t write_to(struct state_lanes *lanes, struct state_machine *machine, int64_t time_ns,
                        uint16_t flags)
{
    struct stretch now = machine->now;
    time_ns = max_ns(time_ns, now.span.to_ns);
    if (!is_known(machine))
        return time_ns;
    if (now.phase != PHASE_RUNNING &&
        (!machine->woken || time_ns - now.span.to_ns < LATENCY_LEAST_NS))
        now.span.to_ns = time_ns;
    if (now.phase == PHASE_BLOCKED) {
        now.flags = machine->woken ? now.flags : (uint16_t)(now.flags | flags);
        settle_reason(machine, &now);
    }
    state_lane_put(lanes, &machine->lane, now);
    if (now.phase != PHASE_BLOCKED)
        return now.span.to_ns;
    state_lane_put(lanes, &machine->lane,
                   (struct stretch){.span = {now.span.to_ns, time_ns}, .phase = PHASE_READY});
    return time_ns;
}

static void take_wakeup(struct state_machine *machine, int64_t time_ns, uint32_t waker)
{
    struct stretch *now = &machine->now;
    if (now->phase == PHASE_UNKNOWN && !machine->ready && time_ns >= now->span.from_ns) {
        now->phase = PHASE_BLOCKED;
        now->flags = LABEL_CUT_START;
    }
    if (now->phase != PHASE_BLOCKED || time_ns < machine->began_ns) {
        machine->early_ns = time_ns;
        machine->early_waker = waker;
    } else if (!machine->woken) {
        /* A wait that was cut needs a last piece, for its waker. */
        now->span.to_ns = max_ns(time_ns, now->span.from_ns + 1);
        now->waker = waker;
        machine->woken = true;
    }
}

static void take_run(struct state_lanes *lanes, struct state_machine *machine,
                     const struct switch_event *run)
{
    struct stretch *now = &machine->now;
    if (now->phase == PHASE_GONE ||
        (run->span.to_ns < now->span.to_ns && now->phase == PHASE_UNKNOWN))
        return;
    if (now->phase == PHASE_BLOCKED && !machine->woken && machine->early_ns < machine->began_ns &&
        machine->began_ns - machine->early_ns < EARLY_MOST_NS)
        take_wakeup(machine, machine->began_ns, machine->early_waker);
    if (machine->ready)
        now->phase = PHASE_READY;
    if (now->phase != PHASE_RUNNING || now->span.to_ns < run->span.from_ns) {
        int64_t written_ns = write_to(lanes, machine, run->span.from_ns, 0);
        begin(machine, PHASE_RUNNING, max_ns(written_ns, run->span.from_ns));
    }
    now->span.to_ns = max_ns(now->span.to_ns, run->span.to_ns);
    if (run->end == RUN_GOES_ON)
        return;
    int64_t end_ns = write_to(lanes, machine, now->span.to_ns, 0);
    begin(machine, run->end == RUN_BLOCKED ? PHASE_BLOCKED : PHASE_READY, end_ns);
    now->blocking = run->blocking;
}

/* The event is in order of the look's end, so no run began before that. */
static void take_look(struct state_machine *machine, const struct switch_event *look)
{
    struct stretch *now = &machine->now;
    enum blocking_state state = look->blocking.state;
    if (look->span.from_ns < machine->began_ns || machine->woken || machine->ready ||
        state == BLOCKING_UNKNOWN)
        return;
    if (state == BLOCKING_GONE && state_machine_wonders(machine)) {
        now->phase = PHASE_GONE;
    } else if (now->phase == PHASE_UNKNOWN && state == BLOCKING_RUNNABLE) {
        begin(machine, PHASE_UNKNOWN, look->span.to_ns);
        machine->ready = true;
    } else if (now->phase == PHASE_UNKNOWN) {
        now->phase = PHASE_BLOCKED;
        now->flags = LABEL_CUT_START;
        now->blocking = look->blocking;
    } else if (now->phase == PHASE_BLOCKED && state == BLOCKING_RUNNABLE) {
        take_wakeup(machine, look->span.to_ns, WAKER_UNKNOWN);
    } else if (now->phase == PHASE_BLOCKED && now->blocking.state == BLOCKING_UNKNOWN) {
        now->blocking = look->blocking;
    }
}

void state_machine_take(struct state_lanes *lanes, struct state_machine *machine,
                        const struct switch_event *event)
{
    int64_t time_ns = event->span.from_ns;
    if (event->kind == SWITCH_RUN) {
        take_run(lanes, machine, event);
    } else if (event->kind == SWITCH_WOKEN) {
        take_wakeup(machine, time_ns, event->waker);
    } else if (event->kind == SWITCH_SEEN) {
        take_look(machine, event);
    } else if (event->kind == SWITCH_BORN && !is_known(machine)) {
        begin(machine, time_ns < machine->now.span.to_ns ? PHASE_UNKNOWN : PHASE_READY,
              max_ns(time_ns, machine->now.span.to_ns));
    } else if (event->kind == SWITCH_EXITED) {
        begin(machine, PHASE_GONE, write_to(lanes, machine, time_ns, 0));
        state_lane_flush(lanes, &machine->lane);
    }
}

void state_machine_blind(struct state_lanes *lanes, struct state_machine *machine, struct span span)
{
    int64_t written_ns = write_to(lanes, machine, span.from_ns, LABEL_CUT_END);
    state_lane_flush(lanes, &machine->lane);
    begin(machine, PHASE_UNKNOWN, max_ns(written_ns, span.to_ns));
}

void state_machine_assume(struct state_lanes *lanes, struct state_machine *machine,
                          struct stretch seen)
{
    struct stretch *now = &machine->now;
    if (seen.phase != now->phase || seen.blocking.call != now->blocking.call ||
        seen.blocking.state != now->blocking.state ||
        seen.blocking.argument != now->blocking.argument) {
        bool first = !is_known(machine);
        begin(machine, seen.phase, write_to(lanes, machine, now->span.to_ns, 0));
        now->blocking = seen.blocking;
        now->flags =
            first && seen.phase == PHASE_BLOCKED ? LABEL_SAMPLED | LABEL_CUT_START : LABEL_SAMPLED;
    }
    now->span.to_ns = max_ns(now->span.to_ns, seen.span.to_ns);
}

void state_machine_cut(struct state_lanes *lanes, struct state_machine *machine, int64_t time_ns)
{
    struct stretch *now = &machine->now;
    if (is_known(machine)) {
        int64_t written_ns = write_to(lanes, machine, time_ns, LABEL_CUT_END);
        if (machine->woken)
            begin(machine, PHASE_READY, written_ns);
        if (now->phase == PHASE_BLOCKED && written_ns > now->span.from_ns)
            now->flags |= LABEL_CUT_START;
        now->span = (struct span){written_ns, written_ns};
    }
    state_lane_flush(lanes, &machine->lane);
}

int64_t state_machine_unwritten_ns(const struct state_machine *machine)
{
    return min_ns(state_lane_held_ns(&machine->lane),
                  is_known(machine) ? machine->now.span.from_ns : TIME_MAX);
}

bool state_machine_wonders(const struct state_machine *machine)
{
    const struct stretch *now = &machine->now;
    return now->phase == PHASE_UNKNOWN ? !machine->ready
                                       : now->phase == PHASE_BLOCKED && !machine->woken &&
                                             now->blocking.state == BLOCKING_UNKNOWN;
}
