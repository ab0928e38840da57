/* source.h: a source's file patterns and parse options: config/sources/NAME.ini, with defaults from [pipeline]. */
#pragma once
#include "base/digest.h"
#include "project/names.h"
#include "types/type.h"

typedef struct sl_table sl_table;

typedef struct {
    const sl_table **items;
    size_t count;
} sl_tables;

/* One config or DDL item with its source location. `text` is NULL if it is unset. */
typedef struct {
    const char *name, *text;
    const char *file;
    int64_t line;
} sl_config_entry;

/* Sets SL_BAD_SETUP at `file` and `line`, and evaluates to false. The caller may add a hint. */
#define sl_fail_setup(err, file, line, ...) sl_fail_at(sl_error_set(err, SL_BAD_SETUP, __VA_ARGS__), file, line)

typedef struct {
    const char *name;
    sl_names headers;
    int64_t line;
} sl_alias;

typedef enum { SL_MODE_UNSET, SL_MODE_CHANGES, SL_MODE_SNAPSHOT } sl_mode;
typedef enum { SL_OVERLAP_UNSET, SL_OVERLAP_MERGE, SL_OVERLAP_APPEND } sl_overlap;
typedef enum { SL_PARTS_UNSET, SL_PARTS_YES, SL_PARTS_NO } sl_parts;
enum { SL_DEFAULT_MAX_SHRINK = 5000, SL_EXPECT_NEVER = -1 };
typedef enum { SL_MERGED_UNSET, SL_MERGED_FILL, SL_MERGED_FIRST } sl_merged;
typedef enum { SL_SHORT_ROWS_UNSET, SL_SHORT_ROWS_REJECT, SL_SHORT_ROWS_PAD } sl_short_rows;

typedef struct {
    const char *name;
    const char *file; /* config/sources/NAME.ini, even if it does not exist; named in hints */
    sl_names patterns;
    bool is_external; /* stage reads it from the warehouse, and no export matches it */

    /* Parse options, applied by stage. NULL or 0 means detected per file. */
    const char *encoding, *sheet, *overflow;
    const char *convert; /* a shell command */
    sl_merged merged;
    char delimiter;
    sl_short_rows short_rows;
    int64_t header_line, header_last_line; /* the last line is 0 unless the header has several rows */
    const char *skip_rows;                 /* a pattern for row_pattern.h */
    sl_names header_names;
    sl_digest parse_options_digest; /* covers the parse options above */

    /* Rules, applied by transform so that they also affect files staged earlier. */
    sl_date_order dates;
    sl_decimal_separator decimal;
    sl_config_entry timezone; /* under [source] only; `text` is the zone's name */
    const sl_time_zone *zone; /* its own, else the project's, else NULL; equal names share one */
    sl_names nulls, fill_down, optional;
    const char *fill_within;
    uint32_t max_rejected, max_shrink; /* in hundredths of a percent */
    sl_mode mode;
    sl_overlap overlap;
    sl_parts parts;
    sl_alias *aliases;
    size_t alias_count;

    /* For alerts only, so not in `digest`. */
    int64_t expect_every_seconds; /* 0 if unset, or SL_EXPECT_NEVER */
    bool inherits_expect_every;   /* set under [pipeline], not for this source */

    sl_tables tables;          /* those that read it, in the order of ddl.sql */
    sl_names known_names;      /* aliases and its tables' column names, for header detection */
    sl_names expression_names; /* the words in its tables' expressions, which may name its columns */
    sl_digest digest;          /* covers every setting, but not comments or formatting */
} sl_source;

/* Joins the names of a two-row header. It is an en space, so it displays and folds like a space. */
#define SL_HEADER_SEPARATOR "\u2002"

/* Returns the name of the alias that lists `header`, else `header`. */
const char *sl_source_resolve_alias(const sl_source *source, const char *header);
/* Returns, as sl_name_find, the index of the header mapped to `column`: one that its alias lists, else a header of the
 * same name that no other alias lists. An alias selects among duplicate headers as in `Amount#2`. If none matches,
 * tries the lower names of a two-row header, then headers that PostgreSQL would truncate to `column`. */
int32_t sl_source_find_column(const sl_source *source, sl_names headers, const char *column);
/* Whether header `name` matches a pattern with * or ?, as written or after both are folded. */
bool sl_match_name_pattern(const char *pattern, const char *name, sl_arena *arena);
