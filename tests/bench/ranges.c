/* Makes NVTX ranges on request. For each line of input it answers with nanoseconds for each one:
 *   ranges COUNT   as fast as it can
 *   paced COUNT    at a million a second
 *   clock COUNT    two reads of the clock in place of each range */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "model/base/clock.h"

static void make_range(void)
{
    nvtxRangePushA("preprocess");
    nvtxRangePop();
}

int main(void)
{
    make_range();
    puts("ready");
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        long count = strtol(line + strcspn(line, " "), NULL, 10);
        int64_t began_ns = clock_now_ns();
        for (long i = 0; line[0] == 'c' && i < 2 * count; i++)
            clock_now_ns();
        for (long i = 0; line[0] != 'c' && i < count; i++) {
            if (line[0] == 'p' && i % 1000 == 0 && clock_now_ns() < began_ns + i * 1000)
                clock_sleep_ns(began_ns + i * 1000 - clock_now_ns());
            make_range();
        }
        printf("%f\n", (double)(clock_now_ns() - began_ns) / (double)count);
    }
    return 0;
}
