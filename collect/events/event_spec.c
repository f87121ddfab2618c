#include "collect/events/event_spec.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "collect/events/event_names.h"

#define LEVELS (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV)

/* Cuts off what comes before the first comma that is outside slashes and braces. */
static char *next_item(char **rest)
{
    char *item = *rest;
    bool in_terms = false, in_group = false;
    *rest = NULL;
    for (char *at = item; at && *at && !*rest; at++) {
        in_terms ^= *at == '/';
        in_group = *at == '{' || (in_group && *at != '}');
        if (*at == ',' && !in_terms && !in_group) {
            *at = '\0';
            *rest = at + 1;
        }
    }
    return item ? item + strspn(item, " ") : NULL;
}

static bool are_modifiers(const char *text)
{
    return !text[strspn(text, "ukhpPGHI")];
}

static bool apply_modifiers(struct planned_event *event, const char *text, struct error *error)
{
    if (!are_modifiers(text))
        return FAIL(error, ERROR_USAGE,
                    "-e %s: unknown modifier in '%s'; there are u, k, h, p, P, G, H and I",
                    event->name, text);
    uint64_t *flags = &event->attr.flags;
    if (strpbrk(text, "ukh")) {
        *flags = (*flags & ~LEVELS) | (strchr(text, 'u') ? 0 : ATTR_EXCLUDE_USER) |
                 (strchr(text, 'k') ? 0 : ATTR_EXCLUDE_KERNEL) |
                 (strchr(text, 'h') ? 0 : ATTR_EXCLUDE_HV);
        event->has_levels = true;
    }
    if (strpbrk(text, "GH"))
        *flags |= (strchr(text, 'G') ? 0 : ATTR_EXCLUDE_GUEST) |
                  (strchr(text, 'H') ? 0 : ATTR_EXCLUDE_HOST);
    if (strchr(text, 'I'))
        *flags |= ATTR_EXCLUDE_IDLE;
    /* Level 2 names the exact instruction. Level 3 adds only a claim on one particular counter. */
    uint64_t precision = strchr(text, 'P') ? 2 : 0;
    for (const char *at = text; *at; at++)
        precision += *at == 'p';
    if (precision)
        *flags = (*flags & ~ATTR_PRECISE(3)) | ATTR_PRECISE(min_u64(precision, 3));
    return true;
}

static bool refuse_term(const struct planned_event *event, const char *term, struct error *error)
{
    if (pmu_term_mask(&event->pmu, term))
        return FAIL(error, ERROR_USAGE, "%s: the value of %s must fit in %d bits", event->name,
                    term, __builtin_popcountll(pmu_term_mask(&event->pmu, term)));
    struct buffer terms = {0};
    pmu_name_entries(&event->pmu, "format", &terms);
    error_set(error, ERROR_USAGE,
              "%s: %s has no event or term '%s'; `-e list` shows its events, and its terms are: %s",
              event->name, event->pmu.name, term, buffer_text(&terms));
    buffer_free(&terms);
    return false;
}

static bool choose_sink(struct planned_event *event, const char *name, struct error *error)
{
    char path[128];
    snprintf(path, sizeof path, "sinks/%s", name);
    return (pmu_has(&event->pmu, path) &&
            pmu_set_term(&event->pmu, "sinkid", pmu_number(&event->pmu, path, 16, 0),
                         &event->attr)) ||
           FAIL(error, ERROR_USAGE, "%s: there is no sink '%s'; `-e list` shows the sinks",
                event->name, name);
}

static bool apply_term(struct planned_event *event, char *term, struct error *error)
{
    const char *key = strsep(&term, "=");
    uint64_t value = 1;
    if (*key == '@')
        return choose_sink(event, key + 1, error);
    if (strcmp(key, "name") == 0 && term && *term) {
        event->name = term;
        return true;
    }
    if (term && !text_to_u64(term, &value))
        return FAIL(error, ERROR_USAGE, "%s: %s needs a number, not '%s'", event->name, key, term);
    struct event_attr *attr = &event->attr;
    if (strcmp(key, "period") == 0 || strcmp(key, "freq") == 0) {
        attr->period = value;
        attr->flags = (attr->flags & ~ATTR_FREQ) | (*key == 'f' ? ATTR_FREQ : 0);
    } else if (strcmp(key, "aux-output") == 0) {
        attr->flags = (attr->flags & ~ATTR_AUX_OUTPUT) | (value ? ATTR_AUX_OUTPUT : 0);
    } else if (!pmu_set_term(&event->pmu, key, value, attr)) {
        return raw_event_code(key, &attr->config) || refuse_term(event, key, error);
    }
    return true;
}

static bool apply_terms(const struct event_reader *reader, struct planned_event *event, char *terms,
                        struct error *error)
{
    /* The terms of a named event go first, wherever it stands, so that the others override them. */
    struct buffer named = {0}, others = {0}, meaning = {0};
    for (const char *term; (term = strsep(&terms, ","));) {
        if (*term && read_text(&meaning, PMU_FOLDER "/%s/events/%s", reader->system->sysfs,
                               event->pmu.name, term))
            buffer_printf(&named, "%s,", buffer_text(&meaning));
        else
            buffer_printf(&others, "%s,", term);
    }
    char *rest =
        arena_printf(&reader->plan->arena, "%s%s", buffer_text(&named), buffer_text(&others));
    bool ok = (rest && !named.failed && !others.failed) || FAIL_MEMORY(error);
    for (char *term; ok && (term = strsep(&rest, ","));) {
        /* A question mark leaves the value to the user. */
        if (text_ends_with(term, "=?")) {
            term[strlen(term) - 1] = '\0';
            ok = strstr(buffer_text(&others), term) ||
                 FAIL(error, ERROR_USAGE, "%s: add the term %sVALUE", event->name, term);
        } else if (*term) {
            ok = apply_term(event, term, error);
        }
    }
    buffer_free(&named);
    buffer_free(&others);
    buffer_free(&meaning);
    return ok;
}

static struct planned_event *add_event(const struct event_reader *reader, const char *name,
                                       const struct pmu *pmu, struct error *error)
{
    const struct record_request *request = reader->request;
    struct planned_event *event = plan_add_event(reader->plan, request, name, error);
    if (!event)
        return NULL;
    event->pmu = *pmu;
    event->attr.type = pmu->type;
    event->attr.flags = request->all_user     ? ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV
                        : request->all_kernel ? ATTR_EXCLUDE_USER
                                              : 0;
    event->has_levels = request->all_user || request->all_kernel;
    pmu_cpus(pmu, &event->cpus);
    if (reader->preset)
        reader->preset(event);
    return event;
}

static bool read_pmu_event(const struct event_reader *reader, const char *text, struct error *error)
{
    char *rest = arena_strdup(&reader->plan->arena, text);
    if (!rest)
        return FAIL_MEMORY(error);
    const char *name = strsep(&rest, "/");
    char *terms = strsep(&rest, "/");
    if (!rest)
        return FAIL(error, ERROR_USAGE, "-e %s: a slash must end the terms, as in cpu/mem-loads/",
                    text);
    struct pmu pmu;
    if (!pmu_find(reader->system, name, &pmu))
        return FAIL(error, ERROR_USAGE,
                    "-e %s: this machine has no PMU '%s'; `-e list` shows what it has", text, name);
    struct planned_event *event = add_event(reader, text, &pmu, error);
    return event && apply_terms(reader, event, terms, error) &&
           apply_modifiers(event, rest + (*rest == ':'), error);
}

static bool read_named_event(const struct event_reader *reader, const char *text,
                             struct error *error)
{
    struct arena *arena = &reader->plan->arena;
    const char *colon = strrchr(text, ':');
    bool is_modified = colon && are_modifiers(colon + 1);
    const char *modifiers = is_modified ? colon + 1 : "";
    char *name = arena_strndup(arena, text, is_modified ? (size_t)(colon - text) : strlen(text));
    const char *path = name ? arena_printf(arena, "events/%s", name) : NULL;
    if (!path)
        return FAIL_MEMORY(error);
    size_t before = reader->plan->events.count;
    struct pmu_list cores = pmu_list_cores(reader->system);
    VEC_EACH (core, &cores) {
        if (!*name || !pmu_has(core, path))
            continue;
        const char *whole = arena_printf(arena, "%s/%s/%s", core->name, name, modifiers);
        if (!(whole ? read_pmu_event(reader, whole, error) : FAIL_MEMORY(error)))
            return false;
    }
    if (reader->plan->events.count > before)
        return true;
    struct named_event named;
    if (!event_name_encode(name, &named, error))
        return false;
    struct event_attr found = named.attr;
    struct pmu pmu = {.type = found.type};
    VEC_EACH (core, &cores)
        if (core->type == found.type)
            pmu = *core;
    struct planned_event *event = add_event(reader, text, &pmu, error);
    if (!event)
        return false;
    event->attr.config = found.config;
    event->attr.config1 = found.config1;
    event->attr.config2 = found.config2;
    event->attr.period = found.period;
    event->attr.flags |= found.flags & (ATTR_PRECISE(3) | ATTR_FREQ | ATTR_EXCLUDE_HOST |
                                        ATTR_PINNED | ATTR_EXCLUSIVE);
    if (named.has_levels)
        event->attr.flags = (event->attr.flags & ~LEVELS) | (found.flags & LEVELS);
    event->has_levels |= named.has_levels;
    return apply_modifiers(event, modifiers, error);
}

static bool read_event(const struct event_reader *reader, const char *text, struct error *error)
{
    if (!*text)
        return FAIL(error, ERROR_USAGE, "-e: an event is empty; `-e list` shows this machine's");
    return (strchr(text, '/') ? read_pmu_event : read_named_event)(reader, text, error);
}

static bool read_group(const struct event_reader *reader, char *text, struct error *error)
{
    char *end = strchr(text, '}');
    if (!end)
        return FAIL(error, ERROR_USAGE, "-e %s: the group has no closing brace", text);
    *end = '\0';
    const char *modifiers = end + 1 + (end[1] == ':');
    struct event_plan *plan = reader->plan;
    size_t leader = plan->events.count;
    for (char *rest = text + 1, *item; (item = next_item(&rest));)
        if (!read_event(reader, item, error))
            return false;
    for (size_t i = leader; i < plan->events.count; i++) {
        struct planned_event *member = &plan->events.items[i];
        const id_list *cpus = &plan->events.items[leader].cpus;
        if (cpus->count && (!member->cpus.count || member->cpus.items[0] != cpus->items[0]))
            return FAIL(error, ERROR_USAGE,
                        "-e: %s runs on other CPUs than its group's leader; give each PMU a group",
                        member->name);
        member->group_leader = (uint32_t)leader;
        if (!apply_modifiers(member, modifiers, error))
            return false;
    }
    return true;
}

bool events_read(const struct event_reader *reader, const char *text, struct error *error)
{
    char *rest = arena_strdup(&reader->plan->arena, text);
    if (!rest)
        return FAIL_MEMORY(error);
    for (char *item; (item = next_item(&rest));)
        if (!(*item == '{' ? read_group(reader, item, error) : read_event(reader, item, error)))
            return false;
    return true;
}

bool events_read_format(const struct event_reader *reader, struct error *error, const char *format,
                        ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return events_read(reader, text, error);
}

bool events_read_requested(const struct event_reader *reader, struct error *error)
{
    VEC_EACH (text, &reader->request->events)
        if (!events_read(reader, *text, error))
            return false;
    return true;
}
