/* M: the loads and stores of executed instructions, where the code settles their addresses. */
#include "synth/data_source.h"
#include "synth/flow/state.h"

enum {
    FARTHEST_ANNOUNCED = 8, /* instructions from an announcement to its access */
};

void flow_memory_reset(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    memory->next_ip = memory->resume_ip = memory->announced_ip = 0;
    memory->recent_count = 0;
}

/* NULL for bytes that are no instruction. Comparing the bytes keeps the cache true. */
static const struct insn *decode(struct flow *flow, uint64_t ip, const uint8_t *code, size_t size)
{
    struct flow_cached_insn *slot = &flow->memory->insns[(ip ^ (ip >> 12)) % FLOW_CACHED_INSNS];
    unsigned length = slot->insn.length, same = 0;
    if (slot->ip == ip && length && length <= size) {
        while (same < length && slot->code[same] == code[same])
            same++;
        if (same == length)
            return &slot->insn;
    }
    if (!insn_decode(flow->plan->arch, code, size, ip, &slot->insn)) {
        slot->insn.length = 0;
        return NULL;
    }
    slot->ip = ip;
    memcpy(slot->code, code, slot->insn.length);
    return &slot->insn;
}

static void deliver_access(struct flow *flow, uint64_t ip, uint8_t length,
                           const struct insn_access *access, uint64_t address)
{
    struct flow_memory *memory = flow->memory;
    struct sample sample = flow_sample(flow, SAMPLE_MEMORY, flow->plan->memory_event, ip);
    sample.address = address;
    sample.size = access->size;
    sample.cost = 1;
    sample.insn_length = length;
    sample.flags |= SAMPLE_INFERRED | SAMPLE_EXACT | (access->reads ? SAMPLE_LOAD : 0) |
                    (access->writes ? SAMPLE_STORE : 0) | (access->atomic ? SAMPLE_LOCKED : 0);
    sample.data_source = (SOURCE_NOTHING_KNOWN & ~(SOURCE_OP_NONE | SOURCE_LOCK_UNKNOWN)) |
                         (access->writes ? SOURCE_STORE : SOURCE_LOAD) |
                         (access->atomic ? SOURCE_LOCKED : 0);
    unsigned slot = memory->recent_count++ % FLOW_RECENT_ACCESSES;
    memory->recent[slot].ip = ip;
    memory->recent[slot].address = address;
    flow->sink->counts.resolved++;
    flow_emit(flow, &sample, NULL);
}

static void take_up_registers(struct flow *flow, uint64_t ip)
{
    struct flow_memory *memory = flow->memory;
    if (ip == memory->resume_ip && flow->now.tid == memory->suspended_tid) {
        memory->tracker = memory->suspended;
        memory->resume_ip = 0;
    } else {
        address_tracker_reset(&memory->tracker);
    }
    memory->tid = flow->now.tid;
}

void flow_memory_step(struct flow *flow, uint64_t ip, const uint8_t *code, unsigned length)
{
    struct flow_memory *memory = flow->memory;
    if (UNLIKELY(!memory->next_ip || ip != memory->next_ip || flow->now.tid != memory->tid))
        take_up_registers(flow, ip);
    const struct insn *insn = decode(flow, ip, code, length);
    memory->next_ip = insn && insn->length == length ? ip + length : 0;
    if (!memory->next_ip)
        return;
    uint64_t addresses[INSN_MAX_ACCESSES];
    unsigned known = address_tracker_step(&memory->tracker, ip, insn, addresses);
    for (unsigned i = 0; i < insn->access_count; i++) {
        /* Pushes, pops, calls and returns are not what a programmer means by an access. */
        if (insn->accesses[i].implicit)
            continue;
        if (ip == memory->announced_ip)
            memory->announced_ip = 0;
        else if (known & BIT(i))
            deliver_access(flow, ip, insn->length, &insn->accesses[i], addresses[i]);
        else
            flow->sink->counts.unresolved++;
    }
}

void flow_memory_branch(struct flow *flow, uint64_t resume_ip, uint64_t to, uint16_t flags)
{
    const uint16_t excursion =
        BRANCH_ASYNC | BRANCH_INTERRUPT | BRANCH_SYSCALL | BRANCH_TRACE_END | BRANCH_TRACE_BEGIN;
    struct flow_memory *memory = flow->memory;
    if (LIKELY(!(flags & excursion))) {
        memory->next_ip = memory->next_ip ? to : 0;
        return;
    }
    /* Code that a plain branch leaves the trace for runs with the same registers, unseen. */
    bool is_transparent = flags & (BRANCH_ASYNC | BRANCH_SYSCALL);
    if (is_transparent && !flow->now.in_kernel && memory->next_ip && memory->next_ip == resume_ip) {
        memory->suspended = memory->tracker;
        memory->resume_ip = resume_ip;
        memory->suspended_tid = memory->tid;
    }
    memory->next_ip = 0;
}

void flow_announce_address(struct flow *flow, uint64_t ip, const uint8_t *code, size_t size,
                           uint64_t address)
{
    if (!(flow->kinds & BIT(SAMPLE_MEMORY)))
        return;
    size_t offset = 0;
    for (unsigned step = 0; step < FARTHEST_ANNOUNCED && offset < size; step++) {
        const struct insn *insn = decode(flow, ip + offset, code + offset, size - offset);
        if (!insn)
            break;
        for (unsigned i = 0; i < insn->access_count; i++) {
            if (insn->accesses[i].implicit)
                continue;
            flow->memory->announced_ip = ip + offset;
            deliver_access(flow, ip + offset, insn->length, &insn->accesses[i], address);
            return;
        }
        if (insn->flow != FLOW_NEXT)
            break;
        offset += insn->length;
    }
    /* It may as well have been a store, so a clean verdict cannot rest on it. */
    flow->sink->counts.unresolved++;
    deliver_access(flow, ip, 0, &(struct insn_access){.reads = true}, address);
}

bool flow_has_inferred(const struct flow *flow, uint64_t ip, uint64_t address)
{
    const struct flow_memory *memory = flow->memory;
    for (size_t i = 0; memory && i < min_u64(memory->recent_count, FLOW_RECENT_ACCESSES); i++)
        if (memory->recent[i].ip == ip && memory->recent[i].address == address)
            return true;
    return false;
}
