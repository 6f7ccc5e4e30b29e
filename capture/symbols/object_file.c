/* Files are mapped, so that only the pages in use are read. Touching a mapping of a file that has
 * since been cut short would kill dstop, so every use begins by seeing that it is unchanged. */
#include "capture/symbols/object_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/symbols/function_index.h"
#include "model/base/array.h"
#include "model/base/intern.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

enum {
    MOST_CACHED_RULES = 4096,
    ENTRY_BYTES = 64
};

struct cached_rules {
    bool found;
    struct frame_rules rules;
};

struct object_file {
    struct object_file *next; /* of those that are shared */
    size_t users;
    int fd;
    struct stat status;
    void *image;
    Elf *elf;
    const Elf64_Phdr *segments;
    size_t segment_count;
    struct object_file *debug;
    bool changed, offered, names_read, cfi_read;
    enum object_detail detail;
    struct function_index *functions;
    struct source_lines *lines;
    Dwarf_CFI *cfi;
    struct intern *rule_ids;
    ARRAY(struct cached_rules) rules;
};

static struct object_file *shared_files;

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static void release(struct object_file *file)
{
    if (!file)
        return;
    function_index_close(file->functions);
    source_lines_close(file->lines);
    dwarf_cfi_end(file->cfi);
    intern_close(file->rule_ids);
    free(file->rules.items);
    elf_end(file->elf);
    free(file->image);
    if (file->fd >= 0)
        close(file->fd);
    free(file);
}

/* Takes the descriptor, or else the image. */
static struct object_file *begin(int fd, void *image, size_t image_bytes)
{
    struct object_file *file = calloc(1, sizeof *file);
    if (!file) {
        free(image);
        close(fd);
        return NULL;
    }
    *file = (struct object_file){.users = 1, .fd = fd, .image = image};
    elf_version(EV_CURRENT);
    if (image)
        file->elf = elf_memory(image, image_bytes);
    else if (fstat(fd, &file->status) == 0)
        file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    if (header && header->e_machine == OWN_MACHINE && header->e_phoff % 8 == 0 &&
        header->e_ident[EI_DATA] == ELFDATA2LSB &&
        elf_getphdrnum(file->elf, &file->segment_count) == 0)
        file->segments = elf64_getphdr(file->elf);
    if (file->segments)
        return file;
    release(file);
    return NULL;
}

struct object_file *object_file_open(int fd)
{
    struct stat status;
    struct object_file *file = fstat(fd, &status) == 0 ? shared_files : NULL;
    while (file && !is_same(&file->status, &status))
        file = file->next;
    if (file) {
        file->users++;
        close(fd);
    } else if ((file = begin(fd, NULL, 0))) {
        file->next = shared_files;
        shared_files = file;
    }
    return file;
}

struct object_file *object_file_of_image(void *bytes, size_t size_bytes)
{
    return begin(-1, bytes, size_bytes);
}

void object_file_close(struct object_file *file)
{
    if (!file || --file->users > 0)
        return;
    struct object_file **link = &shared_files, *debug = file->debug;
    while (*link && *link != file)
        link = &(*link)->next;
    if (*link)
        *link = file->next;
    release(file);
    release(debug);
}

static bool is_unchanged(struct object_file *file)
{
    struct stat status;
    file->changed =
        file->changed ||
        (file->fd >= 0 && (fstat(file->fd, &status) != 0 || !is_same(&status, &file->status)));
    return !file->changed;
}

bool object_file_is_intact(struct object_file *file)
{
    return is_unchanged(file) && (!file->debug || is_unchanged(file->debug));
}

const char *object_file_debug_link(struct object_file *file)
{
    GElf_Word checksum;
    const char *name = !file->offered && !file->names_read && object_file_is_intact(file)
                           ? dwelf_elf_gnu_debuglink(file->elf, &checksum)
                           : NULL;
    return name && !strchr(name, '/') ? name : NULL;
}

/* libdw's own function for this would bring in all of libdwfl, with xz and bzip2. */
static size_t find_build_id(Elf *elf, const char **id)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data = header && header->sh_type == SHT_NOTE ? elf_getdata(section, NULL) : NULL;
        GElf_Nhdr note;
        size_t name_at, id_at;
        if (data && gelf_getnote(data, 0, &note, &name_at, &id_at) > 0 &&
            note.n_type == NT_GNU_BUILD_ID) {
            *id = (const char *)data->d_buf + id_at;
            return note.n_descsz;
        }
    }
    return 0;
}

void object_file_offer_debug(struct object_file *file, int fd)
{
    struct object_file *debug = fd >= 0 ? begin(fd, NULL, 0) : NULL;
    const char *id = NULL, *debug_id = NULL;
    size_t size = debug ? find_build_id(file->elf, &id) : 0;
    file->offered = true;
    if (size > 0 && find_build_id(debug->elf, &debug_id) == size && memcmp(id, debug_id, size) == 0)
        file->debug = debug;
    else
        release(debug);
}

bool object_file_shift(struct object_file *file, uint64_t offset, uint64_t size_bytes,
                       uint64_t *shift)
{
    for (size_t i = 0, count = object_file_is_intact(file) ? file->segment_count : 0; i < count;
         i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        *shift = segment->p_vaddr - segment->p_offset;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < offset + size_bytes &&
            offset < segment->p_offset + segment->p_filesz)
            return true;
    }
    return false;
}

const uint8_t *object_file_bytes(struct object_file *file, uint64_t address, size_t size_bytes)
{
    size_t file_bytes;
    const char *bytes = object_file_is_intact(file) ? elf_rawfile(file->elf, &file_bytes) : NULL;
    for (size_t i = 0; bytes && i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        uint64_t within = address - segment->p_vaddr, offset = segment->p_offset + within;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            size_bytes <= segment->p_filesz - within && offset <= file_bytes &&
            size_bytes <= file_bytes - offset)
            return (const uint8_t *)bytes + offset;
    }
    return NULL;
}

/* The start of the function in one row of .eh_frame_hdr's table. */
static uint64_t start_in(const uint8_t *table, uint64_t base, size_t row)
{
    int32_t offset;
    memcpy(&offset, table + 8 * row, sizeof offset);
    return base + (uint64_t)offset;
}

bool object_file_extent(struct object_file *file, uint64_t address, uint64_t *from, uint64_t *to)
{
    /* The version, and the only encodings that linkers use. Two words follow, and the table. */
    static const uint8_t format[] = {1, 0x1b, 0x03, 0x3b};
    uint64_t base = 0, end = 0;
    for (size_t i = 0, count = object_file_is_intact(file) ? file->segment_count : 0; i < count;
         i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_GNU_EH_FRAME)
            base = segment->p_vaddr;
        else if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            end = segment->p_vaddr + segment->p_filesz;
    }
    const uint8_t *header = object_file_bytes(file, base, 12);
    if (!header || memcmp(header, format, sizeof format) != 0)
        return false;
    uint32_t rows;
    memcpy(&rows, header + 8, sizeof rows);
    const uint8_t *table = object_file_bytes(file, base + 12, (size_t)rows * 8);
    size_t low = 0;
    for (size_t high = table ? rows : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (start_in(table, base, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    *from = start_in(table, base, low - 1);
    *to = low < rows ? start_in(table, base, low) : end;
    return *from <= address && address < *to;
}

bool object_file_is_entry(struct object_file *file, uint64_t address)
{
    return object_file_is_intact(file) && address - elf64_getehdr(file->elf)->e_entry < ENTRY_BYTES;
}

static void read_names(struct object_file *file)
{
    if (file->names_read)
        return;
    file->names_read = true;
    Elf *fullest = file->debug ? file->debug->elf : file->elf;
    file->lines = source_lines_open(fullest);
    file->functions = function_index_open(fullest, SHT_SYMTAB);
    file->detail = file->lines ? OBJECT_LINES : file->functions ? OBJECT_SYMBOLS : OBJECT_EXPORTS;
    if (!file->functions)
        file->functions = function_index_open(file->elf, SHT_DYNSYM);
    if (!file->functions && file->image)
        file->detail = OBJECT_UNREAD;
}

static bool read_rules(struct object_file *file, uint64_t address, struct frame_rules *rules)
{
    if (!object_file_is_intact(file))
        return false;
    if (!file->cfi_read)
        file->cfi = dwarf_getcfi_elf(file->elf);
    file->cfi_read = true;
    if (frame_rules_read(file->cfi, address, rules))
        return true;
    read_names(file);
    return frame_rules_read(source_lines_cfi(file->lines), address, rules);
}

const struct frame_rules *object_file_rules(struct object_file *file, uint64_t address)
{
    if (!file->rule_ids || file->rules.count == MOST_CACHED_RULES) {
        intern_close(file->rule_ids);
        file->rule_ids = intern_open();
        file->rules.count = 0;
    }
    uint32_t id = file->rule_ids && ARRAY_RESERVE(file->rules, file->rules.count + 1)
                      ? intern_add(file->rule_ids, &address, sizeof address)
                      : NO_ID;
    if (id == NO_ID)
        return NULL;
    struct cached_rules *cached = &file->rules.items[id];
    if (id == file->rules.count) {
        cached->found = read_rules(file, address, &cached->rules);
        file->rules.count++;
    }
    return cached->found ? &cached->rules : NULL;
}

size_t object_file_places(struct object_file *file, uint64_t address,
                          struct source_place places[SOURCE_LINES_MOST_PLACES])
{
    places[0] = (struct source_place){0};
    if (!object_file_is_intact(file))
        return 1;
    read_names(file);
    size_t count = source_lines_find(file->lines, address, places);
    const char *symbol = function_index_find(file->functions, address);
    if (symbol)
        places[0].function = symbol;
    return count > 0 ? count : 1;
}

enum object_detail object_file_detail(struct object_file *file)
{
    if (!object_file_is_intact(file))
        return OBJECT_UNREAD;
    read_names(file);
    return file->detail;
}
