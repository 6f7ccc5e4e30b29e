/* Tells the kinds of file apart by their first bytes. */
#ifndef DSTOP_MODEL_FORMATS_SNIFF_H
#define DSTOP_MODEL_FORMATS_SNIFF_H

#include "model/formats/import/reader.h"

/* NULL, with what the file is and what to do about it, when no reader takes it. */
const struct reader *sniff_reader(int fd, const char *path, uint64_t size_bytes,
                                  struct error *error);

#endif
