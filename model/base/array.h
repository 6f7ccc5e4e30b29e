/* Growable arrays. Running out of memory is an ordinary result, never an abort. */
#ifndef DSTOP_MODEL_BASE_ARRAY_H
#define DSTOP_MODEL_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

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

/* `items` is the address of the array's pointer. */
bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes);

#endif
