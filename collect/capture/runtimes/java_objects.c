/* From an address in the heap to the object there, and to the field that holds it. */
#include "collect/capture/runtimes/jvm.h"

enum {
    WORD = 8,
    HEADER_BYTES = 24, /* with an array's length */
    /* How far back from an address the start of its object is looked for. */
    NEAR = 256,
    FAR_FROM_REGISTER = 4 << 10,
    FAR_FROM_ACCESS = 1 << 20,
    SEARCH_STEP = 16 << 10,
    MOST_LARGE_OBJECTS = 64,
};

#define LARGEST_OBJECT BIT(35)

struct java_object {
    uint64_t start, size;
    struct java_class *class;
    bool is_statics;
};

void java_objects_init(struct jvm *jvm)
{
    jvm->searched = jvm->followed = TABLE_OF(uint64_t, uint64_t);
}

static bool is_in_heap(const struct hotspot *vm, uint64_t start, uint64_t size)
{
    uint64_t offset = start - vm->heap_start;
    return offset < vm->heap_size && size <= vm->heap_size - offset;
}

/* The two low bits of the mark say that it is locked (0, 2), free (1) or has been moved (3). */
static uint64_t klass_in(const struct hotspot *vm, const uint8_t *header)
{
    uint64_t mark = load_u64(header);
    if ((mark & 3) == 3)
        return 0;
    if (vm->has_compact_headers)
        return decompress(&vm->klasses, mark >> vm->at.klass_in_mark);
    if (mark >> 48)
        return 0;
    return vm->klasses.is_used ? decompress(&vm->klasses, load_u32(header + WORD))
                               : load_u64(header + WORD);
}

static bool decode_object(struct jvm *jvm, uint64_t start, const uint8_t *header,
                          struct java_object *object)
{
    const struct hotspot *vm = &jvm->vm;
    struct java_class *class = java_class_at(jvm, klass_in(vm, header));
    if (!class)
        return false;
    uint64_t length = class->element_size ? load_u32(header + java_header_size(vm)) : 0;
    *object = (struct java_object){start, class->size + length * class->element_size, class, false};
    struct java_class *mirrored =
        class->is_mirror ? java_class_at(jvm, remote_word(jvm->remote, start + vm->mirror_klass))
                         : NULL;
    if (mirrored && !mirrored->element_size)
        *object = (struct java_object){
            start, WORD * remote_number(jvm->remote, start + vm->mirror_size, 4), mirrored, true};
    return length <= INT32_MAX && object->size && object->size <= LARGEST_OBJECT &&
           is_in_heap(vm, start, object->size);
}

static bool object_at(struct jvm *jvm, uint64_t start, struct java_object *object)
{
    uint8_t header[HEADER_BYTES];
    return start % WORD == 0 && is_in_heap(&jvm->vm, start, sizeof header) &&
           remote_read(jvm->remote, start, header, sizeof header) &&
           decode_object(jvm, start, header, object);
}

/* Between an address and the start of its object lies only that object's own data. */
static bool object_around(struct jvm *jvm, uint64_t address, uint64_t reach,
                          struct java_object *object)
{
    uint8_t bytes[SEARCH_STEP + HEADER_BYTES];
    uint64_t end = address / WORD * WORD + WORD;
    uint64_t lowest = end - min_u64(reach, end - jvm->vm.heap_start) / WORD * WORD;
    for (uint64_t step = NEAR; end > lowest && jvm->remote->credit > 0;) {
        uint64_t start = end - min_u64(step, end - lowest);
        if (!remote_read(jvm->remote, start, bytes, end - start + HEADER_BYTES))
            return false;
        for (; end > start && jvm->remote->credit > 0; end -= WORD) {
            const uint8_t *header = bytes + (end - WORD - start);
            /* Far away it is an array, and its elements pass more easily for a locked object. */
            if ((step == NEAR || (load_u64(header) & 3) == 1) &&
                decode_object(jvm, end - WORD, header, object))
                return address - object->start < object->size;
        }
        step = min_u64(4 * step, SEARCH_STEP);
    }
    return false;
}

static uint64_t reference_at(struct jvm *jvm, uint64_t address)
{
    const struct compression *oops = &jvm->vm.oops;
    return oops->is_used ? decompress(oops, remote_number(jvm->remote, address, 4))
                         : remote_word(jvm->remote, address);
}

static void follow_links(struct jvm *jvm, uint64_t start, const struct java_layout *layout)
{
    if (!layout->links.count || !is_first_time(&jvm->followed, start))
        return;
    VEC_EACH (link, &layout->links) {
        struct found_holder holder = {reference_at(jvm, start + link->offset), link->type,
                                      layout->kind, link->field, link->rank};
        struct java_object wrapper;
        census_add_holder(jvm->census, holder);
        if (link->is_atomic_array && object_at(jvm, holder.target, &wrapper) &&
            java_layout_of(jvm, wrapper.class, false) && wrapper.class->array.offset) {
            holder.target = reference_at(jvm, wrapper.start + wrapper.class->array.offset);
            holder.type = wrapper.class->array.type;
            census_add_holder(jvm->census, holder);
        }
    }
}

static bool is_in_large_object(const struct jvm *jvm, uint64_t address)
{
    VEC_EACH (object, &jvm->large_objects)
        if (address > object->start && address - object->start < object->size)
            return true;
    return false;
}

static void count_object(struct jvm *jvm, const struct java_object *object, bool was_searched)
{
    const struct java_layout *layout = java_layout_of(jvm, object->class, object->is_statics);
    if (!layout)
        return;
    struct found_object found = {object->start, object->size, layout->kind, object->class->type};
    census_add(jvm->census, found);
    follow_links(jvm, object->start, layout);
    if (was_searched && found.size > NEAR && jvm->large_objects.count < MOST_LARGE_OBJECTS)
        jvm->census->log->unsent.failed |= !VEC_PUSH(&jvm->large_objects, found);
}

void java_find_object(struct jvm *jvm, struct clue clue)
{
    struct java_object object;
    if (object_at(jvm, clue.address, &object)) {
        count_object(jvm, &object, false);
    } else if (clue.source != CLUE_START && !is_in_large_object(jvm, clue.address)) {
        uint64_t far = clue.source == CLUE_ACCESS ? FAR_FROM_ACCESS : FAR_FROM_REGISTER;
        uint64_t reach = is_first_time(&jvm->searched, clue.address) ? far : NEAR;
        if (object_around(jvm, clue.address, reach, &object))
            count_object(jvm, &object, true);
    }
}

void java_follow_statics(struct jvm *jvm, uint64_t klass)
{
    struct java_class *class =
        is_first_time(&jvm->followed, klass) ? java_class_at(jvm, klass) : NULL;
    const struct java_layout *layout = class ? java_layout_of(jvm, class, true) : NULL;
    if (!layout || !layout->links.count)
        return;
    struct java_object mirror;
    uint64_t handle = remote_word(jvm->remote, klass + jvm->vm.at.klass_mirror);
    if (object_at(jvm, remote_word(jvm->remote, handle), &mirror) && mirror.is_statics &&
        mirror.class == class)
        follow_links(jvm, mirror.start, layout);
}
