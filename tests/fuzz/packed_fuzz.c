/* Fuzzes unpacking, and the choice among an archive's files. It differs from chrome_fuzz.c in its
 * seeds. */
#include "tests/fuzz/loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    loading_try(bytes, count);
    return 0;
}
