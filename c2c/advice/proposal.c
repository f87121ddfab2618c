#include "c2c/advice/proposal.h"

#include <inttypes.h>

#include "base/text.h"
#include "c2c/advice/declare.h"
#include "c2c/advice/phrases.h"

static void append_type(struct buffer *text, const struct relayout *relayout)
{
    const struct type_layout *type = relayout->type;
    const char *pattern = relayout->example->pattern;
    const char *member = pattern ? strrchr(pattern, '.') : NULL;
    if (type->name)
        buffer_puts(text, type->name);
    else if (member)
        buffer_printf(text, "the unnamed struct of %.*s", (int)(member - pattern), pattern);
    else
        buffer_puts(text, "the unnamed struct");
    if (type->declared_at)
        buffer_printf(text, " (%s)", type->declared_at);
}

static void say_how_to_allocate(const struct data_name *data, uint32_t line_size,
                                struct buffer *text)
{
    bool is_certain = data->kind == OBJECT_HEAP || data->allocated_at;
    /* That is a large block, or a thread's stack. */
    bool is_possible = data->kind == OBJECT_MAPPING && text_compare(data->object, "//anon") == 0;
    if (!(is_certain || is_possible) || data->language == LANGUAGE_RUST ||
        data->language == LANGUAGE_GO)
        return;
    if (!data->allocated_at && strstr(buffer_text(text), "he allocation must"))
        return;
    buffer_puts(next_sentence(text),
                is_certain ? "The allocation" : "If it is on the heap, the allocation");
    if (data->allocated_at)
        buffer_printf(text, " at %s", data->allocated_at);
    if (data->language == LANGUAGE_CXX)
        buffer_puts(text, " must honour that: new and std::vector do from C++17, malloc does not.");
    else
        buffer_printf(text,
                      " must be aligned too: use aligned_alloc(%u, size), which unlike calloc does "
                      "not clear it.",
                      line_size);
}

/* The contended members that share one new line. */
static void append_group(struct buffer *text, const struct relayout *relayout, uint32_t group)
{
    const char *names[MOST_NAMES] = {0};
    size_t count = 0;
    VEC_EACH (placed, &relayout->members) {
        const struct type_member *member = placed->member;
        if (!placed->is_contended || placed->group != group)
            continue;
        if (count < MOST_NAMES)
            names[count] = !member->declaration ? "the virtual table pointer"
                           : member->name       ? member->name
                                                : "an unnamed member";
        count++;
    }
    append_list(text, names, count);
}

static void say_members(const struct relayout *relayout, struct buffer *text)
{
    buffer_puts(next_sentence(text), "In ");
    append_type(text, relayout);
    uint32_t listed = 0;
    for (uint32_t group = 0; group < relayout->group_count; group++) {
        size_t start = text->size;
        buffer_puts(text, !listed ? ", separate " : listed == 1 ? " from " : ", and from ");
        size_t names = text->size;
        append_group(text, relayout, group);
        if (text->size == names)
            buffer_truncate(text, start);
        else
            listed++;
    }
}

static void say_relayout(const struct relayout *relayout, uint32_t line_size, struct buffer *text)
{
    if (relayout->group_count > 1) {
        say_members(relayout, text);
    } else {
        bool has_many = relayout->has_rival_instances;
        buffer_puts(next_sentence(text), !has_many              ? "Give "
                                         : relayout->type->name ? "Give each "
                                                                : "Give each object of ");
        append_type(text, relayout);
        buffer_printf(text, " its own line by aligning it to %u bytes", line_size);
    }
    const char *measure = relayout->has_rival_instances ? "stride" : "size";
    if (relayout->size == relayout->type->size)
        buffer_printf(text, "; its %s stays %" PRIu64 " bytes.", measure, relayout->size);
    else
        buffer_printf(text, "; its %s goes from %" PRIu64 " to %" PRIu64 " bytes.", measure,
                      relayout->type->size, relayout->size);
    if (relayout->spares_unwatched)
        buffer_puts(next_sentence(text),
                    "Members that lay on other lines stay apart, as they may be busy too.");
    if (relayout->is_reordered)
        buffer_puts(next_sentence(text), "Members change places, so check their initialisers.");
    if (relayout->example->language == LANGUAGE_CXX)
        buffer_puts(next_sentence(text),
                    "Only the data members are shown: keep the rest of the class.");
    say_how_to_allocate(relayout->example, line_size, text);
}

static uint64_t isolated_size(const struct isolation *isolation)
{
    const struct data_name *data = isolation->example;
    if (isolation->kind == ISOLATE_ROWS)
        return data->row.size;
    if (isolation->kind == ISOLATE_VALUES || isolation->kind == ISOLATE_LOCAL)
        return data->field_extent.size;
    return isolation->kind == ISOLATE_ELEMENTS ? data->element.size : data->bounds.size;
}

static void say_blocks(const struct data_name *data, uint32_t line_size, struct buffer *text)
{
    uint64_t size = data->bounds.size;
    buffer_printf(next_sentence(text), "Keep the %" PRIu64 "-byte blocks from %s apart: ", size,
                  data->allocated_at);
    if (data->language == LANGUAGE_RUST)
        buffer_printf(text, "give what they hold #[repr(align(%u))].", line_size);
    else if (data->language == LANGUAGE_CXX)
        buffer_printf(text, "give what they hold alignas(%u).", line_size);
    else
        buffer_printf(text,
                      "allocate them with aligned_alloc(%u, %" PRIu64
                      "), which unlike calloc does not clear them.",
                      line_size, align_up(size, line_size));
}

static void say_isolation(const struct isolation *isolation, uint32_t line_size,
                          struct buffer *text)
{
    const struct data_name *data = isolation->example;
    uint64_t size = isolated_size(isolation), padded = align_up(size, line_size);
    const char *ending = is_lock(data) ? "." : ", or work on a local and store once.";
    if (isolation->kind == ISOLATE_ELEMENTS) {
        const char *array = data->array ? data->array : data->pattern;
        buffer_printf(next_sentence(text),
                      "Give each element of %s its own line, a stride of %" PRIu64
                      " bytes instead of %" PRIu64 "%s",
                      array ? array : "the array", padded, size, ending);
        if (data->array && text_ends_with(data->array, "[]"))
            buffer_puts(next_sentence(text),
                        "It takes less room to give each thread a row, and pad the rows.");
        say_how_to_allocate(data, line_size, text);
    } else if (isolation->kind == ISOLATE_ROWS) {
        buffer_printf(next_sentence(text),
                      "Start each row of %.*s on its own line, a stride of %" PRIu64
                      " bytes instead of %" PRIu64 ".",
                      (int)strlen(data->array) - 2, data->array, padded, size);
        say_how_to_allocate(data, line_size, text);
    } else if (isolation->kind == ISOLATE_VALUES) {
        buffer_printf(next_sentence(text),
                      "Give each %s its own line, by padding it from %" PRIu64 " to %" PRIu64
                      " bytes where it is declared or allocated%s",
                      data->pattern, size, padded, ending);
        say_how_to_allocate(data, line_size, text);
        if (data->kind == OBJECT_HEAP && !data->allocated_at)
            buffer_puts(next_sentence(text), "--heap shows where it is made.");
    } else if (isolation->kind == ISOLATE_BLOCKS) {
        say_blocks(data, line_size, text);
    }
}

static void say_variables(const struct remedy *remedy, struct buffer *text)
{
    const char *names[MOST_EDITS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < remedy->isolation_count; i++) {
        const struct isolation *isolation = &remedy->isolations[i];
        if (isolation->kind == ISOLATE_VARIABLE)
            names[count++] = isolation->example->object;
        else if (isolation->kind == ISOLATE_LOCAL)
            names[count++] = isolation->example->pattern;
    }
    if (!count)
        return;
    buffer_puts(next_sentence(text), "Align ");
    append_list(text, names, count);
    buffer_printf(text,
                  " to %u bytes, so that %s one line. Keep the rest of %s, such as static and "
                  "initial values.",
                  remedy->line_size,
                  count > 1 ? "they cannot be packed into" : "it and its neighbour cannot share",
                  count > 1 ? "their definitions" : "its definition");
}

static void append_access(struct buffer *text, const struct access *access)
{
    const char *function = code_label(access_own_code(access));
    if (access->data->field)
        buffer_puts(text, access->data->field);
    else
        buffer_printf(text, "the data at offset %u", access->offset);
    if (function && !(access->data->field && strstr(access->data->field, function)))
        buffer_printf(text, " (in %s)", function);
}

/* Java's agents write "Lapp/Main;::run" or "void app.Main.run(int)"; V8 and .NET write neither. */
static bool is_java(const struct code_name *code)
{
    const char *symbol = code->symbol;
    if (!code->is_jit || !symbol)
        return false;
    if (symbol[0] == 'L' && strchr(symbol, ';'))
        return true;
    return !strchr(symbol, ':') && strchr(symbol, '.') && strchr(symbol, '(');
}

void propose_without_types(const struct remedy *remedy, struct buffer *text)
{
    if (!remedy->worst[0] || remedy->worst[0] == remedy->worst[1])
        return;
    const struct data_name *first = remedy->worst[0]->data, *second = remedy->worst[1]->data;
    if (first->is_primitive && second->is_primitive && first->field_type &&
        first->kind != OBJECT_GLOBAL && text_compare(first->field_type, second->field_type) == 0) {
        buffer_printf(next_sentence(text),
                      "Neighbours of type %s share lines: pad and align each to %u bytes.",
                      first->field_type, remedy->line_size);
        return;
    }
    buffer_puts(next_sentence(text), "Move ");
    append_access(text, remedy->worst[0]);
    buffer_puts(text, " and ");
    append_access(text, remedy->worst[1]);
    buffer_printf(text, " at least %u bytes apart.", remedy->line_size);
    if (is_java(remedy->worst[0]->code))
        buffer_puts(next_sentence(text),
                    "In Java, mark the fields @Contended and run with "
                    "-XX:-RestrictContended, or put padding fields between them.");
    else if (remedy->worst[0]->code->is_jit)
        buffer_puts(next_sentence(text), "Leave unused elements or fields between them.");
    else if (first->kind == OBJECT_HEAP && !first->allocated_at && remedy->worst[0]->code->source)
        buffer_puts(next_sentence(text), "--heap shows where the data is allocated.");
}

void propose(const struct remedy *remedy, struct buffer *text, struct buffer *code,
             struct advice *advice)
{
    uint64_t extra = 0;
    for (size_t i = 0; i < remedy->relayout_count; i++) {
        const struct relayout *relayout = &remedy->relayouts[i];
        say_relayout(relayout, remedy->line_size, text);
        declare_relayout(relayout, remedy->line_size, code);
        extra += relayout->size - min_u64(relayout->size, relayout->type->size);
    }
    say_variables(remedy, text);
    for (size_t i = 0; i < remedy->isolation_count; i++) {
        uint64_t size = isolated_size(&remedy->isolations[i]);
        say_isolation(&remedy->isolations[i], remedy->line_size, text);
        declare_isolation(&remedy->isolations[i], remedy->line_size, code);
        extra += align_up(size, remedy->line_size) - size;
    }
    advice->extra_bytes = (int64_t)min_u64(extra, INT64_MAX);
    if (code->size)
        buffer_truncate(code, code->size - 1);
}
