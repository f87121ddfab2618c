#include "synth/flow/history.h"

#include "base/limits.h"

enum {
    DEEPEST_STACK = 4 * LIMIT_CALL_DEPTH, /* then the outer half is dropped */
    /* Room for what the kernel does between interrupting user code and taking its sample. */
    LATE_BRANCHES = 1024,
    ENTRY_IN_TX = 1 << 2, /* the flags of a branch stack's entry */
    ENTRY_ABORT = 1 << 3,
};

struct branch_entry {
    uint64_t from, to, flags;
};

struct thread_history {
    uint32_t tid;
    VEC(uint64_t) returns;
    VEC(struct branch_entry) ring;
    size_t oldest; /* once the ring is full */
};

void history_clear(struct history *history)
{
    for (size_t i = 0; i < history->threads.count; i++) {
        struct thread_history *thread = table_at(&history->threads, i);
        VEC_FREE(&thread->returns);
        VEC_FREE(&thread->ring);
    }
    table_free(&history->threads);
    history->threads = TABLE_OF(struct thread_history, uint32_t);
    VEC_FREE(&history->chain);
    VEC_FREE(&history->branches);
}

void history_forget(struct history *history, uint32_t tid)
{
    struct thread_history *thread = table_find(&history->threads, &tid);
    if (thread)
        thread->returns.count = thread->ring.count = thread->oldest = 0;
}

static bool follow_stack(struct thread_history *thread, uint64_t to, uint64_t next, uint16_t flags)
{
    if (flags & (BRANCH_RETURN | BRANCH_TRACE_BEGIN)) {
        /* Tail calls, longjmp and exceptions skip frames; an unknown target skips none. */
        for (size_t depth = thread->returns.count; depth--;) {
            if (thread->returns.items[depth] == to) {
                thread->returns.count = depth;
                break;
            }
        }
        return true;
    }
    if (!(flags & BRANCH_CALL) || to == next)
        return true;
    if (thread->returns.count == DEEPEST_STACK) {
        thread->returns.count /= 2;
        memcpy(thread->returns.items, thread->returns.items + thread->returns.count,
               thread->returns.count * sizeof(uint64_t));
    }
    return VEC_PUSH(&thread->returns, next);
}

bool history_add(struct history *history, uint32_t tid, uint64_t from, uint64_t to, uint64_t next,
                 uint16_t flags)
{
    struct thread_history *thread = table_insert(&history->threads, &tid, NULL);
    if (!thread || (history->call_depth && !follow_stack(thread, to, next, flags)))
        return false;
    if (!history->branch_depth)
        return true;
    struct branch_entry entry = {from, to,
                                 (flags & BRANCH_IN_TX ? ENTRY_IN_TX : 0u) |
                                     (flags & BRANCH_TX_ABORT ? ENTRY_ABORT : 0u)};
    if (thread->ring.count < history->branch_depth + LATE_BRANCHES)
        return VEC_PUSH(&thread->ring, entry);
    thread->ring.items[thread->oldest] = entry;
    thread->oldest = (thread->oldest + 1) % thread->ring.count;
    return true;
}

static bool in_upper_half(uint64_t address)
{
    return address >> 63;
}

static bool list_calls(struct history *history, const struct thread_history *thread, uint64_t ip,
                       bool in_kernel)
{
    if (!VEC_RESERVE(&history->chain, history->call_depth + 2u))
        return false;
    uint64_t *chain = history->chain.items;
    size_t count = 0;
    chain[count++] = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    chain[count++] = ip;
    size_t depth = thread->returns.count;
    /* A sample of user code is taken from within an interrupt of that code. */
    while (!in_kernel && depth && in_upper_half(thread->returns.items[depth - 1]))
        depth--;
    if (depth < thread->returns.count && depth && thread->returns.items[depth - 1] == ip)
        depth--;
    for (size_t i = 1; i < history->call_depth && i <= depth; i++) {
        uint64_t caller = thread->returns.items[depth - i];
        if (in_kernel && in_upper_half(ip) && !in_upper_half(caller)) {
            chain[count++] = PERF_CONTEXT_USER;
            in_kernel = false;
        }
        chain[count++] = caller;
    }
    history->chain.count = count;
    return true;
}

static bool list_branches(struct history *history, const struct thread_history *thread, uint64_t ip,
                          bool in_kernel)
{
    if (!VEC_RESERVE(&history->branches, 3 * (size_t)history->branch_depth))
        return false;
    size_t count = 0;
    for (size_t age = thread->ring.count; age-- && count < history->branch_depth;) {
        const struct branch_entry *entry =
            &thread->ring.items[(thread->oldest + age) % thread->ring.count];
        bool is_late = in_upper_half(entry->to) || (!entry->to && entry->from == ip);
        if (count || in_kernel || !is_late)
            memcpy(history->branches.items + 3 * count++, entry, sizeof *entry);
    }
    history->branches.count = 3 * count;
    return true;
}

bool history_describe(struct history *history, uint32_t tid, uint64_t ip, bool in_kernel,
                      struct sample_detail *detail)
{
    const struct thread_history *thread = table_insert(&history->threads, &tid, NULL);
    if (!thread)
        return false;
    if (history->call_depth && !detail->callchain.count) {
        if (!list_calls(history, thread, ip, in_kernel))
            return false;
        detail->callchain =
            (struct words){(const uint8_t *)history->chain.items, history->chain.count};
    }
    if (!thread->ring.count || detail->branches.count)
        return true;
    if (!list_branches(history, thread, ip, in_kernel))
        return false;
    detail->branches =
        (struct words){(const uint8_t *)history->branches.items, history->branches.count};
    return true;
}
