/* overload_resolution.c: selects among the overloads of a name, by PostgreSQL's "Type Conversion" rules. */

#include "transform/expr/compiler.h"
#include "transform/expr/text_array.h"
#include "types/text_cursor.h"

typedef struct {
    sl_compiler *compiler;
    const char *name;
    sl_expr_nodes args;
    const char *const *names;
    const sl_function **entries; /* the remaining candidates */
    size_t count;
} overload_set;

/* Returned by find_parameter if no parameter matches the argument. */
constexpr size_t NO_PARAMETER = SIZE_MAX;

static bool is_operator(const char *name) { return !sl_is_letter(*name); }

static size_t find_parameter(const overload_set *set, const sl_function *entry, size_t arg) {
    if (set->names && set->names[arg]) {
        for (size_t i = 0; entry->parameter_names && i < entry->parameter_count; i++)
            if (strcmp(entry->parameter_names[i], set->names[arg]) == 0) return i;
        return NO_PARAMETER;
    }
    if (arg < entry->parameter_count) return arg;
    return entry->variadic ? entry->parameter_count - 1U : NO_PARAMETER;
}

static sl_type_id get_param_type(const overload_set *set, const sl_function *entry, size_t arg) {
    const size_t parameter = find_parameter(set, entry, arg);
    return parameter == NO_PARAMETER ? SL_ANY : entry->parameters[parameter];
}

static sl_type_id get_arg_type(const sl_expr_node *node) {
    return sl_is_string(node->type.id) ? SL_STRING : node->type.id;
}

/* In a signature, SL_OPAQUE means a list (text[]). */
static sl_type make_signature_type(sl_type_id id) {
    return (sl_type){.id = id, .size = SL_UNBOUNDED, .enumeration = id == SL_OPAQUE ? &sl_list_type_tag : nullptr};
}

static bool accepts_arg(sl_type_id parameter, const sl_expr_node *node) {
    if (parameter == SL_OPAQUE) return sl_is_list(node->type) || sl_is_unresolved(node);
    return parameter == SL_ANY || sl_is_unresolved(node) || sl_converts_implicitly(node->type.id, parameter);
}

/* Returns `node` if `parameter` accepts it, else NULL. If `lenient`, may return a column's cell text instead. */
static sl_expr_node *match_arg(const overload_set *set, sl_type_id parameter, sl_expr_node *node, bool lenient) {
    if (accepts_arg(parameter, node)) return node;
    if (!lenient) return nullptr;
    const bool expects_json = parameter == SL_JSON || parameter == SL_JSONB;
    if (expects_json && sl_is_string(node->type.id)) return node;
    if (sl_is_integer(parameter) && node->typing == SL_WIDENED) return node;
    if (parameter != SL_STRING) return nullptr;
    sl_expr_node *cell = sl_get_cell_node(set->compiler, node);
    return cell == node ? nullptr : cell;
}

static bool is_viable(const overload_set *set, const sl_function *entry, bool lenient) {
    if (!entry->parameter_names && set->args.count + entry->optional_count < entry->parameter_count) return false;
    for (size_t i = 0; i < set->args.count; i++)
        if (find_parameter(set, entry, i) == NO_PARAMETER) return false;
    for (size_t i = 0; i < set->args.count; i++)
        if (!match_arg(set, get_param_type(set, entry, i), set->args.items[i], lenient)) return false;
    return true;
}

static void collect_candidates(overload_set *set, bool lenient) {
    SL_FOR_EACH_FUNCTION (entry) {
        if (strcmp(entry->name, set->name) == 0 && is_viable(set, entry, lenient))
            *SL_ARENA_APPEND(set->compiler->arena, set->entries, set->count) = entry;
    }
}

typedef int score_fn(const overload_set *set, const sl_function *entry, size_t arg);

/* Keeps the candidates with the highest total score over the arguments in [first, end). */
static void keep_best_candidates(overload_set *set, score_fn *score, size_t first, size_t end) {
    int best = 0;
    size_t kept_count = 0;
    for (size_t i = 0; i < set->count; i++) {
        int total = 0;
        for (size_t arg = first; arg < end; arg++) total += score(set, set->entries[i], arg);
        if (total > best) best = total, kept_count = 0;
        if (total == best) set->entries[kept_count++] = set->entries[i];
    }
    set->count = kept_count;
}

static int is_exact(const overload_set *set, const sl_function *entry, size_t arg) {
    return !sl_is_unresolved(set->args.items[arg]) &&
           get_arg_type(set->args.items[arg]) == get_param_type(set, entry, arg);
}

static int is_exact_or_preferred(const overload_set *set, const sl_function *entry, size_t arg) {
    return !sl_is_unresolved(set->args.items[arg]) &&
           (is_exact(set, entry, arg) || sl_is_preferred_type(get_param_type(set, entry, arg)));
}

static int is_concrete_type(const overload_set *set, const sl_function *entry, size_t arg) {
    return get_param_type(set, entry, arg) != SL_ANY;
}

/* True if both parameters of a binary operator have the type of the operand opposite `arg`. */
static int matches_other_operand(const overload_set *set, const sl_function *entry, size_t arg) {
    if (!is_operator(set->name) || set->args.count != 2) return 0;
    return is_exact(set, entry, 1 - arg) && get_param_type(set, entry, 0) == get_param_type(set, entry, 1);
}

/* Scores highest the types that lose the least information from an untyped column. */
static int score_untyped(const overload_set *set, const sl_function *entry, size_t arg) {
    static const sl_type_id ranking[] = {SL_STRING,      SL_NUMERIC, SL_DOUBLE,   SL_BIGINT, SL_INTEGER, SL_TIMESTAMP,
                                         SL_TIMESTAMPTZ, SL_DATE,    SL_INTERVAL, SL_JSON,   SL_JSONB};
    enum { MAX_SCORE = SL_COUNT(ranking) + 1 };
    const sl_type_id type = get_param_type(set, entry, arg);
    if (sl_get_category(type) != SL_CATEGORY_NUMBER && matches_other_operand(set, entry, arg)) return MAX_SCORE;
    if (sl_is_integer(type) && arg > 0 && !is_operator(set->name) && get_arg_type(set->args.items[0]) == SL_STRING)
        return MAX_SCORE; /* a position, not a pattern */
    /* With a project time zone, timestamptz is correct for times both with and without an offset. */
    const bool has_zone = set->compiler->scope->zone && strcmp(set->name, "timezone") != 0;
    const sl_type_id swapped = type == SL_TIMESTAMP ? SL_TIMESTAMPTZ : type == SL_TIMESTAMPTZ ? SL_TIMESTAMP : type;
    for (int i = 0; i < (int)SL_COUNT(ranking); i++)
        if (ranking[i] == (has_zone ? swapped : type)) return MAX_SCORE - 1 - i;
    return 0;
}

static int matches_pattern(const overload_set *set, const sl_function *entry, size_t arg) {
    const sl_expr_node *last = set->args.items[arg];
    return entry->matches_pattern && sl_is_constant(last) && !last->is_null && entry->matches_pattern(last->value.text);
}

static int score_literal(const overload_set *set, const sl_function *entry, size_t arg) {
    return get_param_type(set, entry, arg) == SL_STRING ? 2 : sl_is_preferred_type(get_param_type(set, entry, arg));
}

/* Returns a bit mask of the candidates' parameter categories for argument `arg`. */
static unsigned get_param_categories(const overload_set *set, size_t arg) {
    unsigned bits = 0;
    for (size_t i = 0; i < set->count; i++) bits |= 1U << sl_get_category(get_param_type(set, set->entries[i], arg));
    return bits;
}

/* Returns false if the call is ambiguous. */
static bool select_overload(overload_set *set) {
    const size_t count = set->args.count;
    for (size_t i = 0; i < count; i++) {
        if (set->args.items[i]->typing == SL_LITERAL) keep_best_candidates(set, matches_other_operand, i, i + 1);
        if (set->args.items[i]->typing != SL_UNTYPED) continue;
        keep_best_candidates(set, matches_pattern, count - 1, count);
        const unsigned number_or_date = 1U << SL_CATEGORY_NUMBER | 1U << SL_CATEGORY_DATETIME;
        if (!is_operator(set->name) &&
            (get_param_categories(set, i) & (number_or_date | 1U << SL_CATEGORY_STRING)) == number_or_date)
            return false;
        keep_best_candidates(set, score_untyped, i, i + 1);
    }
    keep_best_candidates(set, is_exact, 0, count);
    keep_best_candidates(set, is_exact_or_preferred, 0, count);
    keep_best_candidates(set, is_concrete_type, 0, count);
    for (size_t i = 0; i < count; i++) {
        if (set->args.items[i]->typing != SL_LITERAL) continue;
        const unsigned bits = get_param_categories(set, i);
        if (bits & 1U << SL_CATEGORY_STRING || !(bits & (bits - 1))) keep_best_candidates(set, score_literal, i, i + 1);
    }
    return set->count == 1;
}

static const char *format_signature(const char *name, sl_names types, sl_arena *arena) {
    if (!is_operator(name)) return sl_arena_printf(arena, "%s(%s)", name, sl_names_join(types, ", ", arena));
    if (types.count == 1) return sl_arena_printf(arena, "%s %s", name, types.items[0]);
    return sl_names_join(types, sl_arena_printf(arena, " %s ", name), arena);
}

static const char *format_overload(const sl_function *entry, sl_arena *arena) {
    sl_names types = {};
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const sl_type_id id = entry->parameters[i];
        const char *type = id == SL_ANY ? "any" : id == SL_OPAQUE ? "list" : sl_types[id].name;
        if (entry->parameter_names) type = sl_arena_printf(arena, "%s => %s", entry->parameter_names[i], type);
        if (i + entry->optional_count >= entry->parameter_count) type = sl_arena_printf(arena, "[%s]", type);
        sl_names_add(&types, type, arena);
    }
    if (entry->variadic) sl_names_add(&types, "...", arena);
    return format_signature(entry->name, types, arena);
}

static sl_expr_node *report_unresolved_call(const overload_set *set, const char *error) {
    sl_arena *arena = set->compiler->arena;
    sl_names types = {};
    sl_names signatures = {};
    for (size_t i = 0; i < set->args.count; i++) sl_names_add(&types, sl_describe_type(set->args.items[i]), arena);
    SL_FOR_EACH_FUNCTION (entry)
        if (!is_operator(set->name) && strcmp(entry->name, set->name) == 0)
            sl_names_add(&signatures, format_overload(entry, arena), arena);
    const char *hint = "Cast a value to the type that is meant, as in x::numeric, x::date or x::text.";
    if (signatures.count)
        hint = sl_arena_printf(arena, "There is %s. %s", sl_names_join(signatures, "; ", arena), hint);
    return sl_compile_error(set->compiler, hint, "%s %s %s", is_operator(set->name) ? "operator" : "function",
                            format_signature(set->name, types, arena), error);
}

static sl_expr_node *make_selected_call(const overload_set *set, bool lenient) {
    sl_compiler *c = set->compiler;
    const sl_function *entry = set->entries[0];
    const sl_expr_nodes args = sl_nodes_new(c, entry->parameter_names ? entry->parameter_count : set->args.count);
    for (size_t i = 0; i < set->args.count && !c->failed; i++) {
        const sl_type_id type = get_param_type(set, entry, i);
        sl_expr_node **slot = &args.items[entry->parameter_names ? find_parameter(set, entry, i) : i];
        if (*slot) return sl_compile_error(c, nullptr, "function %s has a duplicate argument", set->name);
        sl_expr_node *arg = match_arg(set, type, set->args.items[i], lenient);
        *slot = type == SL_ANY ? sl_resolve_default_type(c, arg)
                               : sl_coerce_node(c, arg, make_signature_type(type), SL_ASSIGNMENT);
    }
    static const sl_value zero = {.uuid = {}};
    for (size_t i = 0; i < args.count && !c->failed; i++)
        if (!args.items[i]) args.items[i] = sl_make_constant(c, sl_make_type(entry->parameters[i]), &zero);
    return sl_make_call(c, entry, args);
}

/* For a call that has no overload here: whether PostgreSQL, which has many more, is certain to lack it too. */
static bool is_missing_in_postgres(const char *name, sl_expr_nodes args) {
    static const char string_functions[] =
        "~ ~* ~~ ~~* btrim char_length character_length initcap left length lower lpad ltrim octet_length regexp_like "
        "regexp_replace replace right rpad rtrim split_part starts_with strpos substr substring upper";
    size_t string_count = 0;
    for (size_t i = 0; i < args.count; i++) {
        if (!sl_is_basic_type(args.items[i]->type.id)) return false;
        string_count += sl_is_string(args.items[i]->type.id) && !sl_is_unresolved(args.items[i]);
    }
    if (sl_is_word_in_list(sl_text_from_cstr(name), "+ - * / abs ceil floor round")) return string_count > 0;
    return args.count && !sl_is_string(args.items[0]->type.id) &&
           sl_is_word_in_list(sl_text_from_cstr(name), string_functions);
}

/* The citext extension has overloads of these functions that ignore case. */
static bool has_citext_overload(const char *name, sl_expr_nodes args) {
    return args.count && args.items[0]->type.variant == SL_CITEXT &&
           sl_is_word_in_list(sl_text_from_cstr(name),
                              "regexp_match regexp_replace regexp_split_to_array replace split_part strpos translate");
}

sl_expr_node *sl_resolve_call(sl_compiler *c, const char *name, sl_expr_nodes args, const char *const *names) {
    if (c->failed) return nullptr;
    if (c->scope->is_constraint && has_citext_overload(name, args))
        return sl_compile_error(c, nullptr, "function %s is not supported for citext", name);
    overload_set set = {.compiler = c, .name = name, .args = args, .names = names};
    collect_candidates(&set, false);
    const bool lenient = set.count == 0;
    if (lenient) collect_candidates(&set, true);
    if (set.count == 0 && is_missing_in_postgres(name, args)) sl_mark_type_error(c);
    if (set.count == 0) return report_unresolved_call(&set, "does not exist");
    return select_overload(&set) ? make_selected_call(&set, lenient) : report_unresolved_call(&set, "is ambiguous");
}

static bool prepare_call(sl_compiler *c, const sl_function *entry, sl_expr_nodes args, sl_expr_node *proto) {
    const sl_value **constants = sl_arena_alloc(c->arena, args.count, sizeof(const sl_value *));
    sl_type *types = sl_arena_alloc_array(c->arena, args.count, sizeof *types);
    for (size_t i = 0; i < args.count; i++) {
        if (sl_is_constant(args.items[i]) && !args.items[i]->is_null) constants[i] = &args.items[i]->value;
        types[i] = args.items[i]->type;
    }
    sl_call_site site = {
        .constants = constants, .arg_types = types, .arg_count = args.count, .arena = c->arena, .zone = c->scope->zone};
    site.option = entry->option;
    site.is_constraint = c->scope->is_constraint;
    site.result = entry->result;
    site.has_unparsed_arg = args.count && sl_is_parse_node(args.items[0]);
    if (!entry->prepare(&site, c->err)) return false;
    assert(!site.parses_arg || site.has_unparsed_arg);
    if (site.parses_arg) args.items[0] = args.items[0]->args[0];
    if (site.release)
        *SL_ARENA_APPEND(c->arena, c->expr->resources, c->expr->resource_count) =
            (sl_resource){.release = site.release, .prepared = site.prepared};
    proto->prepared = site.prepared;
    proto->assumes_zone = site.assumes_zone;
    if (site.kernel) proto->kernel = site.kernel;
    return true;
}

sl_expr_node *sl_make_call(sl_compiler *c, const sl_function *entry, sl_expr_nodes args) {
    if (c->failed) return nullptr;
    sl_expr_node proto = sl_init_call(entry->kernel, make_signature_type(entry->result));
    proto.accepts_nulls = entry->accepts_nulls;
    if (entry->prepare && !prepare_call(c, entry, args, &proto)) return sl_compiler_abort(c);
    if (proto.kernel) return sl_node_new_folded(c, proto, args);
    sl_expr_node *relabeled = sl_node_copy(c, args.items[0]);
    relabeled->type = proto.type;
    relabeled->typing = SL_TYPED;
    return relabeled;
}
