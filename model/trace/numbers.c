/* Keeps up to MAX_IDENTITIES distinct values a label, so its memory does not grow with a counter.
 */
#include "model/trace/numbers.h"

#include <stdlib.h>

#include "model/base/array.h"

enum {
    MAX_IDENTITIES = 32
};

struct seen {
    uint64_t uses;
    uint32_t distinct; /* stops at MAX_IDENTITIES + 1 */
    uint32_t values[MAX_IDENTITIES + 1];
};

struct numbers {
    ARRAY(struct seen *) by_label;
};

struct numbers *numbers_open(void)
{
    return calloc(1, sizeof(struct numbers));
}

void numbers_close(struct numbers *numbers)
{
    if (!numbers)
        return;
    for (size_t i = 0; i < numbers->by_label.count; i++)
        free(numbers->by_label.items[i]);
    free(numbers->by_label.items);
    free(numbers);
}

bool numbers_add(struct numbers *numbers, uint32_t label, uint32_t value)
{
    while (numbers->by_label.count <= label)
        if (!ARRAY_PUSH(numbers->by_label, NULL))
            return false;
    if (!numbers->by_label.items[label])
        numbers->by_label.items[label] = calloc(1, sizeof(struct seen));
    struct seen *seen = numbers->by_label.items[label];
    if (!seen)
        return false;
    seen->uses++;
    if (seen->distinct > MAX_IDENTITIES)
        return true;
    for (uint32_t i = 0; i < seen->distinct; i++)
        if (seen->values[i] == value)
            return true;
    seen->values[seen->distinct++] = value;
    return true;
}

bool numbers_are_identities(const struct numbers *numbers, uint32_t label)
{
    const struct seen *seen =
        label < numbers->by_label.count ? numbers->by_label.items[label] : NULL;
    return seen && seen->distinct <= MAX_IDENTITIES &&
           (seen->distinct == 1 || seen->uses >= 2 * (uint64_t)seen->distinct);
}
