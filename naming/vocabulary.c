#include "naming/vocabulary.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/demangle.h"
#include "base/text.h"
#include "naming/go.h"

const char *demangle(struct name_store *store, const char *symbol)
{
    int length = (int)(text_ends_with(symbol, "@plt") ? strlen(symbol) : strcspn(symbol, "@"));
    const char *bare = store_printf(store, "%.*s", length, symbol);
    const char *mark = text_starts_with(bare, "__") ? strstr(bare + 2, "_MOD_") : NULL;
    if (mark)
        return store_printf(store, "%.*s::%s", (int)(mark - bare - 2), bare + 2,
                            mark + strlen("_MOD_"));
    char *plain = bare[0] == '_' ? demangle_symbol(bare) : NULL;
    const char *name = plain ? store_printf(store, "%s", plain) : bare;
    free(plain);
    return name;
}

static bool contains(const char *text, const char *part)
{
    return strstr(text, part) != NULL;
}

static bool equals(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static bool matches_any(const char *text, bool (*matches)(const char *, const char *),
                        const char *const *list, size_t count)
{
    for (size_t i = 0; text && i < count; i++)
        if (matches(text, list[i]))
            return true;
    return false;
}

/* The length of the default template argument at the start of `text`, with its comma; or 0. */
static size_t default_argument(const char *text)
{
    static const char *const starts[] = {
        ", std::allocator<",
        ", std::char_traits<",
        ", std::default_delete<",
        ", std::__1::allocator<",
        ", std::__1::char_traits<",
        ", std::__1::default_delete<",
        ", tbb::detail::d1::cache_aligned_allocator<",
        ", tbb::detail::d1::tbb_allocator<",
        ", tbb::detail::d1::tbb_hash_compare<",
    };
    if (text_starts_with(text, ", alloc::alloc::Global>"))
        return strlen(", alloc::alloc::Global");
    if (!matches_any(text, text_starts_with, starts, COUNT_OF(starts)))
        return 0;
    size_t depth = 0;
    for (size_t at = 0; text[at]; at++) {
        depth += text[at] == '<';
        if (text[at] == '>' && --depth == 0)
            return at + 1 + (text[at + 1] == ' ');
    }
    return 0;
}

size_t usual_spelling(const char *text, const char **usual)
{
    static const char *const pairs[][2] = {
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (text_starts_with(text, pairs[i][0])) {
            *usual = pairs[i][1];
            return strlen(pairs[i][0]);
        }
    }
    return 0;
}

const char *shorten_library_names(struct name_store *store, const char *name)
{
    static const char long_string[] = "basic_string<char>";
    struct buffer text = {0};
    while (*name) {
        size_t skipped = *name == ',' ? default_argument(name) : 0;
        if (text_starts_with(name, "::__cxx11::") || text_starts_with(name, "::__1::"))
            skipped = 2 + strcspn(name + 2, ":");
        if (text_starts_with(name, "::detail::d") && text_ends_with(buffer_text(&text), "tbb"))
            skipped = strlen("::detail::") + strcspn(name + strlen("::detail::"), ":");
        const char *usual;
        if (!skipped && text.size && strchr("< (", name[-1]) &&
            (skipped = usual_spelling(name, &usual)))
            buffer_puts(&text, usual);
        if (!skipped)
            buffer_append(&text, name, 1);
        if (!skipped && *name == '>' && text_ends_with(buffer_text(&text), long_string)) {
            buffer_truncate(&text, text.size - strlen(long_string));
            buffer_puts(&text, "string");
        }
        name += skipped ? skipped : 1;
    }
    return store_text(store, &text);
}

bool is_library_file(const char *path)
{
    static const char *const folders[] = {
        "/usr/include/",   "/usr/local/include/", "/include/c++/", "/lib/gcc/",   "/lib/gcc-cross/",
        "/lib/clang/",     "-gnu/include/",       "/rustc/",       "/rust/deps/", "/rustlib/src/",
        "/usr/src/rustc-", "/.cargo/registry/",   "/pkg/mod/",
    };
    return matches_any(path, contains, folders, COUNT_OF(folders));
}

bool is_library_binary(const char *file_name)
{
    static const char *const starts[] = {
        "libc.so",    "libc-2.",     "libpthread",  "ld-linux",    "ld-musl",
        "libstdc++",  "libc++",      "libgcc_s",    "libgomp",     "libomp",
        "libatomic.", "libjemalloc", "libtcmalloc", "libmimalloc", "libtbb",
        "libstd-",    "libauxc2c",   "libgfortran", "python3",     "libpython3",
    };
    return matches_any(file_name, text_starts_with, starts, COUNT_OF(starts));
}

bool is_system_binary(const char *path)
{
    static const char *const starts[] = {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/"};
    return matches_any(path, text_starts_with, starts, COUNT_OF(starts)) ||
           is_library_binary(text_base_name(path));
}

bool is_library_name(const char *qualified_name)
{
    static const char *const starts[] = {
        "std::",       "__gnu_cxx::", "__cxxabiv1::", "boost::",     "operator new", "core::",
        "alloc::",     "hashbrown::", "crossbeam",    "parking_lot", "lock_api::",   "once_cell::",
        "__rust",      "__rdl_",      "__aarch64_",   "__gthread_",  "pthread_",     "__pthread_",
        "___pthread_", "__lll_",      "tbb::",
    };
    if (qualified_name && qualified_name[0] == '<')
        qualified_name++;
    return matches_any(qualified_name, text_starts_with, starts, COUNT_OF(starts));
}

bool is_concurrent_container(const char *type_name)
{
    return text_starts_with(type_name, "boost::lockfree::") || text_starts_with(type_name, "tbb::");
}

bool is_library_frame(const char *file, const char *function)
{
    if (!file)
        return is_library_name(function);
    /* Go's own sources may be installed anywhere. */
    return is_library_file(file) ||
           ((text_ends_with(file, ".go") || text_ends_with(file, ".s")) && is_go_library(function));
}

/* The name without its scopes and template arguments. */
static void bare_name(const char *name, char *out, size_t size)
{
    size_t end = strcspn(name, "<"), start = end;
    while (start && name[start - 1] != ':' && name[start - 1] != ' ')
        start--;
    size_t length = min_u64(end - start, size - 1);
    memcpy(out, name + start, length);
    out[length] = '\0';
}

bool is_known_primitive(const char *type_name)
{
    static const char *const plain[] = {
        "pthread_mutex_t",
        "pthread_rwlock_t",
        "pthread_spinlock_t",
        "pthread_cond_t",
        "pthread_barrier_t",
        "pthread_once_t",
        "__pthread_mutex_s",
        "sem_t",
        "mtx_t",
        "cnd_t",
        "omp_lock_t",
        "atomic_flag",
        "atomic_t",
        "atomic64_t",
        "atomic_long_t",
        "refcount_t",
        "spinlock_t",
        "raw_spinlock_t",
        "rwlock_t",
        "seqlock_t",
        "seqcount_t",
        "mutex",
        "rw_semaphore",
        "semaphore",
        "slock_t",
    };
    static const char *const in_library[] = {
        "atomic",       "__atomic",           "__cxx_atomic", "Atomic",  "condition_variable",
        "__mutex_base", "counting_semaphore", "once_flag",    "Condvar",
    };
    if (!type_name)
        return false;
    char bare[64];
    bare_name(type_name, bare, sizeof bare);
    return is_go_primitive(type_name) || matches_any(bare, equals, plain, COUNT_OF(plain)) ||
           (is_library_name(type_name) &&
            (matches_any(bare, text_starts_with, in_library, COUNT_OF(in_library)) ||
             text_ends_with(bare, "_mutex")));
}

static bool ends_with_word(const char *name, const char *word)
{
    size_t length = strlen(name), size = strlen(word);
    if (length < size || strcasecmp(name + length - size, word) != 0)
        return false;
    const char *start = name + length - size;
    return start == name || start[-1] == '_' ||
           (isupper((unsigned char)start[0]) && islower((unsigned char)start[1]));
}

bool is_named_like_lock(const char *type_name)
{
    static const char *const words[] = {
        "lock",  "spinlock", "qspinlock", "rwlock", "qrwlock",   "seqlock",
        "mutex", "rwmutex",  "futex",     "latch",  "semaphore", "spin",
    };
    if (!type_name)
        return false;
    char bare[128];
    bare_name(type_name, bare, sizeof bare);
    if (equals(bare, "mtx_t") || equals(bare, "sem_t") || equals(bare, "slock_t"))
        return true;
    if (text_ends_with(bare, "_t") || text_ends_with(bare, "_s"))
        bare[strlen(bare) - 2] = '\0';
    return matches_any(bare, ends_with_word, words, COUNT_OF(words)) && !strcasestr(bare, "with");
}

bool is_named_like_atomic(const char *type_name)
{
    if (!type_name)
        return false;
    char bare[128];
    bare_name(type_name, bare, sizeof bare);
    return strcasestr(bare, "atomic") || strcasestr(bare, "refcount") || equals(bare, "kref");
}

bool is_lock_guard(const char *name)
{
    static const char *const guards[] = {"lock_guard", "unique_lock", "scoped_lock", "shared_lock"};
    char bare[64];
    if (!is_library_name(name))
        return false;
    bare_name(name, bare, sizeof bare);
    return matches_any(bare, equals, guards, COUNT_OF(guards)) || text_ends_with(bare, "Guard");
}
