/* findings_csv.h: the rows of reports/inconsistencies.csv, escaped so that a spreadsheet evaluates no cell. */
#pragma once
#include "base/buffer.h"
#include "transform/findings/finding.h"

/* With the byte-order mark by which Excel knows UTF-8. */
#define SL_FINDINGS_CSV_HEADER "\xEF\xBB\xBFstatus,action,table,rule,file,line,column,value,key,message,fix\n"

/* Appends a row of another CSV report, with the same escaping. */
void sl_add_report_csv_row(sl_buffer *out, const sl_text *cells, size_t count, sl_arena *arena);

/* The cells that all findings of one cause share, written once. */
typedef struct {
    sl_text before_file, column, message, fix;
} sl_csv_cause;

sl_csv_cause sl_encode_csv_cause(const sl_cause *cause, sl_arena *arena);
void sl_findings_csv_add_row(sl_buffer *out, const sl_finding *finding, const sl_csv_cause *cause, sl_arena *arena);
