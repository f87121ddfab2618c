/* The names that `script` prints, remembered so that a line costs few look-ups. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/demangle.h"
#include "base/text.h"
#include "decoder/insn.h"
#include "report/script/state.h"

enum {
    MODULE_NAME_SIZE = NAME_MAX + 3,
};

struct known_label {
    const void *original;
    struct label label;
};

bool names_init(struct script *script)
{
    script->labels = TABLE_OF(struct known_label, const char *);
    source_code_init(&script->source_code);
    script->places = calloc(PLACE_SLOTS, sizeof *script->places);
    return script->places;
}

void names_free(struct script *script)
{
    if (script->namer)
        namer_destroy(script->namer);
    source_code_free(&script->source_code);
    disassembler_free(&script->disassembler);
    free(script->places);
    table_free(&script->labels);
    interned_free(&script->texts);
    buffer_free(&script->scratch);
}

struct label label_of_passing(struct script *script, const char *text)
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
        return label_of_passing(script, text);
    if (added) {
        char *plain = demangle ? demangle_symbol(text) : NULL;
        known->label = label_of_passing(script, plain ? plain : text);
        free(plain);
    }
    return known->label;
}

struct label label_of(struct script *script, const char *lasting_text)
{
    return remembered_label(script, lasting_text, false);
}

struct label inlined_label(struct script *script, const struct code_frame *frame)
{
    const char *name =
        script->options->no_demangle && frame->linkage_name ? frame->linkage_name : frame->function;
    return name ? label_of(script, name) : (struct label){0};
}

struct label unnamed_thread(struct script *script, uint32_t tid)
{
    char made_up[16] = "swapper";
    if (tid)
        snprintf(made_up, sizeof made_up, ":%d", (int)tid);
    return label_of_passing(script, made_up);
}

struct label comm_of(struct script *script, const struct sample *sample)
{
    if (script->last_comm.label.text && script->last_comm.tid == sample->tid &&
        script->last_comm.time == sample->time)
        return script->last_comm.label;
    const char *comm = machine_thread(script->recording->machine, sample->tid, sample->time).comm;
    script->last_comm.tid = sample->tid;
    script->last_comm.time = sample->time;
    script->last_comm.label = comm ? label_of(script, comm) : unnamed_thread(script, sample->tid);
    return script->last_comm.label;
}

/* "[snd_hda]" for snd-hda.ko.xz; NULL if the path is no module's. */
static const char *module_name(const struct mapping *mapping, char text[MODULE_NAME_SIZE])
{
    const char *name = text_base_name(mapping->path), *ending = strstr(name, ".ko");
    if (!ending)
        return NULL;
    snprintf(text, MODULE_NAME_SIZE, "[%.*s]", (int)(ending - name), name);
    for (char *dash = text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return text;
}

/* perf knows the path only of a module whose build-id was recorded. The others go by name. */
static struct label module_label(struct script *script, const struct mapping *mapping)
{
    const struct known_label *earlier = table_find(&script->labels, &mapping);
    if (earlier)
        return earlier->label;
    char text[MODULE_NAME_SIZE];
    bool by_path =
        !module_name(mapping, text) || script->options->json || script->options->kernel_paths;
    VEC_EACH (entry, &script->recording->file->features.build_ids)
        by_path |= strcmp(entry->path, mapping->path) == 0;
    struct label label = label_of_passing(script, by_path ? mapping->path : text);
    struct known_label *known = table_insert(&script->labels, &mapping, NULL);
    if (known)
        known->label = label;
    return label;
}

static struct label binary_label(struct script *script, const struct mapping *mapping, uint32_t pid)
{
    static const char kernel[] = "[kernel.kallsyms]";
    char jit_map[32];
    if (text_starts_with(mapping->path, kernel))
        return label_of(script, kernel);
    if (mapping->kind == MAPPING_KERNEL)
        return module_label(script, mapping);
    if (mapping->kind != MAPPING_ANONYMOUS || !mapping->executable)
        return label_of(script, mapping->path);
    snprintf(jit_map, sizeof jit_map, "/tmp/perf-%u.map", pid);
    return label_of_passing(script, jit_map);
}

static void fill_place(struct script *script, const struct sample *sample, uint64_t address,
                       struct named_address *place)
{
    struct machine *machine = script->recording->machine;
    struct memory_span span;
    struct symbol symbol;
    machine_span(machine, sample->pid, sample->time, address, &span);
    *place = (struct named_address){.address = address,
                                    .pid = sample->pid,
                                    .is_filled = true,
                                    .in_kernel = machine_is_kernel_address(machine, address),
                                    .mapping = span.mapping,
                                    .binary_offset = address};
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
        place->symbol = remembered_label(script, symbol.name, !script->options->no_demangle);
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

uint64_t offset_in_binary(struct script *script, const struct sample *sample, uint64_t address)
{
    const struct named_address *place = place_of(script, sample, address);
    struct image_address image;
    if (place->mapping && machine_image_address(script->recording->machine, sample->pid,
                                                sample->time, address, &image))
        return image.address;
    return place->in_kernel && place->mapping ? address - place->mapping->start
                                              : place->binary_offset;
}

const struct code_name *code_name_of(struct script *script, const struct sample *sample,
                                     uint64_t address)
{
    struct error error;
    if (!script->namer)
        script->namer = namer_create(script->recording->machine, &error);
    const struct code_name *name =
        script->namer ? namer_code(script->namer, sample->pid, sample->time, address, &error)
                      : NULL;
    script->out_of_memory |= !name;
    return name;
}

const char *source_line_text(struct script *script, const struct code_frame *frame)
{
    if (!frame->file)
        return NULL;
    buffer_truncate(&script->scratch, 0);
    text_append_printable(
        &script->scratch,
        script->options->full_source_paths ? frame->file : text_base_name(frame->file), false);
    buffer_printf(&script->scratch, ":%u", frame->line);
    return buffer_text(&script->scratch);
}

const char *source_line_of(struct script *script, const struct sample *sample, uint64_t address)
{
    const struct code_name *name = code_name_of(script, sample, address);
    return name && name->frames.count ? source_line_text(script, name->frames.items) : NULL;
}

const char *instead_of_source_line(struct script *script, const struct sample *sample,
                                   uint64_t address)
{
    const struct named_address *place = place_of(script, sample, address);
    if (!place->binary.text)
        return NULL;
    char text[MODULE_NAME_SIZE];
    const char *module = place->in_kernel ? module_name(place->mapping, text) : NULL;
    uint64_t offset =
        place->in_kernel && !module ? address : offset_in_binary(script, sample, address);
    buffer_truncate(&script->scratch, 0);
    if (place->mapping->kind == MAPPING_ANONYMOUS && place->mapping->executable)
        buffer_printf(&script->scratch, "[JIT] tid %" PRIu32, sample->pid);
    else
        text_append_printable(&script->scratch,
                              module ? module : text_base_name(place->binary.text), false);
    buffer_printf(&script->scratch, "[%" PRIx64 "]", offset);
    return buffer_text(&script->scratch);
}

size_t instruction_of(struct script *script, const struct sample *sample, uint8_t bytes[16])
{
    const struct recording *recording = script->recording;
    size_t size = recording_read_code(recording, sample->pid, sample->time, sample->ip, bytes, 16);
    if (sample->insn_length || !(sample->flags & SAMPLE_RECORDED))
        return sample->insn_length <= size ? sample->insn_length : 0;
    struct insn insn;
    return size && insn_decode(recording_code_arch(recording), bytes, size, sample->ip, &insn)
               ? insn.length
               : 0;
}

const char *disassembly_of(struct script *script, uint64_t address, const uint8_t *bytes,
                           size_t size)
{
    buffer_truncate(&script->scratch, 0);
    return disassemble(&script->disassembler, recording_code_arch(script->recording), bytes, size,
                       address, &script->scratch)
               ? buffer_text(&script->scratch)
               : NULL;
}
