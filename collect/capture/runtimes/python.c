/* The objects of free-threaded CPython. Their header is part of its ABI since 3.13. */
#include <stdlib.h>

#include "base/text.h"
#include "collect/capture/runtimes/reader.h"

enum {
    OBJECT_ALIGNMENT = 16,
    LONGEST_TYPE_NAME = 128,
    MOST_METATYPES = 3,
    LARGEST_BASIC_SIZE = 1 << 20,
    LOWEST_OBJECT = 1 << 16,
};

struct object_header {
    uint64_t owner;
    uint16_t flags;
    uint8_t mutex, gc_bits;
    uint32_t local_count;
    uint64_t shared_count; /* shifted left by two */
    uint64_t type;
};

struct type_header {
    struct object_header header;
    uint64_t items, name, basic_size;
};

/* What an address was in this period; a kind of 0 for no type. */
struct python_type {
    uint64_t address;
    uint64_t kind, size;
};

static bool is_python(const char *file_name)
{
    return text_starts_with(file_name, "python") || text_starts_with(file_name, "libpython");
}

static uint64_t type_of_types(const struct runtime_process *process)
{
    return process->exports[0];
}

static enum runtime_start start(struct runtime_process *process)
{
    struct type_header type;
    char name[LONGEST_TYPE_NAME];
    /* Until it is relocated, the type of types does not point to itself. */
    if (!remote_read(&process->remote, type_of_types(process), &type, sizeof type) ||
        type.header.type != type_of_types(process))
        return RUNTIME_NOT_YET;
    if (strcmp(remote_string(&process->remote, type.name, name, sizeof name), "type") != 0)
        return RUNTIME_NOT_YET;
    struct table *types = process->state = malloc(sizeof *types);
    if (types)
        *types = TABLE_OF(struct python_type, uint64_t);
    return types ? RUNTIME_STARTED : RUNTIME_NOT_YET;
}

static void end(struct runtime_process *process)
{
    if (process->state)
        table_free(process->state);
    free(process->state);
}

/* The interpreter keeps flags in the low bits of its pointers. */
static bool follow(const struct runtime_process *process, uint64_t word, struct clue *clue)
{
    (void)process;
    clue->address = word & ~(uint64_t)(OBJECT_ALIGNMENT - 1);
    return word >= LOWEST_OBJECT && word < BIT(48);
}

static bool may_be_header(const struct object_header *header)
{
    return header->mutex < 4 && header->shared_count + BIT(36) < BIT(37) &&
           header->type >= LOWEST_OBJECT && header->type % 8 == 0;
}

static void read_type(struct runtime_process *process, struct python_type *known)
{
    struct remote *remote = &process->remote;
    struct type_header type;
    char name[LONGEST_TYPE_NAME];
    if (!remote_read(remote, known->address, &type, sizeof type) ||
        type.basic_size < sizeof type.header || type.basic_size > LARGEST_BASIC_SIZE)
        return;
    /* Any object's type leads to the type of types, but only a type's type is as large as that. */
    struct type_header meta = type;
    for (unsigned depth = 0; meta.header.type != type_of_types(process); depth++)
        if (depth == MOST_METATYPES || !remote_read(remote, meta.header.type, &meta, sizeof meta) ||
            meta.basic_size < remote_word(remote, type_of_types(process) +
                                                      offsetof(struct type_header, basic_size)))
            return;
    if (!*remote_string(remote, type.name, name, sizeof name))
        return;
    known->kind = name_log_kind(process->census.log, FORM_PYTHON, false, name, NULL, 0);
    known->size = type.basic_size;
}

static bool find_object(struct runtime_process *process, uint64_t address)
{
    struct object_header header;
    bool added;
    if (!remote_read(&process->remote, address, &header, sizeof header) || !may_be_header(&header))
        return false;
    struct python_type *type = table_insert(process->state, &header.type, &added);
    if (type && added)
        read_type(process, type);
    if (type && type->kind)
        census_add(&process->census, (struct found_object){address, type->size, type->kind, 0});
    return type && type->kind;
}

static void look(struct runtime_process *process, struct round *round)
{
    if (census_begin_round(&process->census, round, false))
        table_free(process->state);
    /* An atomic instruction may have only the address of the shared count. */
    VEC_EACH (clue, &round->clues)
        if (process->remote.credit > 0 && !find_object(process, clue->address) &&
            clue->source != CLUE_START)
            find_object(process, clue->address - offsetof(struct object_header, shared_count));
    census_end_round(&process->census, false);
}

const struct runtime_reader python_reader = {
    .is_its_file = is_python,
    /* Only a build without the global lock has the second. */
    .symbols = (const char *const[]){"PyType_Type", "_Py_DecRefShared", NULL},
    .name = "Python",
    .start = start,
    .follow = follow,
    .look = look,
    .end = end,
};
