/* package.h: parses a workbook's small parts with expat: the sheet list and the number styles. */
#pragma once
#include "stage/formats/xlsx/number_format.h"
#include "stage/formats/zip.h"

typedef struct {
    const char *name;
    size_t entry_index; /* in the archive */
    bool hidden;
} sl_sheet_part;

typedef struct {
    sl_sheet_part *sheets; /* in tab order, excluding chart sheets */
    size_t sheet_count;
    int64_t strings_entry_index; /* -1 if there are no shared strings */
    sl_number_style *styles;     /* indexed by a cell's `s` attribute */
    size_t style_count;
    sl_number_system number_system;
    bool needs_calculation; /* stored formula results may be placeholders */
} sl_package;

/* Fills *package, allocating in `arena`. */
[[nodiscard]] bool sl_package_read(sl_archive *archive, sl_arena *arena, sl_package *package, sl_error *err);
