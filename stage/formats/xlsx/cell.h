/* cell.h: parses the raw cells of a row in worksheet XML, without interpreting their values. */
#pragma once
#include "stage/formats/merged_cells.h"
#include "stage/formats/xlsx/xml.h"

typedef enum { SL_CELL_NUMBER, SL_CELL_SHARED, SL_CELL_BOOLEAN, SL_CELL_TEXT, SL_CELL_ISO_DATE } sl_xlsx_cell_kind;

typedef struct {
    uint32_t column; /* 1-based; 0 means the column after the previous cell */
    uint32_t style_index;
    sl_xlsx_cell_kind kind;
    bool has_style, has_formula;
    bool is_decoded; /* `value` points into the caller's buffer, not into the XML */
    bool has_value;  /* true even for an empty value */
    sl_text value;
} sl_xlsx_cell;

/* `xml` must be inside a row, and its padding must be zeroed. Returns false after the row's closing tag or if
 * xml->malformed is set. */
bool sl_xlsx_next_cell(sl_xml_scanner *xml, sl_buffer *decoded, sl_xlsx_cell *cell);
/* Parses a reference such as B2:C3. Another byte must follow `text`. Returns false if it is invalid. */
bool sl_xlsx_parse_range(sl_text text, sl_cell_range *range);
