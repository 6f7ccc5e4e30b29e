/* Any element leads up to its pipeline, and that down to all the others. One comes from a buffer
 * that moved, or else from the stack of a streaming thread. */
#include "capture/topology/survey.h"

#include <stdlib.h>
#include <string.h>

#include "capture/agent/gstreamer/abi.h"
#include "capture/topology/gstreamer_objects.h"
#include "model/trace/links.h"

/* The pause doubles from this up to a second, so that a short window is surveyed too. */
#define FIRST_PAUSE_NS (50 * MS_NS)

enum {
    MOST_DEPTH = 32,
    MOST_ROOTS = 256,
    MOST_OFFERS = 4096,
    MOST_PADS = 8192,
    LONGEST_THREAD_NAME = 15
};

struct streaming_task {
    int32_t tid;
    uint32_t name; /* a pool's thread gets a new one with each task */
    uint64_t pad;
};

struct survey {
    object_list offers, roots;
    ARRAY(struct streaming_task) tasks;
    int64_t due_ns, pause_ns;
};

struct surveyed_pad {
    uint64_t address;
    struct link_end end;
    uint32_t bin;
    bool is_ghost, is_source, stopped;
    uint64_t outer; /* itself, or the outermost ghost pad that stands for it */
};

/* One look at one pipeline. */
struct survey_walk {
    struct trace *trace;
    int32_t pid;
    bool playing, settled; /* it is meant to play; and has got there */
    ARRAY(struct surveyed_pad) pads;
};

#define FIELD(walk, object, type, member)                                                          \
    gstreamer_objects_word((walk)->pid, object, offsetof(struct type, member))

struct survey *survey_open(void)
{
    return calloc(1, sizeof(struct survey));
}

void survey_close(struct survey *survey)
{
    if (!survey)
        return;
    free(survey->offers.items);
    free(survey->roots.items);
    free(survey->tasks.items);
    free(survey);
}

void survey_offer(struct survey *survey, uint64_t element)
{
    if (survey->offers.count < MOST_OFFERS)
        (void)ARRAY_PUSH(survey->offers, element);
}

static void add_root(struct survey *survey, const struct survey_walk *walk, uint64_t object)
{
    uint64_t parent;
    for (int i = 0; i < MOST_DEPTH && (parent = FIELD(walk, object, abi_object, parent)); i++)
        object = parent;
    for (size_t i = 0; i < survey->roots.count; i++)
        if (survey->roots.items[i] == object)
            return;
    if (survey->roots.count < MOST_ROOTS)
        (void)ARRAY_PUSH(survey->roots, object);
}

static void find_tasks(struct survey *survey, const struct survey_walk *walk, uint32_t process)
{
    const struct trace *trace = walk->trace;
    if (!(trace->processes.items[process].flags & PROCESS_GSTREAMER))
        return;
    __typeof__(survey->tasks) before = survey->tasks;
    survey->tasks = (__typeof__(before)){0};
    for (uint32_t id = trace_first_thread(trace, process); id != NO_ID;
         id = trace->threads.items[id].next) {
        struct streaming_task task = {trace->threads.items[id].tid, trace->threads.items[id].name,
                                      0};
        const char *name = trace_text(trace, task.name);
        if (!strchr(name, ':') && strlen(name) != LONGEST_THREAD_NAME)
            continue;
        size_t at = 0;
        while (at < before.count &&
               (before.items[at].tid != task.tid || before.items[at].name != task.name))
            at++;
        if (at < before.count)
            task = before.items[at];
        else if (!gstreamer_objects_task_pad(walk->pid, task.tid, &task.pad))
            continue;
        else if (task.pad)
            add_root(survey, walk, task.pad);
        (void)ARRAY_PUSH(survey->tasks, task);
    }
    free(before.items);
}

static void add_pads(struct survey_walk *walk, uint64_t element, uint32_t bin, bool is_bin)
{
    object_list pads = {0};
    gstreamer_objects_owned(walk->pid, element, offsetof(struct abi_element, pads), &pads);
    struct surveyed_pad pad = {.bin = bin, .is_ghost = is_bin, .end.id = (int64_t)element};
    if (!is_bin) {
        pad.end.name = trace_add_text(walk->trace, gstreamer_objects_name(walk->pid, element).text);
        pad.end.factory =
            trace_add_text(walk->trace, gstreamer_objects_factory(walk->pid, element).text);
        pad.stopped = !walk->playing || (walk->settled && (int)FIELD(walk, element, abi_element,
                                                                     target_state) != ABI_PLAYING);
    }
    for (size_t i = 0; i < pads.count && walk->pads.count < MOST_PADS; i++) {
        pad.address = pad.outer = pads.items[i];
        pad.is_source = (int)FIELD(walk, pad.address, abi_pad, direction) == ABI_PAD_SOURCE;
        if (!is_bin)
            pad.end.pad =
                trace_add_text(walk->trace, gstreamer_objects_name(walk->pid, pad.address).text);
        (void)ARRAY_PUSH(walk->pads, pad);
    }
    free(pads.items);
}

/* False for what has no children: an element, or what is no longer a pipeline. */
static bool add_bin(struct survey_walk *walk, uint64_t object, uint32_t bin, int depth)
{
    object_list children = {0};
    if (depth < MOST_DEPTH && walk->pads.count < MOST_PADS)
        gstreamer_objects_owned(walk->pid, object, offsetof(struct abi_bin, children), &children);
    if (depth == 1 && children.count > 0)
        bin = trace_add_text(walk->trace, gstreamer_objects_name(walk->pid, object).text);
    /* The list has the latest first. */
    for (size_t i = children.count; i-- > 0;)
        add_pads(walk, children.items[i], bin, add_bin(walk, children.items[i], bin, depth + 1));
    free(children.items);
    return children.count > 0;
}

static bool is_ghost(const struct survey_walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->pads.count; i++)
        if (walk->pads.items[i].address == address)
            return walk->pads.items[i].is_ghost;
    return false;
}

/* Inside a bin, a pad's peer is the inner half of a ghost pad, which is that half's parent. */
static void climb(const struct survey_walk *walk, struct surveyed_pad *pad)
{
    for (int i = 0; i < MOST_DEPTH; i++) {
        uint64_t ghost = FIELD(walk, FIELD(walk, pad->outer, abi_pad, peer), abi_object, parent);
        if (!is_ghost(walk, ghost))
            return;
        pad->outer = ghost;
    }
}

static enum link_state state_of(const struct survey_walk *walk, const struct surveyed_pad *from,
                                const struct surveyed_pad *to)
{
    if ((FIELD(walk, from->address, abi_object, flags) |
         FIELD(walk, to->address, abi_object, flags)) &
        ABI_PAD_ENDED)
        return LINK_ENDED;
    return from->stopped || to->stopped ? LINK_STOPPED : LINK_PLAYING;
}

static void add_link(const struct survey *survey, const struct survey_walk *walk, uint32_t process,
                     const struct surveyed_pad *from, const struct surveyed_pad *to,
                     int64_t time_ns)
{
    struct trace *trace = walk->trace;
    struct element_link link = {.from = from->end, .to = to->end, .bin = from->bin};
    struct label label = {.kind = SLICE_LINK, .arguments = links_add(trace, &link)};
    int32_t tid = walk->pid;
    for (size_t i = 0; i < survey->tasks.count; i++)
        tid = survey->tasks.items[i].pad == from->address ? survey->tasks.items[i].tid : tid;
    trace_add_slice(
        trace, trace_lane(trace, LANE_BUFFERS, trace_thread(trace, process, tid)),
        (struct slice){time_ns, time_ns, trace_add_label(trace, &label), state_of(walk, from, to)});
}

static bool survey_root(const struct survey *survey, struct survey_walk *walk, uint32_t process,
                        uint64_t root, int64_t time_ns)
{
    walk->pads.count = 0;
    walk->playing = (int)FIELD(walk, root, abi_element, target_state) == ABI_PLAYING;
    walk->settled = (int)FIELD(walk, root, abi_element, current_state) == ABI_PLAYING;
    if (!add_bin(walk, root, 0, 0))
        return false;
    struct surveyed_pad *pads = walk->pads.items, *end = pads + walk->pads.count;
    for (struct surveyed_pad *pad = pads; pad < end; pad++)
        if (!pad->is_ghost)
            climb(walk, pad);
    for (const struct surveyed_pad *from = pads; from < end; from++) {
        uint64_t peer =
            from->is_source && !from->is_ghost ? FIELD(walk, from->outer, abi_pad, peer) : 0;
        for (const struct surveyed_pad *to = pads; peer && to < end; to++)
            if (to->outer == peer && !to->is_ghost)
                add_link(survey, walk, process, from, to, time_ns);
    }
    return true;
}

void survey_poll(struct survey *survey, struct trace *trace, uint32_t process, int64_t time_ns)
{
    if (time_ns < survey->due_ns)
        return;
    survey->pause_ns = min_ns(max_ns(2 * survey->pause_ns, FIRST_PAUSE_NS), SECOND_NS);
    survey->due_ns = time_ns + survey->pause_ns;
    struct survey_walk walk = {.trace = trace, .pid = trace->processes.items[process].pid};
    for (; survey->offers.count > 0; survey->offers.count--)
        add_root(survey, &walk, survey->offers.items[survey->offers.count - 1]);
    find_tasks(survey, &walk, process);
    size_t kept = 0;
    for (size_t i = 0; i < survey->roots.count; i++)
        if (survey_root(survey, &walk, process, survey->roots.items[i], time_ns))
            survey->roots.items[kept++] = survey->roots.items[i];
    survey->roots.count = kept;
    free(walk.pads.items);
}
