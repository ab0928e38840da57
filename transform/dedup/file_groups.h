/* file_groups.h: versions, copies and overlaps of files, for rows that have no key.
 * The rows of a file group have comparable digests. Which of its files are merged is settled only after the scan, which
 * shows the files that are held for other reasons, and the rows that have NULL in their key. */
#pragma once
#include "transform/dedup/deduplicator.h"

/* Before the scan: sets each input's file_group and common_headers. */
[[nodiscard]] bool sl_group_related_files(sl_scanner *scanner, sl_error *err);
bool sl_has_file_groups(const sl_scanner *scanner);
/* After the scan: sets each input's successor and merge_set. Holds back the files that overlap ambiguously, and
 * redelivered files that lack some of their rows. */
[[nodiscard]] bool sl_compare_redelivered_files(sl_deduplicator *dedup, sl_error *err);
/* After the table's last pass. */
[[nodiscard]] bool sl_warn_of_duplicate_files(sl_scanner *scanner, sl_error *err);
