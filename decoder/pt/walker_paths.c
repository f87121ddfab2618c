/*
 * The fast walk. Within a stretch it reads the packets itself and takes whole paths. At the
 * stretch's end, or at anything unusual, libipt is started again there and the slow walk goes on.
 */
#include "decoder/pt/walker.h"

#ifdef HAVE_LIBIPT
#include "decoder/pt/walker_state.h"

enum {
    LONG_TNT_SIZE = 8,
    LONG_TNT_BITS = 47,
    RESTART_SIZE = IPT_PSB_SIZE + 2 + 9 + 2 + LONG_TNT_SIZE, /* with MODE, FUP and PSBEND */
};

static void tell_blocks(struct ipt_walker *walker, const struct ipt_path *path)
{
    struct ipt_listener *listener = walker->listener;
    uint64_t wanted =
        listener->only_branches ? path->taken : UINT64_MAX >> (64 - path->block_count);
    for (; wanted; wanted &= wanted - 1) {
        unsigned i = (unsigned)__builtin_ctzll(wanted);
        const struct ipt_block *block = path->blocks[i];
        walker->at.ip = block->start;
        listener->ran(listener, block, block->count,
                      path->taken & BIT(i) ? IPT_BRANCHED : IPT_WENT_ON,
                      i + 1 < path->block_count ? path->blocks[i + 1]->start : path->end);
    }
}

static inline void run_path(struct ipt_walker *walker, struct ipt_sprint *sprint,
                            const struct ipt_path *path)
{
    if (path->block_count)
        tell_blocks(walker, path);
    if (path->most_calls) {
        walker->return_count = ipt_returns_kept(walker->return_count, path->most_calls);
        for (uint64_t calls = path->calls; calls; calls &= calls - 1)
            ipt_push_return(walker, ipt_block_end(path->blocks[__builtin_ctzll(calls)]));
    }
    sprint->ip = path->end;
}

/* For a block whose target the packets or the return stack have given. */
static inline void run_jump(struct ipt_walker *walker, struct ipt_sprint *sprint,
                            const struct ipt_block *block, uint64_t to)
{
    walker->at.ip = block->start;
    walker->listener->ran(walker->listener, block, block->count, IPT_BRANCHED, to);
    sprint->ip = to;
}

/* Moves on to the next TNT or TIP, and gives its first byte; 0 at the one that is libipt's. */
static inline uint8_t peek(struct ipt_sprint *sprint)
{
    for (; sprint->at < sprint->last; sprint->at++) {
        uint8_t first = sprint->bytes[sprint->at];
        if (LIKELY(first && !(first & 1)) || ipt_tip_size(first))
            return first;
        if (first)
            sprint->at += ipt_clock_packet_size(sprint->bytes + sprint->at) - 1;
    }
    return 0;
}

static inline bool is_tnt(uint8_t first)
{
    return first && !(first & 1);
}

/* False if the code may be another by then. */
static inline bool reach(struct ipt_walker *walker, uint32_t offset)
{
    const struct ipt_time_mark *mark = walker->at.next_mark;
    if (LIKELY(!mark || mark->offset > offset)) {
        walker->at.offset = offset;
        return true;
    }
    uint64_t epoch = walker->blocks->epoch;
    ipt_advance(walker, offset);
    return epoch == walker->blocks->epoch;
}

static inline bool take_tnt(struct ipt_walker *walker, struct ipt_sprint *sprint, uint8_t first)
{
    if (!reach(walker, sprint->at))
        return false;
    bool is_long = first == IPT_EXTENDED;
    sprint->bits = UNLIKELY(is_long) ? load_u64(sprint->bytes + sprint->at) >> 16 : first >> 1u;
    sprint->bit_count = ipt_bit_count(sprint->bits);
    sprint->at += is_long ? LONG_TNT_SIZE : 1;
    return true;
}

/* The TIP is next, and may have been put off until after the bits in hand. */
static inline bool take_tip(struct ipt_walker *walker, struct ipt_sprint *sprint,
                            const struct ipt_block *block)
{
    const uint8_t *packet = sprint->bytes + sprint->at;
    unsigned size = ipt_tip_size(*packet);
    uint64_t to = ipt_tip_target(packet, sprint->last_ip);
    if (UNLIKELY(!to))
        return false;
    reach(walker, sprint->at);
    sprint->at += size;
    sprint->last_ip = to;
    if (block->exit == IPT_EXIT_RETURN)
        ipt_pop_return(walker);
    else if (block->exit == IPT_EXIT_INDIRECT_CALL)
        ipt_push_return(walker, ipt_block_end(block));
    run_jump(walker, sprint, block, to);
    if (UNLIKELY(block->exit >= IPT_EXIT_SYSCALL))
        ipt_jump(walker, to, true);
    return true;
}

static inline bool take_return(struct ipt_walker *walker, struct ipt_sprint *sprint,
                               const struct ipt_block *block)
{
    if (!sprint->bit_count) {
        uint8_t first = peek(sprint);
        if (ipt_tip_size(first))
            return take_tip(walker, sprint, block);
        if (!first || !take_tnt(walker, sprint, first))
            return false;
    }
    if (!(sprint->bits & BIT(sprint->bit_count - 1)) || !walker->return_count)
        return false;
    sprint->bit_count--;
    run_jump(walker, sprint, block, ipt_pop_return(walker));
    return true;
}

/* Gives the block that it stopped before, if it has looked that up. */
static const struct ipt_block *run(struct ipt_walker *walker, struct ipt_sprint *sprint)
{
    for (;;) {
        if (walker->listener->quiet)
            ipt_skim(walker, sprint);
        unsigned given = (unsigned)min_u64(sprint->bit_count, IPT_PATH_BITS);
        unsigned kept = sprint->bit_count - given;
        const struct ipt_path *path =
            ipt_paths_at(walker->paths, sprint->ip,
                         (uint8_t)(BIT(given) | (sprint->bits >> kept & (BIT(given) - 1))));
        if (UNLIKELY(!path)) {
            walker->out_of_memory = true;
            return NULL;
        }
        run_path(walker, sprint, path);
        sprint->bit_count = kept + ipt_bit_count(path->rest);
        bool goes_on = false;
        if (path->stop == IPT_STOP_FOR_BIT) {
            uint8_t first = kept ? 0 : peek(sprint);
            goes_on = kept || (is_tnt(first) && take_tnt(walker, sprint, first));
        } else if (path->stop == IPT_STOP_FOR_RETURN) {
            goes_on = take_return(walker, sprint, path->next);
        } else if (path->stop != IPT_STOP_IN_DOUBT) {
            goes_on = ipt_tip_size(peek(sprint)) && take_tip(walker, sprint, path->next);
        }
        if (UNLIKELY(!goes_on))
            return path->next;
    }
}

/*
 * Leaves libipt as if it had read all before `at` itself: over the packets just used go a PSB+
 * with the mode and the last address, and a TNT with the unused bits after one that is taken from
 * it here.
 */
static void restart_libipt(struct ipt_walker *walker, const struct ipt_stretch *stretch,
                           const struct ipt_sprint *sprint)
{
    uint64_t bits = sprint->bits & (BIT(sprint->bit_count) - 1);
    const struct pt_packet packets[] = {
        {.type = ppt_psb},
        {.type = ppt_pad}, /* for the mode, which libipt 2.0 could not write whole */
        {.type = ppt_pad},
        {.type = ppt_fup, .payload.ip = {pt_ipc_full, sprint->last_ip}},
        {.type = ppt_psbend},
        {.type = ppt_tnt_64, .payload.tnt = {(uint8_t)(sprint->bit_count + 1), bits}},
    };
    uint64_t start = sprint->at - RESTART_SIZE, ip;
    struct pt_encoder *encoder = pt_alloc_encoder(&walker->config);
    walker->out_of_memory |= !encoder;
    pt_enc_sync_set(encoder, start);
    for (size_t i = 0; i < COUNT_OF(packets); i++)
        pt_enc_next(encoder, &packets[i]);
    pt_free_encoder(encoder);
    memcpy(walker->segment.bytes + start + IPT_PSB_SIZE, stretch->mode, sizeof stretch->mode);
    int status = pt_qry_sync_set(walker->query, &ip, start), taken;
    while (status >= 0 && (status & pts_event_pending))
        status = pt_qry_event(walker->query, &walker->event, sizeof walker->event);
    walker->status = status < 0 ? status : pt_qry_cond_branch(walker->query, &taken);
    walker->bits_left = sprint->bit_count;
    walker->tnt_search = sprint->at;
}

/* Whether the TNT that ends at `end` is still libipt's next answer, though it is at `offset`. */
static bool is_read_ahead(const struct ipt_segment *segment, uint64_t end, uint64_t offset)
{
    while (end < offset && !segment->bytes[end])
        end++;
    return IPT_READS_AHEAD && end == offset;
}

/* The stretch in which libipt's next answer lies, made to start there; or NULL. */
static struct ipt_stretch *find_stretch(struct ipt_walker *walker)
{
    const struct ipt_segment *segment = &walker->segment;
    uint64_t offset = ipt_query_offset(walker);
    while (walker->next_stretch < segment->stretches.count &&
           segment->stretches.items[walker->next_stretch].last <= offset)
        walker->next_stretch++;
    if (walker->next_stretch == segment->stretches.count)
        return NULL;
    struct ipt_stretch *stretch = &segment->stretches.items[walker->next_stretch];
    if (offset < stretch->start)
        return NULL;
    struct ipt_packet_context context = {0};
    struct ipt_packet packet;
    /* From where the last TNT in use ends, to see that libipt has not put another aside. */
    for (uint64_t at = min_u64(walker->tnt_search, stretch->start);
         ipt_packet_read(&context, segment->bytes + at, segment->size - at, &packet);
         at += packet.size) {
        bool is_unused = packet.type == IPT_TNT && packet.detail && at >= walker->tnt_search;
        if (at >= offset || (is_unused && is_read_ahead(segment, at + packet.size, offset)))
            return at == stretch->start && at >= RESTART_SIZE ? stretch : NULL;
        if (is_unused)
            break;
        walker->tnt_search = max_u64(walker->tnt_search, at + packet.size);
        if (at < stretch->start)
            continue;
        stretch->start += packet.size;
        if (packet.type == IPT_TIP)
            stretch->last_ip = ipt_packet_ip(&packet, stretch->last_ip);
    }
    return NULL;
}

const struct ipt_block *ipt_follow_paths(struct ipt_walker *walker)
{
    struct ipt_stretch *stretch = find_stretch(walker);
    if (!stretch)
        return NULL;
    struct ipt_sprint sprint = {.bytes = walker->segment.bytes,
                                .at = stretch->start,
                                .last = stretch->last,
                                .ip = walker->at.ip,
                                .last_ip = stretch->last_ip};
    const struct ipt_block *next = run(walker, &sprint);
    walker->at.ip = sprint.ip;
    /* A full packet leaves no room for the extra bit, so it goes back unread. */
    if (sprint.bit_count == LONG_TNT_BITS) {
        sprint.at -= LONG_TNT_SIZE;
        sprint.bit_count = 0;
    }
    if (sprint.at != stretch->start)
        restart_libipt(walker, stretch, &sprint);
    stretch->start = sprint.at;
    stretch->last_ip = sprint.last_ip;
    return next;
}
#endif
