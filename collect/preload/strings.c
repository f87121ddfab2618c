/*
 * Private copies of what the search for symbols needs. It can run while a sanitizer is starting,
 * whose stand-ins for libc's would then call through a null pointer.
 */
#include <stdint.h>
#include <string.h>

int strncmp(const char *left, const char *right, size_t most)
{
    for (; most && *left && *left == *right; most--)
        left++, right++;
    return most ? (unsigned char)*left - (unsigned char)*right : 0;
}

int strcmp(const char *left, const char *right)
{
    return strncmp(left, right, PTRDIFF_MAX);
}

char *strstr(const char *text, const char *part)
{
    for (;; text++) {
        size_t matched = 0;
        while (part[matched] && part[matched] == text[matched])
            matched++;
        if (!part[matched])
            return (char *)text;
        if (!*text)
            return NULL;
    }
}
