#include "report/tables/cells.h"

/* Columns: title, kind, drop, needs, argument, group. */
#define SUM(group, title, needs, count)                                                            \
    {                                                                                              \
        title, CELL_SUM, 0, needs, BIT(COUNT_##count), group                                       \
    }
#define PERCENT(group, title, needs, count)                                                        \
    {                                                                                              \
        title, CELL_PERCENT, 0, needs, BIT(COUNT_##count), group                                   \
    }

const struct column finding_columns[] = {
    {"#", .kind = CELL_NUMBER},
    {"Verdict", .kind = CELL_VERDICT},
    {"Cost", .kind = CELL_SHARE},
    {"", CELL_BAR, .drop = 2, .needs = NEED_NO_TRENDS},
    {"History", CELL_TREND, .needs = NEED_TRENDS},
    {"Data", .kind = CELL_NAME},
    {"Where", CELL_PLACE, .drop = 1},
    {"Threads", CELL_THREAD_COUNT, .drop = 3},
    {"Lines", CELL_LINE_COUNT, .drop = 4},
    {"Confidence", CELL_CONFIDENCE, .drop = 5},
    {"Loads", CELL_LOADS, .drop = 7},
    {"Stores", CELL_STORES, .drop = 7},
    {"Snooped", CELL_SUM, 6, NEED_MEASURED, .argument = COUNTS_HITM | COUNTS_PEER},
    {"Binary", CELL_BINARY, .drop = 8},
    {0},
};

const struct column field_columns[] = {
    {"Field", .kind = CELL_NAME},     {"Type", CELL_TYPE, .drop = 2},
    {"Used by", .kind = CELL_USERS},  {"Cost", .kind = CELL_SHARE},
    {"Loads", CELL_LOADS, .drop = 3}, {"Stores", CELL_STORES, .drop = 3},
    {"Where", .kind = CELL_PLACE},    {0},
};

/* Those that need no heading. */
const struct column plain_field_columns[] = {
    {"", .kind = CELL_NAME},  {"", CELL_TYPE, .drop = 2}, {"", .kind = CELL_USERS},
    {"", .kind = CELL_SHARE}, {"", .kind = CELL_PLACE},   {0},
};

const struct column access_columns[] = {
    {"Offset", .kind = CELL_OFFSET},
    {"Size", .kind = CELL_SIZE},
    {"Field", .kind = CELL_NAME},
    {"Use", .kind = CELL_USE},
    {"Cost", .kind = CELL_SHARE},
    {"Loads", CELL_LOADS, .drop = 3},
    {"Stores", CELL_STORES, .drop = 3},
    {"Snooped", CELL_SUM, 4, NEED_MEASURED, .argument = COUNTS_HITM | COUNTS_PEER},
    {"Locked", CELL_SUM, 7, .argument = BIT(COUNT_LOCKED)},
    {"Threads", CELL_TIDS, .drop = 2},
    {"CPUs", CELL_CPUS, .drop = 5},
    {"Where", .kind = CELL_PLACE},
    {"Code address", CELL_IP, .drop = 8},
    {"Binary", CELL_BINARY, .drop = 6},
    {0},
};

const struct column rollup_columns[] = {
    {"#", .kind = CELL_NUMBER},
    {"Cost", .kind = CELL_SHARE},
    {"", CELL_BAR, .drop = 4},
    {"Name", .kind = CELL_NAME},
    {"Loads", CELL_LOADS, .drop = 1},
    {"Stores", CELL_STORES, .drop = 1},
    {"Snooped", CELL_CONTENDED_LOADS, 2, .needs = NEED_MEASURED},
    {"Findings", CELL_FINDING_COUNT, .drop = 3},
    {"Costliest finding", CELL_FIRST_FINDING, .drop = 5},
    {0},
};

const struct column line_columns[] = {
    {"#", .kind = CELL_NUMBER},
    {"Address", CELL_ADDRESS, .group = "Cache line"},
    {"Node", CELL_HOME_NODES, .needs = NEED_LEVELS, .group = "Cache line"},
    {"PA cnt", CELL_PHYSICAL_COUNT, .needs = NEED_LEVELS, .group = "Cache line"},
    {"Cost", .kind = CELL_SHARE},
    {"Share", CELL_METRIC_PERCENT, .needs = NEED_HITM, .group = "Load HITM"},
    {"Total", CELL_SUM, 0, NEED_HITM, COUNTS_HITM, "Load HITM"},
    SUM("Load HITM", "LclHitm", NEED_HITM, HITM_LOCAL),
    SUM("Load HITM", "RmtHitm", NEED_HITM, HITM_REMOTE),
    {"Share", CELL_METRIC_PERCENT, .needs = NEED_PEER, .group = "Load peer"},
    {"Total", CELL_SUM, 0, NEED_PEER, COUNTS_PEER, "Load peer"},
    SUM("Load peer", "Local", NEED_PEER, PEER_LOCAL),
    SUM("Load peer", "Remote", NEED_PEER, PEER_REMOTE),
    SUM("Total", "Records", 0, SAMPLES),
    SUM("Total", "Loads", 0, LOADS),
    SUM("Total", "Stores", 0, STORES),
    SUM("Total", "Locked", 0, LOCKED),
    SUM("Stores", "L1Hit", NEED_LEVELS, STORE_L1_HIT),
    SUM("Stores", "L1Miss", NEED_LEVELS, STORE_L1_MISS),
    SUM("Stores", "N/A", NEED_LEVELS, STORE_NO_LEVEL),
    SUM("Core load hit", "FB", NEED_LEVELS, LOAD_FILL_BUFFER),
    SUM("Core load hit", "L1", NEED_LEVELS, LOAD_L1),
    SUM("Core load hit", "L2", NEED_LEVELS, LOAD_L2),
    SUM("LLC load hit", "LclHit", NEED_LEVELS, LOAD_LLC),
    SUM("LLC load hit", "LclHitm", NEED_LEVELS, HITM_LOCAL),
    SUM("Remote load hit", "RmtHit", NEED_LEVELS, LOAD_REMOTE_CACHE),
    SUM("Remote load hit", "RmtHitm", NEED_LEVELS, HITM_REMOTE),
    SUM("Load DRAM", "Lcl", NEED_LEVELS, DRAM_LOCAL),
    SUM("Load DRAM", "Rmt", NEED_LEVELS, DRAM_REMOTE),
    {"Verdict", .kind = CELL_VERDICT},
    {"Finding", .kind = CELL_NAME},
    {0},
};

const struct column pareto_columns[] = {
    PERCENT("HITM", "RmtHitm", NEED_HITM, HITM_REMOTE),
    PERCENT("HITM", "LclHitm", NEED_HITM, HITM_LOCAL),
    PERCENT("Peer snoop", "Rmt", NEED_PEER, PEER_REMOTE),
    PERCENT("Peer snoop", "Lcl", NEED_PEER, PEER_LOCAL),
    PERCENT("Stores", "L1Hit", NEED_LEVELS, STORE_L1_HIT),
    PERCENT("Stores", "L1Miss", NEED_LEVELS, STORE_L1_MISS),
    PERCENT("Stores", "N/A", NEED_LEVELS, STORE_NO_LEVEL),
    {"Offset", CELL_HEX_OFFSET, .group = "Data"},
    {"Size", CELL_SIZE, .group = "Data"},
    {"Node", CELL_HOME_NODES, .needs = NEED_LEVELS, .group = "Data"},
    {"PA cnt", CELL_PHYSICAL_COUNT, .needs = NEED_LEVELS, .group = "Data"},
    {"Field", CELL_NAME, .group = "Data"},
    {"Pid", CELL_PIDS, .needs = NEED_PID},
    {"Tid", CELL_TIDS, .needs = NEED_TID},
    {"Code address", CELL_IP, .needs = NEED_IP},
    {"Rmt", CELL_LATENCY, 0, NEED_LEVELS, LATENCY_REMOTE, "Mean cycles"},
    {"Lcl", CELL_LATENCY, 0, NEED_LEVELS, LATENCY_LOCAL, "Mean cycles"},
    {"Load", CELL_LATENCY, 0, NEED_LEVELS, LATENCY_OTHER, "Mean cycles"},
    SUM("Total", "Records", 0, SAMPLES),
    SUM("Total", "Loads", 0, LOADS),
    SUM("Total", "Stores", 0, STORES),
    {"CPUs", CELL_CPU_COUNT, .group = "Total"},
    {"Symbol", CELL_SYMBOL, .needs = NEED_IP},
    {"Object", .kind = CELL_BINARY},
    {"Source:Line", CELL_SOURCE, .needs = NEED_IP | NEED_SOURCE},
    {"Nodes", .kind = CELL_NODES},
    {0},
};

bool column_is_shown(const struct view *view, const struct column *column)
{
    const struct analysis *analysis = view->analysis;
    unsigned met = view->no_source ? 0 : NEED_SOURCE;
    if (view_has_levels(view) || view->display != DISPLAY_DEFAULT)
        met |= NEED_LEVELS | (view_display(view) == DISPLAY_PEER ? NEED_PEER : NEED_HITM);
    met |= analysis->is_measured ? NEED_MEASURED : 0;
    met |= view->trends ? NEED_TRENDS : NEED_NO_TRENDS;
    met |= analysis->coalesce & COALESCE_PID ? NEED_PID : 0;
    met |= analysis->coalesce & COALESCE_TID ? NEED_TID : 0;
    met |= analysis->coalesce & COALESCE_IP ? NEED_IP : 0;
    return !(column->needs & ~met);
}
