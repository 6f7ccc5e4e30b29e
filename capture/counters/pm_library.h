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

/* Those of libnvperf_host, which may be missing. */
#define EACH_NVPERF_CALL(ROW)                                                                      \
    ROW(NVPERF_SCRATCH, NVPW_Device_MetricsEvaluator_CalculateScratchBufferSize)                   \
    ROW(NVPERF_OPEN, NVPW_Device_MetricsEvaluator_Initialize)                                      \
    ROW(NVPERF_LOOKUP, NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest)                 \
    ROW(NVPERF_ATTRIBUTES, NVPW_MetricsEvaluator_SetDeviceAttributes)                              \
    ROW(NVPERF_EVALUATE, NVPW_MetricsEvaluator_EvaluateToGpuValues)

enum pm_call {
#define ROW(id, function) id,
    EACH_PM_CALL(ROW)
    EACH_NVPERF_CALL(ROW)
#undef ROW
        PM_CALLS
};

struct pm_library {
    int (*calls[PM_CALLS])(struct pm_head *parameters);
    uint32_t version; /* as cuptiGetVersion gives it */
    int last_result;  /* of pm_library_call */
};

/* The library stays loaded. */
bool pm_library_load(struct pm_library *library, const char *path, struct error *error);
bool pm_library_call(struct pm_library *library, enum pm_call call, struct pm_head *parameters,
                     struct error *error);

/* For a call whose failure needs no words. */
static inline bool pm_library_try(const struct pm_library *library, enum pm_call call,
                                  struct pm_head *parameters)
{
    return library->calls[call] && library->calls[call](parameters) == 0;
}

#endif
