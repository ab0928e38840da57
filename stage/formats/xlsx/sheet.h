/* sheet.h: reads the rows of one worksheet in chunks, for parallel parsing. */
#pragma once
#include "stage/formats/merged_cells.h"
#include "stage/formats/row_source_util.h"
#include "stage/formats/xlsx/package.h"
#include "stage/formats/xlsx/shared_strings.h"

typedef struct sl_sheet sl_sheet;

/* Formulas that have no calculated result. */
typedef struct {
    uint64_t count;
    int64_t first_row;
    uint32_t first_column; /* 1-based */
} sl_uncalculated_formulas;

/* Borrows its arguments. *merged gets the ranges of the current sheet, and is complete after its last chunk. */
sl_sheet *sl_sheet_new(const sl_package *package, const sl_shared_strings *strings, sl_cell_ranges *merged,
                       size_t thread_count);
/* Takes ownership of `stream`, a worksheet's XML, and frees the previous stream. */
[[nodiscard]] bool sl_sheet_start(sl_sheet *sheet, sl_byte_stream *stream, size_t chunk_size, sl_error *err);
sl_row_source sl_sheet_get_row_source(sl_sheet *sheet);
sl_uncalculated_formulas sl_sheet_get_uncalculated(const sl_sheet *sheet); /* since sl_sheet_start */
void sl_sheet_free(sl_sheet *sheet);                                       /* accepts NULL */
