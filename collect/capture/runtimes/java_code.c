/* From an address in the code cache to its method, the methods inlined there, and their lines. */
#include <inttypes.h>

#include "base/hash.h"
#include "collect/capture/runtimes/jvm.h"

enum {
    MOST_CODE_HEAPS = 8,
    MOST_BLOBS = 1 << 18,
    MOST_HOPS = 256,
    FREE_SEGMENT = 0xff,
    LARGEST_HEADER = 1024,
    LARGEST_TABLE = 1 << 20,
    LONGEST_LINE_TABLE = 16 << 10,
    FIRST_COUNTING_TIER = 2,
    LAST_COUNTING_TIER = 3,
    MOST_USER_CLASSES = 6,
    /* A large method's lines take hundreds of reads, and must not hold up the names of others. */
    LINE_READS_PER_SECOND = 10000,
    MOST_LINE_CREDIT = 8000,
};

struct blob {
    uint64_t identity; /* the code cache reuses addresses */
    uint64_t first_time;
    uint64_t user_classes[MOST_USER_CLASSES];
    bool is_named, has_lines;
    bool counts; /* it is of a tier that gathers a profile for the next */
};

struct java_method {
    uint64_t address;
    uint32_t number; /* in the log; 0 if it cannot be read */
    uint64_t klass;
    size_t lines, lines_size; /* in the JVM's `line_tables` */
    bool is_library;
};

struct scope_entry {
    uint32_t position, number;
};

struct blob_reader {
    struct jvm *jvm;
    uint64_t start, size;
    uint8_t header[LARGEST_HEADER];
    struct blob *blob;
    uint64_t metadata;
    struct buffer pcs, scopes, lines;
    struct table known_scopes;
    uint32_t scope_count;
};

void java_code_init(struct jvm *jvm)
{
    const struct hotspot_layout *at = &jvm->vm.at;
    struct remote *remote = jvm->remote;
    jvm->blobs = TABLE_OF(struct blob, uint64_t);
    jvm->methods = TABLE_OF(struct java_method, uint64_t);
    uint64_t list = remote_word(remote, at->code_heaps);
    uint64_t count = min_u64(remote_number(remote, list + at->array_length, 4), MOST_CODE_HEAPS);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t heap = remote_word(remote, remote_word(remote, list + at->array_items) + 8 * i);
        struct code_heap known = {
            remote_word(remote, heap + at->heap_memory + at->space_low),
            remote_word(remote, heap + at->heap_memory + at->space_high),
            remote_word(remote, heap + at->heap_segments + at->space_low),
            remote_number(remote, heap + at->segment_shift, 4) % 32,
        };
        jvm->census->log->unsent.failed |= !VEC_PUSH(&jvm->code_heaps, known);
    }
}

/* A byte for each segment says how many to go back, on the way to the first of its block. */
static uint64_t blob_around(struct jvm *jvm, uint64_t ip)
{
    VEC_EACH (heap, &jvm->code_heaps) {
        uint64_t segment = (ip - heap->start) >> heap->shift;
        for (unsigned hops = 0; ip >= heap->start && ip < heap->end && hops < MOST_HOPS; hops++) {
            uint8_t back;
            if (!remote_read(jvm->remote, heap->segments + segment, &back, 1) ||
                back == FREE_SEGMENT || back > segment)
                return 0;
            if (!back)
                return heap->start + (segment << heap->shift) + jvm->vm.at.block_size;
            segment -= back;
        }
    }
    return 0;
}

/* 0 for a field that this version lacks. */
static uint64_t header_field(const struct blob_reader *reader, uint64_t offset, size_t size)
{
    if (offset > sizeof reader->header - size)
        return 0;
    const uint8_t *field = reader->header + offset;
    return size == 2 ? load_u16(field) : size == 4 ? load_u32(field) : load_u64(field);
}

/* It follows the bytecodes. */
static void read_line_table(struct jvm *jvm, uint64_t body, struct java_method *method)
{
    const struct hotspot_layout *at = &jvm->vm.at;
    struct remote *remote = jvm->remote;
    if (!(remote_number(remote, body + at->body_flags, 2) & 1))
        return;
    uint64_t start = body + at->body_size + remote_number(remote, body + at->body_code_size, 2);
    uint64_t end = body + 8 * remote_number(remote, body + at->body_words, 4);
    if (end <= start ||
        !remote_bytes(remote, start, min_u64(end - start, LONGEST_LINE_TABLE), &jvm->bytes))
        return;
    method->lines = jvm->line_tables.size;
    buffer_append(&jvm->line_tables, jvm->bytes.bytes, jvm->bytes.size);
    method->lines_size = jvm->line_tables.size - method->lines;
}

static void read_method(struct jvm *jvm, struct java_method *method)
{
    const struct hotspot *vm = &jvm->vm;
    struct remote *remote = jvm->remote;
    struct buffer *text = &jvm->texts[0], name = {0}, file = {0};
    uint64_t body = remote_word(remote, method->address + vm->at.method_body);
    uint64_t pool = remote_word(remote, body + vm->at.body_pool);
    method->klass = remote_word(remote, pool + vm->at.pool_holder);
    if (!hotspot_symbol(vm, remote, remote_word(remote, method->klass + vm->at.klass_name), text))
        return;
    const char *package_end = strrchr(text->bytes, '/');
    buffer_append(&file, text->bytes, package_end ? (size_t)(package_end + 1 - text->bytes) : 0);
    java_spell_class(text->bytes, &name);
    /* What calls a lambda is the JVM's own work, though it is named after the user's class. */
    method->is_library = java_is_library(buffer_text(&name)) || strstr(text->bytes, "$$Lambda");
    uint32_t source = (uint32_t)remote_number(remote, pool + vm->at.pool_source, 2);
    bool has_file = hotspot_constant(vm, remote, pool, source, text);
    buffer_puts(&file, has_file ? text->bytes : "");
    uint32_t index = (uint32_t)remote_number(remote, body + vm->at.body_name, 2);
    if (hotspot_constant(vm, remote, pool, index, text)) {
        buffer_printf(&name, ".%s", text->bytes);
        read_line_table(jvm, body, method);
        method->number = name_log_method(
            jvm->census->log,
            &(struct runtime_method){buffer_text(&name), has_file ? buffer_text(&file) : NULL,
                                     method->is_library});
    }
    buffer_free(&name);
    buffer_free(&file);
}

/* All threads that run a method count in the same place, which is no object of the user's. */
static void count_profile(struct jvm *jvm, uint64_t method)
{
    const struct hotspot_layout *at = &jvm->vm.at;
    if (!is_first_time(&jvm->followed, method))
        return;
    uint64_t kind = name_log_kind(jvm->census->log, FORM_PROFILE, true, "profile", NULL, 0);
    uint64_t counters = remote_word(jvm->remote, method + at->method_counters);
    uint64_t profile = remote_word(jvm->remote, method + at->method_profile);
    uint64_t size = remote_number(jvm->remote, profile + at->profile_size, 4);
    if (counters)
        census_add(jvm->census, (struct found_object){counters, at->counters_size, kind, 0});
    if (size && size <= LARGEST_TABLE)
        census_add(jvm->census, (struct found_object){profile, size, kind, 0});
}

static struct java_method method_at(struct blob_reader *reader, uint64_t address)
{
    bool added;
    struct java_method *method = table_insert(&reader->jvm->methods, &address, &added);
    if (!method)
        return (struct java_method){0};
    if (added)
        read_method(reader->jvm, method);
    if (reader->blob->counts && method->number)
        count_profile(reader->jvm, address);
    uint64_t *classes = reader->blob->user_classes;
    size_t at = 0;
    while (at < MOST_USER_CLASSES && classes[at] && classes[at] != method->klass)
        at++;
    if (at < MOST_USER_CLASSES && method->number && !method->is_library)
        classes[at] = method->klass;
    return *method;
}

static uint32_t signed_step(const struct hotspot *vm, struct cursor *table)
{
    uint32_t number = hotspot_number(vm, table);
    return (number >> 1) ^ -(number & 1);
}

/* The table has steps of index and line, in one byte where they fit. */
static uint32_t line_of(const struct jvm *jvm, const struct java_method *method, uint32_t index)
{
    const struct hotspot *vm = &jvm->vm;
    if (!method->lines_size)
        return 0;
    struct cursor table = cursor_over(jvm->line_tables.bytes + method->lines, method->lines_size);
    uint32_t at = 0, line = 0, best_at = 0, best = 0;
    for (uint8_t step; (step = cursor_u8(&table));) {
        at += step == 0xff ? signed_step(vm, &table) : step >> 3u;
        line += step == 0xff ? signed_step(vm, &table) : step & 7u;
        if (at <= index && at >= best_at) {
            best_at = at;
            best = line;
        }
    }
    return table.failed ? 0 : best;
}

/* Its number within the blob; 0 for none, or for one that cannot be read. */
static uint32_t add_scope(struct blob_reader *reader, uint32_t position, unsigned depth)
{
    struct jvm *jvm = reader->jvm;
    const struct scope_entry *known = table_find(&reader->known_scopes, &position);
    if (known)
        return known->number;
    if (!position || position >= reader->scopes.size || depth == MOST_INLINED_SCOPES)
        return 0;
    struct cursor stream =
        cursor_over(reader->scopes.bytes + position, reader->scopes.size - position);
    uint32_t caller_at = hotspot_number(&jvm->vm, &stream);
    uint64_t slot = hotspot_number(&jvm->vm, &stream);
    /* It is stored plus one, and the method's entry has the index -1. */
    uint32_t index = (uint32_t)max_u64(hotspot_number(&jvm->vm, &stream), 1) - 1;
    uint32_t caller = add_scope(reader, caller_at, depth + 1);
    if (stream.failed || !slot || (caller_at && !caller))
        return 0;
    struct java_method method =
        method_at(reader, remote_word(jvm->remote, reader->metadata + 8 * (slot - 1)));
    struct scope_entry *entry = table_insert(&reader->known_scopes, &position, NULL);
    if (!method.number || !entry)
        return 0;
    buffer_printf(&reader->lines, "scope %x %x %x\n", caller, method.number,
                  line_of(jvm, &method, index));
    return entry->number = ++reader->scope_count;
}

static bool read_table(struct blob_reader *reader, uint64_t start, uint64_t end, struct buffer *out)
{
    return end - start <= LARGEST_TABLE &&
           remote_bytes(reader->jvm->remote, start, end - start, out);
}

/* Up to 22 the tables are in the blob. Then they moved out, and in 25 so did the metadata. */
static bool read_tables(struct blob_reader *reader)
{
    const struct hotspot_layout *at = &reader->jvm->vm.at;
    uint64_t start = reader->start, pcs = header_field(reader, at->pcs_offset, 4);
    if (at->immutable_data == HOTSPOT_LACKS) {
        reader->metadata = start + header_field(reader, at->metadata_offset, 4);
        return read_table(reader, header_field(reader, at->scopes_begin, 8), start + pcs,
                          &reader->scopes) &&
               read_table(reader, start + pcs,
                          start + header_field(reader, at->dependencies_offset, 4), &reader->pcs);
    }
    reader->metadata = at->mutable_data == HOTSPOT_LACKS
                           ? start + header_field(reader, at->data_offset, 4) +
                                 header_field(reader, at->metadata_offset, 2)
                           : header_field(reader, at->mutable_data, 8) +
                                 header_field(reader, at->relocation_size, 4);
    uint64_t data = header_field(reader, at->immutable_data, 8);
    uint64_t scopes = data + header_field(reader, at->scopes_offset, 4);
    return read_table(reader, data + pcs, scopes, &reader->pcs) &&
           read_table(reader, scopes, data + header_field(reader, at->immutable_size, 4),
                      &reader->scopes);
}

/* Each entry gives the end of some instructions, and the position of their scope. */
static void read_lines(struct blob_reader *reader)
{
    const struct hotspot_layout *at = &reader->jvm->vm.at;
    uint64_t code = at->code_begin != HOTSPOT_LACKS
                        ? header_field(reader, at->code_begin, 8) - reader->start
                        : header_field(reader, at->code_offset, 4);
    if (code > reader->size || at->pc_size < 8 || !read_tables(reader))
        return;
    struct cursor pcs = cursor_over(reader->pcs.bytes, reader->pcs.size);
    uint64_t last_end = 0;
    for (const uint8_t *entry; (entry = cursor_take(&pcs, at->pc_size));) {
        uint64_t end = code + load_u32(entry);
        uint32_t position = load_u32(entry + 4);
        if (!position || end <= last_end || end > reader->size)
            continue;
        uint32_t scope = add_scope(reader, position, 0);
        buffer_printf(&reader->lines, "upto %" PRIx64 " %x\n", end, scope);
        last_end = end;
    }
}

static void name_blob(struct blob_reader *reader)
{
    struct jvm *jvm = reader->jvm;
    struct name_log *log = jvm->census->log;
    char name[64];
    /* When credit is short, it goes to code that is sampled again. */
    bool wants_lines = jvm->for_lines.credit > (reader->blob->is_named ? 0 : MOST_LINE_CREDIT / 2);
    if (reader->blob->has_lines || (reader->blob->is_named && !wants_lines) ||
        !*remote_string(jvm->remote, header_field(reader, jvm->vm.at.blob_name, 8), name,
                        sizeof name))
        return;
    bool is_compiled = strcmp(name, "nmethod") == 0;
    /* It is one byte or four, with the low one first. */
    uint8_t tier = (uint8_t)header_field(reader, jvm->vm.at.tier, 2);
    reader->blob->counts = is_compiled && tier >= FIRST_COUNTING_TIER && tier <= LAST_COUNTING_TIER;
    uint32_t method =
        is_compiled || strcmp(name, "native nmethod") == 0
            ? method_at(reader, header_field(reader, jvm->vm.at.compiled_method, 8)).number
            : name_log_method(log, &(struct runtime_method){name, NULL, true});
    if (!method)
        return;
    reader->blob->is_named = true;
    reader->blob->has_lines = wants_lines;
    reader->known_scopes = TABLE_OF(struct scope_entry, uint32_t);
    int64_t credit = jvm->remote->credit;
    if (is_compiled && wants_lines)
        read_lines(reader);
    jvm->for_lines.credit -= credit - jvm->remote->credit;
    jvm->remote->credit = credit;
    buffer_printf(&log->unsent, "code %x %" PRIx64 " %" PRIx64 " %" PRIx64 " %x\n%s",
                  jvm->remote->pid, reader->blob->first_time, reader->start, reader->size, method,
                  buffer_text(&reader->lines));
    log->unsent.failed |= reader->lines.failed;
    table_free(&reader->known_scopes);
    buffer_free(&reader->pcs);
    buffer_free(&reader->scopes);
    buffer_free(&reader->lines);
}

/* Returns the end of the blob, or 0. */
static uint64_t see_blob(struct jvm *jvm, uint64_t ip, uint64_t time)
{
    const struct hotspot_layout *at = &jvm->vm.at;
    struct blob_reader reader = {.jvm = jvm, .start = blob_around(jvm, ip)};
    if (!remote_read(jvm->remote, reader.start, reader.header,
                     min_u64(at->compiled_size, sizeof reader.header)))
        return 0;
    reader.size = header_field(&reader, at->blob_size, 4);
    uint64_t facts[] = {reader.start, reader.size, header_field(&reader, at->blob_name, 8),
                        header_field(&reader, at->compile_id, 4)};
    uint64_t identity = hash_bytes(facts, sizeof facts);
    if (jvm->blobs.count >= MOST_BLOBS)
        table_free(&jvm->blobs);
    if (ip - reader.start >= reader.size ||
        !(reader.blob = table_insert(&jvm->blobs, &identity, NULL)))
        return 0;
    if (!reader.blob->first_time)
        reader.blob->first_time = time;
    name_blob(&reader);
    if (reader.blob->counts && reader.blob->is_named)
        count_profile(jvm, header_field(&reader, at->compiled_method, 8));
    for (size_t i = 0; i < MOST_USER_CLASSES && reader.blob->user_classes[i]; i++)
        java_follow_statics(jvm, reader.blob->user_classes[i]);
    return reader.start + reader.size;
}

void java_name_code(struct jvm *jvm, const uint64_t *ips, size_t count, uint64_t time)
{
    allowance_pay(&jvm->for_lines, time, LINE_READS_PER_SECOND, MOST_LINE_CREDIT);
    /* Where credit is short, it must not always be the same addresses that go without. */
    size_t first = count ? hash_u64(time) % count : 0;
    uint64_t from = 0, end = 0;
    for (size_t i = 0; i < count && jvm->remote->credit > 0; i++) {
        uint64_t ip = ips[(first + i) % count];
        if (ip < from || ip >= end) {
            from = ip;
            end = max_u64(see_blob(jvm, ip, time), ip + 1);
        }
    }
}
