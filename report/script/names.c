/* The names that `script` prints, remembered so that a line costs few look-ups. */
#include <stdlib.h>

#include "base/demangle.h"
#include "base/text.h"
#include "decoder/insn.h"
#include "report/script/state.h"

struct known_label {
    const char *original;
    struct label label;
};

bool names_init(struct script *script)
{
    script->labels = TABLE_OF(struct known_label, const char *);
    script->places = calloc(PLACE_SLOTS, sizeof *script->places);
    return script->places;
}

void names_free(struct script *script)
{
    if (script->namer)
        namer_destroy(script->namer);
    free(script->places);
    table_free(&script->labels);
    interned_free(&script->texts);
    buffer_free(&script->scratch);
}

static struct label make_label(struct script *script, const char *text)
{
    buffer_truncate(&script->scratch, 0);
    text_append_printable(&script->scratch, text, false);
    const char *copy = intern_string(&script->texts, buffer_text(&script->scratch));
    script->out_of_memory |= !copy || script->scratch.failed;
    return copy ? (struct label){copy, strlen(copy)} : (struct label){"", 0};
}

static struct label remembered_label(struct script *script, const char *text, bool demangle)
{
    bool added;
    struct known_label *known = table_insert(&script->labels, &text, &added);
    if (!known)
        return make_label(script, text);
    if (added) {
        char *plain = demangle ? demangle_symbol(text) : NULL;
        known->label = make_label(script, plain ? plain : text);
        free(plain);
    }
    return known->label;
}

struct label label_of(struct script *script, const char *lasting_text)
{
    return remembered_label(script, lasting_text, false);
}

struct label comm_of(struct script *script, const struct sample *sample)
{
    if (script->last_comm.label.text && script->last_comm.tid == sample->tid &&
        script->last_comm.time == sample->time)
        return script->last_comm.label;
    const char *comm = machine_thread(script->recording->machine, sample->tid, sample->time).comm;
    char made_up[16] = "swapper";
    if (!comm && sample->tid)
        snprintf(made_up, sizeof made_up, ":%d", (int)sample->tid);
    script->last_comm.tid = sample->tid;
    script->last_comm.time = sample->time;
    script->last_comm.label = comm ? label_of(script, comm) : make_label(script, made_up);
    return script->last_comm.label;
}

static struct label binary_label(struct script *script, const struct mapping *mapping, uint32_t pid)
{
    static const char kernel[] = "[kernel.kallsyms]";
    char jit_map[32];
    if (text_starts_with(mapping->path, kernel))
        return label_of(script, kernel);
    if (mapping->kind != MAPPING_ANONYMOUS || !mapping->executable)
        return label_of(script, mapping->path);
    snprintf(jit_map, sizeof jit_map, "/tmp/perf-%u.map", pid);
    return make_label(script, jit_map);
}

static void fill_place(struct script *script, const struct sample *sample, uint64_t address,
                       struct named_address *place)
{
    struct machine *machine = script->recording->machine;
    struct memory_span span;
    struct symbol symbol;
    machine_span(machine, sample->pid, sample->time, address, &span);
    *place = (struct named_address){
        .address = address, .pid = sample->pid, .is_filled = true, .binary_offset = address};
    const struct mapping *mapping = span.mapping;
    /* Time 0 asks for the last mapping, and code made at run time is renamed in place. */
    bool is_lasting = sample->time && (!mapping || mapping->kind != MAPPING_ANONYMOUS);
    place->first_time = is_lasting ? max_u64(span.first_time, 1) : sample->time;
    place->last_time = is_lasting ? span.last_time : sample->time;
    if (mapping && mapping->path)
        place->binary = binary_label(script, mapping, sample->pid);
    if (mapping && (mapping->kind == MAPPING_FILE || mapping->kind == MAPPING_VDSO))
        place->binary_offset = address - mapping->start + mapping->file_offset;
    if (script->needs_symbols && address &&
        machine_symbol(machine, sample->pid, sample->time, address, &symbol)) {
        place->symbol = remembered_label(script, symbol.name, true);
        place->symbol_offset = address - symbol.start;
    }
}

struct named_address *place_of(struct script *script, const struct sample *sample, uint64_t address)
{
    struct named_address *place = place_slot(script, sample->pid, address);
    if (!known_place(script, sample, address))
        fill_place(script, sample, address, place);
    return place;
}

const char *source_line_of(struct script *script, const struct sample *sample, uint64_t address)
{
    struct error error;
    if (!script->namer)
        script->namer = namer_create(script->recording->machine, &error);
    const struct code_name *name =
        script->namer ? namer_code(script->namer, sample->pid, sample->time, address, &error)
                      : NULL;
    script->out_of_memory |= !name;
    if (!name || !name->frames.count || !name->frames.items->file)
        return NULL;
    buffer_truncate(&script->scratch, 0);
    text_append_printable(&script->scratch, text_base_name(name->frames.items->file), false);
    buffer_printf(&script->scratch, ":%u", name->frames.items->line);
    return buffer_text(&script->scratch);
}

size_t instruction_of(struct script *script, const struct sample *sample, uint8_t bytes[16])
{
    struct machine *machine = script->recording->machine;
    size_t size = machine_read_code(machine, sample->pid, sample->time, sample->ip, bytes, 16);
    if (sample->insn_length || !(sample->flags & SAMPLE_RECORDED))
        return sample->insn_length <= size ? sample->insn_length : 0;
    struct insn insn;
    return size && insn_decode(machine_arch(machine), bytes, size, sample->ip, &insn) ? insn.length
                                                                                      : 0;
}
