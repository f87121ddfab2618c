#include "symbols/binary/file_identities.h"

#include <inttypes.h>
#include <stdlib.h>

#include "symbols/jit/jit_files.h"
#include "symbols/own_text.h"

struct identity_loader {
    struct table *identities;
    struct interned *paths;
};

void file_identity_encode(struct buffer *out, const struct file_identity *identity)
{
    const struct file_key *key = &identity->key;
    if (!strpbrk(key->path, "\r\n"))
        buffer_printf(out, "%x %x %" PRIx64 " %" PRIx64 " %" PRIx64 " :%s %s\n", key->major,
                      key->minor, key->inode, key->generation, identity->content_hash,
                      build_id_text(&identity->id).whole, key->path);
}

static bool take_build_id(const char **text, struct build_id *id)
{
    if (**text != ':')
        return false;
    const char *hex = *text + 1;
    size_t digits = strspn(hex, "0123456789abcdef");
    uint8_t bytes[sizeof id->bytes + sizeof id->rest];
    if (digits > 2 * sizeof bytes || hex[digits] != ' ')
        return false;
    for (size_t i = 0; i < digits / 2; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    *id = build_id_from(bytes, digits / 2);
    *text = hex + digits + 1;
    return true;
}

static bool add_line(void *context, const char *line)
{
    const struct identity_loader *loader = context;
    struct file_identity parsed = {0};
    uint64_t major, minor;
    if (!take_hex_field(&line, &major) || !take_hex_field(&line, &minor) ||
        !take_hex_field(&line, &parsed.key.inode) ||
        !take_hex_field(&line, &parsed.key.generation) ||
        !take_hex_field(&line, &parsed.content_hash) || !take_build_id(&line, &parsed.id))
        return true;
    parsed.key.major = (uint32_t)major;
    parsed.key.minor = (uint32_t)minor;
    parsed.key.path = intern_string(loader->paths, line);
    struct file_identity *entry =
        parsed.key.path ? table_insert(loader->identities, &parsed.key, NULL) : NULL;
    if (entry)
        *entry = parsed;
    return entry != NULL;
}

bool file_identities_load(struct table *identities, struct interned *paths,
                          const struct perf_file *file, struct warnings *warnings,
                          struct error *error)
{
    *identities = TABLE_OF(struct file_identity, struct file_key);
    struct identity_loader loader = {identities, paths};
    return own_text_read(file, PART_FILE_IDENTITIES, FILE_IDENTITIES_VERSION, add_line, &loader,
                         warnings, error);
}
