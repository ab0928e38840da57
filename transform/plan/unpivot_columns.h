/* unpivot_columns.h: the two input columns that `unpivot_into` names. */
#pragma once
#include "transform/plan/binder.h"

/* Sets plan->unpivot if the table has `unpivot`. Must precede the binding of any other column. */
void sl_add_unpivot_columns(sl_binder *binder);
