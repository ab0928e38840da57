/* resume.h: decides, before the scan, whether a pass can resume from a checkpoint, and which of the inputs that it
 * covers must be read again. Reading one again replaces its versions. That is exact as long as no version that could
 * win changes, because the checkpoint lacks the versions that lost to it. Each failure abandons the checkpoint. */
#pragma once
#include "transform/checkpoint/checkpoint.h"

#define SL_CHANGED_PARENT_REASON "a row that its earlier rows refer to or look up has changed"

/* Requires the covered inputs to be the first of the scanner's, unchanged. Call it before any cause is added. */
[[nodiscard]] bool sl_resume_inputs(sl_scanner *scanner, sl_checkpoint *checkpoint, sl_error *err);
/* Call it whenever the indexes were built. Repeats the covered inputs' searches in them, and sets must_rescan. */
[[nodiscard]] bool sl_resume_searches(sl_scanner *scanner, sl_checkpoint *checkpoint, sl_error *err);
/* After that: whether the pass would repeat the result that the checkpoint was written with. */
bool sl_is_checkpoint_current(const sl_scanner *scanner);
