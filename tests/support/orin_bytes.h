/* Bytes as an Orin's drivers write them, for the unit test and the fuzzer. */
#ifndef DSTOP_TESTS_SUPPORT_ORIN_BYTES_H
#define DSTOP_TESTS_SUPPORT_ORIN_BYTES_H

#include <stdio.h>

#include "capture/orin/job_join.h"

/* Parses `format` files in which the common header has `extra_bytes`, a multiple of 8, more than
 * usual. A system's tracepoints have the ids 100 + 2 * system and the next. */
static inline bool orin_bytes_load(struct job_join *join, int extra_bytes)
{
    static const struct {
        const char *declaration;
        int offset, size;
    } fields[JOB_POINTS][6] = {
        [JOB_SUBMIT] = {{"struct device * dev", 8, 8},
                        {"u32 class_id", 16, 4},
                        {"u32 job_id", 20, 4},
                        {"u32 num_fences", 24, 4},
                        {"u64 hw_timestamp", 32, 8}},
        [JOB_TIMES] = {{"u32 job_id", 8, 4}, {"u64 begin", 16, 8}, {"u64 end", 24, 8}},
    };
    bool ok = true;
    for (int id = 0; id < JOB_SYSTEMS * JOB_POINTS; id++) {
        char text[1024];
        int system = id / JOB_POINTS, point = id % JOB_POINTS;
        int used = sprintf(text,
                           "name: job\nID: %d\nformat:\n\tfield:unsigned short common_type;"
                           "\toffset:0;\tsize:2;\tsigned:0;\n\n",
                           100 + id);
        for (int i = 0; fields[point][i].declaration; i++)
            used += sprintf(text + used, "\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:0;\n",
                            fields[point][i].declaration, fields[point][i].offset + extra_bytes,
                            fields[point][i].size);
        ok &= tracepoint_parse(text, &job_join_specs[system][point], &join->points[system][point]);
    }
    return ok;
}

#endif
