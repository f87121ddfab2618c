/* Text output for commands that print millions of lines: no format strings, and large writes. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

enum {
    PRINTER_CAPACITY = 128 * 1024,
    PRINTER_WIDEST = 64, /* the most that a number may be padded to */
};

struct printer {
    FILE *file;
    struct buffer *memory; /* if set, it takes the file's place */
    int failure;           /* errno of the first failed write; nothing is written after it */
    size_t size, flushes;
    struct buffer scratch;
    char bytes[PRINTER_CAPACITY + 2 * PRINTER_WIDEST];
};

/* NULL without memory. */
struct printer *printer_create(FILE *file);
void printer_destroy(struct printer *printer);
void printer_flush(struct printer *printer);
/* False once a write has failed; with ERROR_CANCELLED if the reader has merely gone away. */
bool printer_check(const struct printer *printer, struct error *error);
/* Flushes and checks. */
bool printer_finish(struct printer *printer, struct error *error);

void print_bytes(struct printer *printer, const char *bytes, size_t size);
/* The same, but that much is written straight away. */
void print_bulk(struct printer *printer, const char *bytes, size_t size);
void print_spaces(struct printer *printer, size_t count);
/* These are right-aligned in `width`. */
void print_decimal(struct printer *printer, uint64_t value, unsigned width, char padding);
void print_hex(struct printer *printer, uint64_t value, unsigned width);
/* UNKNOWN_ID is -1. */
void print_id(struct printer *printer, uint32_t id, unsigned width);
/* Text from a recording, made printable. */
void print_untrusted(struct printer *printer, const char *text);
void print_format(struct printer *printer, const char *format, ...) PRINTF_LIKE(2);

/* Room for 2 * PRINTER_WIDEST bytes. */
static inline char *printer_room(struct printer *printer)
{
    if (UNLIKELY(printer->size >= PRINTER_CAPACITY))
        printer_flush(printer);
    return printer->bytes + printer->size;
}

static inline void print_char(struct printer *printer, char letter)
{
    *printer_room(printer) = letter;
    printer->size++;
}

static inline void print_text(struct printer *printer, const char *text)
{
    size_t size = strlen(text);
    if (size > PRINTER_WIDEST) {
        print_bytes(printer, text, size);
        return;
    }
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the output is no C string */
    memcpy(printer_room(printer), text, size);
    printer->size += size;
}

typedef uint64_t word_pair __attribute__((vector_size(16)));
typedef int8_t sixteen_letters __attribute__((vector_size(16)));

/* All sixteen hex digits at once, in the order in which they are stored. */
static inline sixteen_letters hex_digits(uint64_t value)
{
    const uint64_t bytes = UINT64_C(0x000000ff000000ff), nibbles = UINT64_C(0x000f000f000f000f);
    word_pair spread = {value >> 32, value & UINT32_MAX};
    spread = spread >> 16 | (spread & 0xffff) << 32;
    spread = (spread >> 8 & bytes) | (spread & bytes) << 16;
    sixteen_letters digits = (sixteen_letters)((spread >> 4 & nibbles) | (spread & nibbles) << 8);
    return digits + '0' + ((digits > 9) & ('a' - '0' - 10));
}

/* print_hex at the full width of 16, without a branch. Gives the end. */
static inline char *put_wide_hex(char *at, uint64_t value)
{
    /* XOR with this turns a '0' into a space. */
    static const char blanks[32] = "\20\20\20\20\20\20\20\20\20\20\20\20\20\20\20\20";
    sixteen_letters text;
    memcpy(&text, blanks + 16 - __builtin_clzll(value | 1) / 4, sizeof text);
    text ^= hex_digits(value);
    return mempcpy(at, &text, sizeof text);
}

static inline void print_wide_hex(struct printer *printer, uint64_t value)
{
    put_wide_hex(printer_room(printer), value);
    printer->size += 16;
}
