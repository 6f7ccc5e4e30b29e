/* Each poll decides afresh from what the process shows. Only the attach itself, which can take
 * seconds to find a safe point, runs on a thread of its own. */
#include "capture/session/activation.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/attach/attach.h"
#include "model/base/clock.h"
#include "capture/attach/image.h"

enum {
    /* A child is left alone at first, because most are about to call exec or exit. */
    FORK_AGE_MS = 30,
    EXEC_AGE_MS = 100,
    ANSWER_MS = 3000,
    MOST_WAKES = 3,
    /* Starting more makes a round of polls so long that windows lapse before they are claimed. */
    MOST_AT_ONCE = 8,
    SURVEY_COST_FACTOR = 20, /* surveys are spaced to take a twentieth of a CPU at most */
    SURVEY_AGAIN_MS = 2000,  /* one mapping can take the place of another of its size */
};

enum way {
    WAY_NONE,
    WAY_LOCK, /* it has no door yet, and will look at dstop's lock when it makes one */
    WAY_DOOR,
    WAY_PTRACE,
};

struct entry {
    int32_t pid;
    uint32_t sources;
    struct entry_status status;
    struct survey survey;
    uint64_t surveyed_bytes;
    int64_t image_ns, survey_ns, next_survey_ns, door_seen_ns, asked_ns, woken_ns;
    bool had_work, ending;
    int windows_fd;
    struct door *door;
    uint32_t missed;

    pthread_t attacher;
    bool attaching;
    atomic_bool attach_done;
    enum attach_result attach_result;
    unsigned wakes;
    struct error error;
};

static atomic_int running_attaches; /* each counts until a poll has joined it */

struct entry *entry_open(int32_t pid, uint32_t sources, int64_t image_ns)
{
    struct entry *entry = malloc(sizeof *entry);
    if (entry)
        *entry = (struct entry){.pid = pid,
                                .sources = sources,
                                .status.state = ENTRY_PENDING,
                                .image_ns = image_ns,
                                .windows_fd = -1};
    return entry;
}

void entry_end(struct entry *entry)
{
    entry->ending = true;
    if (entry->door)
        knock_ask(entry->door, 0);
    if (entry->windows_fd >= 0)
        close(entry->windows_fd);
    entry->windows_fd = -1;
}

void entry_close(struct entry *entry)
{
    if (!entry)
        return;
    if (entry->attaching)
        pthread_join(entry->attacher, NULL);
    running_attaches -= entry->attaching;
    entry_end(entry);
    knock_close(entry->door);
    free(entry);
}

static void refuse(struct entry *entry, const char *id)
{
    entry->status.state = ENTRY_REFUSED;
    entry->status.refusal_id = id;
    entry->status.refusal = entry->error.text;
}

static void *attach(void *context)
{
    struct entry *entry = context;
    const struct attach_library agent = {IMAGE_NAME ".so", image_bytes(), image_size_bytes(),
                                         WIRE_WAKE_SYMBOL};
    entry->attach_result = attach_load(entry->pid, &agent, &entry->error);
    entry->attach_done = true;
    return NULL;
}

static void start_attach(struct entry *entry)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    entry->attach_done = false;
    int failure = pthread_create(&entry->attacher, NULL, attach, entry);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    entry->attaching = failure == 0;
    running_attaches += entry->attaching;
    if (failure) {
        error_set(&entry->error,
                  "dstop has no memory for a thread to attach to process %d with (%s). Check its "
                  "own limits with: ulimit -v -u",
                  entry->pid, strerror(failure));
        refuse(entry, "not-traced");
    }
}

static bool take_survey(struct entry *entry, const struct proc_stat *stat)
{
    struct survey survey;
    int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), began_ns = clock_now_ns();
    if (!survey_take(entry->pid, &survey))
        return false;
    spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
    entry->survey = survey;
    entry->status.survey = &entry->survey;
    entry->status.surveyed_ns = entry->survey_ns = began_ns;
    entry->surveyed_bytes = stat->size_bytes;
    entry->next_survey_ns = began_ns + spent_ns * SURVEY_COST_FACTOR;
    entry->status.lost_library |= entry->had_work && !(survey.signs & SIGNS_OF_WORK);
    entry->had_work |= (survey.signs & SIGNS_OF_WORK) != 0;
    return true;
}

/* False, with errno set, if it could not be looked at. */
static bool update_survey(struct entry *entry, const struct proc_stat *stat, int64_t stat_ns)
{
    bool same = entry->status.survey && stat->size_bytes == entry->surveyed_bytes &&
                stat_ns - entry->survey_ns < SURVEY_AGAIN_MS * MS_NS;
    if (same)
        entry->status.surveyed_ns = max_ns(entry->status.surveyed_ns, stat_ns);
    if (same || (clock_now_ns() < entry->next_survey_ns && !entry->ending))
        return true;
    if (!take_survey(entry, stat))
        return false;
    if (!entry->survey.agent_folder[0] || entry->status.watched || entry->ending)
        return true;
    if (entry->windows_fd < 0)
        entry->windows_fd = knock_open_windows(entry->pid, entry->survey.agent_folder);
    entry->status.watched =
        knock_lock(entry->windows_fd, proc_inner_id(entry->pid, entry->pid), entry->sources);
    /* It may have made its door just before the lock. */
    return !entry->status.watched || take_survey(entry, stat);
}

static enum way choose_way(const struct survey *survey, bool has_work, const struct door *door)
{
    bool cuda = footprint_has_cuda(survey->signs);
    if (door && (door->attended || !cuda))
        return WAY_DOOR;
    if (!has_work)
        return WAY_NONE;
    return survey->agent_folder[0] && !survey->door.address && !cuda ? WAY_LOCK : WAY_PTRACE;
}

static struct link *find_link(struct entry *entry)
{
    struct link *link = NULL;
    struct error error;
    enum link_result result = link_open(entry->pid, &link, &error);
    if (result == LINK_OK && link_spent(link)) {
        link_end(link);
        link_close(link);
        entry->woken_ns = clock_now_ns();
        entry->attach_result = ATTACH_GONE;
        return NULL;
    }
    if (result == LINK_OK || result == LINK_ABSENT)
        return link;
    if (result == LINK_DENIED && attach_check(entry->pid, &error) == ATTACH_GONE)
        return NULL;
    entry->error = error;
    refuse(entry, result == LINK_HELD      ? "already-recorded"
                  : result == LINK_FOREIGN ? "other-agent"
                                           : "not-traced");
    return NULL;
}

static void use_ptrace(struct entry *entry)
{
    int64_t now_ns = clock_now_ns();
    bool inherited = entry->survey.signs & SIGN_AGENT && !entry->survey.agent_folder[0];
    /* A woken agent's window is there at once, unless an earlier one is still closing. */
    int64_t rest_ms = entry->attach_result == ATTACH_DONE ? ANSWER_MS / MOST_WAKES : FORK_AGE_MS;
    if (now_ns - entry->image_ns < (inherited ? FORK_AGE_MS : EXEC_AGE_MS) * MS_NS ||
        now_ns - entry->door_seen_ns < FORK_AGE_MS * MS_NS ||
        now_ns - entry->woken_ns < rest_ms * MS_NS || running_attaches >= MOST_AT_ONCE)
        return;
    if (entry->wakes < MOST_WAKES) {
        start_attach(entry);
        return;
    }
    error_set(&entry->error,
              "the agent in process %d opens no window. Check its limits with: prlimit -p %d",
              entry->pid, entry->pid);
    refuse(entry, "not-traced");
}

static void use_door(struct entry *entry)
{
    struct door *door = entry->door;
    int64_t now_ns = clock_now_ns();
    if (entry->status.door && door->failure) {
        attach_explain_start(entry->pid, door->failure, &entry->error);
        refuse(entry, "not-traced");
        return;
    }
    bool first = !entry->status.door;
    if (first)
        door->failure = 0;
    if (first || !door->knock)
        knock_ask(door, entry->sources);
    if (first || door->missed != entry->missed) {
        entry->status.quiet_ns = door->used ? clock_now_ns() : 0;
        entry->missed = door->missed;
        entry->asked_ns = now_ns;
    }
    entry->status.door = door;
    if (!door->attended)
        entry->status.state = ENTRY_ASLEEP;
    else if (now_ns - entry->asked_ns > ANSWER_MS * MS_NS)
        use_ptrace(entry);
}

static void update_door(struct entry *entry)
{
    if (entry->door && (entry->door->magic != DOOR_MAGIC ||
                        (!entry->door->knock && !knock_is_safe(entry->door, entry->pid)))) {
        knock_ask(entry->door, 0);
        knock_close(entry->door);
        entry->door = NULL;
        entry->status.door = NULL;
    }
    if (!entry->door)
        entry->door = knock_open(entry->pid, entry->survey.door);
    if (entry->survey.door.address && !entry->door_seen_ns)
        entry->door_seen_ns = clock_now_ns();
}

/* Returns whether it has failed. */
static bool join_attach(struct entry *entry)
{
    pthread_join(entry->attacher, NULL);
    entry->attaching = false;
    running_attaches--;
    entry->woken_ns = clock_now_ns();
    entry->wakes += entry->attach_result == ATTACH_DONE;
    return entry->attach_result != ATTACH_DONE && entry->attach_result != ATTACH_GONE;
}

struct link *entry_poll(struct entry *entry, const struct proc_stat *stat, int64_t stat_ns)
{
    if (entry->status.state == ENTRY_REFUSED || (entry->attaching && !entry->attach_done))
        return NULL;
    bool failed = entry->attaching && join_attach(entry);
    bool readable = update_survey(entry, stat, stat_ns), denied = !readable && errno != ESRCH;
    if (!readable && !denied && !failed)
        return NULL;
    update_door(entry);
    enum way way = denied ? WAY_PTRACE : choose_way(&entry->survey, entry->had_work, entry->door);
    entry->status.state = ENTRY_PENDING;
    struct link *link =
        way != WAY_NONE || entry->survey.signs & SIGN_AGENT ? find_link(entry) : NULL;
    if (link) {
        entry->status.state = ENTRY_LINKED;
        entry->status.door = NULL;
        entry->wakes = 0;
        entry->attach_result = ATTACH_GONE;
    } else if (entry->status.state == ENTRY_REFUSED) {
        return NULL;
    } else if (failed) {
        refuse(entry, "not-traced");
    } else if (way == WAY_NONE || way == WAY_LOCK) {
        entry->status.state = way == WAY_NONE ? ENTRY_NEEDLESS : ENTRY_ASLEEP;
    } else if (entry->ending) {
        bool asleep =
            entry->status.door && !entry->door->attended && entry->door->missed == entry->missed;
        entry->status.state = asleep ? ENTRY_ASLEEP : ENTRY_PENDING;
    } else if (way == WAY_DOOR) {
        use_door(entry);
    } else {
        use_ptrace(entry);
    }
    return link;
}

const struct entry_status *entry_status(const struct entry *entry)
{
    return &entry->status;
}

void entry_hint(struct entry *entry)
{
    if (!entry->had_work)
        entry->survey_ns = entry->next_survey_ns = 0;
    entry->had_work = true;
}

bool entry_attaching(const struct entry *entry)
{
    return entry->attaching;
}

enum entry_state entry_foresee(int32_t pid, struct error *error)
{
    struct link *link = NULL;
    struct survey survey;
    enum link_result linked = link_open(pid, &link, error);
    link_close(link);
    if (linked != LINK_OK && linked != LINK_ABSENT)
        return ENTRY_REFUSED;
    enum way way = WAY_PTRACE;
    if (survey_take(pid, &survey)) {
        struct door *door = knock_open(pid, survey.door);
        way = choose_way(&survey, survey.signs & SIGNS_OF_WORK, door);
        knock_close(door);
    }
    if (way != WAY_PTRACE)
        return way == WAY_NONE ? ENTRY_NEEDLESS : ENTRY_ASLEEP;
    return attach_check(pid, error) == ATTACH_DONE ? ENTRY_PENDING : ENTRY_REFUSED;
}
