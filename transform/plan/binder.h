/* binder.h: resolves names while a plan is compiled. Private to this directory. */
#pragma once
#include "transform/plan/plan.h"

/* The dependencies of a slot's value. */
typedef struct {
    sl_column_indexes input_columns;
    bool uses_self_lookup; /* depends on a lookup into the table itself */
} sl_lineage;

typedef struct {
    sl_plan *plan;
    const sl_plan_request *request;
    const sl_processed_column *from; /* the input's columns, when the input is another table's file */
    sl_names from_names;
    const char **from_conflicts; /* as in sl_from_columns; may be NULL */
    sl_scope scope;

    sl_binding *assigned; /* a later assignment hides an earlier one */
    sl_names assigned_names;
    sl_lineage *lineages;     /* by slot */
    sl_names omitted_names;   /* in a self-lookup pass: scratch names whose rules were omitted */
    bool output_columns_only; /* names resolve only to the output row's columns, as in the DDL */
    bool generated_id_allowed;

    /* State of the expression that is being compiled. */
    sl_lineage lineage;
    sl_binding first_binding;
} sl_binder;

void sl_binder_init(sl_binder *binder, const sl_plan_request *request, sl_plan *plan);
/* Resets `lineage` and `first_binding`. */
void sl_binder_begin_expr(sl_binder *binder);
/* Returns a new slot with the current expression's lineage. */
int32_t sl_binder_add_slot(sl_binder *binder);
void sl_binder_assign(sl_binder *binder, const char *name, int32_t slot, sl_type type);
/* Returns the binding of a name that a [set] entry assigned, or NULL. */
const sl_binding *sl_binder_find_assigned(const sl_binder *binder, const char *name);
[[nodiscard]] bool sl_binder_bind(sl_binder *binder, const char *name, sl_binding_mode mode, sl_binding *out,
                                  sl_error *err);
/* Returns the index of an input column, or -1 if no rule reads it. */
int32_t sl_binder_find_input_column(const sl_binder *binder, const char *name);
size_t sl_binder_add_probe(sl_binder *binder, sl_probe probe);
/* Appends a rule that converts the column `name` to `type`. Returns its slot, or SL_NO_SLOT with *err set. */
int32_t sl_binder_add_conversion(sl_binder *binder, sl_rule_list *rules, const char *name, sl_type type, sl_error *err);
void sl_tuple_add(sl_binder *binder, sl_tuple *tuple, int32_t slot, sl_type type);

/* Implemented in constraints.c, aggregates.c and groups.c. */
[[nodiscard]] bool sl_compile_groups(sl_binder *binder, sl_error *err);
[[nodiscard]] bool sl_compile_constraints(sl_binder *binder, sl_error *err);
[[nodiscard]] bool sl_compile_aggregates(sl_binder *binder, sl_error *err);

/* Implemented in history.c. Without `history`, there are no sets, and both predicates are false. */
[[nodiscard]] bool sl_list_history_sets(sl_binder *binder, sl_config_entries *sets, sl_error *err);
[[nodiscard]] bool sl_compile_history(sl_binder *binder, sl_error *err);
bool sl_reads_valid_to(sl_plan *plan, const sl_config_entry *expression);
/* Whether `condition` holds for every row, because valid_to is NULL or greater than valid_from. */
bool sl_is_implied_by_history(const sl_plan *plan, const sl_node *condition);
