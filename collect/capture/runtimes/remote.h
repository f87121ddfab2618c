/* Reads another process's memory without stopping it. Whatever is read may be garbage. */
#pragma once

#include "base/buffer.h"
#include "collect/system.h"

struct remote {
    const struct system *system;
    uint32_t pid, tid;
    /* Reads are paid from this, about one for each system call. Callers stop where it runs out. */
    int64_t credit;
    bool was_refused, is_gone;
};

/* Credit that grows with time, up to a limit. It may be overdrawn. */
struct allowance {
    int64_t credit;
    uint64_t paid_at;
};

void allowance_pay(struct allowance *allowance, uint64_t now, uint32_t per_second, int64_t most);

/* All of the bytes, or false. */
bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);
/* An unsigned number of 1, 2, 4 or 8 bytes; 0 if it cannot be read. */
uint64_t remote_number(struct remote *remote, uint64_t address, size_t size);
/* Replaces `out` by the bytes. */
bool remote_bytes(struct remote *remote, uint64_t address, size_t size, struct buffer *out);
/* A C string, cut to fit; empty if it cannot be read. Returns `text`. */
const char *remote_string(struct remote *remote, uint64_t address, char *text, size_t size);

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
    return remote_number(remote, address, sizeof(uint64_t));
}
