/* causes.h: the messages of one table's findings. Each cause is stored once, under an id. Thread-safe. The ids depend
 * on thread timing, so no report shows them. */
#pragma once
#include "project/table.h"
#include "transform/findings/finding.h"

typedef enum {
    SL_FINDING_MALFORMED,
    SL_FINDING_LONG_ROW,  /* malformed, with too many cells; `text` is the source's config file */
    SL_FINDING_SHORT_ROW, /* malformed, and padding is plausible; `text` likewise */
    SL_FINDING_BAD_ARRAY,
    SL_FINDING_INVALID_VALUE, /* uses `state`, `type` and `notation` */
    SL_FINDING_EVAL_ERROR,    /* `entry` failed with the message `text` */
    SL_FINDING_NOT_NULL,
    SL_FINDING_CONFIG_RULE, /* the condition `entry` of the config is false */
    SL_FINDING_CHECK,       /* the CHECK `entry` of the DDL is false */
    SL_FINDING_ORPHAN,      /* uses `parent` */
    SL_FINDING_UNIQUE,
    SL_FINDING_CONFLICT,
    SL_FINDING_TRUNCATED,
    SL_FINDING_BLANK_ROW,
} sl_finding_kind;

/* The pointers are used as cache keys, so their targets must outlive the sl_causes. */
typedef struct {
    sl_finding_kind kind;
    sl_action action;
    const char *column; /* may be NULL */
    sl_value_state state;
    sl_type type;
    uint8_t notation; /* from sl_find_notation */
    const sl_config_entry *entry;
    const char *text;
    const sl_table *parent;
    uint32_t parent_key_id;
} sl_finding_params;

typedef struct sl_causes sl_causes;

sl_causes *sl_causes_new(const sl_table *table, size_t thread_count);
/* Returns the id of the cause that `params` describes. Cached, so it may be called for every row. */
uint32_t sl_causes_intern(sl_causes *causes, size_t worker, const sl_finding_params *params);
/* Copies a cause whose message the caller formatted, sets its table, and returns its id. */
uint32_t sl_causes_add(sl_causes *causes, sl_cause cause);
sl_cause sl_causes_get(sl_causes *causes, uint32_t id);
size_t sl_causes_get_count(const sl_causes *causes);
void sl_causes_free(sl_causes *causes); /* accepts NULL */

/* Copies the strings of `cause` to `arena`. NULL becomes "". */
sl_cause sl_copy_cause(sl_cause cause, sl_arena *arena);
