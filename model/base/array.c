/* Growth by half: amortised constant time, and little slack under an address-space cap. */
#include "model/base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
    size_t next = *capacity + *capacity / 2 + 4;
    if (next < wanted)
        next = wanted;
    if (next > SIZE_MAX / item_bytes)
        return false;
    void *block;
    memcpy(&block, items, sizeof block);
    block = realloc(block, next * item_bytes);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = next;
    return true;
}
