/* Another process's memory, read in rounds. A round begins with one system call that fetches all
 * that the last rounds used, so a walk over pointers that have not moved needs no other. The
 * process is never stopped: what two reads return may be of different moments. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_MEMORY_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_memory;

/* NULL when memory runs out. */
struct python_memory *python_memory_open(int32_t pid);
void python_memory_close(struct python_memory *memory);

void python_memory_begin(struct python_memory *memory);
void python_memory_mark(struct python_memory *memory);
void python_memory_end_mark(struct python_memory *memory);
/* Fetches anew what was read between those two, in the order of reading, and marks again. */
void python_memory_again(struct python_memory *memory);
/* As python_memory_again, but the first few blocks are fetched twice, backwards and then forwards:
 * what did not change in one of them stood while all those before it were fetched. */
void python_memory_twice(struct python_memory *memory);
/* Whether the reads since then, up to the end of the mark, took any bytes from another fetch. */
bool python_memory_is_mixed(const struct python_memory *memory);
/* Until the next mark: whether the first of those two fetches had another word at the address. */
bool python_memory_changed(const struct python_memory *memory, uint64_t address, uint64_t word);

bool python_memory_read(struct python_memory *memory, uint64_t address, void *bytes,
                        size_t size_bytes);
/* These give 0 where nothing can be read. */
uint64_t python_memory_word(struct python_memory *memory, uint64_t address);
int32_t python_memory_int(struct python_memory *memory, uint64_t address);

/* One read of its own. False, with errno set, unless all of it came. */
bool python_memory_peek(int32_t pid, uint64_t address, void *bytes, size_t size_bytes);

#endif
