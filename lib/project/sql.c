#include "project/sql.h"

#include <pg_query.h>

#include "base/memory.h"
#include "base/utf8.h"

static void *arena_allocate(void *arena, size_t size) { return sl_arena_alloc_array(arena, size, 1); }

static void free_noop(void *, void *) {}

static ProtobufCMessage *unpack_message(const ProtobufCMessageDescriptor *descriptor, PgQueryProtobuf packed,
                                        sl_arena *arena) {
    ProtobufCAllocator allocator = {.alloc = arena_allocate, .free = free_noop, .allocator_data = arena};
    ProtobufCMessage *message =
        protobuf_c_message_unpack(descriptor, &allocator, packed.len, (const uint8_t *)packed.data);
    if (!message) sl_out_of_memory();
    return message;
}

int64_t sl_sql_get_line(const sl_config_entry *sql, size_t offset) {
    int64_t line = sql->line;
    for (size_t i = 0; line && i < offset && sql->text[i]; i++) line += sql->text[i] == '\n';
    return line;
}

static bool fail_at_offset(const sl_config_entry *sql, size_t offset, sl_error *err) {
    return sql->file && sl_fail_at(err, sql->file, sl_sql_get_line(sql, offset));
}

/* error->cursorpos counts characters from 1, including the `prefix_length` bytes before sql->text. */
static size_t get_error_offset(const sl_config_entry *sql, const PgQueryError *error, size_t prefix_length) {
    size_t offset = 0;
    for (size_t position = prefix_length + 1; (int64_t)position < error->cursorpos && sql->text[offset]; position++)
        for (offset++; sl_is_utf8_continuation(sql->text[offset]);) offset++;
    return offset;
}

static bool fail_with_parser_error(const sl_config_entry *sql, const PgQueryError *error, size_t offset,
                                   sl_error *err) {
    if (!sql->text[offset] && strstr(error->message, "syntax error")) {
        sl_error_set(err, SL_BAD_SETUP, "syntax error: unexpected end of input");
        sl_error_set_hint(err, "Look for a missing value, closing bracket or END.");
    } else {
        const sl_text first_line = sl_make_text(error->message, strcspn(error->message, "\n"));
        sl_error_set(err, SL_BAD_SETUP, "%.*s", SL_TEXT_ARGS(sl_text_truncate(first_line, 200)));
    }
    return fail_at_offset(sql, offset, err);
}

/* The scanner reports a wrong end offset for U&'...' and U&"...". */
static void repair_token_end(const char *text, const PgQuery__ScanResult *scan, size_t index) {
    int32_t end = index + 1 < scan->n_tokens ? scan->tokens[index + 1]->start : (int32_t)strlen(text);
    while (text[end - 1] != '\'' && text[end - 1] != '"') end--;
    scan->tokens[index]->end = end;
}

bool sl_sql_tokenize(const sl_config_entry *sql, sl_arena *arena, sl_tokens *out, sl_error *err) {
    if (strlen(sql->text) > SL_SQL_MAX_BYTES) {
        sl_error_set(err, SL_BAD_SETUP, "this SQL is longer than the limit of %d bytes", SL_SQL_MAX_BYTES);
        sl_error_set_hint(err, "Split it, or move a long list of values into a table.");
        return fail_at_offset(sql, 0, err);
    }
    const PgQueryScanResult result = pg_query_scan(sql->text);
    const bool ok =
        !result.error || fail_with_parser_error(sql, result.error, get_error_offset(sql, result.error, 0), err);
    *out = (sl_tokens){};
    if (ok) {
        const PgQuery__ScanResult *scan =
            (void *)unpack_message(&pg_query__scan_result__descriptor, result.pbuf, arena);
        out->items = scan->tokens;
        for (size_t i = 0; i < scan->n_tokens; i++) {
            const PgQuery__Token kind = scan->tokens[i]->token;
            if (kind == PG_QUERY__TOKEN__USCONST || kind == PG_QUERY__TOKEN__UIDENT)
                repair_token_end(sql->text, scan, i);
            if (kind != PG_QUERY__TOKEN__SQL_COMMENT && kind != PG_QUERY__TOKEN__C_COMMENT)
                out->items[out->count++] = scan->tokens[i];
        }
    }
    pg_query_free_scan_result(result);
    return ok;
}

const char *sl_sql_get_source_text(const char *text, sl_tokens tokens, size_t start, size_t end, sl_arena *arena) {
    if (start >= end) return "";
    char *result = sl_arena_alloc_bytes(arena, (size_t)(tokens.items[end - 1]->end - tokens.items[start]->start) + 1);
    char *out = result;
    for (size_t i = start; i < end; i++) {
        const PgQuery__ScanToken *token = tokens.items[i];
        if (i > start && token->start > tokens.items[i - 1]->end) *out++ = ' ';
        out = sl_put_bytes(out, text + token->start, (size_t)(token->end - token->start));
    }
    *out = '\0';
    return result;
}

/* Depth estimate for the tokens between one pair of brackets. */
typedef struct {
    size_t chain_length; /* tokens since the last separator */
    size_t inner_depth;  /* of the deepest bracket in the current chain */
    size_t base_depth;   /* tokens that deepen the tree across separators */
    size_t max_depth;    /* of the completed chains */
} nesting_level;

static size_t get_depth(const nesting_level *level) {
    return level->base_depth + SL_MAX(level->max_depth, level->chain_length + level->inner_depth);
}

bool sl_sql_check_depth(const sl_config_entry *sql, sl_tokens tokens, sl_error *err) {
    nesting_level stack[SL_SQL_MAX_DEPTH + 2] = {{}};
    size_t level = 0;
    size_t outer_depth = 0; /* chain_length + base_depth of the enclosing levels */
    for (size_t i = 0; i < tokens.count; i++) {
        nesting_level *top = &stack[level];
        switch ((int)tokens.items[i]->token) {
        case '(':
        case '[':
        case PG_QUERY__TOKEN__CASE:
            outer_depth += ++top->chain_length + top->base_depth;
            stack[++level] = (nesting_level){};
            break;
        case ')':
        case ']':
        case PG_QUERY__TOKEN__END_P:
            if (level == 0) break;
            level--;
            outer_depth -= stack[level].chain_length + stack[level].base_depth;
            stack[level].inner_depth = SL_MAX(stack[level].inner_depth, get_depth(top));
            break;
        case ',':
        case ';':
        case PG_QUERY__TOKEN__AND:
        case PG_QUERY__TOKEN__OR:
        case PG_QUERY__TOKEN__WHEN:
            *top = (nesting_level){.base_depth = top->base_depth, .max_depth = get_depth(top) - top->base_depth};
            break;
        case PG_QUERY__TOKEN__BETWEEN: /* its AND is not a separator */
            top->base_depth += top->chain_length + 1;
            top->chain_length = 0;
            break;
        case PG_QUERY__TOKEN__UNION:
        case PG_QUERY__TOKEN__INTERSECT:
        case PG_QUERY__TOKEN__EXCEPT:
        case PG_QUERY__TOKEN__JOIN: top->base_depth++; break;
        default: top->chain_length++;
        }
        if (outer_depth + get_depth(&stack[level]) <= SL_SQL_MAX_DEPTH) continue;
        sl_error_set(err, SL_BAD_SETUP,
                     "this SQL is nested too deeply: the limit is %d tokens in nested or chained expressions",
                     SL_SQL_MAX_DEPTH);
        sl_error_set_hint(err, "Split it into several steps.");
        return fail_at_offset(sql, (size_t)tokens.items[i]->start, err);
    }
    return true;
}

/* Parses `prefix` + sql->text + `suffix` as one statement. */
static sl_node *parse_wrapped(const sl_config_entry *sql, const char *prefix, const char *suffix, sl_arena *arena,
                              size_t *error_offset, sl_error *err) {
    const PgQueryProtobufParseResult result =
        pg_query_parse_protobuf(sl_arena_printf(arena, "%s%s%s", prefix, sql->text, suffix));
    sl_node *statement = nullptr;
    if (result.error) {
        *error_offset = get_error_offset(sql, result.error, strlen(prefix));
        fail_with_parser_error(sql, result.error, *error_offset, err);
    } else {
        const PgQuery__ParseResult *tree =
            (void *)unpack_message(&pg_query__parse_result__descriptor, result.parse_tree, arena);
        if (tree->n_stmts == 1) {
            statement = tree->stmts[0]->stmt;
        } else {
            sl_error_set(err, SL_BAD_SETUP, "one statement was expected here, and there are %zu", tree->n_stmts);
            fail_at_offset(sql, 0, err);
        }
    }
    pg_query_free_protobuf_parse_result(result);
    return statement;
}

sl_node *sl_sql_parse_statement(const sl_config_entry *sql, sl_arena *arena, sl_error *err) {
    sl_tokens tokens;
    if (!sl_sql_tokenize(sql, arena, &tokens, err) || !sl_sql_check_depth(sql, tokens, err)) return nullptr;
    return sl_sql_parse_checked_statement(sql, arena, &(size_t){}, err);
}

sl_node *sl_sql_parse_checked_statement(const sl_config_entry *sql, sl_arena *arena, size_t *error_offset,
                                        sl_error *err) {
    return parse_wrapped(sql, "", "", arena, error_offset, err);
}

static bool ends_order_by(int token) {
    return token == PG_QUERY__TOKEN__LIMIT || token == PG_QUERY__TOKEN__OFFSET || token == PG_QUERY__TOKEN__FETCH ||
           token == PG_QUERY__TOKEN__FOR;
}

/* Rejects tokens that would let a fragment escape the clause that parse_wrapped embeds it in. */
static bool check_fragment(const sl_config_entry *sql, bool is_order_by, sl_arena *arena, sl_error *err) {
    sl_tokens tokens;
    if (!sl_sql_tokenize(sql, arena, &tokens, err) || !sl_sql_check_depth(sql, tokens, err)) return false;
    if (tokens.count == 0) return sl_fail(err, SL_BAD_SETUP, "the expression is empty") || fail_at_offset(sql, 0, err);
    int64_t level = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        const int token = (int)tokens.items[i]->token;
        level += (token == '(' || token == '[') - (token == ')' || token == ']');
        if (level >= 0 && token != ';' && (level > 0 || (is_order_by ? !ends_order_by(token) : token != ','))) continue;
        sl_error_set(err, SL_BAD_SETUP, "syntax error at or near \"%s\"",
                     sl_sql_get_source_text(sql->text, tokens, i, i + 1, arena));
        if (token == ';') sl_error_set_hint(err, "Write one expression. A comment after it starts with --.");
        if (token == ',') sl_error_set_hint(err, "Write one expression. Numbers in it have a decimal point.");
        return fail_at_offset(sql, (size_t)tokens.items[i]->start, err);
    }
    return true;
}

sl_node *sl_sql_parse_expression(const sl_config_entry *sql, sl_arena *arena, sl_error *err) {
    if (!check_fragment(sql, false, arena, err)) return nullptr;
    const sl_node *statement = parse_wrapped(sql, "SELECT (", "\n)", arena, &(size_t){}, err);
    return statement ? statement->select_stmt->target_list[0]->res_target->val : nullptr;
}

bool sl_sql_parse_order_by(const sl_config_entry *sql, sl_arena *arena, sl_node ***terms, size_t *count,
                           sl_error *err) {
    if (!check_fragment(sql, true, arena, err)) return false;
    const sl_node *statement = parse_wrapped(sql, "SELECT ORDER BY ", "", arena, &(size_t){}, err);
    if (!statement) return false;
    *terms = statement->select_stmt->sort_clause;
    *count = statement->select_stmt->n_sort_clause;
    return true;
}

const char *sl_sql_deparse(const sl_node *expression, sl_arena *arena) {
    static const sl_config_entry wrapper = {.text = "SELECT 0"};
    sl_error unused;
    PgQuery__RawStmt raw = PG_QUERY__RAW_STMT__INIT;
    raw.stmt = parse_wrapped(&wrapper, "", "", arena, &(size_t){}, &unused);
    if (!raw.stmt) return "?";
    raw.stmt->select_stmt->target_list[0]->res_target->val = (sl_node *)expression;
    PgQuery__RawStmt *statements[] = {&raw};
    PgQuery__ParseResult tree = PG_QUERY__PARSE_RESULT__INIT;
    tree.version = PG_VERSION_NUM;
    tree.stmts = statements;
    tree.n_stmts = 1;
    PgQueryProtobuf packed = {.len = pg_query__parse_result__get_packed_size(&tree)};
    packed.data = sl_arena_alloc_bytes(arena, packed.len);
    pg_query__parse_result__pack(&tree, (uint8_t *)packed.data);
    const PgQueryDeparseResult result = pg_query_deparse_protobuf(packed);
    const char *text = result.error ? "?" : sl_arena_copy_string(arena, result.query + strlen("SELECT "));
    pg_query_free_deparse_result(result);
    return text;
}

const char *sl_sql_get_string(const sl_node *node) {
    return node && node->node_case == PG_QUERY__NODE__NODE_STRING ? node->string->sval : nullptr;
}

const char *sl_sql_get_last_name(sl_node *const *parts, size_t count) {
    return count ? sl_sql_get_string(parts[count - 1]) : nullptr;
}

/* Traverses by protobuf descriptor, so that every node type is covered. */
static bool any_descendant(const ProtobufCMessage *message, bool (*predicate)(const sl_node *, void *), void *context) {
    if (!message) return false;
    if (message->descriptor == &pg_query__node__descriptor) {
        const sl_node *node = (const sl_node *)message;
        if (node->node_case == PG_QUERY__NODE__NODE__NOT_SET) return false;
        return predicate(node, context) ||
               any_descendant(&node->list->base, predicate, context); /* any member of the union */
    }
    const char *base = (const char *)message;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) continue;
        const bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        const size_t count = repeated ? *(const size_t *)(base + field->quantifier_offset) : 1;
        const void *member = base + field->offset;
        ProtobufCMessage *const *children = repeated ? *(ProtobufCMessage * *const *)member : member;
        for (size_t j = 0; j < count; j++)
            if (any_descendant(children[j], predicate, context)) return true;
    }
    return false;
}

bool sl_sql_any_node(const sl_node *node, bool (*predicate)(const sl_node *node, void *context), void *context) {
    return node && any_descendant(&node->base, predicate, context);
}

static const char *quote_text(const char *text, char quote, sl_arena *arena) {
    char *start = sl_arena_alloc_bytes(arena, 2 * strlen(text) + 3);
    char *out = start;
    *out++ = quote;
    for (; *text; text++) {
        if (*text == quote) *out++ = quote;
        *out++ = *text;
    }
    *out++ = quote;
    *out++ = '\0';
    sl_arena_truncate(arena, out);
    return start;
}

const char *sl_sql_quote_identifier(const char *name, sl_arena *arena) { return quote_text(name, '"', arena); }

const char *sl_sql_quote_literal(const char *text, sl_arena *arena) { return quote_text(text, '\'', arena); }

const char *sl_sql_format_identifier(const char *name, sl_arena *arena) {
    sl_tokens tokens;
    const bool is_plain =
        !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")] && (*name < '0' || *name > '9') &&
        sl_sql_tokenize(&(sl_config_entry){.text = name}, arena, &tokens, &(sl_error){}) && tokens.count == 1 &&
        tokens.items[0]->keyword_kind <= PG_QUERY__KEYWORD_KIND__UNRESERVED_KEYWORD;
    return is_plain ? name : sl_sql_quote_identifier(name, arena);
}
