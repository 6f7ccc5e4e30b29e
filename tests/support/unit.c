/* A 64-bit linear congruential generator, of which only the high bits are used. */
#include "tests/support/unit.h"

uint32_t unit_random(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) * bound >> 32);
}
