#include "report/json/merged.h"

#include "report/json/json_parts.h"

static void put_spread(struct json_builder *b, json_object *to, const struct spread *spread)
{
    put_count(b, to, "runs", spread->runs);
    put_size(b, to, "hosts", spread->hosts);
    json_object *worst = put_object(b, to, "worst");
    put_text(b, worst, "path", spread->worst_path);
    put_text(b, worst, "host", spread->worst_host);
    put_real(b, worst, "share", spread->worst_share);
}

static void put_findings(struct json_builder *b, json_object *list, const struct digest *merged,
                         enum digest_rank rank)
{
    VEC_EACH (entry, &merged->findings) {
        if (entry->rank != rank)
            continue;
        json_object *to = put_object(b, list, NULL);
        put_text(b, to, "id", finding_id(entry->name).text);
        put_text(b, to, "name", entry->name);
        put_text(b, to, "verdict", entry->verdict);
        put_real(b, to, "share", entry->share);
        put_real(b, to, "seconds", digest_seconds(merged, entry));
        put_count(b, to, "ticks", entry->ticks);
        put_spread(b, to, &entry->spread);
        put_text(b, to, "advice", entry->advice);
    }
}

static void put_names(struct json_builder *b, json_object *list, const char *const *names)
{
    for (size_t i = 0; i < KEPT_PARTIES && names[i]; i++)
        put_text(b, list, NULL, names[i]);
}

static void put_waits(struct json_builder *b, json_object *parent, const struct digest *merged,
                      bool are_listed)
{
    json_object *list = put_array(b, parent, "waits");
    VEC_EACH (wait, &merged->waits) {
        if (wait->is_listed != are_listed)
            continue;
        json_object *to = put_object(b, list, NULL);
        put_text(b, to, "name", wait->name);
        put_text(b, to, "kind", wait_kind_name(wait->kind));
        put_real(b, to, "seconds", wait->seconds);
        put_real(b, to, "share", wait->share);
        put_count(b, to, "ticks", wait->ticks);
        put_names(b, put_array(b, to, "waiters"), wait->waiters);
        put_names(b, put_array(b, to, "holders"), wait->holders);
        put_spread(b, to, &wait->spread);
    }
}

bool merged_json(FILE *out, const struct digest *merged, struct error *error)
{
    struct json_builder b = {0};
    json_object *root = json_object_new_object();
    if (!root)
        return FAIL_MEMORY(error);
    struct digest_sum listed = digest_sum_of(merged, RANK_LISTED);
    put_count(&b, root, "schema", 1);
    put_text(&b, root, "version", AUXC2C_VERSION);
    put_count(&b, root, "runs", merged->spread.runs);
    put_size(&b, root, "hosts", merged->spread.hosts);
    put_count(&b, root, "inconclusive_runs", merged->blind_runs);
    put_text(&b, root, "source", merged->source);
    put_bool(&b, root, "conclusive", !merged->why_inconclusive);
    put_text(&b, root, "why_inconclusive", merged->why_inconclusive);
    put_text(&b, root, "share_basis", merged->share_basis);
    put_size(&b, root, "line_size", merged->line_size);
    json_digest_time(&b, root, "time", &merged->time);
    put_real(&b, put_object(&b, root, "account"), "could_hide", merged->could_hide);
    put_bool(&b, root, "waits_hidden", merged->waits_were_hidden);
    json_object *part = put_object(&b, root, "totals");
    put_count(&b, part, "cost", merged->cost < 0x1p64 ? (uint64_t)merged->cost : UINT64_MAX);
    put_count(&b, part, "ticks", merged->ticks);
    put_count(&b, part, "effective_ticks", merged->effective_ticks);
    put_count(&b, part, "findings", listed.count);
    put_findings(&b, put_array(&b, root, "findings"), merged, RANK_LISTED);
    put_waits(&b, root, merged, true);
    part = put_object(&b, root, "below_floor");
    put_real(&b, part, "share", digest_sum_of(merged, RANK_BELOW_FLOOR).share);
    put_findings(&b, put_array(&b, part, "findings"), merged, RANK_BELOW_FLOOR);
    put_waits(&b, part, merged, false);
    put_findings(&b, put_array(&b, root, "undecided"), merged, RANK_UNDECIDED);
    return json_print_and_free(out, &b, root, error);
}
