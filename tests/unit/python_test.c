/* The parts of the Python sampler that need no Python: command lines, line tables of any bytes, and
 * reads of this process's own memory. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/process/python_command.h"
#include "capture/python/python_lines.h"
#include "capture/python/python_memory.h"
#include "capture/python/python_runs.h"
#include "model/base/array.h"
#include "tests/support/unit.h"

TEST(a_command_line_gives_its_script_or_module)
{
    static const struct {
        const char *command, *name;
    } cases[] = {
        {"/usr/bin/python3.10|/opt/app.py|-m|x", "app.py"},
        {"python|-uB|-W|ignore|-Xdev|app.py", "app.py"},
        {"python3|-m|camera.main|a.py", "camera.main"},
        {"python3|-umcamera", "camera"},
        {"python3|--check-hash-based-pycs|never|tools/", "tools"},
        {"python3|--|-odd.py", "-odd.py"},
        {"python3|-c|from multiprocessing.spawn import spawn_main", "multiprocessing.spawn"},
        {"python3|-c|print(1)|a.py", NULL},
        {"python3|-|a.py", NULL},
        {"python3|-m", NULL},
        {"python3", NULL},
        {"bash|run.py", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *arguments = strdup(cases[i].command), name[64];
        size_t size_bytes = strlen(arguments) + 1;
        for (size_t at = 0; at < size_bytes; at++)
            if (arguments[at] == '|')
                arguments[at] = '\0';
        assert_int_equal(python_command_script(arguments, size_bytes, name, sizeof name),
                         cases[i].name != NULL);
        if (cases[i].name)
            assert_string_equal(name, cases[i].name);
        free(arguments);
    }
}

TEST(any_bytes_are_a_safe_line_table_or_command)
{
    static const char letters[] = "python\0\0\0--/mcWX";
    uint64_t seed = 15;
    for (unsigned turn = 0; turn < 20000; turn++) {
        size_t size_bytes = 1 + unit_random(&seed, 24);
        uint8_t *bytes = malloc(size_bytes);
        char name[8] = "";
        for (size_t i = 0; i < size_bytes; i++)
            bytes[i] = (uint8_t)unit_random(&seed, 256);
        assert_true(python_lines_find(8 + turn % 7, bytes, size_bytes, (int32_t)seed,
                                      (int64_t)unit_random(&seed, 300) - 2) <= INT32_MAX);
        for (size_t i = 0; i < size_bytes; i++)
            bytes[i] = (uint8_t)letters[i < 7 ? i : bytes[i] % sizeof letters];
        if (python_command_script((const char *)bytes, size_bytes, name, sizeof name))
            assert_true(name[0]);
        free(bytes);
    }
}

/* More than the table holds, with a hole in it. */
TEST(a_round_has_what_the_memory_held_when_it_began)
{
    const size_t page_bytes = (size_t)getpagesize(), size_bytes = 8 << 20, hole = 3 * page_bytes;
    unsigned char *bytes =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char got[3000];
    struct python_memory *memory = python_memory_open(getpid());
    uint64_t seed = 16;
    if (!python_memory_peek(getpid(), (uintptr_t)bytes, got, 1)) {
        python_memory_close(memory);
        skip();
    }
    for (unsigned round = 0; round < 8; round++) {
        bool has_hole = round % 2;
        mprotect(bytes + hole, page_bytes, PROT_READ | PROT_WRITE);
        for (size_t i = 0; i < size_bytes; i += 61)
            bytes[i] = (unsigned char)(i + round);
        mprotect(bytes + hole, page_bytes, has_hole ? PROT_NONE : PROT_READ);
        python_memory_begin(memory);
        for (unsigned turn = 0; turn < (round == 2 ? 4000 : 300); turn++) {
            size_t length = 1 + unit_random(&seed, sizeof got);
            size_t at =
                unit_random(&seed, (uint32_t)((turn % 2 ? size_bytes : 2 * hole) - sizeof got));
            bool readable = !has_hole || at + length <= hole || at >= hole + page_bytes;
            assert_int_equal(python_memory_read(memory, (uintptr_t)bytes + at, got, length),
                             readable);
            if (readable)
                assert_int_equal(memcmp(got, bytes + at, length), 0);
        }
    }
    python_memory_close(memory);
    munmap(bytes, size_bytes);
}

TEST(reading_again_renews_what_was_read_since_the_mark)
{
    static volatile uint64_t words[1024] = {[0] = 1, [1000] = 1};
    struct python_memory *memory = python_memory_open(getpid());
    if (python_memory_word(memory, (uintptr_t)&words[0]) != 1) {
        python_memory_close(memory);
        skip();
    }
    python_memory_mark(memory);
    python_memory_word(memory, (uintptr_t)&words[1000]);
    words[0] = words[1000] = 2;
    assert_int_equal(python_memory_word(memory, (uintptr_t)&words[1000]), 1);
    python_memory_again(memory);
    assert_int_equal(python_memory_word(memory, (uintptr_t)&words[1000]), 2);
    assert_int_equal(python_memory_word(memory, (uintptr_t)&words[0]), 1);

    python_memory_mark(memory);
    python_memory_word(memory, (uintptr_t)&words[1000]);
    words[1000] = 3;
    python_memory_twice(memory);
    assert_int_equal(python_memory_word(memory, (uintptr_t)&words[1000]), 3);
    assert_false(python_memory_changed(memory, (uintptr_t)&words[1000], 3));
    assert_true(python_memory_changed(memory, (uintptr_t)&words[1000], 4));
    assert_false(python_memory_is_mixed(memory));
    python_memory_word(memory, (uintptr_t)&words[0]);
    assert_true(python_memory_is_mixed(memory));
    python_memory_close(memory);
}

TEST(a_late_sample_starts_after_native_ones_that_are_already_in_the_file)
{
    struct trace *trace = trace_open();
    uint32_t process = trace_add_process(trace, 7);
    uint32_t lane = trace_lane(trace, LANE_STACKS, trace_thread(trace, process, 8));
    uint32_t label = trace_add_label(trace, &(struct label){.kind = SLICE_STACK});
    assert_true(trace_add_slice(trace, lane, (struct slice){0, 15 * MS_NS, label, 0}));
    trace->lanes.items[lane].pending.count = 0;
    struct python_runs *runs = python_runs_open(trace, 0);
    struct python_batch batch = {0};
    uint32_t name = python_batch_add_text(&batch, "probe");
    assert_true(ARRAY_PUSH(batch.ticks, (struct batch_tick){10 * MS_NS, 10 * MS_NS, 0, false, 1}));
    assert_true(ARRAY_PUSH(batch.changes, (struct batch_change){8, 0, 1, false}));
    assert_true(ARRAY_PUSH(batch.frames, (struct batch_frame){name, name, 1}));
    python_runs_take(runs, process, &batch);
    python_runs_close(runs, process);
    assert_int_equal(trace->lanes.items[lane].pending.count, 1);
    assert_int_equal(trace->lanes.items[lane].pending.items[0].start_ns, 15 * MS_NS);
    python_batch_release(&batch);
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_line_gives_its_script_or_module),
        cmocka_unit_test(any_bytes_are_a_safe_line_table_or_command),
        cmocka_unit_test(a_round_has_what_the_memory_held_when_it_began),
        cmocka_unit_test(reading_again_renews_what_was_read_since_the_mark),
        cmocka_unit_test(a_late_sample_starts_after_native_ones_that_are_already_in_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
