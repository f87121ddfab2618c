/* Where HotSpot keeps things, by the tables that it exports for its own debugger. */
#pragma once

#include "base/cursor.h"
#include "collect/capture/runtimes/reader.h"

#define HOTSPOT_LACKS UINT64_MAX

/* A field's offset, a static field's address, a type's size or a constant; or HOTSPOT_LACKS. */
struct hotspot_layout {
    uint64_t version, flags, flag_count, flag_size, flag_name, flag_address;

    uint64_t heap, heap_region, collections, is_collecting;
    uint64_t oop_base, oop_shift, klass_base, klass_shift, klass_in_mark;
    uint64_t barriers, barrier_rtti, barrier_tag, plain_cards_tag, g1_cards_tag;
    uint64_t card_table, cards, cards_size;

    uint64_t mirror_klass, mirror_size;
    uint64_t klass_name, klass_super, klass_layout, klass_mirror, klass_pool;
    uint64_t field_array, field_count, field_stream;
    uint64_t pool_size, pool_holder, pool_source, symbol_length, symbol_body;

    uint64_t method_body, body_size, body_words, body_pool, body_flags, body_code_size, body_name;
    uint64_t method_profile, profile_size, method_counters, counters_size;

    uint64_t code_heaps, array_length, array_items;
    uint64_t heap_memory, heap_segments, segment_shift, space_low, space_high, block_size;
    uint64_t blob_name, blob_size, code_begin, code_offset, data_offset;
    uint64_t relocation_size, mutable_data, immutable_data, immutable_size;
    uint64_t compiled_size, compiled_method, compile_id, tier, metadata_offset;
    uint64_t pcs_offset, dependencies_offset, scopes_begin, scopes_offset, pc_size;
};

struct compression {
    bool is_used;
    uint64_t base;
    unsigned shift;
};

struct hotspot {
    struct hotspot_layout at;
    unsigned version;
    uint64_t heap, heap_start, heap_size;
    struct compression oops, klasses;
    bool has_compact_headers;
    uint32_t mirror_klass, mirror_size; /* offsets in a java.lang.Class */
    uint64_t cards, cards_size;         /* 0 under a collector that has none */
    bool tests_cards;
};

/* The symbols that hotspot_open wants in `exports`. */
extern const char *const hotspot_symbols[];

/* To be tried again, with the same `vm`, until the JVM has set itself up. */
enum runtime_start hotspot_open(struct hotspot *vm, struct remote *remote, const uint64_t *exports);

/* Replaces `out` by a Symbol's text. */
bool hotspot_symbol(const struct hotspot *vm, struct remote *remote, uint64_t symbol,
                    struct buffer *out);
/* The same for an entry of a constant pool. */
bool hotspot_constant(const struct hotspot *vm, struct remote *remote, uint64_t pool,
                      uint32_t index, struct buffer *out);
/* A number of one to five bytes, as its compressed streams have them. */
uint32_t hotspot_number(const struct hotspot *vm, struct cursor *stream);

static inline uint64_t decompress(const struct compression *compression, uint64_t narrow)
{
    return narrow ? compression->base + (narrow << compression->shift) : 0;
}
