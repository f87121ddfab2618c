#include "report/findings/comparison.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/json/json_parts.h"

static void append_time(struct buffer *text, const char *label, double before, double after)
{
    if (before <= 0 || after <= 0)
        return;
    buffer_printf(text, "%-10s %8.3f s before, %.3f s after: %.2f times as %s\n", label, before,
                  after, before > after ? before / after : after / before,
                  before > after ? "fast" : "long");
}

static void append_times(struct buffer *text, const struct comparison *comparison)
{
    const struct digest_time *before = &comparison->before->time, *after = &comparison->after->time;
    append_time(text, "Wall time", before->wall, after->wall);
    append_time(text, "CPU time", before->cpu, after->cpu);
    if (comparison->has_same_duration)
        buffer_puts(
            text, "Both took as long. If they run for a fixed time, seconds cannot tell what was\n"
                  "gained: compare the work that they did.\n");
    buffer_puts(text, text->size ? "\n" : "");
}

static bool has_seconds(const struct comparison *comparison)
{
    return comparison->before->time.sampled > 0 && comparison->after->time.sampled > 0;
}

/* This and append_share() take a negative number for what is absent. */
static void append_seconds(struct buffer *text, double seconds)
{
    if (seconds >= 0)
        buffer_printf(text, "%8.3f s", seconds);
    else
        buffer_printf(text, "%10s", "-");
}

static void append_side(struct buffer *text, const char *label, const struct digest *digest)
{
    buffer_printf(text, "%-8s", label);
    text_append_printable(text, digest->path, false);
    buffer_printf(text, ", %" PRIu64 " sample%s\n", digest->ticks, text_plural(digest->ticks));
    if (!digest->why_inconclusive)
        return;
    buffer_puts(text, "        Could not have shown contention. ");
    text_append_printable(text, digest->why_inconclusive, false);
    buffer_puts(text, "\n");
}

static void append_share(struct buffer *text, double share)
{
    if (share >= 0)
        buffer_printf(text, "%7.1f%%", 100 * share);
    else
        buffer_printf(text, "%8s", "-");
}

static void append_difference(struct buffer *text, const struct comparison *comparison,
                              const struct difference *difference)
{
    const char *was = difference->before ? difference->before->verdict : NULL;
    const char *now = difference->after ? difference->after->verdict : NULL;
    buffer_printf(text, "%-8s",
                  difference->is_unknown ? "unknown" : change_name(difference->change));
    if (has_seconds(comparison)) {
        append_seconds(
            text, difference->before ? digest_seconds(comparison->before, difference->before) : -1);
        append_seconds(
            text, difference->after ? digest_seconds(comparison->after, difference->after) : -1);
    }
    append_share(text, difference->before ? difference->before->share : -1);
    append_share(text, difference->after ? difference->after->share : -1);
    buffer_printf(text, "%7.1f%%  ", 100 * difference->noise);
    text_append_printable(text, difference->name, false);
    if (was || now) {
        buffer_puts(text, " (");
        text_append_printable(text, was ? was : now, false);
        if (was && now && strcmp(was, now) != 0) {
            buffer_puts(text, ", now ");
            text_append_printable(text, now, false);
        }
        buffer_puts(text, ")");
    }
    buffer_puts(text, "\n");
}

static void append_waits(struct buffer *text, const struct comparison *comparison)
{
    if (comparison->waits.count)
        buffer_printf(text, "\n%-8s%10s%10s%8s%8s%8s  %s\n", "Change", "Before", "After", "Before",
                      "After", "Noise", "Wait");
    VEC_EACH (difference, &comparison->waits) {
        const struct digest_wait *sides[] = {difference->before, difference->after};
        buffer_printf(text, "%-8s",
                      difference->is_unknown ? "unknown" : change_name(difference->change));
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            append_seconds(text, sides[i] ? sides[i]->seconds : -1);
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            append_share(text, sides[i] ? sides[i]->share : -1);
        buffer_printf(text, "%7.1f%%  ", 100 * difference->noise);
        text_append_printable(text, wait_of_difference(difference)->name, false);
        buffer_printf(text, " (%s)\n", wait_kind_name(wait_of_difference(difference)->kind));
    }
}

static void append_summary(struct buffer *text, const struct comparison *comparison)
{
    size_t counts[CHANGE_FIXED + 1] = {0};
    bool has_any_by_speed = false;
    VEC_EACH (difference, &comparison->differences) {
        counts[difference->change]++;
        has_any_by_speed |= difference->is_by_speed;
    }
    bool has_unknown_waits = false;
    VEC_EACH (difference, &comparison->waits) {
        counts[difference->change] += !difference->is_unknown;
        has_unknown_waits |= difference->is_unknown;
    }
    if (has_unknown_waits)
        buffer_puts(text, "A wait is unknown where the other side did not watch for it.\n");
    if (has_any_by_speed)
        buffer_puts(text,
                    "A share that moved only with the length of the run counts as the same.\n");
    if (!comparison->is_conclusive) {
        buffer_puts(text, "Inconclusive: a blind spot could hide a change.\n");
    } else if (!comparison->differences.count && !comparison->waits.count) {
        buffer_puts(text, "No contention in either.\n");
    } else {
        const char *separator = "";
        for (enum change change = 0; change <= CHANGE_FIXED; change++) {
            if (counts[change]) {
                buffer_printf(text, "%s%zu %s", separator, counts[change], change_name(change));
                separator = ", ";
            }
        }
        buffer_puts(text,
                    *separator ? ". A share must move by more than the noise to count.\n" : "");
    }
}

bool comparison_text(FILE *out, const struct comparison *comparison, struct error *error)
{
    struct buffer text = {0};
    append_times(&text, comparison);
    append_side(&text, "Before", comparison->before);
    append_side(&text, "After", comparison->after);
    if (comparison->differences.count)
        buffer_printf(&text, "\n%-8s%s%8s%8s%8s  %s\n", "Change",
                      has_seconds(comparison) ? "    Before     After" : "", "Before", "After",
                      "Noise", "Finding");
    VEC_EACH (difference, &comparison->differences)
        append_difference(&text, comparison, difference);
    append_waits(&text, comparison);
    buffer_puts(&text, "\n");
    append_summary(&text, comparison);
    bool ok = !text.failed || FAIL_MEMORY(error);
    if (ok)
        fputs(buffer_text(&text), out);
    buffer_free(&text);
    return ok;
}

static void put_difference(struct json_builder *b, json_object *list,
                           const struct comparison *comparison, const struct difference *difference)
{
    const struct digest_entry *before = difference->before, *after = difference->after;
    json_object *to = put_object(b, list, NULL);
    put_text(b, to, "name", difference->name);
    put_text(b, to, "change", change_name(difference->change));
    put_bool(b, to, "unknown", difference->is_unknown);
    put_real(b, to, "before", before ? before->share : 0);
    put_real(b, to, "after", after ? after->share : 0);
    put_real(b, to, "seconds_before", digest_seconds(comparison->before, before));
    put_real(b, to, "seconds_after", digest_seconds(comparison->after, after));
    put_real(b, to, "noise", difference->noise);
    put_text(b, to, "verdict_before", before ? before->verdict : NULL);
    put_text(b, to, "verdict_after", after ? after->verdict : NULL);
}

static void put_wait(struct json_builder *b, json_object *list,
                     const struct wait_difference *difference)
{
    const struct digest_wait *before = difference->before, *after = difference->after;
    json_object *to = put_object(b, list, NULL);
    put_text(b, to, "name", wait_of_difference(difference)->name);
    put_text(b, to, "kind", wait_kind_name(wait_of_difference(difference)->kind));
    put_text(b, to, "change", change_name(difference->change));
    put_bool(b, to, "unknown", difference->is_unknown);
    double absent = difference->is_unknown ? -1 : 0;
    put_real(b, to, "before", before ? before->share : absent);
    put_real(b, to, "after", after ? after->share : absent);
    put_real(b, to, "seconds_before", before ? before->seconds : absent);
    put_real(b, to, "seconds_after", after ? after->seconds : absent);
    put_real(b, to, "noise", difference->noise);
}

bool comparison_json(FILE *out, const struct comparison *comparison, struct error *error)
{
    struct json_builder b = {0};
    json_object *root = json_object_new_object();
    if (!root)
        return FAIL_MEMORY(error);
    put_count(&b, root, "schema", 1);
    put_bool(&b, root, "conclusive", comparison->is_conclusive);
    json_object *time = put_object(&b, root, "time");
    json_digest_time(&b, time, "before", &comparison->before->time);
    json_digest_time(&b, time, "after", &comparison->after->time);
    put_bool(&b, time, "same_duration", comparison->has_same_duration);
    json_object *list = put_array(&b, root, "findings");
    VEC_EACH (difference, &comparison->differences)
        put_difference(&b, list, comparison, difference);
    list = put_array(&b, root, "waits");
    VEC_EACH (difference, &comparison->waits)
        put_wait(&b, list, difference);
    return json_print_and_free(out, &b, root, error);
}
