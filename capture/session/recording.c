/* Coverage moves only with a batch that has been decoded, so the trace never claims time whose
 * records are still on their way. */
#include "capture/session/recording.h"

#include <stdlib.h>
#include <string.h>

#include "capture/agent/cupti/abi.h"
#include "capture/decode/decode.h"
#include "capture/decode/decode_buffers.h"
#include "capture/decode/decode_ranges.h"
#include "capture/platform/libcupti.h"
#include "capture/python/python_runtime.h"
#include "model/base/clock.h"

enum {
    FEW_CALLS = 20
};

struct recording {
    const struct session_state *shared;
    struct connection *connection;
    int32_t pid;
    int64_t quiet_ns;
    struct decoder *decoder;
    struct connection_batch last; /* without its records */
    uint64_t malformed;
    bool answered, lending, python_answered, python_refused;
    char cupti_path[1024];
    const char *refusal_id;
    struct error refusal;
};

struct recording *recording_open(const struct session_state *shared, struct connection *connection,
                                 int32_t pid, int64_t quiet_ns)
{
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording || !drain_add(shared->drain, connection)) {
        free(recording);
        return NULL;
    }
    recording->shared = shared;
    recording->connection = connection;
    recording->pid = pid;
    recording->quiet_ns = quiet_ns;
    return recording;
}

void recording_renumber(struct recording *recording, const struct renumbering *renumbering)
{
    if (recording->decoder)
        decode_renumber(recording->decoder, renumbering);
}

void recording_close(struct recording *recording)
{
    decode_close(recording->decoder);
    free(recording);
}

static void provide_cupti(struct recording *recording)
{
    const struct wire_status *status = connection_status(recording->connection);
    if (status->cupti == WIRE_CUPTI_BORROWING && recording->lending) {
        recording->lending = false;
        recording->refusal_id = "no-cupti";
        bool lent =
            connection_lend(recording->connection, recording->cupti_path, &recording->refusal);
        connection_answer(recording->connection, lent ? WIRE_ANSWER_LENT : WIRE_ANSWER_REFUSED, "");
    }
    if (status->cupti != WIRE_CUPTI_WANTED || recording->answered)
        return;
    recording->answered = true;
    enum libcupti_choice choice =
        libcupti_choose(recording->pid, status->driver_version, recording->shared->options->cupti,
                        recording->cupti_path, sizeof recording->cupti_path, &recording->refusal);
    recording->lending = choice == LIBCUPTI_LENT;
    recording->refusal_id = choice == LIBCUPTI_FORBIDDEN ? "needs-root" : "no-cupti";
    if (choice == LIBCUPTI_MISSING || choice == LIBCUPTI_FORBIDDEN)
        connection_answer(recording->connection, WIRE_ANSWER_REFUSED, "");
    else if (recording->lending)
        connection_answer(recording->connection, WIRE_ANSWER_LEND, "");
    else
        connection_answer(recording->connection, WIRE_ANSWER_PATH, recording->cupti_path);
}

static void provide_python(struct recording *recording)
{
    if (recording->python_answered ||
        !(connection_status(recording->connection)->flags & WIRE_FLAG_PYTHON))
        return;
    struct python_runtime runtime;
    recording->python_answered = true;
    recording->python_refused = python_runtime_find(recording->pid, &runtime) != PYTHON_FOUND;
    if (!recording->python_refused)
        connection_give_python(recording->connection, &runtime.version.layout);
}

static void note_cupti(const struct recording *recording, const struct connection_batch *batch)
{
    struct trace *trace = recording->shared->trace;
    const struct wire_status *status = connection_status(recording->connection);
    uint32_t process = recording->decoder->process;
    char problem[sizeof status->problem + 1] = "";
    memcpy(problem, status->problem, sizeof status->problem);
    if (batch->cupti == WIRE_CUPTI_REFUSED && recording->refusal_id)
        trace_add_note(trace, NOTE_INCOMPLETE, recording->refusal_id, process, "%s",
                       recording->refusal.text);
    else if (batch->cupti == WIRE_CUPTI_CONFLICT)
        trace_add_note(trace, NOTE_INCOMPLETE, "cupti-conflict", process,
                       "process %d has another profiler, such as torch.profiler or nsys (%s), and "
                       "CUPTI serves one at a time: %s. Run it without the other profiler",
                       recording->pid, problem,
                       batch->gpu_from_ns ? "dstop gave way" : "it has no GPU lanes");
    else if (batch->cupti == WIRE_CUPTI_EARLIER_GRAPH)
        trace_add_note(trace, NOTE_INCOMPLETE, "cupti-old-graph", process,
                       "GPU tracing of process %d stopped at its first CUDA graph, because before "
                       "12.0 Update 1 CUPTI cannot see a graph that was made before the attach, "
                       "and hangs on it. Start the program with: dstop record -- COMMAND",
                       recording->pid);
    else if (batch->cupti == WIRE_CUPTI_LEAKING)
        trace_add_note(trace, NOTE_INCOMPLETE, "cupti-leaks", process,
                       "GPU tracing of process %d has stopped, because the process was growing "
                       "with each kernel, as CUPTI makes it do once it has lost track of one. "
                       "Restart the process to trace it again",
                       recording->pid);
    else if (batch->cupti == WIRE_CUPTI_FAILED && status->cupti_error == 0)
        trace_add_note(
            trace, NOTE_INCOMPLETE, "no-cupti", process,
            "process %d has no GPU lanes: libcupti did not load (%s). Name one that fits "
            "with --cupti FILE",
            recording->pid, problem);
    else if (batch->cupti == WIRE_CUPTI_FAILED)
        trace_add_note(
            trace, NOTE_INCOMPLETE, "cupti-failed", process,
            "process %d has no GPU lanes: %s gave CUPTI error %d%s. Run: dstop doctor -p %d",
            recording->pid, problem, status->cupti_error,
            status->cupti_error == ABI_ERROR_PRIVILEGES
                ? ", which means that the process itself must run as root"
                : "",
            recording->pid);
    else if (batch->cupti == WIRE_CUPTI_ON)
        trace_add_note(trace, NOTE_INFO, "cupti", process, "CUPTI version %d%s%s",
                       status->cupti_version, status->lend_fd > 0 ? ", lent by the host" : "",
                       batch->flags & WIRE_FLAG_BLIND_TO_GRAPHS
                           ? ". It cannot see CUDA graphs that were made before the attach"
                           : "");
}

static void note_flags(const struct recording *recording, const struct connection_batch *batch)
{
    struct trace *trace = recording->shared->trace;
    uint32_t process = recording->decoder->process, flags = batch->flags;
    trace->processes.items[process].flags |=
        (flags & WIRE_FLAG_MPS ? PROCESS_MPS : 0U) |
        (flags & WIRE_FLAG_LAUNCH_BLOCKING ? PROCESS_LAUNCH_BLOCKING : 0U);
    if (flags & WIRE_FLAG_NVTX_TAKEN)
        trace_add_note(trace, NOTE_INCOMPLETE, "nvtx-conflict", process,
                       "another tool, such as nsys, receives the NVTX ranges of process %d. Run it "
                       "without that tool",
                       recording->pid);
    if (flags & WIRE_FLAG_TENSORRT_SILENT)
        trace_add_note(
            trace, NOTE_WARNING, "tensorrt-nvtx", process,
            "start process %d with dstop run to see the ranges of TensorRT, which makes "
            "none if no tool was there at first. Without them, small engines that share a "
            "stream may be taken for one model: dstop run -- COMMAND",
            recording->pid);
    if (flags & WIRE_FLAG_NO_COPIES)
        trace_add_note(trace, NOTE_WARNING, "copies-off", process,
                       "the copies of process %d are not recorded, because CUPTI before 11.5 can "
                       "crash on one from device to device. To take that risk, add --copies",
                       recording->pid);
    if (recording->shared->options->whole_graphs && flags & WIRE_FLAG_GRAPHS &&
        !(flags & (WIRE_FLAG_WHOLE_GRAPHS | WIRE_FLAG_BLIND_TO_GRAPHS)))
        trace_add_note(trace, NOTE_INFO, "graph-nodes", process,
                       "the CUDA graphs of process %d are traced node by node, which slows short "
                       "kernels. Timing them whole needs CUPTI 13.0 Update 1 to 13.2, and a window "
                       "from the program's start: dstop record --light -- COMMAND",
                       recording->pid);
    if (flags & WIRE_FLAG_STILL_TRACING)
        trace_add_note(trace, NOTE_WARNING, "cupti-still-on", process,
                       "CUPTI is still on in process %d, because switching it off during a long "
                       "CUDA call can hang the process. Record once more to switch it off",
                       recording->pid);
    if (flags & WIRE_FLAG_CUPTI_STAYS)
        trace_add_note(trace, NOTE_WARNING, "cupti-stays", process,
                       "CUPTI stays in process %d after recording, because %s. Each launch stays "
                       "slower, by a microsecond or more, until it restarts",
                       recording->pid,
                       flags & WIRE_FLAG_GRAPHS ? "removing it breaks CUDA graphs"
                       : recording->shared->options->keep_cupti
                           ? "of --keep-cupti, which a Jetson always gets"
                       : flags & WIRE_FLAG_THREADS
                           ? "removing it can crash a process in which several threads use CUDA"
                           : "it cannot be removed safely here");
}

static void note_abilities(const struct recording *recording, uint32_t sources)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (session_state_wire_sources(recording->shared->options->sources & ~sources &
                                       1U << source))
            trace_add_note(recording->shared->trace, NOTE_INCOMPLETE, "other-agent",
                           recording->decoder->process,
                           "process %d holds the agent of an earlier dstop, which cannot record "
                           "%s. Restart the process to get them",
                           recording->pid, source_descriptors[source].name);
}

/* The sources that the agent gives, as bits by enum source. */
static uint32_t able_sources(const struct recording *recording)
{
    uint32_t sources = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        sources |=
            session_state_wire_sources(1U << source) & connection_abilities(recording->connection)
                ? 1U << source
                : 0;
    return sources;
}

static void lose(struct recording *recording, uint32_t sources, struct span span, uint64_t count)
{
    session_state_lose(recording->shared, recording->decoder->process, sources, span, count);
}

static void cover(struct recording *recording, uint32_t sources, struct span span)
{
    session_state_cover(recording->shared, recording->decoder->process,
                        sources & able_sources(recording), span);
}

/* Since when a source whose hooks went in at `hooked_ns` has missed nothing. */
static int64_t whole_from_ns(const struct recording *recording, uint32_t flags, int64_t hooked_ns)
{
    return flags & WIRE_FLAG_FROM_BIRTH     ? recording->shared->zero_ns
           : flags & WIRE_FLAG_FROM_REQUEST ? min_ns(recording->quiet_ns, hooked_ns)
                                            : hooked_ns;
}

static void cover_host(struct recording *recording, const struct connection_batch *batch,
                       bool first)
{
    int64_t until_ns = batch->until_ns ? batch->until_ns : batch->read_ns;
    int64_t ranges_ns = whole_from_ns(recording, batch->flags, batch->ranges_from_ns);
    int64_t elements_ns = whole_from_ns(recording, batch->flags, batch->elements_from_ns);
    if (batch->ranges_from_ns && !(batch->flags & WIRE_FLAG_NVTX_TAKEN))
        cover(recording, 1 << SOURCE_RANGES, (struct span){ranges_ns, until_ns});
    if (!batch->elements_from_ns)
        return;
    cover(recording, 1 << SOURCE_ELEMENTS, (struct span){elements_ns, until_ns});
    if (first)
        session_state_note_late(recording->shared, recording->decoder->process, ranges_ns);
}

static void cover_gpu(struct recording *recording, const struct connection_batch *batch,
                      int64_t from_ns)
{
    bool sites = batch->flags & WIRE_FLAG_SITES && !recording->python_refused;
    uint32_t left_out = batch->flags & WIRE_FLAG_NO_COPIES ? 1U << SOURCE_COPIES : 0;
    cover(recording,
          (kinds_sources_with(SOURCE_IS_CUDA) & ~left_out) | (sites ? 1U << SOURCE_SITES : 0),
          (struct span){from_ns, batch->gpu_until_ns});
    struct span *covered =
        recording->shared->trace->processes.items[recording->decoder->process].covered;
    for (enum source source = 0; source < SOURCE_COUNT && !(batch->flags & WIRE_FLAG_GPU_FROM_INIT);
         source++)
        if (source_descriptors[source].traits & SOURCE_IS_GPU_WORK)
            covered[source].from_ns =
                min_ns(max_ns(covered[source].from_ns, recording->decoder->blind_until_ns),
                       covered[source].to_ns);
}

static void take_batch(struct recording *recording, const struct connection_batch *batch)
{
    struct decoder *decoder = recording->decoder;
    struct connection_batch last = recording->last;
    if (batch->flags & WIRE_FLAG_LEASE_LAPSED)
        return;
    recording->last = *batch;
    int64_t zero_ns = recording->shared->zero_ns;
    int64_t from_ns = whole_from_ns(recording, batch->flags, batch->ranges_from_ns);
    int64_t gpu_from_ns = batch->flags & WIRE_FLAG_GPU_FROM_INIT ? zero_ns : batch->gpu_from_ns;
    decoder->now_ns = clock_now_ns() - zero_ns;
    decoder->from_ns =
        (batch->flags & WIRE_FLAG_FROM_BIRTH ? batch->ranges_from_ns : from_ns) - zero_ns;
    decoder->end_ns = recording->shared->end_ns;
    decode_runs(decoder, batch->records.items, batch->records.count);

    cover_host(recording, batch, !last.elements_from_ns);
    if (batch->gpu_from_ns)
        cover_gpu(recording, batch, gpu_from_ns);
    int64_t since_ns = max_ns(last.read_ns, from_ns);
    lose(recording, kinds_sources_with(SOURCE_IS_HOOKED),
         (struct span){since_ns, batch->read_ns + MS_NS}, batch->dropped - last.dropped);
    int64_t gpu_since_ns = max_ns(last.gpu_until_ns, gpu_from_ns);
    lose(recording, kinds_sources_with(SOURCE_IS_CUDA), (struct span){gpu_since_ns, batch->read_ns},
         batch->gpu_dropped - last.gpu_dropped);
    /* A bad record may be GPU work, which arrives long after it ran. */
    if (batch->gpu_from_ns)
        since_ns = min_ns(since_ns, gpu_since_ns);
    lose(recording, kinds_sources_with(SOURCE_IS_HOOKED | SOURCE_IS_CUDA),
         (struct span){since_ns, batch->read_ns}, decoder->malformed - recording->malformed);
    recording->malformed = decoder->malformed;
    if (last.read_ns == 0)
        note_abilities(recording, able_sources(recording));

    uint32_t *flags = &decoder->trace->processes.items[decoder->process].flags;
    if (batch->cupti != WIRE_CUPTI_OFF || !(recording->shared->wire_sources & WIRE_SOURCES_CUPTI))
        *flags &= ~(uint32_t)PROCESS_NO_CUDA;
    if (batch->cupti == WIRE_CUPTI_NO_CUDA)
        *flags |= PROCESS_NO_CUDA;
    if (batch->cupti != last.cupti)
        note_cupti(recording, batch);
    if (batch->flags != last.flags)
        note_flags(recording, batch);
}

static void take_batches(struct recording *recording, uint32_t process, bool last)
{
    const struct session_state *shared = recording->shared;
    if (!recording->decoder && process != NO_ID) {
        recording->decoder =
            decode_open(shared->trace, process,
                        connection_clock_offset_ns(recording->connection) - shared->zero_ns);
        shared->trace->failed |=
            !recording->decoder ||
            (shared->options->sources & kinds_sources_with(SOURCE_HAS_STACKS) &&
             !decode_with_stacks(recording->decoder, connection_sites(recording->connection),
                                 shared->zero_ns));
    }
    if (!recording->decoder && !last)
        return;
    for (struct connection_batch *batch = drain_take(shared->drain, recording->connection, last),
                                 *next;
         batch; batch = next) {
        next = batch->next;
        if (recording->decoder)
            take_batch(recording, batch);
        connection_free_batch(batch);
    }
}

static int64_t known_until_ns(const struct recording *recording)
{
    int64_t until_ns =
        recording->last.until_ns ? recording->last.until_ns : recording->last.read_ns;
    return min_ns(until_ns - recording->shared->zero_ns, recording->shared->end_ns);
}

void recording_poll(struct recording *recording, uint32_t process)
{
    provide_python(recording);
    provide_cupti(recording);
    take_batches(recording, process, false);
    if (!recording->decoder)
        return;
    decode_ranges_show_open(recording->decoder, known_until_ns(recording));
    if (recording->last.elements_from_ns && recording->shared->end_ns == TIME_MAX)
        decode_buffers_survey(recording->decoder, clock_now_ns() - recording->shared->zero_ns);
}

/* The first few of a window can come before the agent is ready. */
static void note_unsited(const struct recording *recording)
{
    const struct decoder *decoder = recording->decoder;
    if (decoder->unsited_calls <= FEW_CALLS + decoder->sited_calls / 10)
        return;
    trace_add_note(
        decoder->trace, NOTE_WARNING, "no-sites", decoder->process,
        "%llu CUDA calls of process %d have no call site, %s",
        (unsigned long long)decoder->unsited_calls, recording->pid,
        recording->python_refused
            ? "because dstop cannot read its Python. Use an ordinary build of CPython "
              "3.8 to 3.14"
            : "because they were made as the window opened, in a coroutine, or from more new "
              "stacks than dstop takes in a second. Its sampled stacks may still show them");
}

void recording_finish(struct recording *recording, uint32_t process)
{
    take_batches(recording, process, true);
    if (!recording->decoder)
        return;
    decode_ranges_cut(recording->decoder, known_until_ns(recording));
    decode_note_missed(recording->decoder, true);
    note_unsited(recording);
    struct trace *trace = recording->shared->trace;
    if (recording->last.unfinished)
        trace_add_note(trace, NOTE_WARNING, "unfinished-work", process,
                       "%llu kernels or copies of process %d had not finished when the window "
                       "closed, so the end of its GPU lanes is unknown",
                       (unsigned long long)recording->last.unfinished, recording->pid);
    if (!recording->last.elements_from_ns &&
        !(recording->last.flags & (WIRE_FLAG_EXITING | WIRE_FLAG_INJECTED)))
        trace_add_note(trace, NOTE_INCOMPLETE, "not-traced", process,
                       "the agent could not put its hooks into process %d, which was stopped or "
                       "loading libraries throughout. Record again, or for longer",
                       recording->pid);
    if (recording->last.cupti == WIRE_CUPTI_WANTED || recording->last.cupti == WIRE_CUPTI_BORROWING)
        trace_add_note(trace, NOTE_INCOMPLETE, "no-cupti", process,
                       "process %d has no GPU lanes: CUPTI had not started when the window closed. "
                       "Record for longer",
                       recording->pid);
}

bool recording_ready(const struct recording *recording)
{
    const struct wire_status *status = connection_status(recording->connection);
    uint32_t cupti = status->cupti;
    bool gpu = recording->shared->wire_sources & connection_abilities(recording->connection) &
               WIRE_SOURCES_CUPTI;
    return status->stage != WIRE_WAITING && status->elements_from_ns &&
           (!gpu || cupti == WIRE_CUPTI_NO_CUDA || cupti >= WIRE_CUPTI_ON);
}

bool recording_exit_time(const struct recording *recording, int64_t *time_ns)
{
    const struct wire_status *status = connection_status(recording->connection);
    int64_t until_ns = status->until_ns;
    if (!(status->flags & WIRE_FLAG_EXITING) || until_ns <= 0 || until_ns > TIME_MAX / 2)
        return false;
    *time_ns = min_ns(*time_ns, until_ns + connection_clock_offset_ns(recording->connection) -
                                    recording->shared->zero_ns);
    return true;
}
