#include "pipeline/locks/study.h"

#include "base/hash.h"

void study_begin(struct lock_study *study, struct builder *builder)
{
    struct machine *machine = builder->exam->setup->recording->machine;
    *study =
        (struct lock_study){.builder = builder, .machine = machine, .namer = builder->exam->namer};
    study->sites = study->roles = study->places = TABLE_OF(struct remembered, uint64_t);
    code_reader_init(&study->reader, machine, NULL);
    unwinder_init(&study->unwinder, &study->reader);
}

void study_end(struct lock_study *study)
{
    sleeps_free(&study->evidence);
    unwinder_release(&study->unwinder);
    code_reader_release(&study->reader);
    table_free(&study->sites);
    table_free(&study->roles);
    table_free(&study->places);
    arena_free(&study->arena);
}

void *study_recall(struct lock_study *study, struct table *table, uint64_t key, size_t size,
                   bool *is_new)
{
    struct remembered *entry = table_insert(table, &key, NULL);
    *is_new = entry && !entry->value && (entry->value = arena_array(&study->arena, 1, size));
    study->builder->failed |= !entry || !entry->value;
    return entry ? entry->value : NULL;
}

const struct code_name *study_code(struct lock_study *study, const struct frame_chain *frames,
                                   size_t index)
{
    static const struct code_name unknown;
    struct error error;
    const struct code_name *code =
        namer_code(study->namer, frames->pid, frames->time, frames->ips[index], &error);
    study->builder->failed |= !code;
    return code ? code : &unknown;
}

uint64_t frames_hash(const struct frame_chain *frames, size_t first)
{
    return hash_combine(
        hash_bytes(frames->ips + first, (frames->count - first) * sizeof *frames->ips),
        frames->pid);
}

void frames_set(struct frame_chain *frames, uint64_t ip, const uint64_t *callers, size_t count)
{
    frames->ips[0] = ip;
    frames->count = (uint32_t)count + 1;
    for (size_t i = 0; i < count; i++)
        frames->ips[i + 1] = callers[i] - 1;
}

bool study_name_lock(struct lock_study *study, const struct frame_chain *frames, size_t index,
                     enum query_form form, uint64_t address, struct data_name *name)
{
    uint64_t callers[MOST_LOCK_FRAMES];
    struct data_query query = {.pid = frames->pid,
                               .tid = frames->pid,
                               .time = frames->time,
                               .address = address,
                               .size = address ? sizeof(uint32_t) : 1,
                               .ip = frames->ips[index],
                               .form = form,
                               .callers.items = callers};
    for (size_t i = index + 1; i < frames->count; i++)
        callers[query.callers.count++] = frames->ips[i] + 1;
    struct error error;
    study->builder->failed |= !namer_data(study->namer, &query, name, &error);
    return !study->builder->failed;
}
