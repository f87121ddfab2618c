/* Whether a line's conflicts are over the same bytes: whether moving fields apart would help. */
#include "base/text.h"
#include "c2c/describe/examine.h"

enum {
    NEARBY_CODE = 512,
    SAMPLES_TO_KNOW_A_THREAD = 4,
};

struct range {
    uint32_t start, end;
};

/* What the line's uses have in common, for telling fields that are used as one. */
struct customs {
    struct byte_set written;
    struct table offsets_by_ip;
};

struct ip_offset {
    uint64_t ip;
    uint32_t offset;
    bool varies;
};

/* A lock is one thing, whichever of its words an instruction touches. */
static struct range range_of(const struct examination *exam, const struct use *use)
{
    const struct data_name *name = name_of_use(exam, use);
    struct range range = {use->offset, use->offset + (uint32_t)max_u64(use->size, 1)};
    uint64_t into = use->row->key.address - name->field_extent.start;
    if (name->is_primitive && into < name->field_extent.size) {
        uint64_t end = add_saturating(use->offset, name->field_extent.size - into);
        range.start -= (uint32_t)min_u64(into, use->offset);
        range.end = (uint32_t)max_u64(range.end, min_u64(end, exam->setup->line_size));
    }
    return range;
}

struct actor_offset {
    uint64_t actor_and_offset;
    uint64_t samples;
};

static bool learn_customs(struct examination *exam, struct customs *customs)
{
    struct table samples = TABLE_OF(struct actor_offset, uint64_t);
    bool ok = true;
    VEC_EACH (use, &exam->uses) {
        bool added;
        uint64_t key = (uint64_t)use->actor << 32 | use->offset;
        struct actor_offset *sum = table_insert(&samples, &key, NULL);
        struct ip_offset *seen = table_insert(&customs->offsets_by_ip, &use->row->key.ip, &added);
        ok = sum && seen;
        if (!ok)
            break;
        seen->varies |= !added && seen->offset != use->offset;
        seen->offset = use->offset;
        sum->samples += use->row->samples;
        struct actor *actor = actor_of_use(exam, use);
        if (sum->samples * 100 >= actor->samples)
            byte_set_add(&actor->habit, use->offset, use->size);
        actor->writes |= use->writes;
        if (use->writes)
            byte_set_add(&customs->written, use->offset, use->size);
    }
    VEC_EACH (use, &exam->uses)
        if (!use->writes && byte_set_has(&customs->written, use->offset))
            actor_of_use(exam, use)->reads_of_written += use->row->samples;
    table_free(&samples);
    return ok;
}

static bool reaches_several(const struct customs *customs, const struct use *use)
{
    const struct ip_offset *seen = table_find(&customs->offsets_by_ip, &use->row->key.ip);
    return seen->varies;
}

/* `use` is on a field of its own, that somebody writes, and that the other thread uses too. */
static bool is_common_field(const struct examination *exam, const struct customs *customs,
                            const struct use *use, const struct use *other)
{
    return !reaches_several(customs, use) && byte_set_has(&customs->written, use->offset) &&
           byte_set_has(&actor_of_use(exam, other)->habit, use->offset);
}

/* Without the functions' bounds, nearness has to do. */
static bool in_one_function(const struct use *a, const struct use *b)
{
    if (a->code->symbol && b->code->symbol)
        return strcmp(a->code->symbol, b->code->symbol) == 0;
    if (a->code->function_place && b->code->function_place)
        return strcmp(a->code->function_place, b->code->function_place) == 0;
    uint64_t first = a->row->key.ip, second = b->row->key.ip;
    return max_u64(first, second) - min_u64(first, second) <= NEARBY_CODE;
}

/*
 * Two fields that both threads update in one function, such as a sum and its count, would only
 * bounce as two lines if they were moved apart. Elements of an array are never used as one: there
 * a single instruction reaches several offsets.
 */
static bool are_used_as_one(const struct examination *exam, const struct customs *customs,
                            const struct use *a, const struct use *b)
{
    return is_common_field(exam, customs, a, b) && is_common_field(exam, customs, b, a) &&
           in_one_function(a, b);
}

/*
 * Code that reads an object's id and then updates its state misses on the id, and so is sampled
 * there. With the two apart it would miss on the state instead. That holds where all threads do
 * the same work, so not if the writer is known to leave the field that is read alone.
 */
static bool is_on_its_way_to(const struct examination *exam, const struct use *read,
                             const struct use *write)
{
    const struct row_key *key = &read->row->key;
    const struct actor *writer = actor_of_use(exam, write);
    return !read->writes && (key->flags & SAMPLE_EXACT) &&
           (writer->samples < SAMPLES_TO_KNOW_A_THREAD ||
            byte_set_has(&writer->habit, read->offset)) &&
           refiner_leads_to_write(exam->refiner, key->pid, read->row->first_time, key->ip,
                                  (int32_t)write->offset - (int32_t)read->offset);
}

/*
 * A queue's consumer reads the very slots that its producer writes, a moment later. Samples catch
 * the two on neighbouring slots, but with a line for each slot there would be more to move.
 */
static bool consumes(const struct examination *exam, const struct customs *customs,
                     const struct use *read, const struct use *write)
{
    const struct actor *reader = actor_of_use(exam, read);
    if (reader->writes || reader->reads_of_written * 4 < reader->samples)
        return false;
    const struct data_name *first = name_of_use(exam, read), *second = name_of_use(exam, write);
    if (first->field_type && second->field_type)
        return first->element.size && text_compare(first->pattern, second->pattern) == 0;
    return reaches_several(customs, read) && reaches_several(customs, write);
}

static void sort_clashes(struct examination *exam, const struct customs *customs)
{
    /* How often such a write follows is not known, so these count for each side in turn. */
    bool turn = exam->line->key & 1;
    VEC_EACH (clash, &exam->clashes) {
        struct use *a = &exam->uses.items[clash->earlier], *b = &exam->uses.items[clash->later];
        struct range first = range_of(exam, a), second = range_of(exam, b);
        clash->on_same_bytes = (first.start < second.end && second.start < first.end) ||
                               are_used_as_one(exam, customs, a, b) ||
                               consumes(exam, customs, a, b) || consumes(exam, customs, b, a);
        const struct use *bystander = NULL;
        if (!clash->on_same_bytes &&
            (is_on_its_way_to(exam, a, b) || is_on_its_way_to(exam, b, a))) {
            turn = !turn;
            clash->on_same_bytes = turn;
            bystander = a->writes ? b : a;
        }
        uint64_t same = clash->on_same_bytes ? clash->weight : 0, other = clash->weight - same;
        exam->on_same_bytes += same;
        exam->on_other_bytes += other;
        *(same && a != bystander ? &a->on_same_bytes : &a->on_other_bytes) += clash->weight;
        *(same && b != bystander ? &b->on_same_bytes : &b->on_other_bytes) += clash->weight;
    }
}

bool examine_bytes(struct examination *exam, struct error *error)
{
    struct customs customs = {.offsets_by_ip = TABLE_OF(struct ip_offset, uint64_t)};
    bool ok = learn_customs(exam, &customs);
    if (ok)
        sort_clashes(exam, &customs);
    table_free(&customs.offsets_by_ip);
    return ok || FAIL_MEMORY(error);
}

enum verdict verdict_from_weights(double on_same_bytes, double on_other_bytes, uint64_t conflicts)
{
    double all = on_same_bytes + on_other_bytes;
    if (!conflicts || all <= 0)
        return VERDICT_UNCLEAR;
    double lesser = (on_same_bytes < on_other_bytes ? on_same_bytes : on_other_bytes) / all;
    /* One stray conflict among a handful is no real part. */
    if (lesser >= 0.1 && (conflicts <= 3 || lesser * (double)conflicts > 1.5))
        return VERDICT_MIXED;
    return on_same_bytes > on_other_bytes ? VERDICT_TRUE_SHARING : VERDICT_FALSE_SHARING;
}
