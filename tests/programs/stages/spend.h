/* Spends a known time, in each of the ways that a stage can. */
#ifndef DSTOP_TESTS_PROGRAMS_STAGES_SPEND_H
#define DSTOP_TESTS_PROGRAMS_STAGES_SPEND_H

void spend_asleep(unsigned length_us);
/* By the thread's CPU clock, so that a loaded machine does not shorten it. */
void spend_on_cpu(unsigned length_us);
/* Launches one kernel and returns at once. With no GPU the process ends. */
void spend_on_gpu(unsigned length_us);
void spend_waiting_for_gpu(void);

#endif
