#include "symbols/binary/file_identities.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/search.h"
#include "symbols/jit/jit_files.h"
#include "symbols/own_text.h"

struct identity_loader {
    file_identities *identities;
    struct interned *paths;
};

void file_identity_encode(struct buffer *out, const struct file_identity *identity)
{
    const struct file_key *key = &identity->key;
    if (strpbrk(key->path, "\r\n"))
        return;
    if (identity->since)
        buffer_printf(out, "@%" PRIx64 " ", identity->since);
    buffer_printf(out, "%x %x %" PRIx64 " %" PRIx64 " %" PRIx64 " :%s %s\n", key->major, key->minor,
                  key->inode, key->generation, identity->content_hash,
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
    bool is_later = *line == '@';
    line += is_later;
    if ((is_later && !take_hex_field(&line, &parsed.since)) || !take_hex_field(&line, &major) ||
        !take_hex_field(&line, &minor) || !take_hex_field(&line, &parsed.key.inode) ||
        !take_hex_field(&line, &parsed.key.generation) ||
        !take_hex_field(&line, &parsed.content_hash) || !take_build_id(&line, &parsed.id))
        return true;
    parsed.key.major = (uint32_t)major;
    parsed.key.minor = (uint32_t)minor;
    parsed.key.path = intern_string(loader->paths, line);
    return parsed.key.path && VEC_PUSH(loader->identities, parsed);
}

static int by_key_then_time(const void *left, const void *right)
{
    const struct file_identity *a = left, *b = right;
    int order = memcmp(&a->key, &b->key, sizeof a->key);
    return order ? order : compare_u64(a->since, b->since);
}

bool file_identities_load(file_identities *identities, struct interned *paths,
                          const struct perf_file *file, struct warnings *warnings,
                          struct error *error)
{
    struct identity_loader loader = {identities, paths};
    bool ok = own_text_read(file, PART_FILE_IDENTITIES, FILE_IDENTITIES_VERSION, add_line, &loader,
                            warnings, error);
    VEC_SORT(identities, by_key_then_time);
    return ok;
}

const struct file_identity *file_identities_find(const file_identities *identities,
                                                 const struct file_key *key, uint64_t time)
{
    struct file_identity wanted = {.key = *key, .since = time};
    size_t low = 0;
    SEARCH_PAST(low, identities->count, by_key_then_time(&identities->items[low], &wanted) <= 0);
    const struct file_identity *found = low ? &identities->items[low - 1] : NULL;
    return found && memcmp(&found->key, key, sizeof *key) == 0 ? found : NULL;
}
