/* Nothing is entered that the user did not choose: with several candidates, they are listed. */
#include "tui/cli/target_args.h"

#include <stdio.h>
#include <stdlib.h>

#include "capture/process/discover.h"
#include "model/base/text.h"

bool target_args_given(const struct options *options)
{
    return options->pids.count || options->name || options->all || options->command;
}

static uint32_t chosen_sources(const struct options *options)
{
    uint32_t off = (options->light ? ~kinds_sources_with(SOURCE_IS_GPU_WORK) : 0) |
                   (options->no_cupti ? kinds_sources_with(SOURCE_IS_CUDA) : 0) |
                   (options->no_elements ? 1U << SOURCE_ELEMENTS : 0) |
                   (options->no_stacks ? kinds_sources_with(SOURCE_HAS_STACKS) : 0) |
                   (options->no_cupti || options->no_calls ? 1U << SOURCE_SITES : 0) |
                   (options->no_calls ? 1U << SOURCE_CALLS : 0) |
                   (options->no_copies ? 1U << SOURCE_COPIES : 0) |
                   (options->no_memsets ? 1U << SOURCE_MEMSETS : 0);
    return ALL_SOURCES & ~off;
}

static bool add_all(proc_ids *pids, const int32_t *more, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!ARRAY_PUSH(*pids, more[i]))
            return error_set(error, "out of memory");
    return true;
}

static void list_pipelines(const pipeline_list *pipelines)
{
    for (size_t i = 0; i < pipelines->count; i++) {
        char user[128], command[256];
        fprintf(stderr, "%8d  %-10s %s\n", pipelines->items[i].pid,
                text_clean(pipelines->items[i].user, user, sizeof user),
                text_clean(pipelines->items[i].command, command, sizeof command));
    }
}

/* Of several, the only one with CUDA is taken: a desktop's sound and video use GStreamer. */
static bool add_only_pipeline(proc_ids *pids, struct error *error)
{
    pipeline_list pipelines = {0};
    size_t hidden = 0, users = 0;
    bool ok = discover_pipelines(&pipelines, &hidden, error);
    size_t count = pipelines.count;
    int32_t pid = count ? pipelines.items[0].pid : 0;
    for (size_t i = 0; i < count; i++) {
        if (pipelines.items[i].uses & USES_CUDA) {
            pid = pipelines.items[i].pid;
            users++;
        }
    }
    if (count > 1)
        list_pipelines(&pipelines);
    free(pipelines.items);
    if (!ok)
        return false;
    if (count == 0)
        return error_set(error,
                         "no running process%s uses CUDA, NVTX or GStreamer%s. Choose one with -p "
                         "PID, or start one with -- COMMAND",
                         hidden ? " that this user may see" : "", hidden ? " (try sudo)" : "");
    if (count > 1 && users != 1)
        return error_set(error, "%zu pipelines are running. Choose with -p PID%s", count,
                         users ? ", or take all that use CUDA with --all" : "");
    if (count > 1)
        fprintf(stderr, "Taking %d, the only one that uses CUDA. Choose another with -p PID.\n",
                pid);
    return add_all(pids, &pid, 1, error);
}

static bool add_chosen(const struct options *options, proc_ids *pids, struct error *error)
{
    proc_ids named = {0}, all = {0};
    bool ok = (!options->name || discover_named(options->name, &named, error)) &&
              (!options->all || discover_cuda(&all, error));
    if (ok && options->name && named.count == 0)
        ok = error_set(error,
                       "no process has '%s' in its name or command. To list the running "
                       "pipelines, run: dstop",
                       options->name);
    if (ok && options->all && all.count == 0)
        ok = error_set(error, "no process that this user may see uses CUDA. Try sudo, or -p PID");
    ok = ok && add_all(pids, options->pids.items, options->pids.count, error) &&
         add_all(pids, named.items, named.count, error) &&
         add_all(pids, all.items, all.count, error);
    free(named.items);
    free(all.items);
    return ok;
}

struct session *target_args_open(const struct options *options, int32_t pid,
                                 struct session_options base, struct error *error)
{
    proc_ids pids = {0};
    bool ok = pid                          ? add_all(&pids, &pid, 1, error)
              : target_args_given(options) ? add_chosen(options, &pids, error)
                                           : add_only_pipeline(&pids, error);
    base.pids = pids.items;
    base.pid_count = pids.count;
    base.command = pid ? NULL : options->command;
    base.keep = options->keep;
    base.delayed = options->delay_ns > 0;
    base.sources = chosen_sources(options);
    base.meters = !options->no_meters;
    base.counters = options->counters;
    base.keep_cupti = options->keep_cupti;
    base.whole_graphs = options->light;
    base.risky_copies = options->copies;
    base.cupti = options->cupti;
    if (ok && options->copies && options->no_copies)
        ok = error_set(error, "--copies and --no-copies say opposite things. Drop one of them");
    if (ok && options->no_cupti && options->light)
        ok = error_set(error, "--light with --no-cupti leaves nothing to record. Drop one of them");
    struct session *session = ok ? session_open(&base, error) : NULL;
    free(pids.items);
    return session;
}
