/* What the parts of the reader share. Private to perfdata/. */
#pragma once

#include "perfdata/clock_map.h"
#include "perfdata/frame.h"

struct packed_frame {
    uint64_t position, stored_at; /* in the stream of plain records, and in the file */
    uint32_t size, stored_size;
    uint32_t pieces; /* its COMPRESSED records */
    struct frame_summary summary;
};

struct stream {
    int fd; /* or -1 */
    const char *name;
    uint64_t size;
    bool is_borrowed, is_cut;
    /* What a copy needs to know. `spool` is the stream that its records went to, or 0. */
    uint32_t spool;
    uint64_t spooled_from, unread_from, records_end;
    /* The first `framed_size` bytes are in frames of the stream `packed`, and `fd` has the rest. */
    VEC(struct packed_frame) frames;
    uint64_t framed_size;
    uint32_t packed;
};

/* A stretch of one stream. */
struct region {
    uint32_t stream;
    uint64_t start, end;
};

struct event_id {
    uint64_t id;
    uint32_t event;
};

/* Finds a record's event. Ids are nearly always close together, so an array comes first. */
struct event_index {
    uint16_t sample_offset; /* of the id in a sample; 0 if the first event is meant */
    uint64_t first_id;
    VEC(uint16_t) near; /* event + 1, by id - first_id */
    struct table all;   /* struct event_id */
};

struct recorder_value {
    const char *key, *value;
};

struct perf_file_private {
    struct interned memory;     /* its arena holds all small things */
    VEC(struct stream) streams; /* the files, and then their spools */
    size_t file_count;
    VEC(struct region) command_lines; /* a section and a note may each hold one */
    struct section data;
    struct region sections[NAMED_FEATURES];
    uint64_t has_section; /* a bit for each of those */
    VEC(struct perf_event) events;
    struct event_index index;
    VEC(struct build_id_entry) build_ids;
    VEC(struct pmu_entry) pmus;
    VEC(struct cpu_place) cpus;
    VEC(struct memory_range) ranges;
    VEC(struct own_part) parts;
    VEC(struct recorder_value) recorder_values;
    SPAN(struct clock_pair) clock_map;
};

/* The state that is needed only while a file is being opened. */
struct reader {
    struct perf_file *file;
    struct perf_file_private *private;
    const struct progress *progress;
    struct warnings *warnings;
    bool out_of_memory; /* set anywhere, checked after each step */
    uint64_t done, total;
    uint64_t packed_bytes, unpacked_bytes;
    uint64_t sideband_seen;            /* more than are kept, if memory ran out */
    uint64_t listed_cpus;              /* by all CPU lists so far, to bound the work */
    uint64_t sections_read, tags_read; /* a bit for each, which makes its notes needless */
    struct region own_pieces;          /* what a pipe has brought of our section so far */
    uint64_t usage_notes;
    uint64_t lost_in_rings, lost_at_end, lost_in_hardware;
};

static inline uint32_t event_with_id(const struct event_index *index, uint64_t id)
{
    if (LIKELY(id - index->first_id < index->near.count && index->near.items[id - index->first_id]))
        return index->near.items[id - index->first_id] - 1u;
    const struct event_id *entry = table_find(&index->all, &id);
    /* perf gives the records that it makes up the id 0. */
    return entry ? entry->event : id ? UNKNOWN_ID : 0;
}

/* The index of a sample's event, or UNKNOWN_ID. */
static inline uint32_t event_of_sample(const struct perf_file_private *private,
                                       const uint8_t *record, size_t size)
{
    size_t offset = private->index.sample_offset;
    if (!offset)
        return private->events.count ? 0 : UNKNOWN_ID;
    if (offset + 8 > size)
        return UNKNOWN_ID;
    return event_with_id(&private->index, load_u64(record + offset));
}

/* file.c. Takes over `fd`, also on failure. */
bool reader_add_stream(struct reader *reader, int fd, const char *name, uint32_t *stream,
                       struct error *error);
/* A lasting copy of text that ends at a NUL or after `limit` bytes; "" without memory. */
const char *reader_text(struct reader *reader, const void *text, size_t limit);
const char *reader_stream_name(const struct reader *reader, uint32_t stream);
/* Warns that the records of `stream` end early. */
void reader_cut_short(struct reader *reader, uint32_t stream, uint64_t position, bool damaged);

/* header.c: reads all that is outside the records of a stream, and says where those are. */
bool read_header(struct reader *reader, uint32_t stream, struct region *records,
                 struct error *error);

/* events.c. The cursors are in the file's byte order. */
struct event_attr decode_attr(const uint8_t *bytes, size_t size, bool swap);
bool add_event(struct reader *reader, const struct event_attr *attr, struct cursor ids,
               struct error *error);
/* From the body of HEADER_ATTR. */
bool add_piped_event(struct reader *reader, struct cursor body, struct error *error);
void add_event_id(struct reader *reader, uint32_t event, uint64_t id);
/* The event whose trailer a kernel record has, or NULL. With `swap` the record is foreign. */
const struct perf_event *event_of_trailer(const struct perf_file_private *private,
                                          const struct perf_record *record, bool swap);
/* event_names.c */
void name_events(struct reader *reader);

/* features.c and topology.c. A section that makes no sense only earns a warning. */
bool read_feature(struct reader *reader, uint64_t feature, struct region section,
                  struct error *error);
/* To be told of each section, also of one that is not read. */
void notice_feature(struct reader *reader, uint64_t feature, struct region section);
void parse_build_ids(struct reader *reader, struct cursor *in);
const char *take_string(struct reader *reader, struct cursor *in);
void parse_cpu_topology(struct reader *reader, struct cursor *in);
void parse_numa_topology(struct reader *reader, struct cursor *in);
void parse_memory_topology(struct reader *reader, struct cursor *in);
void finish_features(struct reader *reader);
/* parts.c */
bool read_own_section(struct reader *reader, struct region section, struct error *error);
bool read_note(struct reader *reader, const struct perf_record *record, uint32_t stream,
               uint64_t position, struct error *error);
bool read_clock_map(struct reader *reader, const struct own_part *part, struct error *error);

/* walk.c: indexes records, unpacking or spooling those that are not plain. */
bool walk_records(struct reader *reader, struct region records, struct error *error);
/* records.c: takes in one record that is not a sample. */
bool index_record(struct reader *reader, const struct perf_record *record, uint32_t stream,
                  uint64_t position, struct error *error);
/* finish.c */
bool finish_records(struct reader *reader, struct error *error);
/* spool.c: adds records to the stream `to`, unpacked and in this machine's byte order. */
bool spool_records(struct reader *reader, struct region records, uint32_t to, struct error *error);
/* Fails if what has been unpacked is beyond belief. */
bool check_unpacked_size(const struct reader *reader, struct error *error);

/* frames.c: gives the frames that `records` begins with to an empty stream, and passes them. */
bool find_frames(struct reader *reader, struct region *records, uint32_t stream,
                 struct error *error);
/* The bytes must lie within `framed_size`. */
bool read_frames(const struct perf_file *file, const struct stream *stream, uint64_t position,
                 uint8_t *bytes, size_t size, struct error *error);
/* Appends the position and the bytes of each record that a complete summary leaves out. */
bool list_plain_records(const struct perf_file *file, const struct stream *stream,
                        const struct packed_frame *frame, struct buffer *list, struct error *error);
/* Says so, and returns false. */
bool frame_is_damaged(const struct stream *stream, const struct packed_frame *frame,
                      struct error *error);

/* swap.c: brings a foreign record, whose header is already swapped, into this machine's order. */
void swap_record(const struct perf_file_private *private, uint8_t *bytes, size_t size);
uint64_t swap_bit_fields(uint64_t word_as_stored);

/* How many bytes follow a record outside its own size. */
static inline uint64_t record_payload(uint32_t type, const uint8_t *record, size_t size)
{
    if (type == RECORD_AUXTRACE && size >= 16)
        return load_u64(record + 8);
    if (type == RECORD_HEADER_TRACING_DATA && size >= 12)
        return align_up(load_u32(record + 8), 8);
    return 0;
}

static inline bool record_describes_events(uint32_t type)
{
    return type == RECORD_HEADER_ATTR || type == RECORD_SIMPLEPERF_EVENT_IDS;
}

static inline bool record_is_compressed(uint32_t type)
{
    return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}
