/* The evidence goes from the thread that was held up to the end of the chain. */
#include "model/analysis/stalls/account.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/base/units.h"
#include "model/naming/caption.h"
#include "model/naming/sites.h"

struct phrase {
    char text[CAPTION_BYTES];
};

__attribute__((format(printf, 3, 4))) static void add(char *text, size_t size, const char *format,
                                                      ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

#define BRIEF(stall, ...) add((stall)->brief, sizeof(stall)->brief, __VA_ARGS__)
#define TELL(stall, ...) add((stall)->evidence, sizeof(stall)->evidence, __VA_ARGS__)

/* With its process, where that is not the stall's. */
static struct phrase who(const struct trace *trace, const struct stall *stall, uint32_t thread)
{
    struct phrase phrase = {""};
    char buffer[CAPTION_BYTES];
    if (thread == NO_ID)
        return (struct phrase){"another thread"};
    add(phrase.text, sizeof phrase.text, "%s", caption_thread_name(trace, thread, buffer));
    uint32_t process = trace->threads.items[thread].process;
    if (process != stall->process)
        add(phrase.text, sizeof phrase.text, " of %s", caption_process(trace, process, buffer));
    return phrase;
}

static struct phrase where(const struct trace *trace, uint32_t site)
{
    struct phrase phrase = {""};
    if (site)
        add(phrase.text, sizeof phrase.text, " in %s", sites_describe(trace, site).text);
    return phrase;
}

static struct phrase against(int64_t length_ns, int64_t usual_ns)
{
    struct phrase phrase = {""};
    add(phrase.text, sizeof phrase.text, "for %s (usually %s)", units_time(length_ns).text,
        usual_ns < US_NS ? "not at all" : units_time(usual_ns).text);
    return phrase;
}

static const char *const did[RUN_STATES] = {
    [STATE_RUNNING] = "ran",
    [STATE_CORE] = "waited for a core",
    [STATE_GIL] = "waited for the GIL",
    [STATE_LOCK] = "waited",
    [STATE_IO] = "waited for I/O",
    [STATE_SLEEP] = "slept",
    [STATE_GPU] = "waited for the GPU",
    [STATE_OTHER] = "was stopped or blocked in the kernel",
};

static void blame(struct stall *stall, enum stall_cause cause, uint32_t thread, uint32_t site)
{
    stall->cause = cause;
    stall->culprit = thread;
    stall->site = site;
}

/* What befell the holder of a lock counts before the lock does. */
static void decide(const struct reason *reason, struct stall *stall)
{
    static const enum stall_cause causes[] = {
        [END_COLLECTS] = STALL_COLLECTION, [END_RAN] = STALL_WORK,
        [END_SLEPT] = STALL_WORK,          [END_BLOCKED] = STALL_WORK,
        [END_READ] = STALL_INPUT,          [END_OUTSIDE] = STALL_INPUT,
        [END_CORE] = STALL_CORE,           [END_GPU] = STALL_GPU,
        [END_CLOCK] = STALL_CLOCK,         [END_MAP] = STALL_CORE};
    enum stall_cause cause = causes[reason->end];
    if (cause == STALL_CORE || cause == STALL_CLOCK ||
        (cause == STALL_GPU && reason->through == STALL_UNKNOWN))
        blame(stall, cause, reason->rival, reason->rival_site);
    else if (cause != STALL_COLLECTION && reason->through != STALL_UNKNOWN)
        blame(stall, reason->through, reason->holder, reason->holder_site);
    else if (cause != STALL_UNKNOWN)
        blame(stall, cause, reason->thread, reason->site);
    else
        blame(stall, reason->fed ? STALL_INPUT : STALL_UNKNOWN, NO_ID, 0);
}

static void write_brief(const struct trace *trace, const struct reason *reason, struct stall *stall)
{
    struct phrase culprit = who(trace, stall, stall->culprit);
    const char *call = trace_text(trace, reason->call);
    bool known = stall->culprit != NO_ID;
    if (stall->cause == STALL_COLLECTION && reason->through == STALL_GIL)
        BRIEF(stall, "%s held the GIL, in a collection", culprit.text);
    else if (stall->cause == STALL_COLLECTION)
        BRIEF(stall, "%s collected garbage", culprit.text);
    else if (stall->cause == STALL_GIL || stall->cause == STALL_LOCK)
        BRIEF(stall, "%s held the %s", culprit.text, stall->cause == STALL_GIL ? "GIL" : "lock");
    else if (reason->end == END_MAP)
        BRIEF(stall, "a reader of its memory, such as dstop, lost its core");
    else if (stall->cause == STALL_CORE)
        BRIEF(stall, "lost its core to %s",
              known ? culprit.text : "a process that was not recorded");
    else if (stall->cause == STALL_GPU && reason->name[0])
        BRIEF(stall, "%s had the GPU%s%s", known ? culprit.text : reason->name,
              known ? ", for " : "", known ? reason->name : "");
    else if (stall->cause == STALL_GPU)
        BRIEF(stall, "waited for the GPU, which ran no recorded work");
    else if (stall->cause == STALL_CLOCK)
        BRIEF(stall, "%s fell to %.0f MHz", reason->name, reason->low);
    else if (stall->cause == STALL_INPUT)
        BRIEF(stall, "input came late%s%s", known ? " to " : "", known ? culprit.text : "");
    else if (stall->cause == STALL_WORK && reason->end == END_BLOCKED)
        BRIEF(stall, "%s was %s%s", culprit.text, call[0] ? "blocked in " : "stopped or blocked",
              call);
    else if (stall->cause == STALL_WORK)
        BRIEF(stall, "%s %s longer", culprit.text, reason->end == END_RAN ? "worked" : "slept");
    else
        BRIEF(stall, "the cause is not known");
}

static void tell_end(const struct trace *trace, const struct reason *reason, struct stall *stall)
{
    struct phrase rival = who(trace, stall, reason->rival);
    struct phrase usual = against(reason->length_ns, reason->usual_ns);
    switch (reason->end) {
    case END_UNSEEN:
        TELL(stall, " The states of %s were not recorded for that time.",
             reason->thread == NO_ID ? "its thread" : who(trace, stall, reason->thread).text);
        break;
    case END_COLLECTS:
        TELL(stall, " That was a garbage collection.");
        break;
    case END_MAP:
        TELL(stall, " A process that was not recorded held the lock on its mappings, as dstop does "
                    "to read a "
                    "stack. That takes microseconds, so the reader most likely lost its core.");
        break;
    case END_READ:
        TELL(stall, " Its input came late.");
        break;
    case END_OUTSIDE:
        TELL(stall, " A process that was not recorded ended that wait.");
        break;
    case END_WAITED:
        TELL(stall, " Whom it waited for is not known.");
        break;
    case END_CORE:
        TELL(stall, " %s had the core%s.",
             reason->rival == NO_ID ? "A process that was not recorded, or a CPU quota,"
                                    : rival.text,
             where(trace, reason->rival_site).text);
        break;
    case END_GPU:
        if (reason->name[0])
            TELL(stall, " The stream with %s, launched by %s%s, had the GPU %s.", reason->name,
                 rival.text, where(trace, reason->rival_site).text, usual.text);
        else
            TELL(stall,
                 " No recorded work explains that: the driver held it, or a process that was "
                 "not recorded had the GPU.");
        break;
    case END_CLOCK:
        TELL(stall, " %s fell from %.0f to %.0f MHz, and the GPU worked %s.", reason->name,
             reason->normal, reason->low, usual.text);
        break;
    default:
        break;
    }
}

static void write_evidence(const struct trace *trace, const struct reason *reason,
                           struct stall *stall)
{
    TELL(stall, "%s %s %s", stall->name,
         !stall->unended   ? "took"
         : stall->one_call ? "has taken"
                           : "has had no frame for",
         units_time(span_length_ns(stall->span)).text);
    if (stall->usual_ns >= 0)
        TELL(stall, ", where %s is usual", units_time(stall->usual_ns).text);
    TELL(stall, ".");
    if (stall->slow_frames > 1)
        TELL(stall, " It was the longest of %u slow frames in a row.", stall->slow_frames);
    if (reason->state != RUN_STATES)
        TELL(stall, " %s %s%s %s.", who(trace, stall, stall->thread).text, did[reason->state],
             where(trace, sites_of(trace, reason->held_site)).text,
             against(reason->held_ns, reason->held_usual_ns).text);
    if (reason->through != STALL_UNKNOWN && reason->holder != NO_ID)
        TELL(stall, " %s held the %s%s.", who(trace, stall, reason->holder).text,
             reason->through == STALL_GIL ? "GIL" : "lock", where(trace, reason->holder_site).text);
    if (reason->thread != stall->thread && reason->end != END_UNSEEN) {
        bool told = reason->thread == reason->holder;
        TELL(stall, " %s%s %s%s", told ? "It" : "Meanwhile ",
             told ? "" : who(trace, stall, reason->thread).text, did[reason->end_state],
             told ? "" : where(trace, reason->site).text);
        bool timed = reason->end != END_GPU && reason->end != END_CLOCK;
        if (timed && told)
            TELL(stall, " for %s", units_time(reason->length_ns).text);
        else if (timed)
            TELL(stall, " %s", against(reason->length_ns, reason->usual_ns).text);
        TELL(stall, ".");
    }
    tell_end(trace, reason, stall);
    if (reason->inferred)
        TELL(stall, " No wake-up was recorded, so that thread was found by its timing.");
}

void account_give(const struct trace *trace, const struct reason *reason, struct stall *stall)
{
    stall->brief[0] = stall->evidence[0] = '\0';
    decide(reason, stall);
    write_brief(trace, reason, stall);
    write_evidence(trace, reason, stall);
}
