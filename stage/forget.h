/* forget.h: stage --forget, which deletes a staged copy and records its content digest so that it is not staged
 * again. */
#pragma once
#include "cli/program.h"

/* `file` is a name as shown in the reports, an archive name (for all its members), or a path that contains
 * import_manual. Earlier versions of that name are kept unless `all_versions` is set. Returns the exit code. */
sl_status sl_forget_export(const sl_run_context *run, const char *file, bool all_versions, sl_error *err);
