/* Printing text that came from a driver, a file name or the environment. */
#ifndef TOOL_TEXT_H
#define TOOL_TEXT_H

/* As a JSON string, or null. Bytes that are not UTF-8 become U+FFFD. */
void print_json_string(const char *text);

/* For a terminal: control characters become '?', and each further line starts with `indent`. */
void print_plain(const char *text, const char *indent);

#endif
