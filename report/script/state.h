/* What the parts of `script` share. */
#pragma once

#include "base/id_list.h"
#include "decoder/disassembler.h"
#include "naming/namer.h"
#include "report/printer.h"
#include "report/script/call_indent.h"
#include "report/script/records.h"
#include "report/script/script.h"
#include "report/script/source_code.h"

#define FIELD_COMM BIT(0)
#define FIELD_PID BIT(1)
#define FIELD_TID BIT(2)
#define FIELD_CPU BIT(3)
#define FIELD_TIME BIT(4)
#define FIELD_PERIOD BIT(5)
#define FIELD_EVENT BIT(6)
#define FIELD_FLAGS BIT(7)
#define FIELD_SYNTH BIT(8)
#define FIELD_ADDR BIT(9)
#define FIELD_DATA_SRC BIT(10)
#define FIELD_WEIGHT BIT(11)
#define FIELD_INS_LAT BIT(12)
#define FIELD_IP BIT(13)
#define FIELD_SYM BIT(14)
#define FIELD_SYMOFF BIT(15)
#define FIELD_DSO BIT(16)
#define FIELD_SRCLINE BIT(17)
#define FIELD_IREGS BIT(18)
#define FIELD_UREGS BIT(19)
#define FIELD_BRSTACK BIT(20)
#define FIELD_BRSTACKSYM BIT(21)
#define FIELD_INSNLEN BIT(22)
#define FIELD_INSN BIT(23)
#define FIELD_PHYS_ADDR BIT(24)
#define FIELD_DATA_PAGE_SIZE BIT(25)
#define FIELD_CODE_PAGE_SIZE BIT(26)
#define FIELD_IPC BIT(27)
#define FIELD_CALLINDENT BIT(28)
#define FIELD_MISC BIT(29)
#define FIELD_SRCCODE BIT(30)
#define FIELD_BRSTACKOFF BIT(31)
#define FIELD_BRSTACKINSN BIT(32)
#define FIELD_BRSTACKINSNLEN BIT(33)
#define FIELD_DISASM BIT(34)

#define BRANCH_PATH_FIELDS (FIELD_BRSTACKINSN | FIELD_BRSTACKINSNLEN)
#define BRANCH_LIST_FIELDS (FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF)
#define INSTRUCTION_FIELDS (FIELD_INSN | FIELD_INSNLEN | FIELD_DISASM)

/* The prefixes of -F, which choose fields for one type of event. */
enum event_class {
    CLASS_HARDWARE,
    CLASS_SOFTWARE,
    CLASS_TRACEPOINT,
    CLASS_RAW,
    CLASS_SYNTHETIC,
    CLASS_COUNT,
};

struct field_choice {
    bool replaces_defaults;
    uint64_t added, removed;
};

/* Printable text with its length. */
struct label {
    const char *text; /* NULL if unknown */
    size_t size;
};

struct event_style {
    uint64_t fields;
    struct label name;
    bool needs_extras;    /* a line needs more than `struct sample` holds */
    bool has_own_start;   /* that of an earlier line will not do */
    bool is_hidden;       /* by an empty -F */
    bool is_branch;       /* shown as "from => to" */
    bool names_address;   /* its `addr` is followed by symbol and binary */
    bool has_call_chains; /* and they are to be shown */
    bool is_unwound;      /* their user part comes from the sample's stack bytes */
};

struct time_range {
    uint64_t first, last;
};

typedef VEC(const char *) name_list;

struct filter {
    bool is_active;
    VEC(struct time_range) times;
    id_list pids, tids, cpus;
    name_list symbols, comms, binaries;
    struct arena arena;
};

/* An address with its names. */
struct named_address {
    uint64_t address, first_time, last_time;
    uint32_t pid;
    bool is_filled, in_kernel;
    struct label symbol, binary;
    const struct mapping *mapping; /* or NULL */
    uint64_t symbol_offset;
    uint64_t binary_offset; /* into its file; the address itself outside user-space files */
    uint64_t text_fields;   /* that `text` was made for; 0 if there is none */
    uint32_t text_size;
    char text[2 * PRINTER_WIDEST]; /* the names, as they follow the address in a line */
};

enum {
    PLACE_SLOTS = 1 << 14,
    MOST_UNWOUND_FRAMES = 256,
};

struct start_key {
    uint64_t time, period;
    uint32_t pid, tid, cpu;
    uint16_t event, branch;
};

/* The start of the last line, up to the flags. In a trace the next is nearly always the same. */
struct line_start {
    bool is_filled;
    struct start_key key;
    size_t size;
    char text[2 * PRINTER_WIDEST];
};

struct script {
    struct sample_sink sink; /* first, so that the sink leads back here */
    struct recording *recording;
    const struct script_options *options;
    struct printer *out;
    struct buffer payload;   /* the `synth` text of the current sample, if it came without */
    struct refiner *refiner; /* made on first use */
    uint64_t unwound[MOST_UNWOUND_FRAMES];
    struct field_choice choices[CLASS_COUNT];
    struct filter filter;
    struct event_style *styles;
    size_t name_width, data_source_width;
    bool needs_symbols, out_of_memory;
    struct line_start last_start;
    struct call_indent call_indent;
    struct record_list listed;
    struct source_code source_code;
    struct disassembler disassembler;
    uint64_t time_base; /* for --reltime and --deltatime */
    /* names.c */
    struct interned texts;
    struct table labels;
    struct named_address *places;
    struct namer *namer;
    struct buffer scratch;
    struct {
        uint32_t tid;
        uint64_t time;
        struct label label;
    } last_comm;
};

/* fields.c */
bool choose_fields(struct field_choice choices[CLASS_COUNT], const char *text, struct error *error);
bool style_events(struct script *script, struct error *error);

/* filter.c. `file` is NULL when the options are only being checked. */
bool sample_filter_parse(struct filter *filter, const struct script_options *options,
                         const struct perf_file *file, struct error *error);
bool sample_filter_accepts(struct script *script, const struct sample *sample);
void sample_filter_free(struct filter *filter);

/* names.c. Failures set `out_of_memory`. A place lasts until the next is asked for. */
bool names_init(struct script *script);
void names_free(struct script *script);
struct label label_of(struct script *script, const char *lasting_text);
struct label label_of_passing(struct script *script, const char *text);
struct label inlined_label(struct script *script, const struct code_frame *frame);
struct label unnamed_thread(struct script *script, uint32_t tid);
struct label comm_of(struct script *script, const struct sample *sample);
struct named_address *place_of(struct script *script, const struct sample *sample,
                               uint64_t address);
/* The address as the binary's own symbols have it, or its offset in a binary that is missing. */
uint64_t offset_in_binary(struct script *script, const struct sample *sample, uint64_t address);
const struct code_name *code_name_of(struct script *script, const struct sample *sample,
                                     uint64_t address);
/* "file.c:12", or NULL. */
const char *source_line_text(struct script *script, const struct code_frame *frame);
const char *source_line_of(struct script *script, const struct sample *sample, uint64_t address);
/* "libc.so.6[9a4c0]", for code without a source line; NULL outside any mapping. */
const char *instead_of_source_line(struct script *script, const struct sample *sample,
                                   uint64_t address);
/* Copies the sample's instruction and returns its length, or 0. */
size_t instruction_of(struct script *script, const struct sample *sample, uint8_t bytes[16]);
const char *disassembly_of(struct script *script, uint64_t address, const uint8_t *bytes,
                           size_t size);

static inline struct named_address *place_slot(struct script *script, uint32_t pid,
                                               uint64_t address)
{
    return &script->places[(address ^ address >> 14 ^ (uint64_t)pid * 97) % PLACE_SLOTS];
}

/* place_of(), or NULL if it would have to be looked up. */
static inline struct named_address *known_place(struct script *script, const struct sample *sample,
                                                uint64_t address)
{
    struct named_address *place = place_slot(script, sample->pid, address);
    return place->is_filled && place->address == address && place->pid == sample->pid &&
                   sample->time >= place->first_time && sample->time <= place->last_time
               ? place
               : NULL;
}

/* words.c */
struct short_text {
    char text[32];
};
struct short_text branch_flags_text(unsigned flags);
struct short_text register_name(enum arch arch, unsigned number);
struct short_text page_size_text(uint64_t size);
struct short_text misc_text(uint32_t record_type, uint16_t misc);

/* A sample's rarely used parts; the registers are filled in for synthesised samples too. */
struct sample_extras {
    struct sample_detail detail;
    struct perf_sample parsed;
    uint16_t misc;
};

/* A record that is no sample. `stamp` has its time, ids and event. */
struct other_record {
    const struct sample *stamp;
    struct label comm;
    struct short_text misc;
    const char *text;
};

/* script.c, text.c and json.c */
void gather_extras(struct script *script, const struct sample *sample,
                   struct sample_extras *extras);
/* Call once for each time that is printed. */
uint64_t shown_time(struct script *script, uint64_t time);
void print_record_text(struct script *script, const struct other_record *record);
void print_record_json(struct script *script, const struct other_record *record);
void print_sample_text(struct script *script, const struct sample *sample);
/*
 * The same text, into a printer's `memory`, for as many samples as are plain branches that start
 * like the last line. `ends` is as for a sample_renderer.
 */
size_t print_usual_branches(struct script *script, const struct sample *samples, size_t count,
                            size_t *ends);
void print_sample_json(struct script *script, const struct sample *sample);
/* `text` is printable already, or NULL. */
void print_json_string(struct printer *out, const char *text);

/* perfetto.c: the whole output of --perfetto. */
bool print_trace_events(struct script *script, struct error *error);
