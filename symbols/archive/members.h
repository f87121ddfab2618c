/*
 * What was unpacked from an archive, by name. It lies in nameless files in $TMPDIR, so none of it
 * outlasts this process, however that ends.
 */
#pragma once

#include "base/error.h"
#include "base/table.h"

struct member_name {
    char text[96];
};

struct member_set {
    struct table by_name;
    /* When descriptors run short, further members lie one after the other in `pool`. */
    size_t spare_descriptors;
    int pool;
    uint64_t pool_size;
    bool is_tar; /* not merely a compressed recording */
};

struct member_set *members_create(void);
/* Accepts NULL. */
void members_destroy(struct member_set *members);

/* Takes over `fd`. Of two members with one name, the first is kept. */
bool members_add(struct member_set *members, const char *name, int fd, bool needs_descriptor,
                 struct error *error);
/* The descriptor of a member that was added with `needs_descriptor`, or -1. It stays the set's. */
int members_descriptor(const struct member_set *members, const char *name);
/* A new descriptor of any member, or -1. Accepts NULL. Thread-safe. */
int members_open(const struct member_set *members, const char *key, const char *suffix);
