/* What importers share: the processes of a foreign trace, which are known only by pid, what was
 * recorded for each, and facts to look up. */
#ifndef DSTOP_MODEL_FORMATS_IMPORT_PROCESS_TABLE_H
#define DSTOP_MODEL_FORMATS_IMPORT_PROCESS_TABLE_H

#include "model/formats/import/ingest.h"

/* Begins the note for a file of a known tool that has no kernels. */
#define PROCESS_TABLE_NO_KERNELS "the file has no CUDA kernels: none ran, or they were not traced. "

struct process_table;

/* `guessed`: the file does not say which process its GPU work belongs to. */
struct process_table *process_table_open(struct ingest *ingest, bool guessed);
void process_table_close(struct process_table *table);
/* Finds, or else adds. `key` tells processes apart where pids alone do not. */
uint32_t process_table_process(struct process_table *table, int64_t key, int32_t pid);
uint32_t process_table_find(const struct process_table *table, int64_t key);
/* Finds, or else adds, a stream on this GPU. */
uint32_t process_table_stream(struct process_table *table, uint32_t process, uint32_t context,
                              uint32_t number, uint32_t gpu);
/* A map from a kind of fact, of the importer's choosing, and two numbers. */
void process_table_learn(struct process_table *table, int fact, int64_t a, int64_t b,
                         uint32_t value);
uint32_t process_table_recall(const struct process_table *table, int fact, int64_t a, int64_t b,
                              uint32_t otherwise);

/* Offers GPU work to the ingest. Work with no time that can be believed is counted as lost. */
void process_table_add_work(struct process_table *table, uint32_t lane, struct slice work,
                            bool timed);
/* Offers a CUDA call likewise. */
void process_table_add_call(struct process_table *table, uint32_t lane, struct slice call,
                            bool failed);
/* Records that the file says were lost, and cannot place. */
void process_table_lose(struct process_table *table, uint32_t process, uint64_t count);
uint16_t process_table_sync_kind(bool on_stream, bool on_event);
/* Marks as covered, over the whole file, each source of which a process shows any sign, but for the
 * `missing` ones (bits). Adds the losses, and if there are no kernels, the note `no_kernels`. */
void process_table_finish(struct process_table *table, uint32_t missing, const char *no_kernels);
/* For a file that is cut off: each source is known only up to its last slice. */
void process_table_cut_coverage(struct trace *trace);

#endif
