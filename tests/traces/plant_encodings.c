/* Accesses as each kind of hardware reports them. */
#include "decoder/spe/packet.h"
#include "synth/data_source.h"
#include "synth/pebs_source.h"
#include "traces/plant.h"

static uint64_t as_pebs(const struct plant_access *access)
{
    static const uint8_t skylake_codes[FROM_COUNT] = {0x1, 0x3, 0x4, 0xa, 0x7, 0xd, 0xb};
    bool is_store = access->op == PLANT_STORE;
    uint64_t raw = is_store ? access->origin == FROM_L1 : skylake_codes[access->origin];
    return pebs_data_source(PEBS_SKYLAKE_SERVER, raw | (access->locked ? BIT(5) : 0), is_store);
}

static uint64_t as_ibs(const struct plant_access *access, bool is_zen3)
{
    const uint64_t any_cache = SOURCE_NUMBER(NUMBER_ANY_CACHE);
    const uint64_t far = SOURCE_REMOTE | SOURCE_HOPS(HOPS_SAME_SOCKET);
    const uint64_t l3 =
        is_zen3 ? SOURCE_L3 | SOURCE_REMOTE_CACHE | any_cache | SOURCE_HOPS(HOPS_SAME_NODE)
                : SOURCE_AT_L3;
    const uint64_t levels[FROM_COUNT] = {SOURCE_AT_L1,
                                         SOURCE_AT_L2,
                                         l3,
                                         SOURCE_AT_LOCAL_RAM,
                                         l3,
                                         SOURCE_FAR_CACHE | any_cache | far,
                                         SOURCE_REMOTE_RAM | SOURCE_NUMBER(NUMBER_RAM) | far};
    bool is_load = access->op == PLANT_LOAD;
    bool is_hitm = access->origin == FROM_HITM || access->origin == FROM_REMOTE_HITM;
    return (is_load ? SOURCE_LOAD : SOURCE_STORE) |
           (is_load || access->origin <= FROM_L2 ? SOURCE_HIT | levels[access->origin]
                                                 : SOURCE_LEVEL_NONE) |
           (is_load && is_hitm && !is_zen3 ? SOURCE_HITM : SOURCE_SNOOP_UNKNOWN) |
           (access->locked ? SOURCE_LOCKED : SOURCE_LOCK_UNKNOWN) | SOURCE_TLB_L1 | SOURCE_TLB_HIT;
}

uint64_t plant_data_source(enum plant_format format, const struct plant_access *access)
{
    if (access->op == PLANT_OTHER)
        return SOURCE_NOTHING_KNOWN;
    return format == PLANT_PEBS ? as_pebs(access) : as_ibs(access, format == PLANT_IBS_ZEN3);
}

static uint8_t *put_packet(uint8_t *at, uint8_t header, uint64_t payload)
{
    *at++ = header;
    for (unsigned i = 0; i < 1u << bits_of(header, 4, 5); i++)
        *at++ = (uint8_t)(payload >> 8 * i);
    return at;
}

/* The 64 bytes of a Neoverse N1. An operation that is no access becomes a mispredicted branch. */
void plant_spe_record(struct buffer *out, const struct plant_access *access, bool with_context)
{
    static const uint8_t sources[FROM_COUNT] = {0x0, 0x8, 0xb, 0xe, 0x9, 0xd, 0xe};
    static const uint16_t events[FROM_COUNT] = {0x16, 0x1e, 0x11e, 0x31e, 0x1e, 0x71e, 0x71e};
    uint8_t record[64] = {0};
    uint64_t level = BIT(63) | (access->kernel ? BIT(62) : 0);
    bool is_branch = access->op == PLANT_OTHER;
    put_packet(record, 0xb0, spe_bare_address(access->ip) | level);
    if (with_context)
        put_packet(record + 14, 0x65, access->tid);
    uint64_t operation = (access->op != PLANT_LOAD) | (access->locked ? 0x06u : 0);
    uint8_t *at = put_packet(record + 19, is_branch ? 0x4a : 0x49, operation);
    at = put_packet(at, 0x52, is_branch ? 0x82 : events[access->origin]);
    at = put_packet(at, 0x99, 4);
    at = put_packet(at, 0x98, min_u64(access->latency, UINT16_MAX));
    at = put_packet(at, is_branch ? 0xb1 : 0xb2,
                    spe_bare_address(access->address) | (is_branch ? level : 0));
    if (!is_branch) {
        at = put_packet(put_packet(at, 0x9a, 1), 0xb3, access->physical | BIT(63));
        if (access->op == PLANT_LOAD)
            put_packet(at, 0x43, sources[access->origin]);
    }
    put_packet(record + 55, 0x71, access->time);
    buffer_append(out, record, sizeof record);
}
