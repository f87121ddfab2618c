/*
 * Turns addresses into names. For one thread; it remembers its work, so asking about many objects
 * of one type is cheap. Results live as long as the namer. A call fails only without memory.
 */
#pragma once

#include "naming/names.h"
#include "symbols/machine.h"

struct namer;

/* How the code at a query's `ip` came by the address. */
enum query_form {
    QUERY_ACCESS,
    QUERY_PARAMETER, /* it was the first argument of the function there */
    QUERY_ARGUMENT,  /* it is the first argument of the call that ends there */
};

/* One sampled access, or a lock that a function is working on. */
struct data_query {
    uint32_t pid, tid;
    uint64_t time, address; /* 0 asks what the code alone says */
    uint64_t last_time;     /* of a later access like it, or 0 */
    uint32_t size;          /* 0 if not known */
    uint64_t ip;            /* of the instruction that made it; 0 if not known exactly */
    bool is_store;
    enum query_form form;
    SPAN(const uint64_t) callers; /* return addresses, innermost first */
};

/*
 * For a shelf's `modules`. The first gives NULL without memory, and the last accepts that. A set
 * lasts as long as any namer that uses it.
 */
struct module_set *module_set_create(void);
size_t module_set_size(const struct module_set *modules);
void module_set_release(struct module_set *modules);

struct namer *namer_create(struct machine *machine, struct error *error);
void namer_destroy(struct namer *namer);

/* For a return address, pass the address minus one. */
const struct code_name *namer_code(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                                   struct error *error);
/* The first caller in the user's own code, or NULL. */
const struct code_name *namer_own_caller(struct namer *namer, uint32_t pid, uint64_t time,
                                         const uint64_t *callers, size_t count);
/* A symbol as people write it. */
const char *namer_symbol(struct namer *namer, const char *symbol);
/* The field that an instruction touches, as far as the code alone says; or NULL. */
const char *namer_operand(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                          bool is_store);
bool namer_data(struct namer *namer, const struct data_query *query, struct data_name *name,
                struct error *error);
/* Renames an access as part of what a neighbour's pointer leads to. False if it is no such part. */
bool namer_data_beside(struct namer *namer, const struct data_query *query,
                       const struct data_name *neighbour, struct data_name *name);
