#include "synth/spe/cores.h"

#include "base/limits.h"
#include "base/text.h"
#include "decoder/spe/packet.h"

#define CPU_BLOCK_MAGIC UINT64_C(0x1010101010101010)

enum {
    VERSION_1_SIZE = 16,
    VERSION_2_HEADER_WORDS = 4,
    SOURCE_VALUE_COUNT = 19,
};

static enum dialect note_core(struct spe_cores *cores, uint64_t midr)
{
    enum dialect dialect = dialect_of_midr(midr);
    if (dialect == DIALECT_NONE)
        cores->unknown_midr = midr;
    return dialect;
}

/* Sets `info->failed` if the blocks are damaged. False without memory. */
static bool read_cpu_blocks(struct cursor *info, struct spe_cores *cores)
{
    uint64_t version = cursor_u64(info), header_words = cursor_u64(info);
    cursor_u64(info);
    uint64_t cpu_count = cursor_u64(info);
    info->failed |= version < 2 || header_words < VERSION_2_HEADER_WORDS || !cpu_count;
    cursor_take_array(info, header_words - VERSION_2_HEADER_WORDS, 8);
    for (uint64_t i = 0; i < cpu_count && !info->failed; i++) {
        uint64_t magic = cursor_u64(info), cpu = cursor_u64(info), count = cursor_u64(info);
        const uint8_t *parameters = cursor_take_array(info, count, 8);
        info->failed |= magic != CPU_BLOCK_MAGIC || cpu >= LIMIT_CPUS || !count;
        if (info->failed)
            break;
        if (count >= 2 && load_u64(parameters + 8) == UINT64_MAX)
            continue; /* this CPU has no SPE */
        enum dialect dialect = note_core(cores, load_u64(parameters));
        cores->shared = !cores->by_cpu.count || cores->shared == dialect ? dialect : DIALECT_NONE;
        while (cores->by_cpu.count <= cpu) {
            if (!VEC_PUSH(&cores->by_cpu, DIALECT_NONE))
                return false;
        }
        cores->by_cpu.items[cpu] = (uint8_t)dialect;
    }
    return true;
}

bool spe_cores_read(const struct perf_file *file, struct spe_cores *cores,
                    struct warnings *warnings)
{
    *cores = (struct spe_cores){0};
    if (file->aux_info.count > VERSION_1_SIZE) {
        struct cursor info = cursor_over(file->aux_info.items, file->aux_info.count);
        if (!read_cpu_blocks(&info, cores))
            return false;
        if (!info.failed)
            return true;
        warnings_add(warnings, "The SPE metadata is damaged; all cores are taken to be alike.");
        cores->by_cpu.count = 0;
    }
    uint64_t midr;
    if (file->features.cpu_id && text_to_u64(file->features.cpu_id, &midr))
        cores->shared = note_core(cores, midr);
    return true;
}

enum dialect spe_dialect_of_cpu(const struct spe_cores *cores, uint32_t cpu)
{
    return cpu < cores->by_cpu.count ? (enum dialect)cores->by_cpu.items[cpu] : cores->shared;
}

#define L1 (SOURCE_HIT | SOURCE_AT_L1)
#define L2 (SOURCE_HIT | SOURCE_AT_L2)
#define L3 (SOURCE_HIT | SOURCE_AT_L3)
#define RAM (SOURCE_HIT | SOURCE_AT_LOCAL_RAM | SOURCE_SNOOP_NONE)
#define REMOTE_PEER (SOURCE_NUMBER(NUMBER_ANY_CACHE) | SOURCE_REMOTE | SOURCE_PEER)
#define OTHER_CHIP (SOURCE_LEVEL_NONE | SOURCE_NUMBER(NUMBER_NONE) | SOURCE_REMOTE | SOURCE_PEER)
#define PEER_CLUSTER (SOURCE_HIT | SOURCE_REMOTE_CACHE | SOURCE_NUMBER(NUMBER_L3) | SOURCE_PEER)

static const uint64_t tables[DIALECT_COUNT][SOURCE_VALUE_COUNT] = {
    [DIALECT_NEOVERSE] = {[0x0] = L1 | SOURCE_SNOOP_NONE,
                          [0x8] = L2 | SOURCE_SNOOP_NONE,
                          [0x9] = L2 | SOURCE_PEER,
                          [0xa] = L3 | SOURCE_PEER,
                          [0xb] = L3 | SOURCE_SNOOP_HIT,
                          [0xc] = L3 | SOURCE_PEER,
                          [0xd] = OTHER_CHIP,
                          [0xe] = RAM},
    [DIALECT_AMPERE_ONE] = {[0x0] = L2 | SOURCE_PEER,
                            [0x3] = L3 | SOURCE_SNOOP_HIT,
                            [0x5] = OTHER_CHIP,
                            [0x7] = RAM,
                            [0x8] = L1 | SOURCE_SNOOP_NONE,
                            [0x9] = L2 | SOURCE_SNOOP_NONE},
    [DIALECT_HIP12] = {[0] = L2 | SOURCE_PEER,
                       [1] = L2 | SOURCE_PEER | SOURCE_HITM,
                       [2] = L3 | SOURCE_SNOOP_HIT,
                       [3] = L3 | SOURCE_HITM,
                       [4] = PEER_CLUSTER,
                       [5] = PEER_CLUSTER | SOURCE_HITM,
                       [6] = REMOTE_PEER | SOURCE_FAR_CACHE,
                       [7] = REMOTE_PEER | SOURCE_FAR_CACHE | SOURCE_HITM,
                       [8] = RAM,
                       [9] = SOURCE_HIT | SOURCE_REMOTE_RAM | SOURCE_NUMBER(NUMBER_RAM) |
                             SOURCE_REMOTE,
                       [13] = SOURCE_HIT | SOURCE_IO | SOURCE_NUMBER(NUMBER_IO),
                       [16] = L2 | SOURCE_SNOOP_NONE,
                       [17] = L2 | SOURCE_HITM,
                       [18] = L1 | SOURCE_SNOOP_NONE},
};

static uint64_t level_of_events(uint32_t events)
{
    static const struct {
        uint32_t set, clear;
        uint64_t level;
    } rules[] = {
        {SPE_EVENT_L1_ACCESS, SPE_EVENT_L1_REFILL | SPE_EVENT_LLC_ACCESS | SPE_EVENT_LLC_MISS, L1},
        {SPE_EVENT_RECENTLY_FETCHED, 0, SOURCE_HIT | SOURCE_AT_FILL_BUFFER},
        {SPE_EVENT_L2_ACCESS, SPE_EVENT_L2_MISS, L2},
        {SPE_EVENT_LLC_ACCESS, SPE_EVENT_LLC_MISS, L3},
        {SPE_EVENT_LLC_MISS, 0, SOURCE_MISS | SOURCE_AT_L3},
        {SPE_EVENT_L2_MISS, 0, SOURCE_MISS | SOURCE_AT_L2},
        {SPE_EVENT_L1_REFILL, 0, SOURCE_MISS | SOURCE_AT_L1},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if ((events & (rules[i].set | rules[i].clear)) == rules[i].set)
            return rules[i].level | (events & SPE_EVENT_REMOTE ? SOURCE_REMOTE : 0);
    }
    return SOURCE_LEVEL_NONE | SOURCE_NUMBER(NUMBER_NONE);
}

static uint64_t origin_of(struct spe_access access)
{
    bool is_store = access.operation & SPE_MEMORY_STORE;
    if (is_store && access.dialect != DIALECT_NONE)
        return SOURCE_LEVEL_NONE | SOURCE_NUMBER(NUMBER_NONE) | SOURCE_SNOOP_UNKNOWN;
    unsigned table = access.dialect == DIALECT_CORTEX ? DIALECT_NEOVERSE : access.dialect;
    uint64_t word = access.source < SOURCE_VALUE_COUNT ? tables[table][access.source] : 0;
    if (!word)
        word = level_of_events(access.events);
    if ((access.events & SPE_EVENT_SNOOPED) && !(word & (SOURCE_SNOOP_NONE | SOURCE_HITM)))
        word |= access.events & SPE_EVENT_MODIFIED ? SOURCE_HITM : SOURCE_SNOOP_HIT;
    return word;
}

uint64_t spe_data_source(struct spe_access access)
{
    uint64_t word = origin_of(access);
    word |= access.operation & SPE_MEMORY_STORE ? SOURCE_STORE : SOURCE_LOAD;
    if (spe_memory_is_extended(access.operation) &&
        (access.operation & (SPE_MEMORY_ATOMIC | SPE_MEMORY_EXCLUSIVE)))
        word |= SOURCE_LOCKED;
    if (access.events & SPE_EVENT_TLB_ACCESS)
        word |= SOURCE_TLB_WALKER |
                (access.events & SPE_EVENT_TLB_WALK ? SOURCE_TLB_MISS : SOURCE_TLB_HIT);
    return word;
}
