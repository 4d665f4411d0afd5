/* Memory that another process imports. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../case.h"

#define NEEDS_SHARING INFINIRT_CAP_SHARED_MEMORY

/* A GPU's driver does not survive a fork, so the importer is this program started anew. It finds
 * the handle on its standard input, and copies the first half of the memory to the second. */
static const char IMPORTER[] = "infinirt-importer";

__attribute__((constructor)) static void import_if_asked(int argc, char **argv) {
    if (argc != 1 || strcmp(argv[0], IMPORTER) != 0) {
        return;
    }
    infinirtSharedHandle_t handle;
    void *memory = NULL;
    size_t size = 0;
    if (read(STDIN_FILENO, &handle, sizeof handle) != sizeof handle ||
        infinirtMemImport(&memory, &size, &handle) ||
        infinirtMemcpy((char *)memory + size / 2, memory, size / 2, INFINIRT_MEMCPY_D2D) ||
        infinirtFree(memory)) {
        fprintf(stderr, "the importing process: %s\n", infinirtGetLastErrorMessage());
        _exit(EXIT_FAILURE);
    }
    _exit(EXIT_SUCCESS);
}

/* Its status as waitpid gives it, or -1 if it cannot be started. */
static int run_importer(const infinirtSharedHandle_t *handle) {
    int ends[2], status = -1;
    pid_t child = 0;
    posix_spawn_file_actions_t actions;
    EXPECT(pipe(ends) == 0 && write(ends[1], handle, sizeof *handle) == sizeof *handle);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    char *const arguments[] = {(char *)IMPORTER, NULL};
    if (posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ) == 0) {
        EXPECT(waitpid(child, &status, 0) == child);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    close(ends[1]);
    return status == W_EXITCODE(127, 0) ? -1 : status;
}

CASE(shared, another_process_reads_and_writes_it, NEEDS_SHARING) {
    infinirtSharedHandle_t handle;
    void *memory = NULL;
    OK(infinirtMallocShared(&memory, 2 * BYTES, &handle));
    OK(infinirtMemset(memory, 0, 2 * BYTES));
    upload_pattern(memory, 1);
    OK(infinirtDeviceSynchronize());
    const int status = run_importer(&handle);
    if (status == -1) {
        skip_case("this program cannot start itself, as under an emulator");
    } else {
        EXPECT_EQ(status, 0);
        EXPECT_PATTERN((char *)memory + BYTES, 1);
    }
    OK(infinirtFree(memory));
}

CASE(shared, a_damaged_or_ended_handle_is_refused, 0) {
    infinirtSharedHandle_t handle = {0};
    void *memory = NULL, *imported = NULL;
    size_t size = 0;
    FAILS(infinirtMemImport(&imported, &size, &handle), INFINI_STATUS_BAD_PARAM, "damaged");
    if (!has(NEEDS_SHARING)) {
        REFUSED_AS(NOT_IMPLEMENTED, infinirtMallocShared(&memory, BYTES, &handle));
        return;
    }
    OK(infinirtMallocShared(&memory, BYTES, &handle));
    infinirtSharedHandle_t damaged = handle;
    damaged.bytes[sizeof damaged.bytes - 1] ^= 1;
    FAILS(infinirtMemImport(&imported, &size, &damaged), INFINI_STATUS_BAD_PARAM, "damaged");
    OK(infinirtFree(memory));
    FAILS(infinirtMemImport(&imported, &size, &handle), INFINI_STATUS_BAD_PARAM, "freed");
    EXPECT(!imported && !size);
}
