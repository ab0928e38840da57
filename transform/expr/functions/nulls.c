/* nulls.c: num_nulls and num_nonnulls, as used by a CHECK that requires exactly one of several columns. */
#include "transform/expr/function.h"

SL_KERNEL(eval_num_nulls) {
    out->integer = 0;
    for (size_t i = 0; i < call->arg_count; i++) out->integer += SL_ARG_IS_NULL(i);
    return nullptr;
}

SL_KERNEL(eval_num_nonnulls) {
    eval_num_nulls_row(call, row, out);
    out->integer = (int64_t)call->arg_count - out->integer;
    return nullptr;
}

const sl_function sl_null_functions[] = {
    {SL_SIGNATURE("num_nulls", eval_num_nulls, SL_INTEGER, SL_ANY), .variadic = true, .accepts_nulls = true},
    {SL_SIGNATURE("num_nonnulls", eval_num_nonnulls, SL_INTEGER, SL_ANY), .variadic = true, .accepts_nulls = true},
    {},
};
