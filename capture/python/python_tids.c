/* The C library's own field is read, because every version has that, and the kernel renews it in a
 * forked child. It holds the id within the process's pid namespace. */
#include "capture/python/python_tids.h"

#include <stdlib.h>

#include "capture/process/proc.h"
#include "model/base/clock.h"

enum {
    RETRY_MS = 200,
    /* Ids come round again, though not as soon as this. */
    STALE_MS = 5000
};

struct tid_pair {
    int32_t inner, outer;
};

typedef ARRAY(struct tid_pair) tid_pairs;

struct python_tids {
    int32_t pid;
    bool nested;
    tid_pairs pairs, before;
    proc_ids listed;
    int64_t listed_ns;
    int32_t missing; /* the last that was looked for in vain */
};

struct python_tids *python_tids_open(int32_t pid)
{
    struct python_tids *tids = calloc(1, sizeof *tids);
    if (tids)
        *tids = (struct python_tids){.pid = pid, .nested = proc_inner_id(pid, pid) != pid};
    return tids;
}

void python_tids_close(struct python_tids *tids)
{
    if (!tids)
        return;
    free(tids->pairs.items);
    free(tids->before.items);
    free(tids->listed.items);
    free(tids);
}

static int32_t inner_id(const struct python_tids *tids, int32_t outer)
{
    for (size_t i = 0; tids->nested && i < tids->before.count; i++)
        if (tids->before.items[i].outer == outer)
            return tids->before.items[i].inner;
    return tids->nested ? proc_inner_id(tids->pid, outer) : outer;
}

static int by_inner(const void *a, const void *b)
{
    int32_t first = ((const struct tid_pair *)a)->inner;
    int32_t second = ((const struct tid_pair *)b)->inner;
    return (first > second) - (first < second);
}

static void list(struct python_tids *tids)
{
    tid_pairs unused = tids->before;
    tids->before = tids->pairs;
    tids->pairs = unused;
    tids->pairs.count = 0;
    proc_threads(tids->pid, &tids->listed);
    for (size_t i = 0; i < tids->listed.count; i++) {
        int32_t outer = tids->listed.items[i];
        if (!ARRAY_PUSH(tids->pairs, (struct tid_pair){inner_id(tids, outer), outer}))
            break;
    }
    if (tids->pairs.count > 0)
        qsort(tids->pairs.items, tids->pairs.count, sizeof *tids->pairs.items, by_inner);
    tids->listed_ns = clock_now_ns();
}

static int32_t look_up(const struct python_tids *tids, int32_t inner)
{
    const struct tid_pair key = {inner, 0};
    const struct tid_pair *pair =
        tids->pairs.count
            ? bsearch(&key, tids->pairs.items, tids->pairs.count, sizeof key, by_inner)
            : NULL;
    return pair ? pair->outer : 0;
}

static int32_t outer_id(struct python_tids *tids, int32_t inner)
{
    if (inner <= 0)
        return 0;
    int64_t age_ns = clock_now_ns() - tids->listed_ns;
    int32_t outer = age_ns < STALE_MS * MS_NS ? look_up(tids, inner) : 0;
    if (outer || (inner == tids->missing && age_ns < RETRY_MS * MS_NS))
        return outer;
    list(tids);
    outer = look_up(tids, inner);
    tids->missing = outer ? tids->missing : inner;
    return outer;
}

int32_t python_tids_of_pthread(struct python_tids *tids, struct python_view view, uint64_t pthread)
{
    return outer_id(tids, python_memory_int(view.memory, pthread + view.runtime->pthread_tid));
}

int32_t python_tids_of_state(struct python_tids *tids, struct python_view view,
                             uint64_t thread_state)
{
    const struct python_version *version = &view.runtime->version;
    int32_t tid = python_tids_of_pthread(
        tids, view, python_memory_word(view.memory, thread_state + version->thread_pthread));
    if (tid || !version->thread_native_id)
        return tid;
    return outer_id(tids, python_memory_int(view.memory, thread_state + version->thread_native_id));
}
