/* States lie in chunks that are never freed, so the agent's thread can walk them at any time. */
#include "capture/agent/core/threads.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    CHUNK_STATES = 255
};

struct chunk {
    struct chunk *_Atomic next;
    struct thread_state states[CHUNK_STATES];
};

pthread_key_t threads_key;
static struct chunk first;
static void (*ending)(struct thread_state *state);

static void end_thread(void *own)
{
    struct thread_state *state = own;
    ending(state);
    state->tid = 0;
}

bool threads_init(void (*on_end)(struct thread_state *state))
{
    ending = on_end;
    return pthread_key_create(&threads_key, end_thread) == 0;
}

/* The kernel's number for a thread's clock is made from its id. */
int32_t threads_own_id(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~clock >> 3;
}

static struct chunk *next_chunk(struct chunk *chunk)
{
    struct chunk *next = chunk->next;
    if (next)
        return next;
    struct chunk *made =
        mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made != MAP_FAILED && !atomic_compare_exchange_strong(&chunk->next, &next, made))
        munmap(made, sizeof *made);
    return chunk->next;
}

static struct thread_state *take_free(int32_t tid)
{
    for (struct chunk *chunk = &first; chunk; chunk = next_chunk(chunk)) {
        for (size_t i = 0; i < CHUNK_STATES; i++) {
            struct thread_state *state = &chunk->states[i];
            int32_t nobody = 0;
            if (!state->tid && atomic_compare_exchange_strong(&state->tid, &nobody, tid))
                return state;
        }
    }
    return NULL;
}

static void clear_writer(struct writer *writer, int32_t tid)
{
    writer->held = NULL;
    writer->block = NULL;
    writer->epoch = 0;
    writer->tid = tid;
}

struct thread_state *threads_claim(void)
{
    int saved = errno;
    struct thread_state *state = take_free(threads_own_id());
    if (state) {
        state->stack = NULL;
        state->unkept = state->graph_lock = 0;
        state->made_by_cupti = false;
        clear_writer(&state->host, state->tid);
        clear_writer(&state->gpu, 0);
    }
    if (state && pthread_setspecific(threads_key, state) != 0) {
        state->tid = 0;
        state = NULL;
    }
    errno = saved;
    return state;
}

bool threads_hold(const struct wire_memory *pool)
{
    for (struct chunk *chunk = &first; chunk; chunk = chunk->next)
        for (struct thread_state *state = chunk->states; state < chunk->states + CHUNK_STATES;
             state++)
            if (state->tid && (state->host.held == pool || state->gpu.held == pool))
                return true;
    return false;
}

void threads_after_fork(void)
{
    pthread_setspecific(threads_key, NULL);
    for (struct chunk *chunk = &first; chunk; chunk = chunk->next)
        for (size_t i = 0; i < CHUNK_STATES; i++)
            if (chunk->states[i].tid)
                chunk->states[i].tid = 0;
}
