#include "synth/refine.h"

#include <stdlib.h>

#include "synth/unwind.h"

enum {
    MOST_CACHED = 1 << 14,
    LONGEST_STRAIGHT_RUN = 4096, /* from a branch's target; beyond it the stack is stale */
    MOST_UNWOUND = 64,
};

/* What is known about one address. Both arrays are indexed by whether the access is a store. */
struct refined_site {
    struct code_key key;
    uint8_t access_count;
    struct insn_access accesses[INSN_MAX_ACCESSES];
    bool has_looked_back[2];
    uint64_t accessor[2]; /* the only such access that can come just before, or 0 */
    bool has_sought_call, follows_call;
    bool has_looked_onward;
    struct onward_writes onward;
};

struct refiner {
    const struct recording *recording;
    struct code_reader reader;
    struct unwinder unwinder;
    struct table sites;
};

struct refiner *refiner_create(const struct recording *recording, struct error *error)
{
    struct refiner *refiner = malloc(sizeof *refiner);
    if (!refiner) {
        error_set_memory(error);
        return NULL;
    }
    refiner->recording = recording;
    refiner->sites = TABLE_OF(struct refined_site, struct code_key);
    code_reader_init(&refiner->reader, recording->machine, NULL);
    unwinder_init(&refiner->unwinder, &refiner->reader);
    return refiner;
}

void refiner_destroy(struct refiner *refiner)
{
    if (!refiner)
        return;
    table_free(&refiner->sites);
    unwinder_release(&refiner->unwinder);
    code_reader_release(&refiner->reader);
    free(refiner);
}

static struct refined_site *site_at(struct refiner *refiner, const struct code_place *place)
{
    if (!insn_has_decoder(refiner->reader.arch))
        return NULL;
    if (refiner->sites.count > MOST_CACHED)
        table_free(&refiner->sites);
    struct code_key key = code_reader_key(&refiner->reader, place);
    bool added;
    struct refined_site *site = table_insert(&refiner->sites, &key, &added);
    struct insn insn;
    if (site && added && code_reader_decode(&refiner->reader, place, &insn)) {
        site->access_count = insn.access_count;
        memcpy(site->accesses, insn.accesses, sizeof site->accesses);
    }
    return site;
}

static const struct insn_access *access_like(const struct insn_access *accesses, size_t count,
                                             bool is_store)
{
    for (size_t i = 0; i < count; i++)
        if (is_store ? accesses[i].writes : accesses[i].reads)
            return &accesses[i];
    return NULL;
}

bool refiner_access(struct refiner *refiner, uint32_t pid, uint64_t time, uint64_t ip,
                    bool is_store, struct insn_access *access)
{
    const struct refined_site *site = site_at(refiner, &(struct code_place){pid, time, ip});
    if (!site)
        return false;
    const struct insn_access *found = access_like(site->accesses, site->access_count, is_store);
    if (found)
        *access = *found;
    return found != NULL;
}

const struct onward_writes *refiner_onward_writes(struct refiner *refiner, uint32_t pid,
                                                  uint64_t time, uint64_t ip)
{
    const struct code_place place = {pid, time, ip};
    struct refined_site *site = site_at(refiner, &place);
    if (!site || !site->access_count)
        return NULL;
    struct code_region region;
    bool is_function;
    if (!site->has_looked_onward &&
        code_reader_region(&refiner->reader, &place, &region, &is_function) && region.map)
        find_onward_writes(&region, ip, &site->onward);
    site->has_looked_onward = true;
    return &site->onward;
}

/* The access that retiring the instruction at `ip` stands for, or 0. */
static uint64_t access_retired_at(const struct code_region *region, uint64_t ip, bool is_store)
{
    struct insn insn;
    if (!code_region_decode(region, ip, &insn))
        return 0;
    if (insn.flow == FLOW_CONDITIONAL) { /* it retires as one with a compare before it */
        struct predecessors before;
        code_region_predecessors(region, ip, &before);
        ip = before.addresses[0];
        if (before.count != 1 || !code_region_decode(region, ip, &insn) || !insn.comparison.bits)
            return 0;
    }
    return access_like(insn.accesses, insn.access_count, is_store) ? ip : 0;
}

static uint64_t only_accessor_before(struct refiner *refiner, const struct code_place *place,
                                     bool is_store)
{
    struct code_region region;
    struct predecessors before;
    bool is_function;
    if (!code_reader_region(&refiner->reader, place, &region, &is_function) || !region.map)
        return 0;
    code_region_predecessors(&region, place->ip, &before);
    if (before.has_others)
        return 0;
    uint64_t found = 0;
    for (size_t i = 0; i < before.count; i++) {
        struct insn insn;
        if (!code_region_decode(&region, before.addresses[i], &insn) || insn.flow == FLOW_CALL)
            return 0; /* what ran last was a return, somewhere else */
        uint64_t accessor = access_retired_at(&region, before.addresses[i], is_store);
        if (accessor && found && accessor != found)
            return 0;
        found = accessor ? accessor : found;
    }
    return found;
}

static uint64_t accessor_by_code(struct refiner *refiner, const struct code_place *place,
                                 bool is_store)
{
    struct refined_site *site = site_at(refiner, place);
    if (!site)
        return 0;
    if (!site->has_looked_back[is_store]) {
        site->accessor[is_store] = only_accessor_before(refiner, place, is_store);
        site->has_looked_back[is_store] = true;
    }
    return site->accessor[is_store];
}

static uint64_t accessor_at(struct refiner *refiner, const struct code_place *place, uint64_t ip,
                            bool is_store)
{
    struct insn_access access;
    if (refiner_access(refiner, place->pid, place->time, ip, is_store, &access))
        return ip;
    struct code_region region;
    bool is_function;
    struct code_place at = {place->pid, place->time, ip};
    return code_reader_region(&refiner->reader, &at, &region, &is_function) && region.map
               ? access_retired_at(&region, ip, is_store)
               : 0;
}

/* What ran just before the place, given the newest taken branch; 0 if that does not lead here. */
static uint64_t previous_by_branch(struct refiner *refiner, const struct code_place *place,
                                   uint64_t from, uint64_t to)
{
    if (to == place->ip)
        return from;
    if (place->ip - to > LONGEST_STRAIGHT_RUN)
        return 0;
    struct code_place at = {place->pid, place->time, to};
    struct insn insn;
    while (at.ip < place->ip && code_reader_decode(&refiner->reader, &at, &insn)) {
        if (at.ip + insn.length == place->ip)
            return at.ip;
        at.ip += insn.length;
    }
    return 0;
}

void refiner_step_back(struct refiner *refiner, struct sample *sample)
{
    enum arch arch = refiner->reader.arch;
    if ((sample->flags & SAMPLE_EXACT) || (arch != ARCH_X86_64 && arch != ARCH_I386))
        return;
    struct code_place place = {sample->pid, sample->time, sample->ip};
    bool is_store = sample->flags & SAMPLE_STORE;
    struct sample_detail detail;
    sample_detail(refiner->recording, sample, &detail);
    uint64_t previous = 0;
    if (detail.branches.count >= 3)
        previous = previous_by_branch(refiner, &place, word_at(detail.branches, 0),
                                      word_at(detail.branches, 1));
    uint64_t ip = previous ? accessor_at(refiner, &place, previous, is_store)
                           : accessor_by_code(refiner, &place, is_store);
    if (ip) {
        sample->ip = ip;
        sample->flags |= SAMPLE_EXACT;
    }
}

static bool is_context_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

/* Appends the chain's addresses from `first` up to `end`. */
static size_t append_chain(struct words chain, size_t first, size_t end, uint64_t *callers,
                           size_t count, size_t capacity)
{
    for (size_t i = first; i < end && count < capacity; i++) {
        uint64_t entry = word_at(chain, i);
        if (entry && !is_context_marker(entry))
            callers[count++] = entry;
    }
    return count;
}

static size_t first_address(struct words chain)
{
    size_t at = 0;
    while (at < chain.count && is_context_marker(word_at(chain, at)))
        at++;
    return at;
}

static size_t first_user_address(const struct machine *machine, struct words chain)
{
    size_t at = 0;
    while (at < chain.count && (is_context_marker(word_at(chain, at)) ||
                                machine_is_kernel_address(machine, word_at(chain, at))))
        at++;
    return at;
}

/* Where user code was when the registers were taken; a timer's access lies only near there. */
static uint64_t interrupted_ip(const struct refiner *refiner, const struct sample *sample,
                               const struct sample_detail *detail, size_t user_entry)
{
    const uint8_t *ip = register_word(&detail->registers, insn_ip_register(refiner->reader.arch));
    unwinder_note_word(&refiner->unwinder, ip);
    if (ip)
        return load_u64(ip);
    return user_entry < detail->callchain.count ? word_at(detail->callchain, user_entry)
                                                : sample->ip;
}

/* True also where the code is not to be had. */
static bool follows_call(struct refiner *refiner, const struct code_place *place)
{
    struct refined_site *site = site_at(refiner, place);
    if (!site || site->has_sought_call)
        return !site || site->follows_call;
    uint8_t code[INSN_LONGEST_CALL];
    size_t size = machine_read_code(refiner->recording->machine, place->pid, place->time,
                                    place->ip - sizeof code, code, sizeof code);
    site->has_sought_call = true;
    site->follows_call = size < sizeof code || insn_final_call(refiner->reader.arch, code, size);
    return site->follows_call;
}

/* The events that inject makes of a trace have exact chains, and none of these flags. */
static bool walked_frame_pointers(const struct refiner *refiner, const struct sample *sample)
{
    const struct perf_event *event =
        sample->detail ? NULL : sample_recorded_event(refiner->recording, sample);
    return event && (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) &&
           (event->attr.flags & (ATTR_DISABLED | ATTR_INHERIT | ATTR_FREQ | ATTR_PRECISE(3)));
}

/*
 * The kernel follows the frame register whatever it holds. After a function that keeps no frame
 * pointer, or that the chain lacks, an entry is believed only if it follows a call in a function
 * that keeps one.
 */
static size_t append_user_chain(struct refiner *refiner, const struct sample *sample,
                                struct words chain, size_t first, uint64_t last_ip, bool is_joined,
                                uint64_t *callers, size_t capacity)
{
    struct code_place place = {sample->pid, sample->time, last_ip};
    bool is_checked = first < chain.count && walked_frame_pointers(refiner, sample);
    bool is_doubtful =
        is_checked && (!is_joined || unwinder_lacks_frame(&refiner->unwinder, &place));
    size_t count = 0;
    for (size_t i = first; i < chain.count && count < capacity; i++) {
        struct code_place entry = {place.pid, place.time, word_at(chain, i)};
        if (!refiner_may_return_to(refiner, entry.pid, entry.time, entry.ip)) {
            is_doubtful = is_checked;
            continue;
        }
        place.ip = entry.ip - 1;
        bool lacks_frame = is_checked && unwinder_lacks_frame(&refiner->unwinder, &place);
        if (is_doubtful && (lacks_frame || !follows_call(refiner, &entry)))
            break;
        callers[count++] = entry.ip;
        is_doubtful = lacks_frame;
    }
    return count;
}

/*
 * A chain of frame pointers skips the caller of every function that keeps none, as leaves and most
 * of libc do. So the unwound callers come first, and the chain goes on where they end.
 */
size_t refiner_callers(struct refiner *refiner, const struct sample *sample, uint64_t *callers,
                       size_t capacity)
{
    struct sample_detail detail;
    sample_detail(refiner->recording, sample, &detail);
    refiner->unwinder.goroutine = 0;
    struct words chain = detail.callchain;
    size_t user = first_user_address(refiner->recording->machine, chain), next = user + 1;
    size_t count = append_chain(chain, first_address(chain) + 1, min_u64(user + 1, chain.count),
                                callers, 0, capacity);

    struct code_place place = {sample->pid, sample->time,
                               interrupted_ip(refiner, sample, &detail, user)};
    bool in_user_code = !machine_is_kernel_address(refiner->recording->machine, place.ip);
    bool is_joined = true; /* the chain has the last frame so far */
    if (in_user_code && detail.registers.mask) {
        if ((sample->flags & SAMPLE_KERNEL) && user == chain.count && count < capacity)
            callers[count++] = place.ip;
        size_t end = count + unwinder_callers(&refiner->unwinder, &place, &detail, callers + count,
                                              min_u64(MOST_UNWOUND, capacity - count));
        for (; count < end; count++) {
            is_joined = next < chain.count && word_at(chain, next) == callers[count];
            next += is_joined;
            place.ip = callers[count] - 1;
        }
    }
    return count + append_user_chain(refiner, sample, chain, next, place.ip, is_joined,
                                     callers + count, capacity - count);
}

uint64_t refiner_goroutine(const struct refiner *refiner)
{
    return refiner->unwinder.goroutine;
}

bool refiner_may_return_to(struct refiner *refiner, uint32_t pid, uint64_t time, uint64_t address)
{
    return !machine_is_kernel_address(refiner->recording->machine, address) &&
           code_reader_is_executable(&refiner->reader, &(struct code_place){pid, time, address});
}

void refiner_watch_words(struct refiner *refiner, void (*note)(void *context, const uint8_t *word),
                         void *context)
{
    refiner->unwinder.note_word = note;
    refiner->unwinder.note_context = context;
}
