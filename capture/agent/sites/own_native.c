/* It reads only between the stack pointer and the top of the thread's own stack. A call that is
 * made on another stack, such as a coroutine's, gets no site. */
#include "capture/agent/sites/own_native.h"

#include <errno.h>

#include "capture/agent/sites/site_parts.h"

enum {
    /* The kernel maps nothing else within 128 MiB of the first thread's stack. */
    FIRST_STACK_BYTES = 64 << 20,
    MOST_FORKS = 32,
    MOST_STEPS = 2 * WIRE_NODES,
};

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier)

static void ask_bounds(struct own_native *own, uintptr_t pointer)
{
    /* Of the first thread, pthread_getattr_np reads /proc/self/maps, and tells how far the stack
     * could grow. In a child, the first thread may be on another's stack. */
    uintptr_t first_top = (uintptr_t)__libc_stack_end;
    *own = (struct own_native){first_top - FIRST_STACK_BYTES, first_top, true};
    if (threads_own_id() == gate.pid && first_top - pointer < FIRST_STACK_BYTES)
        return;
    int saved = errno;
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size_bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size_bytes);
        pthread_attr_destroy(&attributes);
    }
    if (first_top - (uintptr_t)bottom > size_bytes)
        *own = (struct own_native){(uintptr_t)bottom, (uintptr_t)bottom + size_bytes, true};
    errno = saved;
}

static size_t readable_bytes(struct own_native *own, uintptr_t pointer)
{
    if (!own->asked)
        ask_bounds(own, pointer);
    size_t size_bytes = pointer >= own->bottom && pointer < own->top ? own->top - pointer : 0;
    return (size_bytes < WIRE_STACK_BYTES ? size_bytes : WIRE_STACK_BYTES) & ~(size_t)7;
}

/* A word that an earlier call left behind can lead into a wrong branch, so others are kept. */
static uint32_t search(const struct wire_sites *sites, const volatile uint64_t *words, size_t count)
{
    uint16_t forks[MOST_FORKS];
    size_t fork_count = 0, at = sites->root;
    for (int steps = 0; steps < MOST_STEPS; steps++) {
        if (at == 0 && fork_count > 0)
            at = forks[--fork_count];
        if (at == 0 || at >= WIRE_NODES)
            break;
        struct wire_node node = wire_node_at(sites, at);
        if (node.word == WIRE_LEAF)
            return node.value;
        bool same = node.word < count && (uint32_t)words[node.word] == node.value;
        if (same && node.other && fork_count < MOST_FORKS)
            forks[fork_count++] = node.other;
        at = same ? at + 1 : node.other;
    }
    return 0;
}

static uint32_t known_site(struct writer *writer, uintptr_t pointer, size_t size_bytes)
{
    const struct wire_memory *pool = writer_hold(writer);
    if (!pool)
        return 0;
    const struct wire_sites *sites = &pool->control.sites;
    uint32_t generation = sites->generation;
    uint32_t site = search(sites, (const volatile uint64_t *)pointer, size_bytes / 8);
    if (sites->generation != generation)
        site = 0;
    writer_release(writer);
    return site;
}

__attribute__((noinline)) uint64_t own_native_site(struct own_native *own, struct writer *writer)
{
    static _Atomic uint64_t serial;
    /* Asking for the frame's address gives this function a frame pointer, before the next lines. */
    struct wire_registers registers = {.frame = (uintptr_t)__builtin_frame_address(0)};
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %0\n\tlea 0(%%rip), %1"
                     : "=r"(registers.stack), "=r"(registers.pc)
                     : "m"(registers.frame)
                     : "rbx", "memory");
#else
    __asm__ volatile("mov %0, sp\n\tadr %1, ."
                     : "=r"(registers.stack), "=r"(registers.pc)
                     : "m"(registers.frame)
                     : "x30", "memory");
#endif
    size_t size_bytes = readable_bytes(own, registers.stack);
    uint64_t site = known_site(writer, registers.stack, size_bytes);
    if (site || size_bytes == 0)
        return site;
    site = WIRE_SITE_KEY | ++serial;
    struct site_piece pieces[] = {{&registers, sizeof registers},
                                  {(const void *)registers.stack, size_bytes}};
    return site_parts_send(writer, WIRE_NATIVE_STACK, site, pieces, 2) ? site : 0;
}
