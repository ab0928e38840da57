/* finding_groups.h: findings counted by cause, with a bounded number of examples of each. */
#pragma once
#include <jansson.h>

#include "base/buffer.h"
#include "transform/findings/finding.h"

typedef struct sl_finding_groups sl_finding_groups;

sl_finding_groups *sl_finding_groups_new(void);
void sl_finding_groups_add(sl_finding_groups *groups, const sl_finding *finding);
/* Returns a new array of {action, table, rule, column, parent, message, fix, counts}, with `counts` by status. Where a
 * rule has too many different messages, the last group takes the rest, and has no message or fix. */
json_t *sl_finding_groups_to_json(const sl_finding_groups *groups);
/* Appends a JSON array of the examples, by group and status. An example is [file, line, value, key, detail, parent
 * file, parent line, message, fix], and may end after `key` or `parent line`. `file` is 0 if the previous example has
 * the same. Only a group without a message has the last two. */
void sl_finding_groups_format_examples(const sl_finding_groups *groups, sl_buffer *out);
void sl_finding_groups_free(sl_finding_groups *groups); /* accepts NULL */

/* A JSON string of at most `max_size` bytes of a text, with an ellipsis if it is cut, and U+FFFD for what is not UTF-8.
 */
json_t *sl_make_json_excerpt(sl_text text, size_t max_size);
