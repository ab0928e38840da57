/* delta.h: the difference between two versions of a table's processed file, which transform writes and load reads.
 * A delta is a file of added lines, a file of removed lines and a descriptor, all in data/cache. As multisets of lines,
 * result = base - removed + added. A changed row is in both files, and an unchanged row may be. The added lines are in
 * the order of the result, in which load generates their ids. A delta is disposable: it is never synced, and the
 * processed manifest does not list it. */
#pragma once
#include "processed/processed.h"

typedef struct sl_delta_writer sl_delta_writer;

/* Call open, add, publish and free. `table` supplies the name and the header, and is not retained. The writer discards
 * the delta once its lines exceed half of `table_size` bytes; add and publish then succeed and write nothing. Returns
 * NULL and sets *err on failure. */
sl_delta_writer *sl_delta_writer_open(const sl_processed_table *table, uint64_t table_size, sl_error *err);
/* Each text holds complete lines, or is empty. Not thread-safe. */
[[nodiscard]] bool sl_delta_writer_add(sl_delta_writer *writer, sl_text added, size_t added_row_count, sl_text removed,
                                       size_t removed_row_count, sl_error *err);
/* Replaces the table's previous delta. It may be called before or after the result file is published. */
[[nodiscard]] bool sl_delta_writer_publish(sl_delta_writer *writer, sl_digest base_digest, sl_digest result_digest,
                                           sl_error *err);
void sl_delta_writer_free(sl_delta_writer *writer);           /* accepts NULL; deletes an unpublished delta */
void sl_delta_remove(const sl_table *table, sl_arena *arena); /* the published one, if any */

typedef struct {
    sl_digest base_digest;
    sl_processed_table added, removed; /* the table's entry, with the path, row count, size and digest of each file */
} sl_delta;

/* Reads the delta whose result is `table`, and verifies the digests of its files. Returns false if there is none, or if
 * any part of it is missing or corrupt. */
bool sl_delta_read(const sl_processed_table *table, sl_arena *arena, sl_delta *out);
