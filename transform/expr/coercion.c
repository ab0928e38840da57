/* coercion.c: type conversion rules, and selection of the common type of several values. */
#include "transform/expr/compiler.h"
#include "transform/expr/text_array.h"

sl_type_category sl_get_category(sl_type_id id) {
    if (id >= SL_SMALLINT && id <= SL_DOUBLE) return SL_CATEGORY_NUMBER;
    if (id >= SL_STRING && id <= SL_CHAR) return SL_CATEGORY_STRING;
    return id >= SL_DATE && id <= SL_TIMESTAMPTZ ? SL_CATEGORY_DATETIME : SL_CATEGORY_OTHER;
}

bool sl_is_preferred_type(sl_type_id id) { return id == SL_DOUBLE || id == SL_STRING || id == SL_TIMESTAMPTZ; }

static const sl_function *find_cast(sl_type_id from, sl_type_id to, sl_coercion coercion) {
    SL_FOR_EACH_FUNCTION (entry) {
        if (entry->result == to && entry->parameters[0] == from && strcmp(entry->name, SL_CAST) == 0)
            return entry->coercion <= coercion ? entry : nullptr;
    }
    return nullptr;
}

bool sl_converts_implicitly(sl_type_id from, sl_type_id to) {
    return from == to || (sl_is_string(from) && sl_is_string(to)) || find_cast(from, to, SL_IMPLICIT);
}

static const char *get_type_name(sl_type type) {
    if (type.id == SL_OPAQUE && !type.enumeration) return "an array or other special type";
    return type.enumeration ? type.enumeration->sql_name : sl_types[type.id].name;
}

const char *sl_describe_type(const sl_expr_node *node) { return get_type_name(node->type); }

static sl_expr_node *relabel_type(sl_compiler *c, sl_expr_node *node, sl_type to) {
    if (sl_have_same_values(&node->type, &to) && node->type.variant == to.variant && node->typing == SL_TYPED)
        return node;
    sl_expr_node *copy = sl_node_copy(c, node);
    copy->type = to;
    copy->typing = SL_TYPED;
    return copy;
}

/* Converts each result branch of `node` separately, so that every column is parsed under its own name. */
static sl_expr_node *convert_branches(sl_compiler *c, const sl_expr_node *node, sl_type to, sl_coercion coercion) {
    const sl_expr_nodes args = sl_nodes_copy(c, node->args, node->arg_count);
    for (size_t i = args.count - node->branch_count; i < args.count; i++)
        args.items[i] = sl_coerce_node(c, args.items[i], to, coercion);
    sl_expr_node proto = *node;
    proto.type = to;
    proto.typing = SL_TYPED;
    return sl_node_new(c, proto, args);
}

static bool is_same_type(sl_type a, sl_type b) {
    if (b.element && sl_is_list(a)) return b.element->id == SL_STRING || b.element->id == SL_VARCHAR;
    if (b.element || a.id == SL_ENUM) return sl_have_same_values(&a, &b);
    return a.id == b.id;
}

static bool is_json(sl_type_id id) { return id == SL_JSON || id == SL_JSONB; }

static sl_expr_node *convert_typed(sl_compiler *c, sl_expr_node *node, sl_type to, sl_coercion coercion) {
    const sl_type_id from = node->type.id;
    const sl_function *cast = find_cast(from, to.id, coercion);
    if (cast) return sl_make_call(c, cast, SL_NODES(c, node));
    if (coercion != SL_IMPLICIT) {
        if (sl_is_string(to.id)) return sl_cast_to_text(c, node, to);
        if (sl_is_string(from)) return sl_cast_from_text(c, node, to);
        if (from == SL_OPAQUE && to.element) return sl_cast_array(c, node, to);
        if (to.id == SL_OPAQUE || (is_json(from) && is_json(to.id)) || (from == SL_JSONB && coercion == SL_EXPLICIT))
            return sl_cast_from_text(c, sl_cast_to_text(c, node, sl_make_type(SL_STRING)), to);
    }
    const bool castable = sl_is_string(from) || find_cast(from, to.id, SL_EXPLICIT);
    const char *hint = castable ? sl_arena_printf(c->arena, "Cast it: (...)::%s.", get_type_name(to)) : nullptr;
    if (to.id == SL_BOOLEAN && coercion != SL_EXPLICIT) hint = "Compare it with something, as in x <> 0 or x = 'yes'.";
    if (to.id == SL_BOOLEAN && coercion != SL_EXPLICIT && sl_is_basic_type(from)) sl_mark_type_error(c);
    return sl_compile_error(c, hint, "a value of type %s cannot be used as %s", sl_describe_type(node),
                            get_type_name(to));
}

sl_expr_node *sl_coerce_node(sl_compiler *c, sl_expr_node *node, sl_type to, sl_coercion coercion) {
    if (c->failed) return nullptr;
    to.size = SL_UNBOUNDED;
    to.scale = 0;
    if (to.variant == SL_MONEY) to.variant = SL_NO_VARIANT;
    const sl_type from = node->type;
    if (node->enum_type_name && to.id != SL_ENUM)
        return sl_compile_error(c, "Cast to a built-in type, such as integer, numeric, text, date or timestamp.",
                                "type \"%s\" is not known here", node->enum_type_name);
    if (is_same_type(from, to)) return relabel_type(c, node, to);
    if (sl_is_string(from.id) && sl_is_string(to.id))
        return to.id == SL_CHAR ? sl_cast_to_text(c, node, to) : relabel_type(c, node, to);
    if (node->evaluate == sl_eval_null_on_error) return convert_branches(c, node, to, coercion);
    if (node->typing == SL_UNTYPED || (node->typing == SL_WIDENED && sl_is_integer(to.id))) {
        if (node->branch_count) return convert_branches(c, node, to, SL_EXPLICIT);
        return sl_cast_from_text(c, node->typing == SL_WIDENED ? node->args[0] : node, to);
    }
    return node->typing == SL_LITERAL ? sl_cast_from_text(c, node, to) : convert_typed(c, node, to, coercion);
}

sl_expr_node *sl_resolve_default_type(sl_compiler *c, sl_expr_node *node) {
    return node ? sl_coerce_node(c, node, node->type, SL_IMPLICIT) : nullptr;
}

static bool have_common_type(sl_type a, sl_type b) {
    if (a.id == b.id) return is_same_type(a, b);
    return sl_get_category(a.id) != SL_CATEGORY_OTHER && sl_get_category(a.id) == sl_get_category(b.id);
}

/* As PostgreSQL's select_common_type, ignoring literals and untyped columns. */
static sl_type select_common_typed(sl_compiler *c, sl_expr_nodes nodes, const char *construct) {
    const sl_expr_node *best = nullptr;
    bool is_citext = true;
    for (size_t i = 0; i < nodes.count && !c->failed; i++) {
        const sl_expr_node *node = nodes.items[i];
        if (sl_is_unresolved(node)) continue;
        if (!best) best = node;
        const sl_type_id best_id = best->type.id;
        is_citext &= node->type.variant == SL_CITEXT;
        const bool is_mixed = !have_common_type(best->type, node->type);
        if (is_mixed && sl_is_basic_type(best_id) && sl_is_basic_type(node->type.id)) sl_mark_type_error(c);
        if (is_mixed)
            sl_compile_error(c, "Cast one of them, as in x::numeric or x::text.", "%s cannot mix %s and %s", construct,
                             sl_describe_type(best), sl_describe_type(node));
        else if (!sl_is_preferred_type(best_id) && sl_converts_implicitly(best_id, node->type.id) &&
                 !sl_converts_implicitly(node->type.id, best_id))
            best = node;
    }
    if (best && is_citext) return best->type;
    if (!best || sl_is_string(best->type.id)) return sl_make_type(SL_STRING);
    return (sl_type){.id = best->type.id,
                     .size = SL_UNBOUNDED,
                     .enumeration = best->type.enumeration,
                     .element = best->type.element};
}

static bool any_has_typing(sl_expr_nodes nodes, sl_typing_state typing) {
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->typing == typing) return true;
    return false;
}

sl_type sl_select_common_type(sl_compiler *c, sl_expr_nodes nodes, const char *construct) {
    const sl_type type = select_common_typed(c, nodes, construct);
    /* An untyped column may contain fractions even when it is combined with an integer. */
    return !c->failed && sl_is_integer(type.id) && any_has_typing(nodes, SL_UNTYPED) ? sl_make_type(SL_NUMERIC) : type;
}

/* A literal with a digit is assumed to be a number or a date, so a typo in it remains an error. */
static bool is_unambiguous_text(const sl_expr_node *node) {
    if (node->typing != SL_LITERAL) return node->typing == SL_TYPED && sl_is_string(node->type.id);
    return !node->is_null && !node->enum_type_name && !strpbrk(node->value.text.data, "0123456789") &&
           !strcasestr(node->value.text.data, "infinity") && strcasecmp(node->value.text.data, "nan") != 0;
}

void sl_substitute_cell_text(sl_compiler *c, sl_expr_nodes nodes) {
    bool has_text = false;
    for (size_t i = 0; i < nodes.count && !c->failed; i++) has_text |= is_unambiguous_text(nodes.items[i]);
    for (size_t i = 0; i < nodes.count && has_text && !c->failed; i++)
        if (sl_get_category(nodes.items[i]->type.id) != SL_CATEGORY_OTHER)
            nodes.items[i] = sl_get_cell_node(c, nodes.items[i]);
}

sl_expr_node *sl_make_conditional(sl_compiler *c, sl_expr_node proto, sl_expr_nodes args, const char *construct) {
    const sl_expr_nodes branches = {.items = args.items + args.count - proto.branch_count, .count = proto.branch_count};
    sl_substitute_cell_text(c, branches);
    proto.type = sl_select_common_type(c, branches, construct);
    if (c->failed) return nullptr;
    bool all_unresolved = true;
    for (size_t i = 0; i < branches.count; i++) all_unresolved &= sl_is_unresolved(branches.items[i]);
    if (any_has_typing(branches, SL_UNTYPED)) {
        if (all_unresolved) proto.typing = SL_UNTYPED;
        else if (sl_is_integer(select_common_typed(c, branches, construct).id)) proto.typing = SL_WIDENED;
    }
    for (size_t i = 0; i < branches.count && !c->failed; i++) {
        const bool widened = proto.typing == SL_WIDENED && branches.items[i]->typing == SL_UNTYPED;
        branches.items[i] = sl_coerce_node(c, branches.items[i], proto.type, SL_IMPLICIT);
        if (branches.items[i] && widened) branches.items[i]->typing = SL_WIDENED; /* a new node, safe to modify */
    }
    return sl_node_new_folded(c, proto, args);
}
