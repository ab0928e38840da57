/* number_format.h: a workbook stores numbers, dates and times as numbers; only the cell format distinguishes them. */
#pragma once
#include "base/arena.h"

typedef struct sl_conditional_style sl_conditional_style;

/* The value type that a number format implies. A zeroed struct means a plain number. */
typedef struct {
    bool has_date, has_time;
    bool is_duration;                        /* hours may exceed 24, as in [h]:mm */
    uint8_t min_digits;                      /* an integer is zero-padded to this width */
    uint8_t prefix_zero_count;               /* literal zeros that precede an integer, as in "0"# */
    bool is_blank;                           /* a date format that shows no date for 0 */
    const sl_conditional_style *conditional; /* NULL, or the styles that replace this one for some values */
} sl_number_style;

typedef struct {
    bool date1904;
    bool rounds_long_numbers; /* the writing program keeps 15 digits and replaces the rest with zeros */
} sl_number_system;

sl_number_style sl_parse_number_format(const char *code, sl_arena *arena);
sl_number_style sl_get_builtin_number_style(uint32_t id);

/* Formats `stored` according to `style`, allocating in `arena` if needed. Non-numeric text is returned unchanged. */
sl_text sl_format_xlsx_number(sl_text stored, sl_number_style style, sl_number_system system, sl_arena *arena);
