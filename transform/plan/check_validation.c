#include "transform/plan/check_validation.h"

#include "transform/plan/function_names.h"
#include "types/text_cursor.h"

typedef struct {
    const sl_project *project;
    const sl_config_entry *check;
    sl_arena *arena;
    sl_error *err;
} check_context;

/* An extension that is not listed may define any function. */
static bool may_define_function(const char *extension, const char *name) {
    bool is_listed = false;
    for (const sl_function_names *entry = sl_postgres_function_names; entry->extension; entry++) {
        if (strcmp(entry->extension, extension) != 0) continue;
        if (sl_is_word_in_list(sl_text_from_cstr(name), entry->names)) return true;
        is_listed = true;
    }
    return !is_listed;
}

/* The name of a type is also a cast function. */
static bool is_user_function(const sl_project *project, const char *name) {
    for (size_t i = 0; i < project->object_count; i++) {
        const sl_object *object = &project->objects[i];
        if ((object->kind == SL_OBJECT_FUNCTION || object->kind == SL_OBJECT_TYPE) && sl_name_equal(object->name, name))
            return true;
    }
    return false;
}

static bool validate_call(const check_context *context, const PgQuery__FuncCall *call) {
    const sl_project *project = context->project;
    const char *name = sl_sql_get_last_name(call->funcname, call->n_funcname);
    if (call->n_funcname > 1 || may_define_function("pg_catalog", name) || is_user_function(project, name)) return true;
    for (size_t i = 0; i < project->object_count; i++)
        if (project->objects[i].kind == SL_OBJECT_EXTENSION && may_define_function(project->objects[i].name, name))
            return true;
    return sl_fail(context->err, SL_BAD_SETUP, "CHECK \"%s\": function \"%s\" does not exist", context->check->name,
                   name) ||
           sl_fail_hint(context->err, "Correct its name, or create it or its extension in ddl.sql. A function that "
                                      "only the warehouse defines is written with its schema.");
}

static bool is_invalid_node(const sl_node *node, void *argument) {
    const check_context *context = argument;
    if (node->node_case == PG_QUERY__NODE__NODE_FUNC_CALL) return !validate_call(context, node->func_call);
    return node->node_case == PG_QUERY__NODE__NODE_SUB_LINK &&
           !sl_fail(context->err, SL_BAD_SETUP, "CHECK \"%s\": PostgreSQL allows no subquery here",
                    context->check->name);
}

static bool is_user_function_call(const sl_node *node, void *argument) {
    const check_context *context = argument;
    return node->node_case == PG_QUERY__NODE__NODE_FUNC_CALL &&
           is_user_function(context->project,
                            sl_sql_get_last_name(node->func_call->funcname, node->func_call->n_funcname));
}

/* A CHECK in syntax that is newer than the parser's grammar has no nodes. */
static bool has_node(check_context context, bool (*predicate)(const sl_node *, void *)) {
    sl_error unused = {};
    const sl_node *tree = sl_sql_parse_expression(context.check, context.arena, &unused);
    return tree && sl_sql_any_node(tree, predicate, &context);
}

bool sl_validate_check_names(const sl_project *project, const sl_config_entry *check, sl_arena *arena, sl_error *err) {
    return !has_node((check_context){project, check, arena, err}, is_invalid_node) ||
           sl_fail_at(err, check->file, check->line);
}

bool sl_calls_user_function(const sl_project *project, const sl_config_entry *check, sl_arena *arena) {
    return has_node((check_context){.project = project, .check = check, .arena = arena}, is_user_function_call);
}
