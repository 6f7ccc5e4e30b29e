/* The agent's entry points, and its table of sources. Inside the target it never prints, exits or
 * aborts, leaves errno alone, and is never unloaded. docs/architecture.md has its threads, its
 * locks and every wait that it can cause.
 *
 * Loading it starts nothing. The first agent in the loader's list owns the hooks, and a later one
 * only passes dstop's call on. */
#include <errno.h>
#include <stdlib.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/core/preload.h"
#include "capture/agent/core/window.h"
#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/cupti.h"
#include "capture/agent/cupti/profilers.h"
#include "capture/agent/gstreamer/gstreamer.h"
#include "capture/agent/holoscan/holoscan.h"
#include "capture/agent/libc.h"
#include "capture/agent/nvtx/open.h"
#include "capture/agent/nvtx/tables.h"
#include "capture/agent/sites/call_sites.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT int dstop_agent_wake(void);
EXPORT int InitializeInjection(void);
EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));
EXPORT int InitializeInjectionNvtxExtension(const void *extension);
EXPORT const char *__asan_default_options(void);

static const struct agent_source *const sources[] = {
    &libc_source,  &tables_source,     &gstreamer_source, &holoscan_source,
    &cupti_source, &call_sites_source, &profilers_source, NULL};

static service_thread_maker *make_thread;
static int (*owners_wake)(void);
static bool owner, preloaded;

static void end_thread(struct thread_state *state)
{
    writer_seal(&state->host);
    writer_seal(&state->gpu);
    open_end_thread(state);
}

static void before_fork(void)
{
    int saved = errno;
    loader_before_fork();
    errno = saved;
}

static void after_fork_in_parent(void)
{
    loader_after_fork(false);
}

static void after_fork_in_child(void)
{
    int saved = errno;
    loader_after_fork(true);
    service_after_fork();
    errno = saved;
}

static int find_owner(struct dl_phdr_info *info, size_t size, void *path)
{
    (void)size;
    struct module module;
    module_describe(&module, info);
    owner = module_holds(&module, (uintptr_t)find_owner, 1, PF_X);
    owners_wake = owner ? NULL : (int (*)(void))module_symbol(&module, WIRE_WAKE_SYMBOL);
    preloaded = owner && strncmp(module.path, "/proc/", 6) != 0;
    *(const char **)path = module.path;
    return owners_wake || owner;
}

/* Another library's constructor can reach an entry point before ours has run. The loader runs them
 * one at a time, and pthread_once would make a system call. */
__attribute__((constructor)) static void set_up(void)
{
    static bool begun;
    if (begun)
        return;
    begun = true;
    int saved = errno;
    make_thread = libc_init();
    const char *path = "";
    dl_iterate_phdr(find_owner, &path);
    owner = owner && make_thread && loader_init() && threads_init(end_thread);
    if (owner) {
        window_init(sources);
        service_init(make_thread, preloaded);
        cupti_init(preloaded);
    }
    /* Another thread can run these at once, so they come after all that they use. */
    owner = owner && pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0 &&
            atexit(service_exit) == 0;
    if (preloaded)
        preload_init(path, owner);
    errno = saved;
}

int dstop_agent_wake(void)
{
    set_up();
    return owner ? service_wake() : owners_wake ? owners_wake() : ENOSYS;
}

/* The CUDA driver calls this from cuInit, because of CUDA_INJECTION64_PATH. */
int InitializeInjection(void)
{
    set_up();
    int saved = errno;
    if (owner)
        cupti_driver_starting();
    errno = saved;
    return 1;
}

/* NVTX calls these at a module's first use, because of NVTX_INJECTION64_PATH. */
int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    set_up();
    return owner && tables_inject(get_export_table);
}

int InitializeInjectionNvtxExtension(const void *extension)
{
    set_up();
    return owner && tables_inject_extension(extension);
}

/* A program built with ASan otherwise refuses to start behind any preloaded library. */
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* Whether CUDA, GStreamer or Holoscan is loaded, or may be. */
static bool has_threaded_source(void)
{
    static _Atomic uint64_t looked_adds;
    static atomic_bool found;
    if (found || loader_adds() == looked_adds)
        return found;
    if (!loader_lock(0))
        return true;
    for (const struct link_map *map = loader_first(); map; map = map->l_next)
        if (strstr(map->l_name, "libcuda.so") || strstr(map->l_name, "libgstreamer-1.0.so") ||
            strstr(map->l_name, "libholoscan_core.so"))
            found = true;
    looked_adds = loader_adds();
    loader_unlock();
    return found;
}

/* This stands in front of libc's only when the agent is preloaded. Each of the three makes a
 * thread before it does any work. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    set_up();
    if (owner && !service_nudge() && has_threaded_source())
        service_attend(false);
    return make_thread ? make_thread(thread, attributes, routine, argument) : EAGAIN;
}
