/* Reading names and lists as people type them. */
#ifndef RT_TEXT_H
#define RT_TEXT_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *start;
    size_t length;
} rt_span;

static inline rt_span rt_trim(const char *start, size_t length) {
    while (length && isspace((unsigned char)start[length - 1])) {
        length--;
    }
    while (length && isspace((unsigned char)*start)) {
        start++;
        length--;
    }
    return (rt_span){start, length};
}

/* Ignores case. */
static inline bool rt_span_is(rt_span span, const char *word) {
    return strlen(word) == span.length && strncasecmp(span.start, word, span.length) == 0;
}

/* Takes the next word from a list separated by commas, semicolons or spaces; empty at the end. */
static inline rt_span rt_next_word(const char **list) {
    static const char separators[] = ",; \t\r\n";
    const char *start = *list + strspn(*list, separators);
    size_t length = strcspn(start, separators);
    *list = start + length;
    return (rt_span){start, length};
}

#endif
