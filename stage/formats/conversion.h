/* conversion.h: converts an export that no reader handles: by the `convert` setting, or by Gnumeric's ssconvert. The
 * conversions return an unlinked temporary file with the result, or -1 with *err set. */
#pragma once
#include "stage/formats/format_detection.h"

/* Runs the shell command `command` with a path as $1: `name` if `unpacked` is NULL, else that of a temporary file with
 * the rest of `unpacked` and the base name of `name`. */
int sl_convert_with_command(const char *command, const char *name, sl_byte_stream *unpacked, sl_error *err);
/* Converts the file `fd` to xlsx. */
int sl_convert_spreadsheet(const sl_spreadsheet_type *type, int fd, sl_error *err);
