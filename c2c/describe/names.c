/* What each use of a line is called, and which bytes go with it. */
#include "base/text.h"
#include "c2c/describe/examine.h"
#include "naming/relayout.h"

enum {
    LARGEST_LOCK = 56, /* pthread_rwlock_t */
    MOST_VIEWS = 64,
    MOST_ROUNDS = 16, /* in each, a name spreads by at least one element */
};

static bool has_same_name(const struct use *first, const struct use *second)
{
    const struct row_key *a = &first->row->key, *b = &second->row->key;
    return a->address == b->address && a->ip == b->ip && a->chain == b->chain &&
           a->block == b->block && a->pid == b->pid && a->size == b->size &&
           !((a->flags ^ b->flags) & SAMPLE_EXACT);
}

static struct data_query query_of(const struct examination *exam, const struct use *use)
{
    const struct row_key *key = &use->row->key;
    const struct chain *chain = chain_of_use(exam, use);
    return (struct data_query){
        .pid = key->pid,
        .tid = key->tid,
        .time = use->row->first_time,
        .last_time = use->row->last_time,
        .address = key->address - key->before,
        .size = key->size ? key->size : use->size,
        .ip = key->flags & SAMPLE_EXACT ? key->ip : 0,
        .is_store = key->flags & SAMPLE_STORE,
        .callers = {chain ? chain->callers.items : NULL, chain ? chain->callers.count : 0},
    };
}

static bool name_use(struct examination *exam, struct use *use, struct error *error)
{
    const struct row_key *key = &use->row->key;
    struct data_query query = query_of(exam, use);
    struct data_name name = {0};
    use->code = namer_code(exam->namer, key->pid, query.time, key->ip, error);
    if (!use->code || !namer_data(exam->namer, &query, &name, error))
        return false;
    use->name = (uint32_t)exam->names.count;
    return VEC_PUSH(&exam->names, name) || FAIL_MEMORY(error);
}

/* Whether `outer` shows that the whole of what `inner` knows of is a base class or a member. */
static bool encloses(const struct data_name *outer, const struct data_name *inner)
{
    const struct data_level *whole = outer->levels.items, *part = inner->levels.items;
    if (!outer->levels.count || !inner->levels.count || !whole->is_placed || !part->is_placed ||
        !inner->owner || whole->type->size <= part->type->size)
        return false;
    uint64_t start = inner->field_extent.start - part->lead;
    return layout_holds(whole->type, start - (outer->field_extent.start - whole->lead), part->type);
}

/* One instruction reached both, and only for one was it seen which array they are in. */
static bool is_next_element(const struct data_name *element, const struct data_name *bare)
{
    uint64_t distance = bare->field_extent.start - element->field_extent.start;
    uint64_t stride = element->element.size;
    return (bare->is_local_name || bare->is_known_by_type_only) && element->is_indexed &&
           bare->field_extent.size == stride && (distance == stride || -distance == stride);
}

static bool widen_name(struct examination *exam, const struct use *use, const struct use *other)
{
    struct data_name *name = &exam->names.items[use->name];
    const struct data_name *neighbour = name_of_use(exam, other);
    const struct row_key *own = &use->row->key, *key = &other->row->key;
    if (!name->pointer || own->block != key->block || own->pid != key->pid ||
        !(encloses(neighbour, name) || (own->ip == key->ip && is_next_element(neighbour, name))))
        return false;
    struct data_query query = query_of(exam, use);
    return namer_data_beside(exam->namer, &query, neighbour, name);
}

/*
 * How much of an object an access shows depends on which callers were sampled. So that it has one
 * name in every run, each access takes the widest view that any on the line has.
 */
static void widen_names(struct examination *exam)
{
    const struct use *views[MOST_VIEWS];
    for (unsigned round = 0, changed = 1; changed && round < MOST_ROUNDS; round++) {
        size_t count = changed = 0;
        VEC_EACH (use, &exam->scene.uses) {
            const struct data_name *name = name_of_use(exam, use);
            const struct use *last = count ? views[count - 1] : NULL;
            if (name->pointer && count < MOST_VIEWS &&
                !(last && last->offset == use->offset && last->row->key.ip == use->row->key.ip &&
                  name_of_use(exam, last)->field == name->field))
                views[count++] = use;
        }
        VEC_EACH (use, &exam->scene.uses)
            for (size_t i = 0; i < count; i++)
                changed += widen_name(exam, use, views[i]);
    }
}

/* Only a scalar's size says how wide an access to it is. */
static void size_from_field(const struct examination *exam, struct use *use)
{
    const struct data_name *name = name_of_use(exam, use);
    uint64_t into = use->row->key.address - name->field_extent.start;
    if (!use->size && name->field_type && into < name->field_extent.size &&
        name->field_extent.size <= 16)
        use->size =
            (uint16_t)min_u64(name->field_extent.size - into, exam->setup->line_size - use->offset);
}

static bool is_well_named(const struct data_name *name)
{
    return name->field && !name->is_known_by_type_only;
}

/* A primitive that is known only by the pointer to it, such as "*lock in acquire()", has no home.
 */
static bool has_home(const struct data_name *name)
{
    return is_well_named(name) && (!name->is_primitive || name->owner || name->element.size ||
                                   name->kind == OBJECT_GLOBAL);
}

static int quality_of(const struct examination *exam, const struct use *use)
{
    return is_well_named(name_of_use(exam, use)) + has_home(name_of_use(exam, use));
}

/* A lock that is known only by its type has a name for each function that takes it; one will do. */
static bool is_better_lender(const struct examination *exam, const struct use *use,
                             const struct use *best)
{
    if (best && quality_of(exam, use) != quality_of(exam, best))
        return quality_of(exam, use) > quality_of(exam, best);
    return !best || use->row->cost > best->row->cost;
}

/* Where one instruction shows what some bytes are, others that use them need not. */
static void lend_names(struct examination *exam)
{
    const struct use *lenders[MAX_LINE_SIZE] = {0};
    VEC_EACH (use, &exam->scene.uses) {
        const struct data_name *name = name_of_use(exam, use);
        uint64_t into = use->row->key.address - name->field_extent.start;
        if (!(is_well_named(name) || name->is_primitive) || !name->field_type ||
            into >= name->field_extent.size)
            continue;
        uint64_t end = use->offset + min_u64(name->field_extent.size - into,
                                             exam->setup->line_size - use->offset);
        for (uint64_t at = use->offset - min_u64(into, use->offset); at < end; at++)
            if (is_better_lender(exam, use, lenders[at]))
                lenders[at] = use;
    }
    VEC_EACH (use, &exam->scene.uses) {
        const struct use *lender = lenders[use->offset];
        int quality = quality_of(exam, use);
        if (!lender || (quality && quality >= quality_of(exam, lender)))
            continue;
        const struct row_key *own = &use->row->key, *other = &lender->row->key;
        if (own->block == other->block &&
            own->address - use->offset == other->address - lender->offset)
            use->name = lender->name;
    }
}

/* A lock is one thing, whichever of its words is touched; but not what a wrapper holds beside it.
 */
static void find_units(struct examination *exam)
{
    struct byte_set ordinary = {0};
    VEC_EACH (use, &exam->scene.uses) {
        size_from_field(exam, use);
        const struct data_name *name = name_of_use(exam, use);
        if (name->field_type && !name->is_primitive && use->size <= name->field_extent.size)
            byte_set_add(&ordinary, use->offset, use->size);
    }
    VEC_EACH (use, &exam->scene.uses) {
        const struct data_name *name = name_of_use(exam, use);
        uint32_t start = use->offset, end = start + (use->size ? use->size : 1u);
        uint64_t into = use->row->key.address - name->field_extent.start;
        if (name->is_primitive && into < name->field_extent.size) {
            while (start && use->offset - start < into && !byte_set_has(&ordinary, start - 1))
                start--;
            while (end < exam->setup->line_size &&
                   end - use->offset < name->field_extent.size - into &&
                   !byte_set_has(&ordinary, end))
                end++;
        }
        use->unit = (struct line_unit){(uint16_t)start, (uint16_t)end};
    }
}

/*
 * Nothing may say that some bytes are a lock, as when the C library is missing. Then what the
 * library does just after a word that it updates atomically is taken for more words of that lock.
 */
static void join_nameless_locks(struct examination *exam)
{
    struct use *uses = exam->scene.uses.items;
    uint16_t starts[MAX_LINE_SIZE], ends[MAX_LINE_SIZE];
    const struct use *word = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (struct use *use = uses; use < uses + exam->scene.uses.count; use++) {
            if (name_of_use(exam, use)->field_type || !use->code->is_library)
                continue;
            if (pass) {
                use->unit = (struct line_unit){starts[use->offset], ends[starts[use->offset]]};
                continue;
            }
            word = use->atomic && (!word || word->offset != use->offset) ? use : word;
            bool follows = word && use->offset >= word->offset &&
                           use->offset - word->offset < LARGEST_LOCK &&
                           text_compare(word->code->binary, use->code->binary) == 0;
            starts[use->offset] = follows ? word->offset : use->offset;
            ends[starts[use->offset]] = use->unit.end;
        }
    }
}

static void find_onward_writes_of_reads(struct examination *exam)
{
    struct line_unit written[MAX_LINE_SIZE];
    size_t count = 0;
    VEC_EACH (use, &exam->scene.uses)
        if (use->writes && count < COUNT_OF(written) &&
            (!count || written[count - 1].start != use->offset))
            written[count++] = (struct line_unit){use->offset, use->unit.end};
    VEC_EACH (use, &exam->scene.uses) {
        const struct row_key *key = &use->row->key;
        const struct onward_writes *onward =
            count && !use->writes && (key->flags & SAMPLE_EXACT)
                ? refiner_onward_writes(exam->refiner, key->pid, use->row->first_time, key->ip)
                : NULL;
        for (size_t i = 0; onward && i < count && !use->onward.end; i++)
            for (size_t j = 0; j < onward->count; j++)
                if (onward->distances[j] == written[i].start - use->offset &&
                    !units_overlap(written[i], use->unit))
                    use->onward = written[i];
    }
}

bool is_goroutine_stack(const struct examination *exam)
{
    uint64_t on_stack = 0, others = 0;
    VEC_EACH (use, &exam->scene.uses)
        *(name_of_use(exam, use)->is_on_goroutine_stack ? &on_stack : &others) += use->row->samples;
    return on_stack > others;
}

bool examine_names(struct examination *exam, struct error *error)
{
    VEC_EACH (use, &exam->scene.uses) {
        if (use > exam->scene.uses.items && has_same_name(use - 1, use)) {
            use->code = use[-1].code;
            use->name = use[-1].name;
        } else if (!name_use(exam, use, error)) {
            return false;
        }
    }
    widen_names(exam);
    lend_names(exam);
    find_units(exam);
    join_nameless_locks(exam);
    find_onward_writes_of_reads(exam);
    return scene_pair(&exam->scene) || FAIL_MEMORY(error);
}
