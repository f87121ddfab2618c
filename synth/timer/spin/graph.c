#include "synth/timer/spin/graph.h"

#include "base/text.h"
#include "symbols/binary/offset_table.h"

enum {
    DEEPEST_CALL = MOST_SPIN_CALLERS,
    JUST_AFTER = 6, /* instructions, for what the tick may have had just behind it */
    MOST_ROUNDS = 24,
    MOST_SEARCH_STEPS = 2000,
};

struct graph_builder {
    struct idle_graph *graph;
    const struct spin_place *place;
    bool has_frame_pointer;
    uint8_t following; /* the node whose successors are added */
};

static bool is_yield(const struct spin_place *place, uint64_t ip, uint64_t *entry)
{
    static const char *const names[] = {"sched_yield", "pthread_yield", "thrd_yield",
                                        "6thread9yield_now", "6Thread9yield_now"};
    struct symbol symbol;
    if (!machine_symbol(place->reader->machine, place->at.pid, place->at.time, ip, &symbol) ||
        !strstr(symbol.name, "yield"))
        return false;
    *entry = symbol.start;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(symbol.name, names[i]))
            return true;
    return false;
}

static bool decode(const struct spin_place *place, uint64_t ip, struct path_insn *item)
{
    if (code_region_has(&place->code->region, ip))
        return path_decode(place->code, ip, item);
    item->ip = ip;
    return place->has_binary &&
           code_reader_decode(place->reader,
                              &(struct code_place){place->at.pid, place->at.time, ip}, &item->insn);
}

/* What a store really reaches is found out later; this only spares following most of them. */
static bool may_idle(const struct graph_builder *builder, const struct idle_node *node)
{
    const struct insn *insn = &node->item.insn;
    const struct insn_access *access = insn->accesses;
    enum arch arch = builder->place->reader->arch;
    if (insn->uses_vectors || insn->repeats || (insn->access_count > 1 && insn->flow != FLOW_CALL))
        return false;
    if (insn->flow == FLOW_SYSTEM)
        return builder->graph->yield_entry;
    if (!insn->access_count || !access->writes || insn->exchange ||
        access->address.base == insn_stack_register(arch))
        return true;
    if (access->atomic)
        return !access->reads;
    /* Unoptimised code hands back what a compare-and-exchange found through a pointer. */
    return builder->graph->has_compare_exchange || builder->graph->count < JUST_AFTER ||
           (access->address.base == insn_frame_register(arch) &&
            (builder->has_frame_pointer || node->call));
}

static uint8_t node_at(struct graph_builder *builder, uint64_t ip, uint8_t call)
{
    struct idle_graph *graph = builder->graph;
    for (size_t i = 0; i < graph->count; i++)
        if (graph->ips[i] == ip && graph->nodes[i].call == call)
            return (uint8_t)i;
    if (graph->count == MOST_IDLE_NODES)
        return NO_NODE;
    struct idle_node *node = &graph->nodes[graph->count];
    node->call = call;
    node->parent = builder->following;
    node->next[0] = node->next[1] = node->distance = NO_NODE;
    if (!decode(builder->place, ip, &node->item) || !may_idle(builder, node))
        return NO_NODE;
    node->yields = node->item.insn.flow == FLOW_SYSTEM;
    graph->has_compare_exchange |= node->item.insn.exchange == EXCHANGE_COMPARE;
    graph->ips[graph->count] = ip;
    return (uint8_t)graph->count++;
}

/* NO_NODE if there is no room for it. */
static uint8_t call_of(struct idle_graph *graph, uint8_t caller, uint64_t return_address)
{
    for (size_t i = 1; i < graph->call_count; i++)
        if (graph->calls[i].caller == caller && graph->calls[i].return_address == return_address)
            return (uint8_t)i;
    uint8_t depth = graph->calls[caller].depth;
    if (graph->call_count == MOST_IDLE_CALLS || depth == DEEPEST_CALL)
        return NO_NODE;
    graph->calls[graph->call_count] = (struct idle_call){return_address, caller, ++depth};
    return (uint8_t)graph->call_count++;
}

/* Rust calls even its own functions through the global offset table. 0 if it is not known. */
static uint64_t callee_of(const struct spin_place *place, const struct insn *insn)
{
    if (!insn->indirect)
        return insn->target;
    const struct address_expression *slot = &insn->accesses[0].address;
    uint64_t address = (uint64_t)slot->displacement, target;
    struct image_address image;
    bool is_known =
        insn->through == OPERAND_MEMORY && slot->base == REGISTER_NONE &&
        slot->index == REGISTER_NONE &&
        machine_image_address(place->reader->machine, place->at.pid, place->at.time, address,
                              &image) &&
        offset_table_value(image.binary, image.address, address - image.address, &target);
    return is_known ? target : 0;
}

static uint8_t follow_call(struct graph_builder *builder, struct idle_node *node)
{
    struct idle_graph *graph = builder->graph;
    uint64_t after = node->item.ip + node->item.insn.length, entry;
    uint64_t callee = builder->place->has_binary ? callee_of(builder->place, &node->item.insn) : 0;
    if (callee && is_yield(builder->place, callee, &entry)) {
        node->yields = !graph->yield_entry;
        if (node->yields)
            return node_at(builder, after, node->call);
        callee = graph->yield_entry;
    }
    uint8_t call = callee ? call_of(graph, node->call, after) : NO_NODE;
    return call == NO_NODE ? NO_NODE : node_at(builder, callee, call);
}

static void follow(struct graph_builder *builder, struct idle_node *node)
{
    const struct insn *insn = &node->item.insn;
    const struct idle_call *call = &builder->graph->calls[node->call];
    if (insn->flow == FLOW_CALL) {
        node->next[0] = follow_call(builder, node);
    } else if (insn->flow == FLOW_RETURN && node->call) {
        node->next[0] = node_at(builder, call->return_address, call->caller);
    } else if (insn->flow == FLOW_RETURN) {
        builder->graph->returns = true;
    } else if (insn->flow != FLOW_JUMP) {
        node->next[0] = node_at(builder, node->item.ip + insn->length, node->call);
    }
    if ((insn->flow == FLOW_JUMP || insn->flow == FLOW_CONDITIONAL) && !insn->indirect)
        node->next[insn->flow == FLOW_CONDITIONAL] = node_at(builder, insn->target, node->call);
}

void idle_graph_build(struct idle_graph *graph, const struct spin_place *place, uint64_t ip)
{
    struct graph_builder builder = {graph, place,
                                    code_map_has_frame_pointer(place->code->region.map), 0};
    graph->count = 0;
    graph->call_count = 1;
    graph->returns = graph->has_compare_exchange = false;
    graph->calls[0] = (struct idle_call){0};
    bool is_in_call = place->caller_count || ip == place->code->region.start;
    if (!is_in_call || !is_yield(place, place->at.ip, &graph->yield_entry))
        graph->yield_entry = 0;
    uint8_t call = 0;
    for (size_t i = place->caller_count; i-- > 0;)
        call = call_of(graph, call, place->callers[i]);
    node_at(&builder, ip, call);
    for (; builder.following < graph->count; builder.following++)
        follow(&builder, &graph->nodes[builder.following]);
}

const struct idle_node *idle_graph_find(const struct idle_graph *graph, uint64_t ip)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->ips[i] == ip && !graph->nodes[i].call)
            return &graph->nodes[i];
    return NULL;
}

static unsigned distance_by(const struct idle_graph *graph, uint8_t next)
{
    return next == NO_NODE ? NO_NODE : next == 0 ? 0 : graph->nodes[next].distance;
}

static void measure_distances(struct idle_graph *graph)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = graph->count; i-- > 0;) {
            struct idle_node *node = &graph->nodes[i];
            uint64_t nearest =
                min_u64(distance_by(graph, node->next[0]), distance_by(graph, node->next[1])) + 1;
            changed |= nearest < node->distance;
            node->distance = (uint8_t)min_u64(nearest, node->distance);
        }
    }
}

struct round_search {
    const struct idle_graph *graph;
    bool (*visit)(void *context, const struct idle_round *round);
    void *context;
    struct idle_round round;
    bool is_used[MOST_IDLE_NODES][2];
    unsigned rounds, steps;
};

/* False ends the search. An inner loop may lead through the first node on the way. */
static bool extend(struct round_search *search, uint8_t at)
{
    const struct idle_node *node = &search->graph->nodes[at];
    struct idle_round *round = &search->round;
    if (++search->steps > MOST_SEARCH_STEPS ||
        (at == 0 && round->count &&
         (!search->visit(search->context, round) || ++search->rounds == MOST_ROUNDS)))
        return false;
    bool goes_on = true, branches = node->item.insn.flow == FLOW_CONDITIONAL;
    bool way =
        distance_by(search->graph, node->next[1]) < distance_by(search->graph, node->next[0]);
    for (int i = 0; i < 2 && goes_on && round->count < MOST_ROUND_STEPS; i++, way = !way) {
        if (search->is_used[at][way] || distance_by(search->graph, node->next[way]) == NO_NODE)
            continue;
        search->is_used[at][way] = branches;
        round->steps[round->count++] = (struct round_step){at, way};
        goes_on = extend(search, node->next[way]);
        round->count--;
        search->is_used[at][way] = false;
    }
    return goes_on;
}

void idle_graph_rounds(struct idle_graph *graph,
                       bool (*visit)(void *context, const struct idle_round *round), void *context)
{
    measure_distances(graph);
    if (graph->count && graph->nodes[0].distance != NO_NODE)
        extend(&(struct round_search){.graph = graph, .visit = visit, .context = context}, 0);
}
