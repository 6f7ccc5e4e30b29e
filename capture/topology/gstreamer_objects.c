/* Each read is one system call, so objects are read word by word and lists are bounded. */
#include "capture/topology/gstreamer_objects.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "capture/agent/gstreamer/abi.h"
#include "capture/process/proc.h"

enum {
    LEAST_PAGE_BYTES = 4096,
    MOST_OWNED = 1024,
    /* A task's own frame lies above those of any callback, such as Python's. */
    MOST_STACK_BYTES = 256 << 10,
    THREAD_NAME_BYTES = 16,
};

/* How many bytes could be read. It stops at the first page that is not there. */
static size_t read_some(int32_t pid, uint64_t address, void *bytes, size_t size_bytes)
{
    struct iovec local = {bytes, size_bytes}, remote = {(void *)(uintptr_t)address, size_bytes};
    ssize_t length =
        address < LEAST_PAGE_BYTES ? 0 : process_vm_readv(pid, &local, 1, &remote, 1, 0);
    return length < 0 ? 0 : (size_t)length;
}

uint64_t gstreamer_objects_word(int32_t pid, uint64_t object, size_t offset)
{
    uint64_t word;
    return object && read_some(pid, object + offset, &word, sizeof word) == sizeof word ? word : 0;
}

struct object_text gstreamer_objects_name(int32_t pid, uint64_t object)
{
    struct object_text name = {""};
    read_some(pid, gstreamer_objects_word(pid, object, offsetof(struct abi_object, name)),
              name.text, sizeof name.text - 1);
    return name;
}

struct object_text gstreamer_objects_factory(int32_t pid, uint64_t element)
{
    uint64_t type_class = gstreamer_objects_word(pid, element, 0);
    return gstreamer_objects_name(
        pid, gstreamer_objects_word(pid, type_class, offsetof(struct abi_element_class, factory)));
}

void gstreamer_objects_owned(int32_t pid, uint64_t owner, size_t offset, object_list *owned)
{
    uint64_t node = gstreamer_objects_word(pid, owner, offset), cell[2];
    for (int i = 0; i < MOST_OWNED && read_some(pid, node, cell, sizeof cell) == sizeof cell; i++) {
        if (gstreamer_objects_word(pid, cell[0], offsetof(struct abi_object, parent)) != owner ||
            !ARRAY_PUSH(*owned, cell[0]))
            return;
        node = cell[1];
    }
}

/* GStreamer calls a task's thread element:pad. */
static bool is_task_pad(int32_t pid, uint64_t pad, const char *thread_name)
{
    uint64_t element = gstreamer_objects_word(pid, pad, offsetof(struct abi_object, parent));
    struct object_text name = gstreamer_objects_name(pid, element);
    if (!name.text[0] || name.text[0] != thread_name[0])
        return false;
    char whole[2 * sizeof name];
    snprintf(whole, sizeof whole, "%s:%s", name.text, gstreamer_objects_name(pid, pad).text);
    if (strncmp(whole, thread_name, THREAD_NAME_BYTES - 1) != 0)
        return false;
    object_list pads = {0};
    bool found = false;
    gstreamer_objects_owned(pid, element, offsetof(struct abi_element, pads), &pads);
    for (size_t i = 0; i < pads.count; i++)
        found |= pads.items[i] == pad;
    free(pads.items);
    return found;
}

/* The file ends with the stack pointer and the program counter, or says "running". */
static uint64_t stack_pointer(int32_t pid, int32_t tid, bool *running)
{
    char text[256];
    char *space = proc_read(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid) > 0
                      ? strrchr(text, ' ')
                      : text;
    *running = !space;
    if (!space || space == text)
        return 0;
    *space = '\0';
    return (space = strrchr(text, ' ')) ? strtoull(space, NULL, 16) : 0;
}

bool gstreamer_objects_task_pad(int32_t pid, int32_t tid, uint64_t *pad)
{
    char name[THREAD_NAME_BYTES + 1] = "";
    bool running;
    uint64_t top = stack_pointer(pid, tid, &running), *words = malloc(MOST_STACK_BYTES);
    proc_read(name, sizeof name, "/proc/%d/task/%d/comm", pid, tid);
    name[strcspn(name, "\n")] = '\0';
    size_t count = words ? read_some(pid, top, words, MOST_STACK_BYTES) / sizeof *words : 0;
    *pad = 0;
    for (size_t i = 0; !*pad && i < count; i++)
        if (words[i] % sizeof *words == 0 && words[i] >> 48 == 0 &&
            words[i] - top > MOST_STACK_BYTES && is_task_pad(pid, words[i], name))
            *pad = words[i];
    free(words);
    return !running;
}
