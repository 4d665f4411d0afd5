#include "run_tool.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_BYTES = 1 << 17, MAX_WORDS = 1024 };

char tool_out[OUTPUT_BYTES], tool_err[OUTPUT_BYTES];

static void collect(int file, char *text) {
    ssize_t size = pread(file, text, OUTPUT_BYTES - 1, 0);
    assert_in_range(size, 0, OUTPUT_BYTES - 2);
    text[size] = '\0';
    close(file);
}

static size_t append(char **words, size_t count, const char *const *more, const char *unless) {
    for (; *more; ++more) {
        if (!unless || strncmp(*more, unless, strlen(unless)) != 0) {
            assert_true(count + 1 < MAX_WORDS);
            words[count++] = (char *)*more;
        }
    }
    return count;
}

void run_tool(int status, const char *const *settings, const char *const *arguments) {
    char *argv[MAX_WORDS] = {TOOL}, *envp[MAX_WORDS] = {0};
    append(argv, 1, arguments, NULL);
    /* The dynamic loader takes the last of two settings, and getenv the first. */
    size_t count = append(envp, 0, settings, NULL);
    count = append(envp, count, (const char *const *)environ, "INFINI_RT_");
    append(envp, count, settings, NULL);

    int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    pid_t pid = 0;
    int result = 0;
    assert_int_equal(posix_spawn(&pid, TOOL, &actions, NULL, argv, envp), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(pid, &result, 0), pid);
    collect(out, tool_out);
    collect(err, tool_err);
    if (!WIFEXITED(result) || WEXITSTATUS(result) != status) {
        fail_msg("wait status 0x%x, expected exit %d\n%s%s", result, status, tool_out, tool_err);
    }
}

const cJSON *run_info_json(const char *const *settings) {
    static cJSON *report;
    cJSON_Delete(report);
    run_tool(0, settings, LIST("info", "--json", "--verbose"));
    report = cJSON_ParseWithOpts(tool_out, NULL, 1);
    assert_non_null(report);
    /* cJSON lets raw control characters and bad UTF-8 through. */
    for (const unsigned char *byte = (unsigned char *)tool_out; *byte; ++byte) {
        assert_true((*byte >= ' ' && *byte < 0xf5) || *byte == '\n');
    }
    return report;
}

const char *json_text(const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    assert_non_null(text);
    return text;
}

const cJSON *json_find(const cJSON *report, const char *list, const char *key, const char *value) {
    const cJSON *entries = cJSON_GetObjectItem(report, list), *entry;
    cJSON_ArrayForEach(entry, entries) {
        if (strcmp(json_text(entry, key), value) == 0) {
            return entry;
        }
    }
    fail_msg("%s has no entry whose %s is %s\n%s", list, key, value, tool_out);
    return NULL;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!strstr(text, part)) {
        print_error("no \"%s\" in:\n%.900s\n", part, text);
        _fail(file, line);
    }
}
