/* overlap.h: decides which files of one source repeat the rows of earlier ones, from each file's sequence of row
 * hashes. For each file, oldest first, call sl_overlap_start_file and then sl_overlap_add_rows; then call
 * sl_overlap_classify_files once. A file's result depends only on the files up to it. Time is linear in the number of
 * rows, and what exceeds the budget is in scratch files. Not thread-safe. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct sl_overlap_finder sl_overlap_finder;

typedef struct {
    uint64_t max_row_count;        /* of all files together; an estimate that is too low only costs time */
    size_t budget;                 /* in bytes */
    const char *directory;         /* for scratch files, as in sl_open_scratch_file; must outlive the finder */
    bool duplicates_are_ambiguous; /* for files that differ by their names even if their rows are equal */
} sl_overlap_options;

typedef enum {
    SL_FILE_INDEPENDENT, /* shares rows with files under other names only by chance */
    SL_FILE_DUPLICATE,   /* is a copy of the earlier file, or only adds rows to it at either end */
    SL_FILE_AMBIGUOUS,   /* shares rows with the earlier file beyond chance, in any other way */
} sl_file_relation;

/* An index counts the calls of sl_overlap_start_file. */
typedef struct {
    sl_file_relation relation;
    uint32_t earlier_index; /* undefined for SL_FILE_INDEPENDENT */
    uint32_t root_index;    /* the first file of the set that names and duplicates connect, later files included */
} sl_overlap_result;

sl_overlap_finder *sl_overlap_finder_new(sl_overlap_options options);
/* Files with equal `name_id` are versions of one file, and are not compared with each other. If `may_be_truncated`,
 * the last row may be the start of a longer one. */
void sl_overlap_start_file(sl_overlap_finder *finder, uint32_t name_id, bool may_be_truncated);
/* Appends rows to the current file. The bits of a hash must be uniformly distributed. */
[[nodiscard]] bool sl_overlap_add_rows(sl_overlap_finder *finder, const uint64_t *hashes, size_t count, sl_error *err);
/* Sets one element of `results` for each file. */
[[nodiscard]] bool sl_overlap_classify_files(sl_overlap_finder *finder, sl_overlap_result *results, sl_error *err);
void sl_overlap_finder_free(sl_overlap_finder *finder); /* accepts NULL */
