/* NVIDIA's management library, loaded at run time. Any call may take long. */
#ifndef DSTOP_CAPTURE_METERS_NVML_H
#define DSTOP_CAPTURE_METERS_NVML_H

#include "capture/meters/gauge.h"
#include "model/base/error.h"

struct nvml;

struct nvml_gpu {
    char name[96], uuid[96];
};

struct nvml_process {
    int32_t pid;
    uint64_t memory_bytes; /* 0 when the driver does not tell */
};

typedef ARRAY(struct nvml_process) nvml_process_list;

struct nvml *nvml_open(struct error *error);
void nvml_close(struct nvml *nvml);
unsigned nvml_count(const struct nvml *nvml);
const struct nvml_gpu *nvml_gpu(const struct nvml *nvml, unsigned index);
/* Adds each GPU's gauges, which need `nvml` to stay open. One that is there already is replaced
 * only if it has no way to be read. */
void nvml_find(struct nvml *nvml, gauge_list *gauges);
/* The processes that have a CUDA context on the GPU. The ids may be another pid namespace's. */
bool nvml_processes(const struct nvml *nvml, unsigned index, nvml_process_list *list);

#endif
