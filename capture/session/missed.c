/* Where perf may watch every CPU, it tells of each birth, exec, mapping and exit, so a brief child
 * counts only if it had something to give. Otherwise all that shows is that a parent has waited for
 * a child that was never seen, and each such time counts as one. */
#include "capture/session/missed.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/process/inspect.h"
#include "capture/sched/perf.h"
#include "model/base/clock.h"

enum {
    RING_BYTES = 256 << 10,
    MOST_CPUS = 8192,
};

struct life {
    int32_t pid, parent_pid;
    int32_t view_pid; /* an ancestor that lasts, through which its files can be read */
    struct missed_target known;
    bool seen, ended, hinted;
    int64_t image_ns; /* of its birth or its latest exec, where perf has told of one */
    int64_t ended_ns;
    uint64_t reaped_faults;
    char name[16];
};

struct queued_record {
    struct perf_record record;
    char *path;
};

struct missed {
    ARRAY(struct perf) rings;
    ARRAY(struct queued_record) events;
    ARRAY(struct life) lives;
    bool holds_tree, exact;
    uint64_t count, noted;
    char name[16]; /* of the latest */
};

static void close_rings(struct missed *missed)
{
    while (missed->rings.count > 0)
        perf_close(&missed->rings.items[--missed->rings.count]);
}

static void open_rings(struct missed *missed)
{
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        struct perf ring;
        if (!ARRAY_RESERVE(missed->rings, missed->rings.count + 1))
            break;
        if (perf_open(&ring, PERF_MAPPINGS, -1, cpu, RING_BYTES))
            missed->rings.items[missed->rings.count++] = ring;
        else if (errno == EINVAL)
            return;
        else if (errno != ENODEV)
            break;
    }
    close_rings(missed);
}

struct missed *missed_open(bool holds_tree)
{
    struct missed *missed = calloc(1, sizeof *missed);
    if (!missed)
        return NULL;
    open_rings(missed);
    missed->exact = missed->rings.count > 0;
    missed->holds_tree = holds_tree;
    return missed;
}

void missed_close(struct missed *missed)
{
    if (!missed)
        return;
    close_rings(missed);
    for (size_t i = 0; i < missed->events.count; i++)
        free(missed->events.items[i].path);
    free(missed->rings.items);
    free(missed->events.items);
    free(missed->lives.items);
    free(missed);
}

static struct life *find(struct missed *missed, int32_t pid)
{
    for (size_t i = missed->lives.count; i-- > 0;)
        if (missed->lives.items[i].pid == pid)
            return &missed->lives.items[i];
    return NULL;
}

static struct life *add(struct missed *missed, struct life life)
{
    return ARRAY_PUSH(missed->lives, life) ? &missed->lives.items[missed->lives.count - 1] : NULL;
}

static void forget(struct missed *missed, struct life *life)
{
    *life = missed->lives.items[--missed->lives.count];
}

static void judge(struct missed *missed, const struct life *life)
{
    bool may_have_worked = life->known.has_work || (life->known.unsettled && !missed->exact);
    if (!may_have_worked || life->known.accounted || (life->known.preloaded && missed->holds_tree))
        return;
    missed->count++;
    memcpy(missed->name, life->name, sizeof missed->name);
}

/* Forgets the children that were seen and that it has now waited for. */
static bool reaps_any_seen(struct missed *missed, int32_t pid)
{
    bool any = false;
    for (size_t i = missed->lives.count; i-- > 0;) {
        struct life *child = &missed->lives.items[i];
        struct proc_stat stat;
        if (child->parent_pid != pid || (proc_stat(child->pid, &stat) && stat.state != 'X'))
            continue;
        any = true;
        child->parent_pid = 0;
    }
    return any;
}

static void count_reaped(struct missed *missed, struct life *life)
{
    struct proc_stat now;
    if (!reaps_any_seen(missed, life->pid) && !missed->holds_tree) {
        missed->count++;
        missed->name[0] = '\0';
    }
    /* Read again, since one more of those may have been waited for meanwhile. */
    if (proc_stat(life->pid, &now))
        life->reaped_faults = now.reaped_faults;
}

bool missed_see(struct missed *missed, int32_t pid, const struct proc_stat *stat,
                struct missed_target target)
{
    struct life *life = find(missed, pid);
    if (!life && !(life = add(missed, (struct life){.pid = pid})))
        return false;
    if (!life->seen || life->ended) {
        life->reaped_faults = stat->reaped_faults;
        life->parent_pid = stat->parent_pid;
    }
    if (!missed->exact && stat->reaped_faults > life->reaped_faults)
        count_reaped(missed, life);
    /* A look during an exec or an exit finds nothing, and leaves what an earlier one found. */
    if (missed->exact && target.inspected_ns < life->image_ns)
        target.has_work = life->known.has_work && !life->hinted;
    bool hinted = life->hinted && !target.has_work;
    life->seen = true;
    life->ended = life->hinted = false;
    life->view_pid = pid;
    life->known = target;
    life->known.has_work |= hinted;
    snprintf(life->name, sizeof life->name, "%.15s", stat->name);
    missed->holds_tree |= target.holds_tree;
    return hinted;
}

void missed_lose(struct missed *missed, int32_t pid)
{
    struct life *life = find(missed, pid);
    if (!life || life->ended)
        return;
    life->ended = true;
    life->ended_ns = clock_now_ns();
    if (!missed->exact)
        judge(missed, life);
}

static void take_birth(struct missed *missed, const struct perf_record *record)
{
    const struct life *parent = find(missed, record->parent_pid);
    if (!parent || find(missed, record->pid))
        return;
    struct life child = {.pid = record->pid,
                         .view_pid = parent->view_pid,
                         .image_ns = record->time_ns,
                         .known = {.has_work = parent->known.has_work,
                                   .preloaded = parent->known.preloaded,
                                   .accounted = parent->known.forks_too,
                                   .forks_too = parent->known.forks_too}};
    memcpy(child.name, parent->name, sizeof child.name);
    add(missed, child);
}

static void take_mapping(struct life *life, const char *path)
{
    unsigned features = inspect_file(life->view_pid, path);
    life->hinted |= (features & FEATURES_OF_WORK) != 0;
    life->known.has_work |= life->hinted;
    life->known.preloaded |= features & FEATURE_AGENT && strncmp(path, "/memfd:", 7) != 0;
}

static void take_event(struct missed *missed, const struct queued_record *event)
{
    const struct perf_record *record = &event->record;
    struct life *life = find(missed, record->pid);
    if (record->kind == PERF_BORN) {
        take_birth(missed, record);
    } else if (life && record->kind == PERF_MAPPED) {
        take_mapping(life, event->path);
    } else if (life && record->kind == PERF_NAMED) {
        life->known = (struct missed_target){0};
        life->hinted = false;
        life->image_ns = record->time_ns;
        memcpy(life->name, record->name, sizeof life->name);
    } else if (life && record->kind == PERF_EXITED) {
        judge(missed, life);
        forget(missed, life);
    }
}

static void keep_record(const struct perf_record *record, void *context)
{
    struct missed *missed = context;
    bool of_process = record->pid == record->tid;
    if (record->kind == PERF_NAMED ? !record->exec : record->kind != PERF_MAPPED && !of_process)
        return;
    struct queued_record event = {*record,
                                  record->kind == PERF_MAPPED ? strdup(record->path) : NULL};
    if ((record->kind == PERF_MAPPED && !event.path) || !ARRAY_PUSH(missed->events, event))
        free(event.path);
}

static int compare_times(const void *left, const void *right)
{
    const struct queued_record *a = left, *b = right;
    return (a->record.time_ns > b->record.time_ns) - (a->record.time_ns < b->record.time_ns);
}

/* An event that came during the reading waits: an earlier one may be in a ring just read. */
static void take_events(struct missed *missed)
{
    int64_t whole_ns = clock_now_ns();
    bool full = false;
    for (size_t i = 0; i < missed->rings.count; i++)
        full |= perf_drain(&missed->rings.items[i], keep_record, missed);
    if (missed->events.count > 0)
        qsort(missed->events.items, missed->events.count, sizeof(struct queued_record),
              compare_times);
    size_t kept = 0;
    for (size_t i = 0; i < missed->events.count; i++) {
        struct queued_record event = missed->events.items[i];
        if (event.record.time_ns > whole_ns) {
            missed->events.items[kept++] = event;
            continue;
        }
        take_event(missed, &event);
        free(event.path);
    }
    missed->events.count = kept;
    if (full) {
        close_rings(missed);
        missed->exact = false;
    }
}

/* One that has ended is kept until its parent has waited for it, or can no longer. */
static void forget_ended(struct missed *missed)
{
    for (size_t i = missed->lives.count; i-- > 0;) {
        struct life *life = &missed->lives.items[i];
        struct proc_stat stat;
        if (life->ended && clock_now_ns() - life->ended_ns > SECOND_NS &&
            (life->parent_pid == 0 || !proc_stat(life->pid, &stat)))
            forget(missed, life);
    }
}

void missed_poll(struct missed *missed, struct trace *trace, bool last)
{
    take_events(missed);
    forget_ended(missed);
    if (!trace)
        missed->count = 0;
    if (last ? missed->count == missed->noted : !trace_recount_due(missed->noted, missed->count))
        return;
    missed->noted = missed->count;
    trace_add_note(trace, NOTE_INCOMPLETE, "missed-processes", NO_ID,
                   "%s%llu process%s%s%s%s ended before dstop could record %s. To record each from "
                   "its first event, start the pipeline with: dstop run -- COMMAND",
                   missed->exact ? "" : "at least ", (unsigned long long)missed->count,
                   missed->count == 1 ? "" : "es", missed->name[0] ? " (the last was " : "",
                   missed->name, missed->name[0] ? ")" : "", missed->count == 1 ? "it" : "them");
}
