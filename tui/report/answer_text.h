/* The head of the text report: the answer, the health table and the stalls. */
#ifndef DSTOP_TUI_REPORT_ANSWER_TEXT_H
#define DSTOP_TUI_REPORT_ANSWER_TEXT_H

#include "tui/report/report_data.h"
#include "tui/report/wording.h"

/* What the first lines are about. */
enum answer_kind {
    ANSWER_PATH, /* it is stuck, or drops frames */
    ANSWER_STALLS,
    ANSWER_BOTTLENECK,
    ANSWER_VERDICT,
};

enum answer_kind answer_text_kind(const struct report *report);
struct wording answer_text_sentence(const struct report *report);
void answer_text_print(const struct report *report);
/* The bottleneck's lines of source and its evidence. */
void answer_text_evidence(const char *lead, const struct report *report);

#endif
