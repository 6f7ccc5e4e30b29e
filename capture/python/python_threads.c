/* Only the holder of the GIL can change its frames. So while the GIL's count of switches stands,
 * one thread is read, however many there are. */
#include "capture/python/python_threads.h"

#include <stdlib.h>
#include <string.h>

#include "capture/python/python_stack.h"
#include "model/base/clock.h"

enum {
    MOST_THREAD_STATES = 4096,
    LIST_TRIES = 3,
    UNKNOWN_COLLECTOR = -1,
    /* A state that is freed with its frames, as at a fork or an exit, takes no switch. */
    WHOLE_EVERY_TICKS = 25
};

struct sampled_thread {
    int32_t tid;
    uint64_t seen_tick, moved_tick;
    bool torn, finalizes; /* it is in a __del__ */
    struct python_stack stack;
};

struct gil_reading {
    uint64_t interpreter, holder, switches;
    bool locked, collecting;
};

struct python_threads {
    const struct python_runtime *runtime;
    struct python_tids *tids;
    struct python_codes *codes;
    struct python_memory *few, *all;    /* for the GIL with its holder, and for every thread */
    ARRAY(struct sampled_thread) known; /* those with frames */
    ARRAY(uint64_t) states;
    struct python_stack stack, spare;
    struct gil_reading gil; /* at the last tick, as is the next */
    int32_t last_holder_tid, collector_tid;
    uint64_t tick, whole_due_tick;
    bool newcomer;
};

struct python_threads *python_threads_open(int32_t pid, const struct python_runtime *runtime,
                                           struct python_tids *tids)
{
    struct python_threads *threads = calloc(1, sizeof *threads);
    if (!threads)
        return NULL;
    *threads = (struct python_threads){.runtime = runtime,
                                       .tids = tids,
                                       .codes = python_codes_open(pid),
                                       .few = python_memory_open(pid),
                                       .all = python_memory_open(pid)};
    if (threads->codes && threads->few && threads->all)
        return threads;
    python_threads_close(threads);
    return NULL;
}

void python_threads_close(struct python_threads *threads)
{
    if (!threads)
        return;
    for (size_t i = 0; i < threads->known.count; i++)
        free(threads->known.items[i].stack.frames.items);
    free(threads->known.items);
    free(threads->states.items);
    free(threads->stack.frames.items);
    free(threads->spare.frames.items);
    python_codes_close(threads->codes);
    python_memory_close(threads->few);
    python_memory_close(threads->all);
    free(threads);
}

static bool read_gil(struct python_view view, struct gil_reading *gil)
{
    const struct python_runtime *runtime = view.runtime;
    const struct python_version *version = &runtime->version;
    *gil = (struct gil_reading){0};
    if (!python_memory_read(view.memory, runtime->address + version->runtime_interpreter,
                            &gil->interpreter, sizeof gil->interpreter))
        return false;
    if (!gil->interpreter)
        return true;
    uint64_t address = python_runtime_gil(runtime, gil->interpreter);
    gil->holder = python_memory_word(view.memory, address + PYTHON_GIL_HOLDER);
    gil->switches = python_memory_word(view.memory, address + PYTHON_GIL_SWITCHES);
    gil->locked = python_memory_int(view.memory, address + PYTHON_GIL_LOCKED) == 1;
    gil->collecting =
        python_memory_int(view.memory, version->runtime_collecting
                                           ? runtime->address + version->runtime_collecting
                                           : gil->interpreter + version->interpreter_collecting);
    return true;
}

static bool is_state(struct python_view view, uint64_t state, uint64_t interpreter)
{
    return python_memory_word(view.memory, state + PYTHON_THREAD_INTERPRETER) == interpreter;
}

static struct sampled_thread *find_thread(const struct python_threads *threads, int32_t tid)
{
    for (size_t i = 0; i < threads->known.count; i++)
        if (threads->known.items[i].tid == tid)
            return &threads->known.items[i];
    return NULL;
}

static void add_frame(struct python_batch *batch, const char *function, const char *file,
                      uint32_t line)
{
    struct batch_frame frame = {python_batch_add_text(batch, function),
                                python_batch_add_text(batch, file), line};
    batch->failed |= !ARRAY_PUSH(batch->frames, frame);
}

static bool finalizes(const struct python_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++)
        if (strstr(stack->frames.items[i].code->function, "__del__"))
            return true;
    return false;
}

/* Tells how `threads->stack` differs from the thread's last, and takes it over. */
static void change_stack(struct python_threads *threads, struct sampled_thread *thread, bool torn,
                         struct python_batch *batch)
{
    const struct python_stack stack = threads->stack;
    size_t count = stack.frames.count, shared = python_stack_shared(&stack, &thread->stack);
    if (shared < count || shared < thread->stack.frames.count || torn != thread->torn) {
        bool adds_cut = stack.cut && shared == 0;
        struct batch_change change = {thread->tid, (uint32_t)shared + (stack.cut && !adds_cut),
                                      (uint32_t)(count - shared) + adds_cut, torn};
        if (adds_cut)
            add_frame(batch, "(outer frames)", "<frozen>", 0);
        for (size_t i = count - shared; i-- > 0;) {
            const struct python_frame *frame = &stack.frames.items[i];
            add_frame(batch, frame->code->function, frame->code->file, frame->line);
        }
        batch->failed |= !ARRAY_PUSH(batch->changes, change);
        thread->finalizes = finalizes(&stack);
    }
    if (!python_stack_is_same(&stack, &thread->stack))
        thread->moved_tick = threads->tick;
    threads->stack = thread->stack;
    thread->stack = stack;
    thread->torn = torn;
}

static void clear_stack(struct python_threads *threads)
{
    threads->stack.frames.count = 0;
    threads->stack.cut = false;
}

static int32_t fetch_tid(struct python_threads *threads, struct python_view view, uint64_t state)
{
    python_memory_mark(view.memory);
    python_tids_of_state(threads->tids, view, state);
    python_memory_again(view.memory);
    return python_tids_of_state(threads->tids, view, state);
}

/* Returns the thread's id, or 0. */
static int32_t sample_thread(struct python_threads *threads, struct python_view view,
                             uint64_t state, struct python_batch *batch)
{
    static const struct python_stack none;
    int32_t tid = python_tids_of_state(threads->tids, view, state);
    struct sampled_thread *thread = find_thread(threads, tid);
    if (!tid || (thread && thread->seen_tick == threads->tick))
        return tid;
    bool torn = !python_stack_read(view, threads->codes, state, thread ? &thread->stack : &none,
                                   &threads->stack, &threads->spare);
    /* A state that is made for a thread yet to start has no frames, and bears its maker's id. */
    if (!torn && threads->stack.frames.count == 0)
        return tid;
    /* Meanwhile the state may have been freed, and made anew for another thread. */
    if (!torn && (!thread || !python_stack_is_same(&threads->stack, &thread->stack)))
        torn = fetch_tid(threads, view, state) != tid;
    if (!thread) {
        if (!ARRAY_PUSH(threads->known, (struct sampled_thread){.tid = tid}))
            return tid;
        thread = &threads->known.items[threads->known.count - 1];
        threads->newcomer = true;
    }
    if (torn) {
        clear_stack(threads);
        batch->torn_count++;
        threads->whole_due_tick = 0;
    }
    thread->seen_tick = threads->tick;
    change_stack(threads, thread, torn, batch);
    return tid;
}

/* States come and go without the GIL, so the list may break under the walk. */
static bool list_states(struct python_threads *threads, struct python_view view,
                        uint64_t interpreter)
{
    uint64_t state =
        python_memory_word(view.memory, interpreter + view.runtime->version.interpreter_threads);
    uint64_t previous = 0;
    for (threads->states.count = 0; state && threads->states.count < MOST_THREAD_STATES;) {
        if (!is_state(view, state, interpreter) ||
            python_memory_word(view.memory, state + PYTHON_THREAD_PREVIOUS) != previous ||
            !ARRAY_PUSH(threads->states, state))
            return false;
        previous = state;
        state = python_memory_word(view.memory, state + PYTHON_THREAD_NEXT);
    }
    return true;
}

/* Returns the id of the GIL's last holder, or 0. */
static int32_t sample_all(struct python_threads *threads, const struct gil_reading *gil,
                          struct python_batch *batch)
{
    struct python_view view = {threads->runtime, threads->all};
    int32_t holder_tid = 0;
    python_memory_begin(view.memory);
    threads->whole_due_tick = threads->tick + WHOLE_EVERY_TICKS;
    threads->states.count = 0;
    for (unsigned tries = 1; gil->interpreter && !list_states(threads, view, gil->interpreter);
         tries++) {
        if (tries == LIST_TRIES) {
            threads->whole_due_tick = 0;
            break;
        }
        python_memory_again(view.memory);
    }
    for (size_t i = 0; i < threads->states.count; i++) {
        int32_t tid = sample_thread(threads, view, threads->states.items[i], batch);
        holder_tid = threads->states.items[i] == gil->holder ? tid : holder_tid;
    }
    return holder_tid;
}

/* Of the threads that were looked for and not seen: all, or else the holder. */
static void drop_unseen(struct python_threads *threads, bool whole, int32_t holder_tid,
                        struct python_batch *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < threads->known.count; i++) {
        struct sampled_thread thread = threads->known.items[i];
        if (thread.seen_tick == threads->tick || (!whole && thread.tid != holder_tid)) {
            threads->known.items[kept++] = thread;
            continue;
        }
        clear_stack(threads);
        change_stack(threads, &thread, false, batch);
        free(thread.stack.frames.items);
    }
    threads->known.count = kept;
}

static bool another_finalizes(const struct python_threads *threads, int32_t tid)
{
    for (size_t i = 0; i < threads->known.count; i++)
        if (threads->known.items[i].tid != tid &&
            (threads->known.items[i].finalizes || threads->known.items[i].torn))
            return true;
    return false;
}

/* The flag is the interpreter's, and stays set while a finalizer lets other threads run. So it is
 * the holder's only if no other thread can have set it, or if the holder has had the GIL since the
 * flag was first seen and stands still, as a collecting thread does. */
static int32_t find_collector(const struct python_threads *threads, const struct gil_reading *gil,
                              int32_t holder_tid)
{
    const struct sampled_thread *holder = find_thread(threads, holder_tid);
    bool switched = gil->switches != threads->gil.switches;
    if (!gil->collecting)
        return 0;
    if (holder && threads->known.count == 1)
        return holder_tid;
    if (threads->collector_tid)
        return threads->collector_tid;
    if (!holder || !gil->locked || threads->tick == 1)
        return UNKNOWN_COLLECTOR;
    if (!threads->gil.collecting)
        return switched ? 0 : holder_tid;
    bool stands = !switched && holder->moved_tick != threads->tick;
    return stands && !another_finalizes(threads, holder_tid) ? holder_tid : UNKNOWN_COLLECTOR;
}

enum python_sampling python_threads_sample(struct python_threads *threads, int64_t period_ns,
                                           struct python_batch *batch)
{
    struct python_view view = {threads->runtime, threads->few};
    struct gil_reading gil;
    size_t changes = batch->changes.count;
    python_memory_begin(view.memory);
    int64_t time_ns = clock_now_ns();
    if (!read_gil(view, &gil))
        return PYTHON_UNREADABLE;
    threads->tick++;
    threads->newcomer = false;
    python_codes_trim(threads->codes);
    python_codes_doubt(threads->codes);
    /* A state at the last one's address counts as no switch, even if it is another thread's. */
    bool whole = !gil.interpreter || threads->tick >= threads->whole_due_tick ||
                 gil.switches != threads->gil.switches || gil.holder != threads->gil.holder ||
                 !is_state(view, gil.holder, gil.interpreter) ||
                 python_tids_of_state(threads->tids, view, gil.holder) != threads->last_holder_tid;
    int32_t holder_tid =
        whole ? sample_all(threads, &gil, batch) : sample_thread(threads, view, gil.holder, batch);
    drop_unseen(threads, whole, holder_tid, batch);
    threads->collector_tid = find_collector(threads, &gil, holder_tid);
    threads->last_holder_tid = holder_tid;
    threads->gil = gil;
    struct batch_tick tick = {.time_ns = time_ns,
                              .period_ns = period_ns,
                              .holder_tid = gil.locked ? holder_tid : 0,
                              .collecting = holder_tid && threads->collector_tid == holder_tid,
                              .changes = (uint32_t)(batch->changes.count - changes)};
    batch->failed |= !ARRAY_PUSH(batch->ticks, tick);
    batch->stack_count += threads->known.count;
    return threads->newcomer ? PYTHON_SAMPLED_NEWCOMER : PYTHON_SAMPLED;
}
