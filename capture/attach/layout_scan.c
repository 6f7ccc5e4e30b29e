/* Inspects a target without stopping it. Everything comes from its memory, so it does not matter
 * which mount namespace its files are in, or whether they have been replaced since. */
#include "capture/attach/layout_scan.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/attach/machine.h"
#include "capture/attach/permissions.h"
#include "capture/attach/symbols.h"
#include "capture/protocol/wire.h"

/* What glibc's internal dlopen wants added to the mode. */
#define INTERNAL_DLOPEN 0x80000000U

struct maps_scan {
    struct layout *layout;
    char path[512]; /* of the module being walked */
    uint64_t module;
    bool musl, out_of_memory;
};

static bool is_named(const char *path, const char *start)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, start, strlen(start)) == 0;
}

static bool note_mapping(const struct proc_mapping *found, void *context)
{
    struct maps_scan *scan = context;
    struct layout *layout = scan->layout;
    if (found->path[0] && strncmp(found->path, scan->path, sizeof scan->path - 1) != 0) {
        snprintf(scan->path, sizeof scan->path, "%s", found->path);
        scan->module = found->from;
    }
    struct layout_mapping mapping = {found->from, found->to, found->path[0] ? scan->module : 0,
                                     strchr(found->permissions, 'x') != NULL,
                                     strcmp(found->path, "[stack]") == 0};
    if (mapping.code && (is_named(found->path, "ld-linux") || is_named(found->path, "ld-2.")))
        layout->loader = mapping.module;
    if (strcmp(found->path, "[vdso]") == 0)
        layout->vdso = mapping.module;
    scan->musl |= is_named(found->path, "ld-musl") || strstr(found->path, "musl/libc.so");
    scan->out_of_memory = !ARRAY_PUSH(layout->mappings, mapping);
    return !scan->out_of_memory;
}

typedef uint64_t library_test(const struct layout *layout, const char *path, uint64_t module,
                              const char *name);

/* The first result that is not 0. By the loader's own list, which leaves out second copies and
 * files that are only mapped. */
static uint64_t search_libraries(const struct layout *layout, library_test *test, const char *name)
{
    struct r_debug debug;
    if (!layout_read(layout, layout->loader_debug, &debug, sizeof debug))
        return 0;
    struct link_map link = {.l_next = debug.r_map};
    uint64_t found = 0;
    for (int i = 0;
         !found && i < 4096 && layout_read(layout, (uintptr_t)link.l_next, &link, sizeof link);
         i++) {
        char path[1024] = "";
        if (pread(layout->memory_fd, path, sizeof path - 1, (off_t)link.l_name) > 0)
            found = test(layout, path, link.l_addr, name);
    }
    return found;
}

static uint64_t if_named(const struct layout *layout, const char *path, uint64_t module,
                         const char *name)
{
    (void)layout;
    return is_named(path, name) ? module : 0;
}

static uint64_t find_library(const struct layout *layout, const char *name)
{
    return search_libraries(layout, if_named, name);
}

static uint64_t in_agent(const struct layout *layout, const char *path, uint64_t module,
                         const char *function)
{
    bool may_be = strncmp(path, "/proc/", 6) == 0 || is_named(path, WIRE_AGENT_NAME);
    return may_be ? symbols_find(layout, module, function).address : 0;
}

uint64_t layout_find_in_agent(const struct layout *layout, const char *function)
{
    return search_libraries(layout, in_agent, function);
}

/* Before glibc 2.34 dlopen is in libdl, which a program need not have loaded. */
static void find_dlopen(struct layout *layout)
{
    uint64_t home = layout->libc;
    if (!symbols_find(layout, home, "dlopen").address)
        home = find_library(layout, "libdl.so.2");
    layout->dlopen = symbols_find(layout, home, "dlopen").address;
    layout->dlerror = symbols_find(layout, home, "dlerror").address;
    layout->dlopen_mode = RTLD_NOW;
    if (!layout->dlopen) {
        layout->dlopen = symbols_find(layout, layout->libc, "__libc_dlopen_mode").address;
        layout->dlopen_mode |= INTERNAL_DLOPEN;
    }
}

static enum attach_result starting(struct error *error)
{
    error_set(error, "it has not finished loading its C library. Try again");
    return ATTACH_BUSY;
}

static enum attach_result find_functions(struct layout *layout, struct error *error)
{
    struct symbol_place state = symbols_find(layout, layout->loader, "_rtld_global");
    layout->loader_state = state.address;
    layout->loader_state_bytes = state.size_bytes;
    layout->loader_debug = symbols_find(layout, layout->loader, "_r_debug").address;
    layout->libc = find_library(layout, "libc.so.6");
    layout->syscall = symbols_find(layout, layout->libc, "syscall").address;
    const struct layout_mapping *code = layout_mapping_at(layout, layout->syscall);
    if (!code || !code->code)
        return starting(error);
    layout->errno_location = symbols_find(layout, layout->libc, "__errno_location").address;
    find_dlopen(layout);
    if (layout->errno_location && layout->dlopen && machine_find_return(layout))
        return ATTACH_DONE;
    if (!layout_is_current(layout))
        return starting(error);
    error_set(error, "its C library is not one that dstop can enter. Start it with: dstop run -- "
                     "COMMAND");
    return ATTACH_UNSUPPORTED;
}

/* The mappings hold no glibc loader, or not yet; the program's file says why. */
static enum attach_result explain_no_loader(int32_t tid, bool musl, struct error *error)
{
    char head[4096];
    Elf64_Ehdr header;
    ssize_t length = proc_read(head, sizeof head, "/proc/%d/exe", tid);
    if (length < (ssize_t)sizeof header)
        return starting(error);
    memcpy(&header, head, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != machine.elf_machine)
        error_set(error, "it is built for another architecture than this dstop");
    else if (musl || memmem(head, (size_t)length, "/ld-musl", 8))
        error_set(error, "it uses musl, and dstop's agent needs glibc. Run it on a glibc image");
    else if (memmem(head, (size_t)length, "/ld-linux", 9))
        return starting(error);
    else
        error_set(error, "it is statically linked, so it cannot load dstop's agent. Link it "
                         "without -static");
    return ATTACH_UNSUPPORTED;
}

static bool loader_is_native(const struct layout *layout)
{
    Elf64_Ehdr header;
    return layout_read(layout, layout->loader, &header, sizeof header) &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == machine.elf_machine;
}

static uint64_t read_stack_limit(int32_t tid)
{
    static const char label[] = "Max stack size";
    char text[2048];
    proc_read(text, sizeof text, "/proc/%d/limits", tid);
    const char *line = strstr(text, label);
    uint64_t limit_bytes = line ? strtoull(line + sizeof label, NULL, 10) : 0;
    return limit_bytes ? limit_bytes : UINT64_C(1) << 30;
}

enum attach_result layout_open(struct layout *layout, int32_t pid, struct error *error)
{
    *layout = (struct layout){.pid = pid, .memory_fd = -1};
    proc_threads(pid, &layout->threads);
    int32_t tid = 0; /* a live one: the main thread may have ended before the others */
    enum attach_result result = permissions_check(pid, &layout->threads, &tid, error);
    if (result != ATTACH_DONE)
        return result;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    layout->memory_fd = open(path, O_RDWR | O_CLOEXEC);
    struct maps_scan scan = {.layout = layout};
    if (layout->memory_fd < 0 || !proc_mappings(tid, note_mapping, &scan))
        return permissions_explain(pid, errno, error);
    if (scan.out_of_memory)
        return permissions_explain(pid, ENOMEM, error);
    if (!loader_is_native(layout))
        return explain_no_loader(tid, scan.musl, error);
    layout->main_stack_bytes = read_stack_limit(tid);
    return find_functions(layout, error);
}

void layout_close(struct layout *layout)
{
    if (layout->memory_fd >= 0)
        close(layout->memory_fd);
    free(layout->threads.items);
    free(layout->mappings.items);
}
