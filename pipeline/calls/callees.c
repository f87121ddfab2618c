#include "pipeline/calls/callees.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/demangle.h"
#include "base/text.h"
#include "decoder/insn.h"
#include "symbols/binary/binary.h"

static uint32_t add_callee(struct callees *callees, struct callee callee)
{
    bool added;
    callee.name = intern_string(&callees->texts, callee.name);
    bool has_binary = callee.binary;
    callee.binary = has_binary ? intern_string(&callees->texts, callee.binary) : NULL;
    struct callee *entry = callee.name && (callee.binary || !has_binary)
                               ? table_insert(&callees->all, &callee, &added)
                               : NULL;
    callees->out_of_memory |= !entry || callees->scratch.failed;
    if (!entry)
        return 0;
    if (added)
        *entry = callee;
    return (uint32_t)table_index(&callees->all, entry);
}

uint32_t callee_named(struct callees *callees, enum callee_kind kind, const char *name)
{
    /* No function's offset is this large, whatever its name. */
    return add_callee(callees,
                      (struct callee){.name = name, .offset = UINT64_MAX - kind, .kind = kind});
}

struct callees *callees_create(struct machine *machine)
{
    struct callees *callees = calloc(1, sizeof *callees);
    if (!callees)
        return NULL;
    callees->machine = machine;
    callees->all = (struct table){.key_size = offsetof(struct callee, kind),
                                  .entry_size = sizeof(struct callee)};
    callee_named(callees, CALLEE_PAUSE, "[unknown]");
    if (!callees->out_of_memory)
        return callees;
    callees_destroy(callees);
    return NULL;
}

void callees_destroy(struct callees *callees)
{
    if (!callees)
        return;
    table_free(&callees->all);
    interned_free(&callees->texts);
    buffer_free(&callees->scratch);
    free(callees);
}

static const char *missing_code_name(const struct callees *callees, const struct sample *error)
{
    const struct mapping *mapping =
        machine_mapping(callees->machine, error->pid, error->time, error->ip);
    if (mapping && mapping->path && !text_starts_with(mapping->path, "[kernel"))
        return text_base_name(mapping->path);
    return machine_is_kernel_address(callees->machine, error->ip) ? "the kernel"
                                                                  : "an unknown mapping";
}

uint32_t callee_of_error(struct callees *callees, const struct sample *error)
{
    struct buffer *name = &callees->scratch;
    buffer_truncate(name, 0);
    if (error_is_of_missing_code(error))
        buffer_printf(name, "[gap: No code for %s]", missing_code_name(callees, error));
    else
        buffer_printf(name, "[gap: %s]",
                      error->detail && error->detail->text ? error->detail->text : "Error");
    return callee_named(callees, CALLEE_GAP, buffer_text(name));
}

bool is_indirect_jump(struct callees *callees, uint32_t pid, uint64_t time, uint64_t address)
{
    struct known_jump *known = &callees->jumps[address % JUMP_SLOTS];
    if (known->address == address && known->pid == pid)
        return known->is_indirect;
    uint8_t code[16];
    struct insn_outline outline;
    size_t size = machine_read_code(callees->machine, pid, time, address, code, sizeof code);
    bool is_known =
        size && insn_outline(machine_arch(callees->machine), code, size, address, &outline);
    *known = (struct known_jump){address, pid, is_known && !outline.jumps && !outline.continues};
    return known->is_indirect;
}

/* Those of the C library, Boost.Context and Go. */
static bool switches_stacks(const char *symbol)
{
    static const char *const names[] = {"swapcontext", "setcontext", "jump_fcontext", "gogo"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(symbol + strspn(symbol, "_"), names[i]) == 0)
            return true;
    return false;
}

/* Leaves the name in the scratch buffer. */
static enum code_role take_name(struct callees *callees, const char *symbol)
{
    struct buffer *name = &callees->scratch;
    const char *cold = strstr(symbol, ".cold");
    cold = cold && cold != symbol && (!cold[5] || cold[5] == '.') ? cold : NULL;
    buffer_append(name, symbol, cold ? (size_t)(cold - symbol) : strlen(symbol));
    char *plain = demangle_symbol(buffer_text(name));
    if (plain) {
        buffer_truncate(name, 0);
        buffer_puts(name, plain);
    }
    free(plain);
    if (text_ends_with(symbol, "@plt") || text_starts_with(symbol, "__x86_indirect_thunk"))
        return ROLE_STUB;
    if (text_ends_with(symbol, "_return_thunk"))
        return ROLE_RETURN_THUNK;
    if (switches_stacks(symbol))
        return ROLE_STACK_SWITCH;
    return cold ? ROLE_COLD_PART : ROLE_NAMED;
}

void fill_spot(struct callees *callees, uint32_t pid, uint64_t time, uint64_t address,
               struct code_spot *spot)
{
    struct memory_span span;
    struct symbol symbol;
    struct image_address image = {NULL, address};
    uint64_t start, end;
    machine_span(callees->machine, pid, time, address, &span);
    const struct mapping *mapping = span.mapping;
    /* Time 0 asks for the last mapping, and code made at run time is renamed in place. */
    bool is_lasting = time && (!mapping || mapping->kind != MAPPING_ANONYMOUS);
    *spot = (struct code_spot){.address = address,
                               .first_time = is_lasting ? max_u64(span.first_time, 1) : time,
                               .last_time = is_lasting ? span.last_time : time,
                               .start = address,
                               .pid = pid,
                               .role = ROLE_UNNAMED,
                               .is_filled = true};
    if (!machine_image_address(callees->machine, pid, time, address, &image))
        image = (struct image_address){NULL, address};
    buffer_truncate(&callees->scratch, 0);
    if (machine_symbol(callees->machine, pid, time, address, &symbol)) {
        spot->start = symbol.start;
        spot->size = symbol.size;
        spot->role = (uint8_t)take_name(callees, symbol.name);
    } else if (image.binary && binary_function_bounds(image.binary, image.address, &start, &end)) {
        spot->start -= image.address - start;
        spot->size = end - start;
    }
    uint64_t offset = image.address - (address - spot->start);
    const char *path = mapping ? mapping->path : NULL;
    if (spot->role == ROLE_UNNAMED && image.binary && path)
        buffer_printf(&callees->scratch, "%s+", text_base_name(path));
    if (spot->role == ROLE_UNNAMED)
        buffer_printf(&callees->scratch, "0x%" PRIx64, offset);
    spot->callee = add_callee(callees, (struct callee){buffer_text(&callees->scratch), path, offset,
                                                       CALLEE_FUNCTION, pid, time, spot->start});
}
