/* Growable arrays. Running out of memory is an ordinary result, never an abort. */
#ifndef DSTOP_MODEL_BASE_ARRAY_H
#define DSTOP_MODEL_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

/* Starts as all zeros; free(array.items) ends it. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Both yield false, and change nothing, when memory runs out. */
#define ARRAY_RESERVE(array, wanted)                                                               \
    ((wanted) <= (array).capacity ||                                                               \
     array_grow(&(array).items, &(array).capacity, (wanted), sizeof *(array).items))
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array).count + 1)                                                       \
         ? ((array).items[(array).count] = (__VA_ARGS__), (array).count++, true)                   \
         : false)

/* How many items lie before the time, of an array that is sorted by this int64_t field. */
#define ARRAY_COUNT_BEFORE(array, field, time_ns)                                                  \
    array_count_before((array).items, (array).count, sizeof *(array).items,                        \
                       offsetof(__typeof__(*(array).items), field), time_ns)

static inline size_t array_count_before(const void *items, size_t count, size_t item_bytes,
                                        size_t offset_bytes, int64_t time_ns)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const int64_t *)((const char *)items + middle * item_bytes + offset_bytes) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `items` is the address of the array's pointer. */
bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes);

#endif
