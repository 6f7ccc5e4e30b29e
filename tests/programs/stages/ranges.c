/* NVTX ranges of known shape.
 *   ranges batches N   N batches, named as nvinfer and TensorRT name them; then it exits
 *   ranges launch      for ever: a 50 µs range that launches a 10 ms kernel, and a wait for it
 *   ranges queue A B   for ever: two threads and a queue. The first sleeps A µs for an item, in the
 *                      range in which it also waits for room, and the second sleeps B µs */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/stages/spend.h"

static void push(nvtxDomainHandle_t domain, const char *name)
{
    nvtxDomainRangePushEx(domain, &(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                                           .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                                           .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                                           .message.ascii = name});
}

static void run_batches(long count)
{
    nvtxDomainHandle_t nvinfer = nvtxDomainCreateA("GstNvInfer: UID=1");
    nvtxDomainHandle_t tensorrt = nvtxDomainCreateA("TensorRT");
    for (long batch = 0; batch < count; batch++) {
        char name[64];
        snprintf(name, sizeof name, "queueInput batch_num=%ld", batch);
        push(nvinfer, name);
        if (batch % 1000 == 0) {
            push(tensorrt, "ExecutionContext::enqueue");
            push(tensorrt, "conv1 + relu1");
            nvtxDomainRangePop(tensorrt);
            nvtxDomainRangePop(tensorrt);
            spend_asleep(1000);
        }
        nvtxDomainRangePop(nvinfer);
    }
}

static void run_launches(void)
{
    for (long frame = 0;; frame++) {
        nvtxRangePushA("launch");
        spend_on_cpu(40);
        spend_on_gpu(10000);
        nvtxRangePop();
        nvtxRangePushA("collect");
        spend_waiting_for_gpu();
        nvtxRangePop();
        if (frame == 3) {
            puts("flowing");
            fflush(stdout);
        }
    }
}

static sem_t room, items;

static void *produce(void *length_us)
{
    for (;;) {
        nvtxRangePushA("produce");
        spend_asleep(*(unsigned *)length_us);
        sem_wait(&room);
        sem_post(&items);
        nvtxRangePop();
    }
    return NULL;
}

static void run_queue(unsigned produce_us, unsigned consume_us)
{
    pthread_t producer;
    sem_init(&room, 0, 2);
    sem_init(&items, 0, 0);
    pthread_create(&producer, NULL, produce, &produce_us);
    for (long frame = 0;; frame++) {
        nvtxRangePushA("consume");
        sem_wait(&items);
        sem_post(&room);
        spend_asleep(consume_us);
        nvtxRangePop();
        if (frame == 10) {
            puts("flowing");
            fflush(stdout);
        }
    }
}

int main(int count, char **words)
{
    if (count == 3 && strcmp(words[1], "batches") == 0)
        run_batches(strtol(words[2], NULL, 10));
    else if (count == 2 && strcmp(words[1], "launch") == 0)
        run_launches();
    else if (count == 4 && strcmp(words[1], "queue") == 0)
        run_queue((unsigned)strtoul(words[2], NULL, 10), (unsigned)strtoul(words[3], NULL, 10));
    else
        return 2;
    return 0;
}
