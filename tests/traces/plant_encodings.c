/* Accesses as each kind of hardware reports them. */
#include "decoder/spe/packet.h"
#include "synth/data_source.h"
#include "synth/pebs_source.h"
#include "traces/plant.h"

static uint64_t as_pebs(const struct plant_access *access)
{
    static const uint8_t skylake_codes[FROM_COUNT] = {0x1, 0x3, 0x4, 0xa, 0x7,
                                                      0xd, 0xb, 0x4, 0x7, 0x6};
    bool is_store = access->op == PLANT_STORE;
    uint64_t raw = is_store ? access->origin == FROM_L1 : skylake_codes[access->origin];
    return pebs_data_source(PEBS_SKYLAKE_SERVER, raw | (access->locked ? BIT(5) : 0), is_store);
}

/* The level as Linux 6.1 gives it, and what later kernels add. */
struct ibs_level {
    uint64_t old, added;
};

static struct ibs_level ibs_level_of(enum plant_origin origin, bool tells_groups_apart)
{
    const uint64_t any_cache = SOURCE_NUMBER(NUMBER_ANY_CACHE);
    const uint64_t near = SOURCE_HOPS(HOPS_SAME_NODE);
    const uint64_t far = SOURCE_REMOTE | SOURCE_HOPS(HOPS_SAME_SOCKET);
    switch (origin) {
    case FROM_L1:
        return (struct ibs_level){SOURCE_L1, SOURCE_NUMBER(NUMBER_L1)};
    case FROM_L2:
        return (struct ibs_level){SOURCE_L2, SOURCE_NUMBER(NUMBER_L2)};
    case FROM_DRAM:
        return (struct ibs_level){SOURCE_LOCAL_RAM, SOURCE_NUMBER(NUMBER_RAM)};
    case FROM_REMOTE_DRAM:
        return (struct ibs_level){SOURCE_REMOTE_RAM, SOURCE_NUMBER(NUMBER_RAM) | far};
    case FROM_REMOTE_HITM:
        return (struct ibs_level){SOURCE_FAR_CACHE, any_cache | far};
    default:
        break;
    }
    if (!tells_groups_apart)
        return (struct ibs_level){SOURCE_L3 | SOURCE_REMOTE_CACHE, any_cache | near};
    if (origin == FROM_GROUP_HITM || origin == FROM_GROUP_OWNED)
        return (struct ibs_level){SOURCE_REMOTE_CACHE, any_cache | SOURCE_REMOTE | near};
    return (struct ibs_level){SOURCE_L3, SOURCE_NUMBER(NUMBER_L3)};
}

static uint64_t as_ibs(const struct plant_machine *machine, const struct plant_access *access)
{
    bool is_load = access->op != PLANT_STORE, is_zen4 = machine->format >= PLANT_IBS_ZEN4;
    enum plant_origin origin = access->origin;
    struct ibs_level level = ibs_level_of(origin, is_zen4);
    if (is_load || origin <= FROM_L2)
        level.old |= SOURCE_HIT;
    else
        level = (struct ibs_level){SOURCE_LEVEL_NONE, SOURCE_NUMBER(NUMBER_NONE)};
    bool is_modified = origin == FROM_HITM || origin == FROM_OWN_LLC || origin == FROM_GROUP_HITM ||
                       (origin == FROM_REMOTE_HITM && is_zen4);
    bool is_hitm = is_load && is_modified && machine->format != PLANT_IBS_ZEN3;
    return (is_load ? SOURCE_LOAD : SOURCE_STORE) | level.old |
           (machine->kernel > 601 ? level.added : 0) |
           (is_hitm ? SOURCE_HITM : SOURCE_SNOOP_UNKNOWN) |
           (access->locked ? SOURCE_LOCKED : SOURCE_LOCK_UNKNOWN) | SOURCE_TLB_L1 | SOURCE_TLB_HIT;
}

uint64_t plant_data_source(const struct plant_machine *machine, const struct plant_access *access)
{
    if (access->op == PLANT_OTHER)
        return SOURCE_NOTHING_KNOWN;
    return machine->format == PLANT_PEBS ? as_pebs(access) : as_ibs(machine, access);
}

bool plant_ibs_keeps(const struct plant_machine *machine, const struct plant_access *access)
{
    bool is_load = access->op == PLANT_LOAD || access->op == PLANT_UPDATE;
    return !machine->least_latency ||
           (is_load && access->latency >= machine->least_latency &&
            !(ibs_level_of(access->origin, true).old & (SOURCE_L1 | SOURCE_L2 | SOURCE_L3)));
}

static uint8_t *put_packet(uint8_t *at, uint8_t header, uint64_t payload)
{
    *at++ = header;
    for (unsigned i = 0; i < 1u << bits_of(header, 4, 5); i++)
        *at++ = (uint8_t)(payload >> 8 * i);
    return at;
}

/* The 64 bytes of a Neoverse N1. An operation that is no access becomes a mispredicted branch. */
void plant_spe_record(struct buffer *out, const struct plant_access *access, uint32_t context)
{
    static const uint8_t sources[FROM_COUNT] = {0x0, 0x8, 0xb, 0xe, 0x9, 0xd, 0xd, 0xb, 0xc, 0xc};
    static const uint16_t events[FROM_COUNT] = {0x16,  0x1e,  0x11e, 0x31e, 0x1e,
                                                0x71e, 0x71e, 0x11e, 0x11e, 0x11e};
    uint8_t record[64] = {0};
    uint64_t level = BIT(63) | (access->kernel ? BIT(62) : 0);
    bool is_branch = access->op == PLANT_OTHER;
    put_packet(record, 0xb0, spe_bare_address(access->ip) | level);
    if (context)
        put_packet(record + 14, 0x65, context);
    bool is_load = access->op == PLANT_LOAD || access->op == PLANT_UPDATE;
    uint64_t operation =
        (is_load ? 0 : 1u) | (access->locked || access->op == PLANT_UPDATE ? 0x06u : 0);
    uint8_t *at = put_packet(record + 19, is_branch ? 0x4a : 0x49, operation);
    at = put_packet(at, 0x52, is_branch ? 0x82 : events[access->origin]);
    at = put_packet(at, 0x99, 4);
    at = put_packet(at, 0x98, min_u64(access->latency, UINT16_MAX));
    at = put_packet(at, is_branch ? 0xb1 : 0xb2,
                    spe_bare_address(access->address) | (is_branch ? level : 0));
    if (!is_branch) {
        at = put_packet(put_packet(at, 0x9a, 1), 0xb3, access->physical | BIT(63));
        if (is_load)
            put_packet(at, 0x43, sources[access->origin]);
    }
    put_packet(record + 55, 0x71, access->time);
    buffer_append(out, record, sizeof record);
}
