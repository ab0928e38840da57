/* regex.h: PCRE2 with PostgreSQL's flags, and a limit on the cost of one match. */
#pragma once
#include "transform/expr/function.h"

typedef struct sl_regex sl_regex; /* may be shared by threads */

/* On failure returns NULL and sets *error to a message (a literal, or allocated in `arena`). */
sl_regex *sl_regex_new(sl_text pattern, sl_text flags, sl_arena *arena, const char **error);
void sl_regex_free(void *regex); /* accepts NULL */
uint32_t sl_regex_get_group_count(const sl_regex *regex);
bool sl_regex_is_global(const sl_regex *regex); /* has the flag g */

/* As sl_regex_new, for a pattern that varies by row. `evaluator` owns the result, valid until the next call. */
sl_regex *sl_regex_get_cached(sl_evaluator *evaluator, sl_text pattern, sl_text flags, sl_arena *arena,
                              const char **error);

/* Iterator over the matches in `subject`. The caller sets the first four fields. */
typedef struct {
    sl_regex *regex;
    sl_evaluator *evaluator;
    sl_text subject;
    size_t next_offset; /* where the next search starts */
    size_t start, end;  /* of the current match */
    uint32_t set_group_count;
    const char *error; /* set if iteration ends because the match limit was exceeded */
} sl_regex_search;

bool sl_search_next(sl_regex_search *search);
/* Returns `group` of the current match; group 0 is the whole match. `data` is NULL if the group is unset. */
sl_text sl_search_get_group(const sl_regex_search *search, int64_t group);
