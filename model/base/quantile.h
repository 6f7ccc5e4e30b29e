/* Medians and percentiles, in linear time. */
#ifndef DSTOP_MODEL_BASE_QUANTILE_H
#define DSTOP_MODEL_BASE_QUANTILE_H

#include <stddef.h>
#include <stdint.h>

/* The smallest value that at least `percent` of them do not exceed. There must be one. It reorders
 * the values. */
int64_t quantile_of(int64_t *values, size_t count, size_t percent);
/* The interquartile range, on the same terms. */
int64_t quantile_spread(int64_t *values, size_t count);

#endif
