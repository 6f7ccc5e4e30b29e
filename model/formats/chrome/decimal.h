/* Reads JSON numbers exactly. A double would round epoch microseconds to 250 ns. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_DECIMAL_H
#define DSTOP_MODEL_FORMATS_CHROME_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number times 10 to the `scale`, rounded. False unless all the text is a number that fits. */
bool decimal_parse(const char *text, size_t count, int scale, int64_t *value);

#endif
