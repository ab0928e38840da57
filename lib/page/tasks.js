// What to do first: the task that frees most rows.

const MAX_SHOWN_TASKS = 4;
const getRowId = (table, file, line) => `${table}\n${file}\n${line}`;
const listUnresolvedExamples = group => group.examples.filter(({status}) => UNRESOLVED.includes(status));

// Returns the number of orphans that wait for each rejected row, by its row id.
function countDependentRows() {
  const counts = new Map();
  for (const group of selectGroups("rejected").filter(({parent}) => parent)) {
    for (const {parentFile, parentLine} of listUnresolvedExamples(group).filter(example => example.parentFile)) {
      const id = getRowId(group.parent, parentFile, parentLine);
      counts.set(id, (counts.get(id) ?? 0) + 1);
    }
  }
  return counts;
}

function listRejectionTasks() {
  const dependentCounts = countDependentRows();
  return selectGroups("rejected").filter(group => !group.parent && countStatuses([group], UNRESOLVED)).map(group => {
    const ownCount = countStatuses([group], UNRESOLVED);
    const dependentCount = dependentCounts.size && sumNumbers(listUnresolvedExamples(group)
      .map(({file, line}) => dependentCounts.get(getRowId(group.table, file, line)) ?? 0));
    const subject = `Correct ${group.column ? `${group.column} in ` : ""}${formatCount(ownCount, "row")} of ${group.table}`;
    return {rowCount: ownCount + dependentCount, content: [
      renderFilterLink(subject, {groupIndex: report.groups.indexOf(group)}), ` (${getGroupTitle(group).toLowerCase()})`,
      dependentCount ? `: ${formatWaiting(dependentCount, "more row")} for ${ownCount === 1 ? "it" : "them"}.` : "."]};
  });
}

const listParentTasks = () => report.parents.filter(({absentCount}) => absentCount).map(({table, absentCount, absentRows}) => ({
  rowCount: absentRows,
  content: [createElement("a", {href: "#parents"}, `Add ${formatCount(absentCount, "missing record")} to ${table}`),
    `: ${formatWaiting(absentRows)}.`],
}));

const listHeldFileTasks = () => report.files.filter(isHeld).map(({file, rows}) => ({
  rowCount: rows,
  content: [renderFilterLink(`Clear the held file ${file}`, {action: "held", search: file}),
    rows ? `: ${formatWaiting(rows)}.` : "."],
}));

function renderTasks() {
  const [first, ...others] = [...listHeldFileTasks(), ...listParentTasks(), ...listRejectionTasks()]
    .sort((a, b) => b.rowCount - a.rowCount).slice(0, MAX_SHOWN_TASKS);
  getElement("tasks").hidden = !first;
  if (!first) return;
  getElement("tasks").append(createElement("h2", hasRunFailed ? "Once the run works again" : "Do this first"),
    createElement("p.first", first.content));
  if (others.length) getElement("tasks").append(createElement("h2", "Then"),
    createElement("ul", others.map(({content}) => createElement("li", content))));
}
