// Files and columns.

function describeFileFormat(file) {
  return [
    file.format?.toUpperCase(), file.sheet && `sheet “${file.sheet}”`, file.encoding,
    file.delimiter && (DELIMITERS[file.delimiter] ?? `split at “${file.delimiter}”`),
    file.decimal && `decimal ${file.decimal}`, file.dates && `dates ${DATE_ORDERS[file.dates] ?? file.dates}`,
    file.skipped && `${formatCount(file.skipped, "blank or heading row")} skipped`,
    file.vanished_keys && `came without ${formatCount(file.vanished_keys, "earlier record")}`,
    file.mended && `accents mended in ${formatCount(file.mended, "cell")}`,
  ].filter(Boolean).join(", ");
}

function renderFileState(file) {
  if (isHeld(file)) return [renderTag("act", "held back"), " ", file.reason];
  return file.replaced ? renderTag("quiet", "older version") : file.source ? renderTag("ok", "read") : renderTag("look", "not used");
}

function renderFiles() {
  const query = normalizeText(getElement("file-search").value.trim());
  const files = report.files.filter(file =>
    matchesQuery([file.file, file.source, file.reason, describeFileFormat(file)], query))
    .sort((a, b) => isHeld(b) - isHeld(a) || b.run - a.run || a.file.localeCompare(b.file));
  getElement("file-note").textContent = "How each file was read, newest first." + (report.fileCount > report.files.length ?
    ` These are ${formatNumber(report.files.length)} of ${formatNumber(report.fileCount)}; summary.json lists them all.` : "");
  getElement("file-filter-note").textContent = query && `Filtered by: search for “${getElement("file-search").value.trim()}”.`;
  getElement("file-list").replaceChildren(...!files.length ? ["No files."] : renderTable(files, {
    File: file => file.file,
    Source: file => file.source,
    Arrived: file => formatRunDate(file.run),
    Rows: file => formatNumber(file.rows ?? 0),
    "Read as": describeFileFormat,
    State: renderFileState,
  }, 15));
}

function renderColumnCard([name, {columns}]) {
  const renderMeter = ({empty, rows}) =>
    createElement("span.meter", createElement("span", {style: `width: ${100 * empty / rows}%`}));
  const summary = createElement("summary", `${name} (${formatCount(columns.length, "column")})`);
  return createElement("details.card", summary, renderTable(columns, {
    Column: column => column.name,
    Type: column => column.type,
    Empty: column => column.rows > 0 && [renderMeter(column), formatPercent(column.empty, column.rows)],
    Lowest: column => renderValue(column.min),
    Highest: column => renderValue(column.max),
  }, 200));
}
