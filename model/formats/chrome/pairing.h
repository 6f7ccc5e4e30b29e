/* Joins the events that begin and end something into one that has a duration. It keeps the phase
 * of the first: "B" for a thread's own, and "b" for one that any thread may end. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PAIRING_H
#define DSTOP_MODEL_FORMATS_CHROME_PAIRING_H

#include "model/formats/chrome/records.h"

struct pairing;

/* `take` gets the joined events, and all other records as they come. */
struct pairing *pairing_open(struct ingest *ingest,
                             void (*take)(void *context, const struct record *record),
                             void *context);
void pairing_close(struct pairing *pairing);
void pairing_take(struct pairing *pairing, const struct record *record);
/* What has not ended is given the file's end. */
void pairing_end_pass(struct pairing *pairing);

#endif
