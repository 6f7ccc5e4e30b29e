/* Translates the events of ONNX Runtime's profiler into PyTorch's. Others are left as they are. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_ONNX_RUNTIME_H
#define DSTOP_MODEL_FORMATS_CHROME_ONNX_RUNTIME_H

#include "model/formats/chrome/records.h"

void onnx_runtime_translate(struct trace *trace, struct record *record);

#endif
