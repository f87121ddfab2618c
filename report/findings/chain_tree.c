/* perf's layouts for call chains. All four join the chains into a tree by their frames' names. */
#include <inttypes.h>

#include "base/arena.h"
#include "base/text.h"
#include "report/findings/chains.h"

enum {
    MARGIN = 12,
    FLAT_MARGIN = 16,
};

/* Node 0 is the root, so 0 also stands for none. Siblings are linked, the most frequent first. */
struct chain_node {
    const char *name;
    uint64_t samples, ending; /* that pass through it; that end in it */
    size_t parent, child, sibling;
};

struct chain_tree {
    struct page *page;
    const struct chain_format *format;
    VEC(struct chain_node) nodes;
    struct arena names;
    struct buffer margin; /* with a bar for each branch that goes on below */
    bool failed;
};

static const char *say_frame(struct buffer *out, const struct chain_format *format,
                             struct chain_frame frame)
{
    const struct code_frame *line = frame.code->frames.count ? frame.code->frames.items : NULL;
    if (frame.code->symbol)
        buffer_puts(out, frame.code->symbol);
    else
        buffer_printf(out, "0x%" PRIx64, frame.address);
    if (format->key != CHAIN_BY_FUNCTION && line && line->file)
        buffer_printf(out, " %s:%" PRIu32, text_base_name(line->file), line->line);
    else if (format->key != CHAIN_BY_FUNCTION && frame.code->symbol)
        buffer_printf(out, " +%" PRIu64, frame.code->symbol_offset);
    return buffer_text(out);
}

/* Moves the node, which has grown, ahead of the siblings that it has overtaken. */
static void rank_node(struct chain_node *nodes, size_t node)
{
    size_t *link = &nodes[nodes[node].parent].child;
    while (*link != node && nodes[*link].samples >= nodes[node].samples)
        link = &nodes[*link].sibling;
    if (*link == node)
        return;
    size_t before = *link;
    while (nodes[before].sibling != node)
        before = nodes[before].sibling;
    nodes[before].sibling = nodes[node].sibling;
    nodes[node].sibling = *link;
    *link = node;
}

static size_t child_named(struct chain_tree *tree, size_t parent, const char *name)
{
    size_t last = 0;
    for (size_t at = tree->nodes.items[parent].child; at; at = tree->nodes.items[at].sibling) {
        if (strcmp(tree->nodes.items[at].name, name) == 0)
            return at;
        last = at;
    }
    struct chain_node node = {.name = arena_strdup(&tree->names, name), .parent = parent};
    if (!node.name || !VEC_PUSH(&tree->nodes, node))
        return 0;
    size_t added = tree->nodes.count - 1;
    *(last ? &tree->nodes.items[last].sibling : &tree->nodes.items[parent].child) = added;
    return added;
}

static bool add_chain(struct chain_tree *tree, const struct access *access,
                      const struct call_chain *chain)
{
    size_t node = 0, depth = chain->callers.count;
    for (size_t step = 0; step <= depth; step++) {
        size_t level = tree->format->outermost_first ? depth - step : step;
        node = child_named(
            tree, node,
            say_frame(page_draft(tree->page), tree->format, chain_frame(access, chain, level)));
        if (!node)
            return false;
        tree->nodes.items[node].samples += chain->samples;
        rank_node(tree->nodes.items, node);
    }
    tree->nodes.items[node].ending += chain->samples;
    return true;
}

static void put_weight(struct chain_tree *tree, uint64_t samples, uint64_t total)
{
    if (tree->format->with_counts)
        page_printf(tree->page, STYLE_STRONG, "%" PRIu64, samples);
    else
        page_printf(tree->page, STYLE_STRONG, "%.2f%%", 100 * cost_share(samples, total));
}

static bool is_shown(const struct chain_tree *tree, uint64_t samples, uint64_t total)
{
    return cost_share(samples, total) >= tree->format->least_share;
}

static void put_line(struct chain_tree *tree, const char *mark, const char *name)
{
    page_put(tree->page, STYLE_FAINT, buffer_text(&tree->margin));
    page_put(tree->page, STYLE_FAINT, mark);
    page_put(tree->page, STYLE_PLAIN, name);
    page_end_line(tree->page);
}

/* The callers that all of a node's samples go on to, one below the other. Gives the last. */
static size_t put_run(struct chain_tree *tree, size_t node)
{
    const struct chain_node *nodes = tree->nodes.items;
    while (nodes[node].child && nodes[nodes[node].child].samples == nodes[node].samples) {
        node = nodes[node].child;
        put_line(tree, "", nodes[node].name);
    }
    return node;
}

static void put_branch(struct chain_tree *tree, const char *name, uint64_t samples, uint64_t total,
                       bool is_last)
{
    put_line(tree, "|", "");
    page_put(tree->page, STYLE_FAINT, buffer_text(&tree->margin));
    page_put(tree->page, STYLE_FAINT, is_last ? " --" : "|--");
    put_weight(tree, samples, total);
    page_put(tree->page, STYLE_FAINT, "--");
    page_put(tree->page, STYLE_PLAIN, name);
    page_end_line(tree->page);
}

/* It recurses only where chains part or end, so no deeper than there are chains. */
static void put_branches(struct chain_tree *tree, size_t parent)
{
    const struct chain_node *nodes = tree->nodes.items;
    bool is_fractal = tree->format->layout == CHAINS_FRACTAL;
    uint64_t total = nodes[is_fractal ? parent : 0].samples, rest = nodes[parent].samples;
    size_t margin = tree->margin.size, shown = 0;
    for (size_t at = nodes[parent].child, next; at && is_shown(tree, nodes[at].samples, total);
         at = next) {
        next = ++shown == tree->format->limit ? 0 : nodes[at].sibling;
        rest -= nodes[at].samples;
        bool is_last = is_fractal ? !rest : !next || !is_shown(tree, nodes[next].samples, total);
        put_branch(tree, nodes[at].name, nodes[at].samples, total, is_last);
        buffer_puts(&tree->margin, is_last ? "           " : "|          ");
        put_branches(tree, put_run(tree, at));
        buffer_truncate(&tree->margin, margin);
    }
    if (is_fractal && shown && rest)
        put_branch(tree, "[...]", rest, total, true);
}

static void put_graph(struct chain_tree *tree)
{
    const struct chain_node *nodes = tree->nodes.items, *first = &nodes[nodes[0].child];
    size_t fork = 0;
    buffer_printf(&tree->margin, "%*s", MARGIN, "");
    if (first->samples == nodes[0].samples) {
        put_line(tree, "|", "");
        put_line(tree, "---", first->name);
        buffer_puts(&tree->margin, "   ");
        fork = put_run(tree, nodes[0].child);
    }
    put_branches(tree, fork);
    page_end_line(tree->page);
}

static void put_path(struct chain_tree *tree, size_t end)
{
    const struct chain_node *nodes = tree->nodes.items;
    bool is_flat = tree->format->layout == CHAINS_FLAT;
    VEC(const char *) names = {0};
    for (size_t at = end; at; at = nodes[at].parent)
        tree->failed |= !VEC_PUSH(&names, nodes[at].name);
    page_pad_to(tree->page, is_flat ? MARGIN - 1 : 0);
    put_weight(tree, nodes[end].ending, nodes[0].samples);
    for (size_t i = names.count; i--;) {
        if (is_flat)
            page_end_line(tree->page);
        page_pad_to(tree->page, is_flat ? FLAT_MARGIN : 0);
        page_put(tree->page, STYLE_FAINT, is_flat ? "" : i + 1 == names.count ? " " : ";");
        page_put(tree->page, STYLE_PLAIN, names.items[i]);
    }
    page_end_line(tree->page);
    if (is_flat)
        page_end_line(tree->page);
    VEC_FREE(&names);
}

static void put_paths(struct chain_tree *tree)
{
    struct chain_node *nodes = tree->nodes.items;
    for (size_t shown = 0; !tree->format->limit || shown < tree->format->limit; shown++) {
        size_t commonest = 0;
        for (size_t i = 1; i < tree->nodes.count; i++)
            commonest = nodes[i].ending > nodes[commonest].ending ? i : commonest;
        if (!commonest || !is_shown(tree, nodes[commonest].ending, nodes[0].samples))
            return;
        put_path(tree, commonest);
        nodes[commonest].ending = 0;
    }
}

void show_chains_as_perf(struct page *page, const struct chain_format *format,
                         const struct access *access)
{
    struct chain_tree tree = {.page = page, .format = format};
    tree.failed = !VEC_PUSH(&tree.nodes, (struct chain_node){.samples = access->chained_samples});
    VEC_EACH (chain, &access->chains)
        tree.failed = tree.failed || !add_chain(&tree, access, chain);
    if (!tree.failed && (format->layout == CHAINS_FLAT || format->layout == CHAINS_FOLDED))
        put_paths(&tree);
    else if (!tree.failed && access->chains.count)
        put_graph(&tree);
    page->text.failed |= tree.failed || tree.margin.failed;
    VEC_FREE(&tree.nodes);
    arena_free(&tree.names);
    buffer_free(&tree.margin);
}
