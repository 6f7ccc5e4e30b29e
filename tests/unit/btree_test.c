/* Reading slices straight from their pages, against what SQLite was given. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model/formats/capture/btree.h"
#include "tests/support/unit.h"

enum {
    ROWS = 20000,
    FIELDS = SCHEMA_SLICE_FIELDS
};

static int64_t written[ROWS * FIELDS], found[ROWS * FIELDS];

struct table {
    int fd;
    struct vfs *vfs;
    struct btree btree;
};

/* Of either sign, and at the edges of every width. */
static int64_t any_value(uint64_t *seed)
{
    uint64_t value = (UINT64_C(1) << unit_random(seed, 64)) - unit_random(seed, 2);
    return (int64_t)(unit_random(seed, 2) ? value : ~value);
}

static void fill(sqlite3 *database)
{
    sqlite3_stmt *insert = NULL;
    sqlite3_prepare_v2(database, "INSERT INTO raw_slice VALUES (NULL,?,?,?,?,?)", -1, &insert,
                       NULL);
    uint64_t seed = 1;
    for (size_t row = 0; row < ROWS; row++) {
        for (int i = 0; i < FIELDS; i++)
            sqlite3_bind_int64(insert, i + 1, written[row * FIELDS + (size_t)i] = any_value(&seed));
        assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

static struct table table_open(unsigned page_bytes, const char *change)
{
    char path[] = "/tmp/dstop-leaves-XXXXXX", sql[256];
    struct table table = {.fd = mkstemp(path)};
    sqlite3 *database;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    snprintf(sql, sizeof sql, "PRAGMA page_size = %u; PRAGMA synchronous = OFF; BEGIN; %s",
             page_bytes, SCHEMA_SLICE_TABLE);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    fill(database);
    snprintf(sql, sizeof sql, "%s; COMMIT", change);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    unlink(path);
    table.vfs = vfs_open(table.fd, -1, false);
    table.btree = btree_find(table.vfs);
    return table;
}

static void table_close(struct table table)
{
    vfs_close(table.vfs);
    close(table.fd);
}

static void assert_reads(const struct table *table, size_t first, size_t count)
{
    assert_true(btree_read(&table->btree, (int64_t)first, count, found));
    assert_memory_equal(found, written + (first - 1) * FIELDS, count * FIELDS * sizeof *found);
}

TEST(any_run_of_ids_reads_back)
{
    for (unsigned page_bytes = 512; page_bytes <= PAGE_BYTES; page_bytes *= 8) {
        struct table table = table_open(page_bytes, "");
        uint64_t seed = 2;
        assert_reads(&table, 1, ROWS);
        for (int i = 0; i < 500; i++)
            assert_reads(&table, 1 + unit_random(&seed, ROWS - 300), 1 + unit_random(&seed, 300));
        assert_false(btree_read(&table.btree, ROWS, 2, found));
        table_close(table);
    }
}

TEST(an_odd_row_is_left_to_sqlite)
{
    static const char *const changes[] = {
        "DELETE FROM raw_slice WHERE id = 700",
        "UPDATE raw_slice SET arg = NULL WHERE id = 700",
        "UPDATE raw_slice SET start = 0.5 WHERE id = 700",
        "UPDATE raw_slice SET lane = zeroblob(9000) WHERE id = 700",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct table table = table_open(PAGE_BYTES, changes[i]);
        assert_reads(&table, 1, 699);
        assert_false(btree_read(&table.btree, 600, 200, found));
        assert_false(btree_read(&table.btree, 700, 1, found));
        assert_reads(&table, 1000, 1000);
        table_close(table);
    }
}

TEST(an_odd_table_is_left_to_sqlite)
{
    struct table tables[] = {
        table_open(2 * PAGE_BYTES, ""),
        table_open(PAGE_BYTES, "ALTER TABLE raw_slice ADD COLUMN colour"),
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        assert_false(btree_read(&tables[i].btree, 1, 10, found));
        table_close(tables[i]);
    }
}

TEST(a_tree_that_leads_back_to_its_root_is_refused)
{
    enum {
        LAST_CHILD_AT = 8
    };
    struct table table = table_open(PAGE_BYTES, "");
    const unsigned char root[] = {0, 0, 0, (unsigned char)table.btree.root};
    off_t offset = (off_t)(table.btree.root - 1) * PAGE_BYTES + LAST_CHILD_AT;
    assert_int_equal(pwrite(table.fd, root, sizeof root, offset), sizeof root);
    assert_reads(&table, 1, 100);
    assert_false(btree_read(&table.btree, 1, ROWS, found));
    table_close(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_run_of_ids_reads_back),
        cmocka_unit_test(an_odd_row_is_left_to_sqlite),
        cmocka_unit_test(an_odd_table_is_left_to_sqlite),
        cmocka_unit_test(a_tree_that_leads_back_to_its_root_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
