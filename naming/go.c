#include "naming/go.h"

#include <string.h>

#include "base/text.h"

#define AROUND_A_NAME "[]()*,;{}<> "

static bool is_listed(const char *words, const char *word, size_t length)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == length && !strncmp(words, word, length))
            return true;
    }
    return false;
}

/* The linker escapes the dots in a path's last element, so the first one there ends it. */
size_t go_package_length(const char *name)
{
    size_t end = strcspn(name, AROUND_A_NAME);
    const char *slash = memrchr(name, '/', end), *last = slash ? slash : name;
    const char *dot = memchr(last, '.', end - (size_t)(last - name));
    return dot ? (size_t)(dot - name) : 0;
}

bool is_go_library(const char *name)
{
    static const char packages[] =
        "archive bufio bytes cmp compress container context crypto database debug embed encoding "
        "errors expvar flag fmt go hash html image index internal io iter log maps math mime net "
        "os path plugin reflect regexp runtime slices sort strconv strings sync syscall testing "
        "text time unicode unique vendor weak";
    return name && is_listed(packages, name, min_u64(go_package_length(name), strcspn(name, "/")));
}

bool is_go_runtime(const char *name)
{
    return name &&
           (text_starts_with(name, "runtime.") || text_starts_with(name, "internal/runtime/"));
}

bool is_go_opaque(const char *type_name)
{
    if (is_go_runtime(type_name))
        return is_listed("runtime.iface runtime.eface", type_name, strlen(type_name));
    return is_go_library(type_name) || text_starts_with(type_name, "[]") ||
           !strcmp(type_name, "string") || type_name[strcspn(type_name, "<[ ")] == '<';
}

bool is_go_primitive(const char *type_name)
{
    return text_starts_with(type_name, "sync/atomic.") ||
           text_starts_with(type_name, "runtime/internal/atomic.") ||
           text_starts_with(type_name, "internal/runtime/atomic.") ||
           is_listed("sync.Mutex sync.RWMutex sync.WaitGroup sync.Once sync.Cond runtime.mutex",
                     type_name, strlen(type_name));
}

void go_append_source(struct buffer *out, const char *text, const char *package)
{
    while (*text) {
        size_t length = max_u64(strcspn(text, AROUND_A_NAME), 1), path = go_package_length(text);
        const char *slash = memrchr(text, '/', path), *start = slash ? slash + 1 : text;
        if (path && package && strlen(package) == path && !strncmp(text, package, path))
            start = text + path + 1;
        buffer_append(out, start, length - (size_t)(start - text));
        text += length;
    }
}
