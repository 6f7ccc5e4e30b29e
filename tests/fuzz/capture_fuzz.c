/* Fuzzes the loader of captures. */
#include "model/formats/capture/schema.h"
#include "tests/fuzz/loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    loading_try_database(bytes, count, SCHEMA_APPLICATION);
    return 0;
}
