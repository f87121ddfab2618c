#include "naming/debug_info.h"

#include "base/hash.h"
#include "base/limits.h"
#include "base/search.h"
#include "base/short_name.h"
#include "base/text.h"
#include "symbols/dwarf/debug_data.h"

enum {
    NO_SCOPE = -1,
    LONGEST_NAME = 2000,
};

struct code_range {
    uint64_t start, end;
    Dwarf_Die die;
};

typedef VEC(struct code_range) range_list;

/* A namespace, record or function. Its entries lie from die.addr to `last`. */
struct scope {
    Dwarf_Die die;
    uintptr_t last;
    ptrdiff_t parent;
};

struct unit {
    bool is_indexed, is_searched;
    bool has_types;
    Dwarf_Die content;        /* of a skeleton, once it has been sought */
    VEC(struct scope) scopes; /* in the file's order */
    range_list functions;
};

struct unit_entry {
    const Dwarf_CU *key;
    struct unit *unit;
};

struct named_die {
    uint64_t hash;
    Dwarf_Die die;
};

struct typedef_entry {
    const void *record;
    const char *name;
};

struct debug_info {
    struct name_store *store;
    struct debug_data *data;
    const char *missing_file;
    VEC(Dwarf_Die) all_units;
    size_t next_to_search;
    range_list unit_ranges;
    struct table units, typedefs;
    struct table variables;      /* by address */
    struct table declarations;   /* of variables, by symbol name */
    struct table exports;        /* definitions of variables, by symbol name */
    struct table definitions;    /* of records, by qualified name */
    VEC(struct named_die) stubs; /* that stand for type units, by the hash of their scope */
    variable_span by_address;
};

static void add_ranges(struct debug_info *info, range_list *list, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        /* The linker leaves the code that it dropped at address 0 or 1. */
        if (start > 1 && start < end)
            STORE_PUSH(info->store, list, (struct code_range){start, end, *die});
}

static int by_start(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    /* Of the copies of an inline function the linker keeps the first, so it must be found. */
    return compare_u64((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static bool find_range(const range_list *list, uint64_t pc, Dwarf_Die *die)
{
    size_t low = 0;
    SEARCH_PAST(low, list->count, list->items[low].start <= pc);
    /* Ranges seldom overlap, and then only a few. */
    for (size_t back = 1; back <= low && back <= 8; back++)
        if (pc < list->items[low - back].end) {
            *die = list->items[low - back].die;
            return true;
        }
    return false;
}

static void list_units(struct debug_info *info)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    while (dwarf_get_units(info->data->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0) {
        if (!die.addr)
            continue;
        /* Without the supplement, entries lack names and types at random. */
        if (!debug_data_lacks_supplement(info->data))
            STORE_PUSH(info->store, &info->all_units, die);
        add_ranges(info, &info->unit_ranges, &die);
    }
}

struct debug_info *debug_info_create(struct name_store *store, struct debug_data *data)
{
    struct debug_info *info = data && data->dwarf ? STORE_NEW(store, struct debug_info) : NULL;
    if (!info)
        return NULL;
    info->store = store;
    info->data = data;
    info->units = TABLE_OF(struct unit_entry, const void *);
    info->typedefs = TABLE_OF(struct typedef_entry, const void *);
    info->variables = TABLE_OF(struct static_variable, uint64_t);
    info->declarations = TABLE_OF(struct named_die, uint64_t);
    info->definitions = TABLE_OF(struct named_die, uint64_t);
    info->exports = TABLE_OF(struct named_die, uint64_t);
    list_units(info);
    VEC_SORT(&info->unit_ranges, by_start);
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; i < info->units.count; i++) {
        struct unit *unit = ((struct unit_entry *)table_at(&info->units, i))->unit;
        if (unit) {
            VEC_FREE(&unit->scopes);
            VEC_FREE(&unit->functions);
        }
    }
    VEC_FREE(&info->all_units);
    VEC_FREE(&info->unit_ranges);
    VEC_FREE(&info->stubs);
    table_free(&info->units);
    table_free(&info->typedefs);
    table_free(&info->variables);
    table_free(&info->declarations);
    table_free(&info->exports);
    table_free(&info->definitions);
}

static struct unit *unit_of(struct debug_info *info, const Dwarf_Die *die)
{
    struct unit_entry *entry = store_insert(info->store, &info->units, &die->cu, NULL);
    if (entry && !entry->unit)
        entry->unit = STORE_NEW(info->store, struct unit);
    if (entry && entry->unit && debug_data_lacks_supplement(info->data))
        entry->unit->is_indexed = entry->unit->is_searched = true;
    return entry ? entry->unit : NULL;
}

bool debug_is_skeleton(Dwarf_Die *unit)
{
    /* Some split units repeat the name of their file, but only a skeleton has lines. */
    return split_file_name(unit) && dwarf_hasattr(unit, DW_AT_stmt_list);
}

static Dwarf_Die content_of(struct debug_info *info, Dwarf_Die *top)
{
    struct unit *unit = debug_is_skeleton(top) ? unit_of(info, top) : NULL;
    if (unit && !unit->content.addr && !split_unit(&info->data->split, top, &unit->content)) {
        unit->content = *top;
        if (!info->missing_file)
            info->missing_file = split_file_name(top);
    }
    return unit ? unit->content : *top;
}

const char *debug_missing_file(const struct debug_info *info)
{
    return info->missing_file;
}

bool debug_reference(struct debug_info *info, Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute link;
    if (!dwarf_attr_integrate(die, attribute, &link))
        return false;
    return dwarf_formref_die(&link, target) ||
           (link.form == DW_FORM_ref_sig8 &&
            split_type(&info->data->split, load_u64(link.valp), target));
}

static bool is_scope(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           die_is_record(die);
}

static void note_typedef(struct debug_info *info, Dwarf_Die *die)
{
    Dwarf_Die record;
    if (!die_reference(die, DW_AT_type, &record) || record.cu != die->cu || !die_is_record(&record))
        return;
    struct typedef_entry *entry = store_insert(info->store, &info->typedefs, &record.addr, NULL);
    if (entry && !entry->name)
        entry->name = dwarf_diename(die);
}

/* Returns the position of the last entry that it saw. */
static uintptr_t index_children(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                                ptrdiff_t scope, unsigned depth)
{
    uintptr_t last = (uintptr_t)parent->addr;
    if (depth >= LIMIT_TYPE_DEPTH)
        return last;
    DIE_EACH (die, parent) {
        int tag = dwarf_tag(die);
        last = (uintptr_t)die->addr;
        unit->has_types = unit->has_types || tag == DW_TAG_base_type ||
                          dwarf_hasattr(die, DW_AT_type) || tag == DW_TAG_imported_unit;
        if (tag == DW_TAG_subprogram)
            add_ranges(info, &unit->functions, die);
        if (tag == DW_TAG_typedef && scope == NO_SCOPE)
            note_typedef(info, die);
        if (tag == DW_TAG_lexical_block)
            last = index_children(info, unit, die, scope, depth + 1);
        if (!is_scope(die) || dwarf_haschildren(die) <= 0)
            continue;
        size_t inner = unit->scopes.count;
        if (STORE_PUSH(info->store, &unit->scopes, (struct scope){*die, last, scope}))
            break;
        last = index_children(info, unit, die, (ptrdiff_t)inner, depth + 1);
        unit->scopes.items[inner].last = last;
    }
    return last;
}

static struct unit *indexed_unit(struct debug_info *info, Dwarf_Die *die)
{
    struct unit *unit = unit_of(info, die);
    Dwarf_Die top;
    if (unit && !unit->is_indexed && dwarf_diecu(die, &top, NULL, NULL)) {
        unit->is_indexed = true;
        index_children(info, unit, &top, NO_SCOPE, 0);
        VEC_SORT(&unit->functions, by_start);
    }
    return unit;
}

bool debug_unit(struct debug_info *info, size_t index, Dwarf_Die *unit)
{
    if (index < info->all_units.count)
        *unit = content_of(info, &info->all_units.items[index]);
    return index < info->all_units.count;
}

bool debug_unit_at(struct debug_info *info, uint64_t pc, Dwarf_Die *unit)
{
    if (!info || !find_range(&info->unit_ranges, pc, unit))
        return false;
    *unit = content_of(info, unit);
    return true;
}

bool debug_has_types(struct debug_info *info, Dwarf_Die *unit)
{
    const struct unit *indexed = indexed_unit(info, unit);
    /* Assembly has none, and the types of a unit that the linker compiled are in its sources. */
    return !indexed || indexed->has_types || !indexed->functions.count ||
           die_language(unit) == LANGUAGE_UNKNOWN || die_language(unit) == LANGUAGE_GO ||
           text_compare(dwarf_diename(unit), "<artificial>") == 0;
}

bool debug_function_at(struct debug_info *info, uint64_t pc, Dwarf_Die *function)
{
    Dwarf_Die top;
    const struct unit *unit = debug_unit_at(info, pc, &top) ? indexed_unit(info, &top) : NULL;
    return unit && find_range(&unit->functions, pc, function);
}

const char *debug_typedef_name(struct debug_info *info, Dwarf_Die *record)
{
    indexed_unit(info, record);
    const struct typedef_entry *entry = table_find(&info->typedefs, &record->addr);
    return entry ? entry->name : NULL;
}

bool debug_enclosing_scope(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *scope)
{
    const struct unit *unit = indexed_unit(info, die);
    if (!unit)
        return false;
    uintptr_t position = (uintptr_t)die->addr;
    size_t low = 0;
    SEARCH_PAST(low, unit->scopes.count, (uintptr_t)unit->scopes.items[low].die.addr < position);
    ptrdiff_t at = (ptrdiff_t)low - 1;
    while (at != NO_SCOPE && unit->scopes.items[at].last < position)
        at = unit->scopes.items[at].parent;
    if (at != NO_SCOPE)
        *scope = unit->scopes.items[at].die;
    return at != NO_SCOPE;
}

static void append_scopes(struct debug_info *info, Dwarf_Die *die, bool with_functions,
                          unsigned depth, struct buffer *out)
{
    Dwarf_Die origin = die_origin(die), scope, described;
    if (depth >= LIMIT_TYPE_DEPTH || !debug_enclosing_scope(info, &origin, &scope) ||
        (dwarf_tag(&scope) == DW_TAG_subprogram && !with_functions))
        return;
    append_scopes(info, &scope, with_functions, depth + 1, out);
    const char *name = dwarf_diename(&scope);
    if (!name && debug_reference(info, &scope, DW_AT_signature, &described))
        name = dwarf_diename(&described);
    if (name)
        buffer_printf(out, "%s::", name);
    else if (with_functions && die_is_record(&scope))
        buffer_puts(out, "{lambda}::");
}

const char *debug_qualified_name(struct debug_info *info, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    if (!name)
        return NULL;
    int tag = dwarf_tag(die);
    struct buffer text = {0};
    append_scopes(info, die, tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine, 0,
                  &text);
    buffer_puts(&text, name);
    /* The store would cut such a name anywhere, and with it each field's name after it. */
    const char *whole = buffer_text(&text), *open = strchr(whole, '<'),
               *close = strrchr(whole, '>');
    if (text.size > LONGEST_NAME && open && close > open) {
        name = store_printf(info->store, "%.*s<" ELLIPSIS "%s", (int)(open - whole), whole, close);
        buffer_free(&text);
        return name;
    }
    return store_text(info->store, &text);
}

static void note_name(struct debug_info *info, struct table *table, uint64_t hash, Dwarf_Die *die)
{
    bool added;
    struct named_die *entry = store_insert(info->store, table, &hash, &added);
    if (entry && added)
        entry->die = *die;
}

static bool address_operand(Dwarf_Attribute *location, const Dwarf_Op *op, uint64_t *address)
{
    Dwarf_Attribute indexed;
    Dwarf_Addr value = op->number;
    bool is_indexed = op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index;
    if (is_indexed ? dwarf_getlocation_attr(location, op, &indexed) != 0 ||
                         dwarf_formaddr(&indexed, &value) != 0
                   : op->atom != DW_OP_addr)
        return false;
    *address = value;
    return true;
}

static void note_variable(struct debug_info *info, Dwarf_Die *die)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    bool is_declaration = dwarf_hasattr(die, DW_AT_declaration);
    bool is_placed = die_location(die, DW_AT_location, &location) &&
                     dwarf_getlocation(&location, &ops, &count) == 0;
    if (is_declaration || (is_placed && dwarf_hasattr_integrate(die, DW_AT_external))) {
        const char *name = die_linkage_name(die);
        if (name || (name = dwarf_diename(die)))
            note_name(info, is_declaration ? &info->declarations : &info->exports,
                      hash_string(name), die);
    }
    if (!is_placed)
        return;
    struct static_variable piece = {.die = *die};
    for (size_t i = 0; i <= count; i++) {
        if (i == count || ops[i].atom == DW_OP_piece) {
            bool added = false;
            piece.piece_size = i < count ? ops[i].number : 0;
            struct static_variable *entry =
                piece.address ? store_insert(info->store, &info->variables, &piece, &added) : NULL;
            if (entry && added)
                *entry = piece;
            piece.address = 0;
            piece.piece_offset += piece.piece_size;
        } else if (ops[i].atom == DW_OP_plus_uconst && piece.address) {
            piece.address += ops[i].number;
        } else if (!address_operand(&location, &ops[i], &piece.address)) {
            return;
        }
    }
}

bool debug_fixed_address(Dwarf_Die *variable, uint64_t *address)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    return die_location(variable, DW_AT_location, &location) &&
           dwarf_getlocation(&location, &ops, &count) == 0 && count == 1 &&
           address_operand(&location, ops, address);
}

/* Fortran's common block counts as one variable. Where it was inlined, it has only its symbol. */
static void note_common_block(struct debug_info *info, Dwarf_Die *die)
{
    struct static_variable block = {.die = *die};
    const char *symbol = die_linkage_name(die);
    Dwarf_Die first;
    bool added;
    if (symbol)
        note_name(info, &info->declarations, hash_string(symbol), die);
    if (!die_first_child(die, &first) || !debug_fixed_address(&first, &block.address))
        return;
    struct static_variable *entry = store_insert(info->store, &info->variables, &block, &added);
    if (entry && added)
        *entry = block;
}

static uint64_t hash_in_scope(uint64_t scope, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return name ? hash_combine(scope, hash_string(name)) : scope;
}

static void search_unit(struct debug_info *info, Dwarf_Die *top, unsigned depth);

static void search_children(struct debug_info *info, Dwarf_Die *parent, uint64_t scope,
                            unsigned depth)
{
    if (depth >= LIMIT_TYPE_DEPTH)
        return;
    DIE_EACH (die, parent) {
        int tag = dwarf_tag(die);
        Dwarf_Die imported;
        if (tag == DW_TAG_variable) {
            note_variable(info, die);
        } else if (tag == DW_TAG_common_block) {
            note_common_block(info, die);
        } else if (tag == DW_TAG_imported_unit && die_reference(die, DW_AT_import, &imported)) {
            search_unit(info, &imported, depth + 1);
        } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
            if (!dwarf_hasattr(die, DW_AT_declaration))
                search_children(info, die, (uintptr_t)die->addr, depth + 1);
        } else if (is_scope(die)) {
            uint64_t hash = hash_in_scope(scope, die);
            if (dwarf_hasattr(die, DW_AT_signature))
                STORE_PUSH(info->store, &info->stubs, (struct named_die){scope, *die});
            else if (hash != scope && dwarf_hasattr(die, DW_AT_byte_size) &&
                     !dwarf_hasattr(die, DW_AT_declaration))
                note_name(info, &info->definitions, hash, die);
            search_children(info, die, hash, depth + 1);
        }
    }
}

static void search_unit(struct debug_info *info, Dwarf_Die *top, unsigned depth)
{
    struct unit *unit = unit_of(info, top);
    if (unit && !unit->is_searched) {
        unit->is_searched = true;
        search_children(info, top, 0, depth);
    }
}

static const void *search_until_found(struct debug_info *info, const struct table *table,
                                      uint64_t key)
{
    const void *found;
    Dwarf_Die top;
    while (!(found = table_find(table, &key)) && debug_unit(info, info->next_to_search, &top)) {
        info->next_to_search++;
        search_unit(info, &top, 0);
    }
    return found;
}

bool debug_exported_variable(struct debug_info *info, const char *symbol, Dwarf_Die *die)
{
    const struct named_die *found = search_until_found(info, &info->exports, hash_string(symbol));
    if (found)
        *die = found->die;
    return found != NULL;
}

static int by_address(const void *left, const void *right)
{
    const struct static_variable *a = left, *b = right;
    return compare_u64(a->address, b->address);
}

variable_span debug_all_variables(struct debug_info *info)
{
    variable_span *all = &info->by_address;
    if (!all->count && !search_until_found(info, &info->variables, 0) &&
        (all->items = store_copy(info->store, info->variables.entries, info->variables.count,
                                 sizeof *all->items))) {
        all->count = info->variables.count;
        VEC_SORT(all, by_address);
    }
    return *all;
}

bool debug_declaration(struct debug_info *info, const char *name, uint64_t pc, Dwarf_Die *die)
{
    Dwarf_Die top;
    if (!info)
        return false;
    if (debug_unit_at(info, pc, &top))
        search_unit(info, &top, 0);
    uint64_t hash = hash_bytes(name, strcspn(name, "@"));
    const struct named_die *declared = table_find(&info->declarations, &hash);
    if (declared)
        *die = declared->die;
    return declared != NULL;
}

bool debug_variable_at(struct debug_info *info, uint64_t address, const char *name,
                       uint64_t near_pc, struct static_variable *variable)
{
    Dwarf_Die top;
    if (!info)
        return false;
    if (debug_unit_at(info, near_pc, &top))
        search_unit(info, &top, 0);
    const struct static_variable *defined = search_until_found(info, &info->variables, address);
    if (defined) {
        *variable = *defined;
        return true;
    }
    /* A library's variable that the linker copied into the program is only declared there. */
    *variable = (struct static_variable){.address = address};
    return debug_declaration(info, name, near_pc, &variable->die);
}

static uint64_t hash_of_scopes(struct debug_info *info, Dwarf_Die *die, unsigned depth)
{
    Dwarf_Die scope;
    if (depth >= LIMIT_TYPE_DEPTH || !debug_enclosing_scope(info, die, &scope))
        return 0;
    return hash_in_scope(hash_of_scopes(info, &scope, depth + 1), &scope);
}

struct definition_key debug_definition_key(struct debug_info *info, Dwarf_Die *declaration)
{
    uint64_t scope = hash_of_scopes(info, declaration, 0);
    return (struct definition_key){scope, hash_in_scope(scope, declaration)};
}

/* Split DWARF's type units are not searched, as there may be millions; stubs lead to them. */
static const struct named_die *follow_stubs(struct debug_info *info, struct definition_key key)
{
    VEC_EACH (stub, &info->stubs) {
        Dwarf_Die type;
        if (stub->hash != key.scope || !stub->die.addr)
            continue;
        if (debug_reference(info, &stub->die, DW_AT_signature, &type))
            note_name(info, &info->definitions, hash_in_scope(key.scope, &type), &type);
        stub->die.addr = NULL;
        if (table_find(&info->definitions, &key.whole))
            break;
    }
    return table_find(&info->definitions, &key.whole);
}

bool debug_definition(struct debug_info *info, struct definition_key key, Dwarf_Die *definition)
{
    if (key.whole == key.scope)
        return false;
    const struct named_die *found = search_until_found(info, &info->definitions, key.whole);
    if (found || (found = follow_stubs(info, key)))
        *definition = found->die;
    return found != NULL;
}
