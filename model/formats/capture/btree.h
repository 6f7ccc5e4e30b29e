/* Reads a capture's slices straight from the pages of their table, several times as fast as a query
 * does. It takes only what dstop itself writes, and leaves anything else to SQLite. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_BTREE_H
#define DSTOP_MODEL_FORMATS_CAPTURE_BTREE_H

#include "model/formats/capture/schema.h"
#include "model/formats/capture/vfs.h"

struct btree {
    struct vfs *vfs;
    uint32_t root; /* a page number; 0 when the table cannot be read this way */
    uint32_t page_bytes;
};

struct btree btree_find(struct vfs *vfs);
/* Writes SCHEMA_SLICE_FIELDS values for each of `count` slices, from the id `first` on. False
 * unless every one is there and plain. */
bool btree_read(const struct btree *btree, int64_t first, size_t count, int64_t *values);

#endif
