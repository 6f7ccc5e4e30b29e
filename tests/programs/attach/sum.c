/* The library that the dlopen mode loads again and again. */
#include <stdint.h>

uint64_t sum_up_to(uint64_t last);

uint64_t sum_up_to(uint64_t last)
{
    volatile uint64_t sum = 0;
    for (uint64_t i = 1; i <= last; i++)
        sum += i;
    return sum;
}
