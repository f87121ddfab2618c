#include "collect/capture/runtimes/hotspot.h"

#include <string.h>

enum {
    /* The tables do not describe the compressed streams, so a later version may differ unseen. */
    OLDEST_VERSION = 17,
    NEWEST_VERSION = 25,
    FIRST_WITHOUT_ZERO_BYTES = 20,
    MOST_ROWS = 1 << 14,
    LARGEST_ROW = 128,
    LONGEST_WORD = 64,
};

/* Each table is followed by the size of a row, and by where a row has what. */
enum export {
    FIELDS,
    FIELD_STRIDE,
    FIELD_TYPE,
    FIELD_NAME,
    FIELD_IS_STATIC,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    INTS,
    INT_STRIDE,
    INT_NAME,
    INT_VALUE,
    LONGS,
    LONG_STRIDE,
    LONG_NAME,
    LONG_VALUE,
    EXPORTS,
};

const char *const hotspot_symbols[] = {
    [FIELDS] = "gHotSpotVMStructs",
    [FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
    [INTS] = "gHotSpotVMIntConstants",
    [INT_STRIDE] = "gHotSpotVMIntConstantEntryArrayStride",
    [INT_NAME] = "gHotSpotVMIntConstantEntryNameOffset",
    [INT_VALUE] = "gHotSpotVMIntConstantEntryValueOffset",
    [LONGS] = "gHotSpotVMLongConstants",
    [LONG_STRIDE] = "gHotSpotVMLongConstantEntryArrayStride",
    [LONG_NAME] = "gHotSpotVMLongConstantEntryNameOffset",
    [LONG_VALUE] = "gHotSpotVMLongConstantEntryValueOffset",
    [EXPORTS] = NULL,
};

struct wanted {
    size_t slot;
    bool is_needed;   /* by this name or by another of the same slot */
    const char *name; /* of a type or a constant */
    const char *field;
};

#define NEED(slot, ...)                                                                            \
    {                                                                                              \
        offsetof(struct hotspot_layout, slot), true, __VA_ARGS__                                   \
    }
#define WANT(slot, ...)                                                                            \
    {                                                                                              \
        offsetof(struct hotspot_layout, slot), false, __VA_ARGS__                                  \
    }

static const struct wanted all_wanted[] = {
    NEED(version, "Abstract_VM_Version", "_vm_major_version"),
    NEED(flags, "JVMFlag", "flags"),
    NEED(flag_count, "JVMFlag", "numFlags"),
    NEED(flag_size, "JVMFlag", NULL),
    NEED(flag_name, "JVMFlag", "_name"),
    NEED(flag_address, "JVMFlag", "_addr"),
    NEED(heap, "Universe", "_collectedHeap"),
    NEED(heap_region, "CollectedHeap", "_reserved"),
    NEED(collections, "CollectedHeap", "_total_collections"),
    NEED(is_collecting, "CollectedHeap", "_is_gc_active"),
    NEED(is_collecting, "CollectedHeap", "_is_stw_gc_active"),
    NEED(oop_base, "CompressedOops", "_narrow_oop._base"),
    NEED(oop_base, "CompressedOops", "_base"),
    NEED(oop_shift, "CompressedOops", "_narrow_oop._shift"),
    NEED(oop_shift, "CompressedOops", "_shift"),
    NEED(klass_base, "CompressedKlassPointers", "_narrow_klass._base"),
    NEED(klass_base, "CompressedKlassPointers", "_base"),
    NEED(klass_shift, "CompressedKlassPointers", "_narrow_klass._shift"),
    NEED(klass_shift, "CompressedKlassPointers", "_shift"),
    WANT(klass_in_mark, "markWord::klass_shift", NULL),
    NEED(barriers, "BarrierSet", "_barrier_set"),
    NEED(barrier_rtti, "BarrierSet", "_fake_rtti"),
    NEED(barrier_tag, "BarrierSet::FakeRtti", "_concrete_tag"),
    NEED(plain_cards_tag, "BarrierSet::CardTableBarrierSet", NULL),
    WANT(g1_cards_tag, "BarrierSet::G1BarrierSet", NULL),
    NEED(card_table, "CardTableBarrierSet", "_card_table"),
    NEED(cards, "CardTable", "_byte_map"),
    NEED(cards_size, "CardTable", "_byte_map_size"),
    NEED(mirror_klass, "java_lang_Class", "_klass_offset"),
    NEED(mirror_size, "java_lang_Class", "_oop_size_offset"),
    NEED(klass_name, "Klass", "_name"),
    NEED(klass_super, "Klass", "_super"),
    NEED(klass_layout, "Klass", "_layout_helper"),
    NEED(klass_mirror, "Klass", "_java_mirror"),
    NEED(klass_pool, "InstanceKlass", "_constants"),
    WANT(field_array, "InstanceKlass", "_fields"),
    WANT(field_count, "InstanceKlass", "_java_fields_count"),
    WANT(field_stream, "InstanceKlass", "_fieldinfo_stream"),
    NEED(pool_size, "ConstantPool", NULL),
    NEED(pool_holder, "ConstantPool", "_pool_holder"),
    NEED(pool_source, "ConstantPool", "_source_file_name_index"),
    NEED(symbol_length, "Symbol", "_length"),
    NEED(symbol_body, "Symbol", "_body[0]"),
    NEED(method_body, "Method", "_constMethod"),
    NEED(method_profile, "Method", "_method_data"),
    NEED(profile_size, "MethodData", "_size"),
    NEED(method_counters, "Method", "_method_counters"),
    NEED(counters_size, "MethodCounters", NULL),
    NEED(body_size, "ConstMethod", NULL),
    NEED(body_pool, "ConstMethod", "_constants"),
    NEED(body_words, "ConstMethod", "_constMethod_size"),
    NEED(body_flags, "ConstMethod", "_flags"),
    NEED(body_flags, "ConstMethod", "_flags._flags"),
    NEED(body_code_size, "ConstMethod", "_code_size"),
    NEED(body_name, "ConstMethod", "_name_index"),
    NEED(code_heaps, "CodeCache", "_heaps"),
    NEED(array_length, "GrowableArrayBase", "_len"),
    NEED(array_items, "GrowableArray<int>", "_data"),
    NEED(heap_memory, "CodeHeap", "_memory"),
    NEED(heap_segments, "CodeHeap", "_segmap"),
    NEED(segment_shift, "CodeHeap", "_log2_segment_size"),
    NEED(space_low, "VirtualSpace", "_low_boundary"),
    NEED(space_high, "VirtualSpace", "_high_boundary"),
    NEED(block_size, "HeapBlock", NULL),
    NEED(blob_name, "CodeBlob", "_name"),
    NEED(blob_size, "CodeBlob", "_size"),
    WANT(code_begin, "CodeBlob", "_code_begin"),
    WANT(code_offset, "CodeBlob", "_code_offset"),
    NEED(data_offset, "CodeBlob", "_data_offset"),
    WANT(relocation_size, "CodeBlob", "_relocation_size"),
    WANT(mutable_data, "CodeBlob", "_mutable_data"),
    WANT(immutable_data, "nmethod", "_immutable_data"),
    WANT(immutable_size, "nmethod", "_immutable_data_size"),
    NEED(compiled_size, "nmethod", NULL),
    NEED(compiled_method, "CompiledMethod", "_method"),
    NEED(compiled_method, "nmethod", "_method"),
    NEED(tier, "nmethod", "_comp_level"),
    NEED(compile_id, "nmethod", "_compile_id"),
    WANT(metadata_offset, "nmethod", "_metadata_offset"),
    NEED(pcs_offset, "nmethod", "_scopes_pcs_offset"),
    WANT(dependencies_offset, "nmethod", "_dependencies_offset"),
    WANT(scopes_begin, "CompiledMethod", "_scopes_data_begin"),
    WANT(scopes_offset, "nmethod", "_scopes_data_offset"),
    NEED(pc_size, "PcDesc", NULL),
};

static uint64_t *slot_of(struct hotspot_layout *layout, const struct wanted *wanted)
{
    return (uint64_t *)((char *)layout + wanted->slot);
}

static uint64_t value_in_row(const uint8_t *row, const uint64_t *shape, enum export table)
{
    if (table == FIELDS)
        return load_u64(
            row + shape[load_u32(row + shape[FIELD_IS_STATIC]) ? FIELD_ADDRESS : FIELD_OFFSET]);
    return table == INTS ? load_u32(row + shape[INT_VALUE])
                         : load_u64(row + shape[table == TYPES ? TYPE_SIZE : LONG_VALUE]);
}

static void read_table(struct hotspot_layout *layout, struct remote *remote, const uint64_t *shape,
                       enum export table)
{
    uint64_t stride = shape[table + 1];
    uint8_t row[LARGEST_ROW + sizeof(uint64_t)] = {0};
    char name[LONGEST_WORD], field[LONGEST_WORD];
    for (uint64_t i = 0;
         i < MOST_ROWS && remote_read(remote, shape[table] + i * stride, row, stride) &&
         *remote_string(remote, load_u64(row + shape[table + 2]), name, sizeof name);
         i++) {
        field[0] = '\0';
        for (const struct wanted *wanted = all_wanted; wanted < all_wanted + COUNT_OF(all_wanted);
             wanted++) {
            if ((table == FIELDS) != (wanted->field != NULL) || strcmp(wanted->name, name) != 0)
                continue;
            if (wanted->field && !field[0])
                remote_string(remote, load_u64(row + shape[FIELD_NAME]), field, sizeof field);
            if (!wanted->field || strcmp(wanted->field, field) == 0)
                *slot_of(layout, wanted) = value_in_row(row, shape, table);
        }
    }
}

static bool read_layout(struct hotspot_layout *layout, struct remote *remote,
                        const uint64_t *exports)
{
    static const enum export tables[] = {FIELDS, TYPES, INTS, LONGS};
    uint64_t shape[EXPORTS];
    for (size_t i = 0; i < EXPORTS; i++) {
        shape[i] = remote_word(remote, exports[i]);
        if (shape[i] > LARGEST_ROW && i != FIELDS && i != TYPES && i != INTS && i != LONGS)
            return false;
    }
    memset(layout, 0xff, sizeof *layout);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        read_table(layout, remote, shape, tables[i]);
    for (size_t i = 0; i < COUNT_OF(all_wanted); i++)
        if (all_wanted[i].is_needed && *slot_of(layout, &all_wanted[i]) == HOTSPOT_LACKS)
            return false;
    return true;
}

static void read_flags(struct hotspot *vm, struct remote *remote)
{
    const struct {
        const char *name;
        bool *value;
    } flags[] = {{"UseCompressedOops", &vm->oops.is_used},
                 {"UseCompressedClassPointers", &vm->klasses.is_used},
                 {"UseCompactObjectHeaders", &vm->has_compact_headers},
                 {"UseCondCardMark", &vm->tests_cards}};
    const struct hotspot_layout *at = &vm->at;
    uint64_t flag = remote_word(remote, at->flags);
    char name[LONGEST_WORD];
    for (uint64_t left = min_u64(remote_word(remote, at->flag_count), MOST_ROWS); left;
         left--, flag += at->flag_size) {
        remote_string(remote, remote_word(remote, flag + at->flag_name), name, sizeof name);
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            if (strcmp(name, flags[i].name) == 0)
                *flags[i].value =
                    remote_number(remote, remote_word(remote, flag + at->flag_address), 1);
    }
}

static void read_cards(struct hotspot *vm, struct remote *remote)
{
    const struct hotspot_layout *at = &vm->at;
    uint64_t barriers = remote_word(remote, at->barriers);
    uint64_t tag = remote_number(remote, barriers + at->barrier_rtti + at->barrier_tag, 4);
    if (tag != at->plain_cards_tag && tag != at->g1_cards_tag)
        return;
    uint64_t table = remote_word(remote, barriers + at->card_table);
    vm->cards = remote_word(remote, table + at->cards);
    vm->cards_size = min_u64(remote_word(remote, table + at->cards_size), vm->heap_size);
    vm->tests_cards |= tag == at->g1_cards_tag;
}

enum runtime_start hotspot_open(struct hotspot *vm, struct remote *remote, const uint64_t *exports)
{
    const struct hotspot_layout *at = &vm->at;
    if (!at->version && !read_layout(&vm->at, remote, exports))
        return RUNTIME_UNKNOWN;
    /* These offsets are the last of what is needed to be set. */
    vm->mirror_size = (uint32_t)remote_number(remote, at->mirror_size, 4);
    vm->mirror_klass = (uint32_t)remote_number(remote, at->mirror_klass, 4);
    if (!vm->mirror_size || !vm->mirror_klass)
        return RUNTIME_NOT_YET;
    vm->version = (unsigned)remote_number(remote, at->version, 4);
    vm->heap = remote_word(remote, at->heap);
    vm->heap_start = remote_word(remote, vm->heap + at->heap_region);
    vm->heap_size = 8 * remote_word(remote, vm->heap + at->heap_region + 8);
    /* ZGC states no range. Its heap lies between the program and the libraries. */
    if (!vm->heap_size) {
        vm->heap_start = BIT(40);
        vm->heap_size = BIT(46) - vm->heap_start;
    }
    vm->oops.base = remote_word(remote, at->oop_base);
    vm->oops.shift = remote_number(remote, at->oop_shift, 4) % 32;
    vm->klasses.base = remote_word(remote, at->klass_base);
    vm->klasses.shift = remote_number(remote, at->klass_shift, 4) % 32;
    read_flags(vm, remote);
    read_cards(vm, remote);
    bool is_known = vm->version >= OLDEST_VERSION && vm->version <= NEWEST_VERSION &&
                    (!vm->has_compact_headers || at->klass_in_mark < 64);
    return is_known ? RUNTIME_STARTED : RUNTIME_UNKNOWN;
}

bool hotspot_symbol(const struct hotspot *vm, struct remote *remote, uint64_t symbol,
                    struct buffer *out)
{
    uint64_t length = symbol ? remote_number(remote, symbol + vm->at.symbol_length, 2) : 0;
    return length &&
           remote_bytes(remote, symbol + vm->at.symbol_body, min_u64(length, LONGEST_RUNTIME_NAME),
                        out) &&
           strlen(out->bytes) == out->size;
}

bool hotspot_constant(const struct hotspot *vm, struct remote *remote, uint64_t pool,
                      uint32_t index, struct buffer *out)
{
    uint64_t entry = pool + vm->at.pool_size + 8 * (uint64_t)index;
    return index && hotspot_symbol(vm, remote, remote_word(remote, entry), out);
}

uint32_t hotspot_number(const struct hotspot *vm, struct cursor *stream)
{
    uint32_t excluded = vm->version >= FIRST_WITHOUT_ZERO_BYTES, sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(stream);
        sum += (byte - excluded) << (6 * i);
        if (byte < 192)
            break;
    }
    return sum;
}
