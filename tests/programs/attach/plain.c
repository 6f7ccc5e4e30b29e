/* Uses nothing but libc, so that it can be linked statically, with musl, or without libdl and
 * libpthread on an old glibc. Runs until its input ends. */
#include <unistd.h>

int main(void)
{
    char byte;
    return write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 0;
}
