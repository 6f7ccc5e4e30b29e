/* What the fuzz targets of the file readers share. */
#ifndef DSTOP_TESTS_FUZZ_LOADING_H
#define DSTOP_TESTS_FUZZ_LOADING_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

/* Loads the bytes as a file, whole and in part, and exports what loads. Aborts if a trace breaks a
 * promise of trace.h, a refusal has no message, or an export does not read back. */
void loading_try(const uint8_t *bytes, size_t count);
/* The same for a database, with its header made to carry this application id. */
void loading_try_database(const uint8_t *bytes, size_t count, uint32_t application);

#endif
