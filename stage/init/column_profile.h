/* column_profile.h: counts the kinds of value in a column. */
#pragma once
#include "types/type.h"

typedef enum {
    SL_KIND_BLANK,
    SL_KIND_NULL_WORD,
    SL_KIND_INTEGER,
    SL_KIND_INTEGER_AS_FLOAT, /* 17850.0 */
    SL_KIND_DECIMAL,
    SL_KIND_CODE, /* digits that a numeric type would alter: 007, +5511, 1E5 */
    SL_KIND_TRUE,
    SL_KIND_FALSE,
    SL_KIND_DATE,
    SL_KIND_TIMESTAMP,
    SL_KIND_TIMESTAMPTZ,
    SL_KIND_TIME,
    SL_KIND_UUID,
    SL_KIND_JSON,
    SL_KIND_OTHER,
    SL_KIND_COUNT
} sl_value_kind;

typedef struct {
    uint64_t counts[SL_KIND_COUNT];
    struct {
        const char *file;
        int64_t line;
    } first[SL_KIND_COUNT];
    uint64_t compact_date_count; /* integers such as 20240131 */
    uint64_t code_pair_count;    /* decimals such as 4411,4412 */
    sl_parse_options options;
    bool ambiguous_separator, ambiguous_order; /* some file's values do not resolve an ambiguous value */
} sl_column_profile;

/* Adds a batch of untrimmed `cells` to the counts. `lines` holds their line numbers in `file`. */
void sl_column_profile_add(sl_column_profile *profile, sl_vector cells, sl_vector lines, size_t row_count,
                           const char *file, sl_arena *scratch);
/* Adds `partial`, the profile of one file's column, to `total`, that of the table's column. */
void sl_column_profile_merge(sl_column_profile *total, const sl_column_profile *partial);
/* Classifies a trimmed `cell`. Updates the profile's format statistics, but not profile->counts. */
sl_value_kind sl_classify_cell(sl_text cell, sl_column_profile *profile, sl_arena *scratch);
