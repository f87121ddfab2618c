#include "report/tables/cells.h"

#include <inttypes.h>
#include <math.h>

#include "c2c/evidence/gathered.h"
#include "report/findings/trends.h"
#include "report/findings/wording.h"

enum {
    BAR_WIDTH = 10,
    UNKNOWN = -1,
};

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static double mean_latency(const struct latencies *latencies, uint64_t class)
{
    uint64_t loads = latencies->loads[class];
    return loads ? (double)latencies->cycles[class] / (double)loads : UNKNOWN;
}

static double known(uint64_t value)
{
    return value ? (double)value : UNKNOWN;
}

static double number_of(const struct view *view, const struct column *column,
                        const struct table_row *row)
{
    uint64_t kinds = column->kind == CELL_METRIC_PERCENT ? view_metric(view) : column->argument;
    switch (column->kind) {
    case CELL_NUMBER:
        return (double)row->number;
    case CELL_LOADS:
        return (double)row->loads;
    case CELL_STORES:
        return (double)row->stores;
    case CELL_SUM:
        return (double)counts_sum(row->counts, kinds);
    case CELL_PERCENT:
    case CELL_METRIC_PERCENT:
        return percent(counts_sum(row->counts, kinds), counts_sum(row->whole, kinds));
    case CELL_LATENCY:
        return mean_latency(row->latencies, column->argument);
    case CELL_THREAD_COUNT:
        return row->finding->thread_count;
    case CELL_LINE_COUNT:
        return (double)row->finding->lines.count;
    case CELL_FINDING_COUNT:
        return (double)row->rollup->findings.count;
    case CELL_CONTENDED_LOADS:
        return (double)row->rollup->contended_loads;
    case CELL_CPU_COUNT:
        return known(row->access->cpus.count);
    case CELL_PHYSICAL_COUNT:
        return known(row->line->physical_addresses);
    case CELL_OFFSET:
    case CELL_HEX_OFFSET:
        return row->access->offset;
    case CELL_SIZE:
        return known(row->access->size);
    case CELL_ADDRESS:
        return (double)row->line->address;
    case CELL_IP:
        return known(row->access->ip);
    default:
        return row->share;
    }
}

static void write_number(struct buffer *out, const struct column *column,
                         const struct table_row *row, double value)
{
    if (value < 0)
        buffer_puts(out, "-");
    else if (column->kind == CELL_SHARE)
        say_share(out, value);
    else if (column->kind == CELL_PERCENT || column->kind == CELL_METRIC_PERCENT)
        buffer_printf(out, "%.2f%%", value);
    else if (column->kind == CELL_ADDRESS)
        buffer_printf(out, "0x%" PRIx64, row->line->address);
    else if (column->kind == CELL_IP)
        buffer_printf(out, "0x%" PRIx64, row->access->ip);
    else if (column->kind == CELL_PHYSICAL_COUNT && value >= KEPT_PHYSICAL)
        buffer_printf(out, "%d+", KEPT_PHYSICAL);
    else if (column->kind == CELL_HEX_OFFSET)
        buffer_printf(out, "0x%" PRIx32, row->access->offset);
    else
        buffer_printf(out, "%" PRIu64, (uint64_t)fmin(value + 0.5, 1e19));
}

static double write_ids(struct buffer *out, id_span ids)
{
    say_ids(out, ids);
    return ids.count ? (double)ids.items[0] : UNKNOWN;
}

static double write_users(struct buffer *out, const struct finding_field *field)
{
    if (field->writers)
        say_count(out, field->writers, "writer");
    /* "1 writer, 1 reader" would pass for two threads where one reads back its own bytes. */
    bool has_readers = field->readers > (field->is_shared ? 0 : field->writers);
    buffer_puts(out, field->writers && has_readers ? ", " : "");
    if (has_readers)
        say_count(out, field->readers, "reader");
    return field->writers;
}

static void write_words(struct page *page, const struct view *view, const struct column *column,
                        const struct table_row *row, struct cell *cell)
{
    struct buffer *out = &page->draft;
    const struct access *access = row->access;
    switch (column->kind) {
    case CELL_BAR:
        for (int i = 0; i < BAR_WIDTH && i + 0.5 <= row->share * BAR_WIDTH; i++)
            buffer_puts(out, page_glyph(page, GLYPH_BAR));
        *cell = (struct cell){.key = row->share, .style = STYLE_FAINT};
        break;
    case CELL_TREND:
        cell->key = say_trend(out, page, view->trends, row->finding->id);
        break;
    case CELL_VERDICT:
        buffer_puts(out, verdict_label(row->verdict));
        *cell = (struct cell){.key = -(double)row->verdict, .style = verdict_style(row->verdict)};
        if (row->finding->confidence == CONFIDENCE_LOW)
            cell->style = STYLE_FAINT;
        break;
    case CELL_CONFIDENCE:
        buffer_puts(out, confidence_name(row->finding->confidence));
        cell->key = row->finding->confidence;
        break;
    case CELL_USE:
        buffer_puts(out, !access->writes ? "read" : access->reads ? "update" : "write");
        cell->key = 2 * access->writes + access->reads;
        cell->style = access->writes ? STYLE_WRITE : STYLE_READ;
        break;
    case CELL_USERS:
        cell->key = write_users(out, row->field);
        cell->style = row->field->is_shared ? STYLE_SHARED : STYLE_PLAIN;
        break;
    case CELL_HOME_NODES:
        cell->key = write_ids(out, row->line->home_nodes);
        break;
    case CELL_PIDS:
        cell->key = write_ids(out, access->pids);
        break;
    case CELL_TIDS:
        cell->key = write_ids(out, access->tids);
        break;
    default:
        cell->key = write_ids(out, access->cpus);
    }
}

static void write_nodes(struct buffer *out, const struct view *view, const struct access *access)
{
    VEC_EACH (use, &access->nodes) {
        buffer_puts(out, out->size ? " " : "");
        if (use->node == UNKNOWN_ID)
            buffer_puts(out, "?");
        else
            buffer_printf(out, "%" PRIu32, use->node);
        if (view->node_format == NODES_WITH_CPUS) {
            buffer_puts(out, "{");
            say_ids(out, use->cpus);
            buffer_puts(out, "}");
        } else if (view->node_format == NODES_WITH_SHARES) {
            struct counts own = {{[COUNT_HITM_LOCAL] = use->hitm_local,
                                  [COUNT_HITM_REMOTE] = use->hitm_remote,
                                  [COUNT_PEER_LOCAL] = use->peer_local,
                                  [COUNT_PEER_REMOTE] = use->peer_remote}};
            uint64_t metric = view_metric(view);
            buffer_printf(out, "{%zu %.1f%% %.1f%%}", use->cpus.count,
                          percent(counts_sum(&own, metric), counts_sum(&access->counts, metric)),
                          percent(use->stores, access->counts.of[COUNT_STORES]));
        }
    }
}

static void write_text(struct buffer *out, const struct view *view, const struct column *column,
                       const struct table_row *row)
{
    const struct access *access = row->access;
    const char *text = NULL;
    if (column->kind == CELL_NAME) {
        text = row->name;
    } else if (column->kind == CELL_FIRST_FINDING) {
        text = row->finding ? row->finding->name : NULL;
    } else if (!access) {
        text = NULL;
    } else if (column->kind == CELL_TYPE) {
        text = access->data->field_type;
    } else if (column->kind == CELL_BINARY) {
        text = access->code->binary;
    } else if (column->kind == CELL_SOURCE) {
        text = access->code->source;
    } else if (column->kind == CELL_SYMBOL) {
        buffer_puts(out, access->in_kernel ? "[k] " : "[.] ");
        text = access->code->symbol ? access->code->symbol : "?";
    } else if (column->kind == CELL_PLACE) {
        say_place(out, access_own_code(access), access->ip);
    } else {
        write_nodes(out, view, access);
    }
    buffer_puts(out, text ? text : out->size ? "" : "-");
}

struct cell cell_of(struct page *page, const struct view *view, const struct column *column,
                    const struct table_row *row)
{
    struct buffer *out = page_draft(page);
    struct cell cell = {0};
    if (column_is_number(column)) {
        cell.key = number_of(view, column, row);
        bool is_position = column->kind == CELL_OFFSET || column->kind == CELL_HEX_OFFSET;
        cell.style = cell.key <= 0 && !is_position ? STYLE_FAINT : STYLE_PLAIN;
        write_number(out, column, row, cell.key);
    } else if (column_is_text(column)) {
        cell.style = column->kind == CELL_NAME ? STYLE_NAME : STYLE_PLAIN;
        write_text(out, view, column, row);
    } else {
        write_words(page, view, column, row, &cell);
    }
    cell.text = buffer_text(out);
    return cell;
}
