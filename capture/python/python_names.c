/* It follows sys.modules, so it knows of no module that the program has not imported itself. */
#include "capture/python/python_names.h"

#include <string.h>

static uint64_t read_global(struct python_view view, uint64_t modules, const char *module_name,
                            const char *name, struct python_global *global)
{
    uint64_t module = python_objects_item(view, modules, module_name, &global->module);
    return python_objects_item(view, python_memory_word(view.memory, module + PYTHON_MODULE_DICT),
                               name, &global->variable);
}

static bool read_name(struct python_view view, uint64_t object, char text[PYTHON_NAME_BYTES])
{
    return python_objects_text(view, python_objects_attribute(view, object, "_name"), text,
                               PYTHON_NAME_BYTES) &&
           text[0];
}

static void read_threads(struct python_names *names, struct python_view view,
                         struct python_tids *tids, uint64_t active)
{
    struct python_entries entries = python_objects_entries(view, active);
    for (uint32_t i = 0; i < entries.count; i++) {
        struct python_thread_name name;
        uint64_t thread = python_objects_value(view, &entries, i);
        /* A dummy stands for a thread that Python did not start, whose own name says more. */
        if (!thread || python_objects_has_type(view, thread, "_DummyThread") ||
            !read_name(view, thread, name.text))
            continue;
        name.tid = python_tids_of_pthread(
            tids, view, python_objects_number(view, python_objects_key(view, &entries, i)));
        if (name.tid && !ARRAY_PUSH(names->threads, name))
            return;
    }
}

bool python_names_read(struct python_names *names, struct python_view view,
                       struct python_tids *tids)
{
    const struct python_version *version = &view.runtime->version;
    uint64_t runtime = view.runtime->address, interpreter;
    names->threads.count = 0;
    names->worker[0] = '\0';
    python_memory_begin(view.memory);
    if (!python_memory_read(view.memory, runtime + version->runtime_interpreter, &interpreter,
                            sizeof interpreter))
        return false;
    uint64_t modules =
        interpreter ? python_memory_word(view.memory, interpreter + version->interpreter_modules)
                    : 0;
    if (!modules)
        return true;
    uint64_t active = read_global(view, modules, "threading", "_active", &names->active_threads);
    read_threads(names, view, tids, active);
    if (!active) {
        struct python_thread_name first = {.text = "MainThread"};
        first.tid = python_tids_of_pthread(
            tids, view, python_memory_word(view.memory, runtime + version->runtime_main_thread));
        if (first.tid)
            (void)ARRAY_PUSH(names->threads, first);
    }
    uint64_t process = read_global(view, modules, "multiprocessing.process", "_current_process",
                                   &names->current_process);
    if (!read_name(view, process, names->worker) || strcmp(names->worker, "MainProcess") == 0)
        names->worker[0] = '\0';
    return true;
}
