/* format_choice.h: decides how to read the ambiguous numbers and dates of a column. docs/values.md has the rules. */
#pragma once
#include "types/type.h"

/* SL_CHOICE_NO_EVIDENCE and all later states leave ambiguous cells undecided. */
typedef enum {
    SL_CHOICE_NOT_NEEDED, /* the column has no ambiguous cell */
    SL_CHOICE_DECIDED,
    SL_CHOICE_NO_EVIDENCE,   /* no cell of the file is valid in only one format */
    SL_CHOICE_WEAK_EVIDENCE, /* the deciding cells are fewer than 1% of the ambiguous cells */
    SL_CHOICE_MIXED,         /* the deciding cells disagree */
    SL_CHOICE_CONTRADICTED,  /* the column's own cells contradict the setting */
    SL_CHOICE_IMPLAUSIBLE,   /* only other columns have evidence, and it does not apply to this column */
} sl_choice_status;

typedef struct {
    sl_choice_status status;
    int32_t value; /* an sl_decimal_separator or sl_date_order; UNKNOWN unless `status` is SL_CHOICE_DECIDED */
} sl_choice;

typedef struct {
    sl_decimal_separator separator;
    sl_date_order order;
} sl_format_settings; /* UNKNOWN if unset */

typedef struct {
    sl_choice separator, order;
    uint32_t valid_orders;     /* bit 1 << order is set if that order reads every ambiguous date of the column */
    const char *currencies[2]; /* static codes or symbols of two different currencies in the column; else both NULL */
} sl_format_choice;

/* `file_columns` has the statistics of the file's other columns. An element at the address `column` is skipped. */
sl_format_choice sl_choose_format(const sl_type *type, const sl_format_stats *column,
                                  const sl_format_stats *file_columns, size_t file_column_count,
                                  sl_format_settings settings);
