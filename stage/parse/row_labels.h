/* row_labels.h: the words that label a row which is not data. A label alone never decides; see row_blocks.h. */
#pragma once
#include "delimited/record.h"

typedef enum {
    SL_NO_LABEL,
    SL_LABEL_STATISTIC,   /* `Average`: not data if it follows a total */
    SL_LABEL_HAS_TOTAL,   /* `Total North` and `*`, but also `Total Shine Wax` */
    SL_LABEL_GROUP_TOTAL, /* `North Total`, `Total for March` */
    SL_LABEL_TOTAL,       /* `Total`, `Total geral:` */
} sl_totals_label;

/* In these functions, `cell` must not be empty. */
sl_totals_label sl_classify_label(sl_text cell);
/* Matches `Closing balance` and `Saldo final 31/05`, but not `Balance transfer`. */
bool sl_is_balance_label(sl_text cell);
/* Matches text with a word that is typical of a trailer: `2 record(s) downloaded`, `Printed on 3 May`. */
bool sl_has_trailer_word(sl_text cell);
/* Matches a unit or a type: `kg`, `[m/s]`, `(required)`, `string`. */
bool sl_is_unit_label(sl_text cell);
/* Matches text that stands for a missing value: `n/a`, `-`, `$ -`. */
bool sl_is_placeholder(sl_text cell);
