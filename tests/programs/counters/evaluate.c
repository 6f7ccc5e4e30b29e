/* evaluate LIBCUPTI IMAGE: reads an H200's samples both ways that CUPTI 12.6 allows, and fails
 * unless they agree. */
#include <stdio.h>
#include <string.h>

#include "capture/counters/pm_evaluator.h"

enum {
    SAMPLES = 400
};

int main(int count, char **arguments)
{
    static uint8_t image[1 << 20];
    struct pm_library library;
    struct metric_set set;
    struct pm_evaluator direct;
    struct error error;
    FILE *file = count == 3 ? fopen(arguments[2], "re") : NULL;
    if (!file)
        return 1;
    size_t size_bytes = fread(image, 1, sizeof image, file), same = 0, busy = 0;
    fclose(file);
    if (!pm_library_load(&library, arguments[1], &error) ||
        !metric_set_choose(&library, "GH100", false, &set, &error))
        return 1;
    pm_evaluator_open(&direct, &library, &set, "GH100");
    pm_evaluator_set_image(&direct, image, size_bytes);
    struct pm_evaluator by_cupti = direct;
    by_cupti.direct = NULL;
    for (size_t i = 0; direct.direct && i < SAMPLES; i++) {
        uint16_t ours[COUNTERS] = {0}, theirs[COUNTERS];
        same += pm_evaluator_read(&direct, i, ours) && pm_evaluator_read(&by_cupti, i, theirs) &&
                memcmp(ours, theirs, sizeof ours) == 0;
        busy += ours[COUNTER_SM_ACTIVE] > 0;
    }
    printf("  %zu of %d samples are the same without CUPTI's evaluator\n", same, SAMPLES);
    return same != SAMPLES || busy == 0;
}
