/* Advice for Java and Python, whose objects are laid out by the runtime and not by a declaration.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "pipeline/words/advice.h"

enum {
    MOST_REMEDIES = 32,
    MOST_NAMES = 3,
    PADS_IN_A_ROW = 8,
    /* The JVM fills the gap after a header with small fields, and so with some of the padding. */
    LARGEST_GAP = 8,
    SMALLEST_REFERENCE = 4,
};

#define LEAST_WEIGHT 0.02 /* of the conflicts that padding could end */

enum remedy_kind {
    REMEDY_NONE,
    REMEDY_FIELD,    /* padding on both sides */
    REMEDY_SUBCLASS, /* of one of the library's atomics */
    REMEDY_MARGINS,  /* unused elements at both ends */
    REMEDY_STRIDE,   /* and between the elements */
};

struct remedy {
    enum remedy_kind kind;
    const struct data_name *data;
    const struct type_member *member;
    double weight;
};

struct remedies {
    struct remedy items[MOST_REMEDIES];
    size_t count;
};

struct wording {
    const struct finding *finding;
    uint32_t line_size;
    struct buffer *summary, *notes, *code;
};

/* Begins a sentence. */
#define SAY(to, ...) (buffer_puts(to, (to)->size ? " " : ""), buffer_printf(to, __VA_ARGS__))

static const char *class_of(const struct data_name *data)
{
    return data->levels.count && data->levels.items->type->name ? data->levels.items->type->name
                                                                : "";
}

/* What an atomic of the library's holds; NULL for any other class. */
static const char *atomic_value(const struct data_name *data)
{
    static const char *const atomics[][2] = {{"AtomicLong", "long"},
                                             {"AtomicInteger", "int"},
                                             {"AtomicBoolean", "boolean"},
                                             {"AtomicReference", "V"}};
    for (size_t i = 0; i < COUNT_OF(atomics); i++)
        if (strcmp(class_of(data), atomics[i][0]) == 0)
            return atomics[i][1];
    return NULL;
}

static struct remedy remedy_for(const struct access *access, const struct access *rival)
{
    const struct data_name *data = access->data;
    if (data->language != LANGUAGE_JAVA || data->levels.count < 2)
        return (struct remedy){0};
    if (data->element.size) {
        bool is_within =
            rival->data->element.size && rival->data->bounds.start == data->bounds.start;
        return (struct remedy){is_within ? REMEDY_STRIDE : REMEDY_MARGINS, data, NULL, 0};
    }
    const struct type_member *member = data->levels.items[1].member;
    if (member && member->name && member->declaration && !member->declared->is_library)
        return (struct remedy){REMEDY_FIELD, data, member, 0};
    return (struct remedy){atomic_value(data) ? REMEDY_SUBCLASS : REMEDY_NONE, data, NULL, 0};
}

static bool is_same_target(const struct remedy *a, const struct remedy *b)
{
    if (a->member || b->member)
        return a->member && b->member && !strcmp(a->member->name, b->member->name) &&
               !text_compare(a->member->declared->at, b->member->declared->at);
    if (a->kind == REMEDY_SUBCLASS || b->kind == REMEDY_SUBCLASS)
        return !strcmp(class_of(a->data), class_of(b->data));
    return !text_compare(a->data->array, b->data->array);
}

static bool add_remedy(struct remedies *remedies, struct remedy remedy, double weight)
{
    if (remedy.kind == REMEDY_NONE)
        return false;
    size_t at = 0;
    while (at < remedies->count && !is_same_target(&remedies->items[at], &remedy))
        at++;
    if (at == MOST_REMEDIES)
        return true;
    struct remedy *known = &remedies->items[at];
    remedy.weight = known->weight + weight;
    remedy.kind = remedy.kind > known->kind ? remedy.kind : known->kind;
    *known = remedy;
    remedies->count += at == remedies->count;
    return true;
}

/* What is written gets a line of its own; failing that, what is read beside it. */
static void choose_remedies(const struct finding *finding, struct remedies *remedies)
{
    double total = 0;
    VEC_EACH (item, &finding->lines) {
        const struct line *line = *item;
        VEC_EACH (rivalry, &line->access_rivals) {
            const struct access *a = &line->accesses.items[rivalry->first],
                                *b = &line->accesses.items[rivalry->second];
            double weight = (double)rivalry->on_other_bytes;
            if (!rivalry->on_other_bytes)
                continue;
            total += weight;
            bool is_parted = a->writes && add_remedy(remedies, remedy_for(a, b), weight);
            is_parted |= b->writes && add_remedy(remedies, remedy_for(b, a), weight);
            if (!is_parted && !add_remedy(remedies, remedy_for(a, b), weight))
                add_remedy(remedies, remedy_for(b, a), weight);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < remedies->count; i++)
        if (remedies->items[i].weight >= LEAST_WEIGHT * total)
            remedies->items[kept++] = remedies->items[i];
    remedies->count = kept;
}

/* The JVM groups fields by size, with references apart, and keeps their order within a group. */
static const char *pad_type(const struct type_member *member)
{
    static const char *const groups[][2] = {
        {"boolean", "byte"}, {"byte", "byte"}, {"char", "short"}, {"short", "short"},
        {"int", "int"},      {"float", "int"}, {"long", "long"},  {"double", "long"},
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (text_compare(member->type->name, groups[i][0]) == 0)
            return groups[i][1];
    return "Object";
}

static bool has_member(const struct type_layout *class, const char *name)
{
    VEC_EACH (member, &class->members)
        if (text_compare(member->name, name) == 0)
            return true;
    return false;
}

/* Private and transient, so that serialisation does not change. */
static void declare_pads(struct buffer *code, const struct remedy *remedy, uint32_t line_size,
                         unsigned *serial)
{
    const struct type_member *member = remedy->member;
    const char *type = pad_type(member);
    bool is_static = member->declared->scope == SCOPE_UNIT;
    uint64_t size = strcmp(type, "Object") == 0 ? SMALLEST_REFERENCE : max_u64(member->size, 1);
    uint64_t count = (line_size + (size < sizeof(uint32_t) ? LARGEST_GAP : 0)) / size;
    buffer_printf(code, "private %s %s", is_static ? "static" : "transient", type);
    for (uint64_t i = 0; i < count; i++) {
        char name[16];
        do
            snprintf(name, sizeof name, "%c%u", is_static ? 's' : 'p', (*serial)++);
        while (has_member(remedy->data->levels.items->type, name));
        buffer_printf(code, "%s%s", !i ? " " : i % PADS_IN_A_ROW ? ", " : ",\n    ", name);
    }
    buffer_puts(code, ";\n");
}

static int by_class_and_place(const void *left, const void *right)
{
    const struct remedy *a = left, *b = right;
    if (!a->member || !b->member)
        return a->kind != b->kind ? compare_u64(a->kind, b->kind)
                                  : text_compare(a->data->pattern, b->data->pattern);
    int order = text_compare(a->member->declared->at, b->member->declared->at);
    return order ? order : compare_u64(a->member->offset, b->member->offset);
}

/* Of the remedies from `first` on that are for fields of one class. Returns the next. */
static const struct remedy *pad_fields(const struct wording *wording, const struct remedy *first,
                                       const struct remedy *end)
{
    const char *class = first->member->declared->at;
    const struct remedy *next = first;
    unsigned serial = 0;
    while (next < end && next->member && !text_compare(next->member->declared->at, class))
        next++;
    SAY(wording->summary, "In %s, put padding fields on both sides of", class);
    buffer_printf(wording->code, "// in %s\n", class);
    for (const struct remedy *at = first; at < next; at++) {
        if (at - first < MOST_NAMES)
            buffer_printf(wording->summary, "%s %s",
                          at == first      ? ""
                          : at + 1 == next ? " and"
                                           : ",",
                          at->member->name);
        if (at == first || strcmp(pad_type(at[-1].member), pad_type(at->member)) != 0 ||
            at[-1].member->declared->scope != at->member->declared->scope)
            declare_pads(wording->code, at, wording->line_size, &serial);
        buffer_printf(wording->code, "%s;\n", at->member->declaration);
        declare_pads(wording->code, at, wording->line_size, &serial);
    }
    buffer_puts(wording->summary, next - first > MOST_NAMES ? " and others." : ".");
    return next;
}

/* A subclass can add fields only at the end, so it parts objects that all get them. */
static void pad_atomic(const struct wording *wording, const struct data_name *data)
{
    const char *class = class_of(data), *parameter = strstr(class, "Reference") ? "<V>" : "";
    SAY(wording->summary, "Make these %ss of a subclass whose padding keeps the next object away.",
        class);
    buffer_printf(wording->code, "class Padded%s%s extends %s%s {\n    long", class, parameter,
                  class, parameter);
    for (uint32_t i = 0; i < wording->line_size / 8; i++)
        buffer_printf(wording->code, "%s p%" PRIu32, i ? "," : "", i);
    buffer_printf(wording->code,
                  ";\n    Padded%s() {}\n    Padded%s(%s value) { super(value); }\n}\n", class,
                  class, atomic_value(data));
}

static void space_elements(const struct wording *wording, const struct remedy *remedy)
{
    const struct data_name *data = remedy->data;
    const struct finding *finding = wording->finding;
    uint64_t step = wording->line_size / data->element.size;
    if (finding->lines.count > 2 * (size_t)finding->thread_count && remedy->kind == REMEDY_STRIDE)
        SAY(wording->summary,
            "Give each thread one contiguous range of %s, or let it add up in a local.",
            data->array);
    else if (remedy->kind == REMEDY_STRIDE)
        SAY(wording->summary,
            "Give each element of %s its own line: for n of them allocate (n + 2) * %" PRIu64
            ", and keep element i at (i + 1) * %" PRIu64 ".",
            data->array, step, step);
    else
        SAY(wording->summary,
            "Leave %" PRIu64 " unused elements at each end of %s: allocate n + %" PRIu64
            ", and keep element i at i + %" PRIu64 ".",
            step, data->array, 2 * step, step);
}

static void word_java_layout(const struct wording *wording)
{
    struct remedies remedies = {0};
    choose_remedies(wording->finding, &remedies);
    sort_items(remedies.items, remedies.count, sizeof *remedies.items, by_class_and_place);
    const struct remedy *end = remedies.items + remedies.count;
    for (const struct remedy *at = remedies.items; at < end;) {
        if (at->member)
            at = pad_fields(wording, at, end);
        else if (at->kind == REMEDY_SUBCLASS)
            pad_atomic(wording, at++->data);
        else
            space_elements(wording, at++);
    }
    if (!remedies.count && wording->finding->verdict == VERDICT_FALSE_SHARING)
        SAY(wording->summary,
            "Objects of different threads lie side by side. Let each thread allocate its own, or "
            "give their class %" PRIu32 " bytes of unused fields.",
            wording->line_size);
    if (remedies.count && remedies.items[0].member)
        SAY(wording->notes, "The JVM sorts fields by size, so keep the padding's type, and each "
                            "field's own initialiser and type arguments.");
}

static const char *java_cure(const struct finding_field *field)
{
    const struct access *access = field->example;
    const struct data_name *data = access->data;
    VEC_EACH (frame, &access->code->frames)
        if (frame->function && text_starts_with(frame->function, "java.util.Random."))
            return "It is the seed of one Random: use ThreadLocalRandom.current()";
    if (data->role == ROLE_HEADER)
        return "It is the lock of synchronized: take it less often, or shard what it guards";
    if (field->readers && (field->writers < 2 || field->loads > 4 * field->stores))
        return "Write it only when the value changes, and read it less often";
    const char *type = atomic_value(data) ? atomic_value(data) : data->field_type;
    if (!text_compare(type, "long") || !text_compare(type, "int"))
        return "If it only counts, use a LongAdder; otherwise update it in batches, or give each "
               "thread its own";
    return "Write it less often, or give each thread its own";
}

static void word_java(const struct wording *wording, const struct finding_field *main)
{
    enum verdict verdict = wording->finding->verdict;
    if (verdict != VERDICT_TRUE_SHARING)
        word_java_layout(wording);
    if (verdict == VERDICT_FALSE_SHARING)
        return;
    const struct finding_field *shared = NULL;
    VEC_EACH (field, &wording->finding->fields)
        shared = !shared && field->is_shared ? field : shared;
    shared = shared ? shared : main;
    const char *lead = wording->summary->size ? "True sharing remains in" : "Padding will not help";
    SAY(wording->summary, "%s %s. %s.", lead, shared->name, java_cure(shared));
}

static void word_cards(const struct wording *wording, enum runtime_role role)
{
    SAY(wording->summary, "Each store of a reference marks the collector's card table, which no "
                          "padding of yours can reach.");
    if (role == ROLE_CARD)
        SAY(wording->summary, "Run with -XX:+UseCondCardMark, which skips cards that are marked.");
    else
        SAY(wording->summary, "Store references into long-lived objects less often.");
}

static void word_python(const struct wording *wording, const struct data_name *data)
{
    if (data->is_reference_count)
        SAY(wording->summary,
            "The %s is contended: a thread changes it whenever it takes or drops the object. Give "
            "each thread its own copy, or keep the object in a local outside the loop.",
            data->field);
    else
        SAY(wording->summary,
            "Threads take turns to change one %s. Give each thread its own, and merge them at the "
            "end.",
            data->is_known_by_type_only ? "Python object" : data->type);
}

bool word_runtime_advice(const struct finding *finding, uint32_t line_size, struct buffer *summary,
                         struct buffer *notes, struct buffer *code)
{
    const struct finding_field *field = finding_runtime_field(finding);
    const struct wording wording = {finding, line_size, summary, notes, code};
    if (!field || (finding->verdict != VERDICT_FALSE_SHARING &&
                   finding->verdict != VERDICT_TRUE_SHARING && finding->verdict != VERDICT_MIXED))
        return false;
    const struct data_name *data = field->example->data;
    if (data->language == LANGUAGE_PYTHON)
        word_python(&wording, data);
    else if (data->role == ROLE_PROFILE)
        SAY(summary, "The JVM counts how a method runs until it has optimised it, so this ends by "
                     "itself. Record after the warm-up, with --delay.");
    else if (data->role == ROLE_CARD || data->role == ROLE_TESTED_CARD)
        word_cards(&wording, data->role);
    else
        word_java(&wording, field);
    return true;
}
