#include "base/text.h"
#include "report/script/state.h"

struct shown_line {
    uint64_t tid;
    const char *text; /* in its file */
};

void source_code_init(struct source_code *code)
{
    *code = (struct source_code){.last_shown = TABLE_OF(struct shown_line, uint64_t)};
}

void source_code_free(struct source_code *code)
{
    source_texts_free(&code->texts);
    table_free(&code->last_shown);
}

static const char *line_at(struct script *script, const struct sample *sample, uint64_t address,
                           uint32_t *number)
{
    const struct code_name *name = code_name_of(script, sample, address);
    if (!name || !name->frames.count || !name->frames.items->file)
        return NULL;
    struct code_place place = {.pid = sample->pid, .time = sample->time, .ip = address};
    script->source_code.texts.namer = script->namer;
    const struct source_text *text =
        source_text_of(&script->source_code.texts, name->frames.items->file, &place);
    script->out_of_memory |= !text;
    *number = name->frames.items->line;
    return text ? source_text_line(text, *number) : NULL;
}

static const char *printable_with_tabs(struct script *script, const char *line)
{
    struct buffer *out = &script->scratch, piece = {0};
    buffer_truncate(out, 0);
    for (size_t size; *line; line += size + (line[size] == '\t')) {
        size = strcspn(line, "\t");
        buffer_truncate(&piece, 0);
        buffer_append(&piece, line, size);
        text_append_printable(out, buffer_text(&piece), false);
        buffer_puts(out, line[size] ? "\t" : "");
    }
    out->failed |= piece.failed;
    buffer_free(&piece);
    return buffer_text(out);
}

const char *source_code_at(struct script *script, const struct sample *sample, uint64_t address)
{
    uint32_t number;
    const char *line = line_at(script, sample, address, &number);
    return line ? printable_with_tabs(script, line) : NULL;
}

void print_source_code(struct script *script, const struct sample *sample, uint64_t address)
{
    uint32_t number;
    uint64_t tid = sample->tid;
    const char *line = line_at(script, sample, address, &number);
    if (!line)
        return;
    struct shown_line *last = table_insert(&script->source_code.last_shown, &tid, NULL);
    script->out_of_memory |= !last;
    if (!last || last->text == line)
        return;
    last->text = line;
    print_format(script->out, "|%-8u %s\n", number, printable_with_tabs(script, line));
}
