/* Names for the events that a recording does not name, in the style of perf's own. */
#include <inttypes.h>

#include "perfdata/read/reader.h"

static const char *pmu_name(const struct perf_features *features, const struct event_attr *attr)
{
    uint32_t type = attr->type;
    /* On hybrid machines a generic event carries its PMU in the upper half of the config. */
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
        type = attr->config >> 32 ? (uint32_t)(attr->config >> 32) : PERF_TYPE_RAW;
    VEC_EACH (pmu, &features->pmus)
        if (pmu->type == type)
            return pmu->name;
    return NULL;
}

static void put_cache_name(struct buffer *out, uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const accesses[] = {"loads", "stores", "prefetches"};
    static const char *const misses[] = {"load-misses", "store-misses", "prefetch-misses"};
    uint64_t cache = bits_of(config, 0, 7), operation = bits_of(config, 8, 15);
    if (cache < COUNT_OF(caches) && operation < COUNT_OF(accesses))
        buffer_printf(out, "%s-%s", caches[cache],
                      (bits_of(config, 16, 23) ? misses : accesses)[operation]);
}

static void put_base_name(struct buffer *out, const struct perf_event *event)
{
    static const char *const hardware[] = {"cycles",
                                           "instructions",
                                           "cache-references",
                                           "cache-misses",
                                           "branches",
                                           "branch-misses",
                                           "bus-cycles",
                                           "stalled-cycles-frontend",
                                           "stalled-cycles-backend",
                                           "ref-cycles"};
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
    uint64_t config = event->attr.config;
    uint32_t type = event->attr.type;
    if (type == PERF_TYPE_HARDWARE && (uint32_t)config < COUNT_OF(hardware))
        buffer_puts(out, hardware[(uint32_t)config]);
    else if (type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software))
        buffer_puts(out, software[config]);
    else if (type == PERF_TYPE_HW_CACHE)
        put_cache_name(out, config);
    else if (type == PERF_TYPE_RAW)
        buffer_printf(out, "raw 0x%" PRIx64, config);
    if (!out->size && event->pmu)
        buffer_printf(out, "%s/config=0x%" PRIx64 "/", event->pmu, config);
    else if (!out->size)
        buffer_printf(out, "type %u config 0x%" PRIx64, type, config);
}

static void put_modifiers(struct buffer *out, uint64_t flags)
{
    struct buffer letters = {0};
    if (flags & (ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_USER | ATTR_EXCLUDE_HV))
        buffer_printf(&letters, "%s%s%s", flags & ATTR_EXCLUDE_KERNEL ? "" : "k",
                      flags & ATTR_EXCLUDE_USER ? "" : "u", flags & ATTR_EXCLUDE_HV ? "" : "h");
    buffer_append(&letters, "ppp", bits_of(flags, 15, 16));
    /* Leaving out guests goes without saying, unless there are other modifiers. */
    if ((flags & ATTR_EXCLUDE_HOST) || !!(flags & ATTR_EXCLUDE_GUEST) == !!letters.size)
        buffer_printf(&letters, "%s%s", flags & ATTR_EXCLUDE_HOST ? "" : "H",
                      flags & ATTR_EXCLUDE_GUEST ? "" : "G");
    if (letters.size)
        buffer_printf(out, ":%s", buffer_text(&letters));
    buffer_free(&letters);
}

void name_events(struct reader *reader)
{
    VEC_EACH (event, &reader->file->events) {
        event->pmu = pmu_name(&reader->file->features, &event->attr);
        if (event->name && *event->name)
            continue;
        struct buffer name = {0};
        put_base_name(&name, event);
        put_modifiers(&name, event->attr.flags);
        event->name = reader_text(reader, buffer_text(&name), name.size);
        buffer_free(&name);
    }
}
