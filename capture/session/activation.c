/* Each poll decides afresh from what the process shows. Only the attach itself, which can take
 * seconds to find a safe point, runs on a thread of its own. */
#include "capture/session/activation.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/attach/attach.h"
#include "capture/attach/image.h"
#include "capture/process/own_thread.h"
#include "model/base/clock.h"

enum {
    /* A child is left alone at first, because most are about to call exec or exit. */
    FORK_AGE_MS = 30,
    EXEC_AGE_MS = 100,
    ANSWER_MS = 3000,
    MOST_WAKES = 3,
    /* Starting more makes a round of polls so long that windows lapse before they are claimed. */
    MOST_AT_ONCE = 8,
    INSPECT_COST_FACTOR = 20, /* inspections are spaced to take a twentieth of a CPU at most */
    INSPECT_AGAIN_MS = 2000,  /* one mapping can take the place of another of its size */
};

enum way {
    WAY_NONE,
    WAY_LOCK, /* it has no mailbox yet, and will look at dstop's lock when it makes one */
    WAY_MAILBOX,
    WAY_PTRACE,
};

struct activation {
    int32_t pid;
    uint32_t sources;
    struct activation_status status;
    struct inspection inspection;
    uint64_t inspected_bytes;
    int64_t image_ns, inspection_ns, next_inspection_ns, mailbox_seen_ns, asked_ns, woken_ns;
    bool had_work, ending;
    int windows_fd;
    struct mailbox *mailbox;
    uint32_t missed;

    pthread_t attacher;
    bool attaching;
    atomic_bool attach_done;
    enum attach_result attach_result;
    unsigned wakes;
    struct error error;
};

static atomic_int running_attaches; /* each counts until a poll has joined it */

struct activation *activation_open(int32_t pid, uint32_t sources, int64_t image_ns)
{
    struct activation *activation = malloc(sizeof *activation);
    if (activation)
        *activation = (struct activation){.pid = pid,
                                          .sources = sources,
                                          .status.state = ACTIVATION_PENDING,
                                          .image_ns = image_ns,
                                          .windows_fd = -1};
    return activation;
}

void activation_end(struct activation *activation)
{
    activation->ending = true;
    if (activation->mailbox)
        mailbox_ask(activation->mailbox, 0);
    if (activation->windows_fd >= 0)
        close(activation->windows_fd);
    activation->windows_fd = -1;
}

void activation_close(struct activation *activation)
{
    if (!activation)
        return;
    if (activation->attaching)
        pthread_join(activation->attacher, NULL);
    running_attaches -= activation->attaching;
    activation_end(activation);
    mailbox_close(activation->mailbox);
    free(activation);
}

static void refuse(struct activation *activation, const char *id)
{
    activation->status.state = ACTIVATION_REFUSED;
    activation->status.refusal_id = id;
    activation->status.refusal = activation->error.text;
}

static void *attach(void *context)
{
    struct activation *activation = context;
    const struct attach_library agent = {WIRE_AGENT_NAME ".so", image_bytes(), image_size_bytes(),
                                         WIRE_WAKE_SYMBOL};
    activation->attach_result = attach_load(activation->pid, &agent, &activation->error);
    activation->attach_done = true;
    return NULL;
}

static void start_attach(struct activation *activation)
{
    activation->attach_done = false;
    int failure = own_thread_start(&activation->attacher, attach, activation);
    activation->attaching = failure == 0;
    running_attaches += activation->attaching;
    if (failure) {
        error_set(&activation->error,
                  "dstop has no memory for a thread to attach to process %d with (%s). Check its "
                  "own limits with: ulimit -v -u",
                  activation->pid, strerror(failure));
        refuse(activation, "not-traced");
    }
}

/* The image is not known during an exec or an exit, nor after the main thread has ended alone. */
static bool runs_same_program(int32_t pid, const struct proc_stat *before)
{
    struct proc_stat now;
    return proc_stat(pid, &now) && (now.image == before->image || (!now.image && now.threads > 1));
}

static bool take_inspection(struct activation *activation, const struct proc_stat *stat)
{
    struct inspection inspection;
    int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), began_ns = clock_now_ns();
    if (!inspect_process(activation->pid, &inspection))
        return false;
    bool lost = activation->had_work && !(inspection.features & FEATURES_OF_WORK);
    if (lost && !activation->status.lost_library && !runs_same_program(activation->pid, stat)) {
        errno = ESRCH;
        return false;
    }
    spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
    activation->inspection = inspection;
    activation->status.inspection = &activation->inspection;
    activation->status.inspected_ns = activation->inspection_ns = began_ns;
    activation->inspected_bytes = stat->size_bytes;
    activation->next_inspection_ns = began_ns + spent_ns * INSPECT_COST_FACTOR;
    activation->status.lost_library |= lost;
    activation->had_work |= (inspection.features & FEATURES_OF_WORK) != 0;
    return true;
}

/* False, with errno set, if it could not be looked at. */
static bool update_inspection(struct activation *activation, const struct proc_stat *stat,
                              int64_t stat_ns)
{
    bool same = activation->status.inspection && stat->size_bytes == activation->inspected_bytes &&
                stat_ns - activation->inspection_ns < INSPECT_AGAIN_MS * MS_NS;
    if (same)
        activation->status.inspected_ns = max_ns(activation->status.inspected_ns, stat_ns);
    if (same || (clock_now_ns() < activation->next_inspection_ns && !activation->ending))
        return true;
    if (!take_inspection(activation, stat))
        return false;
    if (!activation->inspection.agent_folder[0] || activation->status.watched || activation->ending)
        return true;
    if (activation->windows_fd < 0)
        activation->windows_fd =
            mailbox_open_windows(activation->pid, activation->inspection.agent_folder);
    activation->status.watched =
        mailbox_lock(activation->windows_fd, proc_inner_id(activation->pid, activation->pid),
                     activation->sources);
    /* It may have made its mailbox just before the lock. */
    return !activation->status.watched || take_inspection(activation, stat);
}

static enum way choose_way(const struct inspection *inspection, bool has_work,
                           const struct mailbox *mailbox)
{
    bool cuda = features_has_cuda(inspection->features);
    if (mailbox && (mailbox->attended || !cuda))
        return WAY_MAILBOX;
    if (!has_work)
        return WAY_NONE;
    return inspection->agent_folder[0] && !inspection->mailbox.address && !cuda ? WAY_LOCK
                                                                                : WAY_PTRACE;
}

static struct connection *find_connection(struct activation *activation)
{
    struct connection *connection = NULL;
    struct error error;
    enum connection_result result = connection_open(activation->pid, &connection, &error);
    if (result == CONNECTION_OK && connection_spent(connection)) {
        connection_end(connection);
        connection_close(connection);
        activation->woken_ns = clock_now_ns();
        activation->attach_result = ATTACH_GONE;
        return NULL;
    }
    if (result == CONNECTION_OK || result == CONNECTION_ABSENT)
        return connection;
    if (result == CONNECTION_DENIED && attach_check(activation->pid, &error) == ATTACH_GONE)
        return NULL;
    activation->error = error;
    refuse(activation, result == CONNECTION_HELD      ? "already-recorded"
                       : result == CONNECTION_FOREIGN ? "other-agent"
                                                      : "not-traced");
    return NULL;
}

static void use_ptrace(struct activation *activation)
{
    int64_t now_ns = clock_now_ns();
    bool inherited =
        activation->inspection.features & FEATURE_AGENT && !activation->inspection.agent_folder[0];
    /* A woken agent's window is there at once, unless an earlier one is still closing. */
    int64_t rest_ms =
        activation->attach_result == ATTACH_DONE ? ANSWER_MS / MOST_WAKES : FORK_AGE_MS;
    if (now_ns - activation->image_ns < (inherited ? FORK_AGE_MS : EXEC_AGE_MS) * MS_NS ||
        now_ns - activation->mailbox_seen_ns < FORK_AGE_MS * MS_NS ||
        now_ns - activation->woken_ns < rest_ms * MS_NS || running_attaches >= MOST_AT_ONCE)
        return;
    if (activation->wakes < MOST_WAKES) {
        start_attach(activation);
        return;
    }
    error_set(&activation->error,
              "the agent in process %d opens no window. Check its limits with: prlimit -p %d",
              activation->pid, activation->pid);
    refuse(activation, "not-traced");
}

static void use_mailbox(struct activation *activation)
{
    struct mailbox *mailbox = activation->mailbox;
    int64_t now_ns = clock_now_ns();
    if (activation->status.mailbox && mailbox->failure) {
        attach_explain_start(activation->pid, mailbox->failure, &activation->error);
        refuse(activation, "not-traced");
        return;
    }
    bool first = !activation->status.mailbox;
    if (first)
        mailbox->failure = 0;
    if (first || !mailbox->request)
        mailbox_ask(mailbox, activation->sources);
    if (first || mailbox->missed != activation->missed) {
        activation->status.quiet_ns = mailbox->used ? clock_now_ns() : 0;
        activation->missed = mailbox->missed;
        activation->asked_ns = now_ns;
    }
    activation->status.mailbox = mailbox;
    if (!mailbox->attended)
        activation->status.state = ACTIVATION_ASLEEP;
    else if (now_ns - activation->asked_ns > ANSWER_MS * MS_NS)
        use_ptrace(activation);
}

static void update_mailbox(struct activation *activation)
{
    if (activation->mailbox && (activation->mailbox->magic != MAILBOX_MAGIC ||
                                (!activation->mailbox->request &&
                                 !mailbox_is_safe(activation->mailbox, activation->pid)))) {
        mailbox_ask(activation->mailbox, 0);
        mailbox_close(activation->mailbox);
        activation->mailbox = NULL;
        activation->status.mailbox = NULL;
    }
    if (!activation->mailbox)
        activation->mailbox = mailbox_open(activation->pid, activation->inspection.mailbox);
    if (activation->inspection.mailbox.address && !activation->mailbox_seen_ns)
        activation->mailbox_seen_ns = clock_now_ns();
}

/* Returns whether it has failed. */
static bool join_attach(struct activation *activation)
{
    pthread_join(activation->attacher, NULL);
    activation->attaching = false;
    running_attaches--;
    activation->woken_ns = clock_now_ns();
    activation->wakes += activation->attach_result == ATTACH_DONE;
    return activation->attach_result != ATTACH_DONE && activation->attach_result != ATTACH_GONE;
}

struct connection *activation_poll(struct activation *activation, const struct proc_stat *stat,
                                   int64_t stat_ns)
{
    if (activation->status.state == ACTIVATION_REFUSED ||
        (activation->attaching && !activation->attach_done))
        return NULL;
    bool failed = activation->attaching && join_attach(activation);
    bool readable = update_inspection(activation, stat, stat_ns),
         denied = !readable && errno != ESRCH;
    if (!readable && !denied && !failed)
        return NULL;
    update_mailbox(activation);
    enum way way =
        denied ? WAY_PTRACE
               : choose_way(&activation->inspection, activation->had_work, activation->mailbox);
    activation->status.state = ACTIVATION_PENDING;
    struct connection *connection =
        way != WAY_NONE || activation->inspection.features & FEATURE_AGENT
            ? find_connection(activation)
            : NULL;
    if (connection) {
        activation->status.state = ENTRY_CONNECTED;
        activation->status.mailbox = NULL;
        activation->wakes = 0;
        activation->attach_result = ATTACH_GONE;
    } else if (activation->status.state == ACTIVATION_REFUSED) {
        return NULL;
    } else if (failed) {
        refuse(activation, "not-traced");
    } else if (way == WAY_NONE || way == WAY_LOCK) {
        activation->status.state = way == WAY_NONE ? ACTIVATION_NEEDLESS : ACTIVATION_ASLEEP;
    } else if (activation->ending) {
        bool asleep = activation->status.mailbox && !activation->mailbox->attended &&
                      activation->mailbox->missed == activation->missed;
        activation->status.state = asleep ? ACTIVATION_ASLEEP : ACTIVATION_PENDING;
    } else if (way == WAY_MAILBOX) {
        use_mailbox(activation);
    } else {
        use_ptrace(activation);
    }
    return connection;
}

const struct activation_status *activation_status(const struct activation *activation)
{
    return &activation->status;
}

void activation_hint(struct activation *activation)
{
    if (!activation->had_work)
        activation->inspection_ns = activation->next_inspection_ns = 0;
    activation->had_work = true;
}

bool activation_attaching(const struct activation *activation)
{
    return activation->attaching;
}

enum activation_state activation_foresee(int32_t pid, struct error *error)
{
    struct connection *connection = NULL;
    struct inspection inspection;
    enum connection_result linked = connection_open(pid, &connection, error);
    connection_close(connection);
    if (linked != CONNECTION_OK && linked != CONNECTION_ABSENT)
        return ACTIVATION_REFUSED;
    enum way way = WAY_PTRACE;
    if (inspect_process(pid, &inspection)) {
        struct mailbox *mailbox = mailbox_open(pid, inspection.mailbox);
        way = choose_way(&inspection, inspection.features & FEATURES_OF_WORK, mailbox);
        mailbox_close(mailbox);
    }
    if (way != WAY_PTRACE)
        return way == WAY_NONE ? ACTIVATION_NEEDLESS : ACTIVATION_ASLEEP;
    return attach_check(pid, error) == ATTACH_DONE ? ACTIVATION_PENDING : ACTIVATION_REFUSED;
}
