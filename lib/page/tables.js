// Row outcomes per table.

// Returns the last 7 batches of `table`.
// A batch is low if its row count is at most 60% of the median of the previous 7.
function getBatches(table) {
  const rowsByRun = new Map((table.batches ?? []).map(({run, read}) => [run, read]));
  const startIndex = runs.findIndex(({run}) => rowsByRun.has(run));
  const batches = startIndex < 0 ? [] : runs.slice(startIndex).map(({run}) => ({run, rows: rowsByRun.get(run) ?? 0}));
  batches.forEach((batch, index) => {
    const previous = batches.slice(Math.max(0, index - 7), index).map(({rows}) => rows).sort((a, b) => a - b);
    batch.medianRowCount = previous.length >= 3 ? previous[(previous.length - 1) >> 1] : 0;
    batch.isLow = batch.medianRowCount >= 10 && batch.rows <= 0.6 * batch.medianRowCount;
  });
  return batches.slice(-7);
}

const describeShortfall = batch =>
  `${formatCount(batch.rows, "row")} in the latest batch, where ${formatNumber(batch.medianRowCount)} are usual`;

function renderBatchChart(batches) {
  const maxRowCount = Math.max(1, ...batches.map(({rows}) => rows));
  return [
    createElement("p.soft", "Rows in the latest batches"),
    createElement("div.batches", batches.flatMap(({run, rows, isLow}) => [
      createElement("span.soft", formatRunDate(run)),
      createElement("div", createElement(isLow ? "i.low" : "i", {style: `width: ${100 * rows / maxRowCount}%`})),
      createElement("b", formatNumber(rows))])),
    batches.at(-1).isLow && createElement("p.alert", `Only ${describeShortfall(batches.at(-1))}.`),
  ];
}

// A table's total includes resolved rejections, unlike the verdict's.
function renderRejectionBreakdown(name, table) {
  const groups = selectGroups("rejected").filter(group => group.table === name);
  if (countStatuses(groups, UNRESOLVED) === table.rejected) return null;
  const parts = [[UNRESOLVED, "still waiting"], [[SUPERSEDED], "since corrected"], [[ACCEPTED], "accepted"]]
    .map(([statuses, label]) => [countStatuses(groups, statuses), label]).filter(([count]) => count);
  return createElement("p.soft.breakdown", `Of the ${formatNumber(table.rejected)} rejected: ` +
    `${parts.map(([count, label]) => `${formatNumber(count)} ${label}`).join(", ")}.`);
}

function renderTableCard([name, table]) {
  const outcomes = OUTCOMES.filter(outcome => table[outcome]), batches = getBatches(table);
  return createElement("div.card",
    createElement("div.spread", createElement("h3", name),
      createElement("span.soft", `${formatCount(table.read, "row")} read`)),
    table.read > 0 && createElement("div.bar", outcomes.map(outcome => createElement(`span.${outcome}`,
      {style: `flex-grow: ${table[outcome]}`, title: `${outcome}: ${formatPercent(table[outcome], table.read)}`}))),
    createElement("div.legend", outcomes.map(outcome =>
      createElement("span", createElement(`i.${outcome}`),
        createElement("b", formatNumber(table[outcome])), ` ${outcome}`))),
    renderRejectionBreakdown(name, table),
    table.rounded > 0 && createElement("p.soft", `${formatCount(table.rounded, "number")} rounded to fit`),
    batches.filter(({rows}) => rows).length > 1 && renderBatchChart(batches));
}
