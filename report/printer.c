#include "report/printer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"

struct printer *printer_create(FILE *file)
{
    struct printer *printer = calloc(1, sizeof *printer);
    if (printer)
        printer->file = file;
    return printer;
}

void printer_destroy(struct printer *printer)
{
    if (printer)
        buffer_free(&printer->scratch);
    free(printer);
}

static void write_out(struct printer *printer, const char *bytes, size_t size)
{
    if (printer->memory)
        buffer_append(printer->memory, bytes, size);
    else if (!printer->failure &&
             (fwrite(bytes, 1, size, printer->file) != size || fflush(printer->file) != 0))
        printer->failure = errno ? errno : EIO;
}

void printer_flush(struct printer *printer)
{
    write_out(printer, printer->bytes, printer->size);
    printer->size = 0;
    printer->flushes++;
}

bool printer_check(const struct printer *printer, struct error *error)
{
    if (printer->failure)
        return FAIL(error, printer->failure == EPIPE ? ERROR_CANCELLED : ERROR_SYSTEM,
                    "cannot write the output: %s", strerror(printer->failure));
    return !printer->scratch.failed || FAIL_MEMORY(error);
}

bool printer_finish(struct printer *printer, struct error *error)
{
    printer_flush(printer);
    return printer_check(printer, error);
}

void print_bytes(struct printer *printer, const char *bytes, size_t size)
{
    while (size) {
        char *room = printer_room(printer);
        size_t piece = min_u64(size, sizeof printer->bytes - printer->size);
        memcpy(room, bytes, piece);
        printer->size += piece;
        bytes += piece;
        size -= piece;
    }
}

void print_bulk(struct printer *printer, const char *bytes, size_t size)
{
    if (size < PRINTER_CAPACITY / 8) {
        print_bytes(printer, bytes, size);
        return;
    }
    printer_flush(printer);
    write_out(printer, bytes, size);
}

void print_spaces(struct printer *printer, size_t count)
{
    for (size_t piece; count; count -= piece) {
        piece = min_u64(count, PRINTER_WIDEST);
        memset(printer_room(printer), ' ', PRINTER_WIDEST);
        printer->size += piece;
    }
}

/* Claims a padded field for `digits` characters and returns its end. */
static inline char *claim_field(struct printer *printer, unsigned digits, unsigned width,
                                char padding)
{
    char *start = memset(printer_room(printer), padding, PRINTER_WIDEST);
    size_t size = max_u64(digits, min_u64(width, PRINTER_WIDEST));
    printer->size += size;
    return start + size;
}

void print_decimal(struct printer *printer, uint64_t value, unsigned width, char padding)
{
    unsigned digits = 1;
    for (uint64_t power = 10; digits < 20 && value >= power; power *= 10)
        digits++;
    char *end = claim_field(printer, digits, width, padding);
    do
        *--end = (char)('0' + value % 10);
    while (value /= 10);
}

void print_hex(struct printer *printer, uint64_t value, unsigned width)
{
    unsigned digits = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;
    char *start = claim_field(printer, digits, width, ' ') - digits;
    /* With the first digit moved to the top, the surplus lands beyond the field. */
    sixteen_letters text = hex_digits(value << (64 - 4 * digits));
    memcpy(start, &text, sizeof text);
}

void print_id(struct printer *printer, uint32_t id, unsigned width)
{
    if (id != UNKNOWN_ID) {
        print_decimal(printer, id, width, ' ');
        return;
    }
    print_spaces(printer, width > 2 ? width - 2 : 0);
    print_text(printer, "-1");
}

void print_untrusted(struct printer *printer, const char *text)
{
    buffer_truncate(&printer->scratch, 0);
    text_append_printable(&printer->scratch, text, false);
    print_bytes(printer, printer->scratch.bytes, printer->scratch.size);
}

void print_format(struct printer *printer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        printer->scratch.failed = true;
        return;
    }
    print_bytes(printer, text, (size_t)size);
    free(text);
}
