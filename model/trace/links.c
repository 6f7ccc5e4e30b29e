/* One table gives both the writing and the reading of a link's arguments. */
#include "model/trace/links.h"

#include <stddef.h>
#include <string.h>

#define TEXT(key, member)                                                                          \
    {                                                                                              \
        key, offsetof(struct element_link, member), false                                          \
    }
#define NUMBER(key, member)                                                                        \
    {                                                                                              \
        key, offsetof(struct element_link, member), true                                           \
    }

static const struct link_field {
    const char *key;
    size_t offset;
    bool is_number;
} fields[] = {
    TEXT("media", media),
    TEXT("bin", bin),
    TEXT("to_factory", to.factory),
    TEXT("from_factory", from.factory),
    TEXT("to_pad", to.pad),
    TEXT("from_pad", from.pad),
    TEXT("to", to.name),
    TEXT("from", from.name),
    NUMBER("to_id", to.id),
    NUMBER("from_id", from.id),
};

uint32_t links_add(struct trace *trace, const struct element_link *link)
{
    uint32_t chain = 0;
    for (const struct link_field *field = fields; field < fields + COUNT_OF(fields); field++) {
        struct argument argument = {.key = trace_add_text(trace, field->key), .next = chain};
        if (field->is_number)
            memcpy(&argument.number, (const char *)link + field->offset, sizeof argument.number);
        else
            memcpy(&argument.text, (const char *)link + field->offset, sizeof argument.text);
        chain = trace_add_argument(trace, argument);
    }
    return chain;
}

struct element_link links_read(const struct trace *trace, const struct label *label)
{
    struct element_link link = {0};
    const struct argument *argument = trace_argument(trace, label->arguments);
    for (size_t i = COUNT_OF(fields); i-- > 0 && argument;) {
        if (strcmp(trace_text(trace, argument->key), fields[i].key) != 0)
            continue;
        if (fields[i].is_number)
            memcpy((char *)&link + fields[i].offset, &argument->number, sizeof argument->number);
        else
            memcpy((char *)&link + fields[i].offset, &argument->text, sizeof argument->text);
        argument = trace_argument(trace, argument->next);
    }
    return link;
}

static uint32_t top_bits(uint64_t value, int bits)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)((value ^ value >> 29) * UINT64_C(0xd6e8feb86659fd93) >> (64 - bits));
}

uint32_t links_key(uint64_t stamp, uint64_t memory)
{
    uint32_t place = top_bits(memory, 31);
    if (stamp == LINK_NO_STAMP)
        return memory ? place : 0;
    return 1U << 31 | top_bits(stamp, 31 - LINK_MEMORY_BITS) << LINK_MEMORY_BITS |
           links_memory(place);
}
