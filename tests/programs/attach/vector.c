/* Holds a pattern in every vector register, at the widest size that the processor has, through a
 * long loop with no system call; and on x86-64 in the red zone too. */
#include <string.h>
#include <sys/auxv.h>

#include "tests/programs/attach/awkward.h"

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(list, instruction) ".irp n," list "\n" instruction "\n.endr\n"

enum {
    SPINS = 1000000,
    MOST_BYTES = 34 * 256
};

/* Each loads `from`, spins, stores to `to`, and returns how many bytes that was. */
typedef size_t holder(const unsigned char *from, unsigned char *to, long spins);
holder hold_widest, hold_plain;

// clang-format off
#ifdef __x86_64__
#define HOLDER(name, list, move, kind, bytes, count)                                               \
    ".text\n" name ":\n"                                                                           \
    EACH(list, move " \\n*" bytes "(%rdi), %" kind "\\n")                                          \
    EACH(LOW, "mov \\n*8+" count "*" bytes "(%rdi), %rax; mov %rax, \\n*8-128(%rsp)")              \
    "1: dec %rdx; jnz 1b\n"                                                                        \
    EACH(list, move " %" kind "\\n, \\n*" bytes "(%rsi)")                                          \
    EACH(LOW, "mov \\n*8-128(%rsp), %rax; mov %rax, \\n*8+" count "*" bytes "(%rsi)")              \
    "mov $(" count "*" bytes "+128), %eax; ret\n"
__asm__(HOLDER("hold_widest", ALL, "vmovdqu64", "zmm", "64", "32")
        HOLDER("hold_wide", LOW, "vmovdqu", "ymm", "32", "16")
        HOLDER("hold_plain", LOW, "movdqu", "xmm", "16", "16"));
holder hold_wide;
#define BEST (__builtin_cpu_supports("avx512f") ? hold_widest                                      \
              : __builtin_cpu_supports("avx") ? hold_wide : hold_plain)
#else
/* d8 to d15 belong to the caller. */
#define KEEP(move) EACH("8,9,10,11,12,13,14,15", move " d\\n, [sp, (\\n-8)*8]")
#define HOLDER(name, load, store, size)                                                            \
    ".text\n.balign 4\n.globl " name "\n" name ": hint 34; sub sp, sp, 64\n" KEEP("str") load      \
    "1: subs x2, x2, 1; b.ne 1b\n" store KEEP("ldr") size "; add sp, sp, 64; ret\n"
#define SVE(move, base)                                                                            \
    EACH(ALL, move " z\\n, [" base ", \\n, mul vl]") EACH(LOW, move " p\\n, [x3, \\n, mul vl]")
#define PREDICATES(base) "addvl x3, " base ", 16; addvl x3, x3, 16\n"
__asm__(".arch armv8.2-a+sve\n"
        HOLDER("hold_widest", PREDICATES("x0") SVE("ldr", "x0"), PREDICATES("x1") SVE("str", "x1"),
               "rdvl x0, 17; add x0, x0, x0")
        HOLDER("hold_plain", EACH(ALL, "ldr q\\n, [x0, \\n*16]"),
               EACH(ALL, "str q\\n, [x1, \\n*16]"), "mov x0, 512"));
#define BEST (getauxval(AT_HWCAP) & 1 << 22 ? hold_widest : hold_plain)
#endif
// clang-format on

void vector_step(void)
{
    static unsigned char from[MOST_BYTES], to[MOST_BYTES];
    static uint32_t seed;
    for (size_t i = 0; i < sizeof from; i++) {
        seed = seed * 1664525 + 1013904223;
        from[i] = (unsigned char)(seed >> 24);
    }
    holder *hold = BEST;
    size_t size = hold(from, to, SPINS);
    EXPECT(memcmp(from, to, size) == 0);
}
