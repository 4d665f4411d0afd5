#include "scratch.h"

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "model-XXXXXX";

static void require(bool ok) {
    if (!ok) {
        perror(folder);
        abort();
    }
}

static void remove_folder(void) {
    scratch_clear();
    rmdir(folder);
}

const char *scratch_folder(void) {
    static bool made;
    if (!made) {
        require(mkdtemp(folder) && !atexit(remove_folder));
        made = true;
    }
    return folder;
}

void scratch_write(const char *name, const void *bytes, size_t size) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

void scratch_clear(void) {
    DIR *files = opendir(scratch_folder());
    require(files);
    for (const struct dirent *file; (file = readdir(files));) {
        require(file->d_name[0] == '.' || !unlinkat(dirfd(files), file->d_name, 0));
    }
    closedir(files);
}
