/* From 3.12 a code object's version tells whether it is the same. Before, its names and its line
 * table are compared: a loop that compiles and frees code repeats their addresses too. */
#include "capture/python/python_codes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/container.h"
#include "capture/process/proc.h"
#include "capture/python/python_lines.h"

enum {
    MOST_KEPT_BYTES = 4 << 20,
    MOST_TABLE_BYTES = 256 << 10, /* code with a longer one has no lines */
    CODE_HEADER_BYTES = 200
};

struct python_codes {
    int32_t pid;
    struct intern *ids; /* by address */
    ARRAY(struct python_code *) codes;
    ARRAY(uint8_t) table; /* being read */
    size_t kept_bytes;
    uint64_t serial, doubts;
};

/* What a code object holds now. Its line table is in `table` above. */
struct code_reading {
    unsigned char header[CODE_HEADER_BYTES];
    char function[PYTHON_NAME_BYTES], file[PYTHON_PATH_BYTES];
};

static bool found_in(int32_t pid, const char *folder, const char *name,
                     char path[PYTHON_PATH_BYTES])
{
    char resolved[PATH_MAX];
    return folder[0] == '/' &&
           snprintf(path, PYTHON_PATH_BYTES, "%s/%s", folder[1] ? folder : "", name) <
               PYTHON_PATH_BYTES &&
           container_resolve(pid, path, resolved);
}

/* 3.8 keeps a script's name as it was typed. The process may have left that folder since. */
static const char *make_absolute(int32_t pid, const char *name, char path[PYTHON_PATH_BYTES])
{
    char link[64], folder[PYTHON_PATH_BYTES] = "";
    if (name[0] == '/' || name[0] == '<' || !name[0])
        return name;
    const char *rest = strncmp(name, "./", 2) == 0 ? name + 2 : name;
    snprintf(link, sizeof link, "/proc/%d/cwd", pid);
    if ((readlink(link, folder, sizeof folder - 1) > 0 && found_in(pid, folder, rest, path)) ||
        (proc_variable(pid, "PWD", folder, sizeof folder) && found_in(pid, folder, rest, path)))
        return path;
    return name;
}

struct python_codes *python_codes_open(int32_t pid)
{
    struct python_codes *codes = calloc(1, sizeof *codes);
    if (codes)
        *codes = (struct python_codes){.pid = pid, .doubts = 1};
    return codes;
}

static void empty(struct python_code *code)
{
    free(code->function);
    free(code->file);
    free(code->given_file);
    free(code->line_table);
    *code = (struct python_code){.address = code->address};
}

static void forget_all(struct python_codes *codes)
{
    for (size_t i = 0; i < codes->codes.count; i++) {
        empty(codes->codes.items[i]);
        free(codes->codes.items[i]);
    }
    intern_close(codes->ids);
    codes->ids = NULL;
    codes->codes.count = codes->kept_bytes = 0;
}

void python_codes_close(struct python_codes *codes)
{
    if (!codes)
        return;
    forget_all(codes);
    free(codes->codes.items);
    free(codes->table.items);
    free(codes);
}

void python_codes_doubt(struct python_codes *codes)
{
    codes->doubts++;
}

void python_codes_trim(struct python_codes *codes)
{
    if (codes->kept_bytes > MOST_KEPT_BYTES)
        forget_all(codes);
}

static uint64_t word_at(const struct code_reading *reading, size_t offset)
{
    uint64_t word;
    memcpy(&word, reading->header + offset, sizeof word);
    return word;
}

/* 0 for a field that this version lacks. */
static int32_t int_at(const struct code_reading *reading, size_t offset)
{
    return offset ? (int32_t)word_at(reading, offset) : 0;
}

static bool read_content(struct python_codes *codes, struct python_view view,
                         struct code_reading *reading)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    uint64_t table = word_at(reading, layout->code_line_table);
    uint64_t table_bytes = python_memory_word(view.memory, table + PYTHON_OBJECT_SIZE);
    uint16_t name = layout->code_qualified_name ? layout->code_qualified_name : layout->code_name;
    codes->table.count = table_bytes <= MOST_TABLE_BYTES ? table_bytes : 0;
    if (table_bytes > MOST_TABLE_BYTES)
        memset(reading->header + layout->code_first_line, 0, sizeof(int32_t));
    return python_memory_word(view.memory, table + PYTHON_OBJECT_TYPE) ==
               view.runtime->bytes_type &&
           ARRAY_RESERVE(codes->table, codes->table.count + 1) &&
           python_memory_read(view.memory, table + PYTHON_BYTES_DATA, codes->table.items,
                              codes->table.count) &&
           python_objects_text(view, word_at(reading, name), reading->function,
                               sizeof reading->function) &&
           python_objects_text(view, word_at(reading, layout->code_filename), reading->file,
                               sizeof reading->file);
}

static bool has_content(const struct python_codes *codes, const struct python_code *code,
                        const struct code_reading *reading, int32_t first_line)
{
    return code->serial && code->first_line == first_line &&
           strcmp(code->function, reading->function) == 0 &&
           strcmp(code->given_file, reading->file) == 0 &&
           code->line_table_bytes == codes->table.count &&
           memcmp(code->line_table, codes->table.items, codes->table.count) == 0;
}

static bool copy_content(struct python_codes *codes, struct python_code *code,
                         const struct code_reading *reading, int32_t first_line)
{
    char path[PYTHON_PATH_BYTES];
    empty(code);
    code->function = strdup(reading->function);
    code->given_file = strdup(reading->file);
    code->file = strdup(make_absolute(codes->pid, reading->file, path));
    code->line_table = malloc(codes->table.count + 1);
    if (!code->function || !code->given_file || !code->file || !code->line_table)
        return false;
    memcpy(code->line_table, codes->table.items, codes->table.count);
    code->line_table_bytes = codes->table.count;
    code->first_line = first_line;
    code->last_offset_bytes = INT64_MIN;
    code->serial = ++codes->serial;
    codes->kept_bytes += code->line_table_bytes + strlen(code->function) + 2 * strlen(code->file);
    return true;
}

bool python_codes_recheck(struct python_codes *codes, struct python_view view,
                          struct python_code *code, bool fetched)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    struct code_reading reading;
    if (!python_memory_read(view.memory, code->address, reading.header, sizeof reading.header) ||
        word_at(&reading, PYTHON_OBJECT_TYPE) != view.runtime->code_type || !word_at(&reading, 0))
        return false;
    uint32_t version = (uint32_t)int_at(&reading, layout->code_version);
    if (code->version_holds && version == code->version)
        return true;
    if (!read_content(codes, view, &reading))
        return false;
    int32_t first_line = int_at(&reading, layout->code_first_line);
    if (!has_content(codes, code, &reading, first_line) &&
        !copy_content(codes, code, &reading, first_line))
        return false;
    code->version_holds = fetched && version && version == code->version;
    code->version = version;
    code->begins_at_bytes = (int64_t)int_at(&reading, layout->code_first_traceable) * 2;
    code->instruction_bytes = layout->instruction_form == PYTHON_INSTRUCTION_POINTER
                                  ? (int64_t)int_at(&reading, PYTHON_OBJECT_SIZE) * 2
                                  : INT32_MAX;
    return true;
}

static struct python_code *entry_for(struct python_codes *codes, uint64_t address)
{
    if (!codes->ids && !(codes->ids = intern_open()))
        return NULL;
    uint32_t id = intern_find(codes->ids, &address, sizeof address);
    if (id < codes->codes.count)
        return codes->codes.items[id];
    struct python_code *code = calloc(1, sizeof *code);
    if (!code || !ARRAY_RESERVE(codes->codes, codes->codes.count + 1) ||
        intern_add(codes->ids, &address, sizeof address) == NO_ID) {
        free(code);
        return NULL;
    }
    code->address = address;
    codes->kept_bytes += 2 * sizeof *code;
    return codes->codes.items[codes->codes.count++] = code;
}

struct python_code *python_codes_find(struct python_codes *codes, struct python_view view,
                                      uint64_t address)
{
    struct python_code *code = entry_for(codes, address);
    if (!code ||
        (code->checked != codes->doubts && !python_codes_recheck(codes, view, code, false)))
        return NULL;
    code->checked = codes->doubts;
    return code;
}

uint32_t python_codes_line(struct python_code *code, unsigned minor, int64_t offset_bytes)
{
    if (offset_bytes != code->last_offset_bytes)
        code->last_line = python_lines_find(minor, code->line_table, code->line_table_bytes,
                                            code->first_line, offset_bytes);
    code->last_offset_bytes = offset_bytes;
    return code->last_line;
}

uint32_t python_codes_file(struct trace *trace, int32_t pid, const char *filename)
{
    char path[PYTHON_PATH_BYTES];
    return trace_add_text(trace, make_absolute(pid, filename, path));
}

bool python_codes_describe(struct trace *trace, int32_t pid, uint64_t address,
                           struct stack_frame *frame)
{
    struct python_runtime runtime;
    struct python_view view = {&runtime, python_memory_open(pid)};
    struct python_codes *codes = python_codes_open(pid);
    const struct python_code *code =
        view.memory && codes && python_runtime_find(pid, &runtime) == PYTHON_FOUND
            ? python_codes_find(codes, view, address)
            : NULL;
    if (code)
        *frame =
            (struct stack_frame){.function = trace_add_text(trace, code->function),
                                 .file = trace_add_text(trace, code->file),
                                 .line = code->first_line > 0 ? (uint32_t)code->first_line : 0};
    python_codes_close(codes);
    python_memory_close(view.memory);
    return code;
}
