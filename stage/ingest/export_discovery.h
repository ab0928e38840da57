/* export_discovery.h: lists the files in data/import_manual recursively, following symbolic links. */
#pragma once
#include "base/arena.h"
#include "base/file.h"
#include "cli/console.h"

typedef struct {
    const char *path; /* relative to the project directory, in the file system's encoding */
    const char *name; /* relative to import_manual, valid UTF-8, unique */
    sl_file_signature signature;
    bool signature_reliable; /* any later write is guaranteed to change `signature` */
    const char *open_error;  /* NULL, or why the file cannot be opened */
    bool is_directory;       /* set only with open_error */
} sl_export;

typedef struct {
    sl_export *items; /* sorted by sl_compare_file_names */
    size_t count;
} sl_exports;

/* Allocates in `arena`. A missing directory yields an empty list. Ignored files are logged with --verbose. */
[[nodiscard]] bool sl_list_exports(sl_console *console, sl_arena *arena, sl_exports *out, sl_error *err);
/* Whether the file's current signature equals export->signature. */
bool sl_export_is_unchanged(const sl_export *export);
