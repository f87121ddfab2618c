#include "pipeline/findings/rollups.h"

#include "base/hash.h"

struct rollup_tally {
    uint64_t hash;
    struct rollup rollup;
    uint64_t cost;
    VEC(const struct finding *) findings;
};

typedef const char *access_label(const struct finding *finding, const struct access *access);

static const char *label_by_object(const struct finding *finding, const struct access *access)
{
    const struct data_name *data = access->data;
    if (data->kind == OBJECT_GLOBAL && data->object)
        return data->object;
    return data->type ? data->type : data->allocated_at ? data->allocated_at : finding->name;
}

static const char *label_by_function(const struct finding *finding, const struct access *access)
{
    (void)finding;
    const struct code_name *code = access->code;
    const char *function = code_label(code);
    return function ? function : code->binary ? code->binary : "[unknown]";
}

static bool add_access(struct table *tallies, const char *label, const struct finding *finding,
                       const struct access *access)
{
    uint64_t hash = hash_string(label);
    struct rollup_tally *tally = table_insert(tallies, &hash, NULL);
    if (!tally)
        return false;
    tally->rollup.name = label;
    tally->cost = add_saturating(tally->cost, access->cost);
    tally->rollup.loads += access->counts.of[COUNT_LOADS];
    tally->rollup.stores += access->counts.of[COUNT_STORES];
    tally->rollup.contended_loads += counts_hitm(&access->counts) + counts_peer(&access->counts);
    size_t count = tally->findings.count;
    return (count && tally->findings.items[count - 1] == finding) ||
           VEC_PUSH(&tally->findings, finding);
}

static int order_tallies(const void *first, const void *second)
{
    const struct rollup_tally *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost)
                              : strcmp(a->rollup.name, b->rollup.name);
}

static const struct rollup *roll_up(struct builder *builder, const struct analysis *analysis,
                                    access_label *label_of, size_t *count)
{
    struct table tallies = TABLE_OF(struct rollup_tally, uint64_t);
    VEC_EACH (finding, &analysis->findings)
        VEC_EACH (line, &finding->lines)
            VEC_EACH (access, &(*line)->accesses)
                builder->failed |=
                    !add_access(&tallies, label_of(finding, access), finding, access);
    sort_items(tallies.entries, tallies.count, tallies.entry_size, order_tallies);
    struct rollup *rollups = builder_array(builder, tallies.count, sizeof *rollups);
    for (size_t i = 0; i < tallies.count; i++) {
        struct rollup_tally *tally = table_at(&tallies, i);
        tally->rollup.share = share_of_cost(builder->exam->survey, tally->cost);
        BUILDER_KEEP(builder, &tally->rollup.findings, &tally->findings);
        VEC_FREE(&tally->findings);
        if (rollups)
            rollups[(*count)++] = tally->rollup;
    }
    table_free(&tallies);
    return rollups;
}

void build_rollups(struct builder *builder, struct analysis *analysis)
{
    analysis->by_object.items =
        roll_up(builder, analysis, label_by_object, &analysis->by_object.count);
    analysis->by_function.items =
        roll_up(builder, analysis, label_by_function, &analysis->by_function.count);
}
