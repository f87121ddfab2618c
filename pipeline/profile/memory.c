#include "pipeline/profile/memory.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "symbols/heap/heap.h"

enum {
    /* Naming data by the code's registers is slow, so the cheaper rest goes by its mapping. */
    MOST_FOLLOWED = 4000,
    RECENT_MAPPINGS = 64,
};

/* The samples of one instruction that fell into one variable, allocation site or mapping. */
struct data_tally {
    struct data_key {
        uint64_t owner, code, served;
    } key;
    struct memory_cost sum;
    struct code_place place; /* of the earliest, as are the next */
    uint64_t address;
    uint32_t tid;
    uint16_t flags;
};

struct data_worker {
    struct metric_taker taker;
    struct machine *machine;
    bool has_heap_log;
    struct table tallies;
    struct code_reader reader;
    struct recent_mapping {
        const struct mapping *mapping;
        uint64_t hash;
        bool has_variables;
    } recent[RECENT_MAPPINGS];
};

const char *served_name(enum served served)
{
    static const char *const names[SERVED_COUNT] = {
        "l1",   "fill-buffer",  "l2",          "llc",         "other-core",
        "dram", "remote-cache", "remote-core", "remote-dram", "uncached",
        "miss", "unknown",      "store-l1",    "store-miss",  "store-unknown"};
    return names[served];
}

static enum served served_of(const struct sample *sample)
{
    static const enum served local[LEVEL_COUNT] = {
        SERVED_UNKNOWN, SERVED_L1,   SERVED_FILL_BUFFER, SERVED_L2,
        SERVED_LLC,     SERVED_DRAM, SERVED_UNCACHED,    SERVED_UNCACHED};
    bool is_remote = sample->flags & SAMPLE_REMOTE, has_missed = sample->flags & SAMPLE_MISS;
    if (!(sample->flags & SAMPLE_LOAD))
        return has_missed || sample->level > LEVEL_L1 ? SERVED_STORE_MISS
               : sample->level == LEVEL_L1            ? SERVED_STORE_L1
                                                      : SERVED_STORE_UNKNOWN;
    if (sample->flags & (SAMPLE_HITM | SAMPLE_PEER))
        return is_remote ? SERVED_REMOTE_CORE : SERVED_OTHER_CORE;
    if (is_remote && (sample->level == LEVEL_LLC || sample->level == LEVEL_DRAM))
        return sample->level == LEVEL_LLC ? SERVED_REMOTE_CACHE : SERVED_REMOTE_DRAM;
    return has_missed ? SERVED_MISS : local[sample->level];
}

static void memory_cost_add(struct memory_cost *sum, const struct memory_cost *more)
{
    sum->cost = add_saturating(sum->cost, more->cost);
    sum->samples += more->samples;
    sum->cycles = add_saturating(sum->cycles, more->cycles);
    sum->timed_samples += more->timed_samples;
}

static const struct recent_mapping *mapping_of_data(struct data_worker *worker,
                                                    const struct sample *sample)
{
    static const struct recent_mapping gap = {.has_variables = true};
    struct code_place place = {sample->pid, sample->time, sample->address};
    const struct mapping *mapping = code_reader_mapping(&worker->reader, &place);
    struct recent_mapping *recent = &worker->recent[hash_u64((uintptr_t)mapping) % RECENT_MAPPINGS];
    struct image_address image;
    if (!mapping)
        return &gap;
    /* A .bss has no file, but starts within its binary. */
    if (recent->mapping != mapping)
        *recent = (struct recent_mapping){
            mapping, mapping->path ? hash_string(mapping->path) : 0,
            mapping->binary || machine_image_address(worker->machine, place.pid, place.time,
                                                     mapping->start, &image)};
    return recent;
}

static uint64_t owner_of(struct data_worker *worker, const struct sample *sample)
{
    struct machine *machine = worker->machine;
    struct symbol symbol;
    struct heap_block block;
    if (!sample->address)
        return 1;
    const struct recent_mapping *mapping = mapping_of_data(worker, sample);
    if (mapping->has_variables &&
        machine_symbol(machine, sample->pid, sample->time, sample->address, &symbol))
        return (uintptr_t)symbol.name;
    if (worker->has_heap_log &&
        machine_heap_block(machine, sample->pid, sample->time, sample->address, &block))
        return hash_bytes(block.callers.items, block.callers.count * sizeof *block.callers.items);
    return mapping->hash + 2 * (uint64_t)machine_is_kernel_address(machine, sample->address);
}

/* The same in every process; all code outside the binaries is one. */
static uint64_t code_of(struct data_worker *worker, const struct code_place *place)
{
    const struct mapping *mapping = code_reader_mapping(&worker->reader, place);
    return mapping && mapping->binary
               ? hash_combine((uintptr_t)mapping->binary,
                              place->ip - mapping->start + mapping->file_offset)
               : 0;
}

static bool comes_first(const struct data_tally *a, const struct data_tally *b)
{
    if (place_precedes(&a->place, &b->place) || place_precedes(&b->place, &a->place))
        return place_precedes(&a->place, &b->place);
    return a->address != b->address ? a->address < b->address : a->key.served < b->key.served;
}

static bool add_tally(struct table *tallies, const struct data_tally *more)
{
    bool added;
    struct data_tally *tally = table_insert(tallies, &more->key, &added);
    if (!tally)
        return false;
    struct memory_cost sum = tally->sum;
    memory_cost_add(&sum, &more->sum);
    if (added || comes_first(more, tally))
        *tally = *more;
    tally->sum = sum;
    return true;
}

static bool take(struct metric_taker *taker, const struct sample *sample, uint64_t cost)
{
    struct data_worker *worker = (struct data_worker *)taker;
    struct code_place place = {sample->pid, sample->time, sample->ip};
    struct data_tally one = {
        .key = {owner_of(worker, sample), code_of(worker, &place), served_of(sample)},
        .sum = {cost, 1, sample->latency, sample->latency != 0},
        .place = place,
        .address = sample->address,
        .tid = sample->tid,
        .flags = sample->flags};
    return add_tally(&worker->tallies, &one);
}

static int order_tallies(const void *first, const void *second)
{
    const struct data_tally *a = first, *b = second;
    return a->sum.cost != b->sum.cost ? compare_u64(b->sum.cost, a->sum.cost)
                                      : comes_first(b, a) - comes_first(a, b);
}

static int order_data(const void *first, const void *second)
{
    const struct memory_data *a = first, *b = second;
    return a->sum.cost != b->sum.cost ? compare_u64(b->sum.cost, a->sum.cost)
                                      : strcmp(a->name, b->name);
}

static void say_owner(struct buffer *out, const struct data_name *data, bool in_kernel)
{
    if (data->kind == OBJECT_GLOBAL && data->object)
        buffer_puts(out, data->object);
    else if (data->kind == OBJECT_STACK || data->kind == OBJECT_TLS)
        buffer_puts(out, data->kind == OBJECT_STACK ? "[stack]" : "[thread-local]");
    else if (data->owner && (data->type || data->owner->name))
        buffer_puts(out, data->type ? data->type : data->owner->name);
    else if (data->allocated_at)
        buffer_printf(out, "block from %s", data->allocated_at);
    else if (data->pattern)
        buffer_puts(out, data->pattern);
    else if (in_kernel || !data->object || strcmp(data->object, "//anon") == 0)
        buffer_puts(out, in_kernel ? "[kernel]" : data->object ? "[anonymous]" : "[unknown]");
    else
        buffer_printf(out, "%s%s", data->object[0] == '[' ? "" : "data of ",
                      text_base_name(data->object));
}

struct named_data {
    uint64_t hash;
    struct memory_data data;
};

static bool name_tally(const struct profile_scope *scope, const struct data_tally *tally,
                       bool follows_code, struct buffer *name, struct error *error)
{
    bool in_kernel = machine_is_kernel_address(scope->recording->machine, tally->address);
    /* The kernel's debug information is too large to open for a table. */
    follows_code &=
        tally->key.code && (tally->flags & SAMPLE_EXACT) && !(tally->flags & SAMPLE_KERNEL);
    struct data_query query = {.pid = tally->place.pid,
                               .tid = tally->tid,
                               .time = tally->place.time,
                               .address = tally->address,
                               .ip = follows_code ? tally->place.ip : 0,
                               .is_store = !(tally->flags & SAMPLE_LOAD)};
    struct data_name data;
    buffer_truncate(name, 0);
    if (!tally->address)
        buffer_puts(name, "[no address]");
    else if (namer_data(scope->namer, &query, &data, error))
        say_owner(name, &data, in_kernel);
    else
        return false;
    return !name->failed || FAIL_MEMORY(error);
}

/* The tallies are costliest first. */
static bool add_to_data(const struct profile_scope *scope, const struct data_tally *tally,
                        const char *name, struct table *named, struct memory_profile *profile)
{
    bool added;
    uint64_t hash = hash_string(name);
    struct named_data *entry = table_insert(named, &hash, &added);
    if (!entry)
        return false;
    struct memory_data *data = &entry->data;
    memory_cost_add(&data->sum, &tally->sum);
    memory_cost_add(&data->levels[tally->key.served], &tally->sum);
    memory_cost_add(&profile->levels[tally->key.served], &tally->sum);
    if (!added)
        return true;
    data->place = tally->place;
    data->name = arena_strdup(&profile->arena, name);
    return data->name && function_name_at(scope->recording, scope->namer, &profile->arena,
                                          &data->place, &data->function);
}

static bool name_data(const struct profile_scope *scope, struct table *tallies,
                      struct memory_profile *profile, struct error *error)
{
    struct table named = TABLE_OF(struct named_data, uint64_t);
    struct buffer name = {0};
    bool ok = true;
    sort_items(tallies->entries, tallies->count, tallies->entry_size, order_tallies);
    for (size_t i = 0; ok && i < tallies->count; i++)
        ok = name_tally(scope, table_at(tallies, i), i < MOST_FOLLOWED, &name, error) &&
             (add_to_data(scope, table_at(tallies, i), buffer_text(&name), &named, profile) ||
              FAIL_MEMORY(error));
    struct memory_data *data = arena_array(&profile->arena, named.count + 1, sizeof *data);
    ok = ok && (data || FAIL_MEMORY(error));
    profile->data.items = data;
    for (size_t i = 0; ok && data && i < named.count; i++)
        data[profile->data.count++] = ((const struct named_data *)table_at(&named, i))->data;
    VEC_SORT(&profile->data, order_data);
    table_free(&named);
    buffer_free(&name);
    return ok;
}

bool memory_profile_make(const struct profile_scope *scope, struct memory_profile *profile,
                         struct error *error)
{
    struct machine *machine = scope->recording->machine;
    struct metric_taker *takers[LIMIT_WORKERS];
    unsigned count = scope->recording->workers;
    *profile = (struct memory_profile){0};
    if (!metric_of_accesses(scope->recording, &profile->metric))
        return true;
    struct data_worker *workers = calloc(count, sizeof *workers);
    if (!workers)
        return FAIL_MEMORY(error);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (struct data_worker){.taker = {take},
                                          .machine = machine,
                                          .has_heap_log = machine_has_heap_log(machine),
                                          .tallies = TABLE_OF(struct data_tally, struct data_key)};
        code_reader_init(&workers[i].reader, machine, NULL);
        takers[i] = &workers[i].taker;
    }
    bool ok = metric_scan(scope, &profile->metric, takers, &profile->scan, error);
    for (unsigned i = 1; i < count; i++)
        for (size_t at = 0; ok && at < workers[i].tallies.count; at++)
            ok = add_tally(&workers[0].tallies, table_at(&workers[i].tallies, at)) ||
                 FAIL_MEMORY(error);
    ok = ok && name_data(scope, &workers[0].tallies, profile, error);
    for (unsigned i = 0; i < count; i++) {
        table_free(&workers[i].tallies);
        code_reader_release(&workers[i].reader);
    }
    free(workers);
    return ok;
}

void memory_profile_free(struct memory_profile *profile)
{
    arena_free(&profile->arena);
    *profile = (struct memory_profile){0};
}
