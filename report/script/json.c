/* A sample as one line of JSON. Building json-c objects would cost ten times the decoding. */
#include "base/text.h"
#include "report/script/branch_path.h"
#include "report/script/call_chain.h"
#include "report/script/state.h"
#include "synth/data_source.h"

/* A comma is needed unless this is the first member of its object or array. */
struct members {
    struct printer *out;
    bool any;
};

static struct printer *next(struct members *members, const char *key)
{
    if (members->any)
        print_char(members->out, ',');
    members->any = true;
    if (key) {
        print_char(members->out, '"');
        print_text(members->out, key);
        print_text(members->out, "\":");
    }
    return members->out;
}

static struct members open_members(struct printer *out, char bracket)
{
    print_char(out, bracket);
    return (struct members){out, false};
}

/*
 * The text is already printable, so only two characters need escaping, and tabs and line ends
 * where they are ours.
 */
void print_json_string(struct printer *out, const char *text)
{
    if (!text) {
        print_text(out, "null");
        return;
    }
    print_char(out, '"');
    for (size_t size; size = strcspn(text, "\"\\\t\n"), print_bytes(out, text, size), text[size];) {
        print_char(out, '\\');
        print_char(out, text[size] == '\t' ? 't' : text[size] == '\n' ? 'n' : text[size]);
        text += size + 1;
    }
    print_char(out, '"');
}

static void put_untrusted(struct script *script, struct printer *out, const char *text)
{
    buffer_truncate(&script->scratch, 0);
    text_append_printable(&script->scratch, text ? text : "", false);
    print_json_string(out, text ? buffer_text(&script->scratch) : NULL);
}

static void put_number(struct printer *out, uint64_t value)
{
    print_decimal(out, value, 0, ' ');
}

static void put_address(struct printer *out, uint64_t value)
{
    print_text(out, "\"0x");
    print_hex(out, value, 0);
    print_char(out, '"');
}

static void put_id(struct printer *out, uint32_t id)
{
    if (id == UNKNOWN_ID)
        print_text(out, "null");
    else
        put_number(out, id);
}

static void put_names(struct script *script, struct members *members, const struct sample *sample,
                      uint64_t address, uint64_t fields)
{
    if (fields & (FIELD_SYM | FIELD_DSO)) {
        const struct named_address *place = place_of(script, sample, address);
        if (fields & FIELD_SYM)
            print_json_string(next(members, "sym"), place->symbol.text);
        if ((fields & FIELD_SYMOFF) && place->symbol.text)
            put_number(next(members, "symoff"), place->symbol_offset);
        else if (fields & FIELD_SYMOFF)
            print_json_string(next(members, "symoff"), NULL);
        if (fields & FIELD_DSO)
            print_json_string(next(members, "dso"), place->binary.text);
    }
    if (fields & FIELD_SRCLINE)
        print_json_string(next(members, "srcline"), source_line_of(script, sample, address));
}

static void put_place(struct script *script, struct printer *out, const struct sample *sample,
                      uint64_t address, uint64_t fields)
{
    struct members place = open_members(out, '{');
    put_address(next(&place, "ip"), address);
    put_names(script, &place, sample, address, fields);
    if (fields & FIELD_BRSTACKOFF)
        put_address(next(&place, "offset"), offset_in_binary(script, sample, address));
    print_char(out, '}');
}

static void put_context(struct script *script, struct members *line, const struct sample *sample,
                        uint64_t fields)
{
    if (fields & FIELD_COMM)
        print_json_string(next(line, "comm"), comm_of(script, sample).text);
    if (fields & FIELD_PID)
        put_id(next(line, "pid"), sample->pid);
    if (fields & FIELD_TID)
        put_id(next(line, "tid"), sample->tid);
    if (fields & FIELD_CPU)
        put_id(next(line, "cpu"), sample->cpu);
    if (fields & FIELD_TIME)
        put_number(next(line, "time"),
                   sample->kind == SAMPLE_ERROR ? sample->time : shown_time(script, sample->time));
    if (fields & FIELD_PERIOD)
        put_number(next(line, "period"), sample->period);
    if (fields & FIELD_EVENT)
        print_json_string(next(line, "event"), script->styles[sample->event].name.text);
    if (fields & FIELD_FLAGS)
        print_json_string(next(line, "flags"), branch_flags_text(sample->branch).text);
    if (fields & FIELD_IP) {
        put_address(next(line, "ip"), sample->ip);
        put_names(script, line, sample, sample->ip, fields);
    }
}

static void put_access(struct script *script, struct members *line, const struct sample *sample,
                       const struct perf_sample *parsed, uint64_t fields)
{
    if (fields & FIELD_ADDR)
        put_address(next(line, "addr"), sample->address);
    if ((fields & FIELD_ADDR) && (fields & (FIELD_SYM | FIELD_DSO)) &&
        script->styles[sample->event].names_address)
        put_place(script, next(line, "target"), sample, sample->address,
                  fields & ~FIELD_BRSTACKOFF);
    if (fields & FIELD_DATA_SRC) {
        put_address(next(line, "data_src"), sample->data_source);
        buffer_truncate(&script->scratch, 0);
        data_source_format(&script->scratch, sample->data_source);
        print_json_string(next(line, "data_src_text"), buffer_text(&script->scratch));
    }
    if (fields & FIELD_WEIGHT)
        put_number(next(line, "weight"), sample->latency);
    if (fields & FIELD_INS_LAT)
        put_number(next(line, "ins_lat"), parsed->instruction_latency);
    if (fields & FIELD_PHYS_ADDR)
        put_address(next(line, "phys_addr"), sample->physical);
    if (fields & FIELD_DATA_PAGE_SIZE)
        put_number(next(line, "data_page_size"), parsed->data_page_size);
    if (fields & FIELD_CODE_PAGE_SIZE)
        put_number(next(line, "code_page_size"), parsed->code_page_size);
}

static void put_registers(const struct script *script, struct printer *out,
                          const struct registers *registers)
{
    enum arch arch = machine_arch(script->recording->machine);
    struct members object = open_members(out, '{');
    uint64_t value;
    for (unsigned number = 0; number < 64; number++)
        if (register_value(registers, number, &value))
            put_address(next(&object, register_name(arch, number).text), value);
    print_char(out, '}');
}

static void put_branch_stack(struct script *script, struct printer *out,
                             const struct sample *sample, struct words stack, uint64_t fields)
{
    uint64_t names =
        fields & FIELD_BRSTACKSYM ? FIELD_SYM | FIELD_SYMOFF | (fields & FIELD_DSO) : 0;
    names |= fields & FIELD_BRSTACKOFF;
    struct members array = open_members(out, '[');
    for (size_t i = 0; i + 2 < stack.count; i += 3) {
        struct members branch = open_members(next(&array, NULL), '{');
        put_place(script, next(&branch, "from"), sample, word_at(stack, i), names);
        put_place(script, next(&branch, "to"), sample, word_at(stack, i + 1), names);
        print_text(next(&branch, "mispredicted"), word_at(stack, i + 2) & 1 ? "true" : "false");
        put_number(next(&branch, "cycles"), bits_of(word_at(stack, i + 2), 4, 19));
        print_char(out, '}');
    }
    print_char(out, ']');
}

static void put_frame(struct script *script, struct printer *out, const struct sample *sample,
                      const struct listed_frame *frame, uint64_t fields)
{
    struct members place = open_members(out, '{');
    put_address(next(&place, "ip"), frame->address);
    if (!frame->is_inlined)
        put_names(script, &place, sample, frame->address,
                  frame->source ? fields & ~FIELD_SRCLINE : fields);
    else if (fields & FIELD_SYM)
        print_json_string(next(&place, "sym"), inlined_label(script, frame->source).text);
    if (frame->source && (fields & FIELD_SRCLINE))
        print_json_string(next(&place, "srcline"), source_line_text(script, frame->source));
    if (frame->is_inlined)
        print_text(next(&place, "inlined"), "true");
    print_char(out, '}');
}

static void put_call_chain(struct script *script, struct printer *out, const struct sample *sample,
                           struct words chain, uint64_t fields)
{
    struct members array = open_members(out, '[');
    for (struct frame_cursor frames = frames_of(script, sample, chain); frames_next(&frames);)
        put_frame(script, next(&array, NULL), sample, &frames.frame, fields);
    print_char(out, ']');
}

static void put_code(struct printer *out, const uint8_t bytes[16], size_t size)
{
    char hex[2 * 16 + 1];
    for (size_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    print_json_string(out, size ? hex : NULL);
}

static void put_instruction(struct script *script, struct members *line,
                            const struct sample *sample, uint64_t fields)
{
    uint8_t bytes[16];
    size_t size = instruction_of(script, sample, bytes);
    if (fields & FIELD_INSNLEN)
        put_number(next(line, "insnlen"), size ? size : sample->insn_length);
    if (fields & FIELD_INSN)
        put_code(next(line, "insn"), bytes, size);
    if (fields & FIELD_DISASM)
        print_json_string(next(line, "disasm"), disassembly_of(script, sample->ip, bytes, size));
}

static void put_step(void *array, const struct listed_step *step)
{
    if (step->kind != STEP_PLAIN && step->kind != STEP_BRANCH)
        return;
    struct members object = open_members(next(array, NULL), '{');
    put_address(next(&object, "ip"), step->address);
    put_code(next(&object, "insn"), step->bytes, step->length);
    print_char(object.out, '}');
}

static void put_branch_path(struct script *script, struct printer *out, const struct sample *sample,
                            struct words stack)
{
    struct members array = open_members(out, '[');
    branch_path_walk(script, sample, stack, put_step, &array);
    print_char(out, ']');
}

static void put_details(struct script *script, struct members *line, const struct sample *sample,
                        const struct sample_extras *extras)
{
    const struct event_style *style = &script->styles[sample->event];
    uint64_t fields = style->fields;
    if ((fields & FIELD_CALLINDENT) && style->is_branch)
        put_number(next(line, "callindent"), script->call_indent.depth);
    if (fields & FIELD_SYNTH)
        put_untrusted(script, next(line, "synth"), extras->detail.text);
    if (fields & FIELD_IREGS)
        put_registers(script, next(line, "iregs"), &extras->parsed.interrupt_registers);
    if (fields & FIELD_UREGS)
        put_registers(script, next(line, "uregs"), &extras->parsed.user_registers);
    if (fields & BRANCH_LIST_FIELDS)
        put_branch_stack(script, next(line, "brstack"), sample, extras->detail.branches, fields);
    if (fields & BRANCH_PATH_FIELDS)
        put_branch_path(script, next(line, "brstackinsn"), sample, extras->detail.branches);
    if (fields & FIELD_MISC)
        print_json_string(next(line, "misc"), misc_text(RECORD_SAMPLE, extras->misc).text);
    if (fields & FIELD_SRCCODE)
        print_json_string(next(line, "srccode"), source_code_at(script, sample, sample->ip));
    if (fields & INSTRUCTION_FIELDS)
        put_instruction(script, line, sample, fields);
    if (fields & FIELD_IPC) {
        put_number(next(line, "instructions"), extras->detail.instructions);
        put_number(next(line, "cycles"), extras->detail.cycles);
    }
    if (style->has_call_chains)
        put_call_chain(script, next(line, "callchain"), sample, extras->detail.callchain, fields);
}

void print_sample_json(struct script *script, const struct sample *sample)
{
    struct sample_extras extras;
    gather_extras(script, sample, &extras);
    struct members line = open_members(script->out, '{');
    if (sample->kind == SAMPLE_ERROR) {
        put_untrusted(script, next(&line, "error"), extras.detail.text);
        put_number(next(&line, "code"), extras.detail.error_code);
        put_context(script, &line, sample,
                    FIELD_PID | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_IP);
    } else {
        uint64_t fields = script->styles[sample->event].fields;
        put_context(script, &line, sample, fields);
        put_access(script, &line, sample, &extras.parsed, fields);
        put_details(script, &line, sample, &extras);
    }
    print_text(script->out, "}\n");
}

void print_record_json(struct script *script, const struct other_record *record)
{
    struct members line = open_members(script->out, '{');
    print_json_string(next(&line, "record"), record->text);
    print_json_string(next(&line, "comm"), record->comm.text);
    put_context(script, &line, record->stamp, FIELD_PID | FIELD_TID | FIELD_CPU | FIELD_TIME);
    print_text(script->out, "}\n");
}
