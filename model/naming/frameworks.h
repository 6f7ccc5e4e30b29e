/* What dstop knows about the ranges and streams of DeepStream, Holoscan, TensorRT and PyTorch. It
 * is all data, in one table. Counters are taken out earlier, by names.h.
 * Each answer costs some string comparisons: keep it by names_stem_key, on which alone it depends.
 */
#ifndef DSTOP_MODEL_NAMING_FRAMEWORKS_H
#define DSTOP_MODEL_NAMING_FRAMEWORKS_H

#include "model/trace/trace.h"

/* A process that shows several is called by the first. */
enum framework {
    FRAMEWORK_DEEPSTREAM,
    FRAMEWORK_HOLOSCAN,
    FRAMEWORK_PYTORCH,
    FRAMEWORK_TENSORRT,
    FRAMEWORK_GSTREAMER,
    FRAMEWORK_NONE
};

enum range_trait {
    RANGE_NOT_WORK = 1,  /* a framework's bookkeeping: neither a stage nor a model */
    RANGE_FOLDS = 2,     /* the ranges nested in it are its parts, as TensorRT's layers are */
    RANGE_IN_TO_OUT = 4, /* follows a buffer across threads, and so holds none */
    RANGE_SCHEDULED = 8, /* one turn that a scheduler gave an operator */
    RANGE_ENVELOPE = 16, /* a framework's bracket around the user's stages */
    RANGE_WAITS = 32,    /* its name says that it waits: a stage, but never the bottleneck */
};

/* The longest rest between two RANGE_SCHEDULED turns that is the scheduler's own doing. GXF's
 * multi-threaded one looks again at an operator that was not ready only after 5 ms. */
#define SCHEDULER_RECESS_NS 6e6

/* From the process's flags and its ranges' domains. */
enum framework frameworks_of(const struct trace *trace, uint32_t process);
/* "DeepStream"; "" for none. */
const char *frameworks_name(enum framework framework);
/* The enum range_trait bits of a label. */
unsigned frameworks_traits(const struct trace *trace, uint32_t label);

/* These return either `buffer` or text that the trace lends. */

/* The stage of a range or element: "resize" for "tick codelet: resize", "nvinfer 1 queueInput" for
 * "queueInput batch_num=7" in "GstNvInfer: UID=1"; with no rule, names_stem. */
const char *frameworks_stage(const struct trace *trace, struct slice slice, char *buffer,
                             size_t size);
/* The same for a model, of which one may have several stages: "nvinfer 1". */
const char *frameworks_model(const struct trace *trace, struct slice slice, char *buffer,
                             size_t size);
/* The model that a stream's NVTX name stands for: "nvinfer 1" for "nvdsinfer_infer_uid=1". With no
 * rule, the name itself, which may be "". */
const char *frameworks_stream(const struct trace *trace, uint32_t stream, char *buffer,
                              size_t size);

#endif
