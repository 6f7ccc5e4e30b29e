/* The table of versions, and the places of the same fields among the published offsets. */
#include "capture/python/python_versions.h"

#include <stddef.h>
#include <string.h>

#include "model/base/array.h"

#define FRAME_OBJECTS                                                                              \
    .thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_name = 112,                  \
    .code_filename = 104, .code_first_line = 40, .code_line_table = 120, .code_instructions = 48,  \
    .ascii_data = 48, .compact_data = 72
#define INTERPRETER_FRAMES                                                                         \
    .frame_instruction = 56, .instruction_form = PYTHON_INSTRUCTION_POINTER, .code_name = 120,     \
    .code_filename = 112, .code_qualified_name = 128, .code_line_table = 136
#define FROM_3_12                                                                                  \
    INTERPRETER_FRAMES, .frame_previous = 8, .frame_code = 0, .code_first_line = 68,               \
                        .code_version = 92, .ascii_data = 40, .compact_data = 56

/* clang-format off */
static const struct python_version versions[] = {
    {.layout = {.minor = 8, FRAME_OBJECTS, .frame_instruction = 104},
     .runtime_interpreter = 40, .runtime_main_thread = 72, .runtime_gil = 1152,
     .runtime_collecting = 544, .interpreter_threads = 8, .interpreter_modules = 56,
     .thread_pthread = 176, .frame_state = 116, .executing_state = 1},
    {.layout = {.minor = 9, FRAME_OBJECTS, .frame_instruction = 104},
     .runtime_interpreter = 40, .runtime_main_thread = 72, .runtime_gil = 352,
     .interpreter_collecting = 816, .interpreter_threads = 8, .interpreter_modules = 856,
     .thread_pthread = 176, .frame_state = 116, .executing_state = 1},
    {.layout = {.minor = 10, FRAME_OBJECTS, .frame_instruction = 96,
                .instruction_form = PYTHON_INSTRUCTION_UNITS},
     .runtime_interpreter = 40, .runtime_main_thread = 72, .runtime_gil = 352,
     .interpreter_collecting = 816, .interpreter_threads = 8, .interpreter_modules = 856,
     .thread_pthread = 176, .frame_state = 108, .executing_state = 0},
    {.layout = {.minor = 11, INTERPRETER_FRAMES, .thread_frame = 56, .has_cframe = 1,
                .cframe_frame = 8, .frame_previous = 48, .frame_code = 32, .frame_owner = 69,
                .code_first_line = 72, .code_instructions = 184, .code_first_traceable = 168,
                .ascii_data = 48, .compact_data = 72},
     .runtime_interpreter = 48, .runtime_main_thread = 80, .runtime_gil = 360,
     .interpreter_collecting = 848, .interpreter_threads = 16, .interpreter_modules = 888,
     .thread_pthread = 152, .thread_native_id = 160,
     .type_cached_keys = 872, .return_opcodes = {83, 83}},
    {.layout = {.minor = 12, FROM_3_12, .thread_frame = 56, .has_cframe = 1, .frame_owner = 70,
                .code_instructions = 192, .code_first_traceable = 176},
     .runtime_interpreter = 48, .runtime_main_thread = 64, .interpreter_gil = 1040,
     .interpreter_collecting = 312, .interpreter_threads = 72, .interpreter_modules = 944,
     .thread_pthread = 136, .thread_native_id = 144,
     .type_cached_keys = 880, .return_opcodes = {83, 121}},
    {.layout = {.minor = 13, FROM_3_12, .thread_frame = 72, .frame_owner = 70,
                .code_instructions = 200, .code_first_traceable = 184},
     .runtime_interpreter = 640, .runtime_main_thread = 656, .interpreter_gil = 7752,
     .interpreter_collecting = 7600, .interpreter_threads = 7344, .interpreter_modules = 7656,
     .thread_pthread = 152, .thread_native_id = 160,
     .type_cached_keys = 880, .values_items = 8, .return_opcodes = {36, 103}},
    {.layout = {.minor = 14, FROM_3_12, .thread_frame = 72, .frame_owner = 74,
                .code_instructions = 208, .code_first_traceable = 192},
     .runtime_interpreter = 816, .runtime_main_thread = 832, .interpreter_gil = 7784,
     .interpreter_collecting = 7600, .interpreter_threads = 7344, .interpreter_modules = 7688,
     .thread_pthread = 152, .thread_native_id = 160,
     .type_cached_keys = 880, .values_items = 8, .return_opcodes = {35, 35}},
};
/* clang-format on */

const struct python_version *python_versions_find(unsigned minor)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].layout.minor == minor)
            return &versions[i];
    return NULL;
}

enum {
    FIRST_PUBLISHING_MINOR = 13,
    FREE_THREADED_WORD = 2
};

#define FIELD(name) offsetof(struct python_version, name)
/* A field is the sum of one or two words of _Py_DebugOffsets, in 3.13 and in 3.14, and `plus`. */
static const struct published_field {
    size_t field;
    uint8_t words[2][2];
    uint8_t plus;
} published[] = {
    {FIELD(runtime_interpreter), {{5}, {5}}, 8},
    {FIELD(runtime_main_thread), {{5}, {5}}, 24},
    {FIELD(interpreter_gil), {{15}, {16}}, 0},
    {FIELD(interpreter_collecting), {{10, 72}, {11, 82}}, 0},
    {FIELD(interpreter_threads), {{9}, {9}}, 0},
    {FIELD(interpreter_modules), {{11}, {12}}, 0},
    {FIELD(thread_pthread), {{24}, {27}}, 0},
    {FIELD(thread_native_id), {{25}, {28}}, 0},
    {FIELD(layout.thread_frame), {{23}, {26}}, 0},
};

bool python_versions_adopt(struct python_version *version,
                           const uint64_t runtime[PYTHON_PUBLISHED_BYTES / 8])
{
    if (version->layout.minor < FIRST_PUBLISHING_MINOR)
        return true;
    if (memcmp(runtime, "xdebugpy", 8) != 0 || runtime[FREE_THREADED_WORD])
        return false;
    for (size_t i = 0; i < COUNT_OF(published); i++) {
        const uint8_t *words = published[i].words[version->layout.minor - FIRST_PUBLISHING_MINOR];
        uint64_t sum = runtime[words[0]] + (words[1] ? runtime[words[1]] : 0) + published[i].plus;
        uint16_t offset = (uint16_t)sum;
        if (offset != sum)
            return false;
        memcpy((char *)version + published[i].field, &offset, sizeof offset);
    }
    return true;
}
