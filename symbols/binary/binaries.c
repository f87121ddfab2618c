#include "symbols/binary/binaries.h"

#include <stdlib.h>

#include "base/text.h"
#include "symbols/binary/shelf.h"
#include "symbols/spaces/backing.h"

#define KERNEL_NAME "[kernel.kallsyms]"

enum {
    MOST_HASH_BYTES = 64 << 20,
    MOST_MISSING_NAMED = 8,
};

struct path_facts {
    const char *path; /* interned */
    struct build_id id;
    uint64_t content_hash;
    bool ambiguous;
};

struct binary_key {
    const char *path; /* interned */
    uint64_t inode, content_hash;
    char id[48];
};

struct binary_slot {
    struct binary_key key;
    struct binary *binary;
};

static const char *intern_path(struct binaries *binaries, const char *path)
{
    return intern_bytes(&binaries->paths, path, path_length_undeleted(path));
}

static struct path_facts *facts_of(struct binaries *binaries, const char *recorded_path)
{
    const char *path = intern_path(binaries, recorded_path);
    return path ? table_insert(&binaries->facts, &path, NULL) : NULL;
}

static bool is_module(const char *path)
{
    return strstr(text_base_name(path), ".ko") ||
           (path[0] == '[' && !text_starts_with(path, "[kernel."));
}

static bool read_build_ids(struct binaries *binaries, const struct perf_file *file)
{
    VEC_EACH (entry, &file->features.build_ids) {
        if (!entry->id.size)
            continue;
        /* perf lists the kernel under the path of its vmlinux, when it found one. */
        bool vmlinux = entry->kernel && (text_starts_with(entry->path, KERNEL_NAME) ||
                                         text_starts_with(text_base_name(entry->path), "vmlinu"));
        struct path_facts *facts = facts_of(binaries, vmlinux ? KERNEL_NAME : entry->path);
        if (!facts)
            return false;
        if (facts->id.size && !build_id_equal(&facts->id, &entry->id))
            facts->ambiguous = true;
        else
            facts->id = entry->id;
    }
    return true;
}

static bool parse_content_hashes(struct binaries *binaries, const struct buffer *text)
{
    for (size_t at = 0; at < text->size; at += strlen(text->bytes + at) + 1) {
        char *end;
        uint64_t hash = strtoull(text->bytes + at, &end, 16);
        if (*end != ' ')
            continue;
        struct path_facts *facts = facts_of(binaries, end + 1);
        if (!facts)
            return false;
        facts->ambiguous |= facts->content_hash && facts->content_hash != hash;
        facts->content_hash = hash;
    }
    return true;
}

static bool read_content_hashes(struct binaries *binaries, const struct perf_file *file,
                                struct warnings *warnings)
{
    bool ok = true;
    for (const struct own_part *part = NULL;
         ok && (part = perf_file_part(file, PART_CONTENT_HASHES, part));) {
        struct buffer text = {0};
        struct error ignored;
        bool readable = part->version == CONTENT_HASHES_VERSION && part->size <= MOST_HASH_BYTES &&
                        buffer_extend(&text, (size_t)part->size) &&
                        perf_file_read_part(file, part, 0, text.bytes, text.size, &ignored);
        if (readable)
            ok = parse_content_hashes(binaries, &text);
        else if (part->size)
            warnings_add(warnings,
                         "%s: its content hashes cannot be read, so a binary without a build-id "
                         "is used even if it has been rebuilt since.",
                         file->path);
        buffer_free(&text);
    }
    return ok;
}

bool binaries_init(struct binaries *binaries, const struct perf_file *file,
                   const struct symbol_paths *paths, struct warnings *warnings, struct error *error)
{
    binaries->facts = TABLE_OF(struct path_facts, const char *);
    binaries->by_identity = TABLE_OF(struct binary_slot, struct binary_key);
    binaries->locator = locator_create(file, paths);
    binaries->shelf = paths ? paths->shelf : NULL;
    if (binaries->shelf && !shelf_take_in(binaries->shelf, file, paths, error))
        return false;
    if (!file_identities_load(&binaries->files, &binaries->paths, file, warnings, error))
        return false;
    return (binaries->locator && read_build_ids(binaries, file) &&
            read_content_hashes(binaries, file, warnings)) ||
           FAIL_MEMORY(error);
}

void binaries_free(struct binaries *binaries)
{
    VEC_EACH (binary, &binaries->all)
        if (!binaries->shelf)
            binary_destroy(*binary);
    VEC_FREE(&binaries->all);
    table_free(&binaries->by_identity);
    VEC_FREE(&binaries->files);
    table_free(&binaries->facts);
    interned_free(&binaries->paths);
    locator_destroy(binaries->locator);
}

struct binary *binaries_get(struct binaries *binaries, struct binary_identity identity)
{
    identity.path = intern_string(&binaries->paths, identity.path);
    struct binary_key key = {
        .path = identity.path, .inode = identity.inode, .content_hash = identity.content_hash};
    struct build_id_text id = build_id_text(&identity.id);
    memcpy(key.id, id.hex, strlen(id.hex));
    struct binary_slot *slot = key.path ? table_insert(&binaries->by_identity, &key, NULL) : NULL;
    if (!slot || !VEC_RESERVE(&binaries->all, binaries->all.count + 1))
        return NULL;
    if (!slot->binary) {
        slot->binary = binaries->shelf ? binaries_get(&binaries->shelf->binaries, identity)
                                       : binary_create(&identity, binaries->locator);
        if (slot->binary)
            binaries->all.items[binaries->all.count++] = slot->binary;
    }
    return slot->binary;
}

bool binaries_attach(struct binaries *binaries, const struct mmap_record *record, uint64_t time,
                     struct mapping *mapping)
{
    bool kernel = mapping->kind == MAPPING_KERNEL;
    bool vmlinux = kernel && !is_module(record->path);
    if (!kernel && mapping->kind != MAPPING_VDSO &&
        (mapping->kind != MAPPING_FILE || (mapping->shared && !mapping->executable)))
        return true;
    const char *recorded_path = vmlinux ? KERNEL_NAME : record->path;
    struct path_facts *facts = facts_of(binaries, recorded_path);
    if (!facts)
        return false;
    struct binary_identity identity = {.path = facts->path, .kind = mapping->kind};
    const struct file_identity *known =
        file_identities_find(&binaries->files,
                             &(struct file_key){facts->path, record->major, record->minor,
                                                record->inode, record->generation},
                             time);
    if (record->build_id.size) {
        identity.id = build_id_from(record->build_id.bytes, record->build_id.size);
    } else if (known) {
        identity.id = known->id;
        identity.content_hash = known->content_hash;
    } else if (facts->ambiguous) {
        identity.inode = record->inode ? record->inode : UINT64_MAX;
    } else {
        identity.id = facts->id;
        identity.content_hash = facts->content_hash;
    }
    mapping->binary = binaries_get(binaries, identity);
    if (mapping->binary)
        mapping->binary->is_program |= mapping->executable || identity.id.size;
    return mapping->binary;
}

static void warn_of(const struct binary *binary, struct warnings *warnings)
{
    const struct binary_identity *identity = &binary->identity;
    struct build_id_text id = build_id_text(&identity->id);
    const char *advice = "Give --symfs a folder that holds the recorded build.";
    if (binary->file)
        warnings_add(warnings, "%s: only its debug file was found, so its code cannot be read. %s",
                     identity->path, advice);
    else if (identity->content_hash == CONTENT_UNKNOWN)
        warnings_add(
            warnings,
            "%s was gone or overwritten before the recorder could read it, so nothing in it "
            "has a name. Give --symfs a folder that has that build under this path.",
            identity->path);
    else if (identity->inode)
        warnings_add(warnings,
                     "%s: several builds were recorded under this path and cannot be told apart. "
                     "Record with perf's --buildid-mmap.",
                     identity->path);
    else if (binary->impostor && identity->id.size)
        warnings_add(warnings, "%s was not used: its build-id differs from the recorded %s. %s",
                     binary->impostor, id.whole, advice);
    else if (binary->impostor && !identity->content_hash &&
             locator_is_too_new(binary->locator, binary->impostor))
        warnings_add(warnings,
                     "%s was not used: it is newer than the recording, which has no build-id to "
                     "check it by. If it is the same build, `touch` the recording.",
                     binary->impostor);
    else if (binary->impostor)
        warnings_add(warnings, "%s was not used: it differs from the file that was recorded. %s",
                     binary->impostor, advice);
    else
        warnings_add(warnings, "%s was not found%s%s%s, so nothing in it has a name. %s",
                     identity->path, id.hex[0] ? " (build-id " : "", id.whole, id.hex[0] ? ")" : "",
                     advice);
}

void binaries_warn_of_missing(struct binaries *binaries, struct warnings *warnings)
{
    size_t missing = 0;
    VEC_EACH (entry, &binaries->all) {
        struct binary *binary = *entry;
        if (!atomic_load(&binary->needed) || !binary->is_program ||
            binary->identity.kind == MAPPING_KERNEL)
            continue;
        const struct elf_file *file = binary_file(binary);
        if (!(file && file->has_code) && missing++ < MOST_MISSING_NAMED)
            warn_of(binary, warnings);
        else if (binary->left_out && missing++ < MOST_MISSING_NAMED)
            warnings_add(warnings,
                         "%s: part of its debug information is in %s, which was not found or is "
                         "of another build. Give --symfs a folder that holds it.",
                         binary->identity.path, binary->left_out);
    }
    if (missing > MOST_MISSING_NAMED)
        warnings_add(warnings, "Binaries missing or changed besides those: %zu.",
                     missing - MOST_MISSING_NAMED);
}
