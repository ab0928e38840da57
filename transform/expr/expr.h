/* expr.h: PostgreSQL expressions, type-checked once and then evaluated over batches.
 * The caller stores its columns in numbered slots, and resolves names through an sl_scope. */
#pragma once
#include "project/source.h"
#include "project/sql.h"
#include "types/type.h"

/* The list of countries that the functions read. */
#ifndef SL_ISO_3166_PATH
#define SL_ISO_3166_PATH "/usr/share/iso-codes/json/iso_3166-1.json"
#endif

typedef struct sl_expr sl_expr;           /* immutable once compiled; shared by threads */
typedef struct sl_evaluator sl_evaluator; /* per-thread scratch state, such as regex match data */

enum { SL_NO_SLOT = -1 };

typedef struct {
    const char *name; /* for findings */
    int32_t slot;
    sl_type type;
    /* A source column with no type in the table: text, unless the context requires another type. */
    bool is_untyped;
} sl_binding;

typedef enum {
    SL_BIND_VALUE,
    SL_BIND_CELL, /* a source column's trimmed text, used if its type is unsuitable; else as SL_BIND_VALUE */
    SL_BIND_RAW,  /* raw(column): the cell as exported */
} sl_binding_mode;

typedef struct {
    const char *table, *column;
    sl_names key_names; /* the names in `unique_column => x`; empty for the table's key */
    size_t key_count;   /* arguments after the first */
    bool is_as_of;      /* the last argument is `column <= x` or `column < x`, and the last of key_names its column */
    /* Filled by the scope: */
    uint32_t id;
    const sl_type *key_types;
    sl_type type;
} sl_lookup_call;

/* Reads the names in a call of lookup. Returns NULL, or a message if the call is malformed. */
const char *sl_parse_lookup(const PgQuery__FuncCall *ast, sl_arena *arena, sl_lookup_call *out);

typedef enum { SL_AGG_SUM, SL_AGG_COUNT, SL_AGG_MIN, SL_AGG_MAX, SL_AGG_AVG, SL_AGG_STRING } sl_aggregate_kind;

typedef struct {
    sl_expr *expr;
    bool descending, nulls_first;
} sl_sort_term;

typedef struct {
    sl_aggregate_kind kind;
    sl_expr *argument;  /* NULL for count(*). Has the result type, except for count */
    sl_expr *filter;    /* may be NULL */
    sl_expr *separator; /* of string_agg */
    sl_sort_term *order;
    size_t order_count;
    bool distinct;
    sl_type type; /* of the result */
} sl_aggregate_call;

typedef struct sl_scope sl_scope;
struct sl_scope {
    void *context;
    sl_arena *arena;          /* owns the compiled expression; sl_expr_free releases other resources */
    const sl_time_zone *zone; /* NULL when the project has none */
    bool *uses_source_file;   /* set when an expression calls source_file(); may be NULL */
    bool *uses_source_title;  /* likewise for source_title(); NULL if that is not allowed */
    /* For an expression that PostgreSQL evaluates too: patterns are in its dialect, and a call whose result could
     * differ from PostgreSQL's does not compile. */
    bool is_constraint;
    bool *has_type_error; /* set when compilation fails for a reason that PostgreSQL shares; may be NULL */
    /* Both may return false with *err set; the compiler adds the location. */
    bool (*bind_column)(void *context, const char *name, sl_binding_mode mode, sl_binding *out, sl_error *err);
    bool (*bind_lookup)(void *context, sl_lookup_call *call, sl_error *err); /* NULL if not allowed */
    /* Registers a site that parses text as `type`; returns its index in sl_eval_context.parse_options.
     * `column` is the column that the text comes from, or NULL. */
    uint32_t (*add_parse_site)(void *context, const char *column, const sl_type *type);
    /* Set both to allow aggregates. Their subexpressions are compiled in `row_scope`; `add_aggregate` takes ownership
     * of them and returns the slot for the result. */
    const sl_scope *row_scope;
    int32_t (*add_aggregate)(void *context, const sl_aggregate_call *call);
};

/* If `target` is not NULL, applies an assignment cast to it, parsing text like source data; size and scale are not
 * applied. On failure returns NULL with *err set to the file and line of `setting`. */
sl_expr *sl_expr_compile(const sl_config_entry *setting, const sl_scope *scope, const sl_type *target, sl_error *err);
/* Compiles an ORDER BY list. *terms is allocated in scope->arena; the caller frees each term's expr. */
[[nodiscard]] bool sl_expr_compile_order(const sl_config_entry *setting, const sl_scope *scope, sl_sort_term **terms,
                                         size_t *count, sl_error *err);
/* Compiles a reference to column `name`, converted as by sl_expr_compile. `location` is only for messages. */
sl_expr *sl_expr_compile_column(const char *name, const sl_config_entry *location, const sl_scope *scope,
                                const sl_type *target, sl_error *err);
sl_type sl_expr_get_type(const sl_expr *expr);
void sl_expr_free(sl_expr *expr); /* accepts NULL */

/* An evaluation error in one row. */
typedef struct {
    sl_value_state state; /* the result of parsing text as `type`; SL_PRESENT for any other error */
    const sl_type *type;
    int32_t slot;       /* the slot that had `state`; or SL_NO_SLOT, and `value` has the text */
    const char *column; /* the column that the text came from, or NULL */
    sl_text value;
    const char *message;   /* for non-parse errors: a literal such as "division by zero" */
    bool replaced_by_null; /* the row is kept, by null_if_invalid or invalid_is_null */
} sl_row_error;

typedef struct {
    size_t row_count;
    /* A source column's slot may contain error states. Each is reported only if the row's value is needed. */
    const sl_vector *slots;
    const uint8_t *skip_mask; /* may be NULL. Nonzero rows report no errors and have undefined results */
    sl_parse_options *parse_options;
    sl_arena *arena; /* owns the results */
    sl_text source_file, source_name;
    sl_names source_titles;
    const uint32_t *source_lines; /* by row; may be NULL */
    const sl_time_zone *zone;     /* unless NULL, replaces the scope's zone outside of constraints */
    bool invalid_is_null;
    void *user_data;
    /* Called for each row error; the row's result is NULL. The callback may set skip_mask[row]. */
    void (*handle_error)(void *user_data, size_t row, const sl_row_error *error);
    /* Sets every row of `out`: SL_NULL if a key is not SL_PRESENT or matches no row. For an as-of lookup, `keys`
     * ends with the bound and a boolean: whether a row that equals the bound matches. */
    void (*lookup_rows)(void *user_data, uint32_t id, const sl_vector *keys, size_t row_count, sl_vector out);
} sl_eval_context;

sl_evaluator *sl_evaluator_new(void);
void sl_evaluator_free(sl_evaluator *evaluator); /* accepts NULL */
/* Result states are SL_PRESENT or SL_NULL. The result may alias a slot's arrays: do not modify it. */
sl_vector sl_expr_evaluate(const sl_expr *expr, sl_evaluator *evaluator, const sl_eval_context *ctx);
