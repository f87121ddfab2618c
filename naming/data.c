/* The names of data: first the object that holds an address, then the field. */
#include <inttypes.h>

#include "base/text.h"
#include "decoder/insn.h"
#include "naming/lack.h"
#include "naming/namer_state.h"
#include "naming/path.h"
#include "naming/vocabulary.h"
#include "symbols/heap/heap.h"

static void name_by_symbol(struct namer *namer, const char *symbol, struct extent bounds,
                           uint64_t address, struct data_name *name)
{
    uint64_t offset = address - bounds.start;
    name->kind = OBJECT_GLOBAL;
    name->object = symbol;
    name->bounds = bounds;
    /* A symbol no larger than a word is one variable; of a larger one we know only the offset. */
    bool is_whole = !offset && bounds.size <= max_u64(sizeof(uint64_t), name->field_extent.size);
    name->field = name->pattern =
        is_whole ? symbol : store_printf(&namer->store, "%s+0x%" PRIx64, symbol, offset);
    name->reached_by = "the symbol table";
}

/* Each CPU's copy goes by one name, as the elements of an array do. */
static const char *variable_name(struct namer *namer, const char *name, uint64_t address)
{
    return machine_is_per_cpu(namer->machine, address)
               ? store_printf(&namer->store, "per_cpu(%s)", name)
               : name;
}

static bool name_global(struct namer *namer, const struct data_query *query, struct data_name *name)
{
    struct site data, code = {0};
    const struct global *global = NULL;
    if (namer_site(namer, query->pid, query->time, query->address, &data)) {
        namer_site(namer, query->pid, query->time, query->ip, &code);
        global =
            module_global(data.module, data.address, code.module == data.module ? code.address : 0);
    }
    if (!global) {
        struct symbol symbol;
        if (!machine_is_kernel_address(namer->machine, query->address) ||
            !machine_symbol(namer->machine, query->pid, query->time, query->address, &symbol))
            return false;
        name_by_symbol(namer,
                       variable_name(namer, demangle(&namer->store, symbol.name), query->address),
                       (struct extent){symbol.start, symbol.size}, query->address, name);
        return true;
    }
    uint64_t offset = data.address - global->start;
    const char *variable = variable_name(namer, global->name, query->address);
    name_by_symbol(namer, variable, (struct extent){query->address - offset, global->size},
                   query->address, name);
    name->variable = global->declared;
    name->lack = lack_of_global(data.module, global);
    name->declared_at = global->declared ? global->declared->at : NULL;
    struct path path;
    if (global->type &&
        path_find(global->type, global->piece_offset + offset, query->size, &path)) {
        name->type = global->type->name;
        name->reached_by =
            path.is_ambiguous
                ? "the variable's debug information; other members of a union lie there too"
                : "the variable's debug information";
        path_describe(&path, 0, variable, query->address, name);
    } else if (query->ip && namer_find_lock(namer, query, name) &&
               name->field_extent.start >= name->bounds.start) {
        name_by_symbol(namer, variable, name->bounds, name->field_extent.start, name);
    }
    return true;
}

static void name_mapping(struct namer *namer, const struct data_query *query,
                         struct data_name *name)
{
    const struct mapping *mapping =
        machine_mapping(namer->machine, query->pid, query->time, query->address);
    bool is_kernel_heap = !mapping && machine_is_kernel_address(namer->machine, query->address);
    name->kind = is_kernel_heap ? OBJECT_HEAP : OBJECT_MAPPING;
    if (!mapping)
        return;
    if (mapping->kind == MAPPING_HEAP || mapping->kind == MAPPING_STACK)
        name->kind = mapping->kind == MAPPING_HEAP ? OBJECT_HEAP : OBJECT_STACK;
    name->object = mapping->path;
    name->is_in_shared_memory = mapping->shared;
    name->is_in_file = mapping->kind == MAPPING_FILE && !mapping->binary &&
                       !text_starts_with(mapping->path, "/dev/") &&
                       !text_ends_with(mapping->path, "(deleted)");
    if (name->kind == OBJECT_MAPPING && mapping->kind != MAPPING_ANONYMOUS)
        name->bounds = (struct extent){mapping->start, mapping->end - mapping->start};
}

/* The innermost of the user's frames that does more than hand memory on. */
static const struct code_frame *allocating_frame(struct namer *namer,
                                                 const struct heap_block *block)
{
    VEC_EACH (caller, &block->callers) {
        const struct code_name *code =
            namer_code_at(namer, block->pid, block->allocated, *caller - 1);
        if (!code || !code->binary || code->is_library)
            continue;
        if (!code->source)
            break;
        VEC_EACH (frame, &code->frames)
            if (frame->file && frame->line && !frame->is_library && !frame->is_allocator)
                return frame;
    }
    return NULL;
}

static void name_allocation(struct namer *namer, const struct heap_block *block,
                            struct data_name *name)
{
    struct name_store *store = &namer->store;
    const struct code_frame *frame = allocating_frame(namer, block);
    if (frame) {
        name->allocated_at =
            store_printf(store, "%s:%" PRIu32, text_base_name(frame->file), frame->line);
        struct declaration call = {
            .path = frame->file, .line = frame->line, .at = name->allocated_at};
        name->allocation = store_copy(store, &call, 1, sizeof call);
        return;
    }
    const struct code_name *code = namer_own_caller(namer, block->pid, block->allocated,
                                                    block->callers.items, block->callers.count);
    if (!code && block->callers.count)
        code = namer_code_at(namer, block->pid, block->allocated, block->callers.items[0] - 1);
    if (code && code->symbol && !code->source)
        name->allocated_at =
            store_printf(store, "%s+0x%" PRIx64, code->symbol, code->symbol_offset + 1);
    else if (code)
        name->allocated_at = code->source ? code->source : code->binary;
}

static bool name_block(struct namer *namer, const struct data_query *query, struct data_name *name)
{
    struct heap_block block;
    if (!machine_heap_block(namer->machine, query->pid, query->time, query->address, &block))
        return false;
    const struct mapping *mapping =
        machine_mapping(namer->machine, query->pid, query->time, query->address);
    if (!mapping || !(mapping->shared || mapping->kind == MAPPING_FILE)) {
        name->kind = OBJECT_HEAP;
        name->object = NULL;
    }
    name->bounds = (struct extent){block.start, block.size};
    name_allocation(namer, &block, name);
    name->reached_by = "the heap log";
    return true;
}

/* A static variable of a stripped binary. Only a lock or the like has known bounds. */
static void name_stripped_global(struct namer *namer, const struct data_query *query,
                                 struct data_name *name)
{
    struct site site;
    if (!namer_site(namer, query->pid, query->time, query->address, &site) || site.module->info)
        return;
    if (!name->is_primitive || name->owner || !name->field_type) {
        name->kind = OBJECT_MAPPING;
        name->object = binary_path(site.module->binary);
        return;
    }
    name->kind = OBJECT_GLOBAL;
    name->is_known_by_type_only = false;
    name->bounds = name->field_extent;
    name->object = site_place(&site, site.address - (query->address - name->bounds.start));
    name->field = name->pattern = name->object;
}

/* The recorder looks at an object only when it is sampled again, which may be much later. */
static const struct runtime_object *find_runtime_object(const struct namer *namer,
                                                        const struct data_query *query)
{
    const struct runtime_object *object =
        machine_runtime_object(namer->machine, query->pid, query->time, query->address);
    return object ? object
                  : machine_runtime_object(namer->machine, query->pid, query->last_time,
                                           query->address);
}

bool namer_data(struct namer *namer, const struct data_query *query, struct data_name *name,
                struct error *error)
{
    *name = (struct data_name){0};
    const struct runtime_object *object = find_runtime_object(namer, query);
    if (object && object->kind->form != FORM_PYTHON) {
        java_name_data(&namer->java, object, query, name);
    } else if (!name_global(namer, query, name)) {
        name_mapping(namer, query, name);
        struct extent block = name_block(namer, query, name) ? name->bounds : (struct extent){0};
        if (query->ip)
            namer_follow_registers(namer, query, block, name);
        name_stripped_global(namer, query, name);
        python_name_data(&namer->store, object, query, name);
    }
    return !namer_has_failed(namer) || FAIL_MEMORY(error);
}

const char *namer_operand(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                          bool is_store)
{
    struct data_query query = {.pid = pid, .time = time, .ip = ip, .is_store = is_store};
    struct data_name name = {0};
    uint8_t bytes[INSN_MAX_LENGTH];
    struct insn insn;
    size_t size = machine_read_code(namer->machine, pid, time, ip, bytes, sizeof bytes);
    if (!insn_decode(machine_arch(namer->machine), bytes, size, ip, &insn) || !insn.access_count)
        return NULL;
    const struct address_expression *address = &insn.accesses[0].address;
    query.size = insn.accesses[0].size;
    if (address->base == REGISTER_NONE && address->index == REGISTER_NONE &&
        !address->thread_local) {
        query.address = (uint64_t)address->displacement;
        name_global(namer, &query, &name);
    } else {
        namer_follow_registers(namer, &query, (struct extent){0}, &name);
    }
    /* Beside the instruction, "*p in work()" need not say where it is. */
    const char *place = name.field ? strstr(name.field, " in ") : NULL;
    return place ? store_printf(&namer->store, "%.*s", (int)(place - name.field), name.field)
                 : name.field;
}
