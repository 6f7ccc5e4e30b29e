/* cuptiUnsubscribe frees the subscriber's tables and its entry in a list, which other threads walk
 * with no lock. In 13.2 each thread that was in a callback goes on from that entry. Nothing tells
 * when the last one is done, and it is a few KiB. */
#include "capture/agent/cupti/leak.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static _Atomic pthread_t leaker; /* 0 for none */

static void free_unless_leaking(void *memory)
{
    pthread_t found = leaker;
    if (!found || found != pthread_self())
        free(memory);
}

void leak_install(struct module *libcupti)
{
    static const struct redirect redirect = {"free", MODULE_ANY, free_unless_leaking, false};
    module_redirect(libcupti, &redirect, 1);
}

void leak_begin(void)
{
    leaker = pthread_self();
}

void leak_end(void)
{
    leaker = 0;
}
