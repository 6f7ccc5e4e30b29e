/* Its GPU events name no device and no launch. A copy is a "Kernel" too, with a grid of -1. */
#include "model/formats/chrome/onnx_runtime.h"

#include <string.h>

/* From a name such as MemcpyDeviceArrayToHost. */
static const char *copy_name(const char *name)
{
    bool to_host = strstr(name, "ToHost");
    if (strstr(name, "MemcpyHost"))
        return to_host ? "HtoH" : "HtoD";
    return !strstr(name, "MemcpyDevice") ? "" : to_host ? "DtoH" : "DtoD";
}

void onnx_runtime_translate(struct trace *trace, struct record *record)
{
    const char **category = &record->texts[KEY_CATEGORY];
    if (strcmp(*category, "Session") == 0) {
        *category =
            strcmp(record->texts[KEY_NAME], "model_run") == 0 ? "user_annotation" : "cpu_op";
        trace->origin = ORIGIN_ONNX_RUNTIME;
    } else if (strcmp(*category, "Kernel") == 0 && record_has(record, KEY_GRID) &&
               !record_has(record, KEY_DEVICE)) {
        record_set(record, KEY_DEVICE, 0);
        trace->origin = ORIGIN_ONNX_RUNTIME;
        if (record->numbers[KEY_GRID] >= 0)
            return;
        *category = "gpu_memcpy";
        record->texts[KEY_NAME] = copy_name(record->texts[KEY_NAME]);
    }
}
