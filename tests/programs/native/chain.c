/* Calls that nest in an order that a number picks, through frames of several shapes. Each leaves
 * old return addresses in the unused parts of later frames. ENTRY names this build of them. */
#include <stddef.h>

#define APART static __attribute__((noinline))

typedef void chain_end(void);
long ENTRY(unsigned long path, int varying, chain_end *end);

APART long small(unsigned long path, int varying, chain_end *end)
{
    return ENTRY(path, varying, end) + 1;
}

APART long large(unsigned long path, int varying, chain_end *end)
{
    volatile char room[700];
    room[path % sizeof room] = 1;
    return ENTRY(path, varying, end) + room[path % sizeof room];
}

APART long varied(unsigned long path, int varying, chain_end *end)
{
    volatile char room[path % 300 + 1];
    room[0] = 1;
    return ENTRY(path, varying, end) + room[0];
}

long ENTRY(unsigned long path, int varying, chain_end *end)
{
    static long (*volatile const pointer)(unsigned long, int, chain_end *) = small;
    if (path == 0) {
        end();
        return 0;
    }
    switch (path % 4) {
    case 0:
        return small(path / 4, varying, end) + 2;
    case 1:
        return large(path / 4, varying, end) + 3;
    case 2:
        return pointer(path / 4, varying, end) + 4;
    default:
        return (varying ? varied : large)(path / 4, varying, end) + 5;
    }
}
