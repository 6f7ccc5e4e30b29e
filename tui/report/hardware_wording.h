/* The words for counters, residency and engines, which the report and the viewer have in common. */
#ifndef DSTOP_TUI_REPORT_HARDWARE_WORDING_H
#define DSTOP_TUI_REPORT_HARDWARE_WORDING_H

#include "tui/report/wording.h"

/* "SMs active 93%, warps 40%, ..." */
struct wording hardware_wording_shares(struct counter_shares shares);
/* The same with whose they are and what is full. `whole_ns` is the time that they should be of. */
struct wording hardware_wording_counters(const struct counter_figures *counters, int64_t whole_ns);
/* "Only 1.20 s of 5.00 s is known.", if that leaves out much. */
struct wording hardware_wording_part(int64_t known_ns, int64_t whole_ns);
/* Whole sentences on the switches, and on the time with no known holder. */
struct wording hardware_wording_slicing(const struct slicing *slicing, int64_t whole_ns);
/* That the kernels' lengths leave out other contexts' turns, if they do. */
struct wording hardware_wording_preempted(const struct gpu_utilization *use);
/* "infer (4112)" */
struct wording hardware_wording_process(const char *name, int32_t pid);
/* "150 jobs from convert, in thread src (4120) of app (4112)" */
struct wording hardware_wording_client(const struct trace *trace,
                                       const struct engine_client *client);

#endif
