#include "synth/flow/listings.h"

#include "symbols/binary/binary.h"
#include "synth/flow/state.h"

enum {
    MOST_BYTES = 16 << 20,
    LONGEST_STUDIED = 256 * 1024,
};

struct function_key {
    const struct binary *binary;
    uint64_t start;
};

struct function_frame {
    struct function_key key;
    struct frame_use use;
};

void listings_init(struct listings *listings, struct machine *machine, enum arch arch)
{
    listings->machine = machine;
    listings->arch = arch;
    listings->frames = TABLE_OF(struct function_frame, struct function_key);
}

static void forget_listings(struct listings *listings)
{
    if (listings->bytes)
        memset(listings->recent, 0, sizeof listings->recent);
    arena_free(&listings->arena);
    listings->bytes = 0;
}

void listings_clear(struct listings *listings)
{
    forget_listings(listings);
    table_free(&listings->frames);
}

struct access_traits access_traits_of(const struct insn *insn, unsigned index,
                                      enum access_place place, bool in_kernel)
{
    const struct insn_access *access = &insn->accesses[index];
    const struct address_expression *address = &access->address;
    return (struct access_traits){
        .size = access->size,
        .flags = SAMPLE_INFERRED | SAMPLE_EXACT | (in_kernel ? SAMPLE_KERNEL : 0) |
                 (access->reads ? SAMPLE_LOAD : 0) | (access->writes ? SAMPLE_STORE : 0) |
                 (access->atomic ? SAMPLE_LOCKED : 0),
        .length = insn->length,
        .is_in_frame = place != PLACE_ELSEWHERE,
        .is_certain = address->base == REGISTER_NONE && address->index == REGISTER_NONE &&
                      !address->thread_local && !access->is_bit_string};
}

static bool find_frame_use(struct listings *listings, const struct flow_context *who, uint64_t ip,
                           struct frame_use *use)
{
    struct image_address image;
    uint64_t start, end;
    *use = frame_use_of(listings->arch, NULL, 0);
    if (!machine_image_address(listings->machine, who->pid, who->time, ip, &image) ||
        !binary_function_bounds(image.binary, image.address, &start, &end) ||
        end - start > LONGEST_STUDIED)
        return true;
    bool is_new;
    struct function_frame *frame =
        table_insert(&listings->frames, &(struct function_key){image.binary, start}, &is_new);
    if (!frame)
        return false;
    if (is_new) {
        size_t size;
        const uint8_t *code = binary_bytes(image.binary, start, &size);
        frame->use =
            code && size >= end - start ? frame_use_of(listings->arch, code, end - start) : *use;
    }
    *use = frame->use;
    return true;
}

static const struct listing *make(struct listings *listings, const struct flow_context *who,
                                  const struct flow_range *range)
{
    struct frame_use use;
    size_t bytes = sizeof(struct listing) + range->count * sizeof(struct listed_insn);
    if (listings->bytes > MOST_BYTES)
        forget_listings(listings);
    listings->bytes += bytes + range->size;
    struct listing *listing = arena_array(&listings->arena, 1, bytes);
    if (!listing || !(listing->code = arena_copy(&listings->arena, range->code, range->size, 1)) ||
        !find_frame_use(listings, who, range->start, &use))
        return NULL;
    listing->start = range->start;
    listing->size = range->size;
    listing->pid = who->pid;
    for (uint32_t index = 0, offset = 0; index < range->count; index++) {
        struct listed_insn *listed = &listing->insns[listing->count];
        struct insn *insn = &listed->tracked.insn;
        unsigned length = flow_length_of(range, index);
        if (!insn_decode(listings->arch, range->code + offset, length, range->start + offset,
                         insn) ||
            insn->length != length)
            *insn = (struct insn){0};
        tracked_insn_prepare(&listed->tracked, &use);
        for (unsigned i = 0; i < insn->access_count; i++) {
            listed->traits[i] =
                access_traits_of(insn, i, listed->tracked.places[i], who->in_kernel);
            /* Pushes, pops, calls and returns are not what a programmer means by an access. */
            listed->explicit_accesses |= (uint8_t)(!insn->accesses[i].implicit << i);
        }
        listed->ip = range->start + offset;
        listed->starts_part = !insn->length || (listing->count + 1) % LISTED_AT_ONCE == 0;
        listing->count +=
            !insn->length || insn->access_count || insn->written || insn->flow == FLOW_RETURN;
        offset += length;
    }
    return listing;
}

const struct listing *listings_get(struct listings *listings, const struct flow_context *who,
                                   const struct flow_range *range)
{
    size_t slot = (range->start ^ range->start >> 15 ^ range->size << 7) % RECENT_LISTINGS;
    const struct listing *listing = listings->recent[slot];
    /* Comparing the bytes keeps the cache true. */
    if (LIKELY(listing && listing->start == range->start && listing->size == range->size &&
               listing->pid == who->pid && memcmp(listing->code, range->code, range->size) == 0))
        return listing;
    listing = make(listings, who, range);
    listings->recent[slot] = listing;
    return listing;
}
