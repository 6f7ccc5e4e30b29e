/* Finds what ran and what the other model would run next, and whether that had been launched. */
#include "model/analysis/verdict/blame.h"

#include "model/trace/coverage.h"

/* No host turns round this fast, so work that follows other work so closely was queued. */
#define BACK_TO_BACK_NS (3 * US_NS)
/* A GPU takes up to this long to change from one context to another. */
#define SWITCH_NS (150 * US_NS)
/* A launch call that takes this long is stuck behind something. */
#define STUCK_NS (50 * US_NS)

enum {
    LOOK_BACK = 64 /* a long kernel may have begun before many short ones in helper streams */
};

void blame_on_work(struct question *question, enum cause_id id, enum hold hold,
                   const struct work *work)
{
    struct blame *answer = &question->answer;
    answer->id = id;
    answer->hold = hold;
    answer->slice = (struct slice){work->start_ns, work->end_ns, work->label, work->correlation};
    answer->lane = question->load->trace->streams.items[work->stream].lane;
}

const struct work *blame_runner_before(const struct question *question, int64_t time_ns)
{
    const struct work_list *works = &question->runner->works;
    return workload_at(question->load, works, workload_after(question->load, works, time_ns) - 1);
}

static const struct work *open_at(const struct workload *load, const struct model_work *track,
                                  int64_t time_ns, size_t *position)
{
    size_t after = workload_after(load, &track->works, time_ns);
    for (size_t at = after; at-- > 0 && after - at <= LOOK_BACK;) {
        const struct work *work = workload_at(load, &track->works, at);
        *position = at;
        if (work->computes && work->end_ns > time_ns)
            return work;
    }
    return NULL;
}

static bool same_process(const struct trace *trace, const struct work *a, const struct work *b)
{
    return trace->streams.items[a->stream].process == trace->streams.items[b->stream].process;
}

/* Whether either model is in the middle of a burst, so that neither has handed over to the other.
 */
static bool are_interleaved(const struct question *question, const struct work *before)
{
    const struct workload *load = question->load;
    const struct work_list *works = &question->runner->works;
    const struct work *after =
        workload_at(load, works, workload_after(load, works, before->start_ns));
    return (after && after->start_ns - before->end_ns <= BURST_GAP_NS) ||
           (question->last &&
            question->answer.next->start_ns - question->last->end_ns <= BURST_GAP_NS);
}

/* With no call to go by, the order of the ids and the GPU's own timing can still show a queue. */
static void blame_without_call(struct question *question)
{
    const struct work *running = question->answer.running, *next = question->answer.next;
    const struct work *before = blame_runner_before(question, next->start_ns);
    int64_t gap_ns = before ? next->start_ns - before->end_ns : TIME_MAX;
    bool launched_first = same_process(question->load->trace, running, next) && next->correlation &&
                          correlation_before(next->correlation, running->correlation);
    bool share = trace_streams_share(question->load->trace, running->stream, next->stream);
    if (launched_first || (gap_ns >= 0 && gap_ns <= (share ? BACK_TO_BACK_NS : SWITCH_NS)) ||
        (gap_ns < 0 && before == running && question->last &&
         running->start_ns < question->last->end_ns))
        blame_device(question);
    else if (gap_ns <= BURST_GAP_NS && are_interleaved(question, before))
        blame_on_work(question, share ? CAUSES : CAUSE_TIME_SLICING, HOLD_CROWD, next);
    else
        blame_on_work(question, CAUSES,
                      gap_ns >= 0 && gap_ns <= BURST_GAP_NS ? HOLD_HANDOFF : HOLD_UNSEEN, next);
}

static bool calls_were_lost(const struct question *question)
{
    const struct trace *trace = question->load->trace;
    const struct work *next = question->answer.next;
    struct span before = {question->answer.time_ns, next->call.to_ns};
    return trace->losses.count > 0 &&
           coverage_of(trace, trace->threads.items[next->thread].process, next->thread,
                       SOURCE_CALLS, before) == COVERAGE_LOST;
}

struct blame blame_at(const struct workload *load, const struct model_work *runner,
                      const struct model_work *victim, int64_t time_ns)
{
    struct question question = {.load = load, .runner = runner, .victim = victim};
    const struct work *running = open_at(load, runner, time_ns, &question.running_at);
    const struct work *open = open_at(load, victim, time_ns, &question.next_at);
    question.next_at = workload_after(load, &victim->works, time_ns);
    question.last = workload_at(load, &victim->works, question.next_at - 1);
    const struct work *next = open ? open : workload_at(load, &victim->works, question.next_at);
    /* Beyond this judged stretch, other work may have come first. */
    if (!running || !next ||
        next->start_ns > load->judged->items[spans_after(load->judged, time_ns)].to_ns)
        return (struct blame){0};
    question.answer = (struct blame){.time_ns = time_ns, .running = running, .next = next};

    bool stuck = next->call.from_ns <= time_ns && span_length_ns(next->call) >= STUCK_NS &&
                 next->stream == running->stream;
    if (open || (next->thread != NO_ID && (next->call.to_ns <= time_ns || stuck)))
        blame_device(&question);
    else if (next->thread == NO_ID || calls_were_lost(&question))
        blame_without_call(&question);
    else
        blame_host(&question);
    return question.answer;
}
