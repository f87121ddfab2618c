/* The ways in which source code can depend on a record's size or on its members' offsets. */
#include "patch/c_kin.h"

#define TRANSFERS "read write pread pwrite fread fwrite send recv sendto recvfrom ioctl"
#define TRANSFER_WORDS TRANSFERS " xread xwrite readn writen ftruncate shmget msgsnd msgrcv"
#define DIGEST_WORDS "memcmp bcmp hash crc checksum"
#define BYTE_CALLS "memset memcpy memmove memcmp bcmp bzero qsort bsearch"
#define TRANSFERRED "reads or writes its bytes, so a file or a peer relies on it"

enum {
    ROOMY_LINES = 16, /* a size from which a record's is taken, and which stays positive */
};

/* The sizeof or offsetof that measures kin through this word, or NULL. */
static const struct token *measure_of(const struct token *use, struct kinsman kin)
{
    const struct token *token = kin.kind <= KIN_POINTER_TYPE ? use : c_before_expression(use) + 1;
    const struct token *after = use + 1;
    bool is_followed = token_opens(after, "[");
    while (token_opens(after, "[") || (token_is(after, "<") && kin.kind == KIN_TYPE))
        after = token_is(after, "[")     ? token_skip(after)
                : token_angle_end(after) ? token_angle_end(after) + 1
                                         : after + 1;
    if (kin.kind == KIN_TYPE)
        token = c_before_type(use) + 1;
    for (token--; token_among(token, "( *"); token--)
        is_followed |= token_is(token, "*");
    bool is_pointer = kin.kind == KIN_POINTER || kin.kind == KIN_POINTER_TYPE;
    if (!token_among(token, "sizeof offsetof __builtin_offsetof") || (is_pointer && !is_followed) ||
        token_among(after, ". -> ::") || (kin.kind == KIN_TYPE && token_is(after, "*")))
        return NULL;
    return token;
}

/* Whether the argument is a buffer of bytes or numbers, into which a record is packed. */
static bool is_raw_buffer(const struct token *argument)
{
    const struct token *word = c_past_cast(argument);
    word += token_is(word, "&");
    if (word->kind != TOKEN_WORD || token_among(word + 1, ". -> ("))
        return false;
    const struct token *name = c_visible(word), *type = name ? c_type_word(name) : NULL;
    return c_is_scalar(type);
}

static bool check_measure(const struct growth *growth, const struct token *measure)
{
    const struct token *end = token_opens(measure + 1, "(") ? token_skip(measure + 1) : measure;
    const struct token *open = measure->parent;
    for (; token_is(open, "("); open = open->parent) {
        if (token_has(open - 1, "assert") || token_has(open - 1, "BUILD_BUG"))
            return refuse_reliance(growth, measure, "asserts it");
        if (token_has_word(open - 1, TRANSFER_WORDS))
            return refuse_reliance(growth, measure, TRANSFERRED);
        if (token_has_word(open - 1, DIGEST_WORDS))
            return refuse_reliance(
                growth, measure, "compares or hashes its bytes, and those of a gap have no value");
        if (token_among(open - 1, "memcpy memmove") &&
            token_seek(token_seek(open + 1, ",") + 1, ",") < measure &&
            (is_raw_buffer(open + 1) || is_raw_buffer(token_seek(open + 1, ",") + 1)))
            return refuse_reliance(growth, measure, "copies it to or from raw bytes");
    }
    if (token_is(measure - 1, "=") && token_is(measure - 2, "iov_len"))
        return refuse_reliance(growth, measure, TRANSFERRED);
    uint64_t number = 0;
    if ((token_among(end, "== != <= >= < >") && c_number(&growth->files, end + 1, &number)) ||
        (token_among(measure - 1, "== != <= >=") && c_number(&growth->files, measure - 2, &number)))
        return number < growth->record->size ||
               refuse_reliance(growth, measure, "compares its size with a number");
    /* As in `char pad[64 - sizeof(struct slot)]`. */
    const struct token *minus = token_is(open, "[") ? token_find(open, measure, "-") : NULL;
    if (!minus && measure->directive && token_is(measure - 1, "-"))
        minus = measure - 1;
    if (!minus || token_find(minus, token_is(open, "[") ? open->partner : end + 1, "% & ?") ||
        (minus[-1].kind != TOKEN_NUMBER && !token_is_capitals(minus - 1) &&
         minus[-1].text[0] != 'k' && !token_has(minus - 1, "line") &&
         !token_has(minus - 1, "interference")))
        return true;
    return (c_number(&growth->files, minus - 1, &number) &&
            number >= growth->edit->new_size + (uint64_t)ROOMY_LINES * growth->edit->line_size) ||
           refuse_reliance(growth, measure, "takes its size from a number that it would exceed");
}

/* The call that the expression from `first` to `last` is a whole argument of, or NULL. */
static const struct token *call_around(const struct token *first, const struct token *last)
{
    const struct token *open = first->parent;
    if (token_is(first - 1, ")") && first[-1].partner)
        first = first[-1].partner;
    return token_opens(open, "(") && token_among(first - 1, "( ,") && token_among(last + 1, ", )")
               ? open - 1
               : NULL;
}

/* The argument of a function of the C library that gives the bytes, or those of an element. */
static const struct token *bytes_argument(const struct token *call)
{
    const struct token *argument = call + 2;
    int place = token_is(call, "bzero") ? 1 : token_is(call, "bsearch") ? 3 : 2;
    for (; place && argument < call[1].partner; place--)
        argument = token_seek(argument, ",") + 1;
    return argument < call[1].partner ? argument : NULL;
}

static bool starts_with_type(const struct type_layout *record, const struct token *type)
{
    for (unsigned depth = 0; record && depth < 8; depth++) {
        VEC_EACH (member, &record->members)
            if (!member->offset && member->declaration && token_is_in(type, member->declaration))
                return true;
        record = record->members.count ? record->members.items->type : NULL;
    }
    return false;
}

/* Whether a struct of this name starts as the edited one does, and goes on. */
static bool starts_alike(const struct growth *growth, const struct token *type)
{
    const struct token *body = c_body_of(&growth->files, type), *own = growth->body + 1;
    if (!body || body == growth->body || token_seek(body + 1, ", ;") + 1 >= body->partner)
        return false;
    const struct token *other = body + 1;
    for (; token_equals(own, other) && token_among(own, "struct unsigned " C_QUALIFIERS); own++)
        other++;
    return token_equals(own, other) && !token_among(own, "public private protected");
}

static bool check_view(const struct growth *growth, const struct token *at,
                       const struct token *type, bool is_read_at_once)
{
    struct kinsman kin;
    if (!type || type->kind != TOKEN_WORD || token_among(type, C_BYTES) ||
        kin_of(growth, type, &kin))
        return true;
    bool is_first = starts_with_type(growth->record, type);
    if (c_is_scalar(type) ? is_first && is_read_at_once : is_first || !starts_alike(growth, type))
        return true;
    return refuse_reliance(growth, at,
                           patch_printf(growth->patch, "also sees it as %.*s", TOKEN_TEXT(type)));
}

/* The last word of the type of a cast to a single pointer that ends just before `value`; or NULL.
 */
static const struct token *cast_type(const struct token *value, bool *is_read_at_once)
{
    const struct token *star = value - 2, *start = value[-1].partner;
    if (token_is(value - 1, "(") && token_is(value - 2, ">")) {
        star = start = value - 3;
        while (start->kind && !token_is(start, "<"))
            start--;
        start--;
    } else if (!token_is(value - 1, ")")) {
        return NULL;
    }
    if (!start || !token_is(star, "*"))
        return NULL;
    *is_read_at_once = token_is(start - 1, "*");
    do
        star--;
    while (token_among(star, C_QUALIFIERS));
    return star;
}

/* For a pointer to a whole object. */
static bool check_address(const struct growth *growth, const struct token *first,
                          const struct token *last, struct kinsman kin)
{
    const struct token *call = call_around(first, last);
    if (token_among(call, TRANSFERS) && !token_among(call - 1, ". ->") &&
        token_skip(call + 1) > token_seek(token_seek(call + 2, ",") + 1, ",") + 1)
        return refuse_reliance(growth, call, TRANSFERRED);
    const struct token *size = token_among(call, BYTE_CALLS) ? bytes_argument(call) : NULL;
    if (size && is_fixed_size(growth, size, token_seek(size, ",")))
        return refuse_reliance(growth, call, "gives its size as a number");
    bool is_read_at_once = false;
    const struct token *type = cast_type(first, &is_read_at_once);
    return !kin.is_direct || check_view(growth, first, type, is_read_at_once);
}

/* For `(struct pair *)other`. */
static bool check_cast(const struct growth *growth, const struct token *use)
{
    if (!token_is(use + 1, "*") || !token_among(use + 2, ") >"))
        return true;
    const struct token *value = use + 3 + token_is(use + 2, ">");
    value += token_is(value, "&");
    const struct token *name =
        value->kind == TOKEN_WORD && !token_among(value + 1, ". -> (") ? c_visible(value) : NULL;
    const struct token *type = name ? c_type_word(name) : NULL;
    /* A number may hold an address. */
    if (!name || (c_is_scalar(type) && !token_is(value - 1, "&") && !token_is(name + 1, "[") &&
                  !token_is(name - 1, "*")))
        return true;
    return check_view(growth, use, type, token_is(name - 1, "*"));
}

bool check_reliance(const struct growth *growth, const struct token *use, struct kinsman kin)
{
    const struct token *measure = measure_of(use, kin), *after = use + 1;
    if (measure)
        return check_measure(growth, measure);
    if (kin.kind == KIN_TYPE) {
        const struct token *before = c_before_type(use);
        before -= token_among(before, "( <");
        if (!token_is(after, "*") &&
            (token_among(before, "_Atomic atomic atomic_ref") || token_is(after, "_Atomic")))
            return refuse_reliance(growth, use, "uses all of it as one atomic");
        if (token_is(before, "bit_cast") && token_is(after, ">"))
            return refuse_reliance(growth, use, "copies it to or from raw bytes");
        return !kin.is_direct || check_cast(growth, use);
    }
    if (kin.kind == KIN_POINTER_TYPE || c_is_declared_here(use))
        return true;
    const struct token *before = c_before_expression(use);
    while (token_opens(after, "["))
        after = token_skip(after);
    if (token_among(after, ". ->"))
        return true;
    if (token_is(before, "(") && token_is(before - 1, ">") && token_is(before - 3, "<") &&
        token_is(before - 4, "bit_cast") && kin.kind == KIN_VALUE)
        return refuse_reliance(growth, use, "copies it to or from raw bytes");
    bool takes_address = token_is(before, "&");
    if (kin.kind == KIN_POINTER && takes_address && after == use + 1)
        return true;
    return check_address(growth, before + !takes_address, after - 1, kin);
}

static const struct type_member *member_before_gap(const struct growth *growth,
                                                   const struct token *word)
{
    const struct edit *edit = growth->edit;
    size_t count = growth->record->members.count, last = 0;
    VEC_EACH (gap, &edit->gaps)
        last = gap->before < count ? gap->before : last;
    for (size_t i = 0; i < last; i++) {
        const struct type_member *member = &growth->record->members.items[i];
        if (member->name && token_is(word, member->name))
            return member;
    }
    return NULL;
}

/* Whether a number of bytes, counted from a member, goes past its end without following the type.
 */
static bool runs_past(const struct growth *growth, const struct type_member *member,
                      const struct token *size)
{
    const struct token *end = token_seek(size, ",");
    const struct token *first = token_find(size, end, "sizeof");
    uint64_t bytes;
    if (size + 1 == end && c_number(&growth->files, size, &bytes))
        return bytes > member->size;
    if (!first || token_find(size, end, "- offsetof"))
        return false;
    const struct token *sign = token_seek(first + 2, "+ * ,");
    return token_find(first + 1, end, "sizeof") ||
           (!member->type->element && (first > size || sign < end));
}

static bool steps_on(const struct token *pointer)
{
    for (const struct token *use = pointer + 1, *end = c_scope_end(pointer); use < end; use++)
        if (token_equals(use, pointer) && !token_among(use - 1, ". ->") &&
            (token_among(use + 1, "[ ++") || token_is(use - 1, "++") ||
             (token_among(use + 1, "+ +=") && !token_is(use - 1, "*"))))
            return true;
    return false;
}

bool check_member(const struct growth *growth, const struct token *use)
{
    const struct type_member *member = member_before_gap(growth, use);
    if (!member || token_among(use + 1, ". -> [") ||
        (!token_among(use - 1, ". ->") &&
         (growth->edit->target->language != LANGUAGE_CXX || local_declaration(use))))
        return true;
    const struct token *first = c_before_expression(use), *last = use;
    if (token_is(first, "(") && first->partner == use + 1 && token_is(first - 1, "&")) {
        first--;
        last++;
    }
    bool is_array = member->type->element;
    if (!c_takes_address(first) && (first++, !is_array))
        return true;
    const struct token *call = call_around(first, last);
    const struct token *size = token_among(call, BYTE_CALLS) ? bytes_argument(call) : NULL;
    bool is_indexed = token_is(last + 1, "+") ||
                      (token_is(first - 1, "(") && first[-2].kind != TOKEN_WORD &&
                       token_is(last + 1, ")") && token_is(last + 2, "[")) ||
                      (token_is(first - 2, "return") && token_is(last + 2, "[")) ||
                      (token_is(first - 1, "=") && token_is(last + 1, ";") &&
                       token_among(first - 3, "* " C_QUALIFIERS) &&
                       !token_among(c_type_word(first - 2), C_BYTES) &&
                       c_is_declared_here(first - 2) && steps_on(first - 2));
    return !((size && runs_past(growth, member, size)) || (is_indexed && !is_array)) ||
           refuse_reliance(
               growth, use,
               patch_printf(growth->patch, "reaches the next members through %s", member->name));
}
