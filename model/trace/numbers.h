/* Watches the numbers that go with each numbered label, to tell an identity ("camera 2": a few
 * values that keep coming back) from a counter ("tile 4711": ever new ones). */
#ifndef DSTOP_MODEL_TRACE_NUMBERS_H
#define DSTOP_MODEL_TRACE_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

struct numbers;

struct numbers *numbers_open(void);
void numbers_close(struct numbers *numbers);
bool numbers_add(struct numbers *numbers, uint32_t label, uint32_t value);
bool numbers_are_identities(const struct numbers *numbers, uint32_t label);

#endif
