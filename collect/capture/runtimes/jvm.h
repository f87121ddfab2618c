/* One JVM, for the files that read its classes, objects and code. */
#pragma once

#include "base/arena.h"
#include "collect/capture/runtimes/hotspot.h"

/* A field of the user's that holds an array or an atomic, which then goes by its name. */
struct java_link {
    uint32_t offset, field;
    uint64_t type, rank;
    bool is_atomic_array;
};

struct java_layout {
    uint32_t kind;
    SPAN(struct java_link) links;
};

struct java_class {
    uint64_t klass, name_symbol;
    int32_t layout_helper;
    uint64_t type;         /* a hash of its name */
    uint64_t size;         /* of an instance, or of an array without elements */
    uint32_t element_size; /* 0 unless it is an array */
    bool is_mirror;        /* java.lang.Class, whose instances hold the static fields */
    struct java_layout instance, statics; /* a kind of 0 until java_layout_of has read it */
    struct java_link array;               /* the one field of an atomic array */
};

struct code_heap {
    uint64_t start, end, segments;
    unsigned shift;
};

struct jvm {
    struct hotspot vm;
    struct remote *remote;
    struct object_census *census;
    struct arena arena;
    struct buffer texts[2], bytes; /* scratch */
    struct table classes;
    VEC(struct code_heap) code_heaps;
    struct table blobs;
    uint64_t collections;
    struct allowance for_lines;

    /* Forgotten with each period, since classes are unloaded and objects move. */
    struct table checked_classes, methods, searched, followed;
    VEC(struct found_object) large_objects;
    struct buffer line_tables; /* of those methods */
};

static inline uint32_t java_header_size(const struct hotspot *vm)
{
    return vm->has_compact_headers ? 8 : vm->klasses.is_used ? 12 : 16;
}

/* Adds the address to a table of addresses. */
static inline bool is_first_time(struct table *seen, uint64_t address)
{
    bool added;
    return table_insert(seen, &address, &added) && added;
}

/* java_classes.c */
void java_classes_init(struct jvm *jvm);
/* NULL unless the address is that of a class. */
struct java_class *java_class_at(struct jvm *jvm, uint64_t klass);
/* NULL if it cannot be read. */
const struct java_layout *java_layout_of(struct jvm *jvm, struct java_class *class, bool statics);
/* Replaces `out` by a name such as "app/Main$Slot" or "[J" as the source spells it. */
void java_spell_class(const char *name, struct buffer *out);
/* Of a name as the source spells it. */
bool java_is_library(const char *class_name);

/* java_objects.c */
void java_objects_init(struct jvm *jvm);
void java_find_object(struct jvm *jvm, struct clue clue);
/* Finds the holders among the static fields of a class. */
void java_follow_statics(struct jvm *jvm, uint64_t klass);

/* java_code.c */
void java_code_init(struct jvm *jvm);
/* Names the code at these addresses, which ascend, as from `time`. */
void java_name_code(struct jvm *jvm, const uint64_t *ips, size_t count, uint64_t time);
