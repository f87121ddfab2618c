/* A sample in perf script's layout, down to the spaces, because other programs parse it. */
#include <inttypes.h>

#include "report/script/branch_path.h"
#include "report/script/call_chain.h"
#include "report/script/state.h"
#include "synth/data_source.h"

#define NAME_FIELDS (FIELD_SYM | FIELD_DSO)
#define RARE_BRANCH_FIELDS (FIELD_IPC | FIELD_SRCLINE | FIELD_SRCCODE | INSTRUCTION_FIELDS)

struct script_line {
    struct script *script;
    struct printer *out;
    const struct sample *sample;
    const struct event_style *style;
    uint64_t fields;
    const struct sample_extras *extras;
};

static void print_label(struct printer *out, struct label label, size_t width)
{
    if (!label.text)
        label = (struct label){"[unknown]", sizeof "[unknown]" - 1};
    if (width > label.size)
        print_spaces(out, width - label.size);
    print_bytes(out, label.text, label.size);
}

/* Between arrays of 2 * PRINTER_WIDEST, in steps of a fixed size, which need no call. */
static inline size_t copy_padded(char *to, const char *from, size_t size)
{
    for (size_t at = 0; at < size; at += 32)
        memcpy(to + at, from + at, 32);
    return size;
}

static void print_time(struct printer *out, uint64_t time, unsigned width, bool nanoseconds)
{
    uint64_t fraction = time % 1000000000;
    print_decimal(out, time / 1000000000, width, ' ');
    print_char(out, '.');
    print_decimal(out, nanoseconds ? fraction : fraction / 1000, nanoseconds ? 9 : 6, '0');
}

static void print_task(const struct script_line *line)
{
    struct printer *out = line->out;
    uint32_t pid = line->sample->pid, tid = line->sample->tid;
    print_id(out, line->fields & FIELD_PID ? pid : tid, 5);
    if ((line->fields & FIELD_PID) && (line->fields & FIELD_TID)) {
        print_char(out, '/');
        print_id(out, tid, 0);
        for (uint32_t shown = tid == UNKNOWN_ID ? 10 : tid | 1; shown < 10000; shown *= 10)
            print_char(out, ' ');
    }
    print_char(out, ' ');
}

static void print_moment(const struct script_line *line, struct label comm, const char *misc)
{
    struct printer *out = line->out;
    const struct sample *sample = line->sample;
    if (line->fields & FIELD_COMM) {
        print_label(out, comm, line->style->has_call_chains ? 0 : 16);
        print_char(out, ' ');
    }
    if (line->fields & (FIELD_PID | FIELD_TID))
        print_task(line);
    if ((line->fields & FIELD_CPU) && sample->cpu == UNKNOWN_ID) {
        print_text(out, "[-01] ");
    } else if (line->fields & FIELD_CPU) {
        print_char(out, '[');
        print_decimal(out, sample->cpu, 3, '0');
        print_text(out, "] ");
    }
    if (line->fields & FIELD_MISC)
        print_format(out, "%-6s", misc);
    if (line->fields & FIELD_TIME) {
        print_time(out, shown_time(line->script, sample->time), 5,
                   line->script->options->nanoseconds);
        print_text(out, ": ");
    }
}

__attribute__((noinline)) static void format_start(const struct script_line *line)
{
    struct printer *out = line->out;
    const struct sample *sample = line->sample;
    print_moment(
        line, line->fields & FIELD_COMM ? comm_of(line->script, sample) : (struct label){0},
        line->fields & FIELD_MISC ? misc_text(RECORD_SAMPLE, line->extras->misc).text : "");
    if (line->fields & FIELD_PERIOD) {
        print_decimal(out, sample->period, 10, ' ');
        print_char(out, ' ');
    }
    if (line->fields & FIELD_EVENT) {
        print_label(out, line->style->name, line->script->name_width);
        print_text(out, ": ");
    }
    if (line->fields & FIELD_FLAGS) {
        struct short_text flags = branch_flags_text(sample->branch);
        print_text(out, "  ");
        print_text(out, flags.text);
        print_spaces(out, 22 - strlen(flags.text));
    }
}

/* What the start of the sample's line is made from. */
static inline struct start_key key_of(const struct sample *sample, uint64_t fields)
{
    return (struct start_key){.time = fields & (FIELD_TIME | FIELD_COMM) ? sample->time : 0,
                              .period = fields & FIELD_PERIOD ? sample->period : 0,
                              .pid = sample->pid,
                              .tid = sample->tid,
                              .cpu = fields & FIELD_CPU ? sample->cpu : 0,
                              .event = sample->event,
                              .branch = fields & FIELD_FLAGS ? sample->branch : 0};
}

static inline bool starts_alike(const struct line_start *last, struct start_key key)
{
    return last->is_filled && last->key.event == key.event && last->key.tid == key.tid &&
           last->key.pid == key.pid && last->key.cpu == key.cpu && last->key.time == key.time &&
           last->key.period == key.period && last->key.branch == key.branch;
}

static inline void print_start(const struct script_line *line)
{
    struct printer *out = line->out;
    struct line_start *last = &line->script->last_start;
    struct start_key key = key_of(line->sample, line->fields);
    char *room = printer_room(out);
    if (starts_alike(last, key)) {
        out->size += copy_padded(room, last->text, last->size);
        return;
    }
    size_t before = out->size, flushes = out->flushes;
    format_start(line);
    last->size = out->size - before;
    last->is_filled =
        !line->style->has_own_start && out->flushes == flushes && last->size <= sizeof last->text;
    last->key = key;
    if (last->is_filled)
        memcpy(last->text, room, last->size);
}

static void print_symbol(struct printer *out, const struct named_address *place, bool with_offset)
{
    print_label(out, place->symbol, 0);
    if (with_offset && place->symbol.text) {
        print_text(out, "+0x");
        print_hex(out, place->symbol_offset, 0);
    }
}

static void print_binary(struct printer *out, const struct named_address *place)
{
    print_char(out, '(');
    print_label(out, place->binary, 0);
    print_char(out, ')');
}

__attribute__((noinline)) static void format_place(const struct script_line *line,
                                                   struct named_address *place)
{
    struct printer *out = line->out;
    const char *room = printer_room(out);
    size_t before = out->size, flushes = out->flushes;
    if (line->fields & FIELD_SYM) {
        print_char(out, ' ');
        print_symbol(out, place, line->fields & FIELD_SYMOFF);
    }
    if (line->fields & FIELD_DSO) {
        print_char(out, ' ');
        print_binary(out, place);
    }
    if (out->flushes != flushes || out->size - before > sizeof place->text)
        return;
    place->text_fields = line->fields;
    place->text_size = (uint32_t)(out->size - before);
    memcpy(place->text, room, place->text_size);
}

static void print_place(const struct script_line *line, uint64_t address)
{
    struct named_address *place = place_of(line->script, line->sample, address);
    if (UNLIKELY(place->text_fields != line->fields))
        format_place(line, place);
    else
        line->out->size += copy_padded(printer_room(line->out), place->text, place->text_size);
}

static inline void print_names(const struct script_line *line, uint64_t address)
{
    if (line->fields & NAME_FIELDS)
        print_place(line, address);
}

/* perf looks for an address only in the half of memory that the CPU's mode names. */
static void print_no_names(const struct script_line *line)
{
    print_text(line->out, line->fields & FIELD_SYM ? " [unknown]" : "");
    print_text(line->out, line->fields & FIELD_DSO ? " ([unknown])" : "");
}

/* `frame` is one of several inlined at the address, or NULL. */
static void print_source_line(const struct script_line *line, uint64_t address,
                              const struct code_frame *frame)
{
    if (!(line->fields & FIELD_SRCLINE))
        return;
    const char *source = frame ? source_line_text(line->script, frame)
                               : source_line_of(line->script, line->sample, address);
    source = source ? source : instead_of_source_line(line->script, line->sample, address);
    if (source) {
        print_text(line->out, "\n  ");
        print_text(line->out, source);
    }
}

static void print_frame(const struct script_line *line, const struct listed_frame *frame)
{
    const struct named_address *place = place_of(line->script, line->sample, frame->address);
    print_wide_hex(line->out, frame->is_stray ? frame->address : place->binary_offset);
    if (frame->is_stray) {
        print_no_names(line);
        return;
    }
    if (!frame->is_inlined) {
        print_names(line, frame->address);
    } else if (line->fields & FIELD_SYM) {
        struct named_address inlined = {.symbol = inlined_label(line->script, frame->source),
                                        .symbol_offset = place->symbol_offset};
        print_char(line->out, ' ');
        print_symbol(line->out, &inlined, line->fields & FIELD_SYMOFF);
    }
    print_source_line(line, frame->address, frame->source);
    if (frame->is_inlined)
        print_text(line->out, " (inlined)");
}

static void print_call_chain(const struct script_line *line)
{
    struct frame_cursor frames =
        frames_of(line->script, line->sample, line->extras->detail.callchain);
    print_char(line->out, '\n');
    while (frames_next(&frames)) {
        print_char(line->out, '\t');
        print_frame(line, &frames.frame);
        print_char(line->out, '\n');
    }
}

static inline bool is_stray(const struct script_line *line)
{
    const struct sample *sample = line->sample;
    return (sample->flags & SAMPLE_RECORDED) && (line->fields & (NAME_FIELDS | FIELD_SRCLINE)) &&
           place_of(line->script, sample, sample->ip)->in_kernel ==
               !(sample->flags & SAMPLE_KERNEL);
}

/* True if it was the ip alone, with its names, rather than a call chain. */
static inline bool print_ip(const struct script_line *line)
{
    if (!(line->fields & FIELD_IP))
        return false;
    if (line->style->has_call_chains && line->extras->detail.callchain.count) {
        print_call_chain(line);
        return false;
    }
    print_char(line->out, ' ');
    print_wide_hex(line->out, line->sample->ip);
    if (!line->style->is_branch && UNLIKELY(is_stray(line))) {
        print_no_names(line);
        return false;
    }
    print_names(line, line->sample->ip);
    return true;
}

static inline void print_address(const struct script_line *line)
{
    print_wide_hex(line->out, line->sample->address);
    if (line->style->names_address)
        print_names(line, line->sample->address);
}

/* The column grows to the longest text so far. */
static void print_data_source(const struct script_line *line)
{
    struct script *script = line->script;
    struct buffer *text = &script->scratch;
    buffer_truncate(text, 0);
    data_source_format(text, line->sample->data_source);
    script->data_source_width = max_u64(script->data_source_width, text->size);
    print_wide_hex(line->out, line->sample->data_source);
    print_char(line->out, ' ');
    print_bytes(line->out, text->bytes, text->size);
    print_spaces(line->out, script->data_source_width - text->size);
}

static void print_registers(const struct script_line *line, const struct registers *registers)
{
    enum arch arch = machine_arch(line->script->recording->machine);
    if (registers->mask)
        print_format(line->out, " ABI:%u ", registers->abi);
    for (uint64_t left = registers->mask, value = 0; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        register_value(registers, number, &value);
        print_format(line->out, "%5s:0x%" PRIx64 " ", register_name(arch, number).text, value);
    }
}

static void print_branch_end(const struct script_line *line, uint64_t address)
{
    if (line->fields & FIELD_BRSTACK) {
        print_text(line->out, "0x");
        print_hex(line->out, address, 0);
    } else if (line->fields & FIELD_BRSTACKSYM) {
        print_symbol(line->out, place_of(line->script, line->sample, address), true);
    } else {
        print_text(line->out, "0x");
        print_hex(line->out, offset_in_binary(line->script, line->sample, address), 0);
    }
    if (line->fields & FIELD_DSO)
        print_binary(line->out, place_of(line->script, line->sample, address));
    print_char(line->out, '/');
}

static void print_branch_stack(const struct script_line *line)
{
    static const char *const types[16] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",   "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX", ""};
    struct words stack = line->extras->detail.branches;
    for (size_t i = 0; i + 2 < stack.count; i += 3) {
        uint64_t flags = word_at(stack, i + 2);
        if ((line->fields & FIELD_BRSTACK) || !(line->fields & FIELD_BRSTACKSYM))
            print_char(line->out, ' ');
        print_branch_end(line, word_at(stack, i));
        print_branch_end(line, word_at(stack, i + 1));
        print_text(line->out, flags & 2 ? "P/" : flags & 1 ? "M/" : "-/");
        print_text(line->out, flags & 4 ? "X/" : "-/");
        print_text(line->out, flags & 8 ? "A/" : "-/");
        print_decimal(line->out, bits_of(flags, 4, 19), 0, ' ');
        print_char(line->out, '/');
        print_text(line->out, types[bits_of(flags, 20, 23)]);
        print_char(line->out, ' ');
    }
}

static void print_instruction(const struct script_line *line)
{
    uint8_t bytes[16];
    if (!(line->fields & INSTRUCTION_FIELDS))
        return;
    size_t size = instruction_of(line->script, line->sample, bytes);
    if (line->fields & FIELD_INSNLEN) {
        print_text(line->out, " ilen: ");
        print_decimal(line->out, size ? size : line->sample->insn_length, 0, ' ');
    }
    for (size_t i = 0; i < size && (line->fields & FIELD_INSN); i++) {
        print_text(line->out, i ? "" : " insn:");
        print_text(line->out, bytes[i] < 16 ? " 0" : " ");
        print_hex(line->out, bytes[i], 0);
    }
    const char *text = line->fields & FIELD_DISASM
                           ? disassembly_of(line->script, line->sample->ip, bytes, size)
                           : NULL;
    if (text) {
        print_text(line->out, "\t\t");
        print_text(line->out, text);
    }
}

static void print_instructions(const struct script_line *line)
{
    print_instruction(line);
    if (line->fields & BRANCH_PATH_FIELDS)
        print_branch_path(line->script, line->sample, line->extras->detail.branches, line->fields);
}

static void print_ipc(const struct script_line *line)
{
    const struct sample_detail *detail = &line->extras->detail;
    if (!(line->fields & FIELD_IPC) || !detail->instructions || !detail->cycles)
        return;
    uint64_t hundredths = detail->instructions * 100 / detail->cycles;
    print_format(line->out, " \t IPC: %" PRIu64 ".%02" PRIu64 " (%" PRIu64 "/%" PRIu64 ") ",
                 hundredths / 100, hundredths % 100, detail->instructions, detail->cycles);
}

static void print_branch(const struct script_line *line)
{
    if (line->fields & FIELD_CALLINDENT)
        print_call_indent(line->script, line->sample, line->fields);
    bool is_single = print_ip(line);
    if (line->fields & FIELD_ADDR) {
        print_text(line->out, " => ");
        print_address(line);
    }
    if (!(line->fields & RARE_BRANCH_FIELDS))
        return;
    print_ipc(line);
    if (is_single)
        print_source_line(line, line->sample->ip, NULL);
    print_instruction(line);
}

static void print_other(const struct script_line *line)
{
    struct printer *out = line->out;
    const struct perf_sample *parsed = &line->extras->parsed;
    uint64_t fields = line->fields;
    if ((fields & FIELD_SYNTH) && line->extras->detail.text)
        print_untrusted(out, line->extras->detail.text);
    if (fields & FIELD_ADDR)
        print_address(line);
    if (fields & FIELD_DATA_SRC)
        print_data_source(line);
    if (fields & FIELD_WEIGHT)
        print_decimal(out, line->sample->latency, 16, ' ');
    if (fields & FIELD_INS_LAT)
        print_decimal(out, parsed->instruction_latency, 16, ' ');
    if (print_ip(line))
        print_source_line(line, line->sample->ip, NULL);
    if (fields & FIELD_IREGS)
        print_registers(line, &parsed->interrupt_registers);
    if (fields & FIELD_UREGS)
        print_registers(line, &parsed->user_registers);
    if (fields & BRANCH_LIST_FIELDS)
        print_branch_stack(line);
    print_instructions(line);
    if (fields & FIELD_PHYS_ADDR)
        print_wide_hex(out, line->sample->physical);
    if (fields & FIELD_DATA_PAGE_SIZE)
        print_format(out, " %s", page_size_text(parsed->data_page_size).text);
    if (fields & FIELD_CODE_PAGE_SIZE)
        print_format(out, " %s", page_size_text(parsed->code_page_size).text);
    print_ipc(line);
}

static void print_error(struct printer *out, const struct sample *sample)
{
    const struct sample_detail *detail = sample->detail;
    print_text(out, " instruction trace error type 1 time ");
    if (sample->time)
        print_time(out, sample->time, 0, true);
    else
        print_char(out, '0');
    print_format(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: ", (int)sample->cpu,
                 (int)sample->pid, (int)sample->tid, sample->ip, detail ? detail->error_code : 0);
    print_untrusted(out, detail && detail->text ? detail->text : "");
    print_char(out, '\n');
}

void print_sample_text(struct script *script, const struct sample *sample)
{
    static const struct sample_extras none;
    if (UNLIKELY(sample->kind == SAMPLE_ERROR)) {
        print_error(script->out, sample);
        return;
    }
    const struct event_style *style = &script->styles[sample->event];
    struct script_line line = {script, script->out, sample, style, style->fields, &none};
    struct sample_extras extras;
    if (style->needs_extras) {
        gather_extras(script, sample, &extras);
        line.extras = &extras;
    }
    print_start(&line);
    if (style->is_branch)
        print_branch(&line);
    else
        print_other(&line);
    print_char(line.out, '\n');
    if (UNLIKELY(style->fields & FIELD_SRCCODE))
        print_source_code(script, sample, sample->ip);
}

void print_record_text(struct script *script, const struct other_record *record)
{
    const struct event_style *style = &script->styles[record->stamp->event];
    struct script_line line = {script, script->out, record->stamp, style, style->fields, NULL};
    print_moment(&line, record->comm, record->misc.text);
    print_text(line.out, record->text);
    print_char(line.out, '\n');
}

/* NULL unless they are at hand. */
static inline char *put_names(struct script *script, const struct sample *sample, uint64_t address,
                              uint64_t fields, char *at)
{
    const struct named_address *place = known_place(script, sample, address);
    return place && place->text_fields == fields
               ? at + copy_padded(at, place->text, place->text_size)
               : NULL;
}

size_t print_usual_branches(struct script *script, const struct sample *samples, size_t count,
                            size_t *ends)
{
    const uint64_t wanted = FIELD_IP | FIELD_ADDR;
    const struct line_start *last = &script->last_start;
    if (!last->is_filled)
        return 0;
    const struct event_style style = script->styles[last->key.event];
    if (!style.is_branch || style.needs_extras ||
        (style.fields & (wanted | RARE_BRANCH_FIELDS)) != wanted)
        return 0;
    struct printer *out = script->out;
    char *line = out->bytes + out->size;
    const char *limit = out->bytes + PRINTER_CAPACITY - 4 * sizeof last->text;
    size_t done = 0, written = out->memory->size;
    for (; done < count && line < limit; done++) {
        const struct sample *sample = &samples[done];
        if (sample->kind == SAMPLE_ERROR || !starts_alike(last, key_of(sample, style.fields)))
            break;
        char *at = line + copy_padded(line, last->text, last->size);
        *at = ' ';
        at = put_wide_hex(at + 1, sample->ip);
        bool has_names = style.fields & NAME_FIELDS;
        if (has_names && !(at = put_names(script, sample, sample->ip, style.fields, at)))
            break;
        at = put_wide_hex(mempcpy(at, " => ", 4), sample->address);
        if (has_names && style.names_address &&
            !(at = put_names(script, sample, sample->address, style.fields, at)))
            break;
        *at = '\n';
        line = at + 1;
        ends[done] = written + (size_t)(line - out->bytes);
    }
    out->size = (size_t)(line - out->bytes);
    return done;
}
