#include "c2c/scan/locator.h"

#include "base/hash.h"

static inline bool span_holds(const struct located_span *span, uint32_t pid, uint64_t time,
                              uint64_t address)
{
    return address - span->first_address <= span->address_range &&
           time - span->first_time <= span->time_range && span->owner == (uint64_t)pid + 1;
}

__attribute__((noinline)) static void refill(struct locator *locator, struct located_span *entry,
                                             uint32_t pid, uint64_t time, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(locator->latest); i++) {
        if (span_holds(&locator->latest[i], pid, time, address)) {
            *entry = locator->latest[i];
            return;
        }
    }
    struct memory_span span;
    machine_span(locator->machine, pid, time, address, &span);
    *entry = (struct located_span){
        .first_address = span.first_address,
        .address_range = span.last_address - span.first_address,
        .first_time = time ? span.first_time : 0,
        .time_range = time ? span.last_time - span.first_time : 0,
        .bias = span.bias,
        .salt = hash_u64(span.memory + 1) & ~UINT64_C(1),
        .owner = (uint64_t)pid + 1,
        .unmapped = !span.mapping,
    };
    locator->latest[locator->searches++ % COUNT_OF(locator->latest)] = *entry;
}

void locate_batch(struct locator *locator, const struct sample *samples, size_t count,
                  struct located_batch *batch)
{
    const unsigned shift = locator->line_shift;
    struct located_access *access = batch->accesses;
    size_t unmapped = 0, crossing = 0, polls = 0;
    uint64_t unmapped_cost = 0;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        uint64_t address = sample->address;
        if (UNLIKELY(sample->kind != SAMPLE_MEMORY || !address)) {
            polls += sample->kind == SAMPLE_POLL;
            continue;
        }
        /* Entries are chosen by page but valid by span, so a large mapping soon fills all. */
        struct located_span *span =
            &locator->spans[((address >> 12) + sample->pid) % LOCATOR_ENTRIES];
        if (UNLIKELY(!span_holds(span, sample->pid, sample->time, address)))
            refill(locator, span, sample->pid, sample->time, address);
        *access++ = (struct located_access){span->salt + ((address + span->bias) >> shift), sample};
        if (UNLIKELY(span->unmapped)) {
            unmapped++;
            /* All processes have the one kernel, so nothing is lost by not knowing its heap. */
            if (!machine_is_kernel_address(locator->machine, address))
                unmapped_cost = add_saturating(unmapped_cost, sample->cost);
        }
        if (sample->size)
            crossing += crosses_line(sample, 1u << shift);
    }
    batch->samples = samples;
    batch->count = count;
    batch->access_count = (size_t)(access - batch->accesses);
    batch->crossing_count = crossing;
    batch->poll_count = polls;
    batch->unmapped_count = unmapped;
    batch->unmapped_cost = unmapped_cost;
}
