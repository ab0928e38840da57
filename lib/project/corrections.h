/* corrections.h: the lines of config/corrections.csv. */
#pragma once
#include "hash/hash_map.h"
#include "project/table.h"

#define SL_CORRECTIONS_FILE "config/corrections.csv"

typedef enum { SL_CORRECTION_REPLACE, SL_CORRECTION_ACCEPT } sl_correction_action;

/* The strings are never NULL, and have no formula escape. */
typedef struct {
    sl_correction_action action;
    const sl_table *table;
    const char *column, *value, *key; /* as in inconsistencies.csv; an empty `key` matches every row */
    const char *replacement, *note;
    int64_t line;
    size_t table_ordinal; /* the number of earlier lines for its table */
    bool is_repeat;       /* an earlier line says the same, and is the one that lookups return */
} sl_correction;

typedef struct {
    sl_correction *items; /* in the order of the file */
    size_t count;
    sl_map index;
    sl_digest file_digest; /* covers notes and line numbers too, which only the reports show */
} sl_corrections;

static inline const char *sl_get_correction_action_name(sl_correction_action action) {
    return action == SL_CORRECTION_ACCEPT ? "accept" : "replace";
}

/* Indexes items[index]. Returns the earlier line with its table, column, value and key instead, if there is one. */
const sl_correction *sl_corrections_add_to_index(sl_corrections *corrections, size_t index);

/* Identifies the lines of one table, column and value. Line ends in the value compare equal in any style. */
typedef struct {
    sl_digest digest;
} sl_correction_group;

/* Returns false if there is no such line. `table` is the table's label. */
bool sl_find_correction_group(const sl_corrections *corrections, const char *table, const char *column, sl_text value,
                              sl_correction_group *group);
/* Returns the group's line with `key`, else its line without a key, else NULL. */
const sl_correction *sl_find_correction(const sl_corrections *corrections, sl_correction_group group, sl_text key);
/* Returns the line that accepts such a finding, or NULL. */
const sl_correction *sl_find_accept_line(const sl_corrections *corrections, const char *table, const char *column,
                                         sl_text value, sl_text key);
