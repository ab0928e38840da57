/* read_set.h: the searches that a table's rows made in one index, with their results. If another version of the parent
 * gives the same results, those rows need no new evaluation. Adding is thread-safe. */
#pragma once

#include "transform/scan/lookup_index.h"

typedef struct sl_read_set sl_read_set;

/* What another version of a parent may do to the rows of an input. */
typedef enum : uint8_t {
    SL_NO_PARENT_CHANGE,
    SL_LATE_PARENT,    /* some orphans have their parent, which only adds versions that may win */
    SL_CHANGED_LOOKUP, /* anything */
} sl_parent_change;

/* Past `budget` bytes, the set stands for the whole file with `parent_digest`. */
sl_read_set *sl_read_set_new(sl_index *index, sl_digest parent_digest, size_t budget);
void sl_read_set_free(sl_read_set *set); /* accepts NULL */
/* Adds searches of the input `input_index`. is_orphan[i] tells that a miss had no other effect than to make its row an
 * orphan; it is NULL for a lookup. Accepts a NULL `set`. */
void sl_read_set_add(sl_read_set *set, const sl_index_search *search, const bool *is_orphan, uint32_t input_index);

typedef bool sl_chunk_callback(void *context, sl_text chunk, sl_error *err);

/* Serializes the set in chunks of bounded size. */
[[nodiscard]] bool sl_read_set_write(const sl_read_set *set, sl_chunk_callback *write_chunk, void *context,
                                     sl_error *err);
/* Repeats the searches of one such chunk, and adds them to `set`. Raises changes[i] for each input that may have made a
 * search whose result differs. Returns false if that may be any input. */
bool sl_read_set_replay(sl_read_set *set, sl_text chunk, sl_parent_change *changes);
