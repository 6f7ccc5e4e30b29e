/* Numbers byte strings densely from 0, in order of first sight. With an array beside it, this is
 * the project's hash map. Keys never move, are 8-byte aligned, and end in an added NUL. */
#ifndef DSTOP_MODEL_BASE_INTERN_H
#define DSTOP_MODEL_BASE_INTERN_H

#include <stddef.h>
#include <stdint.h>

#define NO_ID UINT32_MAX

struct intern;

struct intern *intern_open(void);
void intern_close(struct intern *table);
/* NO_ID when memory runs out. A struct used as a key must have no padding. */
uint32_t intern_add(struct intern *table, const void *key, size_t size_bytes);
uint32_t intern_find(const struct intern *table, const void *key, size_t size_bytes);
const void *intern_key(const struct intern *table, uint32_t id);
uint32_t intern_count(const struct intern *table);
size_t intern_memory_bytes(const struct intern *table);

#endif
