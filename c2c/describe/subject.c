#include "c2c/describe/subject.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "c2c/model/thresholds.h"

enum {
    MOST_PARTIES = 16,
};

/* How well a name says what the data is. A line takes its name from the best that it has. */
enum insight {
    INSIGHT_NONE,
    INSIGHT_SITE,      /* only where it was allocated, which takes --heap */
    INSIGHT_BYSTANDER, /* a variable that is only read here, such as a thread's argument */
    INSIGHT_VARIABLE,  /* the variable that leads to it, or only that it is some lock */
    INSIGHT_IDENTITY,
};

static const char *type_behind(const struct data_name *data)
{
    if (!data->owner)
        return NULL;
    return data->type ? data->type : data->owner->name;
}

static enum insight insight_of(const struct data_name *data)
{
    if ((data->kind == OBJECT_GLOBAL && data->object) || type_behind(data))
        return INSIGHT_IDENTITY;
    if (data->pattern)
        return INSIGHT_VARIABLE;
    return data->allocated_at ? INSIGHT_SITE : INSIGHT_NONE;
}

/* "pools[].shards[].lock" is a problem of "pools[].shards". */
static bool append_array(const char *pattern, struct buffer *name)
{
    const char *last = name_last_subscripts(pattern);
    if (!last || last == pattern)
        return false;
    buffer_append(name, pattern, (size_t)(last - pattern));
    return true;
}

/* The variable, type or allocation site behind one name; appends nothing if there is none. */
static void subject_of_data(const struct data_name *data, uint32_t line_size, struct buffer *name)
{
    if (data->kind == OBJECT_GLOBAL && data->object) {
        /* The distant parts of a large variable are separate problems. */
        if (data->bounds.size <= 2 * line_size || !data->type || !data->pattern)
            buffer_puts(name, data->object);
        else if (!append_array(data->pattern, name))
            buffer_puts(name, data->pattern);
    } else if (type_behind(data)) {
        buffer_puts(name, type_behind(data));
    } else if (data->pattern && (!data->allocated_at || !data->is_known_by_type_only)) {
        if (!append_array(data->pattern, name))
            buffer_puts(name, data->pattern);
    } else if (data->allocated_at) {
        buffer_printf(name, "block from %s", data->allocated_at);
    }
}

static const struct use *costliest_use(const struct examination *exam, bool writers_first)
{
    const struct use *best = exam->scene.uses.items;
    VEC_EACH (use, &exam->scene.uses) {
        bool outranks = writers_first && use->writes != best->writes;
        if (outranks ? use->writes : use->row->cost > best->row->cost)
            best = use;
    }
    return best;
}

uint64_t address_of_line(const struct examination *exam)
{
    const struct use *use = costliest_use(exam, false);
    return use->row->key.address - use->offset;
}

/* Inside pthread_mutex_lock and the like, only the caller tells one lock from another. */
static const char *own_function(const struct examination *exam, const struct use *use)
{
    const struct chain *chain = use->code->is_library ? chain_of_use(exam, use) : NULL;
    const struct code_name *caller =
        chain ? namer_own_caller(exam->namer, use->row->key.pid, use->row->first_time,
                                 chain->callers.items, chain->callers.count)
              : NULL;
    return code_label(caller && code_label(caller) ? caller : use->code);
}

/* Writers that hardly cost anything are sampled by luck, and would give each run another name. */
static bool writers_matter(const struct examination *exam)
{
    uint64_t cost = 0;
    VEC_EACH (use, &exam->scene.uses)
        cost = add_saturating(cost, use->writes ? use->row->cost : 0);
    return cost > exam->exchange.cost / 10;
}

/* Among many threads each row has a sample or two, so the rows of a function are added up. */
static const char *costliest_function(const struct examination *exam)
{
    struct {
        const char *function;
        uint64_t cost;
    } sums[MOST_PARTIES] = {{0}};
    bool only_writers = writers_matter(exam);
    size_t count = 0, best = 0;
    VEC_EACH (use, &exam->scene.uses) {
        if (only_writers && !use->writes)
            continue;
        const char *function = own_function(exam, use);
        size_t at = 0;
        while (at < count && text_compare(sums[at].function, function) != 0)
            at++;
        if (at == MOST_PARTIES)
            continue;
        count += at == count;
        sums[at].function = function;
        sums[at].cost = add_saturating(sums[at].cost, max_u64(use->row->cost, 1));
        best = sums[at].cost > sums[best].cost ? at : best;
    }
    return sums[best].function;
}

/* Where a missing binary has an address, which unlike the address is the same in every run. */
static bool append_file_place(const struct examination *exam, const struct row *row,
                              uint64_t address, const char *prefix, struct buffer *name)
{
    const struct mapping *mapping =
        machine_mapping(exam->setup->recording->machine, row->key.pid, row->first_time, address);
    if (!mapping || !mapping->binary)
        return false;
    bool is_kernel = mapping->kind == MAPPING_KERNEL;
    buffer_printf(name, "%s%s+0x%" PRIx64, prefix,
                  text_starts_with(mapping->path, "[kernel") ? "[kernel]"
                                                             : text_base_name(mapping->path),
                  address - mapping->start + (is_kernel ? 0 : mapping->file_offset));
    return true;
}

/* Data without a name goes by the code that uses it, and failing that by its address. */
static void subject_by_code(const struct examination *exam, enum verdict verdict,
                            struct buffer *name)
{
    const struct row *row = costliest_use(exam, true)->row;
    const char *function = costliest_function(exam);
    /* Plainly different problems of one function must not fold into a mixed one. */
    const char *prefix = verdict == VERDICT_TRUE_SHARING ? "shared data in " : "data in ";
    if (function)
        buffer_printf(name, "%s%s", prefix, function);
    else if (append_file_place(exam, row, address_of_line(exam), "", name) ||
             append_file_place(exam, row, row->key.ip, prefix, name))
        return;
    else if ((double)exam->exchange.cost < 2 * DISPLAY_FLOOR * (double)exam->survey->cost)
        buffer_printf(name, "data of the instruction at 0x%" PRIx64, row->key.ip);
    else
        buffer_printf(name, "0x%" PRIx64, address_of_line(exam));
}

/* One of the things that meet on the line. */
struct party {
    uint64_t hash;
    const struct data_name *data;
    enum insight insight;
    double weight;
    bool is_written;
};

static int order_parties(const void *first, const void *second)
{
    const struct party *a = first, *b = second;
    if (a->insight != b->insight)
        return compare_u64(b->insight, a->insight);
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : compare_u64(a->hash, b->hash);
}

/* Sets each use's `party`: MOST_PARTIES for one that is not known well enough to have any. */
static size_t list_parties(struct examination *exam, enum insight least, struct buffer *scratch,
                           struct party *parties)
{
    size_t count = 0, start = scratch->size;
    VEC_EACH (use, &exam->scene.uses) {
        const struct data_name *data = name_of_use(exam, use);
        size_t at = MOST_PARTIES;
        if (use > exam->scene.uses.items && use[-1].name == use->name) {
            at = use[-1].party;
        } else if (insight_of(data) >= least || data->allocated_at) {
            subject_of_data(data, exam->setup->line_size, scratch);
            uint64_t hash = hash_string(buffer_text(scratch) + start);
            buffer_truncate(scratch, start);
            for (at = 0; at < count && parties[at].hash != hash;)
                at++;
            if (at == count && count < MOST_PARTIES)
                parties[count++] = (struct party){hash, data, insight_of(data), 0, false};
        }
        use->party = (uint8_t)at;
        double weight = exam->scene.clashes.count ? use->conflicts : (double)use->row->samples;
        if (at < count && weight > 0) {
            parties[at].weight += weight;
            parties[at].is_written |= use->writes;
        }
    }
    return count;
}

unsigned find_tenants(struct examination *exam, struct buffer *scratch)
{
    struct party parties[MOST_PARTIES];
    if (list_parties(exam, INSIGHT_IDENTITY, scratch, parties) < 2)
        return 1;
    double between[MOST_PARTIES + 1][MOST_PARTIES + 1] = {{0}}, ends[MOST_PARTIES + 1] = {0};
    VEC_EACH (clash, &exam->scene.clashes) {
        uint8_t a = exam->scene.uses.items[clash->earlier].party;
        uint8_t b = exam->scene.uses.items[clash->later].party;
        between[a][b] += clash->weight, between[b][a] += clash->weight;
        ends[a] += clash->weight, ends[b] += clash->weight;
    }
    /* Each party with conflicts of its own starts a tenant, unless it is tied to an earlier one. */
    uint8_t tenant_of[MOST_PARTIES + 1] = {0}, count = 0;
    unsigned queue[MOST_PARTIES + 1];
    bool is_placed[MOST_PARTIES + 1] = {0};
    for (unsigned first = 0; first <= MOST_PARTIES; first++) {
        if (is_placed[first] || ends[first] < MEDIUM_EVIDENCE)
            continue;
        size_t waiting = 0;
        for (queue[waiting++] = first, is_placed[first] = true; waiting;) {
            unsigned a = queue[--waiting];
            tenant_of[a] = count;
            for (unsigned b = 0; b <= MOST_PARTIES; b++)
                if (!is_placed[b] && between[a][b] > LEAST_PART * fmin(ends[a], ends[b]))
                    queue[waiting++] = b, is_placed[b] = true;
        }
        count++;
    }
    exam->tenants.count = 0;
    VEC_EACH (use, &exam->scene.uses)
        if (!VEC_PUSH(&exam->tenants, tenant_of[use->party]))
            return 0;
    return count ? count : 1;
}

void subject_of_line(struct examination *exam, enum verdict verdict, struct buffer *name)
{
    struct party parties[MOST_PARTIES];
    size_t count = list_parties(exam, INSIGHT_SITE, name, parties);
    for (struct party *party = parties; party < parties + count; party++)
        if (party->weight <= 0)
            party->insight = INSIGHT_NONE;
        else if (party->insight == INSIGHT_VARIABLE && !party->is_written)
            party->insight = INSIGHT_BYSTANDER;
    sort_items(parties, count, sizeof *parties, order_parties);
    if (!count || parties[0].insight == INSIGHT_NONE) {
        subject_by_code(exam, verdict, name);
        return;
    }
    struct buffer both[2] = {{0}, {0}};
    subject_of_data(parties[0].data, exam->setup->line_size, &both[0]);
    if (count > 1 && parties[1].insight == parties[0].insight &&
        parties[1].weight >= LEAST_PART * parties[0].weight)
        subject_of_data(parties[1].data, exam->setup->line_size, &both[1]);
    bool swap = both[1].size && strcmp(buffer_text(&both[1]), buffer_text(&both[0])) < 0;
    buffer_printf(name, "%s%s%s", buffer_text(&both[swap]), both[1].size ? " + " : "",
                  buffer_text(&both[!swap]));
    name->failed |= both[0].failed || both[1].failed;
    buffer_free(&both[0]);
    buffer_free(&both[1]);
}
