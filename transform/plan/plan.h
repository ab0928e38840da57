/* plan.h: a table's config and DDL, compiled into rules over numbered slots. A slot is one column of a batch. A
 * compiled plan is read-only, so threads share it. */
#pragma once
#include "transform/expr/expr.h"
#include "transform/plan/output_schema.h"

typedef enum {
    SL_PLAN_TABLE,       /* from the table's input to its rows */
    SL_PLAN_SELF_LOOKUP, /* each key's newest row, unchecked and without lookups into the table itself */
    SL_PLAN_AGGREGATE,   /* from the rows of `from` to the results of [aggregate] */
    SL_PLAN_RESULTS,     /* from those results to the table's rows */
} sl_plan_kind;

/* A column of the input that some rule reads. A slot that no rule uses is SL_NO_SLOT. */
typedef struct {
    const char *name;
    int32_t raw;   /* as exported */
    int32_t cell;  /* trimmed and in NFC; a value of `type` if is_inherited */
    int32_t typed; /* the cell parsed as `type`, at `site_index` */
    sl_type type;
    uint32_t site_index;
    bool is_required;   /* a file that lacks it is held back */
    bool is_identifier; /* feeds a key or an integer, so a value that a spreadsheet rounded rejects the row */
    bool read_as_number;
    bool is_inherited; /* a column of a `from` or external table, whose cells are in canonical format */
} sl_input_column;

static inline bool sl_has_text_cells(const sl_input_column *column) {
    return !column->is_inherited || (column->type.id >= SL_STRING && column->type.id <= SL_CHAR);
}

/* A point in the plan where text is parsed as a number or a date. Its format is inferred for each file. */
typedef struct {
    const char *column; /* may be NULL */
    sl_type type;
    int32_t input_column; /* -1 if the text is computed */
} sl_parse_site;

typedef struct {
    sl_expr *expr;
    const sl_config_entry *entry;
    const char *column; /* for findings */
    int32_t slot;       /* of the result; for a condition, of the first column that it reads */
    sl_type type;       /* of that slot */
} sl_rule;

typedef struct {
    sl_rule *items;
    size_t count;
} sl_rule_list;

/* An output column, from the last rule that assigns it to the checks of the DDL. */
typedef struct {
    const sl_processed_column *column;
    int32_t source_slot, slot;
    int32_t input_column;  /* the index of the input column with its name, or -1 */
    sl_expr *default_expr; /* a constant DEFAULT */
    bool not_null;
    bool is_history_attribute;      /* with `history`: a change of its value starts a new row */
    sl_column_indexes dependencies; /* the input columns that its value is computed from */
} sl_target;

/* Slots that together form one key. */
typedef struct {
    int32_t *slots;
    sl_type *types;
    size_t count;
} sl_tuple;

/* An index over a table's kept rows. */
typedef struct {
    const sl_table *table;
    sl_column_indexes key_columns;
    int32_t value_column; /* the DDL column that is looked up, or -1 */
    bool returns_key;     /* the lookup of a generated id, which load resolves: no index is needed */
    bool is_as_of; /* the last key column is ordered. With no value_column, the value is the row's composite key */
} sl_probe;

typedef struct {
    const sl_table *parent;
    const char *column;               /* for findings: the names, joined */
    sl_column_indexes output_indexes; /* indexes into sl_plan.targets */
    sl_tuple values;                  /* in the parent's types */
    sl_tuple provided;                /* for a self-reference: the referenced columns */
    size_t probe_index;               /* for a reference to another table */
    uint32_t parent_key_id;           /* as in sl_cause */
    bool match_full;
    bool null_if_missing; /* the lookup of a generated id, into a column that may be NULL */
} sl_reference;

typedef struct {
    const char *column;
    sl_column_indexes output_indexes;
    sl_tuple values;
    bool nulls_not_distinct;
    uint32_t key_id; /* as sl_cause.parent_key_id */
} sl_secondary_unique;

/* With `unpivot`, the indexes of the input columns that `unpivot_into` names. */
enum { SL_UNPIVOT_VALUE_COLUMN, SL_UNPIVOT_HEADER_COLUMN, SL_UNPIVOT_COLUMN_COUNT };

typedef struct {
    bool is_value_text;      /* the cell goes to a text column, in which N/A is not NULL */
    sl_names native_headers; /* the columns of the `from` table that are not text */
} sl_unpivot_plan;

typedef struct sl_plan {
    sl_arena arena;
    sl_plan_kind kind;
    const sl_table *table;
    const sl_output_schema *schema;

    size_t slot_count;
    sl_input_column *input_columns;
    size_t input_column_count;
    int32_t unnest_column;    /* the index of the input column that holds the array, or -1 */
    sl_unpivot_plan *unpivot; /* NULL without `unpivot` */
    sl_parse_site *sites;
    size_t site_count;
    sl_probe *probes;
    size_t probe_count;
    bool has_self_lookup, uses_source_file, uses_source_title;

    sl_rule_list sets, where, checks, warnings;
    sl_target *targets; /* as in the processed file; only the key for SL_PLAN_AGGREGATE */
    size_t target_count;
    sl_rule_list derived; /* run on the output row: generated columns, and conversions for references */
    sl_rule_list constraints;
    sl_column_indexes unevaluated_checks; /* indexes into table->checks */
    sl_reference *references, *self_references;
    size_t reference_count, self_reference_count;
    sl_secondary_unique *uniques;
    size_t unique_count;

    sl_tuple row, key, latest;
    sl_column_indexes key_indexes, latest_indexes; /* indexes into `targets` */
    bool key_may_be_null;
    bool has_history;                        /* `key` then lacks valid_from, which ends schema->key */
    size_t valid_from_index, valid_to_index; /* indexes into `targets` */
    /* The columns of replace_by or, with `unnest`, the key's columns that the outer row may provide. */
    sl_column_indexes group_indexes;
    sl_sort_term *order;
    size_t order_count;
    sl_tuple latest_values;   /* the columns that `latest` names; sl_compute_latest derives `latest` from them */
    const sl_time_zone *zone; /* the one that its sources share, else the project's; may be NULL */

    /* For SL_PLAN_AGGREGATE. The results have their own slots: the key's columns, then the others. */
    sl_tuple pivot;
    sl_aggregate_call *aggregates;
    int32_t *aggregate_slots;
    size_t aggregate_count, result_slot_count;
    sl_rule_list results;
} sl_plan;

typedef struct {
    const sl_project *project;
    const sl_output_schema *schemas;
    const sl_table *table;
    sl_plan_kind kind;
    /* For SL_PLAN_RESULTS: the columns of the results, and the table's, with those that a pivot added. */
    const sl_processed_table *results, *output;
} sl_plan_request;

sl_plan *sl_plan_compile(const sl_plan_request *request, sl_error *err); /* NULL with *err set */
void sl_plan_free(sl_plan *plan);                                        /* accepts NULL */
