/* Walks a table b-tree as SQLite's file format describes it. No page is trusted: each one that is
 * entered must yield the very next id, so a walk over a damaged tree ends at once. */
#include "model/formats/capture/btree.h"

#include <endian.h>
#include <string.h>

enum {
    MAX_DEPTH = 12,
    PAGE_INTERIOR = 5,
    PAGE_LEAF = 13,
    /* Offsets into a page. */
    CELL_COUNT_AT = 3,
    LAST_CHILD_AT = 8,
    LEAF_CELLS_AT = 8,
    INTERIOR_CELLS_AT = 12,
    /* A record's header has its own size, a NULL for the id, and a type for each field. */
    HEADER_BYTES = 2 + SCHEMA_SLICE_FIELDS,
    TYPE_ONE = 9,
    INTEGER_TYPES = 0x37E, /* bits: 1 to 6, 8 and 9 */
    /* A cell is decoded before it is known to end inside its page. */
    SLACK_BYTES = 128
};

struct btree_walk {
    const struct btree *btree;
    uint64_t next, end; /* ids */
    int64_t *values;
};

static uint32_t ask(sqlite3 *database, const char *sql)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, sql, -1, &query, NULL);
    int answer = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    sqlite3_finalize(query);
    return (uint32_t)answer;
}

struct btree btree_find(struct vfs *vfs)
{
    sqlite3 *database = vfs_database(vfs);
    struct btree btree = {
        vfs,
        ask(database, "SELECT rootpage FROM sqlite_master WHERE sql = '" SCHEMA_SLICE_TABLE "'"),
        ask(database, "PRAGMA page_size")};
    if (btree.page_bytes < INTERIOR_CELLS_AT || btree.page_bytes > PAGE_BYTES)
        btree.root = 0;
    return btree;
}

static uint32_t read_16(const unsigned char *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static uint32_t read_32(const unsigned char *at)
{
    return read_16(at) << 16 | read_16(at + 2);
}

/* Ids too large for 8 bytes come out as UINT64_MAX, which no walk asks for. */
static uint64_t read_id(const unsigned char **at)
{
    uint64_t id = 0;
    for (size_t i = 0; i < 8; i++) {
        unsigned char byte = *(*at)++;
        id = id << 7 | (byte & 0x7F);
        if (byte < 0x80)
            return id;
    }
    return UINT64_MAX;
}

/* Gives where the record ends, or NULL unless it is of integers only. */
static const unsigned char *read_record(const unsigned char *header, int64_t *values)
{
    static const unsigned char sizes[TYPE_ONE + 1] = {0, 1, 2, 3, 4, 6, 8, 0, 0, 0};
    if (header[0] != HEADER_BYTES || header[1] != 0)
        return NULL;
    const unsigned char *at = header + HEADER_BYTES;
#pragma GCC unroll 5
    for (size_t i = 0; i < SCHEMA_SLICE_FIELDS; i++) {
        unsigned type = header[2 + i];
        if (type > TYPE_ONE || !(INTEGER_TYPES >> type & 1))
            return NULL;
        uint64_t word;
        memcpy(&word, at, sizeof word);
        unsigned size = sizes[type];
        int64_t stored = (int64_t)be64toh(word) >> ((64 - 8 * size) & 63);
        values[i] = size ? stored : type == TYPE_ONE;
        at += size;
    }
    return at;
}

static bool read_leaf(struct btree_walk *walk, const unsigned char *page)
{
    size_t page_bytes = walk->btree->page_bytes, count = read_16(page + CELL_COUNT_AT);
    uint64_t next = walk->next, first = next, end = walk->end;
    int64_t *values = walk->values;
    if (LEAF_CELLS_AT + 2 * count > page_bytes)
        return false;
    for (size_t i = 0; i < count && next < end; i++) {
        size_t offset = read_16(page + LEAF_CELLS_AT + 2 * i);
        if (offset >= page_bytes)
            return false;
        const unsigned char *at = page + offset + 1;
        uint64_t id = read_id(&at);
        if (id < first && next == first)
            continue;
        const unsigned char *after = read_record(at, values);
        if (id != next || after != at + page[offset] || after > page + page_bytes)
            return false;
        values += SCHEMA_SLICE_FIELDS;
        next++;
    }
    walk->next = next;
    walk->values = values;
    return next > first;
}

static bool read_page(struct btree_walk *walk, uint32_t number, unsigned depth)
{
    const struct btree *btree = walk->btree;
    unsigned char page[PAGE_BYTES + SLACK_BYTES];
    size_t page_bytes = btree->page_bytes;
    if (number < 2 || depth == MAX_DEPTH ||
        !vfs_read(btree->vfs, page, page_bytes, (number - 1) * (int64_t)page_bytes))
        return false;
    memset(page + page_bytes, 0, SLACK_BYTES);
    if (page[0] == PAGE_LEAF)
        return read_leaf(walk, page);
    size_t count = read_16(page + CELL_COUNT_AT);
    if (page[0] != PAGE_INTERIOR || INTERIOR_CELLS_AT + 2 * count > page_bytes)
        return false;
    for (size_t i = 0; i < count && walk->next < walk->end; i++) {
        size_t offset = read_16(page + INTERIOR_CELLS_AT + 2 * i);
        if (offset >= page_bytes)
            return false;
        const unsigned char *last_id = page + offset + 4;
        if (read_id(&last_id) >= walk->next && !read_page(walk, read_32(page + offset), depth + 1))
            return false;
    }
    return walk->next == walk->end || read_page(walk, read_32(page + LAST_CHILD_AT), depth + 1);
}

bool btree_read(const struct btree *btree, int64_t first, size_t count, int64_t *values)
{
    struct btree_walk walk = {btree, (uint64_t)first, (uint64_t)first + count, NULL};
    walk.values = values;
    return read_page(&walk, btree->root, 0) && walk.next == walk.end;
}
