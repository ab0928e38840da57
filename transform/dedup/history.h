/* history.h: [table] history. Orders the versions of one key by valid_from, and finds the interval of each row.
 * In such a table, sl_version_get_latest returns: the sort key of valid_from, that of `latest`, the cell of valid_from,
 * and the lengths of the first and third in one byte each. It is empty if valid_from is NULL or invalid. */
#pragma once
#include "transform/dedup/key_group_iterator.h"

/* The versions of a key that have one valid_from. */
typedef struct {
    sl_key_group group;
    sl_version winner;          /* its header is NULL if there is none */
    const sl_record *last_seen; /* its version in the snapshot that ends last; may be NULL */
    bool starts_row;            /* the winner is valid, and does not continue the previous row */
    sl_text valid_to;           /* the cell, if starts_row; empty for NULL */
} sl_history_step;

typedef struct {
    sl_history_step *items;
    size_t count;
} sl_history_steps;

/* Returns NULL unless the table has history. */
sl_history *sl_history_new(const sl_deduplicator *dedup);
void sl_history_free(sl_history *history); /* accepts NULL */

/* During the scan: converts each row's `latest` to the layout above, and records a snapshot's greatest valid_from. */
void sl_history_encode_latest(sl_batch *batch, sl_text *latest);
/* After the scan: orders the snapshots by their greatest valid_from. */
void sl_history_order_snapshots(sl_history *history);
/* Reorders group->records. The result is valid until the next call for `worker`. */
sl_history_steps sl_history_list_steps(sl_history *history, size_t worker, const sl_key_group *group);
/* Returns the line of the row that `step` starts, valid until the next call for `worker`. */
sl_text sl_history_format_row(sl_history *history, size_t worker, const sl_history_step *step);
/* Returns the outcome of a valid winner of the step, for --explain. */
const char *sl_history_describe_step(const sl_history_step *step, sl_arena *arena);
