/* What unwinding starts from: some of a thread's registers, and the top of its stack. */
#ifndef DSTOP_CAPTURE_SYMBOLS_STACK_COPY_H
#define DSTOP_CAPTURE_SYMBOLS_STACK_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* DWARF's numbers. REGISTER_RETURN is the link register, which x86-64 has only in name. */
enum {
#ifdef __aarch64__
    REGISTER_FRAME = 29,
    REGISTER_RETURN = 30,
    REGISTER_STACK = 31,
    REGISTER_COUNT = 32
#else
    REGISTER_FRAME = 6,
    REGISTER_STACK = 7,
    REGISTER_RETURN = 16,
    REGISTER_COUNT = 17
#endif
};

struct register_file {
    uint64_t pc;
    uint64_t values[REGISTER_COUNT];
    uint32_t known; /* bits by number */
};

struct stack_copy {
    struct register_file registers; /* of which pc and REGISTER_STACK must be known */
    const void *bytes;              /* from the stack pointer up */
    size_t size_bytes;
    int64_t time_ns;  /* on clock_now_ns()'s clock */
    uint64_t *missed; /* if not NULL, is raised to the highest address that was asked for in vain */
};

static inline void stack_copy_set(struct register_file *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

/* False where the word at this address of the thread was not copied. */
static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - copy->registers.values[REGISTER_STACK];
    if (offset >= copy->size_bytes || copy->size_bytes - offset < sizeof *word) {
        if (copy->missed && *copy->missed < address)
            *copy->missed = address;
        return false;
    }
    memcpy(word, (const char *)copy->bytes + offset, sizeof *word);
    return true;
}

/* Without the signature that aarch64 may keep above a code address's 48 bits. */
static inline uint64_t stack_copy_unsigned(uint64_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

#endif
