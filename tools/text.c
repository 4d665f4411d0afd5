#include "text.h"

#include <stdint.h>
#include <stdio.h>

enum { REPLACEMENT = 0xfffd };

/* Consumes one character, or one byte if what stands there is not UTF-8. */
static uint32_t next_character(const char **cursor) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*cursor)++;
    if (bytes[0] < 0x80) {
        return bytes[0];
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) {
        return REPLACEMENT;
    }
    int extra = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3f >> extra);
    for (int i = 1; i <= extra; ++i) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return REPLACEMENT;
        }
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[extra] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
        return REPLACEMENT;
    }
    *cursor += extra;
    return code;
}

static int is_control(uint32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

void print_json_string(const char *text) {
    if (!text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    while (*text) {
        const char *start = text;
        uint32_t code = next_character(&text);
        if (code == '"' || code == '\\') {
            printf("\\%c", (char)code);
        } else if (code == '\n') {
            fputs("\\n", stdout);
        } else if (is_control(code) || code == REPLACEMENT) {
            printf("\\u%04x", code);
        } else {
            fwrite(start, 1, (size_t)(text - start), stdout);
        }
    }
    putchar('"');
}

void print_plain(const char *text, const char *indent) {
    while (*text) {
        const char *start = text;
        uint32_t code = next_character(&text);
        if (code == '\n') {
            if (*text) {
                printf("\n%s", indent);
            }
        } else if (is_control(code) || code == REPLACEMENT) {
            putchar('?');
        } else {
            fwrite(start, 1, (size_t)(text - start), stdout);
        }
    }
}
