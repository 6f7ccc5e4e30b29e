/* The capture writer against the loader: whole traces, parts of them, and writers that die. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/formats/capture/store.h"
#include "model/formats/load.h"
#include "model/naming/names.h"
#include "model/trace/correlation.h"
#include "model/trace/coverage.h"
#include "tests/support/unit.h"

#define ZERO_NS (INT64_C(987654) * SECOND_NS)
#define ROUND_NS (200 * MS_NS)

static char folder[] = "/tmp/dstop-store-XXXXXX", path[64];
static struct error error;
static long writes_left = -1;

/* Stands in for the C library's, to kill the writer just before a chosen write. */
ssize_t pwrite(int fd, const void *bytes, size_t size_bytes, off_t offset)
{
    if (writes_left >= 0 && writes_left-- == 0)
        raise(SIGKILL);
    return syscall(SYS_pwrite64, fd, bytes, size_bytes, offset);
}

static void add(struct trace *trace, enum lane_kind kind, uint32_t owner, struct label label,
                struct slice slice)
{
    slice.label = trace_add_label(trace, &label);
    assert_true(trace_add_slice(trace, trace_lane(trace, kind, owner), slice));
}

/* Gives every field of every entity a value of its own, and changes the earlier ones. */
static void add_entities(struct trace *trace, uint64_t *seed)
{
    char name[32];
    snprintf(name, sizeof name, "it's \"%u\"\n\xff", unit_random(seed, 1000));
    uint32_t text = trace_add_text(trace, name), n = unit_random(seed, 1000) + 1;
    uint32_t process = trace_add_process(trace, (int32_t)n), gpu = trace_add_gpu(trace, 0);
    uint32_t thread = trace_thread(trace, process, -(int32_t)n);
    uint32_t stream = trace_stream(trace, process, n, UINT32_MAX - n);
    uint32_t meter = trace_add_meter(trace, name);
    trace_stream(trace, process, 0, 0);
    trace->threads.items[thread].name = text;
    trace->gpus.items[gpu] = (struct gpu){(int32_t)gpu, text, 1, n, n + 1, n + 2, n + 3, n + 4};
    trace->streams.items[stream] = (struct stream){
        process, n, UINT32_MAX - n, gpu, n + 5, text, -5, (enum stream_kind)(n % 4), NO_ID};
    trace->meters.items[meter] =
        (struct meter){text, 1, text, (int32_t)n, -7, text, NO_ID, n % 2 ? process + 1 : 0};
    for (uint32_t id = 0; id <= process; id++) {
        struct process *owner = &trace->processes.items[id];
        *owner = (struct process){owner->pid,
                                  1,
                                  text,
                                  1,
                                  n,
                                  {TIME_MIN, trace->window.to_ns},
                                  .sync_lane = owner->sync_lane};
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            owner->covered[source] = (struct span){ZERO_NS - source, trace->window.to_ns + source};
    }
    trace_add_loss(trace, (struct loss){0, NO_ID, 3, {ZERO_NS, ZERO_NS + n}, n});
    trace_add_loss(trace, (struct loss){process, thread, 1, {ZERO_NS, ZERO_NS}, UINT64_C(1) << 33});
    trace_add_note(trace, NOTE_WARNING, "again", NO_ID, "%s", name);
    trace_add_note(trace, NOTE_INFO, "own", process, "%u", n);
}

static uint32_t add_stack(struct trace *trace, uint32_t line, uint32_t depth)
{
    uint32_t link = 0;
    for (uint32_t i = 0; i < depth; i++)
        link = trace_add_frame(trace, (struct stack_frame){link, 1, 2, line + i, i % 2});
    return link;
}

static uint32_t add_arguments(struct trace *trace, uint32_t round, uint32_t count)
{
    uint32_t link = 0;
    for (uint32_t i = 0; i < count; i++)
        link = trace_add_argument(
            trace,
            (struct argument){.number = INT64_MIN + round, .key = 3, .text = i, .next = link});
    return link;
}

/* What a recorder gathers between two appends. Each kernel runs up to 3 s after its launch. */
static void add_round(struct trace *trace, uint64_t *seed, uint32_t round, uint32_t launches)
{
    int64_t from_ns = ZERO_NS + round * ROUND_NS;
    trace->zero_ns = ZERO_NS;
    trace->zero_unix_ns = INT64_C(1790000000) * SECOND_NS;
    trace->window = (struct span){ZERO_NS, from_ns + ROUND_NS};
    add_entities(trace, seed);
    for (uint32_t i = 0; i < launches; i++) {
        uint32_t id = round * launches + i + 1, n = unit_random(seed, 4);
        int64_t at_ns = from_ns + i * (ROUND_NS / launches), ran_ns = at_ns + 3 * SECOND_NS;
        struct label range = {.kind = SLICE_RANGE, .domain = 1, .category = 2};
        char name[32];
        snprintf(name, sizeof name, "frame %u", id);
        uint32_t arg = names_set(trace, &range, name);
        add(trace, LANE_RANGES, 0, range, (struct slice){at_ns, at_ns + 900, 0, arg});
        add(trace, LANE_CALLS, 0, (struct label){.kind = SLICE_CALL},
            (struct slice){at_ns + 10, at_ns + 500, 0, id});
        add(trace, LANE_STREAM, 0,
            (struct label){.size_bytes = UINT64_C(1) << 40,
                           .name = 1,
                           .domain = 2,
                           .category = 3,
                           .grid = {n, 5, 6},
                           .block = {7, 8, 9},
                           .registers = 10,
                           .shared_bytes = 11,
                           .stream = 1,
                           .event = 13,
                           .stack = add_stack(trace, round, n),
                           .arguments = add_arguments(trace, round, n),
                           .flags = LABEL_IN_GRAPH,
                           .kind = SLICE_KERNEL,
                           .direction = COPY_PEER,
                           .from_memory = MEMORY_PINNED,
                           .to_memory = MEMORY_MANAGED},
            (struct slice){ran_ns, ran_ns + unit_random(seed, 5000), 0, id});
    }
    add(trace, LANE_SPANS, round, (struct label){.kind = SLICE_SPAN},
        (struct slice){ZERO_NS - 5, from_ns + 77, 0, 0});
    add(trace, LANE_SYNCS, round, (struct label){.kind = SLICE_SYNC_WAIT, .stream = 2, .event = 9},
        (struct slice){from_ns, from_ns, 0, 1});
    add(trace, LANE_METER, round, (struct label){.kind = SLICE_SAMPLE},
        (struct slice){from_ns, from_ns, 0, (uint32_t)-40});
}

static struct trace *build(uint64_t seed, uint32_t rounds, uint32_t launches)
{
    struct trace *trace = trace_open();
    for (uint32_t round = 0; round < rounds; round++)
        add_round(trace, &seed, round, launches);
    assert_true(trace_commit(trace));
    return trace;
}

/* Returns how many appends succeeded, and tells `told_fd` of each. */
static uint32_t record(uint64_t seed, uint32_t rounds, uint32_t launches, int told_fd)
{
    unlink(path);
    struct trace *trace = trace_open();
    struct store *store = store_open(path, false, &error);
    uint32_t round = 0;
    for (; store && round < rounds; round++) {
        add_round(trace, &seed, round, launches);
        if (!store_append(store, trace, &error) || (told_fd >= 0 && write(told_fd, "", 1) != 1))
            break;
    }
    if (store)
        store_finish(store, trace, &error);
    store_close(store);
    trace_close(trace);
    return round;
}

static struct trace *load(struct span span)
{
    struct trace *trace = load_file(path, (struct load_options){.span = span}, &error);
    if (!trace)
        fail_msg("%s", error.text);
    return trace;
}

static bool has_note(const struct trace *trace, const char *id)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (strcmp(trace_text(trace, trace->notes.items[i].id), id) == 0)
            return true;
    return false;
}

static void assert_same_slices(const struct trace *a, const struct trace *b)
{
    assert_int_equal(a->lanes.count, b->lanes.count);
    for (size_t i = 0; i < a->lanes.count; i++) {
        const struct lane *left = &a->lanes.items[i], *right = &b->lanes.items[i];
        assert_true(left->kind == right->kind && left->owner == right->owner);
        assert_int_equal(left->rows.count, right->rows.count);
        for (size_t r = 0; r < left->rows.count; r++) {
            assert_int_equal(row_count(left->rows.items[r]), row_count(right->rows.items[r]));
            for (size_t k = 0; k < row_count(left->rows.items[r]); k++) {
                struct slice one = row_slice(left->rows.items[r], k);
                struct slice other = row_slice(right->rows.items[r], k);
                assert_memory_equal(&one, &other, sizeof one);
            }
        }
    }
}

#define ASSERT_SAME(array, ...)                                                                    \
    assert_int_equal(a->array.count, b->array.count);                                              \
    for (size_t i = 0; i < a->array.count; i++)                                                    \
    assert_memory_equal(&a->array.items[i], &b->array.items[i], __VA_ARGS__)

static void assert_same(const struct trace *a, const struct trace *b)
{
    assert_memory_equal(&a->window, &b->window, sizeof a->window);
    assert_true(a->zero_ns == b->zero_ns && a->zero_unix_ns == b->zero_unix_ns);
    assert_true(a->origin == b->origin && a->loaded_ns == b->loaded_ns);
    ASSERT_SAME(threads, sizeof(struct thread));
    ASSERT_SAME(gpus, sizeof(struct gpu));
    ASSERT_SAME(streams, sizeof(struct stream));
    ASSERT_SAME(meters, sizeof(struct meter));
    ASSERT_SAME(processes, offsetof(struct process, flags) + sizeof(uint32_t));
    ASSERT_SAME(losses, offsetof(struct loss, sources) + sizeof(uint32_t));
    for (size_t i = 0; i < a->processes.count; i++)
        assert_memory_equal(&a->processes.items[i].life, &b->processes.items[i].life,
                            sizeof(struct span) * (1 + SOURCE_COUNT) + sizeof(uint32_t));
    for (size_t i = 0; i < a->losses.count; i++)
        assert_memory_equal(&a->losses.items[i].span, &b->losses.items[i].span,
                            sizeof(struct span) + sizeof(uint64_t));
    assert_int_equal(a->notes.count + has_note(b, "cut-short"), b->notes.count);
    assert_memory_equal(a->notes.items, b->notes.items, a->notes.count * sizeof(struct note));
    for (uint32_t id = 0; id < trace_text_count(a); id++)
        assert_string_equal(trace_text(a, id), trace_text(b, id));
    for (uint32_t id = 0; id < trace_label_count(a); id++)
        assert_memory_equal(trace_label(a, id), trace_label(b, id), sizeof(struct label));
    assert_int_equal(trace_frame_count(a), trace_frame_count(b));
    for (uint32_t link = 1; link <= trace_frame_count(a); link++)
        assert_memory_equal(trace_frame(a, link), trace_frame(b, link), sizeof(struct stack_frame));
    assert_int_equal(trace_argument_count(a), trace_argument_count(b));
    for (uint32_t link = 1; link <= trace_argument_count(a); link++)
        assert_memory_equal(trace_argument(a, link), trace_argument(b, link),
                            sizeof(struct argument));
    assert_same_slices(a, b);
}

/* Returns how many rounds the file holds, having checked that it holds exactly those. */
static uint32_t assert_holds_rounds(uint64_t seed, uint32_t launches, bool whole)
{
    struct trace *loaded = load(SPAN_ALL);
    uint32_t rounds = (uint32_t)loaded->processes.count;
    struct trace *built = build(seed, rounds, launches);
    assert_same(built, loaded);
    assert_int_equal(has_note(loaded, "cut-short"), !whole);
    trace_close(built);
    trace_close(loaded);
    return rounds;
}

TEST(appends_and_saves_read_back_whole)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        uint32_t rounds = (uint32_t)seed % 5 + 1,
                 launches = seed == 1 ? 30000 : (uint32_t)seed * 37;
        assert_int_equal(record(seed, rounds, launches, -1), rounds);
        assert_int_equal(assert_holds_rounds(seed, launches, true), rounds);
        struct trace *trace = build(seed, rounds, launches);
        assert_true(store_save(trace, SPAN_ALL, path, true, &error));
        assert_int_equal(assert_holds_rounds(seed, launches, true), rounds);
        trace_close(trace);
    }
}

static size_t count_touching(const struct trace *trace, enum lane_kind kind, struct span span)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        for (size_t r = 0; lane->kind == kind && r < lane->rows.count; r++)
            count += row_starting_from(lane->rows.items[r], span.to_ns) -
                     row_open_from(lane->rows.items[r], span.from_ns);
    }
    return count;
}

static void assert_same_within(const struct trace *whole, const struct trace *part)
{
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        assert_int_equal(count_touching(part, kind, part->window),
                         count_touching(whole, kind, part->window));
}

TEST(a_part_keeps_its_slices_and_their_launches)
{
    record(3, 30, 100, -1);
    struct trace *whole = build(3, 30, 100);
    uint64_t seed = 3;
    for (int i = 0; i < 10; i++) {
        int64_t from_ns = 3 * SECOND_NS + unit_random(&seed, 2000) * MS_NS;
        struct span span = {from_ns, from_ns + 10 * MS_NS + unit_random(&seed, 500) * MS_NS};
        struct trace *part = load(span);
        assert_int_equal(part->window.from_ns, ZERO_NS + span.from_ns);
        assert_int_equal(part->window.to_ns, ZERO_NS + span.to_ns);
        assert_same_within(whole, part);
        const struct row *row = part->lanes.items[part->streams.items[0].lane].rows.items[0];
        assert_in_range(row_count(row), 1, 260);
        for (size_t k = 0; k < row_count(row); k++) {
            struct placed call = correlation_launch(part, 0, row_slice(row, k), NO_ID), around[4];
            assert_int_not_equal(call.lane, NO_ID);
            struct span during = {call.slice.start_ns, call.slice.end_ns};
            assert_int_equal(correlation_around(part, 0, during, around, 4),
                             correlation_around(whole, 0, during, around, 4));
        }
        trace_close(part);
    }
    trace_close(whole);
}

TEST(a_saved_part_starts_at_zero_and_keeps_open_ranges)
{
    struct trace *whole = build(4, 20, 2000);
    struct span span = {ZERO_NS + 3100 * MS_NS + 3, ZERO_NS + 3700 * MS_NS};
    uint32_t id = trace_lane(whole, LANE_RANGES, 1);
    assert_true(ARRAY_PUSH(whole->lanes.items[id].open, (struct slice){ZERO_NS, span.to_ns, 0, 7}));
    assert_true(store_save(whole, span, path, true, &error));
    struct trace *part = load(SPAN_ALL);
    assert_int_equal(part->zero_ns, span.from_ns);
    assert_int_equal(part->zero_unix_ns - whole->zero_unix_ns, span.from_ns - ZERO_NS);
    struct row *row = part->lanes.items[id].rows.items[0];
    assert_true(trace_label(part, row_slice(row, 0).label)->flags & LABEL_CUT_END);
    row_truncate(row, 0);
    assert_same_within(whole, part);
    assert_in_range(trace_slice_count(part), 18000, 18100);
    trace_close(part);
    trace_close(whole);
}

TEST(a_partial_load_is_whole_up_to_its_mark)
{
    record(5, 20, 10000, -1);
    struct trace *whole = build(5, 20, 10000), *trace = trace_open();
    struct load *loading =
        load_open(path, (struct load_options){.span = {TIME_MIN, TIME_MAX}}, trace, &error);
    int partial = 0;
    for (enum load_state now; (now = load_step(loading, &error)) != LOAD_DONE;) {
        assert_int_not_equal(now, LOAD_FAILED);
        struct span loaded = {TIME_MIN, trace->loaded_ns};
        partial += now == LOAD_PARTIAL;
        for (enum lane_kind kind = 0; now == LOAD_PARTIAL && kind < LANE_KINDS; kind++)
            assert_int_equal(count_touching(trace, kind, loaded),
                             count_touching(whole, kind, loaded));
    }
    assert_true(partial > 0);
    assert_same(whole, trace);
    load_close(loading);
    trace_close(trace);
    trace_close(whole);
}

TEST(a_burst_of_nested_ranges_is_not_laid_again_and_again)
{
    enum {
        DEPTH = 20,
        FRAMES = 10000
    };
    struct trace *whole = trace_open();
    uint32_t thread = trace_thread(whole, trace_add_process(whole, 1), 1);
    whole->window = (struct span){0, 100 * SECOND_NS};
    for (int64_t frame = 0; frame < FRAMES; frame++)
        for (int64_t depth = 0; depth < DEPTH; depth++)
            add(whole, LANE_RANGES, thread, (struct label){0},
                (struct slice){frame * 100 + depth, frame * 100 + 99 - depth, 0, 0});
    assert_true(trace_commit(whole));
    assert_true(store_save(whole, SPAN_ALL, path, true, &error));
    struct trace *trace = load(SPAN_ALL);
    assert_same_slices(whole, trace);
    assert_in_range(trace->moved, 0, 2 * DEPTH * FRAMES);
    trace_close(trace);
    trace_close(whole);
}

TEST(past_the_budget_a_stack_is_dropped_and_never_cut)
{
    struct trace *trace = trace_open();
    uint32_t known = add_stack(trace, 1, 3), inner = add_stack(trace, 3, 1);
    trace->name_budget_bytes = 1;
    assert_int_equal(add_stack(trace, 1, 3), known);
    /* Its second frame is like the one that stands alone in `inner`. */
    struct label label = {.kind = SLICE_CALL, .stack = add_stack(trace, 2, 2)};
    assert_int_not_equal(label.stack, inner);
    assert_int_equal(trace_label(trace, trace_add_label(trace, &label))->stack, 0);
    assert_int_equal(trace_frame_count(trace), 4);
    assert_false(trace->failed);
    trace_close(trace);
}

TEST(a_kill_before_any_write_keeps_every_append)
{
    enum {
        ROUNDS = 4,
        LAUNCHES = 150
    };
    int opened = 0;
    for (long writes = 0;; writes++) {
        int told[2], status;
        assert_int_equal(pipe(told), 0);
        pid_t child = fork();
        if (child == 0) {
            writes_left = writes;
            _exit(record(6, ROUNDS, LAUNCHES, told[1]) != ROUNDS);
        }
        close(told[1]);
        assert_int_equal(waitpid(child, &status, 0), child);
        char marks[ROUNDS];
        ssize_t appends = read(told[0], marks, sizeof marks);
        close(told[0]);
        if (status == 0)
            break;
        assert_int_equal(WTERMSIG(status), SIGKILL);
        if (appends == 0)
            continue;
        struct trace *trace = load(SPAN_ALL);
        bool whole = appends == ROUNDS && !has_note(trace, "cut-short");
        assert_in_range(assert_holds_rounds(6, LAUNCHES, whole), appends, appends + 1);
        trace_close(trace);
        opened++;
    }
    assert_true(opened > 30);
}

TEST(a_file_that_cannot_grow_keeps_every_append)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t bytes = 10000; bytes < 400000; bytes += 9001) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max});
        uint32_t appends = record(7, 50, 200, -1);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_non_null(strstr(error.text, "File too large"));
        if (appends == 0)
            assert_int_equal(access(path, F_OK), -1);
        else
            assert_int_equal(assert_holds_rounds(7, 200, false), appends);
    }
}

TEST(an_existing_file_is_lost_only_at_the_first_append)
{
    record(8, 2, 10, -1);
    assert_int_equal(chmod(path, 0644), 0);
    assert_null(store_open(path, false, &error));
    assert_non_null(strstr(error.text, "-f"));
    store_close(store_open(path, true, &error));
    struct store *store = store_open(path, true, &error);
    assert_int_equal(assert_holds_rounds(8, 10, true), 2);
    struct trace *trace = trace_open();
    assert_true(store_append(store, trace, &error));
    assert_int_equal(assert_holds_rounds(8, 10, false), 0);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    store_close(store);
    trace_close(trace);
    unlink(path);
    store_close(store_open(path, false, &error));
    assert_int_equal(access(path, F_OK), -1);
}

TEST(damaged_slices_are_counted_as_lost)
{
    record(9, 10, 3000, -1);
    struct trace *whole = build(9, 10, 3000);
    static const char zeros[3 * 4096];
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, zeros, sizeof zeros, 300 * 4096), sizeof zeros);
    close(fd);
    struct trace *trace = load(SPAN_ALL);
    uint64_t lost = coverage_lost(trace, SPAN_ALL) - coverage_lost(whole, SPAN_ALL);
    assert_in_range(lost, 300, 9003);
    assert_int_equal(trace_slice_count(trace) + lost, trace_slice_count(whole));
    assert_true(has_note(trace, "damaged"));
    trace_close(trace);
    trace_close(whole);
}

int main(void)
{
    if (!mkdtemp(folder))
        return 1;
    snprintf(path, sizeof path, "%s/capture.db", folder);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(appends_and_saves_read_back_whole),
        cmocka_unit_test(a_part_keeps_its_slices_and_their_launches),
        cmocka_unit_test(a_saved_part_starts_at_zero_and_keeps_open_ranges),
        cmocka_unit_test(a_partial_load_is_whole_up_to_its_mark),
        cmocka_unit_test(a_burst_of_nested_ranges_is_not_laid_again_and_again),
        cmocka_unit_test(past_the_budget_a_stack_is_dropped_and_never_cut),
        cmocka_unit_test(a_kill_before_any_write_keeps_every_append),
        cmocka_unit_test(a_file_that_cannot_grow_keeps_every_append),
        cmocka_unit_test(an_existing_file_is_lost_only_at_the_first_append),
        cmocka_unit_test(damaged_slices_are_counted_as_lost),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    /* A draft that was left behind makes this fail. */
    return failed || rmdir(folder) != 0;
}
