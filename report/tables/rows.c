#include "report/tables/cells.h"

static struct table_row with_counts(struct table_row row, const struct counts *counts)
{
    row.counts = counts;
    row.loads = counts->of[COUNT_LOADS];
    row.stores = counts->of[COUNT_STORES];
    return row;
}

struct table_row finding_row(const struct analysis *analysis, size_t index)
{
    const struct finding *finding = &analysis->findings.items[index];
    const struct line *line = finding->lines.items[0];
    struct table_row row = {.number = index + 1,
                            .name = finding->name,
                            .share = finding->share,
                            .verdict = finding->verdict,
                            .finding = finding,
                            .line = line,
                            .access = finding->fields.count ? finding->fields.items[0].example
                                                            : costliest_access(line)};
    return with_counts(row, &finding->counts);
}

struct table_row field_row(const struct analysis *analysis, const struct finding *finding,
                           size_t index)
{
    const struct finding_field *field = &finding->fields.items[index];
    return (struct table_row){.number = index + 1,
                              .name = field->name,
                              .share = cost_share(field->cost, analysis->total_cost),
                              .verdict = finding->verdict,
                              .loads = field->loads,
                              .stores = field->stores,
                              .finding = finding,
                              .access = field->example,
                              .field = field};
}

struct table_row line_row(const struct analysis *analysis, const struct line *line, size_t index)
{
    struct table_row row = {.number = index + 1,
                            .name = line->finding->name,
                            .share = line->share,
                            .verdict = line->verdict,
                            .finding = line->finding,
                            .line = line,
                            .access = costliest_access(line),
                            .whole = &analysis->totals,
                            .latencies = &line->latencies};
    return with_counts(row, &line->counts);
}

struct table_row access_row(const struct analysis *analysis, const struct line *line, size_t index)
{
    const struct access *access = &line->accesses.items[index];
    struct table_row row = {.number = index + 1,
                            .name = access->data->field,
                            .share = cost_share(access->cost, analysis->total_cost),
                            .verdict = line->verdict,
                            .finding = line->finding,
                            .line = line,
                            .access = access,
                            .whole = &line->counts,
                            .latencies = &access->latencies};
    return with_counts(row, &access->counts);
}

struct table_row rollup_row(const struct rollup *rollups, size_t index)
{
    const struct rollup *rollup = &rollups[index];
    return (struct table_row){.number = index + 1,
                              .name = rollup->name,
                              .share = rollup->share,
                              .loads = rollup->loads,
                              .stores = rollup->stores,
                              .finding = rollup->findings.count ? rollup->findings.items[0] : NULL,
                              .rollup = rollup};
}
