/* The sentence names the thread and the line; the evidence, who waits for it and where. */
#include "model/analysis/stages/explain_holdup.h"

#include <stdio.h>
#include <string.h>

#include "model/analysis/stages/sentences.h"
#include "model/analysis/stages/tally.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"
#include "model/trace/coverage.h"

struct account {
    const struct trace *trace;
    const struct holdup *holdup;
    struct bottleneck *out;
};

static bool has_namesake(const struct trace *trace, uint32_t thread)
{
    const struct thread *own = &trace->threads.items[thread];
    for (uint32_t id = trace_first_thread(trace, own->process); id != NO_ID;
         id = trace->threads.items[id].next)
        if (id != thread && trace->threads.items[id].name == own->name)
            return true;
    return false;
}

static struct site_text name_of(const struct trace *trace, uint32_t thread)
{
    const struct thread *own = &trace->threads.items[thread];
    const char *name = states_thread_name(trace, thread);
    struct site_text text;
    if (name[0] &&
        (own->tid == trace->processes.items[own->process].pid || !has_namesake(trace, thread)))
        snprintf(text.text, sizeof text.text, "%.48s", name);
    else
        snprintf(text.text, sizeof text.text, "thread %d", own->tid);
    return text;
}

/* ", in detect at app.py:42", or nothing. */
static struct site_text where(const struct trace *trace, const struct holdup_part *part)
{
    struct site_text text = {""};
    if (part->site)
        snprintf(text.text, sizeof text.text, ", %s %.110s",
                 part->at_site >= FULL     ? "in"
                 : part->at_site >= MOSTLY ? "mostly in"
                                           : "most often in",
                 sites_describe(trace, part->site).text);
    return text;
}

static const char *verb_of(const struct holdup_part *part)
{
    static const char *const by_state[RUN_STATES] = {
        [STATE_RUNNING] = "runs",          [STATE_CORE] = "waits for a core",
        [STATE_GIL] = "waits for the GIL", [STATE_LOCK] = "waits",
        [STATE_IO] = "waits for I/O",      [STATE_SLEEP] = "sleeps",
        [STATE_GPU] = "waits for the GPU", [STATE_OTHER] = "waits"};
    if (part->state != STATE_LOCK && part->state != STATE_IO)
        return by_state[part->state];
    return part->purpose == PURPOSE_ROOM                                 ? "waits at a full queue"
           : part->purpose == PURPOSE_INPUT                              ? "waits for input"
           : part->state == STATE_LOCK && part->purpose != PURPOSE_EVENT ? "waits on a lock"
                                                                         : by_state[part->state];
}

static void show_part(const struct account *account, const char *subject,
                      const struct holdup_part *part)
{
    sentences_show(account->out, "%s %s %.0f%% of the time%s.", subject, verb_of(part),
                   part->share * 100, where(account->trace, part).text);
}

static void show_waiters(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    for (size_t i = 0; i < holdup->waiter_count && i < HOLDUP_WAITERS; i++) {
        char subject[256];
        snprintf(subject, sizeof subject, "%s%s", i ? "" : "Behind it, ",
                 name_of(account->trace, holdup->waiters[i].thread).text);
        show_part(account, subject, &holdup->waiters[i]);
    }
    if (holdup->waiter_count > HOLDUP_WAITERS)
        sentences_show(account->out, "%zu threads wait for it in all.", holdup->waiter_count);
}

static void show_own(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    if (holdup->culprit.each_ns > 0)
        sentences_show(account->out, "Each such wait takes about %s.",
                       units_time(holdup->culprit.each_ns).text);
    if (holdup->other.thread != NO_ID)
        show_part(account, "It also", &holdup->other);
    if (holdup->peers > 0)
        sentences_show(account->out, "%u more thread%s the same.", holdup->peers,
                       holdup->peers == 1 ? " does" : "s do");
}

/* CUDA spins as it waits, so without its calls a wait looks like work. */
static bool may_wait_for_gpu(const struct account *account)
{
    uint32_t process = account->out->process;
    return !(account->trace->processes.items[process].flags & PROCESS_NO_CUDA) &&
           !coverage_recorded(account->trace, process, SOURCE_CALLS);
}

static void tell_own(const struct account *account)
{
    const struct holdup_part *culprit = &account->holdup->culprit;
    sentences_say(account->out, "%s sets the pace: it %s %.0f%% of the time%s.", account->out->name,
                  verb_of(culprit), culprit->share * 100, where(account->trace, culprit).text);
    if (culprit->state != STATE_SLEEP && may_wait_for_gpu(account))
        sentences_show(account->out,
                       "CUDA calls were not recorded, so this may be a wait for the GPU.");
    show_own(account);
}

static void tell_gpu_wait(const struct account *account)
{
    const struct holdup_part *culprit = &account->holdup->culprit;
    sentences_say(account->out, "The GPU sets the pace: %s waits for it %.0f%% of the time%s.",
                  account->out->name, culprit->share * 100, where(account->trace, culprit).text);
    show_own(account);
}

static void tell_core(const struct account *account)
{
    tell_own(account);
    sentences_show(account->out, "More threads want to run than it may use cores: look at its "
                                 "affinity, its container's CPU limit and what else runs.");
}

static void tell_beat(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    sentences_say(account->out, "The source's own rate, %s, is the limit: %s waits for it%s.",
                  sentences_rate((double)SECOND_NS / (double)holdup->beat_ns).text,
                  account->out->name, where(account->trace, &holdup->culprit).text);
    sentences_show(account->out, "That wait ends on a beat, and takes %.0f%% of the time.",
                   holdup->culprit.share * 100);
}

/* "detector and classifier", or "detector and 3 more threads". */
static struct site_text rivals(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    struct site_text waiter = name_of(account->trace, holdup->other.thread), text;
    if (strcmp(waiter.text, account->out->name) == 0)
        snprintf(text.text, sizeof text.text, "%u processes called %.60s", holdup->peers + 2,
                 waiter.text);
    else if (holdup->peers > 0)
        snprintf(text.text, sizeof text.text, "%.60s, %.60s and %u more", waiter.text,
                 account->out->name, holdup->peers);
    else
        snprintf(text.text, sizeof text.text, "%.60s and %.60s", waiter.text, account->out->name);
    return text;
}

static void tell_gil(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    if (holdup->culprit.thread == holdup->other.thread) {
        tell_own(account);
        return;
    }
    sentences_say(account->out, "%s share the GIL, which %s holds while it %s%s.",
                  rivals(account).text, account->out->name, verb_of(&holdup->culprit),
                  where(account->trace, &holdup->culprit).text);
    sentences_show(account->out,
                   "%s waits for it %.0f%% of the time. Move that work to a process of its own, or "
                   "into a library that releases the GIL.",
                   name_of(account->trace, holdup->other.thread).text, holdup->other.share * 100);
}

static void tell_lock(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    sentences_say(account->out, "%s take turns on a lock, which is held while %s %s%s.",
                  rivals(account).text, account->out->name, verb_of(&holdup->culprit),
                  where(account->trace, &holdup->culprit).text);
    sentences_show(account->out,
                   "%s waits for it %.0f%% of the time%s. Hold it for less, or give each its own.",
                   name_of(account->trace, holdup->other.thread).text, holdup->other.share * 100,
                   where(account->trace, &holdup->other).text);
}

static void tell_stuck(const struct account *account)
{
    const struct holdup *holdup = account->holdup;
    sentences_say(account->out, "%s has not moved for %s: it %s%s.", account->out->name,
                  units_time(holdup->culprit.each_ns).text, verb_of(&holdup->culprit),
                  where(account->trace, &holdup->culprit).text);
    if (holdup->other.thread != NO_ID)
        sentences_show(account->out, "Nor has %s, which waits on a lock%s.",
                       name_of(account->trace, holdup->other.thread).text,
                       where(account->trace, &holdup->other).text);
    else if (holdup->streaming)
        sentences_show(account->out,
                       "It is a thread of GStreamer's in %.48s, so no buffer passes there.",
                       trace_text(account->trace,
                                  account->trace->processes.items[account->out->process].name));
    else if (!holdup->backed_up)
        sentences_show(account->out, "No pipeline moves meanwhile: it hangs, or it has no input.");
}

static const struct {
    enum bottleneck_kind kind;
    void (*tell)(const struct account *account);
} tellers[HOLDUP_KINDS] = {
    [HOLDUP_THREAD] = {BOTTLENECK_THREAD, tell_own},
    [HOLDUP_SOURCE] = {BOTTLENECK_SOURCE, tell_beat},
    [HOLDUP_GPU] = {BOTTLENECK_GPU, tell_gpu_wait},
    [HOLDUP_CORE] = {BOTTLENECK_CORE, tell_core},
    [HOLDUP_GIL] = {BOTTLENECK_GIL, tell_gil},
    [HOLDUP_LOCK] = {BOTTLENECK_LOCK, tell_lock},
    [HOLDUP_STUCK] = {BOTTLENECK_STUCK, tell_stuck},
};

/* Where a library's thread does the work, the line to look at is the one that waits for it. */
static uint32_t site_to_show(const struct trace *trace, const struct holdup *holdup)
{
    uint32_t site = holdup->culprit.site;
    uint32_t waits = holdup->kind == HOLDUP_GIL || holdup->kind == HOLDUP_LOCK ? holdup->other.site
                     : holdup->waiter_count ? holdup->waiters[0].site
                                            : 0;
    return site && sites_is_library(trace, site) && waits && !sites_is_library(trace, waits) ? waits
                                                                                             : site;
}

void explain_holdup_site(const struct trace *trace, const struct holdup *holdup,
                         struct bottleneck *bottleneck)
{
    bottleneck->thread = holdup->culprit.thread;
    bottleneck->site = site_to_show(trace, holdup);
    if (holdup->kind == HOLDUP_LOCK || holdup->kind == HOLDUP_STUCK)
        bottleneck->wait_site = holdup->other.site;
}

void explain_holdup(const struct trace *trace, const struct holdup *holdup,
                    struct bottleneck *bottleneck)
{
    *bottleneck = sentences_blank(trace->threads.items[holdup->culprit.thread].process);
    bottleneck->kind = tellers[holdup->kind].kind;
    snprintf(bottleneck->name, sizeof bottleneck->name, "%.63s",
             name_of(trace, holdup->culprit.thread).text);
    explain_holdup_site(trace, holdup, bottleneck);
    struct account account = {trace, holdup, bottleneck};
    tellers[holdup->kind].tell(&account);
    show_waiters(&account);
    if (holdup->still.thread != NO_ID)
        sentences_show(bottleneck, "Meanwhile %s has not moved for %s: it %s%s.",
                       name_of(trace, holdup->still.thread).text,
                       units_time(holdup->still.each_ns).text, verb_of(&holdup->still),
                       where(trace, &holdup->still).text);
    if (holdup->inferred)
        sentences_show(bottleneck, "Wake-ups are missing, so who waits for whom is inferred.");
}
