/*
 * The fastest walk, for while the listener only counts instructions. It calls nothing, and lets
 * time stand until it ends.
 */
#include "decoder/pt/walker.h"

#ifdef HAVE_LIBIPT
#include "decoder/pt/walker_state.h"

enum {
    NO_BITS = 1,
};

struct skim {
    const uint8_t *at, *last;
    const uint8_t *used; /* the packet whose time holds */
    uint64_t ip, last_ip;
    uint64_t quiet; /* instructions */
    uint8_t bits;
    unsigned return_top, return_count; /* the walker's, kept in registers */
};

static inline bool is_short_tnt(uint8_t first)
{
    return !(first & 1) && first > IPT_EXTENDED;
}

/* Moves on to the next TNT or TIP, and gives its first byte; 0 at the last. */
static inline uint8_t peek(struct skim *skim)
{
    while (skim->at < skim->last) {
        uint8_t first = *skim->at;
        if (LIKELY(first && (first & 3) != 3 && first != IPT_MTC_OPCODE))
            return first;
        skim->at += first ? ipt_clock_packet_size(skim->at) : 1;
    }
    return 0;
}

static inline bool take_tip(struct skim *skim, uint8_t first)
{
    uint64_t to = first & 1 ? ipt_tip_target(skim->at, skim->last_ip) : 0;
    if (UNLIKELY(!to))
        return false;
    unsigned size = ipt_tip_size(first);
    skim->used = skim->at;
    skim->at += size;
    skim->ip = skim->last_ip = to;
    return true;
}

/* For a return whose bit has been taken. If there is no caller, that is put back. */
static inline bool return_to_caller(const struct ipt_walker *walker, struct skim *skim)
{
    if (UNLIKELY(!skim->return_count)) {
        skim->bits += (uint8_t)BIT(ipt_bit_count(skim->bits) + 1);
        return false;
    }
    skim->ip = walker->returns[skim->return_top-- % IPT_RETURN_RING];
    skim->return_count--;
    return true;
}

static inline bool take_return(const struct ipt_walker *walker, struct skim *skim)
{
    uint8_t first = skim->bits == NO_BITS ? peek(skim) : 0;
    if (!is_short_tnt(first)) {
        if (!take_tip(skim, first))
            return false;
        skim->return_top -= skim->return_count > 0;
        skim->return_count -= skim->return_count > 0;
        return true;
    }
    uint8_t marker = (uint8_t)BIT(ipt_bit_count(first));
    if (UNLIKELY(!(first & marker >> 1)))
        return false;
    skim->used = skim->at++;
    skim->bits = (uint8_t)(first - marker) >> 1;
    return return_to_caller(walker, skim);
}

static inline void push_calls(struct ipt_walker *walker, struct skim *skim,
                              const struct ipt_summary *path)
{
    for (unsigned i = 0; i < IPT_SUMMARY_CALLS; i++)
        walker->returns[(skim->return_top + 1 + i) % IPT_RETURN_RING] =
            skim->ip + (uint64_t)path->returns[i];
    skim->return_top += path->open_calls;
    skim->return_count = ipt_returns_kept(skim->return_count, path->most_calls) + path->open_calls;
}

/* For the branch that the path stops before. */
static inline bool take_exit(struct ipt_walker *walker, struct skim *skim,
                             const struct ipt_summary *path)
{
    uint64_t after = skim->ip + path->next_size;
    if (path->stop == IPT_STOP_FOR_CALLER)
        return return_to_caller(walker, skim);
    if (path->stop == IPT_STOP_FOR_RETURN)
        return take_return(walker, skim);
    if (path->stop > IPT_STOP_FOR_CALL || !take_tip(skim, peek(skim)))
        return false;
    bool is_call = path->stop == IPT_STOP_FOR_CALL;
    walker->returns[(skim->return_top + 1) % IPT_RETURN_RING] = after;
    skim->return_top += is_call;
    skim->return_count = (unsigned)min_u64(skim->return_count + is_call, IPT_RETURN_STACK);
    return true;
}

/* Gives the bits of the summary that it lacks, or 0 if it has stopped for another reason. */
static uint8_t take_paths(struct ipt_walker *walker, struct skim *state)
{
    const struct ipt_summary *summaries = walker->paths->summaries;
    const size_t mask = walker->paths->summary_mask;
    const uint32_t epoch = (uint32_t)walker->blocks->epoch;
    struct skim skim = *state;
    uint8_t lacking = 0;
    for (;;) {
        uint8_t first = skim.bits == NO_BITS ? peek(&skim) : 0;
        bool is_fresh = is_short_tnt(first);
        uint8_t bits = is_fresh ? first >> 1 : skim.bits;
        const struct ipt_summary *path = &summaries[ipt_summary_slot(skim.ip, bits, mask)];
        if (UNLIKELY(path->start != skim.ip || path->bits != bits || path->epoch != epoch)) {
            lacking = bits;
            break;
        }
        if (UNLIKELY(skim.quiet < path->instructions))
            break;
        /* A packet is read only once a branch needs it. */
        if (is_fresh && UNLIKELY(!path->needs_bit))
            break;
        if (is_fresh)
            skim.used = skim.at++;
        skim.bits = path->rest;
        skim.quiet -= path->instructions;
        if (path->most_calls)
            push_calls(walker, &skim, path);
        skim.ip += (uint64_t)path->end;
        if (path->stop == IPT_STOP_FOR_BIT) {
            if (UNLIKELY(bits == NO_BITS))
                break;
        } else if (UNLIKELY(!take_exit(walker, &skim, path))) {
            skim.quiet += path->next_count;
            break;
        }
    }
    *state = skim;
    return lacking;
}

static bool is_quiet_at(struct ipt_walker *walker, const struct ipt_time_mark *mark)
{
    return walker->listener->stays_quiet(walker->listener, min_u64(mark->tsc, walker->latest_tsc));
}

/* Where to let time catch up: at the last quiet mark or, from there, at the one after it. */
static uint32_t end_of_quiet(struct ipt_walker *walker)
{
    const struct ipt_time_mark *low = walker->at.next_mark;
    if (!low)
        return UINT32_MAX;
    const struct ipt_time_mark *high =
        walker->segment.marks.items + walker->segment.marks.count - 1;
    if (is_quiet_at(walker, high))
        return UINT32_MAX;
    if (!is_quiet_at(walker, low))
        return low->offset;
    while (high - low > 1) {
        const struct ipt_time_mark *middle = low + (high - low) / 2;
        *(is_quiet_at(walker, middle) ? &low : &high) = middle;
    }
    return low->offset;
}

void ipt_skim(struct ipt_walker *walker, struct ipt_sprint *sprint)
{
    struct ipt_listener *listener = walker->listener;
    const uint8_t *bytes = sprint->bytes;
    for (uint64_t quiet;
         sprint->bit_count <= IPT_PATH_BITS && (quiet = listener->quiet(listener));) {
        uint64_t marker = BIT(sprint->bit_count);
        struct skim skim = {.at = bytes + sprint->at,
                            .last = bytes + min_u64(sprint->last, end_of_quiet(walker)),
                            .used = bytes + walker->at.offset,
                            .ip = sprint->ip,
                            .last_ip = sprint->last_ip,
                            .quiet = quiet,
                            .bits = (uint8_t)(marker | (sprint->bits & (marker - 1))),
                            .return_top = walker->return_top,
                            .return_count = walker->return_count};
        ipt_check_summaries(walker->paths);
        uint8_t lacking = take_paths(walker, &skim);
        sprint->at = (uint32_t)(skim.at - bytes);
        sprint->bits = skim.bits;
        sprint->bit_count = ipt_bit_count(skim.bits);
        sprint->ip = skim.ip;
        walker->return_top = skim.return_top;
        walker->return_count = skim.return_count;
        sprint->last_ip = skim.last_ip;
        ipt_advance(walker, (uint64_t)(skim.used - bytes));
        if (skim.quiet != quiet)
            listener->skipped(listener, quiet - skim.quiet);
        uint64_t epoch = walker->blocks->epoch;
        if (!lacking || !ipt_summarise(walker->paths, skim.ip, lacking) ||
            epoch != walker->blocks->epoch)
            return;
    }
}
#endif
