/* file_overlap.h: applies lib/overlap to the files of one source whose `overlap` is unset, and reports the result. */
#pragma once
#include "transform/dedup/deduplicator.h"

typedef struct {
    const sl_input **items; /* in staging order */
    size_t count;
} sl_input_list;

/* Sets the relation and merge_set of one file group's `files`, leaving out those that are held for another reason than
 * overlap. `line_masks` is NULL, or has for each input a bitmap of the lines to compare. */
[[nodiscard]] bool sl_classify_files(sl_scanner *scanner, sl_input_list files, const sl_buffer *line_masks,
                                     sl_error *err);
/* The same after the scan. In a table with a key, it compares only the rows that have none. */
[[nodiscard]] bool sl_reclassify_files(sl_deduplicator *dedup, sl_input_list files, sl_error *err);
void sl_hold_ambiguous_files(sl_scanner *scanner, sl_input_list files);
[[nodiscard]] bool sl_warn_of_duplicate_file(sl_scanner *scanner, const sl_input *input, sl_error *err);

static inline bool sl_is_held_for_overlap(const sl_input *input) {
    return input->scan->hold && input->scan->hold == input->scan->overlap_hold;
}
