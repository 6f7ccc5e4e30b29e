/* A library that is built under several values of NAME, with the same code at the same offsets. */
#include <unistd.h>

int enter(void);

static __attribute__((noinline)) int NAME(void)
{
    return usleep(2000) + 1; /* plugin */
}

int enter(void)
{
    return NAME() + 1;
}

int (*const inner)(void) = NAME;
