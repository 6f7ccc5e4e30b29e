/* metrics LIBCUPTI CHIP [integrated]: prints the counters that dstop would sample on that chip. */
#include <stdio.h>
#include <stdlib.h>

#include "capture/counters/metric_set.h"

int main(int count, char **arguments)
{
    struct pm_library library;
    struct metric_set set;
    struct error error = {"usage: metrics LIBCUPTI CHIP [integrated]"};
    if (count < 3 || !pm_library_load(&library, arguments[1], &error) ||
        !metric_set_choose(&library, arguments[2], count > 3, &set, &error)) {
        puts(error.text);
        return 1;
    }
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        if (set.counters >> counter & 1)
            puts(counter_descriptors[counter].word);
    free(set.config);
    return 0;
}
