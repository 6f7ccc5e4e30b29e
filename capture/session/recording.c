/* Coverage moves only with a batch that has been decoded, so the trace never claims time whose
 * records are still on their way. */
#include "capture/session/recording.h"

#include <stdlib.h>
#include <string.h>

#include "capture/agent/cupti/abi.h"
#include "model/base/clock.h"
#include "capture/decode/decode.h"
#include "capture/platform/libcupti.h"
#include "capture/decode/decode_ranges.h"
#include "model/trace/coverage.h"

struct intake {
    const struct setting *setting;
    struct link *link;
    int32_t pid;
    int64_t quiet_ns;
    struct decode *decode;
    struct link_batch last; /* without its records */
    uint64_t lost, malformed;
    bool answered, lending;
    char cupti_path[1024];
    const char *refusal_id;
    struct error refusal;
};

struct intake *intake_open(const struct setting *setting, struct link *link, int32_t pid,
                           int64_t quiet_ns)
{
    struct intake *intake = calloc(1, sizeof *intake);
    if (!intake || !drain_add(setting->drain, link)) {
        free(intake);
        return NULL;
    }
    intake->setting = setting;
    intake->link = link;
    intake->pid = pid;
    intake->quiet_ns = quiet_ns;
    return intake;
}

void intake_renumber(struct intake *intake, const struct renumbering *renumbering)
{
    if (intake->decode)
        decode_renumber(intake->decode, renumbering);
}

void intake_close(struct intake *intake)
{
    decode_close(intake->decode);
    free(intake);
}

static void provide_cupti(struct intake *intake)
{
    const struct wire_status *status = link_status(intake->link);
    if (status->cupti == WIRE_CUPTI_BORROWING && intake->lending) {
        intake->lending = false;
        intake->refusal_id = "no-cupti";
        bool lent = link_lend(intake->link, intake->cupti_path, &intake->refusal);
        link_answer(intake->link, lent ? WIRE_ANSWER_LENT : WIRE_ANSWER_REFUSED, "");
    }
    if (status->cupti != WIRE_CUPTI_WANTED || intake->answered)
        return;
    intake->answered = true;
    enum libcupti_choice choice =
        libcupti_choose(intake->pid, status->driver_version, intake->setting->options->cupti,
                        intake->cupti_path, sizeof intake->cupti_path, &intake->refusal);
    intake->lending = choice == LIBCUPTI_LENT;
    intake->refusal_id = choice == LIBCUPTI_FORBIDDEN ? "needs-root" : "no-cupti";
    if (choice == LIBCUPTI_MISSING || choice == LIBCUPTI_FORBIDDEN)
        link_answer(intake->link, WIRE_ANSWER_REFUSED, "");
    else if (intake->lending)
        link_answer(intake->link, WIRE_ANSWER_LEND, "");
    else
        link_answer(intake->link, WIRE_ANSWER_PATH, intake->cupti_path);
}

static void note_cupti(const struct intake *intake, const struct link_batch *batch)
{
    struct trace *trace = intake->setting->trace;
    const struct wire_status *status = link_status(intake->link);
    uint32_t process = intake->decode->process;
    char problem[sizeof status->problem + 1] = "";
    memcpy(problem, status->problem, sizeof status->problem);
    if (batch->cupti == WIRE_CUPTI_REFUSED && intake->refusal_id)
        trace_add_note(trace, NOTE_INCOMPLETE, intake->refusal_id, process, "%s",
                       intake->refusal.text);
    else if (batch->cupti == WIRE_CUPTI_CONFLICT)
        trace_add_note(trace, NOTE_INCOMPLETE, "cupti-conflict", process,
                       "process %d has another profiler, such as torch.profiler or nsys (%s), and "
                       "CUPTI serves one at a time: %s. Run it without the other profiler",
                       intake->pid, problem,
                       batch->gpu_from_ns ? "dstop gave way" : "it has no GPU lanes");
    else if (batch->cupti == WIRE_CUPTI_EARLIER_GRAPH)
        trace_add_note(trace, NOTE_INCOMPLETE, "cupti-old-graph", process,
                       "GPU tracing of process %d stopped at its first CUDA graph, because CUPTI "
                       "11 hangs on one that was made before the attach. Start the program with: "
                       "dstop record -- COMMAND",
                       intake->pid);
    else if (batch->cupti == WIRE_CUPTI_FAILED && status->cupti_error == 0)
        trace_add_note(
            trace, NOTE_INCOMPLETE, "no-cupti", process,
            "process %d has no GPU lanes: libcupti did not load (%s). Name one that fits "
            "with --cupti FILE",
            intake->pid, problem);
    else if (batch->cupti == WIRE_CUPTI_FAILED)
        trace_add_note(
            trace, NOTE_INCOMPLETE, "cupti-failed", process,
            "process %d has no GPU lanes: %s gave CUPTI error %d%s. Run: dstop doctor -p %d",
            intake->pid, problem, status->cupti_error,
            status->cupti_error == ABI_ERROR_PRIVILEGES
                ? ", which means that the process itself must run as root"
                : "",
            intake->pid);
    else if (batch->cupti == WIRE_CUPTI_ON)
        trace_add_note(trace, NOTE_INFO, "cupti", process, "CUPTI version %d%s",
                       status->cupti_version, status->lend_fd > 0 ? ", lent by the host" : "");
}

static void note_flags(const struct intake *intake, const struct link_batch *batch)
{
    struct trace *trace = intake->setting->trace;
    uint32_t process = intake->decode->process, flags = batch->flags;
    trace->processes.items[process].flags |=
        (flags & WIRE_FLAG_MPS ? PROCESS_MPS : 0U) |
        (flags & WIRE_FLAG_LAUNCH_BLOCKING ? PROCESS_LAUNCH_BLOCKING : 0U);
    if (flags & WIRE_FLAG_NVTX_TAKEN)
        trace_add_note(trace, NOTE_INCOMPLETE, "nvtx-conflict", process,
                       "another tool, such as nsys, receives the NVTX ranges of process %d. Run it "
                       "without that tool",
                       intake->pid);
    if (flags & WIRE_FLAG_STILL_TRACING)
        trace_add_note(trace, NOTE_WARNING, "cupti-still-on", process,
                       "CUPTI is still on in process %d, because switching it off during a long "
                       "CUDA call can hang the process. Record once more to switch it off",
                       intake->pid);
    if (flags & WIRE_FLAG_CUPTI_STAYS)
        trace_add_note(trace, NOTE_WARNING, "cupti-stays", process,
                       "CUPTI stays in process %d after recording, because %s. Each launch stays "
                       "slower, by a microsecond or more, until it restarts",
                       intake->pid,
                       flags & WIRE_FLAG_GRAPHS ? "removing it breaks CUDA graphs"
                       : intake->setting->options->keep_cupti
                           ? "of --keep-cupti, which a Jetson always gets"
                           : "it cannot be removed safely here");
}

static void note_abilities(const struct intake *intake, uint32_t sources)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (setting_wire_sources(intake->setting->options->sources & ~sources & 1U << source))
            trace_add_note(intake->setting->trace, NOTE_INCOMPLETE, "other-agent",
                           intake->decode->process,
                           "process %d holds the agent of an earlier dstop, which cannot record "
                           "%s. Restart the process to get them",
                           intake->pid, coverage_source_name(source));
}

/* The sources that the agent gives, as bits by enum source. */
static uint32_t able_sources(const struct intake *intake)
{
    uint32_t sources = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        sources |=
            setting_wire_sources(1U << source) & link_abilities(intake->link) ? 1U << source : 0;
    return sources;
}

static void lose(struct intake *intake, uint32_t sources, struct span span, uint64_t count)
{
    intake->lost += setting_lose(intake->setting, intake->decode->process, sources, span, count);
}

static void cover(struct intake *intake, uint32_t sources, struct span span)
{
    intake->lost += setting_cover(intake->setting, intake->decode->process,
                                  sources & able_sources(intake), span);
}

/* Since when a source whose hooks went in at `hooked_ns` has missed nothing. */
static int64_t whole_from_ns(const struct intake *intake, uint32_t flags, int64_t hooked_ns)
{
    return flags & WIRE_FLAG_FROM_BIRTH   ? intake->setting->zero_ns
           : flags & WIRE_FLAG_FROM_KNOCK ? min_ns(intake->quiet_ns, hooked_ns)
                                          : hooked_ns;
}

static void cover_host(struct intake *intake, const struct link_batch *batch, bool first)
{
    int64_t until_ns = batch->until_ns ? batch->until_ns : batch->read_ns;
    int64_t ranges_ns = whole_from_ns(intake, batch->flags, batch->ranges_from_ns);
    int64_t elements_ns = whole_from_ns(intake, batch->flags, batch->elements_from_ns);
    if (batch->ranges_from_ns && !(batch->flags & WIRE_FLAG_NVTX_TAKEN))
        cover(intake, 1 << SOURCE_RANGES, (struct span){ranges_ns, until_ns});
    if (!batch->elements_from_ns)
        return;
    cover(intake, 1 << SOURCE_ELEMENTS, (struct span){elements_ns, until_ns});
    if (first)
        setting_note_late(intake->setting, intake->decode->process, ranges_ns);
}

static void cover_gpu(struct intake *intake, const struct link_batch *batch, int64_t from_ns)
{
    cover(intake, SETTING_GPU_SOURCES, (struct span){from_ns, batch->gpu_until_ns});
    struct span *covered = intake->setting->trace->processes.items[intake->decode->process].covered;
    for (size_t source = SOURCE_KERNELS;
         source <= SOURCE_MEMSETS && !(batch->flags & WIRE_FLAG_GPU_FROM_INIT); source++)
        covered[source].from_ns = min_ns(
            max_ns(covered[source].from_ns, intake->decode->blind_until_ns), covered[source].to_ns);
}

static void take_batch(struct intake *intake, const struct link_batch *batch)
{
    struct decode *decode = intake->decode;
    struct link_batch last = intake->last;
    if (batch->flags & WIRE_FLAG_LEASE_LAPSED)
        return;
    intake->last = *batch;
    int64_t zero_ns = intake->setting->zero_ns;
    int64_t from_ns = whole_from_ns(intake, batch->flags, batch->ranges_from_ns);
    int64_t gpu_from_ns = batch->flags & WIRE_FLAG_GPU_FROM_INIT ? zero_ns : batch->gpu_from_ns;
    decode->now_ns = clock_now_ns() - zero_ns;
    decode->from_ns =
        (batch->flags & WIRE_FLAG_FROM_BIRTH ? batch->ranges_from_ns : from_ns) - zero_ns;
    decode->end_ns = intake->setting->end_ns;
    decode_runs(decode, batch->records.items, batch->records.count);

    cover_host(intake, batch, !last.elements_from_ns);
    if (batch->gpu_from_ns)
        cover_gpu(intake, batch, gpu_from_ns);
    int64_t since_ns = max_ns(last.read_ns, from_ns);
    lose(intake, SETTING_HOST_SOURCES, (struct span){since_ns, batch->read_ns + MS_NS},
         batch->dropped - last.dropped);
    lose(intake, SETTING_GPU_SOURCES,
         (struct span){max_ns(last.gpu_until_ns, gpu_from_ns), batch->read_ns},
         batch->gpu_dropped - last.gpu_dropped);
    lose(intake, SETTING_HOST_SOURCES | SETTING_GPU_SOURCES,
         (struct span){since_ns, batch->read_ns}, decode->malformed - intake->malformed);
    intake->malformed = decode->malformed;
    if (last.read_ns == 0)
        note_abilities(intake, able_sources(intake));

    uint32_t *flags = &decode->trace->processes.items[decode->process].flags;
    if (batch->cupti != WIRE_CUPTI_OFF || !(intake->setting->wire_sources & WIRE_SOURCES_CUPTI))
        *flags &= ~(uint32_t)PROCESS_NO_CUDA;
    if (batch->cupti == WIRE_CUPTI_NO_CUDA)
        *flags |= PROCESS_NO_CUDA;
    if (batch->cupti != last.cupti)
        note_cupti(intake, batch);
    if (batch->flags != last.flags)
        note_flags(intake, batch);
}

static void take_batches(struct intake *intake, uint32_t process, bool last)
{
    const struct setting *setting = intake->setting;
    if (!intake->decode && process != NO_ID) {
        intake->decode = decode_open(setting->trace, process,
                                     link_clock_offset_ns(intake->link) - setting->zero_ns);
        setting->trace->failed |= !intake->decode;
    }
    if (!intake->decode && !last)
        return;
    for (struct link_batch *batch = drain_take(setting->drain, intake->link, last), *next; batch;
         batch = next) {
        next = batch->next;
        if (intake->decode)
            take_batch(intake, batch);
        link_free_batch(batch);
    }
}

static int64_t known_until_ns(const struct intake *intake)
{
    int64_t until_ns = intake->last.until_ns ? intake->last.until_ns : intake->last.read_ns;
    return min_ns(until_ns - intake->setting->zero_ns, intake->setting->end_ns);
}

void intake_poll(struct intake *intake, uint32_t process)
{
    provide_cupti(intake);
    take_batches(intake, process, false);
    if (intake->decode)
        stacks_show_open(intake->decode, known_until_ns(intake));
}

void intake_finish(struct intake *intake, uint32_t process)
{
    take_batches(intake, process, true);
    if (!intake->decode)
        return;
    stacks_cut(intake->decode, known_until_ns(intake));
    decode_note_missed(intake->decode, true);
    struct trace *trace = intake->setting->trace;
    if (intake->last.unfinished)
        trace_add_note(trace, NOTE_WARNING, "unfinished-work", process,
                       "%llu kernels or copies of process %d had not finished when the window "
                       "closed, so the end of its GPU lanes is unknown",
                       (unsigned long long)intake->last.unfinished, intake->pid);
    if (!intake->last.elements_from_ns &&
        !(intake->last.flags & (WIRE_FLAG_EXITING | WIRE_FLAG_INJECTED)))
        trace_add_note(trace, NOTE_INCOMPLETE, "not-traced", process,
                       "the agent could not put its hooks into process %d, which was stopped or "
                       "loading libraries throughout. Record again, or for longer",
                       intake->pid);
    if (intake->last.cupti == WIRE_CUPTI_WANTED || intake->last.cupti == WIRE_CUPTI_BORROWING)
        trace_add_note(trace, NOTE_INCOMPLETE, "no-cupti", process,
                       "process %d has no GPU lanes: CUPTI had not started when the window closed. "
                       "Record for longer",
                       intake->pid);
}

bool intake_ready(const struct intake *intake)
{
    const struct wire_status *status = link_status(intake->link);
    uint32_t cupti = status->cupti;
    bool gpu = intake->setting->wire_sources & link_abilities(intake->link) & WIRE_SOURCES_CUPTI;
    return status->stage != WIRE_WAITING && status->elements_from_ns &&
           (!gpu || cupti == WIRE_CUPTI_NO_CUDA || cupti >= WIRE_CUPTI_ON);
}

bool intake_exit_time(const struct intake *intake, int64_t *time_ns)
{
    const struct wire_status *status = link_status(intake->link);
    int64_t until_ns = status->until_ns;
    if (!(status->flags & WIRE_FLAG_EXITING) || until_ns <= 0 || until_ns > TIME_MAX / 2)
        return false;
    *time_ns =
        min_ns(*time_ns, until_ns + link_clock_offset_ns(intake->link) - intake->setting->zero_ns);
    return true;
}

void intake_count(const struct intake *intake, struct session_status *status)
{
    status->events += intake->decode ? intake->decode->events : 0;
    status->lost += intake->lost;
}
