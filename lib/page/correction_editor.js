// The controls with which a reviewer corrects or accepts a finding.

const getTarget = ({group: {table, column}, value}, key) => ({table, column, value, key});
const findPendingCorrection = example => [example.key, ""]
  .map(key => pendingCorrections.get(getTargetId(getTarget(example, key)))).find(Boolean);
const describeDecision = ({action, replacement}) =>
  action === "accept" ? ["Accept"] : replacement ? ["Change to ", renderValue(replacement)] : ["Leave empty"];

// These rules name a column, but are not about one cell of it.
const COLUMN_RULES = new Set(["currency", "merged", "partial_group"]);
const isReplaceable = ({column, rule}) => Boolean(column) && !COLUMN_RULES.has(rule);

function renderDecisionContent(example) {
  const correction = findPendingCorrection(example);
  return [correction && createElement("div.decision", describeDecision(correction)),
    renderButton(correction ? "Edit" : isReplaceable(example.group) ? "Correct" : "Accept", () => openEditor(example)),
  ].filter(Boolean);
}

function renderDecision(example) {
  const {group, status} = example;
  if (group.action === "held" || group.rule === "unused_correction" || !UNRESOLVED.includes(status) ||
      !Object.hasOwn(report.tables, group.table)) return null;
  return Object.assign(createElement("div.decision-cell", renderDecisionContent(example)), {example});
}

function openEditor(example) {
  const {group, value, key} = example, existing = findPendingCorrection(example), canReplace = isReplaceable(group);
  const similarCount = sumNumbers(report.groups
    .filter(({table, column}) => table === group.table && column === group.column)
    .map(({examples}) => examples.filter(other => other.value === value && UNRESOLVED.includes(other.status)).length));
  getElement("editor-title").textContent = [group.table, group.column].filter(Boolean).join(" › ");
  getElement("editor-value").replaceChildren(...value ? ["The value is ", renderValue(value)] : canReplace ? ["The value is empty."] : []);
  getElement("scope-row-label").hidden = !key;
  getElement("scope-row-label").lastChild.replaceChildren("Only the record ", renderValue(key) || "");
  getElement("scope-all-label").lastChild.textContent =
    `Every row like it (${formatNumber(similarCount)} on this page), also in future exports`;
  getElement((existing ?? example).key ? "scope-row" : "scope-all").checked = true;
  getElement("replacement-label").hidden = getElement("replace").hidden = getElement("replace").disabled = !canReplace;
  getElement("replacement-hint").textContent = group.column.includes("|") ?
    "One value for each column, with | between them." : "Write numbers and dates as the export does.";
  getElement("replacement").value = existing?.replacement ?? "";
  getElement("note").value = existing?.note ?? "";
  getElement("accept").textContent = group.action === "rejected" ? "Accept, and leave it out" : "Accept as it is";
  getElement("editor").firstElementChild.onsubmit = ({submitter: {id: action}}) => {
    if (action === "cancel") return;
    const correction = {action, ...getTarget(example, getElement("scope-row").checked ? key : ""),
      replacement: action === "replace" ? getElement("replacement").value.trim() : "", note: getElement("note").value.trim()};
    editCorrections(pending => {
      if (existing?.key) pending.delete(getTargetId(existing));
      pending.set(getTargetId(correction), correction);
    });
  };
  getElement("editor").showModal();
}

function editCorrections(mutate) {
  updatePendingCorrections(mutate);
  renderCorrections();
}

function renderCorrections() {
  const corrections = [...pendingCorrections.values()];
  getElement("corrections").hidden = getElement("download-bar").hidden = !corrections.length;
  getElement("storage-note").hidden = isStorageAvailable;
  getElement("pending-count").textContent = `${formatCount(corrections.length, "correction")} not in use yet.`;
  getElement("correction-list").replaceChildren(...renderTable(corrections, {
    Where: ({table, column}) => [table, column].filter(Boolean).join(" › "),
    Value: ({value}) => renderValue(value),
    Record: ({key}) => renderValue(key) || "every one",
    Decision: describeDecision,
    Note: ({note}) => note,
    "": correction => renderButton("Undo", () => editCorrections(pending => pending.delete(getTargetId(correction)))),
  }, PAGE_SIZE));
  for (const cell of document.querySelectorAll(".decision-cell")) cell.replaceChildren(...renderDecisionContent(cell.example));
}
