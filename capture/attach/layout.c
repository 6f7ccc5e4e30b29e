/* Reads and writes the target through /proc/PID/mem. */
#include "capture/attach/layout.h"

#include <string.h>
#include <unistd.h>

bool layout_read(const struct layout *layout, uint64_t address, void *bytes, size_t size)
{
    return pread(layout->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool layout_write(const struct layout *layout, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(layout->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool layout_is_current(const struct layout *layout)
{
    char byte;
    return layout_read(layout, layout->libc, &byte, 1);
}

const struct layout_mapping *layout_mapping_at(const struct layout *layout, uint64_t address)
{
    for (size_t i = 0; i < layout->mappings.count; i++)
        if (address >= layout->mappings.items[i].from && address < layout->mappings.items[i].to)
            return &layout->mappings.items[i];
    return NULL;
}

uint64_t layout_find_code(const struct layout *layout, uint64_t module, const void *code,
                          size_t size)
{
    unsigned char chunk[16384];
    for (size_t i = 0; module && i < layout->mappings.count; i++) {
        const struct layout_mapping *mapping = &layout->mappings.items[i];
        if (mapping->module != module || !mapping->code)
            continue;
        for (uint64_t at = mapping->from; at < mapping->to; at += sizeof chunk - size) {
            size_t length = mapping->to - at < sizeof chunk ? mapping->to - at : sizeof chunk;
            const unsigned char *found =
                layout_read(layout, at, chunk, length) ? memmem(chunk, length, code, size) : NULL;
            if (found)
                return at + (uint64_t)(found - chunk);
        }
    }
    return 0;
}
