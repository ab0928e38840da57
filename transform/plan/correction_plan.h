/* correction_plan.h: resolves the column names of a table's corrections to the slots of a plan. */
#pragma once
#include "project/project.h"
#include "transform/plan/plan.h"

/* One name that findings can show. Any member may be absent. */
typedef struct {
    const char *name;
    int32_t input_column; /* -1 if no input column has the name */
    const sl_rule *set;   /* its last [set] line */
    int32_t output_slot;  /* its final value; SL_NO_SLOT if only the input has it */
    sl_type output_type;
} sl_corrected_column;

/* The `column` cell of some replace lines: one column, or the columns of a composite constraint. */
typedef struct {
    const char *name;
    sl_corrected_column *columns;
    size_t column_count;
} sl_correction_site;

typedef struct {
    sl_correction_site *sites;
    size_t site_count;
} sl_correction_plan;

/* Has no sites unless a replace line names the plan's table. */
sl_correction_plan sl_plan_corrections(const sl_corrections *corrections, const sl_plan *plan, sl_arena *arena);
/* Fails at the first line whose column its table lacks. `plans` is by table. */
[[nodiscard]] bool sl_validate_corrections(const sl_corrections *corrections, sl_plan *const *plans, sl_arena *arena,
                                           sl_error *err);
/* Splits at each `|`. */
sl_names sl_split_tuple_text(const char *text, sl_arena *arena);
