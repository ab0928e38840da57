/* function.h: the table of functions, operators and casts. To add one, write a kernel, an entry, and
 * an example in the docs, which is also its test:
 *
 *     SL_KERNEL(eval_halve) {
 *         if (SL_ARG(0).integer % 2) return "the number is odd";
 *         out->integer = SL_ARG(0).integer / 2;
 *         return NULL;
 *     }
 *     const sl_function sl_halving_functions[] = {{SL_SIGNATURE("halve", eval_halve, SL_BIGINT, SL_BIGINT)}, {}};
 *
 * The compiler resolves overloads as PostgreSQL does, converts the arguments, folds
 * calls on constants, and never passes NULL or skipped rows to the kernel. */
#pragma once
#include "base/memory.h"
#include "transform/expr/expr.h"

enum { SL_MAX_PARAMETERS = 8 };
/* Maximum size in bytes of a text result. */
enum { SL_MAX_RESULT_SIZE = 16 << 20 };

/* One function call over one batch. */
typedef struct {
    size_t row_count;
    const sl_vector *args; /* a constant is repeated in every row */
    const sl_type *arg_types;
    size_t arg_count;
    sl_vector out;             /* the kernel computes only the rows whose state is SL_PRESENT */
    const uint16_t *selection; /* indexes of those rows at call time; NULL for all rows */
    size_t selected_count;
    sl_arena *arena;
    const sl_time_zone *zone; /* NULL means UTC */
    const void *prepared;     /* set by sl_function.prepare */
    sl_evaluator *evaluator;
    const sl_eval_context *ctx;
    const struct sl_expr_node *node;
    const struct sl_eval_state *eval;
} sl_call;

typedef void sl_kernel(const sl_call *call);

/* Sets `row` to NULL and reports `message`, unless it is sl_null_result. `message` must live as long as call->arena; it
 * is usually a literal. */
[[gnu::cold]] void sl_call_fail(const sl_call *call, size_t row, const char *message);
extern const char sl_null_result[];
/* Reports `message` as a warning (the row is kept with NULL), and returns sl_null_result. */
[[gnu::cold]] const char *sl_call_warn(const sl_call *call, size_t row, const char *message);

/* Reports that `text` is not a valid value of `type`, and returns sl_null_result. */
[[gnu::cold]] const char *sl_call_report_parse_error(const sl_call *call, size_t row, const sl_type *type,
                                                     sl_value_state state, sl_text text);

const sl_type *sl_call_get_type(const sl_call *call); /* the result type */
/* Formats every argument, of any type, as PostgreSQL does in call->zone, for the rows to be computed. */
const sl_vector *sl_call_format_args(const sl_call *call);

/* Defines a kernel from a per-row body, which receives `call`, `row` and `out`. The body returns a kernel status: NULL
 * after setting *out, sl_null_result for SQL NULL, or an error message. */
#define SL_KERNEL(name)                                                                                     \
    static inline const char *name##_row(const sl_call *call, size_t row, sl_value *restrict out);          \
    static void name(const sl_call *call) {                                                                 \
        const sl_vector result = call->out;                                                                 \
        const uint16_t *selection = call->selection;                                                        \
        for (size_t i = 0, count = call->selected_count; i < count; i++) {                                  \
            const size_t row = selection ? selection[i] : i;                                                \
            if (result.states[row] != SL_PRESENT) continue;                                                 \
            const char *message = name##_row(call, row, &result.values[row]);                               \
            if (!message) continue;                                                                         \
            if (message == sl_null_result) result.states[row] = SL_NULL;                                    \
            else sl_call_fail(call, row, message);                                                          \
        }                                                                                                   \
    }                                                                                                       \
    static inline const char *name##_row(const sl_call *call [[maybe_unused]], size_t row [[maybe_unused]], \
                                         sl_value *restrict out)

/* Defines a kernel that cannot fail: it sets `member` of each row's result to `expression`. */
#define SL_VALUE_KERNEL(name, member, expression) \
    SL_KERNEL(name) {                             \
        out->member = (expression);               \
        return nullptr;                           \
    }

#define SL_ARG(index) (call->args[index].values[row])
#define SL_ARG_IS_NULL(index) (call->args[index].states[row] != SL_PRESENT) /* needs `accepts_nulls` */

/* A call site of a function, at compile time. */
typedef struct {
    const sl_value *const *constants; /* per argument: its value, or NULL if non-constant or SQL NULL */
    const sl_type *arg_types;
    size_t arg_count;
    sl_arena *arena; /* lives as long as the expression */
    const sl_time_zone *zone;
    int option;            /* from the entry */
    sl_type_id result;     /* from the entry */
    bool is_constraint;    /* as in sl_scope */
    bool has_unparsed_arg; /* the first argument is text about to be parsed as its type */
    /* `prepare` may set: */
    bool parses_arg;                 /* the kernel receives that text and parses it itself */
    void *prepared;                  /* shared by threads, so read-only afterwards */
    void (*release)(void *prepared); /* frees resources outside the arena */
    sl_kernel *kernel;               /* a specialization for these constants */
    bool assumes_zone;               /* converts a time without an offset to timestamptz */
} sl_call_site;

/* The context in which a cast applies automatically, as in PostgreSQL's pg_cast. */
typedef enum { SL_IMPLICIT, SL_ASSIGNMENT, SL_EXPLICIT } sl_coercion;

/* Parameter type that accepts any value unconverted; the actual type is in `arg_types`. */
#define SL_ANY SL_TYPE_COUNT
/* The name of every cast entry. Casts from and to text, and type modifiers, need no entry. */
#define SL_CAST "::"

typedef struct {
    /* Lowercase. For an operator, its symbol; a prefix operator has one parameter. Special SQL syntax has the name that
     * PostgreSQL's parser gives it: extract('year', x), timezone(zone, x). */
    const char *name;
    sl_kernel *kernel; /* NULL if the result is the first argument unchanged */
    sl_type_id result;
    sl_type_id parameters[SL_MAX_PARAMETERS]; /* SL_STRING includes varchar and char; SL_OPAQUE is a list */
    uint8_t parameter_count;
    uint8_t optional_count; /* trailing parameters that may be omitted; see `arg_count` */
    bool variadic;          /* the last parameter may repeat */
    bool accepts_nulls;     /* if false, a NULL argument makes the row NULL before the kernel runs */
    sl_coercion coercion;
    /* If set, a call may use named arguments (days => 3), and omitted arguments are zero. */
    const char *const *parameter_names;
    /* Optional. Returns false with *err set if a constant is invalid; the compiler adds the location. */
    bool (*prepare)(sl_call_site *site, sl_error *err);
    int option; /* passed to `prepare`, so that entries can share it */
    /* Optional. True if `pattern`, a constant last argument, selects this overload for an untyped column. */
    bool (*matches_pattern)(sl_text pattern);
} sl_function;

/* Initializes an sl_function with its result type and parameter types. Other fields may follow. */
#define SL_SIGNATURE(name_, kernel_, result_, ...)                                          \
    .name = (name_), .kernel = (kernel_), .result = (result_), .parameters = {__VA_ARGS__}, \
    .parameter_count = sizeof((sl_type_id[]){__VA_ARGS__}) / sizeof(sl_type_id)

/* NULL-terminated list, in functions/registry.c, of each file's table. A table ends with an empty entry. */
extern const sl_function *const sl_function_tables[];
#define SL_FOR_EACH_FUNCTION(entry)                                                \
    for (const sl_function *const *table_ = sl_function_tables; *table_; table_++) \
        for (const sl_function *(entry) = *table_; (entry)->name; (entry)++)
