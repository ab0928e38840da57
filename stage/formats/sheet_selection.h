/* sheet_selection.h: selects one sheet of a workbook, or one table of a web page: by the `sheet` setting, or by the
 * source's column names. */
#pragma once
#include "stage/formats/format.h"

enum { SL_MAX_SHEETS = 4096 };

typedef struct {
    const char *name;
    bool hidden; /* selected only if no other sheet has data */
    size_t size; /* of sheets that match equally well, the first of the largest is selected; may be 0 */
} sl_sheet_info;

typedef struct {
    const char *document_noun, *sheet_noun, *hidden_label; /* for messages */
    const sl_sheet_info *sheets;
    size_t sheet_count; /* at least 1 */
    void *context;
    /* Sets *rows to the rows of sheet `index`, from its first. */
    bool (*start_sheet)(void *context, size_t index, sl_row_source *rows, sl_error *err);
} sl_sheet_list;

/* Sets *index and input->metadata->sheet, and warns about sheets that are left unread. */
[[nodiscard]] bool sl_select_sheet(const sl_sheet_list *list, const sl_format_input *input, size_t *index,
                                   sl_error *err);
