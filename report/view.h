/* An analysis with the user's choices of how to show it. */
#pragma once

#include "experiment/cost.h"
#include "patch/patch.h"

/* What ranks the lines in the tables of perf c2c. */
enum display {
    DISPLAY_DEFAULT,
    DISPLAY_TOTAL_HITM,
    DISPLAY_LOCAL_HITM,
    DISPLAY_REMOTE_HITM,
    DISPLAY_PEER,
};

/* The others are perf's. */
enum chain_layout {
    CHAINS_LISTED,
    CHAINS_GRAPH,
    CHAINS_FRACTAL,
    CHAINS_FLAT,
    CHAINS_FOLDED,
};

/* What tells two frames apart. */
enum chain_key {
    CHAIN_BY_FUNCTION,
    CHAIN_BY_LINE,
    CHAIN_BY_ADDRESS,
};

struct chain_format {
    enum chain_layout layout;
    enum chain_key key;
    bool hidden, outermost_first, with_counts;
    double least_share;    /* of the access's samples */
    uint64_t limit, depth; /* chains for each access, and callers in each; 0 for all */
    bool is_chosen;        /* by the user; else the tables show only the start of the commonest */
};

enum node_format {
    NODES_PLAIN,
    NODES_WITH_SHARES,
    NODES_WITH_CPUS,
    NODE_FORMATS,
};

struct trends;

struct view {
    const struct analysis *analysis;
    struct patch *patch;               /* over the source root; NULL shows no patches */
    const struct measured_cost *costs; /* one for each finding; NULL unless they were measured */
    const struct trends *trends;       /* NULL unless the analysis is the latest of a series */
    const struct profile *profile;     /* NULL unless it is to be printed, as is the next */
    const struct memory_profile *memory;
    enum display display;
    enum node_format node_format;
    struct chain_format chains;
    size_t top; /* findings to show; 0 for each format's default */
    bool show_all, full_symbols, no_source;
};

#define COUNTS_HITM (BIT(COUNT_HITM_LOCAL) | BIT(COUNT_HITM_REMOTE))
#define COUNTS_PEER (BIT(COUNT_PEER_LOCAL) | BIT(COUNT_PEER_REMOTE))

/* `kinds` has a bit for each enum count to add up. */
uint64_t counts_sum(const struct counts *counts, uint64_t kinds);
/* Never DISPLAY_DEFAULT. */
enum display view_display(const struct view *view);
/* The counts that the display ranks by. */
uint64_t view_metric(const struct view *view);
/* Whether any sample says where in the memory system it was served. */
bool view_has_levels(const struct view *view);
/* The columns that a name may take where no layout limits it. */
unsigned view_name_width(const struct view *view);
/* How many findings to show, where the format would show `usual`. */
size_t view_finding_count(const struct view *view, size_t usual);
const struct access *costliest_access(const struct line *line);
