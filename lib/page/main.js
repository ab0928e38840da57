// Renders the page and connects its controls.

renderVerdict();
renderTasks();
for (const node of document.querySelectorAll("nav, #tables, #findings, #files, #columns")) node.hidden = !report.digest;
getElement("table-list").append(...tables.map(renderTableCard));
getElement("table").append(...tables.map(([name]) => new Option(name, name)));
getElement("filters").hidden = !report.groups.length;
getElement("search-note").textContent = describeOmissions();
editCorrections(removeAppliedCorrections);
restoreFilters();
renderParents();
renderFiles();
getElement("columns").append(...tables.filter(([, table]) => table.columns?.length).map(renderColumnCard));

getElement("filters").oninput = () => replaceFilters(readFilterControls());
getElement("file-search").oninput = renderFiles;
getElement("download").onclick = downloadCorrections;
onpopstate = restoreFilters;
onstorage = () => {
  loadPendingCorrections();
  renderCorrections();
};
// A tab that was left open overnight must not stay green.
document.onvisibilitychange = renderVerdict;
onbeforeprint = () => onafterprint = expandForPrint();
