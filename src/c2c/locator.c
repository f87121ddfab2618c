#include "c2c/locator.h"

#include "base/hash.h"

void locator_refill(const struct locator *locator, struct located_span *entry, uint32_t pid,
                    uint64_t time, uint64_t address)
{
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
}
