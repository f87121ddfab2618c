/* The namer's life, and the names of code. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "naming/lack.h"
#include "naming/namer_state.h"
#include "naming/vocabulary.h"
#include "symbols/binary/shelf.h"

struct module_entry {
    struct binary *binary;
    struct module *module;
};

/* Code outside every binary is told apart by its mapping and its symbol. */
struct code_name_key {
    const void *place, *symbol;
    uint64_t address;
};

struct code_entry {
    struct code_name_key key;
    const struct code_name *name;
};

struct module_set *module_set_create(void)
{
    struct module_set *modules = calloc(1, sizeof *modules);
    if (modules)
        *modules = (struct module_set){.users = 1,
                                       .by_binary = TABLE_OF(struct module_entry, struct binary *),
                                       .sections = TABLE_OF(struct section_entry, uint64_t),
                                       .walks = TABLE_OF(struct walk_entry, uint64_t)};
    return modules;
}

size_t module_set_size(const struct module_set *modules)
{
    return modules->store.arena.size;
}

static struct module *module_at(const struct module_set *modules, size_t index)
{
    return ((const struct module_entry *)table_at(&modules->by_binary, index))->module;
}

void module_set_release(struct module_set *modules)
{
    if (!modules || --modules->users)
        return;
    for (size_t i = 0; i < modules->by_binary.count; i++)
        module_destroy(module_at(modules, i));
    table_free(&modules->by_binary);
    table_free(&modules->walks);
    table_free(&modules->sections);
    store_free(&modules->store);
    free(modules);
}

struct namer *namer_create(struct machine *machine, struct error *error)
{
    const struct shelf *shelf = machine_shelf(machine);
    struct namer *namer = calloc(1, sizeof *namer);
    if (!namer || !(namer->modules = shelf ? shelf->modules : module_set_create())) {
        free(namer);
        error_set_memory(error);
        return NULL;
    }
    namer->machine = machine;
    namer->modules->users += shelf != NULL;
    namer->code_names = TABLE_OF(struct code_entry, struct code_name_key);
    java_types_init(&namer->java, &namer->store);
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    for (size_t i = 0; i < namer->modules->by_binary.count; i++) {
        struct module *module = module_at(namer->modules, i);
        if (module && module->namer == namer)
            module->namer = NULL;
    }
    module_set_release(namer->modules);
    table_free(&namer->code_names);
    java_types_free(&namer->java);
    store_free(&namer->store);
    free(namer);
}

struct module *namer_module(struct namer *namer, struct binary *binary, uint32_t pid, uint64_t time)
{
    struct name_store *store = &namer->modules->store;
    struct module_entry *entry = store_insert(store, &namer->modules->by_binary, &binary, NULL);
    if (entry && !entry->module)
        entry->module = module_create(store, binary);
    if (entry && entry->module && entry->module->namer != namer) {
        entry->module->namer = namer;
        entry->module->first_pid = pid;
        entry->module->first_time = time;
    }
    return entry ? entry->module : NULL;
}

bool namer_site(struct namer *namer, uint32_t pid, uint64_t time, uint64_t address,
                struct site *site)
{
    struct image_address image;
    if (!machine_image_address(namer->machine, pid, time, address, &image))
        return false;
    struct module *module = namer_module(namer, image.binary, pid, time);
    if (module)
        *site = (struct site){module, image.address};
    return module != NULL;
}

/* A project's own inlined wrappers, such as pg_atomic_read_u32, say no more than a library's. */
static bool is_atomic_wrapper(const struct code_name *name, const struct code_frame *frame)
{
    bool is_inlined = frame + 1 < name->frames.items + name->frames.count;
    return is_inlined && frame->function && frame->file && text_ends_with(frame->file, ".h") &&
           strcasestr(frame->function, "atomic_");
}

static void choose_own_frame(struct name_store *store, struct code_name *name)
{
    const struct code_frame *own = NULL;
    VEC_EACH (frame, &name->frames) {
        frame->is_library |=
            is_atomic_wrapper(name, frame) || is_library_frame(frame->file, frame->function);
        own = own || frame->is_library ? own : frame;
    }
    name->is_library = is_library_binary(name->binary) || (!own && name->frames.count);
    if (name->frames.count)
        name->own = own ? *own : name->frames.items[0];
    if (name->own.file && name->own.line)
        name->source =
            store_printf(store, "%s:%" PRIu32, text_base_name(name->own.file), name->own.line);
}

const char *site_place(const struct site *site, uint64_t address)
{
    return store_printf(site->module->store, "%s+0x%" PRIx64,
                        text_base_name(binary_path(site->module->binary)), address);
}

static void describe_place(const struct site *site, struct code_name *name)
{
    uint64_t start, end;
    name->lack = lack_of_code(site->module, site->address);
    if (name->symbol)
        return;
    name->place = site_place(site, site->address);
    if (binary_function_bounds(site->module->binary, site->address, &start, &end))
        name->function_place = site_place(site, start);
}

static void add_runtime_frames(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                               struct code_name *name)
{
    struct runtime_frame found[MOST_INLINED_SCOPES];
    size_t count = machine_runtime_frames(namer->machine, pid, time, ip, found);
    struct code_frame *frames = count ? store_array(&namer->store, count, sizeof *frames) : NULL;
    if (!frames)
        return;
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct code_frame){.function = found[i].method->name,
                                        .file = found[i].method->file,
                                        .line = found[i].line,
                                        .is_library = found[i].method->is_library};
    name->frames.items = frames;
    name->frames.count = count;
}

static const struct code_name *describe_code(struct namer *namer, const struct mapping *mapping,
                                             const struct site *site, const struct symbol *symbol,
                                             uint32_t pid, uint64_t time, uint64_t ip)
{
    struct name_store *store = &namer->store;
    struct code_name *name = STORE_NEW(store, struct code_name);
    if (!name)
        return NULL;
    if (mapping && mapping->path) {
        name->binary_path = mapping->path;
        name->binary = mapping_name(mapping);
    }
    /* Its code may have been moved to huge pages. */
    if (site->module && mapping && mapping->binary != site->module->binary &&
        mapping->kind != MAPPING_KERNEL) {
        name->binary_path = binary_path(site->module->binary);
        name->binary = text_base_name(name->binary_path);
    }
    name->is_kernel = machine_is_kernel_address(namer->machine, ip);
    name->is_jit = !site->module && (!mapping || !mapping->binary) && !name->is_kernel &&
                   (symbol->name || (mapping && mapping->kind == MAPPING_ANONYMOUS));
    if (symbol->name) {
        name->symbol = name->is_jit ? symbol->name : demangle(store, symbol->name);
        name->symbol_offset = ip - symbol->start;
    }
    if (site->module)
        module_frames(site->module, site->address, name);
    if (name->is_jit)
        add_runtime_frames(namer, pid, time, ip, name);
    if (name->frames.count && !name->symbol) {
        name->symbol = name->frames.items[name->frames.count - 1].function;
    } else if (!name->frames.count && name->symbol) {
        struct code_frame frame = {.function = name->symbol};
        name->frames.items = store_copy(store, &frame, 1, sizeof frame);
        name->frames.count = name->frames.items ? 1 : 0;
    }
    if (site->module)
        describe_place(site, name);
    choose_own_frame(store, name);
    return name;
}

const struct code_name *namer_code_at(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip)
{
    const struct mapping *mapping = machine_mapping(namer->machine, pid, time, ip);
    struct site site = {0};
    struct symbol symbol;
    if (!machine_symbol(namer->machine, pid, time, ip, &symbol))
        symbol.name = NULL;
    struct code_name_key key = {
        mapping, symbol.name,
        mapping || symbol.name ? ip : machine_is_kernel_address(namer->machine, ip)};
    if (namer_site(namer, pid, time, ip, &site))
        key = (struct code_name_key){site.module, symbol.name, site.address};
    struct code_entry *entry = store_insert(&namer->store, &namer->code_names, &key, NULL);
    if (entry && !entry->name)
        entry->name = describe_code(namer, mapping, &site, &symbol, pid, time, ip);
    return entry ? entry->name : NULL;
}

const struct code_name *namer_own_caller(struct namer *namer, uint32_t pid, uint64_t time,
                                         const uint64_t *callers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct code_name *code = namer_code_at(namer, pid, time, callers[i] - 1);
        if (code && code->binary && !code->is_library)
            return code;
    }
    return NULL;
}

const struct code_name *namer_code(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                                   struct error *error)
{
    const struct code_name *name = namer_code_at(namer, pid, time, ip);
    if (!namer_has_failed(namer))
        return name;
    error_set_memory(error);
    return NULL;
}

const char *namer_symbol(struct namer *namer, const char *symbol)
{
    const char *name = demangle(&namer->store, symbol);
    return namer_has_failed(namer) ? NULL : name;
}
