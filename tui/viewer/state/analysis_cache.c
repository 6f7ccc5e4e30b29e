/* At most one other thread works at a time. It reads the trace and writes only `next`, which the
 * main thread touches again after it has seen `done`. */
#include "tui/viewer/state/analysis_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "model/base/clock.h"

enum {
    WORK_LIMIT = 100000,
    REST_FACTOR = 100
};

struct answers {
    const struct trace *trace;
    const char *const *models;
    size_t model_count;
    struct answer kept[ANSWER_KINDS], next;
    bool known[ANSWER_KINDS];
    int64_t due_ns[ANSWER_KINDS];
    enum answer_kind next_kind;
    bool working;
    atomic_bool done;
    pthread_t thread;
};

struct answers *answers_open(const struct trace *trace, const char *const *models,
                             size_t model_count)
{
    struct answers *answers = calloc(1, sizeof *answers);
    if (answers) {
        answers->trace = trace;
        answers->models = models;
        answers->model_count = model_count;
    }
    return answers;
}

static void release(struct answer *answer)
{
    if (answer->analysis)
        analysis_close(answer->analysis);
    stages_release(&answer->stages);
    top_release(&answer->top);
    *answer = (struct answer){0};
}

static void *work(void *context)
{
    struct answers *answers = context;
    struct answer *next = &answers->next;
    struct error error;
    if (answers->next_kind == ANSWER_VERDICT) {
        struct analysis_options options = {.span = next->span,
                                           .models = answers->models,
                                           .model_count = answers->model_count,
                                           .work_limit = WORK_LIMIT};
        next->analysis = analysis_open(answers->trace, options, &error);
        next->failed = !next->analysis;
    } else if (answers->next_kind == ANSWER_STAGES) {
        next->failed = !stages_find(answers->trace, next->span, &next->stages);
    } else {
        next->failed = !top_find(answers->trace, next->span, &next->top);
        top_sort(&next->top, next->sorted_by = TOP_TOTAL);
    }
    atomic_store(&answers->done, true);
    return NULL;
}

static void keep_next(struct answers *answers)
{
    if (answers->working)
        pthread_join(answers->thread, NULL);
    answers->working = false;
    release(&answers->kept[answers->next_kind]);
    answers->kept[answers->next_kind] = answers->next;
    answers->known[answers->next_kind] = true;
}

bool answers_close(struct answers *answers)
{
    if (!answers)
        return true;
    if (answers->working && !atomic_load(&answers->done))
        return false;
    if (answers->working)
        keep_next(answers);
    for (int kind = 0; kind < ANSWER_KINDS; kind++)
        release(&answers->kept[kind]);
    free(answers);
    return true;
}

struct answer *answers_get(struct answers *answers, enum answer_kind kind, struct span span,
                           enum answer_pace pace)
{
    if (answers->working && atomic_load(&answers->done))
        keep_next(answers);
    struct answer *kept = &answers->kept[kind];
    if (answers->known[kind] &&
        ((kept->span.from_ns == span.from_ns && kept->span.to_ns == span.to_ns) ||
         (pace == PACE_ROLLING && clock_now_ns() < answers->due_ns[kind])))
        return kept;
    if (answers->working)
        return NULL;
    answers->next = (struct answer){.span = span};
    answers->next_kind = kind;
    atomic_store(&answers->done, false);
    answers->working =
        pace == PACE_ASIDE && pthread_create(&answers->thread, NULL, work, answers) == 0;
    if (answers->working)
        return NULL;
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    work(answers);
    keep_next(answers);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    answers->due_ns[kind] =
        pace == PACE_ROLLING ? clock_now_ns() + max_ns(SECOND_NS, cost_ns * REST_FACTOR) : 0;
    return kept;
}

bool answers_pending(struct answers *answers)
{
    if (!answers->working)
        return false;
    if (atomic_load(&answers->done))
        keep_next(answers);
    return true;
}
