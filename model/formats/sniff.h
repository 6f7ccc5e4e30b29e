/* Tells the kinds of file apart by their first bytes, once they are unpacked. */
#ifndef DSTOP_MODEL_FORMATS_SNIFF_H
#define DSTOP_MODEL_FORMATS_SNIFF_H

#include "model/formats/import/reader.h"

/* Completes a head whose first `count` bytes have been read. */
void sniff_head(struct file_head *head, size_t count);
/* NULL when no reader takes the file. */
const struct reader *sniff_reader(const struct file_head *head);
/* An Nsight Systems report, which nsys must export first. */
bool sniff_is_report(const struct file_head *head, const char *name);
/* SQLite's write-ahead log. */
bool sniff_is_log(const struct file_head *head);
/* Whether it is a known format that dstop does not read. The error then says what to do. */
bool sniff_is_unread(const struct file_head *head, const char *name, struct error *error);
/* False, with the error, for a database that is shorter than its header says. */
bool sniff_is_whole(int fd, const char *name, struct error *error);

#endif
