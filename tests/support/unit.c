#include "tests/support/unit.h"

#include <stdlib.h>

/* A 64-bit linear congruential generator, of which only the high bits are used. */
uint32_t unit_random(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) * bound >> 32);
}

bool unit_tries_case(void)
{
    static unsigned long cases;
    const char *setting = getenv("DSTOP_CASE_STRIDE");
    unsigned long stride = setting ? strtoul(setting, NULL, 10) : 1;
    return stride <= 1 || cases++ % stride == 0;
}
