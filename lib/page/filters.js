// The filters of the findings. They are kept in the history entry, so that Back and reload restore the list.

const FILTER_CONTROLS = ["search", "status", "action", "table"];
// `groupIndex` selects one card, and `row`, as {file, line}, the findings of one row. Only links set them.
const DEFAULT_FILTERS = {search: "", status: UNRESOLVED.join(), action: "", table: "", groupIndex: null, row: null};
let filters = DEFAULT_FILTERS;

function applyFilters(newFilters) {
  filters = newFilters;
  for (const id of FILTER_CONTROLS) if (getElement(id).value !== filters[id]) getElement(id).value = filters[id];
  renderFindings();
}

function replaceFilters(changes) {
  applyFilters({...DEFAULT_FILTERS, ...changes});
  history.replaceState(filters, "");
}

const readFilterControls = () => Object.fromEntries(FILTER_CONTROLS.map(id => [id, getElement(id).value]));

// An entry that a link to a section created has no state, and keeps the current filters.
const restoreFilters = () => replaceFilters(history.state ?? filters);

function renderFilterLink(text, changes) {
  const link = createElement("a", {href: "#findings"}, text);
  link.onclick = event => {
    event.preventDefault();
    history.pushState(null, "", "#findings");
    replaceFilters(changes);
    getElement("findings").scrollIntoView();
  };
  return link;
}

// Returns a phrase for each filter that differs from its default.
function describeFilters() {
  const getOptionText = id => filters[id] !== DEFAULT_FILTERS[id] && getElement(id).selectedOptions[0]?.text;
  return [
    filters.search.trim() && `search for “${filters.search.trim()}”`, ...["status", "action", "table"].map(getOptionText),
    filters.groupIndex !== null && "one cause", filters.row && `line ${filters.row.line} of ${filters.row.file}`,
  ].filter(Boolean);
}
