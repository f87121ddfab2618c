#include "report/pprof/draft.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "pprof.pb-c.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    ZLIB_MEMORY_LEVEL = 8,
    ONLY_MAPPING = 1,
};

struct pprof_string {
    uint64_t hash;
    char *text;
};

/* These two are all key, and their ids count from 1. */
struct pprof_function {
    int64_t name, file;
};

struct pprof_location {
    uint64_t function, line;
};

struct pprof_stack {
    uint64_t hash;
    SPAN(uint64_t) locations;
    int64_t verdict;
    int64_t values[PPROF_VALUES];
};

static uint64_t id_in(struct pprof_draft *draft, struct table *table, const void *key)
{
    const void *entry = table_insert(table, key, NULL);
    draft->failed |= !entry;
    return entry ? table_index(table, entry) + 1 : 0;
}

/* pprof prints its strings as they are, and its readers may refuse what is not UTF-8. */
static int64_t string_index(struct pprof_draft *draft, const char *text)
{
    uint64_t hash = hash_string(text ? text : "");
    struct pprof_string *entry = table_insert(&draft->strings, &hash, NULL);
    if (entry && !entry->text) {
        buffer_truncate(&draft->scratch, 0);
        text_append_printable(&draft->scratch, text ? text : "", false);
        entry->text = arena_strdup(&draft->arena, buffer_text(&draft->scratch));
    }
    draft->failed |= !entry || !entry->text || draft->scratch.failed;
    return entry ? (int64_t)table_index(&draft->strings, entry) : 0;
}

void pprof_draft_init(struct pprof_draft *draft)
{
    *draft = (struct pprof_draft){
        .strings = TABLE_OF(struct pprof_string, uint64_t),
        .functions = TABLE_OF(struct pprof_function, struct pprof_function),
        .locations = TABLE_OF(struct pprof_location, struct pprof_location),
        .samples = TABLE_OF(struct pprof_stack, uint64_t),
    };
    string_index(draft, "");
}

void pprof_draft_free(struct pprof_draft *draft)
{
    table_free(&draft->strings);
    table_free(&draft->functions);
    table_free(&draft->locations);
    table_free(&draft->samples);
    VEC_FREE(&draft->stack);
    arena_free(&draft->arena);
    buffer_free(&draft->scratch);
}

void pprof_push_frame(struct pprof_draft *draft, const char *name, const char *file, uint32_t line)
{
    struct pprof_function function = {.name = string_index(draft, name)};
    function.file = string_index(draft, file);
    struct pprof_location location = {id_in(draft, &draft->functions, &function), line};
    uint64_t id = id_in(draft, &draft->locations, &location);
    draft->failed |= !VEC_PUSH(&draft->stack, id);
}

void pprof_count_stack(struct pprof_draft *draft, const char *verdict, enum pprof_value kind,
                       uint64_t value)
{
    size_t depth = draft->stack.count;
    draft->stack.count = 0;
    if (!value || draft->failed)
        return;
    int64_t label = string_index(draft, verdict);
    uint64_t hash =
        hash_combine(hash_bytes(draft->stack.items, depth * sizeof(uint64_t)), (uint64_t)label);
    struct pprof_stack *stack = table_insert(&draft->samples, &hash, NULL);
    if (stack && !stack->locations.items) {
        stack->locations.items =
            arena_copy(&draft->arena, draft->stack.items, depth, sizeof(uint64_t));
        stack->locations.count = depth;
        stack->verdict = label;
    }
    draft->failed |= !stack || !stack->locations.items;
    if (stack)
        stack->values[kind] =
            (int64_t)min_u64(add_saturating((uint64_t)stack->values[kind], value), INT64_MAX);
}

/* protobuf-c takes a list of messages as pointers to them. */
static void *new_list(struct pprof_draft *draft, const ProtobufCMessageDescriptor *type,
                      size_t count)
{
    void **list = arena_array(&draft->arena, count, sizeof *list);
    uint8_t *messages = arena_array(&draft->arena, count, type->sizeof_message);
    draft->failed |= !list || !messages;
    for (size_t i = 0; !draft->failed && i < count; i++)
        protobuf_c_message_init(type, list[i] = messages + i * type->sizeof_message);
    return list;
}

static void list_samples(struct pprof_draft *draft, Pprof__Profile *profile)
{
    size_t count = profile->n_samples = draft->samples.count;
    int64_t key = string_index(draft, "verdict");
    profile->samples = new_list(draft, &pprof__sample__descriptor, count);
    Pprof__Label **labels = new_list(draft, &pprof__label__descriptor, count);
    for (size_t i = 0; !draft->failed && i < count; i++) {
        struct pprof_stack *stack = table_at(&draft->samples, i);
        Pprof__Sample *sample = profile->samples[i];
        sample->locations = stack->locations.items;
        sample->n_locations = stack->locations.count;
        sample->values = stack->values;
        sample->n_values = PPROF_VALUES;
        sample->labels = &labels[i];
        sample->n_labels = 1;
        labels[i]->key = key;
        labels[i]->text = stack->verdict;
    }
}

static void list_code(struct pprof_draft *draft, Pprof__Profile *profile)
{
    size_t count = profile->n_locations = draft->locations.count;
    profile->locations = new_list(draft, &pprof__location__descriptor, count);
    Pprof__Line **lines = new_list(draft, &pprof__line__descriptor, count);
    for (size_t i = 0; !draft->failed && i < count; i++) {
        const struct pprof_location *ours = table_at(&draft->locations, i);
        Pprof__Location *location = profile->locations[i];
        location->id = i + 1;
        location->mapping = ONLY_MAPPING;
        location->lines = &lines[i];
        location->n_lines = 1;
        lines[i]->function = ours->function;
        lines[i]->line = (int64_t)ours->line;
    }
    count = profile->n_functions = draft->functions.count;
    profile->functions = new_list(draft, &pprof__function__descriptor, count);
    for (size_t i = 0; !draft->failed && i < count; i++) {
        const struct pprof_function *ours = table_at(&draft->functions, i);
        profile->functions[i]->id = i + 1;
        profile->functions[i]->name = ours->name;
        profile->functions[i]->file = ours->file;
    }
}

static void list_strings(struct pprof_draft *draft, Pprof__Profile *profile)
{
    profile->n_strings = draft->strings.count;
    profile->strings = arena_array(&draft->arena, profile->n_strings, sizeof *profile->strings);
    draft->failed |= !profile->strings;
    for (size_t i = 0; !draft->failed && i < profile->n_strings; i++)
        profile->strings[i] = ((struct pprof_string *)table_at(&draft->strings, i))->text;
}

static bool write_packed(FILE *out, const Pprof__Profile *profile, struct arena *arena)
{
    size_t size = pprof__profile__get_packed_size(profile);
    z_stream zip = {.next_in = arena_array(arena, size, 1), .avail_in = (uInt)size};
    if (!zip.next_in || size > INT32_MAX ||
        deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    pprof__profile__pack(profile, zip.next_in);
    zip.avail_out = (uInt)deflateBound(&zip, size);
    uint8_t *zipped = zip.next_out = arena_array(arena, zip.avail_out, 1);
    bool ok = zipped && deflate(&zip, Z_FINISH) == Z_STREAM_END;
    if (ok)
        fwrite(zipped, 1, zip.total_out, out);
    deflateEnd(&zip);
    return ok;
}

bool pprof_write(FILE *out, struct pprof_draft *draft, const struct pprof_head *head,
                 struct error *error)
{
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    Pprof__Quantity contention = PPROF__QUANTITY__INIT, waiting = PPROF__QUANTITY__INIT;
    contention.name = string_index(draft, "contention");
    contention.unit = string_index(draft, head->contention_unit);
    waiting.name = string_index(draft, "waiting");
    waiting.unit = string_index(draft, "nanoseconds");
    profile.quantities = (Pprof__Quantity *[PPROF_VALUES]){&contention, &waiting};
    profile.n_quantities = PPROF_VALUES;
    profile.default_quantity = contention.name;
    profile.period_quantity = &contention;
    profile.period = 1;
    profile.start_ns = (int64_t)min_u64(head->start_ns, INT64_MAX);
    profile.duration_ns = (int64_t)min_u64(head->duration_ns, INT64_MAX);
    profile.comments = &(int64_t){string_index(draft, head->comment)};
    profile.n_comments = head->comment != NULL;

    /* It tells readers that all is named already, so that they look for no binary. */
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = ONLY_MAPPING;
    mapping.file = string_index(draft, "[auxc2c]");
    mapping.names_functions = mapping.names_files = true;
    mapping.names_lines = mapping.names_inlined = true;
    profile.mappings = &(Pprof__Mapping *){&mapping};
    profile.n_mappings = 1;

    list_samples(draft, &profile);
    list_code(draft, &profile);
    list_strings(draft, &profile);
    return (!draft->failed && write_packed(out, &profile, &draft->arena)) || FAIL_MEMORY(error);
}
