// Missing parents, one card for each parent table.

function renderParentCard({table, count, rows, absentCount, lineCount, top}) {
  const rejectedCount = count - absentCount;
  return createElement("div.card",
    createElement("div.spread", createElement("h3", `${formatCount(count, "record")} missing from ${table}`),
      createElement("b", formatWaiting(rows))),
    rejectedCount > 0 && createElement("p.soft", `${formatNumber(rejectedCount)} of them arrived, but ` +
      `${rejectedCount === 1 ? "was" : "were"} rejected.`),
    top.length < lineCount && createElement("p.soft",
      `Here are the ${formatNumber(top.length)} that hold up most rows. The download has them all.`),
    renderTable(top, {
      Record: ([value]) => renderValue(value),
      "Needed by": ([, childTable]) => childTable,
      "Rows waiting": ([, , rowCount]) => formatNumber(rowCount),
      Note: ([, , , detail, parentFile, parentLine]) => renderOrphanNote(table, {detail, parentFile, parentLine}),
    }, 10));
}

function renderParents() {
  getElement("parents").hidden = getElement("parents-link").hidden = !report.parents.length;
  getElement("parents").append(...report.parents.toSorted((a, b) => b.rows - a.rows).map(renderParentCard));
}
