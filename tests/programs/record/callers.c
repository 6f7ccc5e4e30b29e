/* callers WAY: makes calls of the fake CUDA from known lines, until its input ends. Each function
 * launches kernels of a length of its own, so that a test can tell whose a call really was. */
#include <alloca.h>
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/fakes/cuda.h"

/* No call is a function's last act, or its frame would be gone. */
#define STEP __attribute__((noipa)) static void
#define STAY __asm__ volatile("")

enum {
    SMALL_STACK_BYTES = 1 << 18,
    GUARD_BYTES = 1 << 16
};

STEP run_engine(int length_us, int count)
{
    for (int i = 0; i < count; i++)
        cuLaunchKernel(length_us); /* launch */
    STAY;
}

STEP detect(void)
{
    run_engine(1, 5);
    cuCtxSynchronize(); /* wait in detect */
    STAY;
}

STEP classify(void)
{
    run_engine(2, 5);
    cuCtxSynchronize(); /* wait in classify */
    STAY;
}

STEP in_turn(void)
{
    detect();
    classify();
    STAY;
}

/* The same frames, at a depth that changes. */
STEP shifting(void)
{
    static size_t turn;
    char *room = alloca(16 + 16 * (turn++ % 997));
    __asm__ volatile("" : : "r"(room) : "memory");
    in_turn();
    STAY;
}

STEP enqueue(int length_us)
{
    nvtxRangePushA("engine");
    for (int layer = 0; layer < 50; layer++) {
        nvtxRangePushA("layer");
        run_engine(length_us, 1);
        nvtxRangePop();
    }
    nvtxRangePop();
    STAY;
}

STEP engines(void)
{
    nvtxRangePushA("frame");
    enqueue(1); /* first engine */
    enqueue(2); /* second engine */
    cuCtxSynchronize();
    nvtxRangePop();
    STAY;
}

STEP streams(void)
{
    for (int stream = 1; stream <= 2; stream++) {
        fake_cuda_stream = (uint64_t)stream;
        run_engine(stream, 50);
    }
    cuCtxSynchronize();
    STAY;
}

STEP waits(void)
{
    for (int i = 0; i < 100; i++) {
        cuCtxSynchronize();
        for (int64_t until_ns = fake_cuda_now_ns() + 15000; fake_cuda_now_ns() < until_ns;)
            continue;
    }
}

/* On a stack with nothing mapped above it. */
STEP coroutine(void)
{
    static char *stack;
    ucontext_t outer, inner;
    if (!stack) {
        stack = mmap(NULL, SMALL_STACK_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(stack + SMALL_STACK_BYTES, GUARD_BYTES, PROT_NONE);
    }
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SMALL_STACK_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, classify, 0);
    swapcontext(&outer, &inner);
    detect();
    STAY;
}

static const struct way {
    const char *name;
    void (*frame)(void);
    int pause_ms;
} ways[] = {{"in-turn", in_turn, 2}, {"shifting", shifting, 0}, {"engines", engines, 1},
            {"streams", streams, 1}, {"waits", waits, 0},       {"coroutine", coroutine, 2}};

static void *loop(void *chosen)
{
    const struct way *way = chosen;
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, way->pause_ms) <= 0)
        way->frame();
    return NULL;
}

int main(int count, char **arguments)
{
    const struct way *way = ways;
    while (strcmp(way->name, arguments[1]) != 0)
        way++;
    pthread_t thread;
    if (cuInit(0) != 0 || puts("ready") < 0 || fflush(stdout) != 0)
        return 1;
    if (count == 2)
        return loop((void *)way) != NULL;
    return pthread_create(&thread, NULL, loop, (void *)way) || pthread_join(thread, NULL);
}
