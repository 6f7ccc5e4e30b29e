/* Copies of an interpreter's code objects, by address. Addresses are reused, so a copy is held
 * against the original at its first use in each round. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_CODES_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_CODES_H

#include "capture/python/python_objects.h"
#include "model/trace/trace.h"

struct python_code {
    uint64_t serial; /* never the same for two different ones */
    char *function, *file;
    int64_t instruction_bytes, begins_at_bytes;

    /* Private. */
    char *given_file;
    uint8_t *line_table;
    size_t line_table_bytes;
    uint64_t address, checked;
    bool version_holds;
    int64_t last_offset_bytes;
    int32_t first_line;
    uint32_t version, last_line;
};

struct python_codes;

/* NULL when memory runs out. */
struct python_codes *python_codes_open(int32_t pid);
void python_codes_close(struct python_codes *codes);
/* Call it at each round of the view's memory. */
void python_codes_doubt(struct python_codes *codes);
/* Forgets them all, once they take too much memory. Only this frees what was found. */
void python_codes_trim(struct python_codes *codes);
/* NULL if there is no code object. A later look at the same address may change the result. */
struct python_code *python_codes_find(struct python_codes *codes, struct python_view view,
                                      uint64_t address);
/* Holds the copy against the view once more, which may change it. `fetched` says that all of it has
 * been fetched since the last time: a first copy can mix old bytes with new. */
bool python_codes_recheck(struct python_codes *codes, struct python_view view,
                          struct python_code *code, bool fetched);
uint32_t python_codes_line(struct python_code *code, unsigned minor, int64_t offset_bytes);

/* For the trace's thread. A co_filename's text id: absolute, where the file can be found. */
uint32_t python_codes_file(struct trace *trace, int32_t pid, const char *filename);
/* The function, file and first line of one code object. It looks for the runtime each time. */
bool python_codes_describe(struct trace *trace, int32_t pid, uint64_t address,
                           struct stack_frame *frame);

#endif
