// The reviewer's pending corrections, and the config/corrections.csv that has them and the earlier lines.

const CORRECTION_COLUMNS = ["action", "table", "column", "value", "key", "replacement", "note"];
// All local files share one localStorage in Chromium, so the key names the project.
const STORAGE_KEY = `sluice-corrections:${location.pathname.replace(/index\.html$/, "")}`;
const savedCorrections = report.corrections.map(cells =>
  Object.fromEntries(CORRECTION_COLUMNS.map((name, index) => [name, cells[index]])));

const getTargetId = ({table, column, value, key}) => JSON.stringify([table, column, value, key]);
const indexByTarget = corrections => new Map(corrections.map(correction => [getTargetId(correction), correction]));
let pendingCorrections = new Map(), isStorageAvailable = true;

function loadPendingCorrections() {
  try {
    pendingCorrections = indexByTarget(JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? []);
  } catch {
    isStorageAvailable = false;
  }
}

// Calls `mutate` on the stored corrections, which another tab may have changed, and stores the result.
function updatePendingCorrections(mutate) {
  if (isStorageAvailable) loadPendingCorrections();
  mutate(pendingCorrections);
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...pendingCorrections.values()]));
  } catch {
    isStorageAvailable = false;
  }
}

function removeAppliedCorrections(pending) {
  for (const saved of savedCorrections) {
    const id = getTargetId(saved), correction = pending.get(id);
    if (correction?.action === saved.action && correction.replacement === saved.replacement) pending.delete(id);
  }
}

// Must agree with sl_needs_formula_escape(), by which the escape is removed. A signed number is no formula.
function needsFormulaEscape(text) {
  const cell = text.replace(/^'+/, "");
  const trimmed = cell.replace(/^[\s\u0085\u200B]+|[\s\u0085\u200B]+$/g, "");
  return /^[\t\r]/.test(cell) || /^[=@]/.test(trimmed) || /^[+-].*[^\d.,]/s.test(trimmed);
}

function formatCsvCell(cell) {
  const escaped = needsFormulaEscape(cell) ? `'${cell}` : cell;
  return /[",;\r\n\t|]|^\s|\s$/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

// A pending correction replaces the earlier lines for the same target.
function formatCorrectionsCsv() {
  const kept = savedCorrections.filter(saved => !pendingCorrections.has(getTargetId(saved)));
  const rows = [...kept, ...pendingCorrections.values()].map(line => CORRECTION_COLUMNS.map(name => line[name]));
  return `\uFEFF${[CORRECTION_COLUMNS, ...rows].map(cells => `${cells.map(formatCsvCell).join()}\n`).join("")}`;
}

function downloadCorrections() {
  const href = URL.createObjectURL(new Blob([formatCorrectionsCsv()], {type: "text/csv"}));
  createElement("a", {href, download: "corrections.csv"}).click();
}
