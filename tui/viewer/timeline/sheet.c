/* A fact that has no room on its line is left out whole. */
#include "tui/viewer/timeline/sheet.h"

#include <stdarg.h>
#include <string.h>

#include "model/naming/caption.h"

enum {
    RANGES_LISTED = 64
};

bool sheet_fact(struct sheet *sheet, enum line line, const char *label, const char *format, ...)
{
    char text[FACT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (sheet->page) {
        page_wrap_text(page_label(sheet->page, label), STYLE_PLAIN, text);
        return true;
    }
    if (line == PAGE_ONLY)
        return true;
    struct pen *pen = &sheet->lines[line];
    int width = grid_text_width(pen->grid, label) + 1 + grid_text_width(pen->grid, text);
    if (pen->x > 1 && width > pen->end - pen->x)
        return false;
    grid_format(pen, STYLE_DIM, "%s ", label);
    grid_text(pen, STYLE_PLAIN, text);
    pen->x += 3;
    return true;
}

void sheet_title(struct sheet *sheet, const char *kind, const char *name)
{
    if (sheet->page) {
        page_heading(sheet->page, kind);
        if (name[0])
            page_wrap_text(page_label(sheet->page, "name"), STYLE_STRONG, name);
        return;
    }
    grid_format(&sheet->title, name[0] ? STYLE_DIM : STYLE_STRONG, " %s ", kind);
    if (name[0])
        grid_format(&sheet->title, STYLE_STRONG, "%s ", name);
}

void sheet_time(struct sheet *sheet, struct span span, unsigned flags)
{
    int64_t length_ns = span_length_ns(span);
    bool cut = flags & (LABEL_CUT_START | LABEL_CUT_END);
    sheet_fact(sheet, FIRST_LINE, "length", "%s%s", cut ? "at least " : "",
               units_time(length_ns).text);
    sheet_fact(sheet, FIRST_LINE, "at", "%s",
               units_seconds(span.from_ns - sheet->trace->zero_ns, sheet->page ? 1 : US_NS).text);
    if (cut)
        sheet_fact(sheet, PAGE_ONLY, "cut", "it %s the recording",
                   flags & LABEL_CUT_START ? "began before" : "had not ended with");
}

void sheet_path(struct sheet *sheet, const char *label, uint32_t thread, struct slice self)
{
    struct placed around[RANGES_LISTED];
    char text[FACT_BYTES], owner[CAPTION_BYTES], buffer[CAPTION_BYTES];
    size_t count = correlation_around(
        sheet->trace, thread, (struct span){self.start_ns, self.end_ns}, around, RANGES_LISTED);
    count -= count > 0 && memcmp(&around[count - 1].slice, &self, sizeof self) == 0;
    int room = sheet->page ? FACT_BYTES - 2 * RANGES_LISTED
                           : sheet->lines[SECOND_LINE].end + 1 - sheet->lines[SECOND_LINE].x;
    room -= (int)(strlen(label) + strlen(caption_thread(sheet->trace, thread, owner))) + 6;
    size_t first = count;
    for (; first > 0; first--) {
        room -= (int)strlen(caption_slice(sheet->trace, around[first - 1].slice, buffer)) + 3;
        if (room < 0 && first < count)
            break;
    }
    snprintf(text, sizeof text, "%s%s", owner, first > 0 ? " › …" : "");
    for (size_t i = first, used = strlen(text); i < count; i++, used = strlen(text))
        if (memcmp(&around[i].slice, &self, sizeof self) != 0)
            snprintf(text + used, sizeof text - used, " › %s",
                     caption_slice(sheet->trace, around[i].slice, buffer));
    sheet_fact(sheet, SECOND_LINE, label, "%s", text);
}
