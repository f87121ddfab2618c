#include "synth/data_source.h"

enum {
    CYCLES_STORE_HIT = 1,
    CYCLES_LOAD_HIT = 4,
};

#define ANY_RAM (SOURCE_LOCAL_RAM | SOURCE_REMOTE_RAM | SOURCE_FAR_RAM)
#define ANY_REMOTE_LEVEL                                                                           \
    (SOURCE_REMOTE_RAM | SOURCE_FAR_RAM | SOURCE_REMOTE_CACHE | SOURCE_FAR_CACHE)

static unsigned level_number_of(uint64_t word)
{
    return (unsigned)bits_of(word, 33, 36);
}

static unsigned hops_of(uint64_t word)
{
    return (unsigned)bits_of(word, 43, 45);
}

static enum memory_level level_of(uint64_t word)
{
    static const uint8_t by_number[NUMBER_NONE + 1] = {
        [NUMBER_L0] = LEVEL_L1,
        [NUMBER_L1] = LEVEL_L1,
        [NUMBER_FILL_BUFFER] = LEVEL_FILL_BUFFER,
        [NUMBER_L2_MISS_BUFFER] = LEVEL_FILL_BUFFER,
        [NUMBER_L2] = LEVEL_L2,
        [NUMBER_L3] = LEVEL_LLC,
        [NUMBER_L4] = LEVEL_LLC,
        [NUMBER_MEMORY_SIDE_CACHE] = LEVEL_LLC,
        [NUMBER_ANY_CACHE] = LEVEL_LLC,
        [NUMBER_RAM] = LEVEL_DRAM,
        [NUMBER_PERSISTENT] = LEVEL_DRAM,
        [NUMBER_CXL] = LEVEL_DRAM,
        [NUMBER_IO] = LEVEL_IO,
        [NUMBER_UNCACHED] = LEVEL_UNCACHED,
    };
    /* Before the number, because Sandy Bridge's remote DRAM is numbered L3. */
    if (word & ANY_RAM)
        return LEVEL_DRAM;
    if (word & SOURCE_UNCACHED)
        return LEVEL_UNCACHED;
    if (by_number[level_number_of(word)] != LEVEL_UNKNOWN)
        return by_number[level_number_of(word)];
    if (word & SOURCE_IO)
        return LEVEL_IO;
    if (word & (SOURCE_L3 | SOURCE_REMOTE_CACHE | SOURCE_FAR_CACHE))
        return LEVEL_LLC;
    if (word & SOURCE_L2)
        return LEVEL_L2;
    if (word & SOURCE_FILL_BUFFER)
        return LEVEL_FILL_BUFFER;
    return word & SOURCE_L1 ? LEVEL_L1 : LEVEL_UNKNOWN;
}

/* The newest field that is filled in decides: AMD sets the older ones for a neighbouring CCX. */
static bool is_remote(uint64_t word)
{
    if (hops_of(word) != HOPS_UNSET)
        return hops_of(word) > HOPS_SAME_NODE;
    if (word & SOURCE_REMOTE)
        return true;
    unsigned number = level_number_of(word);
    return (number == NUMBER_UNSET || number == NUMBER_NONE) && (word & ANY_REMOTE_LEVEL);
}

static unsigned snoop_flag_of(uint64_t word)
{
    if (word & SOURCE_HITM)
        return SAMPLE_HITM;
    if (word & SOURCE_PEER)
        return SAMPLE_PEER;
    return word & (SOURCE_SNOOP_HIT | SOURCE_FORWARD) ? SAMPLE_SNOOP_HIT : 0;
}

struct access_class data_source_classify(uint64_t data_source)
{
    unsigned flags = snoop_flag_of(data_source);
    enum memory_level level = level_of(data_source);
    if (flags & (SAMPLE_HITM | SAMPLE_PEER)) {
        /* Another cache answered, whatever the level claims. */
        if (level == LEVEL_UNKNOWN || level == LEVEL_DRAM)
            level = LEVEL_LLC;
    } else if ((data_source & (SOURCE_MISS | SOURCE_HIT)) == SOURCE_MISS) {
        flags |= SAMPLE_MISS;
    }
    if (data_source & SOURCE_LOAD)
        flags |= SAMPLE_LOAD;
    else if (data_source & SOURCE_STORE)
        flags |= SAMPLE_STORE;
    if (is_remote(data_source))
        flags |= SAMPLE_REMOTE;
    if (data_source & SOURCE_LOCKED)
        flags |= SAMPLE_LOCKED;
    if (data_source & SOURCE_BLOCKED_DATA)
        flags |= SAMPLE_BLOCKED_DATA;
    if (data_source & SOURCE_BLOCKED_ADDRESS)
        flags |= SAMPLE_BLOCKED_ADDRESS;

    bool left_l1 = level > LEVEL_L1 || (flags & SAMPLE_MISS);
    uint8_t hit_cycles = flags & SAMPLE_STORE ? CYCLES_STORE_HIT : CYCLES_LOAD_HIT;
    return (struct access_class){(uint16_t)flags, (uint8_t)level,
                                 left_l1 ? CYCLES_MISS : hit_cycles};
}

bool data_source_tells_snoop(uint64_t data_source)
{
    return data_source & (SOURCE_SNOOP_NONE | SOURCE_SNOOP_HIT | SOURCE_SNOOP_MISS | SOURCE_HITM |
                          SOURCE_FORWARD | SOURCE_PEER);
}

/* Alternatives within one field of the text. */
struct alternatives {
    struct buffer *out;
    size_t count;
};

static void add_alternative(struct alternatives *list, const char *name)
{
    if (list->count++)
        buffer_puts(list->out, " or ");
    buffer_puts(list->out, name);
}

/* `names` stand for the bits of `mask` from 0 up; a NULL is left out. */
static void add_mask(struct alternatives *list, uint64_t mask, const char *const *names,
                     size_t count)
{
    for (unsigned bit = 0; bit < count; bit++) {
        if ((mask & BIT(bit)) && names[bit])
            add_alternative(list, names[bit]);
    }
}

static void format_outcome(struct buffer *out, bool hit, bool miss)
{
    buffer_puts(out, hit ? " hit" : "");
    buffer_puts(out, miss ? " miss" : "");
}

static void format_operation(struct buffer *out, uint64_t word)
{
    static const char *const names[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"};
    uint64_t mask = bits_of(word, 0, 4);
    buffer_puts(out, mask ? names[__builtin_ctzll(mask)] : "No");
}

static void format_level(struct buffer *out, uint64_t word)
{
    /* clang-format off */
    static const char *const levels[] = {
        "N/A", NULL, NULL, "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
        "Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached"};
    static const char *const numbers[] = {
        NULL, "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL", "I/O",
        "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A"};
    static const char *const distances[] = {
        NULL, "core, same node ", "node, same socket ", "socket, same board ", "board "};
    /* clang-format on */
    struct alternatives list = {out, 0};
    unsigned hops = hops_of(word);
    if (word & SOURCE_REMOTE)
        buffer_puts(out, "Remote ");
    if (hops == HOPS_UNSET)
        add_mask(&list, bits_of(word, 5, 18), levels, COUNT_OF(levels));
    else if (hops < COUNT_OF(distances))
        buffer_puts(out, distances[hops]);
    if (level_number_of(word) != NUMBER_UNSET)
        add_alternative(&list, numbers[level_number_of(word)]);
    if (!list.count)
        buffer_puts(out, "N/A");
    format_outcome(out, word & SOURCE_HIT, word & SOURCE_MISS);
}

static void format_snoop(struct buffer *out, uint64_t word)
{
    static const char *const names[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    struct alternatives list = {out, 0};
    add_mask(&list, bits_of(word, 19, 23) | bits_of(word, 38, 39) << 5, names, COUNT_OF(names));
    if (!list.count)
        buffer_puts(out, "N/A");
}

static void format_tlb(struct buffer *out, uint64_t word)
{
    static const char *const names[] = {"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"};
    struct alternatives list = {out, 0};
    add_mask(&list, bits_of(word, 26, 32), names, COUNT_OF(names));
    if (!list.count)
        buffer_puts(out, "N/A");
    format_outcome(out, word & SOURCE_TLB_HIT, word & SOURCE_TLB_MISS);
}

static void format_blocking(struct buffer *out, uint64_t word)
{
    if ((word & SOURCE_BLOCK_UNKNOWN) || !bits_of(word, 40, 42)) {
        buffer_puts(out, " N/A");
        return;
    }
    buffer_puts(out, word & SOURCE_BLOCKED_DATA ? " Data" : "");
    buffer_puts(out, word & SOURCE_BLOCKED_ADDRESS ? " Addr" : "");
}

void data_source_format(struct buffer *out, uint64_t data_source)
{
    buffer_puts(out, "|OP ");
    format_operation(out, data_source);
    buffer_puts(out, "|LVL ");
    format_level(out, data_source);
    buffer_puts(out, "|SNP ");
    format_snoop(out, data_source);
    buffer_puts(out, "|TLB ");
    format_tlb(out, data_source);
    buffer_puts(out, "|LCK ");
    buffer_puts(out, data_source & SOURCE_LOCK_UNKNOWN ? "N/A"
                     : data_source & SOURCE_LOCKED     ? "Yes"
                                                       : "No");
    buffer_puts(out, "|BLK ");
    format_blocking(out, data_source);
}
