/* A thread inherits its maker's mask, so it has no moment in which a signal could reach it. */
#include "capture/process/own_thread.h"

#include <signal.h>

int own_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}
