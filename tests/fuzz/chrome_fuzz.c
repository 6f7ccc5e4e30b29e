/* Fuzzes the importer of PyTorch traces and of dstop's own JSON, and the telling apart of files. */
#include "tests/fuzz/loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    loading_try(bytes, count);
    return 0;
}
