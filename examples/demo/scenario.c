/* One function a scenario, each the smallest program that has its fault. Only `pipeline`,
 * `starved` and `partly` wait for anything but the GPU, so the others' frame rates measure the
 * gain. */
#include "examples/demo/scenario.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "examples/demo/shared.h"

static void launch_then(const struct network *network, void (*after)(const struct network *))
{
    nvtxRangePushA(network_names[network->index]);
    network_launch(network);
    (network->on_gpu ? after : network_wait)(network);
    nvtxRangePop();
}

static void frame_plain(const struct network *network)
{
    launch_then(network, network_wait);
}

static void frame_from_camera(const struct network *network)
{
    while (sem_wait(&shared->frame_ready[network->index]) != 0)
        continue;
    char name[32];
    snprintf(name, sizeof name, "frame %u", shared->camera_frame);
    nvtxRangePushA(name);
    shared_compute("preprocess", network->index ? 1500 : 700);
    nvtxRangePushA(network_names[network->index]);
    network_upload(network);
    network_launch(network);
    network_download(network);
    network_wait(network);
    nvtxRangePop();
    shared_compute("postprocess", network->index ? 400 : 1200);
    nvtxRangePop();
}

static void wait_for_device(const struct network *network)
{
    (void)network;
    CUDA(cuCtxSynchronize());
}

static void frame_device_sync(const struct network *network)
{
    launch_then(network, wait_for_device);
}

static void allocate_and_free(const struct network *network)
{
    (void)network;
    cuda_address scratch;
    CUDA(cuMemAlloc_v2(&scratch, 16 * NETWORK_BUFFER_BYTES));
    CUDA(cuMemFree_v2(scratch));
}

static void frame_malloc_free(const struct network *network)
{
    launch_then(network, allocate_and_free);
}

static void copy_to_pageable(const struct network *network)
{
    static char result[4096];
    CUDA(cuMemcpyDtoHAsync_v2(result, network->buffer, sizeof result, network->stream));
}

static void frame_pageable_copy(const struct network *network)
{
    launch_then(network, copy_to_pageable);
}

/* Each launch waits on the GPU for the one before it. The host stays a few launches ahead. */
static void frame_event_chain(const struct network *network)
{
    static cuda_event events[4];
    static unsigned turn;
    if (!network->on_gpu) {
        frame_plain(network);
        return;
    }
    cuda_event before = events[(turn + 3) % 4], *own = &events[turn++ % 4];
    if (*own)
        CUDA(cuEventSynchronize(*own));
    else
        CUDA(cuEventCreate(own, DRIVER_EVENT_NO_TIMING));
    nvtxRangePushA(network_names[network->index]);
    if (before)
        CUDA(cuStreamWaitEvent(network->stream, before, 0));
    network_launch(network);
    CUDA(cuEventRecord(*own, network->stream));
    nvtxRangePop();
}

/* A ticket lock, because a plain mutex can let one thread win for seconds on end. */
static void frame_host_lock(const struct network *network)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t served = PTHREAD_COND_INITIALIZER;
    static atomic_uint next_ticket, serving;
    nvtxRangePushA(network_names[network->index]);
    pthread_mutex_lock(&mutex);
    for (unsigned ticket = next_ticket++; ticket != atomic_load(&serving);)
        pthread_cond_wait(&served, &mutex);
    pthread_mutex_unlock(&mutex);
    network_launch(network);
    network_wait(network);
    pthread_mutex_lock(&mutex);
    serving++;
    pthread_cond_broadcast(&served);
    pthread_mutex_unlock(&mutex);
    nvtxRangePop();
}

static void do_not_wait(const struct network *network)
{
    (void)network;
}

static void frame_unwaited(const struct network *network)
{
    launch_then(network, do_not_wait);
}

static void frame_starved(const struct network *network)
{
    nvtxRangePushA("decode");
    usleep(network->index ? 13000 : 9000);
    nvtxRangePop();
    frame_plain(network);
}

/* clang-format off */
const struct scenario scenarios[] = {
    {"pipeline", "a camera feeds both models, a thread and a stream each, at 30 frames a second",
     SCENARIO_THREAD_EACH, 0, {14000, 9000}, frame_from_camera},
    {"parallel", "a thread and a non-blocking stream each; small grids",
     SCENARIO_THREAD_EACH, 0, {2000, 2000}, frame_plain},
    {"graph", "as parallel, each model a CUDA graph that is instantiated at the start",
     SCENARIO_THREAD_EACH, NETWORK_GRAPH, {2000, 2000}, frame_plain},
    {"procs", "a process each, with long kernels: time-sliced, or parallel under MPS",
     SCENARIO_PROCESS_EACH, 0, {24000, 24000}, frame_plain},
    {"contexts", "a context each, in one process",
     SCENARIO_THREAD_EACH, NETWORK_OWN_CONTEXT, {24000, 24000}, frame_plain},
    {"shared-stream", "two threads, both on the default stream",
     SCENARIO_THREAD_EACH, NETWORK_NULL_STREAM, {2000, 2000}, frame_plain},
    {"default-stream", "a blocking stream each, and a memset on the default one after every kernel",
     SCENARIO_THREAD_EACH, NETWORK_BLOCKING_STREAM | NETWORK_FENCED, {2000, 2000}, frame_plain},
    {"device-sync", "one thread; a device-wide sync after each model",
     SCENARIO_ONE_THREAD, 0, {2000, 2000}, frame_device_sync},
    {"malloc-free", "one thread; an allocation and a free after each model",
     SCENARIO_ONE_THREAD, 0, {4000, 4000}, frame_malloc_free},
    {"pageable-copy", "one thread; an \"async\" copy to pageable memory after each model",
     SCENARIO_ONE_THREAD, 0, {2000, 2000}, frame_pageable_copy},
    {"event-chain", "each stream waits for the other's event",
     SCENARIO_ONE_THREAD, 0, {2000, 2000}, frame_event_chain},
    {"host-lock", "two threads; a lock is held across launch and sync",
     SCENARIO_THREAD_EACH, 0, {2000, 2000}, frame_host_lock},
    {"gpu-full", "as parallel, with grids that fill the GPU",
     SCENARIO_THREAD_EACH, NETWORK_FILLS_GPU, {6000, 6000}, frame_plain},
    {"launch-bound", "one thread; kernels of about a microsecond",
     SCENARIO_ONE_THREAD, 0, {0, 0}, frame_unwaited},
    {"starved", "as parallel, but each frame first sleeps 9 or 13 ms in a decode range",
     SCENARIO_THREAD_EACH, 0, {1000, 1000}, frame_starved},
    {"partly", "as starved, with enough GPU work that the models often meet",
     SCENARIO_THREAD_EACH, 0, {7000, 7000}, frame_starved},
    {0},
};
/* clang-format on */

struct worker {
    const struct scenario *scenario;
    const struct network *first, *end;
    pthread_t thread;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    if (worker->scenario->layout == SCENARIO_THREAD_EACH)
        shared_name_thread(network_names[worker->first->index]);
    if (worker->first->on_gpu)
        CUDA(cuCtxSetCurrent(worker->first->context));
    while (!shared->stop) {
        for (const struct network *network = worker->first; network < worker->end; network++) {
            worker->scenario->frame(network);
            shared->frames_done[network->index]++;
        }
    }
    for (const struct network *network = worker->first; network < worker->end; network++)
        network_wait(network);
    return NULL;
}

void scenario_run(const struct scenario *scenario, int first, int end)
{
    const char *no_gpu = driver_open();
    if (no_gpu)
        fprintf(stderr, "demo: no GPU (%s): running the CPU stages alone\n", no_gpu);
    struct network networks[NETWORKS];
    for (int i = first; i < end; i++) {
        networks[i] = (struct network){.index = i,
                                       .flags = scenario->flags,
                                       .frame_us = scenario->frame_us[i],
                                       .on_gpu = !no_gpu};
        network_open(&networks[i]);
    }
    if (scenario->layout != SCENARIO_THREAD_EACH) {
        work(&(struct worker){scenario, networks + first, networks + end, pthread_self()});
        return;
    }
    struct worker workers[NETWORKS];
    for (int i = first; i < end; i++) {
        workers[i] = (struct worker){.scenario = scenario, networks + i, networks + i + 1};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) {
            fputs("demo: cannot start a thread\n", stderr);
            _exit(1);
        }
    }
    for (int i = first; i < end; i++)
        pthread_join(workers[i].thread, NULL);
}
