#include "report/json/json_parts.h"

static const char *const count_keys[COUNT_KINDS] = {
    [COUNT_SAMPLES] = "samples",
    [COUNT_LOCKED] = "locked",
    [COUNT_BLOCKED_DATA] = "blocked_by_data",
    [COUNT_BLOCKED_ADDRESS] = "blocked_by_address",
    [COUNT_UNPARSED] = "unparsed",
    [COUNT_UNMAPPED] = "unmapped",
    [COUNT_LOADS] = "loads",
    [COUNT_LOAD_NO_ADDRESS] = "load_no_address",
    [COUNT_LOAD_UNCACHED] = "load_uncached",
    [COUNT_LOAD_IO] = "load_io",
    [COUNT_LOAD_MISS] = "load_miss",
    [COUNT_LOAD_NO_LEVEL] = "load_no_level",
    [COUNT_LOAD_FILL_BUFFER] = "load_fill_buffer",
    [COUNT_LOAD_L1] = "load_l1",
    [COUNT_LOAD_L2] = "load_l2",
    [COUNT_LOAD_LLC] = "load_llc",
    [COUNT_HITM_LOCAL] = "hitm_local",
    [COUNT_HITM_REMOTE] = "hitm_remote",
    [COUNT_LOAD_REMOTE_CACHE] = "load_remote_cache",
    [COUNT_DRAM_LOCAL] = "dram_local",
    [COUNT_DRAM_REMOTE] = "dram_remote",
    [COUNT_PEER_LOCAL] = "peer_local",
    [COUNT_PEER_REMOTE] = "peer_remote",
    [COUNT_DRAM_SHARED] = "dram_shared",
    [COUNT_DRAM_EXCLUSIVE] = "dram_exclusive",
    [COUNT_STORES] = "stores",
    [COUNT_STORE_NO_ADDRESS] = "store_no_address",
    [COUNT_STORE_UNCACHED] = "store_uncached",
    [COUNT_STORE_L1_HIT] = "store_l1_hit",
    [COUNT_STORE_L1_MISS] = "store_l1_miss",
    [COUNT_STORE_NO_LEVEL] = "store_no_level",
};

void json_counts(struct json_builder *b, json_object *to, const struct counts *counts,
                 bool with_zeros)
{
    static const enum count main_counts[] = {
        COUNT_SAMPLES,     COUNT_LOADS,      COUNT_STORES,      COUNT_HITM_LOCAL,
        COUNT_HITM_REMOTE, COUNT_PEER_LOCAL, COUNT_PEER_REMOTE, COUNT_LOCKED,
    };
    for (size_t i = 0; i < COUNT_OF(main_counts); i++)
        put_count(b, to, count_keys[main_counts[i]], counts->of[main_counts[i]]);
    json_object *statistics = put_object(b, to, "statistics");
    for (size_t i = 0; i < COUNT_KINDS; i++)
        if (with_zeros || counts->of[i])
            put_count(b, statistics, count_keys[i], counts->of[i]);
}

static void put_ids(struct json_builder *b, json_object *to, const char *key, id_span ids)
{
    json_object *list = put_array(b, to, key);
    VEC_EACH (id, &ids)
        if (*id != UNKNOWN_ID)
            put_count(b, list, NULL, *id);
}

static void put_latencies(struct json_builder *b, json_object *to, const struct latencies *of)
{
    static const char *const keys[LATENCY_CLASSES] = {"remote", "local", "other"};
    double cycles = 0, loads = 0;
    json_object *by_class = put_object(b, to, "latency");
    for (size_t i = 0; i < LATENCY_CLASSES; i++) {
        cycles += (double)of->cycles[i];
        loads += (double)of->loads[i];
        put_real(b, by_class, keys[i],
                 of->loads[i] ? (double)of->cycles[i] / (double)of->loads[i] : -1);
    }
    put_real(b, to, "mean_latency", loads > 0 ? cycles / loads : -1);
}

static void put_code(struct json_builder *b, json_object *to, uint64_t ip,
                     const struct code_name *code)
{
    if (ip)
        put_hex(b, to, "ip", ip);
    else
        put_null(b, to, "ip");
    put_text(b, to, "binary", code->binary);
    put_text(b, to, "function", code_function(code));
    put_text(b, to, "source", code->source);
}

static void put_code_detail(struct json_builder *b, json_object *to, const struct code_name *code)
{
    put_text(b, to, "binary_path", code->binary_path);
    put_text(b, to, "file", code->own.file);
    put_text(b, to, "symbol", code->symbol);
    put_text(b, to, "inlined", code->frames.count > 1 ? code->frames.items[0].function : NULL);
    json_object *frames = put_array(b, to, "frames");
    VEC_EACH (frame, &code->frames) {
        json_object *entry = put_object(b, frames, NULL);
        put_text(b, entry, "function", frame->function);
        put_text(b, entry, "file", frame->file);
        put_size(b, entry, "line", frame->line);
    }
}

static void put_nodes(struct json_builder *b, json_object *to, const struct access *access)
{
    json_object *ids = put_array(b, to, "nodes"), *uses = put_array(b, to, "by_node");
    VEC_EACH (use, &access->nodes) {
        if (use->node != UNKNOWN_ID)
            put_count(b, ids, NULL, use->node);
        json_object *entry = put_object(b, uses, NULL);
        put_id(b, entry, "node", use->node);
        put_ids(b, entry, "cpus", use->cpus);
        put_count(b, entry, "hitm_local", use->hitm_local);
        put_count(b, entry, "hitm_remote", use->hitm_remote);
        put_count(b, entry, "peer_local", use->peer_local);
        put_count(b, entry, "peer_remote", use->peer_remote);
        put_count(b, entry, "stores", use->stores);
    }
}

static void put_chains(struct json_builder *b, json_object *to, const struct access *access)
{
    json_object *chains = put_array(b, to, "call_chains");
    VEC_EACH (chain, &access->chains) {
        json_object *entry = put_object(b, chains, NULL);
        put_count(b, entry, "samples", chain->samples);
        json_object *callers = put_array(b, entry, "callers");
        for (size_t i = 0; i < chain->callers.count; i++)
            put_code(b, put_object(b, callers, NULL), chain->addresses.items[i],
                     chain->callers.items[i]);
    }
}

static void put_access(struct json_builder *b, json_object *to, const struct access *access)
{
    put_count(b, to, "offset", access->offset);
    put_size(b, to, "size", access->size);
    put_text(b, to, "field", access->data->field);
    put_text(b, to, "field_type", access->data->field_type);
    put_text(b, to, "object", access->data->object);
    put_text(b, to, "reached_by", access->data->reached_by);
    put_bool(b, to, "reads", access->reads);
    put_bool(b, to, "writes", access->writes);
    put_bool(b, to, "shared", access->is_shared);
    put_bool(b, to, "kernel", access->in_kernel);
    put_bool(b, to, "straddles", access->straddles);
    put_count(b, to, "cost", access->cost);
    json_counts(b, to, &access->counts, false);
    put_ids(b, to, "pids", access->pids);
    put_ids(b, to, "tids", access->tids);
    put_ids(b, to, "cpus", access->cpus);
    put_nodes(b, to, access);
    put_latencies(b, to, &access->latencies);
    put_code(b, to, access->ip, access->code);
    put_code_detail(b, to, access->code);
    put_chains(b, to, access);
}

static void put_data_object(struct json_builder *b, json_object *to, const struct data_name *name)
{
    put_text(b, to, "kind", object_kind_name(name->kind));
    put_text(b, to, "name", name->object);
    put_text(b, to, "type", name->type);
    put_text(b, to, "allocated_at", name->allocated_at);
    put_text(b, to, "declared_at", name->declared_at);
    if (name->bounds.size)
        put_hex(b, to, "address", name->bounds.start);
    else
        put_null(b, to, "address");
    put_size(b, to, "size", name->bounds.size);
    put_text(b, to, "reached_by", name->reached_by);
}

static void put_byte_ranges(struct json_builder *b, json_object *to, const char *key,
                            const struct byte_set *set, uint32_t line_size)
{
    json_object *ranges = put_array(b, to, key);
    for (uint32_t start = 0; start < line_size; start++) {
        uint32_t end = start;
        while (end < line_size && byte_set_has(set, end))
            end++;
        if (end == start)
            continue;
        json_object *range = put_object(b, ranges, NULL);
        put_count(b, range, "offset", start);
        put_count(b, range, "size", end - start);
        start = end;
    }
}

static void put_thread(struct json_builder *b, json_object *to, const struct line_thread *thread,
                       uint32_t line_size)
{
    put_id(b, to, "pid", thread->pid);
    put_id(b, to, "tid", thread->tid);
    put_id(b, to, "inner_pid", thread->inner_pid);
    put_id(b, to, "inner_tid", thread->inner_tid);
    put_text(b, to, "comm", thread->comm);
    put_ids(b, to, "cpus", thread->cpus);
    put_count(b, to, "loads", thread->loads);
    put_count(b, to, "stores", thread->stores);
    put_count(b, to, "cost", thread->cost);
    put_byte_ranges(b, to, "read", &thread->read, line_size);
    put_byte_ranges(b, to, "written", &thread->written, line_size);
}

static void put_rivalry(struct json_builder *b, json_object *to, const struct rivalry *rivalry)
{
    put_id(b, to, "first", rivalry->first);
    put_id(b, to, "second", rivalry->second);
    put_count(b, to, "same_bytes", rivalry->on_same_bytes);
    put_count(b, to, "other_bytes", rivalry->on_other_bytes);
}

static void put_conflicts(struct json_builder *b, json_object *to, const struct line *line)
{
    json_object *conflicts = put_object(b, to, "conflicts");
    put_count(b, conflicts, "same_bytes", line->conflicts_on_same_bytes);
    put_count(b, conflicts, "other_bytes", line->conflicts_on_other_bytes);
    json_object *threads = put_array(b, conflicts, "threads");
    VEC_EACH (rivalry, &line->thread_rivals)
        put_rivalry(b, put_object(b, threads, NULL), rivalry);
    json_object *nodes = put_array(b, conflicts, "nodes");
    VEC_EACH (rivalry, &line->node_rivals)
        put_rivalry(b, put_object(b, nodes, NULL), rivalry);
}

void json_line(struct json_builder *b, json_object *to, const struct line *line, uint32_t line_size)
{
    put_hex(b, to, "address", line->address);
    put_text(b, to, "verdict", verdict_name(line->verdict));
    put_real(b, to, "share", line->share);
    put_text(b, to, "finding", line->finding ? line->finding->id : NULL);
    put_text(b, to, "evidence", line->is_measured ? "measured" : "inferred");
    put_bool(b, to, "only_hyperthreads", line->only_hyperthreads);
    put_count(b, to, "cost", line->cost);
    json_counts(b, to, &line->counts, false);
    put_latencies(b, to, &line->latencies);
    put_ids(b, to, "home_nodes", line->home_nodes);
    put_size(b, to, "physical_addresses", line->physical_addresses);
    put_conflicts(b, to, line);
    json_object *list = put_array(b, to, "objects");
    VEC_EACH (object, &line->objects)
        put_data_object(b, put_object(b, list, NULL), *object);
    list = put_array(b, to, "accesses");
    VEC_EACH (access, &line->accesses)
        put_access(b, put_object(b, list, NULL), access);
    list = put_array(b, to, "threads");
    VEC_EACH (thread, &line->threads)
        put_thread(b, put_object(b, list, NULL), thread, line_size);
    list = put_array(b, to, "timeline");
    for (size_t slot = 0; slot < TIMELINE_SLOTS; slot++)
        put_count(b, list, NULL, line->timeline[slot]);
}

static void put_field(struct json_builder *b, json_object *to, const struct finding_field *field)
{
    put_text(b, to, "name", field->name);
    put_text(b, to, "type", field->example->data->field_type);
    put_count(b, to, "loads", field->loads);
    put_count(b, to, "stores", field->stores);
    put_count(b, to, "cost", field->cost);
    put_count(b, to, "readers", field->readers);
    put_count(b, to, "writers", field->writers);
    put_bool(b, to, "shared", field->is_shared);
    put_code(b, to, field->example->ip, field->example->code);
}

static void put_advice(struct json_builder *b, json_object *to, const struct advice *advice)
{
    put_text(b, to, "advice", advice->summary);
    json_object *details = put_object(b, to, "advice_details");
    put_lines(b, details, "code", advice->code);
    put_real(b, details, "extra_bytes", (double)advice->extra_bytes);
    put_real(b, details, "removed_share", advice->removed_share);
    put_text(b, details, "notes", advice->notes);
    json_object *callers = put_array(b, to, "callers");
    VEC_EACH (caller, &advice->callers) {
        json_object *item = put_object(b, callers, NULL), *chain = put_array(b, item, "chain");
        VEC_EACH (function, &caller->chain)
            put_text(b, chain, NULL, *function);
        put_real(b, item, "share", caller->share);
    }
}

void json_finding(struct json_builder *b, json_object *to, const struct finding *finding)
{
    put_text(b, to, "id", finding->id);
    put_text(b, to, "name", finding->name);
    put_text(b, to, "verdict", verdict_name(finding->verdict));
    put_real(b, to, "share", finding->share);
    put_text(b, to, "confidence", confidence_name(finding->confidence));
    put_text(b, to, "evidence", finding->is_measured ? "measured" : "inferred");
    put_size(b, to, "resolution_ns", finding->resolution_ns);
    put_bool(b, to, "only_hyperthreads", finding->only_hyperthreads);
    put_bool(b, to, "kernel", finding->in_kernel);
    put_count(b, to, "cost", finding->cost);
    put_count(b, to, "ticks", finding->ticks);
    put_size(b, to, "stride", finding->stride);
    put_count(b, to, "thread_count", finding->thread_count);
    json_counts(b, to, &finding->counts, false);
    json_object *list = put_array(b, to, "lines");
    VEC_EACH (line, &finding->lines)
        put_hex(b, list, NULL, (*line)->address);
    list = put_array(b, to, "fields");
    VEC_EACH (field, &finding->fields)
        put_field(b, put_object(b, list, NULL), field);
    put_advice(b, to, &finding->advice);
}

void json_hint(struct json_builder *b, json_object *to, const struct hint *hint)
{
    static const char *const kinds[] = {
        [HINT_ADJACENT_LINES] = "adjacent-lines",
        [HINT_SPLIT_ATOMIC] = "split-atomic",
        [HINT_LATENT_SHARING] = "latent-sharing",
    };
    put_text(b, to, "kind", kinds[hint->kind]);
    put_hex(b, to, "address", hint->address);
    put_real(b, to, "share", hint->share);
    put_text(b, to, "name", hint->name);
    put_text(b, to, "text", hint->text);
}

void json_rollup(struct json_builder *b, json_object *to, const struct rollup *rollup)
{
    put_text(b, to, "name", rollup->name);
    put_real(b, to, "share", rollup->share);
    put_count(b, to, "loads", rollup->loads);
    put_count(b, to, "stores", rollup->stores);
    put_count(b, to, "contended_loads", rollup->contended_loads);
    json_object *list = put_array(b, to, "findings");
    VEC_EACH (finding, &rollup->findings)
        put_text(b, list, NULL, (*finding)->id);
}

static void put_parties(struct json_builder *b, json_object *to, const char *names_key,
                        const char *places_key, party_span parties)
{
    json_object *names = put_array(b, to, names_key), *places = put_array(b, to, places_key);
    VEC_EACH (party, &parties) {
        put_text(b, names, NULL, party_name(party));
        json_object *place = put_object(b, places, NULL);
        put_code(b, place, party->ip, party->code);
        put_real(b, place, "share", party->share);
        put_text(b, place, "doing", party->doing);
        json_object *callers = put_array(b, place, "callers");
        VEC_EACH (caller, &party->callers)
            put_text(b, callers, NULL, code_label(*caller));
    }
}

void json_wait(struct json_builder *b, json_object *to, const struct wait *wait)
{
    put_text(b, to, "id", wait->id);
    put_text(b, to, "name", wait->name);
    put_text(b, to, "kind", wait_kind_name(wait->kind));
    put_text(b, to, "what", wait->what);
    put_real(b, to, "seconds", wait->seconds);
    put_real(b, to, "share", wait->share);
    put_count(b, to, "ticks", wait->ticks);
    put_count(b, to, "threads", wait->thread_count);
    put_parties(b, to, "waiters", "waiting_at", wait->waiters);
    put_parties(b, to, "holders", "holding_at", wait->holders);
    if (wait->data)
        put_data_object(b, put_object(b, to, "object"), wait->data);
    else
        put_null(b, to, "object");
    put_text(b, to, "evidence", wait->evidence);
    put_text(b, to, "advice", wait->advice);
}

void json_digest_time(struct json_builder *b, json_object *parent, const char *key,
                      const struct digest_time *time)
{
    json_object *to = put_object(b, parent, key);
    put_real(b, to, "wall", time->wall > 0 ? time->wall : -1);
    put_real(b, to, "cpu", time->cpu > 0 ? time->cpu : -1);
    put_real(b, to, "kernel", time->cpu > 0 ? time->kernel : -1);
    put_real(b, to, "blocked", time->blocked);
    put_real(b, to, "spinning", time->spinning);
}
