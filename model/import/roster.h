/* The processes of a foreign trace, which are known only by pid, and what was recorded for each. */
#ifndef DSTOP_MODEL_IMPORT_ROSTER_H
#define DSTOP_MODEL_IMPORT_ROSTER_H

#include "model/load/intake.h"

enum {
    GPU_SOURCES = 1 << SOURCE_KERNELS | 1 << SOURCE_COPIES | 1 << SOURCE_MEMSETS
};

struct roster;

struct roster *roster_open(struct intake *intake);
void roster_close(struct roster *roster);
/* Finds, or else adds. `key` tells processes apart where pids alone do not. */
uint32_t roster_process(struct roster *roster, int64_t key, int32_t pid);
uint32_t roster_find(const struct roster *roster, int64_t key);
/* Offers GPU work to the intake. Work with no time is counted as lost. */
void roster_add_work(struct roster *roster, uint32_t stream, struct slice work);
const char *roster_copy_name(enum copy_direction direction);
/* Marks as covered, over the whole file, each source of which a process shows any sign, but for the
 * `missing` ones (bits). Adds the losses, and a note if there is no GPU work, which ends in `fix`.
 */
void roster_finish(struct roster *roster, uint32_t missing, const char *fix);

#endif
