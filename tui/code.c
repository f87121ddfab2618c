#include "tui/code.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "decoder/insn.h"

enum {
    LARGEST_SOURCE = 64 << 20,
    TAB_WIDTH = 8,
    /* Only a function's start is a known instruction boundary, so decoding begins there. */
    FARTHEST_START = 1 << 18,
    BYTES_BEFORE = 400,
    INSTRUCTIONS_AFTER = 60,
    NOTE_COLUMN = 56,
};

#define NOT_SHOWN SIZE_MAX

static bool read_source(const char *path, struct buffer *text)
{
    struct error error;
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    void *bytes = size > 0 && size <= LARGEST_SOURCE ? buffer_extend(text, (size_t)size) : NULL;
    bool done = bytes && file_read_at(fd, path, 0, bytes, (size_t)size, &error);
    close(fd);
    return done;
}

static void show_marker(struct page *page, bool is_chosen, const struct access *found)
{
    page_put(page, found && found->writes ? STYLE_WRITE : STYLE_READ,
             is_chosen ? " > "
             : found   ? " * "
                       : "   ");
}

static const struct access *access_at_source(const struct line *line, const char *file,
                                             uint32_t number)
{
    VEC_EACH (access, &line->accesses) {
        const struct code_frame *own = &access_own_code(access)->own;
        if (own->line == number && text_compare(own->file, file) == 0)
            return access;
    }
    return NULL;
}

static const char *without_tabs(struct buffer *out, const char *text, size_t size)
{
    size -= size && text[size - 1] == '\r';
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\t')
            buffer_printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
        else
            buffer_append(out, text + i, 1);
    }
    return buffer_text(out);
}

static size_t explain(struct page *page, const char *before, const char *name, const char *after)
{
    buffer_printf(page_draft(page), "%s%s%s", before, name, after);
    page_paragraph(page, STYLE_PLAIN, 2, buffer_text(&page->draft));
    return 0;
}

static size_t show_source_lines(struct page *page, const struct line *line,
                                const struct access *access, const char *text, uint32_t context)
{
    const struct code_frame *own = &access_own_code(access)->own;
    size_t focus = NOT_SHOWN;
    for (uint32_t number = 1; *text && number <= (uint64_t)own->line + context; number++) {
        size_t size = strcspn(text, "\n");
        if ((uint64_t)number + context >= own->line) {
            bool is_chosen = number == own->line;
            focus = is_chosen ? page->line_count : focus;
            show_marker(page, is_chosen,
                        is_chosen ? access : access_at_source(line, own->file, number));
            page_printf(page, STYLE_FAINT, "%5" PRIu32 "  ", number);
            page_put(page, is_chosen ? STYLE_STRONG : STYLE_PLAIN,
                     without_tabs(page_draft(page), text, size));
            page_end_line(page);
        }
        text += size + (text[size] == '\n');
    }
    return focus != NOT_SHOWN
               ? focus
               : explain(page, "", own->file, " has changed: it has no such line now.");
}

size_t show_source(struct page *page, struct patch *patch, const struct line *line,
                   const struct access *access, uint32_t context)
{
    const struct code_frame *own = &access_own_code(access)->own;

    if ((!own->file || !own->line) && access_own_code(access)->lack)
        return explain(page, "No source line is known for this code. ",
                       access_own_code(access)->lack, ".");
    if (!own->file || !own->line)
        return explain(page, "No source line is known for this code in ",
                       access->code->binary ? access->code->binary : "an unknown binary", ".");
    struct buffer text = {0};
    size_t focus =
        read_source(patch_source_path(patch, own->file), &text)
            ? show_source_lines(page, line, access, buffer_text(&text), context)
            : explain(page, "The source file ", own->file,
                      " cannot be read here. --source-root DIR says where the sources are.");
    buffer_free(&text);
    return focus;
}

static void show_instruction(struct page *page, const struct line *line,
                             const struct access *chosen, uint64_t address)
{
    const struct access *found = address == chosen->ip ? chosen : NULL;
    for (size_t i = 0; !found && i < line->accesses.count; i++)
        if (line->accesses.items[i].ip == address)
            found = &line->accesses.items[i];
    show_marker(page, found == chosen, found);
    page_printf(page, STYLE_FAINT, "%" PRIx64 "  ", address);
    page_put(page, found == chosen ? STYLE_STRONG : STYLE_PLAIN, buffer_text(&page->draft));
    if (found && found->data->field) {
        page_pad_to(page, (unsigned)max_u64(page->column + 2, NOTE_COLUMN));
        page_put(page, STYLE_NAME, found->data->field);
    }
    page_end_line(page);
}

size_t show_disassembly(struct page *page, struct machine *machine, const struct line *line,
                        const struct access *access)
{
    const struct code_name *code = access->code;
    uint64_t ip = access->ip, address = ip, end = UINT64_MAX;
    struct symbol function;
    if (machine_symbol(machine, access->pid, access->time, ip, &function) &&
        ip - function.start < min_u64(function.size, FARTHEST_START)) {
        address = function.start;
        end = add_saturating(function.start, function.size);
    }
    size_t focus = NOT_SHOWN;

    for (unsigned after = 0; after < INSTRUCTIONS_AFTER && address<end; after += address> ip) {
        uint8_t bytes[INSN_MAX_LENGTH];
        size_t size =
            machine_read_code(machine, access->pid, access->time, address, bytes, sizeof bytes);
        size_t length = insn_format(machine_arch(machine), bytes, size, address, page_draft(page));
        if (address < ip && (!length || length > ip - address)) {
            address = ip;
            continue;
        }
        if (!length || address + length < address)
            break;
        focus = address == ip ? page->line_count : focus;
        if (address >= ip || ip - address <= BYTES_BEFORE)
            show_instruction(page, line, access, address);
        address += length;
    }
    return focus != NOT_SHOWN
               ? focus
               : explain(page, "The code of ", code->binary ? code->binary : "this access",
                         " is not to be had here. --symfs DIR says where the binaries are.");
}
