/* temp_directory.h: a cmocka fixture that runs each test in a new temporary directory. */
#pragma once
#include "test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static inline int enter_temp_directory(void **state) {
    char *path = strdup("/tmp/sluice-test-XXXXXX");
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int remove_entry(const char *path, const struct stat *, int, struct FTW *ftw) {
    return ftw->level ? remove(path) : 0;
}

static inline int clear_directory(void) { return nftw(".", remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static inline int remove_temp_directory(void **state) {
    const int failed = clear_directory() || chdir("/") || rmdir(*state);
    free(*state);
    return failed;
}

#define temp_directory_test(test) cmocka_unit_test_setup_teardown(test, enter_temp_directory, remove_temp_directory)

/* Writes `data` to `path`, creating any missing parent directories. */
static inline void write_bytes(const char *path, const char *data, size_t len) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *directory = strndup(path, (size_t)(slash - path));
        mkdir(directory, 0700);
        free(directory);
    }
    FILE *file = fopen(path, "w");
    if (!file) abort();
    assert_int_equal(fwrite(data, 1, len, file), len);
    assert_int_equal(fclose(file), 0);
}

static inline void write_file(const char *path, const char *text) { write_bytes(path, text, strlen(text)); }
