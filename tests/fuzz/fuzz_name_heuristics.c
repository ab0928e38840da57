/* Runs the heuristics of stage --init on any input, as a cell value and as a file or column name. */
#include <stdlib.h>

#include "stage/init/inferred_project.h"
#include "stage/init/name_heuristics.h"
#include "types/type.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sl_arena arena = {};
    const char *name = sl_arena_strdup(&arena, sl_make_text((const char *)data, size));
    const sl_text cell = sl_text_trim(sl_text_from_cstr(name));
    const sl_value_kind kind = sl_classify_cell(cell, &(sl_column_profile){}, &arena);
    const sl_type bigint = sl_make_type(SL_BIGINT);
    sl_value value;
    if ((kind == SL_KIND_INTEGER || kind == SL_KIND_INTEGER_AS_FLOAT) &&
        sl_types[SL_BIGINT].parse_cell(&bigint, cell, &(sl_parse_options){}, &arena, &value) != SL_PRESENT)
        abort();
    sl_is_named_after(name, name, &arena);
    if (strlen(sl_make_unique_name(sl_get_stable_words(name, &arena, &(const char *){}), (sl_names){&name, 1},
                                   &arena)) > 63)
        abort();
    sl_arena_free(&arena);
    return 0;
}
