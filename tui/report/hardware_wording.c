/* A figure that was not measured is left out. */
#include "tui/report/hardware_wording.h"

#include "tui/report/prose.h"

/* Less of the time than this may go unknown without a word. */
#define SLIGHT 0.02

struct wording hardware_wording_shares(struct counter_shares shares)
{
    struct wording words = {""};
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        if (shares.of[counter] >= 0)
            wording_append(&words, "%s%s %s", words.text[0] ? ", " : "",
                           counter_descriptors[counter].name,
                           prose_percent(shares.of[counter]).text);
    return words;
}

struct wording hardware_wording_part(int64_t known_ns, int64_t whole_ns)
{
    struct wording words = {""};
    if (known_ns == 0)
        wording_append(&words, "None of this time is known.");
    else if ((double)known_ns < (1 - SLIGHT) * (double)whole_ns)
        wording_append(&words, "Only %s of %s is known.", units_time(known_ns).text,
                       units_time(whole_ns).text);
    return words;
}

static void append_part(struct wording *words, int64_t known_ns, int64_t whole_ns)
{
    struct wording part = hardware_wording_part(known_ns, whole_ns);
    wording_append(words, "%s%s", part.text[0] ? " " : "", part.text);
}

struct wording hardware_wording_counters(const struct counter_figures *counters, int64_t whole_ns)
{
    static const char *const bounds[GPU_BOUNDS] = {
        [BOUND_UNKNOWN] = "One that was not sampled may be full",
        [BOUND_NONE] = "None is full",
        [BOUND_MEMORY] = "Memory bandwidth is full",
        [BOUND_TENSOR] = "The tensor cores are full",
        [BOUND_SMS] = "The SMs are full",
    };
    struct wording words = hardware_wording_shares(counters->mean);
    wording_append(&words, ", of all processes. %s.", bounds[counters->bound]);
    append_part(&words, counters->sampled_ns, whole_ns);
    return words;
}

struct wording hardware_wording_slicing(const struct slicing *slicing, int64_t whole_ns)
{
    struct wording words = {""};
    if (slicing->switches == 0)
        wording_append(&words, "No switch was seen. A context that has the GPU to itself never "
                               "switches, so that does not mean an idle GPU.");
    else
        wording_append(&words, "%s switches/s, which took %.1f%% of the time.",
                       wording_rate(slicing->switches_hz).text, 100 * slicing->switching_share);
    if (slicing->turn_ns >= 0)
        wording_append(&words, " The usual turn is %s.", units_time(slicing->turn_ns).text);
    if (slicing->holders.count > 0 && slicing->unknown_share >= SLIGHT)
        wording_append(&words, " The holder is unknown for %.0f%%.", 100 * slicing->unknown_share);
    append_part(&words, slicing->known_ns, whole_ns);
    return words;
}

struct wording hardware_wording_preempted(const struct gpu_utilization *use)
{
    struct wording words = {""};
    int64_t all_ns = 0;
    for (size_t i = 0; i < use->kernels.count; i++)
        all_ns += min_ns(max_ns(use->kernels.items[i].preempted_ns, 0), TIME_MAX - all_ns);
    if (all_ns > 0)
        wording_append(&words, "These lengths and GPU/frame leave out %s in other contexts' turns.",
                       units_time(all_ns).text);
    return words;
}

struct wording hardware_wording_process(const char *name, int32_t pid)
{
    struct wording words = {""};
    if (pid != 0)
        wording_append(&words, "%s (%d)", name[0] ? name : "process", pid);
    else
        wording_append(&words, "%s", name[0] ? name : "a process that dstop cannot see");
    return words;
}

struct wording hardware_wording_client(const struct trace *trace,
                                       const struct engine_client *client)
{
    struct wording words = {""};
    uint32_t name = client->thread == NO_ID ? 0 : trace->threads.items[client->thread].name;
    wording_append(&words, "%llu job%s from ", (unsigned long long)client->jobs,
                   client->jobs == 1 ? "" : "s");
    if (client->stage[0])
        wording_append(&words, "%.100s, in ", client->stage);
    if (name)
        wording_append(&words, "thread %.60s (%d) of ", trace_text(trace, name), client->tid);
    else if (client->tid)
        wording_append(&words, "thread %d of ", client->tid);
    wording_append(&words, "%s", hardware_wording_process(client->name, client->pid).text);
    return words;
}
