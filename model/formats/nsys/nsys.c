/* Takes Nsight's global ids apart into processes and threads. */
#include "model/formats/nsys/nsys.h"

enum {
    ID_BITS = 24,
    ID_MASK = (1 << ID_BITS) - 1
};

int32_t nsys_pid(int64_t global_id)
{
    return (int32_t)(global_id >> ID_BITS & ID_MASK);
}

uint32_t nsys_process(struct nsys *nsys, int64_t global_id)
{
    return process_table_process(nsys->table, nsys_pid(global_id), nsys_pid(global_id));
}

uint32_t nsys_thread(struct nsys *nsys, int64_t global_id)
{
    uint32_t thread =
        trace_thread(nsys->trace, nsys_process(nsys, global_id), (int32_t)(global_id & ID_MASK));
    while (thread != NO_ID && nsys->threads.count <= thread) {
        if (!ARRAY_PUSH(nsys->threads, (struct nsys_thread){0})) {
            nsys->trace->failed = true;
            return NO_ID;
        }
    }
    return thread;
}
