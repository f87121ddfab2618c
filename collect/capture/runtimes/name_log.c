#include "collect/capture/runtimes/name_log.h"

#include "base/hash.h"

enum {
    NOTE_SIZE = 56 << 10,
    MOST_BYTES = 256 << 20,
};

void name_log_init(struct name_log *log)
{
    *log = (struct name_log){.kinds = TABLE_OF(uint64_t, uint64_t),
                             .methods = TABLE_OF(uint64_t, uint64_t)};
}

void name_log_free(struct name_log *log)
{
    buffer_free(&log->unsent);
    table_free(&log->kinds);
    table_free(&log->methods);
}

/* With nothing in the name that would end it or its line. */
static void put_name(struct buffer *lines, const char *name, char end)
{
    for (size_t i = 0; i < LONGEST_RUNTIME_NAME && name[i]; i++)
        buffer_u8(lines, (uint8_t)name[i] < ' ' ? '?' : (uint8_t)name[i]);
    buffer_u8(lines, (uint8_t)end);
}

/* The reader trims lines, and would take a blank last name for a missing one. */
static const char *never_blank(const char *name)
{
    return name[strspn(name, " ")] ? name : "?";
}

/* Frees the lines. */
static uint32_t number_of(struct name_log *log, struct table *known, struct buffer *lines)
{
    bool added;
    uint64_t hash = hash_bytes(lines->bytes, lines->size);
    const void *entry = lines->failed ? NULL : table_insert(known, &hash, &added);
    if (entry && added)
        buffer_append(&log->unsent, lines->bytes, lines->size);
    log->unsent.failed |= !entry;
    buffer_free(lines);
    return entry ? (uint32_t)table_index(known, entry) + 1 : 0;
}

uint32_t name_log_kind(struct name_log *log, enum runtime_form form, bool is_library,
                       const char *name, const struct runtime_field *fields, size_t field_count)
{
    struct buffer lines = {0};
    buffer_printf(&lines, "kind %x %x ", form, is_library);
    put_name(&lines, never_blank(name), '\n');
    for (size_t i = 0; i < field_count; i++) {
        const struct runtime_field *field = &fields[i];
        buffer_printf(&lines, "field %x %x %x ", field->offset, field->size, field->is_library);
        put_name(&lines, field->name, '\t');
        put_name(&lines, field->type, '\t');
        put_name(&lines, field->modifiers, '\t');
        put_name(&lines, never_blank(field->declarer), '\n');
    }
    return number_of(log, &log->kinds, &lines);
}

uint32_t name_log_method(struct name_log *log, const struct runtime_method *method)
{
    struct buffer line = {0};
    buffer_printf(&line, "method %x ", method->is_library);
    put_name(&line, never_blank(method->name), method->file ? '\t' : '\n');
    if (method->file)
        put_name(&line, method->file, '\n');
    return number_of(log, &log->methods, &line);
}

bool name_log_is_full(const struct name_log *log)
{
    return log->sent >= MOST_BYTES;
}

bool name_log_send(struct name_log *log, struct perf_writer *writer, struct error *error)
{
    static const char restart[] = "restart\n";
    struct buffer *text = &log->unsent;
    bool ok = !text->failed || FAIL_MEMORY(error);
    if (ok && log->follows_another && !log->sent && text->size)
        ok = perf_writer_note_part(writer, PART_RUNTIME_NAMES, RUNTIME_NAMES_VERSION, restart,
                                   strlen(restart), error);
    for (size_t at = 0, size; ok && at < text->size; at += size) {
        const char *start = text->bytes + at;
        const char *last = memrchr(start, '\n', min_u64(text->size - at, NOTE_SIZE));
        size = (size_t)(last + 1 - start);
        ok = perf_writer_note_part(writer, PART_RUNTIME_NAMES, RUNTIME_NAMES_VERSION, start, size,
                                   error);
    }
    log->sent += text->size;
    buffer_truncate(text, 0);
    return ok;
}
