/* repeated_header.h: detects repeated header rows, which occur in concatenated exports. */
#pragma once
#include "stage/parse/header_detection.h"

enum { SL_HEADER_FILTER_WORDS = 64 };

typedef struct {
    uint64_t name_bits[SL_HEADER_FILTER_WORDS]; /* Bloom filter with one bit per name */
    uint64_t unordered_hash;                    /* order-independent hash of all names */
} sl_header_filter;

typedef enum { SL_NO_REPEAT, SL_REPEATED, SL_REORDERED } sl_header_repeat;

void sl_header_filter_init(const sl_table_layout *layout, sl_header_filter *filter);
/* A fast filter: returns false for nearly every non-blank cell that is not a header name. */
bool sl_may_be_header(const sl_header_filter *filter, sl_text cell);
/* `first_index` is the index of the record's first non-blank cell. */
sl_header_repeat sl_detect_repeated_header(const sl_table_layout *layout, const sl_header_filter *filter,
                                           const sl_raw_record *record, size_t first_index);

/* Ignores the case of ASCII letters. */
uint64_t sl_hash_name(sl_text name);
/* Whether the first non-blank cell of `record` is one of the header's names. */
bool sl_starts_with_header_name(const sl_table_layout *layout, const sl_raw_record *record);
