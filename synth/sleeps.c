#include "synth/sleeps.h"

#include "base/hash.h"
#include "base/table.h"
#include "perfdata/clock_map.h"

enum {
    LARGEST_PART = 1 << 16,
};

struct part_stack {
    struct sleep_stack stack; /* pointing into the part */
    struct bytes bytes, label;
};

struct known_stack {
    uint64_t hash;
    uint32_t index;
};

struct sleep_reader {
    const struct perf_file *file;
    struct sleep_evidence *evidence;
    struct table known;
    VEC(struct part_stack) stacks;
    bool failed;
};

static bool take_stack(struct cursor *in, struct part_stack *out)
{
    struct stored_stack stored;
    const uint8_t *start = cursor_take(in, sizeof stored);
    if (!start)
        return false;
    memcpy(&stored, start, sizeof stored);
    out->stack = (struct sleep_stack){stored.pc, stored.sp, .word_count = stored.word_count};
    out->stack.indexes = cursor_take_array(in, stored.word_count, sizeof(uint16_t));
    out->stack.words = cursor_take_array(in, stored.word_count, sizeof(uint64_t));
    out->label = (struct bytes){cursor_take(in, stored.label_size), stored.label_size};
    out->bytes = (struct bytes){start, (size_t)(in->at - start)};
    for (size_t i = 0; !in->failed && i < stored.word_count; i++)
        in->failed = load_u16(out->stack.indexes + 2 * i) >= SLEEP_STACK_WORDS;
    return !in->failed;
}

/* Most stacks come again in every part. */
static uint32_t keep_stack(struct sleep_reader *reader, const struct part_stack *from,
                           const struct sleep *sleep)
{
    struct sleep_evidence *evidence = reader->evidence;
    uint64_t hash = hash_combine(hash_bytes(from->bytes.bytes, from->bytes.size),
                                 (uint64_t)sleep->pid << 32 | sleep->shape);
    bool added;
    struct known_stack *known = table_insert(&reader->known, &hash, &added);
    if (known && !added)
        return known->index;
    char *copy = known ? arena_array(&evidence->arena, from->bytes.size + 1, 1) : NULL;
    struct sleep_stack stack = from->stack;
    if (copy) {
        memcpy(copy, from->bytes.bytes, from->bytes.size);
        stack.indexes = (const uint8_t *)copy + sizeof(struct stored_stack);
        stack.words = stack.indexes + stack.word_count * sizeof(uint16_t);
        stack.label = from->label.size ? copy + from->bytes.size - from->label.size : NULL;
        stack.pid = sleep->pid;
        stack.time = sleep->time;
        stack.shape = sleep->shape;
        known->index = (uint32_t)evidence->stacks.count;
    }
    reader->failed |= !copy || !VEC_PUSH(&evidence->stacks, stack);
    return reader->failed ? 0 : known->index;
}

static struct stored_sleep sleep_at(const uint8_t *sleeps, size_t index)
{
    struct stored_sleep stored;
    memcpy(&stored, sleeps + index * sizeof stored, sizeof stored);
    return stored;
}

static bool is_sound(struct stored_sleep sleep, const struct sleep_head *head)
{
    return sleep.stack < head->stack_count && sleep.shape < SLEEP_SHAPES &&
           sleep.first_look <= sleep.last_look && sleep.last_look <= INT64_MAX &&
           sleep.ns <= sleep.last_look + sleep.lag_ns;
}

/* False if it is damaged; nothing of it is then used. */
static bool read_part(struct sleep_reader *reader, struct cursor in)
{
    struct sleep_head head;
    const uint8_t *start = cursor_take(&in, sizeof head);
    if (!start)
        return false;
    memcpy(&head, start, sizeof head);
    const uint8_t *sleeps = cursor_take_array(&in, head.sleep_count, sizeof(struct stored_sleep));
    reader->stacks.count = 0;
    for (struct part_stack stack; reader->stacks.count < head.stack_count && !reader->failed;) {
        if (!take_stack(&in, &stack))
            return false;
        reader->failed = !VEC_PUSH(&reader->stacks, stack);
    }
    for (size_t i = 0; !in.failed && i < head.sleep_count; i++)
        in.failed = !is_sound(sleep_at(sleeps, i), &head);
    if (in.failed)
        return false;
    reader->evidence->watched += head.watched;
    reader->evidence->refused += head.refused;
    for (size_t i = 0; i < head.sleep_count && !reader->failed; i++) {
        struct stored_sleep stored = sleep_at(sleeps, i);
        struct sleep sleep = {
            .first_look = perf_file_time_of(reader->file, stored.first_look),
            .last_look = perf_file_time_of(reader->file, stored.last_look),
            .time = perf_file_time_of(reader->file, stored.last_look + stored.lag_ns),
            .ns = stored.ns,
            .address = stored.address,
            .pid = stored.pid,
            .tid = stored.tid,
            .holder = stored.holder,
            .turns = stored.turns,
            .shape = (enum sleep_shape)stored.shape,
        };
        sleep.stack = keep_stack(reader, &reader->stacks.items[stored.stack], &sleep);
        reader->failed |= !VEC_PUSH(&reader->evidence->sleeps, sleep);
    }
    return true;
}

bool sleeps_read(const struct perf_file *file, struct sleep_evidence *evidence, struct error *error)
{
    *evidence = (struct sleep_evidence){0};
    struct sleep_reader reader = {file, evidence, .known = TABLE_OF(struct known_stack, uint64_t)};
    struct buffer bytes = {0};
    bool ok = true;
    for (const struct own_part *part = NULL;
         ok && (part = perf_file_part(file, PART_SLEEPS, part));) {
        if (part->version != SLEEP_PART_VERSION || part->size > LARGEST_PART) {
            evidence->damaged_parts++;
            continue;
        }
        buffer_truncate(&bytes, 0);
        bool is_read = (buffer_extend(&bytes, part->size) || FAIL_MEMORY(error)) &&
                       perf_file_read_part(file, part, 0, bytes.bytes, part->size, error);
        ok = is_read || error->kind == ERROR_INPUT;
        evidence->damaged_parts +=
            !is_read || !read_part(&reader, cursor_over(bytes.bytes, part->size));
        ok = ok && (!reader.failed || FAIL_MEMORY(error));
    }
    buffer_free(&bytes);
    table_free(&reader.known);
    VEC_FREE(&reader.stacks);
    return ok;
}

void sleeps_free(struct sleep_evidence *evidence)
{
    VEC_FREE(&evidence->sleeps);
    VEC_FREE(&evidence->stacks);
    arena_free(&evidence->arena);
}
