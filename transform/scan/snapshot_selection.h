/* snapshot_selection.h: chooses the files to scan of a source with mode = snapshot. */
#pragma once
#include "transform/scan/scanner.h"

/* Holds back the snapshots that are empty, shrunk, incomplete or possibly in parts, and makes the newest of the others
 * pending. Call it again after each scan, until it leaves no input pending. */
void sl_select_snapshots(sl_scanner *scanner);
/* After that: sets each snapshot's age, clears the holds that a newer snapshot makes irrelevant, and makes the older
 * snapshots pending that are needed next. */
void sl_select_old_snapshots(sl_scanner *scanner);
