/* Follows the interpreter's own reading of its options. Any thread. */
#include "capture/process/python_command.h"

#include <stdio.h>
#include <string.h>

#include "capture/process/proc.h"

enum {
    COMM_LENGTH = 15
};

static bool is_python(const char *name)
{
    return strncmp(name, "python", strlen("python")) == 0;
}

static bool copy_name(const char *text, size_t length, char *name, size_t size)
{
    return length > 0 && snprintf(name, size, "%.*s", (int)length, text) > 0;
}

static bool copy_base_name(const char *path, char *name, size_t size)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end), *base = slash ? slash + 1 : path;
    return copy_name(base, end - (size_t)(base - path), name, size);
}

/* multiprocessing starts its own helpers with -c. */
static bool copy_helper_name(const char *code, char *name, size_t size)
{
    static const char *const modules[] = {"multiprocessing.resource_tracker",
                                          "multiprocessing.forkserver", "multiprocessing.spawn"};
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        const char *found = strstr(code, modules[i]);
        if (found && strncmp(found + strlen(modules[i]), " import ", strlen(" import ")) == 0)
            return copy_name(modules[i], strlen(modules[i]), name, size);
    }
    return false;
}

bool python_command_script(const char *arguments, size_t arguments_bytes, char *name, size_t size)
{
    const char *last = arguments_bytes ? memrchr(arguments, '\0', arguments_bytes) : NULL;
    if (!last || !copy_base_name(arguments, name, size) || !is_python(name))
        return false;
    char wanted = '\0'; /* the option whose value comes next; '-' once options have ended */
    for (const char *at = arguments + strlen(arguments) + 1; at <= last; at += strlen(at) + 1) {
        const char *value = at;
        if (wanted == '-' || (!wanted && at[0] != '-'))
            return strcmp(at, "-") != 0 && copy_base_name(at, name, size);
        if (!wanted && strcmp(at, "-") == 0)
            return false;
        if (!wanted && at[1] == '-') {
            wanted = (char)(!at[2] ? '-' : strcmp(at, "--check-hash-based-pycs") == 0 ? 'X' : 0);
            continue;
        }
        if (!wanted) {
            value = at + strcspn(at, "cmWX");
            wanted = *value;
            if (!wanted || !*++value)
                continue;
        }
        if (wanted == 'm')
            return copy_name(value, strlen(value), name, size);
        if (wanted == 'c')
            return copy_helper_name(value, name, size);
        wanted = '\0';
    }
    return false;
}

static bool read_script(int32_t pid, char *name, size_t size)
{
    char arguments[4096];
    ssize_t length = proc_read(arguments, sizeof arguments, "/proc/%d/cmdline", pid);
    return length > 0 && python_command_script(arguments, (size_t)length, name, size);
}

static bool is_plain(const char *comm, const char *script)
{
    return is_python(comm) || strncmp(comm, script, COMM_LENGTH) == 0;
}

void python_command_process_name(int32_t pid, const char *comm, char *name, size_t size)
{
    if (!read_script(pid, name, size) || !is_plain(comm, name))
        snprintf(name, size, "%s", comm);
}

bool python_command_is_plain_name(int32_t pid, const char *comm)
{
    char script[256];
    return is_python(comm) || (read_script(pid, script, sizeof script) && is_plain(comm, script));
}
