/* Fuzzes the importer of Nsight Systems exports. */
#include "tests/fuzz/loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    loading_try_database(bytes, count, 0);
    return 0;
}
