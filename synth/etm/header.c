/* AUXTRACE_INFO as Linux perf and simpleperf write it, and the AUX_OUTPUT_HW_ID records. */
#include <inttypes.h>

#include "base/limits.h"
#include "synth/etm/trace.h"

#define MAGIC_V3 UINT64_C(0x3030303030303030)
#define MAGIC_V4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum {
    NEWEST_VERSION = 2,
    MOST_PARAMETERS = 9,
    VIRTUAL_COUNTER = 1, /* as the source of timestamps */
    PTM_FAMILY = 3,      /* in ETMIDR */
    ETE_ARCHITECTURE = 5,
};

static struct etm_unit unit_from(uint64_t magic, const uint32_t *words)
{
    struct etm_unit unit = {.config = words[0], .trace_id = words[1] % ETM_TRACE_IDS};
    if (magic == MAGIC_V3) {
        unit.protocol = bits_of(words[3], 8, 9) == PTM_FAMILY ? ETM_PTM : ETM_V3;
        unit.extension = words[2];
        unit.idr[0] = words[3];
        return unit;
    }
    memcpy(unit.idr, words + 2, 3 * sizeof *words);
    unit.idr[8] = words[5];
    unit.extension = magic == MAGIC_ETE ? words[7] : 0;
    /* simpleperf gives ETE's magic to any unit that has a TRCDEVARCH. */
    unit.protocol = bits_of(unit.extension, 12, 15) >= ETE_ARCHITECTURE ? ETM_ETE : ETM_V4;
    unit.has_kernel_time = words[magic == MAGIC_ETE ? 8 : 7] == VIRTUAL_COUNTER;
    return unit;
}

/* False for a block that is cut short or of an unknown kind. */
static bool read_unit(struct cursor *info, uint64_t version, struct etm_unit *unit)
{
    uint64_t magic = cursor_u64(info), cpu = cursor_u64(info);
    uint64_t least = magic == MAGIC_V3 ? 4 : 7;
    uint64_t count = version ? cursor_u64(info) : least;
    const uint8_t *bytes = cursor_take_array(info, count, sizeof(uint64_t));
    if (!bytes || count < least || cpu >= LIMIT_CPUS ||
        (magic != MAGIC_V3 && magic != MAGIC_V4 && magic != MAGIC_ETE))
        return false;
    uint32_t words[MOST_PARAMETERS] = {0};
    for (size_t i = 0; i < min_u64(count, MOST_PARAMETERS); i++)
        words[i] = (uint32_t)load_u64(bytes + i * sizeof(uint64_t));
    *unit = unit_from(magic, words);
    unit->cpu = (uint32_t)cpu;
    return true;
}

/* Once the kernel hands out ids, those of the header are mere guesses, and may clash with them. */
static void take_hardware_ids(struct etm_trace *trace)
{
    bool is_first = true;
    VEC_EACH (record, &trace->recording->file->sideband) {
        if (record->type != RECORD_AUX_OUTPUT_HW_ID)
            continue;
        uint64_t id = record->hardware_id.id;
        uint32_t index = etm_unit_of_cpu(trace, record->cpu);
        if (bits_of(id, 60, 63))
            warnings_add(&trace->recording->warnings,
                         "The CoreSight trace ids are in a newer form than auxc2c knows, so the "
                         "trace may be given to the wrong CPUs.");
        if (bits_of(id, 60, 63) || index == UNKNOWN_ID)
            continue;
        for (size_t i = 0; is_first && i < trace->units.count; i++)
            trace->units.items[i].trace_id = 0;
        is_first = false;
        trace->units.items[index].trace_id = id % ETM_TRACE_IDS;
        trace->units.items[index].sink = bits_of(id, 56, 59) ? (uint32_t)bits_of(id, 8, 39) : 0;
    }
}

bool etm_read_header(struct etm_trace *trace, struct error *error)
{
    const struct perf_file *file = trace->recording->file;
    struct warnings *warnings = &trace->recording->warnings;
    struct cursor info = cursor_over(file->aux_info.items, file->aux_info.count);
    uint64_t version = cursor_u64(&info), type_and_count = cursor_u64(&info);
    cursor_u64(&info); /* snapshot mode, which each AUX record also says */
    if (version > NEWEST_VERSION) {
        warnings_add(warnings,
                     "The CoreSight trace is left out: its header has version %" PRIu64
                     ", and auxc2c knows those up to %d.",
                     version, NEWEST_VERSION);
        return true;
    }
    trace->pmu_type = (uint32_t)(type_and_count >> 32);
    uint32_t count = (uint32_t)type_and_count;
    for (uint32_t i = 0; i < count && !info.failed; i++) {
        struct etm_unit unit;
        if (read_unit(&info, version, &unit) && !VEC_PUSH(&trace->units, unit))
            return FAIL_MEMORY(error);
    }
    if (!trace->units.count || trace->units.count < count)
        warnings_add(warnings,
                     "The CoreSight header is damaged: it describes %zu of %u CPUs. The trace of "
                     "the others is left out.",
                     trace->units.count, count);
    if (!etm_index_units(trace))
        return FAIL_MEMORY(error);
    take_hardware_ids(trace);
    return etm_index_units(trace) || FAIL_MEMORY(error);
}
