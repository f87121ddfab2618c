#include "report/findings/wording.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/id_list.h"
#include "base/short_name.h"
#include "base/text.h"
#include "c2c/model/thresholds.h"

static const struct {
    const char *label, *meaning;
    enum style style;
} verdicts[] = {
    [VERDICT_FALSE_SHARING] = {"false sharing",
                               "Threads use different bytes of one cache line, so every write "
                               "takes the whole line away from the others.",
                               STYLE_BAD},
    [VERDICT_TRUE_SHARING] = {"true sharing",
                              "Threads use the very same bytes, and every write takes them away "
                              "from the others.",
                              STYLE_SHARED},
    [VERDICT_MIXED] = {"mixed sharing",
                       "Threads fight over some bytes, and over others only because they lie in "
                       "the same cache line.",
                       STYLE_WARNING},
    [VERDICT_UNCLEAR] = {"unclear sharing",
                         "This cache line passes between cores, but too little of that was sampled "
                         "to tell false sharing from true.",
                         STYLE_STRONG},
};

const char *verdict_label(enum verdict verdict)
{
    return verdicts[verdict].label;
}

const char *verdict_meaning(enum verdict verdict)
{
    return verdicts[verdict].meaning;
}

enum style verdict_style(enum verdict verdict)
{
    return verdicts[verdict].style;
}

const char *basis_label(const struct analysis *analysis)
{
    return share_basis_label(analysis->share_basis);
}

static const char *say(struct buffer *out, const char *text)
{
    buffer_puts(out, text);
    return buffer_text(out);
}

const char *say_number(struct buffer *out, uint64_t number)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, number);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            buffer_puts(out, ",");
        buffer_append(out, digits + i, 1);
    }
    return buffer_text(out);
}

const char *say_count(struct buffer *out, uint64_t count, const char *noun)
{
    say_number(out, count);
    buffer_printf(out, " %s%s", noun, text_plural(count));
    return buffer_text(out);
}

const char *say_share(struct buffer *out, double share)
{
    if (share > 0 && share < 0.001)
        return say(out, "<0.1%");
    buffer_printf(out, "%.*f%%", share > 0 && share < 0.0995, 100 * share);
    return buffer_text(out);
}

const char *say_duration(struct buffer *out, uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    buffer_printf(out, "%.*f %s", unit && value < 9.95, value, units[unit]);
    return buffer_text(out);
}

const char *say_ids(struct buffer *out, id_span ids)
{
    size_t known = ids.count - (ids.count && ids.items[ids.count - 1] == UNKNOWN_ID);
    ids_format(out, ids.items, known);
    return say(out, known ? "" : "-");
}

const char *say_thread(struct buffer *out, const struct line_thread *thread)
{
    if (thread->tid == UNKNOWN_ID)
        return say(out, "unknown thread");
    if (thread->comm)
        buffer_printf(out, "%" PRIu32 " %s", thread->tid, thread->comm);
    else
        buffer_printf(out, "thread %" PRIu32, thread->tid);
    return buffer_text(out);
}

const char *say_place(struct buffer *out, const struct code_name *code, uint64_t ip)
{
    const char *function = code_function(code);
    const char *where = code->source ? code->source : code->binary;
    if (function)
        buffer_printf(out, "%s%s%s", function, where ? ", " : "", where ? where : "");
    else if (code->place)
        buffer_puts(out, code->place);
    else if (ip)
        buffer_printf(out, "%s%s0x%" PRIx64, where ? where : "", where ? " " : "", ip);
    else
        buffer_puts(out, "unknown code");
    return buffer_text(out);
}

static const char *source_label(const char *source)
{
    static const char *const labels[][2] = {
        {"pebs", "Intel PEBS"}, {"ibs", "AMD IBS"},   {"spe", "Arm SPE"},
        {"pt", "Intel PT"},     {"etm", "CoreSight"}, {"samples", "plain samples"},
        {"timer", "the timer"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcmp(labels[i][0], source) == 0)
            return labels[i][1];
    return source;
}

const char *say_evidence(struct buffer *out, const struct analysis *analysis)
{
    if (!analysis->source)
        return buffer_text(out);
    buffer_printf(out, "%s %s: ", analysis->is_measured ? "Measured by" : "Inferred from",
                  source_label(analysis->source));
    say_count(out, analysis->ticks, "sample");
    buffer_puts(out, ", ");
    say_count(out, analysis->thread_count, "thread");
    if (analysis->cpu_count) {
        buffer_puts(out, ", ");
        say_count(out, analysis->cpu_count, "CPU");
    }
    if (analysis->last_time > analysis->first_time) {
        buffer_puts(out, ", ");
        say_duration(out, analysis->last_time - analysis->first_time);
    }
    return say(out, ".");
}

const char *say_title(struct buffer *out, const struct analysis *analysis,
                      const struct finding *finding)
{
    const char *label = verdict_label(finding->verdict);
    buffer_printf(out, "%zu. %c%s in %s%s", (size_t)(finding - analysis->findings.items) + 1,
                  toupper((unsigned char)*label), label + 1,
                  finding->in_kernel ? "the kernel: " : "", finding->name);
    return buffer_text(out);
}

const char *say_cost(struct buffer *out, const struct analysis *analysis, double share)
{
    say_share(out, share);
    buffer_puts(out, " of ");
    return say(out, basis_label(analysis));
}

/* NULL where the path says it best. */
static const char *mapping_in_words(const char *path)
{
    if (!path)
        return "unnamed memory";
    if (text_starts_with(path, "/dev/zero"))
        return "shared anonymous memory";
    return strcmp(path, "//anon") == 0 ? "anonymous memory" : NULL;
}

void say_object(struct buffer *out, const struct data_name *name, unsigned name_width)
{
    static const char *const kinds[] = {"the global", "a heap block", "stack memory",
                                        "thread-local memory", "the mapping"};
    const char *plain = name->kind == OBJECT_MAPPING ? mapping_in_words(name->object) : NULL;
    buffer_puts(out, plain ? plain : kinds[name->kind]);
    /* "[heap]" and "[stack]" add nothing to the kind. */
    bool is_variable = name->object && name->kind != OBJECT_HEAP && name->object[0] != '[';
    if (name->kind == OBJECT_MAPPING ? !plain : is_variable) {
        buffer_puts(out, " ");
        name_shorten(out, name->object, name->kind == OBJECT_MAPPING ? SIZE_MAX : name_width);
    }
    if (name->type) {
        buffer_puts(out, " (");
        name_shorten(out, name->type, name_width);
        buffer_puts(out, ")");
    }
    if (name->allocated_at)
        buffer_printf(out, ", allocated at %s", name->allocated_at);
    else if (name->declared_at)
        buffer_printf(out, ", declared at %s", name->declared_at);
}

const char *say_data(struct buffer *out, const struct finding *finding, const struct line *line,
                     unsigned name_width)
{
    enum {
        NAMED_OBJECTS = 3
    };
    size_t start = out->size;
    for (size_t i = 0; i < min_u64(line->objects.count, NAMED_OBJECTS); i++) {
        buffer_puts(out, i ? "; " : "");
        say_object(out, line->objects.items[i], name_width);
    }
    if (line->objects.count > NAMED_OBJECTS)
        buffer_printf(out, "; and %zu more", line->objects.count - NAMED_OBJECTS);
    buffer_puts(out, line->objects.count ? "." : "unnamed memory.");
    if (out->size > start)
        out->bytes[start] = (char)toupper((unsigned char)out->bytes[start]);
    if (finding->lines.count > 1) {
        buffer_puts(out, " ");
        say_count(out, finding->lines.count, "cache line");
        buffer_puts(out, " suffer alike.");
    }
    if (finding->stride)
        buffer_printf(out, " Elements are %" PRIu64 " byte%s apart.", finding->stride,
                      text_plural(finding->stride));
    return buffer_text(out);
}

const char *say_basis(struct buffer *out, const struct finding *finding)
{
    if (finding->is_measured) {
        buffer_puts(out, "Measured: ");
        say_count(out, counts_hitm(&finding->counts) + counts_peer(&finding->counts), "load");
        buffer_puts(out, " came from another core's cache, in ");
    } else {
        buffer_puts(out, "Inferred from ");
    }
    say_count(out, finding->ticks, "sample");
    buffer_puts(out, " of ");
    say_count(out, finding->thread_count, "thread");
    buffer_printf(out, "; %s confidence.", confidence_name(finding->confidence));
    if (finding->resolution_ns > SHORT_TURN_NS) {
        buffer_puts(out, " Turns of under ");
        say_duration(out, TURN_TICKS * finding->resolution_ns);
        buffer_puts(out, " would look the same.");
    }
    if (!finding->is_measured)
        buffer_puts(out, " The share includes what the accesses cost anyway.");
    if (finding->only_hyperthreads)
        buffer_puts(out, " The threads were hyperthreads of one core, where this costs little; on "
                         "separate cores it will cost much more.");
    return buffer_text(out);
}

static bool start_alike(const struct caller_share *a, const struct caller_share *b, size_t depth)
{
    size_t count = min_u64(a->chain.count, depth), same = 0;
    while (same < min_u64(count, b->chain.count) &&
           !strcmp(a->chain.items[same], b->chain.items[same]))
        same++;
    return same == count && count == min_u64(b->chain.count, depth);
}

const char *say_callers(struct buffer *out, const struct finding *finding, bool in_full)
{
    enum {
        USUAL_CHAINS = 2,
        USUAL_DEPTH = 2,
        NAME_WIDTH = 28,
    };
    const struct advice *advice = &finding->advice;
    const struct code_name *code =
        finding->fields.count ? finding->fields.items->example->code : NULL;
    bool is_in_library = code && (code->is_library || code->is_kernel);
    size_t depth = in_full ? SIZE_MAX : USUAL_DEPTH, said = 0;
    VEC_EACH (caller, &advice->callers) {
        double share = 0;
        bool is_new = true;
        VEC_EACH (other, &advice->callers) {
            if (start_alike(caller, other, depth)) {
                share += other->share;
                is_new &= other >= caller;
            }
        }
        if (!is_new || (!in_full && said == USUAL_CHAINS))
            continue;
        buffer_puts(out, said++ ? "; " : "");
        say_share(out, share);
        for (size_t at = 0; at < min_u64(caller->chain.count, depth); at++) {
            buffer_puts(out, at ? " from " : " ");
            name_shorten(out, caller->chain.items[at], NAME_WIDTH);
        }
    }
    /* The one way into the user's own function says nothing new. */
    if (!in_full && !is_in_library && said < 2)
        buffer_truncate(out, 0);
    return buffer_text(out);
}

const char *say_effect(struct buffer *out, const struct advice *advice)
{
    if (advice->removed_share >= 0) {
        buffer_puts(out, "Removes ");
        say_share(out, advice->removed_share);
        buffer_puts(out, " of the sampled conflicts.");
    }
    if (advice->extra_bytes > 0) {
        buffer_puts(out, advice->removed_share >= 0 ? " Adds " : "Adds ");
        say_count(out, (uint64_t)advice->extra_bytes, "byte");
        bool is_array = advice->edits.count && advice->edits.items->array;
        buffer_puts(out, is_array ? "." : " to each object.");
    }
    return buffer_text(out);
}
