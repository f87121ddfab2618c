#include <inttypes.h>

#include "base/text.h"
#include "naming/runtimes.h"

enum {
    /* Taking a reference reads the owner and both counts, so the header is one thing. */
    HEADER_SIZE = 32,
    MUTEX_OFFSET = 10,
};

/* Where the debug information puts the start of a free-threaded PyObject around the field; or 0. */
static uint64_t header_by_type(const struct data_name *name)
{
    VEC_EACH (level, &name->levels)
        VEC_EACH (member, &level->type->members)
            if (level->is_placed && level->type->size == HEADER_SIZE &&
                text_compare(member->name, "ob_ref_shared") == 0)
                return name->field_extent.start - level->lead;
    return 0;
}

void python_name_data(struct name_store *store, const struct runtime_object *object,
                      const struct data_query *query, struct data_name *name)
{
    uint64_t start = object ? object->start : header_by_type(name), offset = query->address - start;
    if (!start || (offset >= HEADER_SIZE && (!object || name->owner)))
        return;
    const char *type = object ? object->kind->name : "a Python object";
    *name = (struct data_name){
        .kind = OBJECT_HEAP,
        .type = type,
        .bounds = {start, object ? object->size : HEADER_SIZE},
        .field_extent = {query->address, query->size},
        .is_known_by_type_only = !object,
        .language = LANGUAGE_PYTHON,
        .reached_by = object ? "the object's type" : "the interpreter's debug information",
    };
    if (offset >= HEADER_SIZE) {
        name->field = name->pattern = store_printf(store, "%s+0x%" PRIx64, type, offset);
        return;
    }
    name->is_lock = offset == MUTEX_OFFSET;
    name->is_reference_count = !name->is_lock;
    name->is_primitive = true;
    name->role = ROLE_HEADER;
    name->field = name->pattern =
        store_printf(store, "%s of %s", name->is_lock ? "lock" : "reference count", type);
    name->field_type = "PyObject";
    name->field_extent = (struct extent){start, HEADER_SIZE};
}
