#include "synth/dialect.h"

#include "base/zen.h"

static const struct dialect_meaning {
    enum snoop_meaning local, remote;
    /* A load whose word has all the bits of either was served by a cache of another core. */
    uint64_t proofs[2];
    bool is_ibs;
} meanings[DIALECT_COUNT] = {
    [DIALECT_PLAIN] = {SNOOP_EXACT, SNOOP_EXACT, {0}, false},
    /*
     * AMD's HITM says only that the line was modified, and the L3 holds the core's own evictions.
     * Before Zen 4, one source covers every cache of the node, and the kernel drops the state of a
     * line from another node. Zen 3 has no state at all.
     */
    [DIALECT_ZEN1] = {SNOOP_AMBIGUOUS, SNOOP_UNSEEN, {0}, true},
    [DIALECT_ZEN3] = {SNOOP_UNSEEN, SNOOP_UNSEEN, {0}, true},
    /* Other core groups have sources of their own. Without HITM the line was owned: dirty too. */
    [DIALECT_ZEN4] = {SNOOP_AMBIGUOUS, SNOOP_EXACT, {SOURCE_REMOTE_CACHE, SOURCE_FAR_CACHE}, true},
    /* "Another socket" is its memory as well as its caches. HITM comes from the snoop events. */
    [DIALECT_NEOVERSE] = {SNOOP_EXACT, SNOOP_AMBIGUOUS, {SOURCE_HITM}, false},
    /* These sit in clusters with an L3, which has no source but "the local cluster". */
    [DIALECT_CORTEX] = {SNOOP_AMBIGUOUS,
                        SNOOP_AMBIGUOUS,
                        {SOURCE_HITM, SOURCE_PEER | SOURCE_L2},
                        false},
    [DIALECT_AMPERE_ONE] = {SNOOP_EXACT, SNOOP_EXACT, {0}, false},
    /* HITM without the peer bit is a modified line in the core's own L2, or in the L3. */
    [DIALECT_HIP12] = {SNOOP_AMBIGUOUS, SNOOP_EXACT, {SOURCE_PEER}, false},
};

enum dialect dialect_of_ibs(struct x86_model cpu)
{
    unsigned generation = cpu.is_amd ? zen_generation(cpu.family, cpu.model) : 1;
    return generation < 3 ? DIALECT_ZEN1 : generation == 3 ? DIALECT_ZEN3 : DIALECT_ZEN4;
}

enum dialect dialect_of_midr(uint64_t midr)
{
    /* clang-format off */
    static const uint32_t parts[DIALECT_COUNT][10] = {
        [DIALECT_NEOVERSE] = {0x41d0c, 0x41d49, 0x41d40, 0x41d4f, 0x41d84, 0x41d83, /* N1 to V3AE */
                              0x4e010,  /* NVIDIA Olympus */
                              0x6dd49}, /* Azure Cobalt 100, an N2 */
        [DIALECT_CORTEX] = {0x41d4b, 0x41d4d, 0x41d81, 0x41d89, 0x41d87,  /* A78C to A725 */
                            0x41d44, 0x41d4c, 0x41d4e, 0x41d82, 0x41d85}, /* X1 to X925 */
        [DIALECT_AMPERE_ONE] = {0xc0ac4},
        [DIALECT_HIP12] = {0x48d06},
    };
    /* clang-format on */
    uint64_t maker_and_part = bits_of(midr, 24, 31) << 12 | bits_of(midr, 4, 15);
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++)
        for (size_t i = 0; i < COUNT_OF(parts[0]) && parts[dialect][i]; i++)
            if (parts[dialect][i] == maker_and_part)
                return dialect;
    return DIALECT_NONE;
}

struct access_class dialect_classify(enum dialect dialect, uint64_t data_source)
{
    const struct dialect_meaning *meaning = &meanings[dialect];
    struct access_class class = data_source_classify(data_source);
    /* AMD's "one hop" stays in the node, which Linux 6.1 has no hop count to say. */
    if (meaning->is_ibs && (data_source & SOURCE_REMOTE_CACHE))
        class.flags &= (uint16_t)~SAMPLE_REMOTE;
    /* IBS names the level of every hit in L1 or L2, and of no store beyond them. */
    if (meaning->is_ibs && class.level == LEVEL_UNKNOWN)
        class.assumed_latency = CYCLES_MISS;
    for (size_t i = 0; i < COUNT_OF(meaning->proofs) && meaning->proofs[i]; i++)
        if ((class.flags & SAMPLE_LOAD) && !(~data_source & meaning->proofs[i]))
            class.flags |= SAMPLE_OTHER_CORE;
    return class;
}

/* Samples that cannot be flagged leave the flags of the others as good as they were. */
static enum snoop_meaning warier(enum snoop_meaning a, enum snoop_meaning b)
{
    return a == SNOOP_UNSEEN || b == SNOOP_AMBIGUOUS ? b : a;
}

void dialect_describe(enum dialect dialect, struct sampling *sampling)
{
    const struct dialect_meaning *meaning = &meanings[dialect];
    sampling->local_snoops = warier(sampling->local_snoops, meaning->local);
    sampling->remote_snoops = warier(sampling->remote_snoops, meaning->remote);
    sampling->hides_updates |= meaning->is_ibs;
    sampling->misses_lack_levels |= meaning->is_ibs;
}
