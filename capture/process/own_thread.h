/* Starts a thread of dstop's own that takes no signals, which so reach the main thread. */
#ifndef DSTOP_CAPTURE_PROCESS_OWN_THREAD_H
#define DSTOP_CAPTURE_PROCESS_OWN_THREAD_H

#include <pthread.h>

/* 0, or an errno. */
int own_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

#endif
