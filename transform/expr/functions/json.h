/* json.h: helpers for the JSON functions. */
#pragma once
#include "json/scan.h"

sl_json sl_json_open(sl_text text); /* `text` is an already validated json or jsonb value */
/* Replaces *value with its member named `key`. Returns false if there is none. */
bool sl_json_select_member(sl_json *value, sl_text key, sl_arena *arena);
