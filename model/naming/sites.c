/* Code is told by its path alone, so that a capture gives the same sites on any machine. */
#include "model/naming/sites.h"

#include <stdio.h>
#include <string.h>

#include "model/base/text.h"

static const char *const package_folders[] = {"/site-packages/", "/dist-packages/"};

/* Packages that call the user's code, or that it calls, and never are the program. */
static const char *const known_packages[] = {
    "anyio",         "cuda",        "cupy",        "cupyx",       "cv2",        "fastapi",
    "flask",         "gi",          "grpc",        "gunicorn",    "holoscan",   "IPython",
    "jax",           "jaxlib",      "joblib",      "keras",       "lightning",  "numba",
    "numpy",         "nvtx",        "onnxruntime", "PIL",         "polygraphy", "pycuda",
    "pyds",          "ray",         "rclpy",       "scipy",       "starlette",  "tensorflow",
    "tensorrt",      "timm",        "torch",       "torchvision", "tqdm",       "transformers",
    "triton",        "ultralytics", "uvicorn",     "click",       "typer",      "pkg_resources",
    "pyservicemaker"};

static const char *const system_folders[] = {"/lib/",       "/lib64/",         "/usr/lib/",
                                             "/usr/lib64/", "/usr/local/cuda", "/usr/local/nvidia/",
                                             "/opt/ros/",   "/memfd:dstop",    "["};

/* Libraries that are as often bundled with a program, or installed by conda. GStreamer's ORC
 * compiles into a temporary file. */
static const char *const known_modules[] = {
    "dstop-agent", "ld-linux",   "libc.so",     "libc-2.",        "libc10",      "libcublas",
    "libcuda",     "libcudnn",   "libcufft",    "libcupti",       "libcurand",   "libcusolver",
    "libcusparse", "libffi",     "libgcc_s",    "libglib-",       "libgobject-", "libgomp",
    "libgst",      "libgxf",     "libholoscan", "libm.so",        "libnpp",      "libnvbuf",
    "libnvds",     "libnvidia-", "libnvinfer",  "libonnxruntime", "libopencv",   "liborc-",
    "orcexec.",    "libpthread", "libpython",   "libstdc++",      "libtorch",    "python3"};

/* What a compiler links or inlines into the user's own program. */
static const char *const runtime_functions[] = {"__cuda",
                                                "__device_stub",
                                                "__gnu_cxx::",
                                                "__libc_",
                                                "__wrapper__device_stub",
                                                "cub::",
                                                "cudart::",
                                                "execute_native_thread_routine",
                                                "libcudart_static_",
                                                "nvinfer1::",
                                                "std::",
                                                "thrust::"};
static const char *const header_folders[] = {"/usr/include/", "/include/c++/", "/usr/local/cuda",
                                             "/site-packages/", "/dist-packages/"};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

/* What follows the first of the folders that the path holds, or NULL. */
static const char *after_any(const char *path, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(path, folders[i]))
            return strstr(path, folders[i]) + strlen(folders[i]);
    return NULL;
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static bool is_python_library(const char *file)
{
    /* <string> and <stdin> can be the program; the standard library makes the others. */
    if (file[0] == '<')
        return strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0;
    return after_any(file, package_folders, COUNT_OF(package_folders)) ||
           strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
           strstr(file, "/torchinductor_");
}

/* A function's name without its return type and parameters. */
static const char *bare_function(const char *name, size_t *length)
{
    const char *start = name, *at = name;
    for (int depth = 0; *at; at++) {
        if (text_starts_with(at, "(anonymous namespace)::"))
            start = (at += strlen("(anonymous namespace)::") - 1) + 1;
        else if (text_starts_with(at, "operator"))
            at += strlen("operator") - 1 + (text_starts_with(at, "operator()") ? 2 : 0);
        else if (*at == '<' || *at == '{')
            depth++;
        else if (depth > 0 && (*at == '>' || *at == '}'))
            depth--;
        else if (depth == 0 && *at == ' ')
            start = at + 1;
        else if (depth == 0 && *at == '(')
            break;
    }
    *length = (size_t)(at - start);
    return start;
}

static bool is_native_library(const struct trace *trace, const struct stack_frame *frame)
{
    size_t length;
    const char *module = trace_text(trace, frame->module);
    const char *function = bare_function(trace_text(trace, frame->function), &length);
    bool runtime_call =
        text_starts_with(function, "cuda") && function[4] >= 'A' && function[4] <= 'Z';
    bool system_program = frame->line == 0 && (text_starts_with(module, "/usr/bin/") ||
                                               text_starts_with(module, "/bin/"));
    return system_program || starts_with_any(module, system_folders, COUNT_OF(system_folders)) ||
           starts_with_any(base_name(module), known_modules, COUNT_OF(known_modules)) ||
           is_python_library(module) || runtime_call || strcmp(function, "_start") == 0 ||
           starts_with_any(function, runtime_functions, COUNT_OF(runtime_functions)) ||
           after_any(trace_text(trace, frame->file), header_folders, COUNT_OF(header_folders));
}

bool sites_is_library(const struct trace *trace, uint32_t link)
{
    const struct stack_frame *frame = trace_frame(trace, link);
    return frame->module ? is_native_library(trace, frame)
                         : is_python_library(trace_text(trace, frame->file));
}

/* The installed package of a Python frame, and the length of its name; NULL for a known one. */
static const char *package_of(const struct trace *trace, const struct stack_frame *frame,
                              size_t *length)
{
    const char *package = frame->module ? NULL
                                        : after_any(trace_text(trace, frame->file), package_folders,
                                                    COUNT_OF(package_folders));
    *length = package ? strcspn(package, "/.") : 0;
    for (size_t i = 0; package && i < COUNT_OF(known_packages); i++)
        if (strlen(known_packages[i]) == *length && text_starts_with(package, known_packages[i]))
            return NULL;
    return package;
}

static uint32_t site_in_package(const struct trace *trace, uint32_t stack)
{
    const char *own = NULL;
    size_t own_length = 0, length;
    uint32_t site = 0;
    for (uint32_t link = stack; link; link = trace_frame(trace, link)->caller) {
        const char *package = package_of(trace, trace_frame(trace, link), &length);
        if (package && (length != own_length || !own || strncmp(package, own, length) != 0)) {
            own = package;
            own_length = length;
            site = link;
        }
    }
    return site;
}

/* pip's script for a console entry point, which only calls into the package. */
static bool is_entry_script(const struct trace *trace, const struct stack_frame *frame)
{
    return !frame->module && !frame->caller &&
           !strpbrk(base_name(trace_text(trace, frame->file)), ".<");
}

/* nvcc makes a host function with a kernel's name, which only calls that kernel's stub. */
static bool is_kernel_wrapper(const struct trace *trace, uint32_t link, uint32_t callee)
{
    const char *stub = callee ? trace_text(trace, trace_frame(trace, callee)->function) : "";
    if (!strstr(stub, "__device_stub"))
        return false;
    struct site_text name = sites_function(trace, link);
    name.text[strcspn(name.text, "<")] = '\0';
    return strstr(stub, strrchr(name.text, ':') ? strrchr(name.text, ':') + 1 : name.text);
}

uint32_t sites_of(const struct trace *trace, uint32_t stack)
{
    uint32_t link = stack, callee = 0;
    while (link && (sites_is_library(trace, link) || is_kernel_wrapper(trace, link, callee))) {
        callee = link;
        link = trace_frame(trace, link)->caller;
    }
    if (link && !is_entry_script(trace, trace_frame(trace, link)))
        return link;
    uint32_t installed = site_in_package(trace, stack);
    return installed ? installed : link;
}

uint32_t sites_or_library(const struct trace *trace, uint32_t stack)
{
    static const char *const plumbing[] = {"libc.so", "libc-2.", "libpthread", "threading.py", "["};
    uint32_t site = sites_of(trace, stack);
    for (uint32_t link = stack; link && !site; link = trace_frame(trace, link)->caller) {
        const struct stack_frame *frame = trace_frame(trace, link);
        const char *file = trace_text(trace, frame->module ? frame->module : frame->file);
        if (!starts_with_any(base_name(file), plumbing, COUNT_OF(plumbing)))
            site = link;
    }
    return site ? site : stack;
}

bool sites_same_function(const struct trace *trace, uint32_t a, uint32_t b)
{
    const struct stack_frame *one = trace_frame(trace, a), *other = trace_frame(trace, b);
    return one && other && one->function == other->function && one->file == other->file;
}

bool sites_same(const struct trace *trace, uint32_t a, uint32_t b)
{
    return a == b || (sites_same_function(trace, a, b) &&
                      trace_frame(trace, a)->line == trace_frame(trace, b)->line);
}

static bool is_comprehension(const char *name, size_t length)
{
    static const char *const names[] = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (length == strlen(names[i]) && text_starts_with(name, names[i]))
            return true;
    return false;
}

/* The innermost function of "main.<locals>.Model.forward.<locals>.<listcomp>": "Model.forward". */
static const char *python_function(const char *name, size_t *length)
{
    static const char between[] = ".<locals>.";
    const char *found = name;
    *length = strlen(name);
    for (const char *at = name, *end; at; at = end ? end + strlen(between) : NULL) {
        end = strstr(at, between);
        size_t part = end ? (size_t)(end - at) : strlen(at);
        if (!is_comprehension(at, part)) {
            found = at;
            *length = part;
        }
    }
    return found;
}

struct site_text sites_function(const struct trace *trace, uint32_t site)
{
    const struct stack_frame *frame = trace_frame(trace, site);
    struct site_text out = {""};
    if (!frame)
        return out;
    const char *name = frame->function ? trace_text(trace, frame->function)
                                       : base_name(trace_text(trace, frame->file));
    const struct stack_frame *caller = trace_frame(trace, frame->caller);
    size_t length = strlen(name);
    if (is_comprehension(name, length) && caller && caller->file == frame->file)
        name = trace_text(trace, caller->function);
    if (frame->function)
        name = frame->module ? bare_function(name, &length) : python_function(name, &length);
    snprintf(out.text, sizeof out.text, "%.*s", (int)(length < 120 ? length : 120), name);
    return out;
}

struct site_text sites_plain_function(const struct trace *trace, uint32_t site)
{
    struct site_text out = sites_function(trace, site);
    const char *dot = strrchr(out.text, '.');
    if (dot && !trace_frame(trace, site)->module)
        memmove(out.text, dot + 1, strlen(dot));
    return out;
}

struct site_text sites_place(const struct trace *trace, uint32_t site)
{
    const struct stack_frame *frame = trace_frame(trace, site);
    struct site_text out = {""};
    if (frame)
        snprintf(out.text, sizeof out.text, frame->line ? "%.60s:%u" : "%.60s",
                 base_name(trace_text(trace, frame->file)), frame->line);
    return out;
}

struct site_text sites_describe(const struct trace *trace, uint32_t site)
{
    const struct stack_frame *frame = trace_frame(trace, site);
    if (!frame || !frame->function)
        return sites_place(trace, site);
    struct site_text out;
    snprintf(out.text, sizeof out.text, "%.120s %s %.72s", sites_function(trace, site).text,
             frame->line ? "at" : "in", sites_place(trace, site).text);
    return out;
}
