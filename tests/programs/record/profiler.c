/* Stands for torch.profiler: a library that links libcupti and subscribes to it when asked. */
#include <stddef.h>

int cuptiSubscribe(void **handle, void (*listener)(void), void *user);
int start_profiler(void);

static void listener(void)
{
}

int start_profiler(void)
{
    void *handle;
    return cuptiSubscribe(&handle, listener, NULL);
}
