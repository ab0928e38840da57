/* finding_identity.h: decides which findings of different inputs are copies of one; see findings/repeated_findings.h.
 */
#pragma once
#include "transform/scan/batch.h"

/* Returns the digest by which a row without a complete key is recognized in another input. */
sl_digest sl_digest_keyless_row(const sl_batch *batch, size_t row);
/* Adds a row's finding to the scanner's. The row is identified by `row_digest` or, if that is NULL, by finding.key. */
[[nodiscard]] bool sl_report_row_finding(const sl_scanner *scanner, size_t worker, sl_stored_finding finding,
                                         const sl_digest *row_digest, bool is_rejected, sl_error *err);
/* Adds a warning about a whole input, which a file of a later run from the same source may repeat. */
[[nodiscard]] bool sl_report_file_finding(const sl_scanner *scanner, sl_stored_finding finding, sl_error *err);
/* After the table's last finding: collapses the copies, and counts the repeated rejected rows as duplicates. */
[[nodiscard]] bool sl_collapse_repeated_findings(const sl_scanner *scanner, sl_error *err);
