/* The list of targets, and those that call one parser directly. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "c2c/compare/diff.h"
#include "c2c/compare/gate.h"
#include "c2c/compare/merge.h"
#include "decoder/address_tracker.h"
#include "decoder/code_map.h"
#include "decoder/disassembler.h"
#include "decoder/pt/packet.h"
#include "decoder/spe/packet.h"
#include "fuzz/fuzz.h"
#include "report/json/saved.h"
#include "symbols/binary/binaries.h"
#include "symbols/jit/jit_names.h"
#include "symbols/kernel/kallsyms.h"
#include "synth/itrace.h"

#define CODE UINT64_C(0x401000)

static char *as_text(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    fuzz_require(text, "memory");
    return text;
}

static void fuzz_itrace(const uint8_t *bytes, size_t size)
{
    struct itrace itrace;
    struct error error = {0};
    char *text = as_text(bytes, size);
    bool parsed = itrace_parse(text, (enum itrace_use)(size % 3), &itrace, &error);
    fuzz_require(parsed || error.message[0], "a message with each refusal");
    free(text);
}

static void fuzz_packets(const uint8_t *bytes, size_t size)
{
    struct buffer out = {0};
    ipt_dump(bytes, size, 0, &out);
    spe_dump(&out, bytes, size);
    buffer_free(&out);
}

static void walk_map(const struct code_map *map, size_t size)
{
    struct code_region region = {map, CODE};
    struct predecessors predecessors;
    fuzz_require(map, "memory");
    for (uint64_t address = CODE; address <= CODE + size; address++)
        if (code_region_has(&region, address))
            code_region_predecessors(&region, address, &predecessors);
}

static void fuzz_instructions(const uint8_t *bytes, size_t size)
{
    static const enum arch arches[] = {ARCH_X86_64, ARCH_I386, ARCH_AARCH64};
    if (size < 2)
        return;
    enum arch arch = arches[*bytes++ % COUNT_OF(arches)];
    size--;
    struct unknown items[2 * TRACKER_NEW_UNKNOWNS];
    struct unknowns unknowns = {.items = items};
    struct address_tracker tracker = {.unknowns = &unknowns, .arch = arch};
    struct frame_use use = frame_use_of(arch, bytes, size);
    struct disassembler disassembler = {0};
    struct buffer text = {0};
    struct arena arena = {0};
    unknowns_clear(&unknowns);
    address_tracker_start(&tracker);
    for (size_t at = 0, length; at < size; at += length) {
        struct insn insn;
        struct term addresses[INSN_MAX_ACCESSES];
        length = arch == ARCH_AARCH64 ? 4 : 1;
        disassemble(&disassembler, arch, bytes + at, size - at, CODE + at, &text);
        if (!insn_decode(arch, bytes + at, size - at, CODE + at, &insn))
            continue;
        length = insn.length;
        fuzz_require(length && length <= size - at, "an instruction within the code");
        struct tracked_insn step = {.insn = insn};
        tracked_insn_prepare(&step, &use);
        address_tracker_step(&tracker, &step, 0, addresses);
        if (unknowns.count > TRACKER_NEW_UNKNOWNS) {
            unknowns_solve(&unknowns, 1, NULL);
            address_tracker_compact(&tracker);
        }
    }
    walk_map(code_map_of_function(arch, bytes, size, &arena), size);
    walk_map(code_map_around(arch, bytes, size, size / 8 * 4, &arena), size);
    arena_free(&arena);
    disassembler_free(&disassembler);
    buffer_free(&text);
}

static void read_kallsyms(const uint8_t *bytes, size_t size)
{
    struct symbol_table table = {0};
    char *text = as_text(bytes, size);
    kallsyms_has_addresses(text);
    fuzz_require(kallsyms_parse(text, "_text", 0xffffffff81000000, &table), "memory");
    symbol_table_finish(&table);
    symbol_table_find(&table, 0xffffffff81000100);
    symbol_table_free(&table);
    free(text);
}

static void read_saved_report(const char *path)
{
    struct error error;
    struct digest digest = {0};
    struct comparison comparison = {0};
    struct input_file input;
    if (input_file_open(&input, path, (struct input_kind){0}, NULL, &error) &&
        is_meant_as_saved_report(path) && digest_of_saved_report(&input, &digest, &error)) {
        compare_digests(&digest, &digest, &comparison, &error);
        struct merger merger;
        merger_init(&merger);
        for (int copy = 0; copy < 2; copy++)
            merger_add(&merger, &digest, &error);
        merger_finish(&merger, &error);
        merger_free(&merger);
    }
    input_file_close(&input);
    comparison_free(&comparison);
    digest_free(&digest);
}

static void encode_name(void *out, const struct jit_name *name)
{
    jit_names_encode(out, name);
}

static void read_jit_file(const char *path, void (*read)(int, uint32_t, jit_name_fn *, void *))
{
    struct buffer names = {0};
    int fd = file_open_regular(path);
    fuzz_require(fd >= 0, "to open the input");
    read(fd, 1, encode_name, &names);
    close(fd);
    buffer_free(&names);
}

/* The files that come beside a recording. Each reader gets every input. */
static void fuzz_lists(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct gate gate = {0};
    const char *path = sandbox_write("list", bytes, size);
    read_kallsyms(bytes, size);
    read_saved_report(path);
    read_jit_file(path, perf_map_read);
    read_jit_file(path, jitdump_read);
    struct buffer text = {0};
    buffer_append(&text, bytes, size);
    gate_accept_lines(&gate, buffer_text(&text), &error);
    buffer_free(&text);
    gate_free(&gate);
}

static void fuzz_module(const uint8_t *bytes, size_t size)
{
    struct kept_entry entries[] = {{KEPT_SECTION, CODE, .name = "[m].text"},
                                   {KEPT_SECTION, 2 * CODE, .name = "[m].bss"},
                                   {KEPT_SECTION, 3 * CODE, .name = "[m].altinstructions"}};
    const kept_list sections = {entries, COUNT_OF(entries), COUNT_OF(entries)};
    struct error error;
    const char *path = sandbox_write("[m]", bytes, size);
    char *folder = strndup(path, (size_t)(text_base_name(path) - path));
    struct perf_file *file = perf_file_empty("", ARCH_UNKNOWN, &error);
    fuzz_require(folder && file, "memory");
    struct binary_locator *locator = locator_create(file, &(struct symbol_paths){.symfs = folder});
    struct binary *module = binary_create(&(struct binary_identity){.path = "[m]"}, locator);
    fuzz_require(locator && module, "memory");
    module->module_sections = &sections;
    binary_bytes(module, CODE, &size);
    binary_symbol(module, 2 * CODE, &(struct symbol){0});
    binary_patch_sites(module);
    binary_destroy(module);
    locator_destroy(locator);
    perf_file_close(file);
    free(folder);
}

fuzz_fn *fuzz_target_named(const char *name)
{
    static const struct {
        const char *name;
        fuzz_fn *run;
    } targets[] = {
        {"container", fuzz_recording}, {"spe", fuzz_recording},
        {"pt", fuzz_recording},        {"coresight", fuzz_recording},
        {"archive", fuzz_recording},   {"snapshot", fuzz_snapshot},
        {"parts", fuzz_part},          {"packets", fuzz_packets},
        {"itrace", fuzz_itrace},       {"instructions", fuzz_instructions},
        {"lists", fuzz_lists},         {"module", fuzz_module},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return targets[i].run;
    fuzz_require(false, "the name of a target");
    return NULL;
}
