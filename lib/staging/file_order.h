/* file_order.h: the order of the exports within one run. Rows of a later export are newer. */
#pragma once
#include "staging/staging.h"

/* A total order that returns 0 only for equal strings. Digits compare as numbers (_9 before _10), and a name precedes
 * every name that extends its stem (x.csv before x (1).csv), in each component of the path. */
int sl_compare_file_names(const char *a, const char *b);
/* Sorts staging->entries by run, file name and source. */
void sl_sort_manifest_entries(sl_staging *staging);
