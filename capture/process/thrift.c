/* A recording takes some 4% of a core for a Python pipeline, and a wait should take 1%. */
#include "capture/process/thrift.h"

#include <stdatomic.h>

enum {
    THRIFT_TIMES = 5
};

static atomic_bool thrifty;

void thrift_set(bool on)
{
    thrifty = on;
}

bool thrift_is_on(void)
{
    return thrifty;
}

int64_t thrift_stretch_ns(int64_t length_ns)
{
    return thrifty ? length_ns * THRIFT_TIMES : length_ns;
}
