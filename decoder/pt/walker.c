#include "decoder/pt/walker.h"

#ifdef HAVE_LIBIPT
#include <stdlib.h>

#include "decoder/pt/walker_state.h"

struct ipt_walker *ipt_walker_create(const struct ipt_settings *settings, struct ipt_blocks *blocks,
                                     struct ipt_listener *listener)
{
    struct ipt_walker *walker = calloc(1, sizeof *walker);
    if (!walker || !(walker->paths = ipt_paths_create(blocks))) {
        free(walker);
        return NULL;
    }
    walker->settings = *settings;
    walker->blocks = blocks;
    walker->listener = listener;
    pt_config_init(&walker->config);
    ipt_choose_errata(settings, &walker->config);
    return walker;
}

void ipt_walker_destroy(struct ipt_walker *walker)
{
    if (walker) {
        ipt_segment_free(&walker->segment);
        ipt_paths_destroy(walker->paths);
    }
    free(walker);
}

const struct ipt_position *ipt_walker_position(const struct ipt_walker *walker)
{
    return &walker->at;
}

void ipt_walker_reset(struct ipt_walker *walker)
{
    walker->at = (struct ipt_position){0};
    walker->is_lost = walker->is_aborting = walker->has_next_mode = walker->out_of_memory = false;
    walker->cycles_before = 0;
    ipt_blocks_set_mode(walker->blocks, IPT_MODE_LONG);
}

/* Takes in the result of a branch query. False if the trace holds something else next. */
static inline bool answered(struct ipt_walker *walker, int status)
{
    if (UNLIKELY(status < 0)) {
        if (status != -pte_bad_query)
            walker->status = status;
        return false;
    }
    walker->status = status;
    walker->loop_steps = 0;
    walker->has_paging = false;
    return true;
}

/* libipt does not tell when it starts on a packet's bits, which is when time moves on. */
static void enter_tnt(struct ipt_walker *walker)
{
    const struct ipt_segment *segment = &walker->segment;
    struct ipt_packet_context context = {0};
    struct ipt_packet packet;
    for (uint64_t at = walker->tnt_search;
         at < segment->size &&
         ipt_packet_read(&context, segment->bytes + at, segment->size - at, &packet);
         at += packet.size) {
        if (packet.type == IPT_TNT && packet.detail) {
            walker->tnt_search = at + packet.size;
            walker->bits_left = packet.detail - 1u;
            ipt_advance(walker, at);
            return;
        }
    }
    walker->tnt_search = segment->size;
}

static inline bool take_bit(struct ipt_walker *walker, int *taken)
{
    if (!answered(walker, pt_qry_cond_branch(walker->query, taken)))
        return false;
    if (walker->bits_left)
        walker->bits_left--;
    else
        enter_tnt(walker);
    return true;
}

static bool take_target(struct ipt_walker *walker, uint64_t *to)
{
    *to = 0;
    uint64_t offset = ipt_query_offset(walker);
    if (walker->status < 0 || !answered(walker, pt_qry_indirect_branch(walker->query, to)))
        return false;
    ipt_advance(walker, offset);
    return true;
}

static uint64_t last_instruction(const struct ipt_block *block)
{
    return ipt_block_end(block) - block->lengths[block->count - 1];
}

static void run_part(struct ipt_walker *walker, const struct ipt_block *block, unsigned count,
                     uint64_t to)
{
    if (count)
        walker->listener->ran(walker->listener, block, count, IPT_WENT_ON, to);
    walker->at.ip = to;
}

/* Runs up to `ip`, if an instruction of the block starts there. */
static bool run_until(struct ipt_walker *walker, const struct ipt_block *block, uint64_t ip)
{
    uint64_t at = block->start;
    for (unsigned count = 0; count < block->count && at <= ip; at += block->lengths[count++]) {
        if (at == ip) {
            run_part(walker, block, count, ip);
            return true;
        }
    }
    return false;
}

static void mismatch(struct ipt_walker *walker, const struct ipt_block *block)
{
    walker->at.ip = last_instruction(block);
    if (walker->status >= 0)
        ipt_lose_flow(walker, IPT_FAULT_MISMATCH);
}

/* For a block whose successor the code alone gives. */
static inline void run_direct(struct ipt_walker *walker, const struct ipt_block *block)
{
    uint64_t end = ipt_block_end(block);
    bool branches = block->exit == IPT_EXIT_JUMP || block->exit == IPT_EXIT_CALL;
    uint64_t to = branches ? block->target : end;
    if (walker->loop_steps && block->start == walker->loop_ip) {
        ipt_lose_flow(walker, IPT_FAULT_ENDLESS_LOOP);
        return;
    }
    if (!(walker->loop_steps & (walker->loop_steps + 1)))
        walker->loop_ip = block->start;
    walker->loop_steps++;
    if (ipt_is_noted_call(block))
        ipt_push_return(walker, end);
    walker->listener->ran(walker->listener, block, block->count,
                          branches ? IPT_BRANCHED : IPT_WENT_ON, to);
    walker->at.ip = to;
}

static void run_indirect(struct ipt_walker *walker, const struct ipt_block *block)
{
    int taken = 0;
    uint64_t to = block->exit == IPT_EXIT_RETURN ? ipt_pop_return(walker) : 0;
    bool is_compressed = block->exit == IPT_EXIT_RETURN && take_bit(walker, &taken);
    if (!(is_compressed ? taken : take_target(walker, &to)) || !to) {
        mismatch(walker, block);
        return;
    }
    if (block->exit == IPT_EXIT_INDIRECT_CALL)
        ipt_push_return(walker, ipt_block_end(block));
    walker->listener->ran(walker->listener, block, block->count, IPT_BRANCHED, to);
    ipt_jump(walker, to, block->exit >= IPT_EXIT_SYSCALL);
}

static inline void run_block(struct ipt_walker *walker, const struct ipt_block *block)
{
    int taken;
    if (block->exit >= IPT_EXIT_RETURN) {
        run_indirect(walker, block);
    } else if (block->exit != IPT_EXIT_CONDITIONAL) {
        run_direct(walker, block);
    } else if (take_bit(walker, &taken)) {
        uint64_t to = taken ? block->target : ipt_block_end(block);
        if (taken || !walker->listener->only_branches)
            walker->listener->ran(walker->listener, block, block->count,
                                  taken ? IPT_BRANCHED : IPT_WENT_ON, to);
        walker->at.ip = to;
    } else {
        mismatch(walker, block);
    }
}

/* The block at the current address, or NULL after dealing with its absence. */
static inline const struct ipt_block *current_block(struct ipt_walker *walker)
{
    const struct ipt_block *block = ipt_blocks_at(walker->blocks, walker->at.ip);
    if (LIKELY(block && block->count))
        return block;
    walker->out_of_memory |= !block;
    ipt_lose_flow(walker, block && block->is_invalid ? IPT_FAULT_MISMATCH : IPT_FAULT_NO_CODE);
    return NULL;
}

static void leave_trace(struct ipt_walker *walker, const struct ipt_block *block, uint64_t to)
{
    if (block->exit == IPT_EXIT_RETURN)
        ipt_pop_return(walker);
    else if (block->exit == IPT_EXIT_CALL || block->exit == IPT_EXIT_INDIRECT_CALL)
        ipt_push_return(walker, ipt_block_end(block));
    ipt_advance(walker, walker->event_offset);
    walker->listener->ran(walker->listener, block, block->count, IPT_LEFT_TRACE, to);
    walker->has_event = walker->at.is_following = false;
    walker->at.ip = 0;
}

/* A move to CR3 gives a PIP, unless a filter on that register ends the trace there. */
static bool leave_address_space(struct ipt_walker *walker, const struct ipt_block *block)
{
    if (walker->has_paging) {
        walker->has_paging = false;
        return false;
    }
    run_part(walker, block, block->count, ipt_block_end(block));
    ipt_apply_event(walker);
    return true;
}

/* A TIP.PGD stands for the next branch that needs a packet, or that leaves an address filter. */
static bool reach_disabling(struct ipt_walker *walker, const struct ipt_block *block)
{
    uint64_t to = walker->event.ip_suppressed ? 0 : walker->event.variant.disabled.ip;
    bool is_direct = block->exit == IPT_EXIT_JUMP || block->exit == IPT_EXIT_CALL;
    if (to && run_until(walker, block, to))
        ipt_apply_event(walker);
    else if (ipt_needs_packet(block) || (to && is_direct && block->target == to))
        leave_trace(walker, block, to);
    else if (!to && is_direct && walker->listener->is_filtered_out(walker->listener, block->target))
        leave_trace(walker, block, block->target); /* erratum SKL014: the packet lacks the target */
    else
        return !to && block->exit == IPT_EXIT_MOVE_TO_CR3 && leave_address_space(walker, block);
    return true;
}

static bool reach_ptwrite(struct ipt_walker *walker, const struct ipt_block *block)
{
    uint64_t ip = last_instruction(block), end = ipt_block_end(block);
    if (block->exit != IPT_EXIT_PTWRITE ||
        (!walker->event.ip_suppressed && walker->event.variant.ptwrite.ip != ip))
        return false;
    ipt_advance(walker, walker->event_offset);
    run_part(walker, block, block->count, end);
    walker->at.ip = ip;
    ipt_apply_event(walker);
    walker->at.ip = end;
    return true;
}

/* Erratum SKD022: a VM entry that ends tracing looks like an interrupt before it. */
static bool leave_by_vm_entry(struct ipt_walker *walker, uint64_t ip)
{
    if (!walker->config.errata.skd022 || walker->event.type != ptev_async_disabled)
        return false;
    const struct ipt_block *block = ipt_blocks_at(walker->blocks, walker->at.ip);
    if (!block || block->exit != IPT_EXIT_VM_ENTRY || ip != last_instruction(block))
        return false;
    leave_trace(walker, block, 0);
    return true;
}

/* An event that does not change the flow can still tell where a lost one is. */
static void resume_at_event(struct ipt_walker *walker)
{
    const struct pt_event *event = &walker->event;
    uint64_t ip = 0;
    walker->has_resumed = true;
    if (event->ip_suppressed || event->status_update || walker->settings.depth != IPT_DEPTH_CODE)
        return;
    if (event->type == ptev_ptwrite)
        ip = event->variant.ptwrite.ip;
    else if (event->type == ptev_exstop || (event->type == ptev_tsx && !event->variant.tsx.aborted))
        ipt_event_address(event, &ip);
    if (ip) {
        ipt_advance(walker, walker->event_offset);
        ipt_begin(walker, ip);
    }
}

/* One step towards the instruction that the waiting event belongs to. */
static void approach_event(struct ipt_walker *walker)
{
    const struct pt_event *event = &walker->event;
    uint64_t ip;
    bool has_address = ipt_event_address(event, &ip);
    bool is_placed = has_address || event->type == ptev_disabled || event->type == ptev_ptwrite;
    if (walker->is_lost && !walker->has_resumed)
        resume_at_event(walker);
    if (walker->at.is_following && has_address && leave_by_vm_entry(walker, ip))
        return;
    if (!walker->at.is_following || !is_placed || (has_address && ip == walker->at.ip)) {
        ipt_apply_event(walker);
        return;
    }
    const struct ipt_block *block = current_block(walker);
    if (!block || (has_address                   ? run_until(walker, block, ip)
                   : event->type == ptev_ptwrite ? reach_ptwrite(walker, block)
                                                 : reach_disabling(walker, block)))
        return;
    if (!ipt_needs_packet(block))
        run_direct(walker, block);
    else if (walker->config.errata.bdm64 && event->type == ptev_tsx && event->variant.tsx.aborted)
        walker->at.ip = ip; /* erratum BDM64: the branch before an abort can be missing */
    else
        mismatch(walker, block);
}

/* Without code to follow, only a TIP says where the flow is. */
static void skip_branch(struct ipt_walker *walker)
{
    int taken;
    uint64_t to;
    if (take_bit(walker, &taken))
        return;
    if (!take_target(walker, &to)) {
        walker->status = walker->status < 0 ? walker->status : -pte_bad_packet;
    } else if (to && walker->settings.depth == IPT_DEPTH_PACKETS) {
        ipt_jump(walker, to, true);
        ipt_tell(walker, IPT_EVENT_VISIT, to, 0);
    } else if (to) {
        ipt_begin(walker, to);
    }
}

static void follow_code(struct ipt_walker *walker)
{
    const struct ipt_block *block = NULL;
    if (!walker->bits_left && !walker->loop_steps && !walker->has_next_mode &&
        !walker->settings.walks_slowly)
        block = ipt_follow_paths(walker);
    if (walker->status < 0 || walker->out_of_memory)
        return;
    if (block || (block = current_block(walker)))
        run_block(walker, block);
}

static void walk_packets(struct ipt_walker *walker)
{
    while (walker->status >= 0 && !walker->listener->stop && !walker->out_of_memory) {
        if (walker->has_event) {
            approach_event(walker);
        } else if (walker->status & pts_event_pending) {
            ipt_fetch_event(walker);
        } else if (walker->status & pts_eos) {
            return;
        } else if (!walker->at.is_following) {
            skip_branch(walker);
        } else {
            follow_code(walker);
        }
    }
}

/* The instructions between the last packet and the next PSB belong to this segment. */
static void walk_to_header(struct ipt_walker *walker, uint64_t ip)
{
    walker->status = 0;
    while (walker->at.is_following && walker->at.ip != ip) {
        const struct ipt_block *block = current_block(walker);
        if (!block || run_until(walker, block, ip))
            return;
        if (ipt_needs_packet(block))
            mismatch(walker, block);
        else
            run_direct(walker, block);
    }
}

static void enter_segment(struct ipt_walker *walker, uint64_t offset, bool has_ip)
{
    const struct ipt_header *header = &walker->segment.header;
    enum ipt_depth depth = walker->settings.depth;
    walker->at.mark = NULL;
    walker->at.next_mark = walker->segment.marks.count ? walker->segment.marks.items : NULL;
    walker->at.in_transaction = header->in_transaction;
    walker->is_lost &= has_ip;
    walker->at.is_following = has_ip && depth == IPT_DEPTH_CODE && !walker->is_lost;
    walker->has_event = false;
    walker->next_note = walker->next_stretch = walker->return_count = 0;
    walker->tnt_search = walker->bits_left = walker->at.offset = 0;
    if (header->has_mode)
        ipt_blocks_set_mode(walker->blocks, header->mode);
    ipt_advance(walker, 0);
    ipt_jump(walker, has_ip ? header->ip : 0, true);
    ipt_tell(walker, IPT_EVENT_PSB, header->ip, offset);
    if (has_ip && (depth == IPT_DEPTH_PACKETS || depth == IPT_DEPTH_HEADERS))
        ipt_tell(walker, IPT_EVENT_VISIT, header->ip, 0);
    else if (has_ip && walker->is_lost)
        ipt_begin(walker, header->ip);
}

static void walk_segment(struct ipt_walker *walker, uint64_t offset, const struct ipt_header *next)
{
    const struct ipt_segment *segment = &walker->segment;
    walker->latest_tsc = next && next->tsc >= segment->header.tsc ? next->tsc : UINT64_MAX;
    if (walker->settings.depth == IPT_DEPTH_HEADERS) {
        enter_segment(walker, offset, segment->header.has_ip);
        return;
    }
    walker->config.begin = segment->bytes;
    walker->config.end = segment->bytes + segment->size;
    walker->query = pt_qry_alloc_decoder(&walker->config);
    if (!walker->query) {
        walker->out_of_memory = true;
        return;
    }
    uint64_t ip;
    walker->status = pt_qry_sync_set(walker->query, &ip, 0);
    /* libipt knows when a PSB+ has an address that it should not have (erratum BDM70). */
    enter_segment(walker, offset,
                  segment->header.has_ip &&
                      (walker->status < 0 || !(walker->status & pts_ip_suppressed)));
    walk_packets(walker);
    pt_qry_free_decoder(walker->query);
    if (walker->status >= 0 || walker->status == -pte_eos)
        ipt_tell_notes(walker, UINT64_MAX, walker->at.ip);
    if (segment->is_damaged || (walker->status < 0 && walker->status != -pte_eos))
        ipt_lose_flow(walker, IPT_FAULT_BAD_PACKET);
    else if (next && next->has_ip && !walker->listener->stop)
        walk_to_header(walker, next->ip);
    if (segment->marks.count)
        walker->cycles_before += segment->marks.items[segment->marks.count - 1].cycles;
}

bool ipt_walk(struct ipt_walker *walker, uint8_t *bytes, size_t size, uint64_t offset,
              uint64_t reference, const struct ipt_header *next)
{
    struct ipt_clock clock = {.rates = walker->settings.rates, .reference = reference};
    for (size_t at = 0; at < size && !walker->listener->stop && !walker->out_of_memory;) {
        if (!ipt_segment_prepare(&walker->segment, bytes + at, size - at, clock,
                                 walker->settings.has_event_trace))
            return false;
        size_t end = at + walker->segment.extent;
        struct ipt_header following;
        ipt_header_read(bytes + end, size - end, reference, &following);
        walk_segment(walker, offset + at, end < size ? &following : next);
        at = end;
    }
    walker->at.mark = walker->at.next_mark = NULL;
    return !walker->out_of_memory;
}
#endif
