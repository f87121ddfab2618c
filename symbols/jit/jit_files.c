#include "symbols/jit/jit_files.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/table.h"
#include "base/text.h"

enum {
    LONGEST_ENTRY = 4096,
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_RECORD_HEADER_SIZE = 16,
    JITDUMP_CPU_TIMESTAMPS = 1,
    JITDUMP_LOAD = 0,
    JITDUMP_MOVE = 1,
};

bool take_hex_field(const char **text, uint64_t *value)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    char *end;
    *value = strtoull(*text, &end, 16);
    size_t blanks = strspn(end, " \t");
    *text = end + blanks;
    return blanks || !*end;
}

static void parse_map_line(char *line, uint32_t pid, jit_name_fn *take, void *context)
{
    struct jit_name name = {.pid = pid, .name = text_next_line(&line)};
    if (name.name && take_hex_field(&name.name, &name.start) &&
        take_hex_field(&name.name, &name.size) && *name.name && name.size)
        take(context, &name);
}

void perf_map_read(int fd, uint32_t pid, jit_name_fn *take, void *context)
{
    char block[16384], line[LONGEST_ENTRY];
    size_t length = 0;
    ssize_t got;
    for (off_t offset = 0; (got = pread(fd, block, sizeof block, offset)) > 0; offset += got) {
        for (ssize_t i = 0; i < got; i++) {
            if (block[i] == '\n' || block[i] == '\r') {
                line[length] = '\0';
                parse_map_line(line, pid, take, context);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = block[i];
            }
        }
    }
    /* Even of a line that is still being written, the range is whole once the name has begun. */
    line[length] = '\0';
    parse_map_line(line, pid, take, context);
}

struct jitdump {
    int fd;
    bool swap, has_times;
    struct table loads; /* a move names its code only by the index of the load */
};

struct load_place {
    uint64_t code_index, offset;
};

struct jitdump_record {
    uint32_t type, size;
    uint64_t code_index;
    struct jit_name name;
    uint8_t bytes[LONGEST_ENTRY];
};

static bool read_record(const struct jitdump *dump, uint64_t offset, struct jitdump_record *record)
{
    ssize_t got = pread(dump->fd, record->bytes, sizeof record->bytes - 1, (off_t)offset);
    if (got < JITDUMP_RECORD_HEADER_SIZE)
        return false;
    struct cursor in = cursor_over(record->bytes, (size_t)got);
    in.swap = dump->swap;
    record->type = cursor_u32(&in);
    record->size = cursor_u32(&in);
    uint64_t time = cursor_u64(&in);
    size_t kept = min_u64(record->size, sizeof record->bytes - 1);
    if (kept < JITDUMP_RECORD_HEADER_SIZE || kept > (size_t)got)
        return false;
    in.end = record->bytes + kept;
    record->bytes[kept] = '\0';
    if (record->type != JITDUMP_LOAD && record->type != JITDUMP_MOVE)
        return true;
    /* pid, tid and vma; in a move, the old address too. */
    cursor_take(&in, record->type == JITDUMP_MOVE ? 24 : 16);
    record->name = (struct jit_name){.time = dump->has_times ? time : 0};
    record->name.start = cursor_u64(&in);
    record->name.size = cursor_u64(&in);
    record->code_index = cursor_u64(&in);
    record->name.name = (const char *)in.at;
    return !in.failed;
}

/* The offset of the first record, or 0. */
static uint64_t read_header(struct jitdump *dump)
{
    uint8_t bytes[JITDUMP_HEADER_SIZE];
    if (pread(dump->fd, bytes, sizeof bytes, 0) != sizeof bytes)
        return 0;
    struct cursor in = cursor_over(bytes, sizeof bytes);
    in.swap = dump->swap = load_u32(bytes) != JITDUMP_MAGIC;
    if (cursor_u32(&in) != JITDUMP_MAGIC)
        return 0;
    cursor_u32(&in); /* version */
    uint32_t size = cursor_u32(&in);
    cursor_take(&in, 20); /* machine, padding, pid and time */
    dump->has_times = !(cursor_u64(&in) & JITDUMP_CPU_TIMESTAMPS);
    return size >= JITDUMP_HEADER_SIZE ? size : 0;
}

void jitdump_read(int fd, uint32_t pid, jit_name_fn *take, void *context)
{
    struct jitdump dump = {.fd = fd, .loads = TABLE_OF(struct load_place, uint64_t)};
    struct jitdump_record record, load;
    for (uint64_t at = read_header(&dump); at && read_record(&dump, at, &record);
         at += record.size) {
        if (record.type == JITDUMP_LOAD) {
            struct load_place *place = table_insert(&dump.loads, &record.code_index, NULL);
            if (place)
                place->offset = at;
        } else if (record.type == JITDUMP_MOVE) {
            const struct load_place *place = table_find(&dump.loads, &record.code_index);
            if (!place || !read_record(&dump, place->offset, &load) || load.type != JITDUMP_LOAD)
                continue;
            record.name.name = load.name.name;
        } else {
            continue;
        }
        record.name.pid = pid;
        if (*record.name.name && record.name.size)
            take(context, &record.name);
    }
    table_free(&dump.loads);
}
