/* Py_FinalizeEx first marks Python as ended, and only then frees other threads' states. A reader
 * counts itself in before it looks at that mark. Python's imports of free and munmap lead to
 * stand-ins, which look at the mark too, and once it is set wait for the readers to leave. So a
 * reader takes no lock, and can lose its core at any point.
 *
 * Python's own calls of the stand-ins also tell when it runs, and so that it is still loaded. */
#include "capture/agent/sites/interpreter.h"

#include <errno.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/core/timing.h"

enum {
    LOCK_WAIT_MS = 2,
    READERS_MS = 1000
};

/* None of Python's three takes the GIL or a lock. They are set once. */
static int (*is_initialized)(void);
static const void *(*own_thread_state)(void);
static const void *code_type;
static void (*real_free)(void *block);
static int (*real_munmap)(void *address, size_t size_bytes);

static atomic_bool guarded, running;
static atomic_int readers;

__attribute__((noinline)) static void await_readers(void)
{
    int saved = errno;
    atomic_thread_fence(memory_order_seq_cst);
    for (int64_t since_ns = timing_now_ns(); readers > 0 && timing_pause(since_ns, READERS_MS);)
        continue;
    running = false;
    errno = saved;
}

static inline void follow_python(void)
{
    bool was = atomic_load_explicit(&running, memory_order_acquire);
    if (!is_initialized() == !was)
        return;
    if (was)
        await_readers();
    else
        running = true;
}

static void on_free(void *block)
{
    follow_python();
    real_free(block);
}

static int on_munmap(void *address, size_t size_bytes)
{
    follow_python();
    return real_munmap(address, size_bytes);
}

/* The first definition is the one that the loader binds to. dlsym can give a program's own PLT
 * entry, which would lead back to the stand-in. */
static void *first_definition(const char *name)
{
    void *address = NULL;
    for (const struct link_map *map = loader_first(); map && !address; map = map->l_next) {
        struct module module;
        loader_describe(&module, map);
        const Elf64_Sym *symbol = module_definition(&module, name);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            break;
        address = module_symbol(&module, name);
    }
    return address;
}

static bool redirect(struct module *module, struct redirect one)
{
    module->witness = NULL;
    module_redirect(module, &one, 1);
    return module->witness;
}

static void adopt(struct module *module)
{
    void *own = module_symbol(module, "PyGILState_GetThisThreadState");
    if (own && !own_thread_state) {
        own_thread_state = (const void *(*)(void))own;
        is_initialized = (int (*)(void))module_symbol(module, "Py_IsInitialized");
        code_type = first_definition("PyCode_Type");
        real_free = (void (*)(void *))first_definition("free");
        real_munmap = (int (*)(void *, size_t))first_definition("munmap");
        atomic_thread_fence(memory_order_seq_cst);
    }
    if (!own || own != (void *)own_thread_state || !is_initialized ||
        module_symbol(module, "Py_IsInitialized") != (void *)is_initialized)
        return;
    guarded = redirect(module, (struct redirect){"free", real_free, on_free, false}) &&
              redirect(module, (struct redirect){"munmap", real_munmap, on_munmap, false});
    if (guarded && is_initialized())
        running = true;
}

bool interpreter_find(void)
{
    static uint64_t looked_adds;
    if (running || loader_adds() == looked_adds)
        return true;
    if (!loader_lock(LOCK_WAIT_MS))
        return false;
    looked_adds = loader_adds();
    for (const struct link_map *map = loader_first(); map && !running; map = map->l_next) {
        struct module module;
        loader_describe(&module, map);
        adopt(&module);
    }
    loader_unlock();
    return true;
}

bool interpreter_found(void)
{
    return guarded;
}

void interpreter_after_fork(void)
{
    readers = 0;
}

const void *interpreter_enter(void)
{
    if (!running || !guarded)
        return NULL;
    readers++;
    const void *state = running && is_initialized() ? own_thread_state() : NULL;
    if (!state)
        readers--;
    return state;
}

void interpreter_leave(void)
{
    atomic_fetch_sub_explicit(&readers, 1, memory_order_release);
}

bool interpreter_is_code_type(const void *type)
{
    return type == code_type;
}
