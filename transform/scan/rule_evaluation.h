/* rule_evaluation.h: runs a plan's rules over a batch whose cells are parsed, and sets each row's status. */
#pragma once
#include "transform/scan/batch.h"

/* Runs [set], `where`, [check] and [warn], then the DDL's constraints on a single row. */
void sl_apply_rules(sl_batch *batch);
/* Rejects the rows whose parents are missing. */
[[nodiscard]] bool sl_check_references(sl_batch *batch, sl_error *err);
/* Evaluates an additional expression, such as a term of `order`. Rejects the rows on which it fails. */
sl_vector sl_batch_evaluate(sl_batch *batch, const sl_expr *expr, const sl_config_entry *entry, const char *column);
