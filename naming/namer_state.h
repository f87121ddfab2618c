/* The namer's inside, for the files of this folder. */
#pragma once

#include "naming/module.h"
#include "naming/runtimes.h"
#include "naming/sections.h"

struct walk_entry {
    uint64_t key; /* a hash of the instruction and of its callers */
    const struct walk_result *result;
};

struct section_entry {
    uint64_t key;
    SPAN(struct lock_call) calls; /* at the binary's own addresses */
    bool takes_any;               /* where the key is a whole routine's */
};

/* What is known of binaries. The namers of machines that share a shelf share this too. */
struct module_set {
    struct name_store store;
    unsigned users;
    struct table by_binary;
    struct table sections; /* the locks that are open at each instruction */
    struct table walks;    /* what is known of each instruction's address */
};

struct namer {
    struct machine *machine;
    struct name_store store;
    struct module_set *modules;
    struct table code_names;
    struct java_types java;
};

/* An address in a binary. */
struct site {
    struct module *module;
    uint64_t address;
};

static inline bool namer_has_failed(const struct namer *namer)
{
    return namer->store.failed || namer->modules->store.failed;
}

/* NULL without memory. */
struct module *namer_module(struct namer *namer, struct binary *binary, uint32_t pid,
                            uint64_t time);
bool namer_site(struct namer *namer, uint32_t pid, uint64_t time, uint64_t address,
                struct site *site);
/* NULL without memory. */
/* An address in the site's binary, the same in every run: "server+0x1a48b". */
const char *site_place(const struct site *site, uint64_t address);
const struct code_name *namer_code_at(struct namer *namer, uint32_t pid, uint64_t time,
                                      uint64_t ip);
/* Names the field by what the instruction's registers point to. `block` may be empty. */
void namer_follow_registers(struct namer *namer, const struct data_query *query,
                            struct extent block, struct data_name *name);
/* Gives the field the type and extent of the lock that the C library was working on, if any. */
bool namer_find_lock(struct namer *namer, const struct data_query *query, struct data_name *name);
