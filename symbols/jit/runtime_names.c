#include "symbols/jit/runtime_names.h"

#include <stdlib.h>

#include "base/search.h"
#include "base/text.h"
#include "symbols/own_text.h"

enum {
    MOST_NUMBERS = 5,
    MOST_TEXTS = 4,
    /* Bounds a search among objects that overlap, however a file piles them up. */
    MOST_OVERLAPS = 1 << 14,
    LARGEST_FIELD = 16,
};

#define LARGEST_OBJECT BIT(40)

struct period {
    uint64_t from, until;
};

struct object_sighting {
    uint64_t pid, start, size, kind;
    struct period period;
    size_t holder; /* 1 + an index into the fields, or 0 */
};

/* All the sightings of one object at one address. */
struct place {
    struct runtime_object object;
    uint64_t pid, reach; /* the highest end of this and the process's earlier places */
    size_t first, count;
};

struct inlined_scope {
    uint32_t caller, method, line;
};

struct code_stretch {
    uint32_t end, scope;
};

struct code {
    size_t first_scope, first_stretch, stretch_count;
    uint32_t method;
};

struct runtime_names {
    struct arena texts;
    VEC(struct runtime_kind) kinds;
    VEC(struct runtime_field) fields;
    VEC(size_t) first_fields; /* of each kind */
    VEC(struct object_sighting) sightings;
    VEC(struct place) places; /* by pid and start */
    VEC(struct runtime_method) methods;
    VEC(struct code) codes;
    VEC(struct inlined_scope) scopes;
    VEC(struct code_stretch) stretches;
};

struct part_loader {
    struct runtime_names *names;
    struct jit_names *code;
    uint64_t pid;
    struct period period;
    size_t earlier_kinds, earlier_methods; /* from before the numbers started again */
    bool is_damaged, failed;
};

struct part_entry {
    uint64_t numbers[MOST_NUMBERS];
    const char *texts[MOST_TEXTS];
};

#define PUSH(loader, vec, ...) ((loader)->failed |= !VEC_PUSH(&(loader)->names->vec, __VA_ARGS__))

/* Each of these returns false for an entry that cannot be right. */
static bool add_kind(struct part_loader *loader, const struct part_entry *entry)
{
    if (entry->numbers[0] >= RUNTIME_FORMS || !entry->texts[0])
        return false;
    PUSH(loader, first_fields, loader->names->fields.count);
    PUSH(loader, kinds,
         (struct runtime_kind){.name = entry->texts[0],
                               .form = (enum runtime_form)entry->numbers[0],
                               .is_library = entry->numbers[1]});
    return true;
}

static bool add_field(struct part_loader *loader, const struct part_entry *entry)
{
    struct runtime_names *names = loader->names;
    const uint64_t *number = entry->numbers;
    const char *const *text = entry->texts;
    if (!names->kinds.count || number[0] > INT32_MAX || !number[1] || number[1] > LARGEST_FIELD ||
        !text[3])
        return false;
    struct runtime_kind *kind = &names->kinds.items[names->kinds.count - 1];
    const struct runtime_field *before =
        kind->fields.count ? &names->fields.items[names->fields.count - 1] : NULL;
    if (before && number[0] < before->offset + before->size)
        return false;
    kind->fields.count++;
    PUSH(loader, fields,
         (struct runtime_field){text[0], text[1], text[2], text[3], (uint32_t)number[0],
                                (uint32_t)number[1], number[2]});
    return true;
}

static bool add_period(struct part_loader *loader, const struct part_entry *entry)
{
    loader->pid = entry->numbers[0];
    loader->period = (struct period){entry->numbers[1], entry->numbers[2]};
    return loader->period.from <= loader->period.until;
}

static bool restart_numbers(struct part_loader *loader, const struct part_entry *entry)
{
    (void)entry;
    loader->earlier_kinds = loader->names->kinds.count;
    loader->earlier_methods = loader->names->methods.count;
    return true;
}

/* 0 stands for none. */
static uint64_t renumber(uint64_t number, size_t earlier)
{
    return number ? add_saturating(number, earlier) : 0;
}

static bool add_object(struct part_loader *loader, const struct part_entry *entry)
{
    const struct runtime_names *names = loader->names;
    const uint64_t *number = entry->numbers;
    uint64_t kind = renumber(number[2], loader->earlier_kinds);
    uint64_t holder = renumber(number[3], loader->earlier_kinds), field = number[4];
    if (number[1] > LARGEST_OBJECT || number[0] + number[1] <= number[0] ||
        kind - 1 >= names->kinds.count || holder > names->kinds.count ||
        (holder && field >= names->kinds.items[holder - 1].fields.count))
        return false;
    PUSH(loader, sightings,
         (struct object_sighting){loader->pid, number[0], number[1], kind - 1, loader->period,
                                  holder ? names->first_fields.items[holder - 1] + field + 1 : 0});
    return true;
}

static bool add_method(struct part_loader *loader, const struct part_entry *entry)
{
    if (entry->texts[0])
        PUSH(loader, methods,
             (struct runtime_method){entry->texts[0], entry->texts[1], entry->numbers[0]});
    return entry->texts[0];
}

static bool add_code(struct part_loader *loader, const struct part_entry *entry)
{
    const struct runtime_names *names = loader->names;
    const uint64_t *number = entry->numbers;
    uint64_t method = renumber(number[4], loader->earlier_methods) - 1;
    if (method >= names->methods.count)
        return false;
    PUSH(loader, codes,
         (struct code){names->scopes.count, names->stretches.count, 0, (uint32_t)method});
    jit_names_add(loader->code, &(struct jit_name){.pid = (uint32_t)number[0],
                                                   .time = number[1],
                                                   .start = number[2],
                                                   .size = number[3],
                                                   .name = names->methods.items[method].name,
                                                   .runtime_code = names->codes.count});
    return true;
}

static bool is_known_scope(const struct runtime_names *names, uint64_t scope)
{
    return names->codes.count &&
           scope <= names->scopes.count - names->codes.items[names->codes.count - 1].first_scope;
}

static bool add_scope(struct part_loader *loader, const struct part_entry *entry)
{
    const uint64_t *number = entry->numbers;
    uint64_t method = renumber(number[1], loader->earlier_methods) - 1;
    if (!is_known_scope(loader->names, number[0]) || method >= loader->names->methods.count ||
        number[2] > UINT32_MAX)
        return false;
    PUSH(loader, scopes,
         (struct inlined_scope){(uint32_t)number[0], (uint32_t)method, (uint32_t)number[2]});
    return true;
}

static bool add_stretch(struct part_loader *loader, const struct part_entry *entry)
{
    struct runtime_names *names = loader->names;
    const uint64_t *number = entry->numbers;
    if (!is_known_scope(names, number[1]) || number[0] > UINT32_MAX)
        return false;
    struct code *code = &names->codes.items[names->codes.count - 1];
    if (code->stretch_count && number[0] < names->stretches.items[names->stretches.count - 1].end)
        return false;
    code->stretch_count++;
    PUSH(loader, stretches, (struct code_stretch){(uint32_t)number[0], (uint32_t)number[1]});
    return true;
}

static bool parse_entry(struct part_loader *loader, const char *rest, size_t numbers,
                        struct part_entry *entry)
{
    for (size_t i = 0; i < numbers; i++) {
        char *end;
        entry->numbers[i] = strtoull(rest, &end, 16);
        if (end == rest || (*end && *end != ' '))
            return false;
        rest = end + (*end != '\0');
    }
    for (size_t i = 0; i < MOST_TEXTS && *rest; i++) {
        size_t length = strcspn(rest, "\t");
        entry->texts[i] = arena_strndup(&loader->names->texts, rest, length);
        loader->failed |= !entry->texts[i];
        rest += length + (rest[length] != '\0');
    }
    return !loader->failed;
}

/* Entries refer to each other by their order, so none is trusted after one that is damaged. */
static bool add_line(void *context, const char *line)
{
    static const struct {
        const char *word;
        size_t numbers;
        bool (*add)(struct part_loader *loader, const struct part_entry *entry);
    } forms[] = {
        {"kind ", 2, add_kind},     {"field ", 3, add_field},   {"period ", 3, add_period},
        {"object ", 5, add_object}, {"method ", 1, add_method}, {"code ", 5, add_code},
        {"scope ", 3, add_scope},   {"upto ", 2, add_stretch},  {"restart", 0, restart_numbers},
    };
    struct part_loader *loader = context;
    struct part_entry entry = {0};
    size_t at = 0;
    while (at < COUNT_OF(forms) && !text_starts_with(line, forms[at].word))
        at++;
    if (!loader->is_damaged)
        loader->is_damaged =
            at == COUNT_OF(forms) ||
            !parse_entry(loader, line + strlen(forms[at].word), forms[at].numbers, &entry) ||
            !forms[at].add(loader, &entry);
    return !loader->failed;
}

static int by_object(const struct object_sighting *a, const struct object_sighting *b)
{
    if (a->pid != b->pid)
        return compare_u64(a->pid, b->pid);
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    return a->size != b->size ? compare_u64(a->size, b->size) : compare_u64(a->kind, b->kind);
}

static int by_object_and_time(const void *left, const void *right)
{
    const struct object_sighting *a = left, *b = right;
    int order = by_object(a, b);
    return order ? order : compare_u64(a->period.from, b->period.from);
}

/* Which of several holders was seen when is luck, so the choice goes by their names. */
static bool is_better_holder(const struct runtime_field *field, const struct runtime_field *best)
{
    int order = best ? strcmp(field->declarer, best->declarer) : -1;
    return (order ? order : strcmp(field->name, best->name)) < 0;
}

static bool index_places(struct runtime_names *names)
{
    for (size_t i = 0; i < names->kinds.count; i++)
        if (names->kinds.items[i].fields.count)
            names->kinds.items[i].fields.items = &names->fields.items[names->first_fields.items[i]];
    VEC_SORT(&names->sightings, by_object_and_time);
    uint64_t reach = 0;
    for (size_t i = 0; i < names->sightings.count; i++) {
        struct object_sighting *seen = &names->sightings.items[i];
        reach = max_u64(i && seen[-1].pid == seen->pid ? reach : 0, seen->start + seen->size);
        struct runtime_object object = {seen->start, seen->size, &names->kinds.items[seen->kind],
                                        NULL};
        if (i && !by_object(seen - 1, seen))
            seen->period.until = max_u64(seen->period.until, seen[-1].period.until);
        else if (!VEC_PUSH(&names->places, (struct place){object, seen->pid, reach, i, 0}))
            return false;
        struct place *place = &names->places.items[names->places.count - 1];
        place->count++;
        if (seen->holder &&
            is_better_holder(&names->fields.items[seen->holder - 1], place->object.holder))
            place->object.holder = &names->fields.items[seen->holder - 1];
    }
    return true;
}

bool runtime_names_load(struct runtime_names **names, const struct perf_file *file,
                        struct jit_names *code, struct warnings *warnings, struct error *error)
{
    if (!perf_file_part(file, PART_RUNTIME_NAMES, NULL))
        return true;
    struct part_loader loader = {.names = *names = calloc(1, sizeof **names), .code = code};
    if (!loader.names)
        return FAIL_MEMORY(error);
    if (!own_text_read(file, PART_RUNTIME_NAMES, RUNTIME_NAMES_VERSION, add_line, &loader, warnings,
                       error))
        return false;
    if (loader.is_damaged)
        warnings_add(warnings,
                     "%s: its Java or Python names are damaged, so some were left out. Copy it "
                     "again, or record again.",
                     file->path);
    return index_places(loader.names) || FAIL_MEMORY(error);
}

void runtime_names_free(struct runtime_names *names)
{
    if (!names)
        return;
    arena_free(&names->texts);
    VEC_FREE(&names->kinds);
    VEC_FREE(&names->fields);
    VEC_FREE(&names->first_fields);
    VEC_FREE(&names->sightings);
    VEC_FREE(&names->places);
    VEC_FREE(&names->methods);
    VEC_FREE(&names->codes);
    VEC_FREE(&names->scopes);
    VEC_FREE(&names->stretches);
    free(names);
}

static bool was_there(const struct runtime_names *names, const struct place *place, uint64_t time)
{
    const struct object_sighting *sightings = &names->sightings.items[place->first];
    size_t low = 0;
    SEARCH_PAST(low, place->count, sightings[low].period.from <= time);
    return low && time <= sightings[low - 1].period.until;
}

const struct runtime_object *runtime_object_at(const struct runtime_names *names, uint32_t pid,
                                               uint64_t time, uint64_t address)
{
    size_t low = 0;
    SEARCH_PAST(low, names ? names->places.count : 0,
                names->places.items[low].pid != pid
                    ? names->places.items[low].pid < pid
                    : names->places.items[low].object.start <= address);
    const struct runtime_object *found = NULL;
    for (size_t back = 1; back <= min_u64(low, MOST_OVERLAPS); back++) {
        const struct place *place = &names->places.items[low - back];
        if (place->pid != pid || place->reach <= address)
            break;
        if (address - place->object.start >= place->object.size || !was_there(names, place, time))
            continue;
        if (found)
            return NULL;
        found = &place->object;
    }
    return found;
}

size_t runtime_frames(const struct runtime_names *names, const struct jit_name *code,
                      uint64_t address, struct runtime_frame frames[MOST_INLINED_SCOPES])
{
    if (!code || !code->runtime_code)
        return 0;
    const struct code *whole = &names->codes.items[code->runtime_code - 1];
    size_t end = whole->first_stretch + whole->stretch_count, count = 0;
    size_t low = whole->first_stretch;
    SEARCH_PAST(low, end, names->stretches.items[low].end <= address - code->start);
    for (uint32_t at = low < end ? names->stretches.items[low].scope : 0;
         at && count < MOST_INLINED_SCOPES;) {
        const struct inlined_scope *scope = &names->scopes.items[whole->first_scope + at - 1];
        frames[count++] = (struct runtime_frame){&names->methods.items[scope->method], scope->line};
        at = scope->caller;
    }
    if (!count)
        frames[count++] = (struct runtime_frame){&names->methods.items[whole->method], 0};
    return count;
}
