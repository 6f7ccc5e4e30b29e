/* A library that is built under several values of NAME, with the same code at the same offsets. */
#include <pthread.h>
#include <unistd.h>

int enter(void);
int start_calling(void *callback);

static __attribute__((noinline)) int NAME(void)
{
    return usleep(2000) + 1; /* plugin */
}

int enter(void)
{
    return NAME() + 1;
}

int (*const inner)(void) = NAME;

static void *keep_calling(void *address)
{
    void (*callback)(void);
    *(void **)&callback = address;
    for (unsigned turn = 1;; turn++) {
        enter();
        if (turn % 60 == 0)
            callback();
    }
    return NULL;
}

int start_calling(void *callback)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, keep_calling, callback);
}
