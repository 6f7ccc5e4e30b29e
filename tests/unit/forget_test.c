/* Whatever is forgotten, each slice that stays still belongs to the same thread or stream. */
#include "model/trace/forget.h"
#include "tests/support/unit.h"

enum {
    STEPS = 600,
    HISTORY = 40,
    LIVING = 4,
    LASTING_TID = 1,
    TIDS = 1000
};

static bool lives(int32_t pid, int32_t tid)
{
    (void)pid;
    return tid == LASTING_TID;
}

/* A slice's arg says whose it is. */
static uint32_t signature(const struct trace *trace, uint32_t process, uint32_t number)
{
    return (uint32_t)trace->processes.items[process].pid * TIDS + number;
}

static void add_work(struct trace *trace, uint32_t process, uint32_t step, uint64_t *seed)
{
    uint32_t tid = 2 + step / 3, number = unit_random(seed, 3);
    uint32_t thread = trace_thread(trace, process, (int32_t)tid);
    uint32_t stream = trace_stream(trace, process, 1, number);
    uint32_t plain = trace_add_label(trace, &(struct label){.kind = SLICE_RANGE});
    uint32_t wait =
        trace_add_label(trace, &(struct label){.kind = SLICE_SYNC_STREAM, .stream = stream + 1});
    trace_add_slice(trace, trace_lane(trace, (enum lane_kind)unit_random(seed, 2), thread),
                    (struct slice){step, step + 1, plain, signature(trace, process, tid)});
    trace_add_slice(trace, trace_lane(trace, LANE_STREAM, stream),
                    (struct slice){step, step + 1, plain, signature(trace, process, number)});
    trace_add_slice(trace, trace_lane(trace, LANE_SYNCS, process),
                    (struct slice){step, step + 1, wait, signature(trace, process, number)});
}

static uint32_t owner_signature(struct trace *trace, uint32_t id, struct slice slice)
{
    const struct lane *lane = &trace->lanes.items[id];
    assert_int_equal(trace_lane(trace, lane->kind, lane->owner), id);
    if (lane->kind == LANE_METER) {
        uint32_t process = trace->meters.items[lane->owner].process;
        return process ? signature(trace, process - 1, 0) : 0;
    }
    if (lane_descriptors[lane->kind].owner == OWNER_THREAD) {
        struct thread thread = trace->threads.items[lane->owner];
        assert_int_equal(trace_thread(trace, lane->process, thread.tid), lane->owner);
        return signature(trace, thread.process, (uint32_t)thread.tid);
    }
    uint32_t index =
        lane->kind == LANE_STREAM ? lane->owner : trace_label(trace, slice.label)->stream - 1;
    assert_in_range(index, 0, trace->streams.count - 1);
    struct stream stream = trace->streams.items[index];
    assert_int_equal(trace_stream(trace, lane->process, 1, stream.number), index);
    return signature(trace, stream.process, stream.number);
}

static void check_owners(struct trace *trace)
{
    for (uint32_t id = 0; id < trace->lanes.count; id++)
        for (size_t depth = 0; depth < trace->lanes.items[id].rows.count; depth++) {
            const struct row *row = trace->lanes.items[id].rows.items[depth];
            for (size_t i = 0; i < row_count(row); i++)
                assert_int_equal(owner_signature(trace, id, row_slice(row, i)),
                                 row_slice(row, i).arg);
        }
}

static void check_chains(const struct trace *trace)
{
    size_t chained = 0;
    for (uint32_t process = 0; process < trace->processes.count; process++)
        for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
            for (uint32_t id = trace_first_lane(trace, process, kind); id != NO_ID;
                 id = trace->lanes.items[id].next, chained++)
                assert_true(trace->lanes.items[id].process == process &&
                            trace->lanes.items[id].kind == kind);
    assert_int_equal(chained + trace->meters.count, trace->lanes.count);
    chained = 0;
    for (uint32_t process = 0; process < trace->processes.count; process++)
        for (uint32_t id = trace_first_thread(trace, process); id != NO_ID;
             id = trace->threads.items[id].next, chained++)
            assert_int_equal(trace->threads.items[id].process, process);
    assert_int_equal(chained, trace->threads.count);
}

/* Its one sample outlasts every trim. */
static void add_meter(struct trace *trace, uint32_t process)
{
    uint32_t meter = trace_add_meter(trace, "memory");
    uint32_t label = trace_add_label(trace, &(struct label){.kind = SLICE_SAMPLE});
    trace->meters.items[meter].process = process + 1;
    trace_add_slice(
        trace, trace_lane(trace, LANE_METER, meter),
        (struct slice){0, STEPS, label, process == NO_ID ? 0 : signature(trace, process, 0)});
}

static uint32_t add_process(struct trace *trace, int32_t pid)
{
    uint32_t process = trace_add_process(trace, pid);
    trace_thread(trace, process, LASTING_TID);
    trace_add_note(trace, NOTE_INCOMPLETE, "a-note", process, "of %d", pid);
    add_meter(trace, process);
    return process;
}

TEST(what_stays_keeps_its_owner_and_the_rest_does_not_pile_up)
{
    for (uint64_t round = 1; round <= 20; round++) {
        uint64_t seed = round;
        struct trace *trace = trace_open();
        uint32_t living[LIVING];
        int32_t pid = 0;
        add_meter(trace, NO_ID);
        for (size_t i = 0; i < LIVING; i++)
            living[i] = add_process(trace, ++pid);
        for (uint32_t step = 0; step < STEPS; step++) {
            uint32_t *process = &living[unit_random(&seed, LIVING)];
            add_work(trace, *process, step, &seed);
            if (unit_random(&seed, 4) == 0) {
                trace->processes.items[*process].life.to_ns = step + 1;
                *process = add_process(trace, ++pid);
            }
            trace->window.to_ns = step + 1;
            if (step < HISTORY || unit_random(&seed, 10) > 0)
                continue;
            assert_true(trace_commit(trace));
            trace_trim(trace, step - HISTORY);
            size_t slices = trace_slice_count(trace) - trace->meters.count, lasting = 0, alive = 0;
            struct renumbering renumbering;
            bool forgot = forget_ended(trace, lives, &renumbering);
            for (size_t i = 0; forgot && i < LIVING; i++)
                living[i] = forget_index(&renumbering.processes, living[i]);
            forget_release(&renumbering);
            assert_int_equal(trace_slice_count(trace) - trace->meters.count, slices);
            assert_int_equal(trace->meters.count, trace->processes.count + 1);
            check_owners(trace);
            check_chains(trace);
            for (size_t i = 0; i < trace->threads.count; i++)
                lasting += trace->threads.items[i].tid == LASTING_TID;
            for (size_t i = 0; i < trace->processes.count; i++)
                alive += trace->processes.items[i].life.to_ns == TIME_MAX;
            assert_int_equal(alive, LIVING);
            assert_int_equal(lasting, LIVING);
            assert_in_range(trace->processes.count, LIVING, LIVING + HISTORY + 2);
            assert_in_range(trace->threads.count, LIVING, LIVING + HISTORY + 2);
            assert_in_range(trace->notes.count, trace->processes.count, trace->processes.count + 1);
        }
        assert_false(trace->failed);
        trace_close(trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_stays_keeps_its_owner_and_the_rest_does_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
