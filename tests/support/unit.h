/* cmocka with the headers that it needs, and seeded random numbers for property tests. */
#ifndef DSTOP_TESTS_SUPPORT_UNIT_H
#define DSTOP_TESTS_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A number in [0, bound). The same seed gives the same run on every machine. */
uint32_t unit_random(uint64_t *seed, uint32_t bound);
/* Whether to try a property test's next case. Each one, or every Nth with DSTOP_CASE_STRIDE=N. */
bool unit_tries_case(void);

#endif
