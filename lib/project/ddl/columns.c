/* columns.c: resolves a column's declared type and default for transform. */
#include "base/memory.h"
#include "project/ddl/catalog.h"

enum { MAX_DOMAIN_DEPTH = 32, MAX_VARCHAR_LENGTH = 10485760, MAX_PRECISION = 1000, MAX_TIME_PRECISION = 6 };

/* Types of PostgreSQL and its common extensions that are passed through as text. */
static const char *const opaque_types[] = {"bit",
                                           "varbit",
                                           "box",
                                           "bytea",
                                           "cidr",
                                           "circle",
                                           "inet",
                                           "line",
                                           "lseg",
                                           "macaddr",
                                           "macaddr8",
                                           "name",
                                           "oid",
                                           "path",
                                           "point",
                                           "polygon",
                                           "tsquery",
                                           "tsvector",
                                           "xml",
                                           "jsonpath",
                                           "pg_lsn",
                                           "regclass",
                                           "daterange",
                                           "int4range",
                                           "int8range",
                                           "numrange",
                                           "tsrange",
                                           "tstzrange",
                                           "datemultirange",
                                           "int4multirange",
                                           "int8multirange",
                                           "nummultirange",
                                           "tsmultirange",
                                           "tstzmultirange",
                                           "hstore",
                                           "ltree",
                                           "geometry",
                                           "geography",
                                           "vector"};

static bool fail_unknown_type(const sl_catalog *c, const sl_ddl_type *type, const char *name) {
    static const char *const equivalents[][2] = {
        {"datetime", "timestamp"},      {"datetime2", "timestamp"}, {"tinyint", "smallint"}, {"number", "numeric"},
        {"double", "double precision"}, {"string", "text"},         {"nvarchar", "varchar"}, {"varchar2", "varchar"},
        {"longtext", "text"},           {"blob", "bytea"}};
    static const char *const aliases[] = {"varchar", "timestamp", "timestamptz", "serial"};
    sl_names names = {};
    for (size_t i = 0; i < SL_COUNT(aliases); i++) sl_names_add(&names, aliases[i], c->arena);
    for (size_t id = 0; id < SL_ENUM; id++) sl_names_add(&names, sl_types[id].name, c->arena);
    for (size_t i = 0; i < c->object_count; i++)
        if (c->objects[i]->object.kind == SL_OBJECT_TYPE) sl_names_add(&names, c->objects[i]->name.name, c->arena);
    const char *nearest = sl_name_find_nearest(names, name);
    for (size_t i = 0; i < SL_COUNT(equivalents); i++)
        if (strcmp(equivalents[i][0], name) == 0) nearest = equivalents[i][1];
    return sl_ddl_fail(c, type->line, "there is no type \"%s\"", name) ||
           sl_fail_hint(c->err,
                        "Did you mean \"%s\"? A type that only the warehouse defines is written with its schema.",
                        nearest);
}

static bool is_known_opaque(const sl_catalog *c, const sl_ddl_type *type, sl_ddl_name name) {
    for (size_t i = 0; i < c->object_count; i++) /* an extension may define any type, but a typo is likelier */
        if (c->objects[i]->object.kind == SL_OBJECT_EXTENSION && sl_name_equal(c->objects[i]->name.name, name.name))
            return true;
    return name.schema || sl_names_contain(SL_NAMES(opaque_types), name.name) || sl_ddl_find_table(c, type->path, name);
}

static bool read_modifiers(const sl_catalog *c, const sl_ddl_type *declared, sl_type *type) {
    const PgQuery__TypeName *tree = declared->tree;
    int32_t typmods[2] = {};
    if (tree->n_typmods == 0) return true;
    bool ok = tree->n_typmods <= (type->id == SL_NUMERIC || type->id == SL_INTERVAL ? 2U : 1U);
    for (size_t i = 0; ok && i < tree->n_typmods; i++) {
        const sl_node *node = tree->typmods[i];
        ok = node->node_case == PG_QUERY__NODE__NODE_A_CONST && node->a_const->val_case == PG_QUERY__A__CONST__VAL_IVAL;
        if (ok) typmods[i] = node->a_const->ival->ival;
    }
    switch (type->id) {
    case SL_VARCHAR:
    case SL_CHAR: ok &= typmods[0] >= 1 && typmods[0] <= MAX_VARCHAR_LENGTH; break;
    case SL_NUMERIC:
        ok &= typmods[0] >= 1 && typmods[0] <= MAX_PRECISION && typmods[1] >= -MAX_PRECISION &&
              typmods[1] <= MAX_PRECISION;
        break;
    case SL_INTERVAL: /* typmods[0] is the field mask (DAY TO SECOND); only the full mask never truncates */
        if (typmods[0] != INT16_MAX) type->id = SL_OPAQUE;
        typmods[0] = type->id == SL_OPAQUE ? SL_UNBOUNDED : SL_MIN(typmods[1], MAX_TIME_PRECISION);
        typmods[1] = 0;
        break;
    case SL_TIME:
    case SL_TIMETZ:
    case SL_TIMESTAMP:
    case SL_TIMESTAMPTZ:
        ok &= typmods[0] >= 0;
        typmods[0] = SL_MIN(typmods[0], MAX_TIME_PRECISION);
        break;
    default: ok = false;
    }
    type->size = typmods[0];
    type->scale = typmods[1];
    return ok || sl_ddl_fail(c, declared->line, "PostgreSQL allows no type %s", declared->sql) ||
           sl_fail_hint(c->err, "Correct or remove what is in the brackets.");
}

static sl_ddl_object *find_user_type(const sl_catalog *c, const sl_ddl_type *type) {
    return sl_ddl_find_object(c, type->path, SL_OBJECT_TYPE, sl_ddl_make_name(type->tree->names, type->tree->n_names));
}

/* `declared` must not be a domain, but may be an array of one. */
static bool resolve_type(const sl_catalog *c, const sl_ddl_type *declared, sl_type *out) {
    const bool is_array = declared->tree->n_array_bounds;
    sl_ddl_object *user_type = find_user_type(c, declared);
    for (size_t depth = 0; user_type && user_type->type_kind == SL_DDL_DOMAIN && depth < MAX_DOMAIN_DEPTH; depth++) {
        if (user_type->domain.type.tree->n_array_bounds) break;
        declared = &user_type->domain.type;
        user_type = find_user_type(c, declared);
    }
    const sl_ddl_name name = sl_ddl_make_name(declared->tree->names, declared->tree->n_names);
    *out = user_type ? sl_make_type(SL_OPAQUE) : sl_make_named_type(name.name);
    if (!user_type && out->id == SL_OPAQUE && !is_known_opaque(c, declared, name))
        return fail_unknown_type(c, declared, name.name);
    if (user_type && user_type->type_kind == SL_DDL_ENUM) {
        user_type->enumeration = (sl_enum){.sql_name = user_type->object.sql_name,
                                           .labels = user_type->labels.items,
                                           .label_count = user_type->labels.count};
        *out = (sl_type){.id = SL_ENUM, .size = SL_UNBOUNDED, .enumeration = &user_type->enumeration};
    } else if (out->id != SL_OPAQUE && !read_modifiers(c, declared, out)) {
        return false;
    }
    if (is_array) *out = sl_make_array_type(*out, c->arena);
    return true;
}

static int get_token_kind(sl_tokens tokens, size_t index) {
    return index < tokens.count ? (int)tokens.items[index]->token : 0;
}

/* Returns the token count of a cast at `index` to an enum or a domain of ddl.sql; 0 if there is none. */
static size_t get_user_cast_length(const sl_catalog *c, const char *sql, sl_tokens tokens, size_t index) {
    const size_t last = index + (get_token_kind(tokens, index + 2) == '.' ? 3 : 1);
    if (get_token_kind(tokens, index) != PG_QUERY__TOKEN__TYPECAST || last >= tokens.count ||
        get_token_kind(tokens, last + 1) == '[')
        return 0;
    const char *name = sl_sql_get_source_text(sql, tokens, last, last + 1, c->arena);
    for (size_t i = 0; sl_find_type(name) == SL_OPAQUE && i < c->object_count; i++)
        if (c->objects[i]->type_kind != SL_DDL_OTHER && sl_name_equal(c->objects[i]->name.name, name))
            return last + 1 - index;
    return 0;
}

sl_config_entry sl_ddl_rewrite_expression(const sl_catalog *c, const char *name, const char *sql, int64_t line,
                                          const char *value) {
    sl_config_entry setting = {.name = name, .text = sql, .file = SL_DDL_FILE, .line = line};
    sl_tokens tokens;
    sl_error unused; /* `sql` has already been tokenized once */
    if (c->object_count == 0 || !sl_sql_tokenize(&setting, c->arena, &tokens, &unused)) return setting;
    sl_buffer text = {};
    int32_t copied_length = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        const bool is_value = value && get_token_kind(tokens, i) == PG_QUERY__TOKEN__VALUE_P;
        const bool follows_literal = i && get_token_kind(tokens, i - 1) == PG_QUERY__TOKEN__SCONST;
        const size_t skip_count = is_value ? 1 : follows_literal ? get_user_cast_length(c, sql, tokens, i) : 0;
        if (skip_count == 0) continue;
        sl_buffer_add(&text, sql + copied_length, (size_t)(tokens.items[i]->start - copied_length));
        if (is_value) sl_buffer_add_string(&text, sl_sql_quote_identifier(value, c->arena));
        i += skip_count - 1;
        copied_length = tokens.items[i]->end;
    }
    sl_buffer_add_string(&text, sql + copied_length);
    setting.text = sl_arena_take_buffer(c->arena, &text);
    return setting;
}

static bool is_relative_date(const sl_node *node, void *) {
    static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
    return node->node_case == PG_QUERY__NODE__NODE_A_CONST && node->a_const->val_case == PG_QUERY__A__CONST__VAL_SVAL &&
           sl_name_find(SL_NAMES(words), node->a_const->sval->sval) >= 0;
}

static void resolve_default(const sl_catalog *c, const sl_ddl_default *spec, sl_column *out) {
    out->default_kind = spec->kind;
    if (spec->kind == SL_DEFAULT_NONE || !spec->tree) return;
    out->default_sql = sl_ddl_rewrite_expression(c, out->name, spec->sql, spec->line, nullptr);
    if (spec->kind != SL_DEFAULT_CONSTANT) return;
    const bool is_time = out->type.id >= SL_DATE && out->type.id <= SL_TIMESTAMPTZ;
    if (is_time && sl_sql_any_node(spec->tree, is_relative_date, nullptr)) out->default_kind = SL_DEFAULT_VOLATILE;
    if (out->type.id != SL_OPAQUE) return;
    /* For an opaque type, only a literal default can be evaluated. */
    const PgQuery__AConst *constant =
        spec->tree->node_case == PG_QUERY__NODE__NODE_A_CONST ? spec->tree->a_const : nullptr;
    if (constant && constant->val_case == PG_QUERY__A__CONST__VAL_SVAL)
        out->default_sql.text = sl_sql_quote_literal(constant->sval->sval, c->arena);
    else out->default_kind = SL_DEFAULT_VOLATILE;
}

bool sl_ddl_resolve_column(sl_catalog *c, const sl_ddl_column *definition, sl_table *table, sl_column *out) {
    *out = (sl_column){.name = definition->name,
                       .type_sql = definition->type.sql,
                       .not_null = definition->not_null,
                       .line = definition->line};
    const sl_ddl_type *type = &definition->type;
    const sl_ddl_default *spec = &definition->default_spec;
    const sl_ddl_object *user_type = find_user_type(c, type);
    if (user_type && type->path.count)
        out->type_sql =
            sl_arena_printf(c->arena, "%s%s", user_type->object.sql_name, type->tree->n_array_bounds ? "[]" : "");
    for (size_t depth = 0; user_type && user_type->type_kind == SL_DDL_DOMAIN && !type->tree->n_array_bounds; depth++) {
        if (depth == MAX_DOMAIN_DEPTH)
            return sl_ddl_fail(c, type->line, "domain \"%s\" is defined by itself", user_type->name.name);
        for (size_t i = 0; i < user_type->checks.count; i++) {
            const sl_ddl_constraint *check = &user_type->checks.items[i];
            *SL_ARENA_APPEND(c->arena, table->checks.items, table->checks.count) =
                sl_ddl_rewrite_expression(c, check->name, check->sql, check->line, definition->name);
        }
        out->not_null |= user_type->domain.not_null;
        if (spec->kind == SL_DEFAULT_NONE && !spec->tree) spec = &user_type->domain.default_spec;
        type = &user_type->domain.type;
        user_type = find_user_type(c, type);
    }
    if (!resolve_type(c, type, &out->type)) return false;
    if (spec->kind == SL_DEFAULT_SEQUENCE && !spec->tree && (out->type.id < SL_SMALLINT || out->type.id > SL_BIGINT))
        return sl_ddl_fail(c, definition->line, "column \"%s\" is serial or an identity, so it must be an integer",
                           definition->name);
    resolve_default(c, spec, out);
    return true;
}
