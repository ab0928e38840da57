#include "load/warehouse/natural_key.h"

static const sl_type *get_part_type(const sl_processed_column *column, size_t part_index) {
    const sl_table *parent = column->id_table;
    return &parent->columns[sl_table_find_column(parent, column->composite_key.items[part_index])].type;
}

/* Returns `sql`, a value of the parent's column `name`, in a form for which `=` ignores case if that is citext. */
static const char *build_comparable_sql(sl_warehouse *w, const sl_table *parent, const char *name, const char *sql) {
    const bool is_citext = parent->columns[sl_table_find_column(parent, name)].type.variant == SL_CITEXT;
    return is_citext && w->ops->citext_function ? sl_format(w, "%s(%s)", w->ops->citext_function, sql) : sql;
}

const char *sl_build_natural_key_source(sl_warehouse *w, const sl_processed_column *column, const char *relation_sql,
                                        bool with_id) {
    const char *natural_column = column->natural_column;
    const sl_names key = column->composite_key.count ? column->composite_key : (sl_names){&natural_column, 1};
    sl_names parts = {}, cells = {};
    bool has_converted_part = false;
    for (size_t i = 0; i < key.count; i++) {
        const char *name = sl_quote_name(w, key.items[i]);
        const char *part = build_comparable_sql(w, column->id_table, key.items[i], name);
        has_converted_part |= part != name;
        sl_names_add(&parts, part, &w->arena);
        sl_add_sql(w, &cells, "%s AS %s", part, name);
    }
    if (!has_converted_part) return relation_sql;
    /* A row with an earlier spelling may remain while others refer to it. */
    const char *id = sl_quote_name(w, column->id_column);
    if (with_id) sl_add_sql(w, &cells, "max(%s) AS %s", id, id);
    return sl_format(w, "(SELECT %s FROM %s GROUP BY %s)", sl_join_sql(w, cells, ", "), relation_sql,
                     sl_join_sql(w, parts, ", "));
}

const char *sl_build_natural_key_match(sl_warehouse *w, const sl_processed_column *column, const sl_load_target *parent,
                                       const char *alias, const char *cell_sql) {
    if (!column->composite_key.count)
        return sl_format(w, "%s.%s = %s", alias, sl_quote_name(w, column->natural_column),
                         build_comparable_sql(w, parent->table, column->natural_column, cell_sql));
    sl_names conditions = {};
    for (size_t i = 0; i < column->composite_key.count; i++) {
        const char *name = column->composite_key.items[i];
        const char *part = w->ops->build_element_sql(w, cell_sql, i, get_part_type(column, i),
                                                     sl_find_column_info(&parent->info, name));
        sl_add_sql(w, &conditions, "%s.%s = %s", alias, sl_quote_name(w, name),
                   build_comparable_sql(w, parent->table, name, part));
    }
    return sl_join_sql(w, conditions, " AND ");
}

const char *sl_build_natural_key_sql(sl_warehouse *w, const sl_processed_column *column, const char *alias) {
    if (!column->composite_key.count) return sl_format(w, "%s.%s", alias, sl_quote_name(w, column->natural_column));
    sl_names parts = {};
    for (size_t i = 0; i < column->composite_key.count; i++) {
        const char *part = sl_format(w, "%s.%s", alias, sl_quote_name(w, column->composite_key.items[i]));
        sl_names_add(&parts, w->ops->build_text_sql(w, part, get_part_type(column, i)), &w->arena);
    }
    return w->ops->build_json_array_sql(w, parts);
}
