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
    int failure; /* errno of the first failed write; nothing is written after it */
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

/* Eight hex digits at once, in the order in which they are stored. */
static inline uint64_t hex_digits(uint32_t value)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t nibbles = value;
    nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000ffff0000ffff);
    nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
    nibbles = (nibbles | nibbles << 4) & (15 * ones);
    uint64_t is_letter = ((nibbles + 6 * ones) >> 4) & ones;
    return __builtin_bswap64(nibbles + '0' * ones + is_letter * ('a' - '0' - 10));
}

/* print_hex at the full width of 16, without a branch. */
static inline void print_wide_hex(struct printer *printer, uint64_t value)
{
    /* XOR with this turns a '0' into a space. */
    static const char blanks[32] = "\20\20\20\20\20\20\20\20\20\20\20\20\20\20\20\20";
    const char *mask = blanks + 16 - __builtin_clzll(value | 1) / 4;
    uint64_t high = hex_digits((uint32_t)(value >> 32)) ^ load_u64(mask);
    uint64_t low = hex_digits((uint32_t)value) ^ load_u64(mask + 8);
    char *room = printer_room(printer);
    memcpy(room, &high, 8);
    memcpy(room + 8, &low, 8);
    printer->size += 16;
}
