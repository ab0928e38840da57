/* spreadsheetml.h: checks an Excel 2003 XML workbook before ssconvert reads it. */
#pragma once
#include "base/error.h"

/* Fails unless the file `fd` is well-formed and each sheet fits Gnumeric's default size, so that no cell is dropped. */
[[nodiscard]] bool sl_validate_spreadsheetml(int fd, sl_error *err);
