/* The public API's view of an analysis. */
#include "c2c/model/account.h"
#include "pipeline/boundary.h"
#include "pipeline/handles.h"

_Static_assert((int)AUXC2C_UNCLEAR == (int)VERDICT_UNCLEAR &&
                   (int)AUXC2C_MIXED == (int)VERDICT_MIXED &&
                   (int)AUXC2C_TRUE_SHARING == (int)VERDICT_TRUE_SHARING,
               "verdicts cross the API unchanged");
_Static_assert((int)AUXC2C_BY_PID == (int)COALESCE_PID && (int)AUXC2C_BY_TID == (int)COALESCE_TID &&
                   (int)AUXC2C_BY_INSTRUCTION == (int)COALESCE_IP &&
                   (int)AUXC2C_BY_BINARY == (int)COALESCE_BINARY,
               "coalesce keys cross the API unchanged");

_Static_assert((int)AUXC2C_SPIN_WAIT == (int)WAIT_SPIN, "kinds of wait cross the API unchanged");

_Static_assert((int)AUXC2C_EDIT_RANGES == (int)EDIT_RANGES &&
                   (int)AUXC2C_EDIT_ROWS == (int)EDIT_ROWS,
               "kinds of edit cross the API unchanged");

static const struct finding *finding_at(const struct auxc2c_analysis *handle, size_t index)
{
    const struct analysis *analysis = handle ? analysis_of(handle) : NULL;
    return analysis && index < analysis->findings.count ? &analysis->findings.items[index] : NULL;
}

static const struct line *line_at(const struct auxc2c_analysis *handle, size_t finding_index,
                                  size_t index)
{
    const struct finding *finding = finding_at(handle, finding_index);
    return finding && index < finding->lines.count ? finding->lines.items[index] : NULL;
}

enum auxc2c_status auxc2c_get_summary(const struct auxc2c_analysis *analysis,
                                      struct auxc2c_summary *summary)
{
    if (!analysis)
        return AUXC2C_BAD_ARGUMENT;
    const struct analysis *inner = analysis_of(analysis);
    const uint64_t *count = inner->totals.of;
    struct auxc2c_summary ours = {
        .source = inner->source,
        .share_basis = share_basis_name(inner->share_basis),
        .why_inconclusive = inner->why_inconclusive,
        .is_measured = inner->is_measured,
        .line_size = inner->line_size,
        .samples = count[COUNT_SAMPLES],
        .loads = count[COUNT_LOADS],
        .stores = count[COUNT_STORES],
        .hitm_local = count[COUNT_HITM_LOCAL],
        .hitm_remote = count[COUNT_HITM_REMOTE],
        .peer_local = count[COUNT_PEER_LOCAL],
        .peer_remote = count[COUNT_PEER_REMOTE],
        .lost = inner->lost,
        .decode_errors = inner->decode_errors,
        .share_below_floor = inner->share_below_floor,
        .could_hide = account_blindest(&inner->account)->could_hold,
        .finding_count = inner->findings.count,
        .warning_count = inner->warnings.count,
        .warnings = inner->warnings.items,
        .wait_count = inner->waits.count,
        .blocked_seconds = inner->account.blocked,
        .spinning_seconds = inner->account.spinning,
        .why_waits_unknown = inner->why_waits_unknown,
    };
    return sized_export(summary, &ours, sizeof ours);
}

enum auxc2c_status auxc2c_get_finding(const struct auxc2c_analysis *analysis, size_t finding_index,
                                      struct auxc2c_finding *finding)
{
    const struct finding *inner = finding_at(analysis, finding_index);
    if (!inner)
        return AUXC2C_BAD_ARGUMENT;
    struct auxc2c_finding ours = {
        .id = inner->id,
        .name = inner->name,
        .verdict = inner->verdict,
        .thread_count = inner->thread_count,
        .confidence = confidence_name(inner->confidence),
        .share = inner->share,
        .stride = inner->stride,
        .advice = inner->advice.summary,
        .proposed_code = inner->advice.code,
        .line_count = inner->lines.count,
        .advice_notes = inner->advice.notes,
        .edit_count = inner->advice.edits.count,
    };
    return sized_export(finding, &ours, sizeof ours);
}

enum auxc2c_status auxc2c_get_line(const struct auxc2c_analysis *analysis, size_t finding_index,
                                   size_t line_index, struct auxc2c_line *line)
{
    const struct line *inner = line_at(analysis, finding_index, line_index);
    if (!inner)
        return AUXC2C_BAD_ARGUMENT;
    struct auxc2c_line ours = {
        .address = inner->address,
        .share = inner->share,
        .verdict = inner->verdict,
        .thread_count = (uint32_t)inner->threads.count,
        .loads = inner->counts.of[COUNT_LOADS],
        .stores = inner->counts.of[COUNT_STORES],
        .hitm_local = inner->counts.of[COUNT_HITM_LOCAL],
        .hitm_remote = inner->counts.of[COUNT_HITM_REMOTE],
        .peer_local = inner->counts.of[COUNT_PEER_LOCAL],
        .peer_remote = inner->counts.of[COUNT_PEER_REMOTE],
        .access_count = inner->accesses.count,
    };
    return sized_export(line, &ours, sizeof ours);
}

enum auxc2c_status auxc2c_get_access(const struct auxc2c_analysis *analysis, size_t finding_index,
                                     size_t line_index, size_t access_index,
                                     struct auxc2c_access *access)
{
    const struct line *line = line_at(analysis, finding_index, line_index);
    if (!line || access_index >= line->accesses.count)
        return AUXC2C_BAD_ARGUMENT;
    const struct access *inner = &line->accesses.items[access_index];
    struct auxc2c_access ours = {
        .offset = inner->offset,
        .access_size = inner->size,
        .loads = inner->counts.of[COUNT_LOADS],
        .stores = inner->counts.of[COUNT_STORES],
        .ip = inner->ip,
        .field = inner->data->field,
        .object_kind = object_kind_name(inner->data->kind),
        .object = inner->data->object,
        .type = inner->data->type,
        .allocated_at = inner->data->allocated_at,
        .binary = inner->code->binary,
        .function = code_function(inner->code),
        .source = inner->code->source,
        .tids = inner->tids.items,
        .cpus = inner->cpus.items,
        .tid_count = inner->tids.count,
        .cpu_count = inner->cpus.count,
    };
    return sized_export(access, &ours, sizeof ours);
}

static const struct edit *edit_at(const struct auxc2c_analysis *handle, size_t finding_index,
                                  size_t index)
{
    const struct finding *finding = finding_at(handle, finding_index);
    return finding && index < finding->advice.edits.count ? &finding->advice.edits.items[index]
                                                          : NULL;
}

enum auxc2c_status auxc2c_get_edit(const struct auxc2c_analysis *analysis, size_t finding_index,
                                   size_t edit_index, struct auxc2c_edit *edit)
{
    const struct edit *inner = edit_at(analysis, finding_index, edit_index);
    if (!inner)
        return AUXC2C_BAD_ARGUMENT;
    struct auxc2c_edit ours = {
        .kind = inner->kind,
        .is_ready = edit_is_ready(inner),
        .target = inner->target ? inner->target->name : NULL,
        .path = inner->target ? inner->target->path : NULL,
        .line = inner->target ? inner->target->line : 0,
        .type = inner->type ? inner->type->name : NULL,
        .factor = inner->factor,
        .old_size = inner->old_size,
        .new_size = inner->new_size,
        .gap_count = inner->gaps.count,
    };
    return sized_export(edit, &ours, sizeof ours);
}

enum auxc2c_status auxc2c_get_gap(const struct auxc2c_analysis *analysis, size_t finding_index,
                                  size_t edit_index, size_t gap_index, struct auxc2c_gap *gap)
{
    const struct edit *edit = edit_at(analysis, finding_index, edit_index);
    if (!edit || gap_index >= edit->gaps.count)
        return AUXC2C_BAD_ARGUMENT;
    const struct gap *inner = &edit->gaps.items[gap_index];
    bool is_at_end = inner->before >= edit->type->members.count;
    struct auxc2c_gap ours = {
        .before = is_at_end ? NULL : edit->type->members.items[inner->before].name,
        .member_index = inner->before,
        .bytes = edit->aligns ? 0 : inner->bytes,
    };
    return sized_export(gap, &ours, sizeof ours);
}

static const struct wait *wait_at(const struct auxc2c_analysis *handle, size_t index)
{
    const struct analysis *analysis = handle ? analysis_of(handle) : NULL;
    return analysis && index < analysis->waits.count ? &analysis->waits.items[index] : NULL;
}

enum auxc2c_status auxc2c_get_wait(const struct auxc2c_analysis *analysis, size_t wait_index,
                                   struct auxc2c_wait *wait)
{
    const struct wait *inner = wait_at(analysis, wait_index);
    if (!inner)
        return AUXC2C_BAD_ARGUMENT;
    struct auxc2c_wait ours = {
        .id = inner->id,
        .name = inner->name,
        .kind = inner->kind,
        .thread_count = inner->thread_count,
        .what = inner->what,
        .seconds = inner->seconds,
        .share = inner->share,
        .advice = inner->advice,
        .waiter_count = inner->waiters.count,
        .holder_count = inner->holders.count,
    };
    return sized_export(wait, &ours, sizeof ours);
}

static enum auxc2c_status export_party(party_span parties, size_t index,
                                       struct auxc2c_wait_party *party)
{
    if (index >= parties.count)
        return AUXC2C_BAD_ARGUMENT;
    const struct wait_party *inner = &parties.items[index];
    struct auxc2c_wait_party ours = {
        .binary = inner->code->binary,
        .function = code_function(inner->code),
        .source = inner->code->source,
        .ip = inner->ip,
        .share = inner->share,
        .doing = inner->doing,
    };
    return sized_export(party, &ours, sizeof ours);
}

enum auxc2c_status auxc2c_get_waiter(const struct auxc2c_analysis *analysis, size_t wait_index,
                                     size_t waiter_index, struct auxc2c_wait_party *waiter)
{
    const struct wait *wait = wait_at(analysis, wait_index);
    return wait ? export_party(wait->waiters, waiter_index, waiter) : AUXC2C_BAD_ARGUMENT;
}

enum auxc2c_status auxc2c_get_holder(const struct auxc2c_analysis *analysis, size_t wait_index,
                                     size_t holder_index, struct auxc2c_wait_party *holder)
{
    const struct wait *wait = wait_at(analysis, wait_index);
    return wait ? export_party(wait->holders, holder_index, holder) : AUXC2C_BAD_ARGUMENT;
}

const char *auxc2c_verdict_name(uint32_t verdict)
{
    return verdict <= VERDICT_UNCLEAR ? verdict_name(verdict) : NULL;
}

const char *auxc2c_version(void)
{
    return AUXC2C_VERSION;
}
