/* At most one other thread works at a time. It reads the trace and writes only `next`, which the
 * main thread touches again after it has seen `done`. */
#include "tui/viewer/state/analysis_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "model/base/clock.h"

enum {
    WORK_LIMIT = 100000,
    /* Two kinds can roll at once, and recording takes up to 3% of the 5% that live mode has. */
    REST_FACTOR = 100
};

struct analysis_cache {
    const struct trace *trace;
    const char *const *models;
    size_t model_count;
    struct cached_analysis kept[ANALYSIS_KINDS], next;
    bool known[ANALYSIS_KINDS];
    /* Of a rolling result: when it was made, and the rest that its cost calls for. */
    int64_t made_ns[ANALYSIS_KINDS], rest_ns[ANALYSIS_KINDS];
    enum analysis_kind next_kind;
    bool working;
    atomic_bool done;
    pthread_t thread;
};

struct analysis_cache *analysis_cache_open(const struct trace *trace, const char *const *models,
                                           size_t model_count)
{
    struct analysis_cache *cache = calloc(1, sizeof *cache);
    if (cache) {
        cache->trace = trace;
        cache->models = models;
        cache->model_count = model_count;
    }
    return cache;
}

static void release(struct cached_analysis *cached)
{
    if (cached->analysis)
        analysis_close(cached->analysis);
    stages_release(&cached->stages);
    stalls_release(&cached->stalls);
    top_release(&cached->top);
    top_sites_release(&cached->sites);
    *cached = (struct cached_analysis){0};
}

static struct analysis *analyse(const struct analysis_cache *cache)
{
    struct error error;
    struct analysis_options options = {.span = cache->next.span,
                                       .models = cache->models,
                                       .model_count = cache->model_count,
                                       .work_limit = WORK_LIMIT};
    return analysis_open(cache->trace, options, &error);
}

/* The bottleneck needs the critical paths. A verdict that is kept has them, if it is of the same
 * time or rolls on with it. */
static bool find_stages(struct analysis_cache *cache)
{
    const struct cached_analysis *kept = &cache->kept[ANALYSIS_VERDICT];
    struct span span = cache->next.span;
    bool fits =
        kept->analysis && (cache->rest_ns[ANALYSIS_VERDICT] > 0 ||
                           (kept->span.from_ns == span.from_ns && kept->span.to_ns == span.to_ns));
    struct analysis *own = fits ? NULL : analyse(cache);
    const struct analysis *analysis = fits ? kept->analysis : own;
    bool ok = analysis && stages_find(cache->trace, span, analysis, &cache->next.stages) &&
              stalls_find(cache->trace, span, analysis, &cache->next.stalls);
    analysis_close(own);
    return ok;
}

static void *work(void *context)
{
    struct analysis_cache *cache = context;
    struct cached_analysis *next = &cache->next;
    if (cache->next_kind == ANALYSIS_VERDICT) {
        next->analysis = analyse(cache);
        next->failed = !next->analysis;
    } else if (cache->next_kind == ANALYSIS_STAGES) {
        next->failed = !find_stages(cache);
    } else if (cache->next_kind == ANALYSIS_SITES) {
        next->failed = !top_sites_find(cache->trace, next->span, &next->sites);
    } else {
        next->failed = !top_find(cache->trace, next->span, &next->top);
        top_sort(&next->top, next->sorted_by = TOP_TOTAL);
    }
    atomic_store(&cache->done, true);
    return NULL;
}

static void keep_next(struct analysis_cache *cache)
{
    if (cache->working)
        pthread_join(cache->thread, NULL);
    cache->working = false;
    release(&cache->kept[cache->next_kind]);
    cache->kept[cache->next_kind] = cache->next;
    cache->known[cache->next_kind] = true;
}

bool analysis_cache_close(struct analysis_cache *cache)
{
    if (!cache)
        return true;
    if (cache->working && !atomic_load(&cache->done))
        return false;
    if (cache->working)
        keep_next(cache);
    for (int kind = 0; kind < ANALYSIS_KINDS; kind++)
        release(&cache->kept[kind]);
    free(cache);
    return true;
}

struct cached_analysis *analysis_cache_get(struct analysis_cache *cache, enum analysis_kind kind,
                                           struct span span, enum analysis_pace pace)
{
    if (cache->working && atomic_load(&cache->done))
        keep_next(cache);
    struct cached_analysis *kept = &cache->kept[kind];
    if (cache->known[kind] &&
        ((kept->span.from_ns == span.from_ns && kept->span.to_ns == span.to_ns) ||
         (pace == PACE_ROLLING &&
          clock_now_ns() < cache->made_ns[kind] + max_ns(SECOND_NS, cache->rest_ns[kind]))))
        return kept;
    if (cache->working)
        return NULL;
    cache->next = (struct cached_analysis){.span = span};
    cache->next_kind = kind;
    atomic_store(&cache->done, false);
    cache->working = pace == PACE_ASIDE && pthread_create(&cache->thread, NULL, work, cache) == 0;
    if (cache->working)
        return NULL;
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    work(cache);
    keep_next(cache);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    cache->made_ns[kind] = pace == PACE_ROLLING ? clock_now_ns() : TIME_MIN;
    cache->rest_ns[kind] = pace == PACE_ROLLING ? cost_ns * REST_FACTOR : 0;
    return kept;
}

/* Waiting for every kind could take for ever, as they fall due at different times. */
bool analysis_cache_resting(const struct analysis_cache *cache)
{
    enum analysis_kind dearest = 0;
    for (enum analysis_kind kind = 0; kind < ANALYSIS_KINDS; kind++)
        dearest = cache->rest_ns[kind] > cache->rest_ns[dearest] ? kind : dearest;
    return clock_now_ns() < cache->made_ns[dearest] + cache->rest_ns[dearest];
}

bool analysis_cache_pending(struct analysis_cache *cache)
{
    if (!cache->working)
        return false;
    if (atomic_load(&cache->done))
        keep_next(cache);
    return true;
}
