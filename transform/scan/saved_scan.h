/* saved_scan.h: the scans of a checkpoint. An input that it covers goes through the same states as any other, but is
 * restored where it would be read. */
#pragma once
#include "transform/io/serializer.h"
#include "transform/scan/scanner.h"

/* Call it once the files are grouped. */
sl_digest sl_digest_input(const sl_input *input);
/* Call it after the pass's last change to the input. The result borrows from the scanner. */
sl_saved_scan sl_save_scan(const sl_input *input);
void sl_serialize_scan(sl_serializer *s, const sl_plan *plan, sl_saved_scan *saved);
void sl_serialize_cause(sl_serializer *s, sl_cause *cause);
/* Ends the scan of a pending input with its saved result. Returns false if the input must be read. */
bool sl_restore_scan(sl_scanner *scanner, const sl_input *input);
