#include "pipeline/findings/kernel_time.h"

#include "base/demangle.h"
#include "base/hash.h"
#include "base/text.h"
#include "c2c/model/thresholds.h"
#include "naming/vocabulary.h"

enum {
    MOST_LISTED = 100,
    /* Naming a caller may mean reading a binary's DWARF. */
    MOST_NAMED_ENTRIES = 2000,
};

struct named_cost {
    uint64_t hash, cost;
    struct kernel_share named;
};

static uint64_t hash_of_text(const char *text)
{
    return hash_string(text ? text : "");
}

static void add_cost(struct builder *builder, struct table *sums, struct kernel_share named,
                     uint64_t cost)
{
    uint64_t hash = hash_combine(hash_combine(hash_of_text(named.name), hash_of_text(named.where)),
                                 hash_of_text(named.called));
    struct named_cost *sum = table_insert(sums, &hash, NULL);
    builder->failed |= !sum;
    if (sum)
        *sum = (struct named_cost){hash, add_saturating(sum->cost, cost), named};
}

static int order_sums(const void *first, const void *second)
{
    const struct named_cost *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost) : compare_u64(a->hash, b->hash);
}

/* Empties the table. */
static kernel_shares keep_costliest(struct builder *builder, struct table *sums)
{
    sort_items(sums->entries, sums->count, sums->entry_size, order_sums);
    size_t count = min_u64(sums->count, MOST_LISTED);
    struct kernel_share *shares = builder_array(builder, count, sizeof *shares);
    for (size_t i = 0; shares && i < count; i++) {
        const struct named_cost *sum = table_at(sums, i);
        shares[i] = sum->named;
        shares[i].share = share_of_cost(builder->exam->survey, sum->cost);
    }
    table_free(sums);
    return (kernel_shares){shares, shares ? count : 0};
}

/* By symbols alone: the kernel's DWARF is far too large to open for this. */
static struct kernel_share name_place(struct machine *machine, const struct kernel_place *place)
{
    const struct mapping *mapping =
        machine_mapping(machine, UNKNOWN_ID, place->first_time, place->ip);
    struct symbol symbol;
    bool is_named = machine_is_kernel_address(machine, place->ip) &&
                    machine_symbol(machine, UNKNOWN_ID, place->first_time, place->ip, &symbol);
    bool is_in_module = mapping && !text_starts_with(mapping->path, "[kernel.");
    return (struct kernel_share){is_named ? symbol.name : "unknown code",
                                 .where = is_in_module ? text_base_name(mapping->path) : NULL};
}

/* False outside the C library and its like, whose DWARF would take longer than all the rest. */
static bool name_library_frame(struct builder *builder, const struct kernel_entry *entry,
                               uint64_t ip, struct kernel_share *named)
{
    struct machine *machine = builder->exam->setup->recording->machine;
    uint32_t pid = (uint32_t)entry->key.pid;
    const struct mapping *mapping = machine_mapping(machine, pid, entry->first_time, ip);
    struct symbol symbol;
    if (!mapping || !is_library_binary(text_base_name(mapping->path)))
        return false;
    named->where = text_base_name(mapping->path);
    if (!machine_symbol(machine, pid, entry->first_time, ip, &symbol))
        return true;
    char *plain = demangle_symbol(symbol.name);
    named->name = plain ? arena_strdup(builder->arena, plain) : symbol.name;
    builder->failed |= !named->name;
    free(plain);
    return true;
}

/* The first of the user's own functions; failing that, the outermost of a library's. */
static struct kernel_share name_entry(struct builder *builder, const struct kernel_entry *entry)
{
    const uint64_t *frames = entry->key.frames;
    struct kernel_share named = {0};
    for (size_t i = 0; i < ENTRY_FRAMES && frames[i]; i++) {
        uint64_t ip = frames[i] - (i > 0);
        if (name_library_frame(builder, entry, ip, &named))
            continue;
        struct error ignored;
        const struct code_name *code = namer_code(builder->exam->namer, (uint32_t)entry->key.pid,
                                                  entry->first_time, ip, &ignored);
        builder->failed |= !code;
        if (!code || !code_label(code))
            continue;
        named = (struct kernel_share){code_label(code), code->source ? code->source : code->binary,
                                      .called = code->is_library ? NULL : named.name};
        if (!code->is_library)
            break;
    }
    if (!named.name)
        named.name = frames[0] ? "unknown code" : "no user code";
    return named;
}

static int order_entries(const void *first, const void *second)
{
    const struct kernel_entry *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost)
                              : memcmp(&a->key, &b->key, sizeof a->key);
}

static void sum_callers(struct builder *builder, const struct table *entries, struct table *sums)
{
    struct kernel_entry *sorted = malloc((entries->count + 1) * sizeof *sorted);
    builder->failed |= !sorted;
    if (!sorted)
        return;
    memcpy(sorted, entries->entries, entries->count * sizeof *sorted);
    sort_items(sorted, entries->count, sizeof *sorted, order_entries);
    for (size_t i = 0; i < entries->count; i++)
        add_cost(builder, sums,
                 i < MOST_NAMED_ENTRIES ? name_entry(builder, &sorted[i])
                                        : (struct kernel_share){.name = "other code"},
                 sorted[i].cost);
    free(sorted);
}

void build_kernel_time(struct builder *builder, const struct cpu_usage *usage,
                       struct kernel_time *time)
{
    const struct analysis_setup *setup = builder->exam->setup;
    const struct survey *survey = builder->exam->survey;
    const struct kernel_tally *tally = &survey->kernel;
    time->is_sampled = usage->ticks_in_kernel && setup->source && setup->source->sampling.tick_ns;
    time->share = share_of_cost(survey, survey->coverage.in_kernel);
    if (time->share < NOTABLE_SHARE)
        return;
    struct table sums = TABLE_OF(struct named_cost, uint64_t);
    for (size_t i = 0; i < tally->places.count; i++) {
        const struct kernel_place *place = table_at(&tally->places, i);
        add_cost(builder, &sums, name_place(setup->recording->machine, place), place->cost);
    }
    time->functions = keep_costliest(builder, &sums);
    sum_callers(builder, &tally->entries, &sums);
    time->callers = keep_costliest(builder, &sums);
}
