/* dstop answers with a path, or lends its own file through a memfd. */
#include "capture/agent/cupti/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/cupti/graph_lock.h"
#include "capture/agent/cupti/leak.h"
#include "capture/agent/cupti/locking.h"
#include "capture/agent/cupti/profilers.h"

enum {
    DRIVER_12_0 = 12000
};

#define FUNCTION(member, name)                                                                     \
    {                                                                                              \
        offsetof(struct abi_functions, member), "cupti" name                                       \
    }
static const struct {
    size_t offset;
    const char *name;
} functions[] = {
    FUNCTION(get_version, "GetVersion"),
    FUNCTION(get_timestamp, "GetTimestamp"),
    FUNCTION(get_callback_name, "GetCallbackName"),
    FUNCTION(subscribe, "Subscribe"),
    FUNCTION(unsubscribe, "Unsubscribe"),
    FUNCTION(enable_callback, "EnableCallback"),
    FUNCTION(enable_domain, "EnableDomain"),
    FUNCTION(register_buffers, "ActivityRegisterCallbacks"),
    FUNCTION(enable, "ActivityEnable"),
    FUNCTION(disable, "ActivityDisable"),
    FUNCTION(flush, "ActivityFlushAll"),
    FUNCTION(next_record, "ActivityGetNextRecord"),
    FUNCTION(count_dropped, "ActivityGetNumDroppedRecords"),
    FUNCTION(get_context_id, "GetContextId"),
    FUNCTION(get_stream_id, "GetStreamIdEx"),
    FUNCTION(finalize, "Finalize"),
    FUNCTION(enable_and_dump, "ActivityEnableAndDump"),
    FUNCTION(get_attribute, "ActivityGetAttribute"),
};

static struct abi_functions api;
static bool loaded, is_11;
static int lend_fd = -1;

void library_fail(struct wire_status *status, int code, const char *problem)
{
    snprintf(status->problem, sizeof status->problem, "%s", problem ? problem : "");
    status->cupti_error = code;
    status->cupti =
        code == ABI_ERROR_MULTIPLE_SUBSCRIBERS ? WIRE_CUPTI_CONFLICT : WIRE_CUPTI_FAILED;
}

/* With the loader's lock, so that no profiler can bind to the library before it is guarded. */
static void load(struct wire_status *status, const char *path)
{
    struct link_map *map = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        library_fail(status, 0, dlerror());
        return;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = profilers_original(dlsym(library, functions[i].name));
        if (!function && functions[i].offset < offsetof(struct abi_functions, finalize)) {
            library_fail(status, 0, dlerror());
            return;
        }
        memcpy((char *)&api + functions[i].offset, &function, sizeof function);
    }
    struct module module;
    loader_describe(&module, map);
    profilers_source.look(&module);
    uint32_t version = 0;
    api.get_version(&version);
    locking_install(&module, version);
    leak_install(&module);
    graph_lock_install(&module);
    is_11 = version <= ABI_VERSION_11_8 && !dlvsym(library, "cuptiGetVersion", "libcupti.so.12");
    dlerror();
    loaded = true;
}

/* False if the process has closed the descriptor. The loader remembers paths, so this one must
 * differ from the agent's own. */
static bool find_loan(char *path, size_t size)
{
    char target[64] = "";
    snprintf(path, size, "/proc/self/task/../fd/%d", lend_fd);
    return lend_fd >= 0 && readlink(path, target, sizeof target - 1) > 0 &&
           strstr(target, WIRE_LEND_NAME);
}

void library_forget_loan(void)
{
    char path[64];
    if (lend_fd >= 0 && find_loan(path, sizeof path))
        close(lend_fd);
    lend_fd = -1;
}

static void take_file(struct wire_control *control, uint32_t answer)
{
    char path[sizeof control->request.cupti_path] = "";
    if (answer == WIRE_ANSWER_PATH)
        memcpy(path, control->request.cupti_path, sizeof path - 1);
    if (answer == WIRE_ANSWER_PATH || find_loan(path, sizeof path))
        load(&control->status, path);
    else
        library_fail(&control->status, 0, "the process closed the descriptor of the lent library");
    library_forget_loan();
}

const struct abi_functions *library_advance(struct wire_control *control)
{
    struct wire_status *status = &control->status;
    uint32_t answer = loaded ? WIRE_ANSWER_NONE : control->request.answer;
    if (answer == WIRE_ANSWER_REFUSED) {
        status->cupti = WIRE_CUPTI_REFUSED;
    } else if (answer == WIRE_ANSWER_LEND && status->cupti == WIRE_CUPTI_WANTED) {
        status->lend_fd = lend_fd = memfd_create(WIRE_LEND_NAME, MFD_CLOEXEC);
        status->cupti = WIRE_CUPTI_BORROWING;
    } else if ((answer == WIRE_ANSWER_PATH || answer == WIRE_ANSWER_LENT) && loader_lock(1)) {
        take_file(control, answer);
        loader_unlock();
    }
    return loaded ? &api : NULL;
}

/* From 11.8 to 12.1 all have one version number. 12.0 Update 1, which has the cure, also stopped
 * keeping its records in pinned memory, and that can be asked. */
static bool is_first_12(void)
{
    uint32_t version = 0;
    uint8_t pinned = 1;
    size_t size = sizeof pinned;
    api.get_version(&version);
    if (version == ABI_VERSION_11_8 && api.get_attribute)
        api.get_attribute(ABI_ATTRIBUTE_HOST_PINNED, &size, &pinned);
    return version == ABI_VERSION_11_8 && pinned;
}

bool library_hangs_on_earlier_graphs(int driver_version)
{
    /* The cure needs that update's driver too, whose number is that of 12.0. */
    return is_11 || (driver_version > 0 && driver_version <= DRIVER_12_0) || is_first_12();
}

bool library_loaded(void)
{
    return loaded;
}
