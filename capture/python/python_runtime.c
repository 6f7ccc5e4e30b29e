/* Looks in the program and in files that are named for Python. It keeps no state. */
#include "capture/python/python_runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/attach/symbols.h"

enum {
    MOST_MODULES = 8,
    FINAL_RELEASE = 0xf0
};

/* Where a pthread_t has its tid. */
enum {
#ifdef __x86_64__
    GLIBC_TID = 720,
    MUSL_TID = 48
#else
    GLIBC_TID = 208,
    MUSL_TID = 32
#endif
};

/* Modules are known by the addresses of their ELF headers. */
struct python_search {
    char program_path[PATH_MAX];
    uint64_t program, libc;
    bool has_musl;
    uint64_t named[MOST_MODULES];
    size_t named_count;
    uint64_t file_start, file_inode; /* of the mappings being visited */
    struct layout memory;
};

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool visit_mapping(const struct proc_mapping *mapping, void *context)
{
    struct python_search *search = context;
    if (mapping->inode && mapping->inode != search->file_inode) {
        search->file_inode = mapping->inode;
        search->file_start = mapping->from;
    }
    const char *slash = strrchr(mapping->path, '/');
    if (!slash || !mapping->inode || mapping->permissions[2] != 'x')
        return true;
    if (!search->program && strcmp(mapping->path, search->program_path) == 0)
        search->program = search->file_start;
    search->has_musl |= begins(slash, "/ld-musl");
    if (begins(slash, "/libc.so") || begins(slash, "/libc-"))
        search->libc = search->file_start;
    if ((begins(slash, "/libpython") || begins(slash, "/python")) &&
        search->named_count < MOST_MODULES)
        search->named[search->named_count++] = search->file_start;
    return true;
}

static uint64_t exported(const struct python_search *search, uint64_t module, const char *name)
{
    return module ? symbols_find(&search->memory, module, name).address : 0;
}

/* A program that uses a library's variable may hold the copy that counts. */
static uint64_t variable(const struct python_search *search, uint64_t module, const char *name)
{
    uint64_t copy = exported(search, search->program, name);
    return copy ? copy : exported(search, module, name);
}

static uint32_t read_hex_version(const struct python_search *search, uint64_t module)
{
    /* Before Py_Version, the newest function tells. */
    static const struct {
        const char *function;
        uint32_t hex_version;
    } firsts[] = {
        {"Py_NewRef", 0x030a00f0}, {"PyFrame_GetCode", 0x030900f0}, {"PyConfig_Read", 0x030800f0}};
    uint32_t hex_version = 0;
    uint64_t address = exported(search, module, "Py_Version");
    if (address)
        return layout_read(&search->memory, address, &hex_version, sizeof hex_version) ? hex_version
                                                                                       : 0;
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        if (exported(search, module, firsts[i].function))
            return firsts[i].hex_version;
    return 0;
}

/* From 2.34 glibc exports a description of the field: its bits, its count and its offset. */
static uint32_t read_pthread_tid(const struct python_search *search)
{
    uint32_t field[3];
    uint64_t address = exported(search, search->libc, "_thread_db_pthread_tid");
    if (address && layout_read(&search->memory, address, field, sizeof field) && field[0] == 32)
        return field[2];
    return search->has_musl ? MUSL_TID : GLIBC_TID;
}

static enum python_finding examine(const struct python_search *search, uint64_t module,
                                   struct python_runtime *runtime)
{
    uint64_t published[PYTHON_PUBLISHED_BYTES / 8];
    runtime->this_thread = exported(search, module, "PyGILState_GetThisThreadState");
    if (!runtime->this_thread)
        return PYTHON_ABSENT;
    runtime->hex_version = read_hex_version(search, module);
    const struct python_version *version = python_versions_find(runtime->hex_version >> 16 & 255);
    if (!version || runtime->hex_version >> 24 != 3 ||
        (runtime->hex_version & 255) != FINAL_RELEASE)
        return PYTHON_UNKNOWN_VERSION;
    if (exported(search, module, "_Py_MergeZeroLocalRefcount"))
        return PYTHON_FREE_THREADED;
    if (exported(search, module, "_Py_NegativeRefcount") ||
        exported(search, module, "PyModule_Create2TraceRefs"))
        return PYTHON_DEBUG_BUILD;
    runtime->version = *version;
    runtime->address = variable(search, module, "_PyRuntime");
    runtime->code_type = variable(search, module, "PyCode_Type");
    runtime->string_type = variable(search, module, "PyUnicode_Type");
    runtime->bytes_type = variable(search, module, "PyBytes_Type");
    runtime->pthread_tid = read_pthread_tid(search);
    /* The loader may not have mapped all of it yet. */
    if (!layout_read(&search->memory, runtime->address, published, sizeof published))
        return PYTHON_ABSENT;
    return python_versions_adopt(&runtime->version, published) ? PYTHON_FOUND
                                                               : PYTHON_UNKNOWN_VERSION;
}

/* Another user's mappings are closed too, which leaves the name. */
static enum python_finding refusal(int32_t pid, const struct python_search *search, int error)
{
    struct proc_stat stat;
    bool likely = search->named_count > 0 || (proc_stat(pid, &stat) && begins(stat.name, "python"));
    return likely && (error == EACCES || error == EPERM) ? PYTHON_FORBIDDEN : PYTHON_ABSENT;
}

enum python_finding python_runtime_find(int32_t pid, struct python_runtime *runtime)
{
    struct python_search search = {0};
    char path[64];
    *runtime = (struct python_runtime){0};
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (readlink(path, search.program_path, sizeof search.program_path - 1) < 0 ||
        !proc_mappings(pid, visit_mapping, &search))
        return refusal(pid, &search, errno);
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    search.memory.memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (search.memory.memory_fd < 0)
        return refusal(pid, &search, errno);
    enum python_finding finding = examine(&search, search.program, runtime);
    for (size_t i = 0; finding == PYTHON_ABSENT && i < search.named_count; i++)
        finding = examine(&search, search.named[i], runtime);
    /* In a process that ends meanwhile every name is missing, as in a very old Python. */
    char byte;
    if (!layout_read(&search.memory, runtime->this_thread, &byte, 1))
        finding = PYTHON_ABSENT;
    close(search.memory.memory_fd);
    if (finding != PYTHON_FOUND)
        *runtime = (struct python_runtime){.hex_version = runtime->hex_version};
    return finding;
}
