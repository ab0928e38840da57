/* names.h: name matching that ignores case, accents, spaces and punctuation. */
#pragma once
#include "hash/multimap.h"

typedef struct {
    const char **items;
    size_t count;
} sl_names;

/* A view of an array of strings. */
#define SL_NAMES(array) ((sl_names){(const char **)(array), sizeof(array) / sizeof *(array)})

/* Returns the normalized form of `name`: `Order ID`, `order_id` and `OrderID` all fold to `orderid`. A name of only
 * punctuation (`#`, `%`) folds to itself, trimmed. */
const char *sl_name_fold(sl_text name, sl_arena *arena);
bool sl_name_equal(const char *a, const char *b);
/* Whether `identifier` is what PostgreSQL keeps of `name`, or of another spelling of it: at most 63 bytes. */
bool sl_name_is_truncation(const char *identifier, const char *name);

enum { SL_NAME_NOT_FOUND = -1, SL_NAME_AMBIGUOUS = -2 };

/* Returns the index of the match for `name`, preferring an exact one; else SL_NAME_NOT_FOUND or SL_NAME_AMBIGUOUS. */
int32_t sl_name_find(sl_names names, const char *name);
/* The last step of sl_name_find: matches only a name over 63 bytes with its truncation, in either direction. */
int32_t sl_name_find_truncated(sl_names names, const char *name);
/* Returns the item most similar to `name`, for "Did you mean"; NULL only if `names` is empty. */
const char *sl_name_find_nearest(sl_names names, const char *name);
/* Whether `a` and `b` differ by one typo. Names with digits (`line1`, `line2`) never do. */
bool sl_name_is_typo(const char *a, const char *b);

/* A list of names that is searched in constant time. Zero-initialized is empty. */
typedef struct {
    sl_names names;
    sl_multimap by_folded_name;
} sl_name_index;

void sl_name_index_add(sl_name_index *index, const char *name);           /* does not copy `name` */
int32_t sl_name_index_find(const sl_name_index *index, const char *name); /* as sl_name_find */
void sl_name_index_free(sl_name_index *index);

/* Appends `name` without copying it. `names` must have been allocated by this function, or be empty. */
void sl_names_add(sl_names *names, const char *name, sl_arena *arena);
bool sl_names_contain(sl_names names, const char *name); /* exact comparison */
const char *sl_names_join(sl_names names, const char *separator, sl_arena *arena);
/* Sets the hint `Did you mean "..."?`, unless `names` is empty. Returns false, like sl_fail_hint. */
bool sl_hint_nearest(sl_error *err, sl_names names, const char *name);
