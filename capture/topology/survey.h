/* Finds the links of a process's GStreamer pipelines, also those on which nothing moves, and adds a
 * SLICE_LINK for each about once a second. It only reads the process's memory. */
#ifndef DSTOP_CAPTURE_TOPOLOGY_SURVEY_H
#define DSTOP_CAPTURE_TOPOLOGY_SURVEY_H

#include "model/trace/trace.h"

struct survey;

struct survey *survey_open(void);
void survey_close(struct survey *survey);
/* The address of an element that has been seen at work. */
void survey_offer(struct survey *survey, uint64_t element);
void survey_poll(struct survey *survey, struct trace *trace, uint32_t process, int64_t time_ns);

#endif
