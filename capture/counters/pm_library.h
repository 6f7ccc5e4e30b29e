/* Loads a libcupti for its counters, calls it, and puts its errors into words. Only the helper
 * process uses this. */
#ifndef DSTOP_CAPTURE_COUNTERS_PM_LIBRARY_H
#define DSTOP_CAPTURE_COUNTERS_PM_LIBRARY_H

#include "capture/counters/pm_abi.h"
#include "model/base/error.h"

#define EACH_PM_CALL(ROW)                                                                          \
    ROW(PM_INITIALIZE, cuptiProfilerInitialize)                                                    \
    ROW(PM_CHIP, cuptiDeviceGetChipName)                                                           \
    ROW(PM_HOST, cuptiProfilerHostInitialize)                                                      \
    ROW(PM_METRICS, cuptiProfilerHostConfigAddMetrics)                                             \
    ROW(PM_CONFIG_SIZE, cuptiProfilerHostGetConfigImageSize)                                       \
    ROW(PM_CONFIG, cuptiProfilerHostGetConfigImage)                                                \
    ROW(PM_PASSES, cuptiProfilerHostGetNumOfPasses)                                                \
    ROW(PM_EVALUATE, cuptiProfilerHostEvaluateToGpuValues)                                         \
    ROW(PM_ENABLE, cuptiPmSamplingEnable)                                                          \
    ROW(PM_SETTINGS, cuptiPmSamplingSetConfig)                                                     \
    ROW(PM_IMAGE_SIZE, cuptiPmSamplingGetCounterDataSize)                                          \
    ROW(PM_IMAGE_RESET, cuptiPmSamplingCounterDataImageInitialize)                                 \
    ROW(PM_START, cuptiPmSamplingStart)                                                            \
    ROW(PM_DECODE, cuptiPmSamplingDecodeData)                                                      \
    ROW(PM_IMAGE_INFO, cuptiPmSamplingGetCounterDataInfo)                                          \
    ROW(PM_SAMPLE_TIMES, cuptiPmSamplingCounterDataGetSampleInfo)                                  \
    ROW(PM_STOP, cuptiPmSamplingStop)                                                              \
    ROW(PM_DISABLE, cuptiPmSamplingDisable)

enum pm_call {
#define ROW(id, function) id,
    EACH_PM_CALL(ROW)
#undef ROW
    PM_CALLS
};

struct pm_library {
    int (*calls[PM_CALLS])(struct pm_head *parameters);
    int last_result; /* of pm_library_call */
};

/* The library stays loaded. */
bool pm_library_load(struct pm_library *library, const char *path, struct error *error);
bool pm_library_call(struct pm_library *library, enum pm_call call, struct pm_head *parameters,
                     struct error *error);

#endif
