// The list of findings, one card for each cause.

const ALL_STATUSES = [...STATUS_LABELS.keys()];

function countByStatus(examples) {
  const counts = STATUS_LABELS.map(() => 0);
  for (const {status} of examples) counts[status]++;
  return counts;
}

// Returns, for each group, the examples that match `query` and the counts of matches by status.
function searchGroups(query) {
  const matchesExample = createExampleMatcher(query);
  const isExact = ({value, key}) => value.toLowerCase() === query || key.toLowerCase() === query;
  return report.groups.map(group => {
    if (matchesQuery([getGroupTitle(group), group.table, group.rule, group.column], query))
      return {group, examples: group.examples, counts: group.counts};
    const examples = group.examples.filter(matchesExample);
    // A number in a message must not hide the rows that have it as their value or key.
    if (!examples.length && matchesQuery([group.message, group.fix], query))
      return {group, examples: group.examples, counts: group.counts};
    return {group, examples: [...examples.filter(isExact), ...examples.filter(example => !isExact(example))],
            counts: countByStatus(examples)};
  });
}

// Applies the filters on status and row to a result of searchGroups().
function filterMatch({group, examples: allExamples, counts: allCounts}) {
  const statuses = filters.status.split(",").map(Number), {row} = filters;
  const examples = allExamples.filter(({status, file, line}) =>
    statuses.includes(status) && (!row || file === row.file && line === row.line));
  const counts = row ? countByStatus(examples) : allCounts.map((count, status) => statuses.includes(status) ? count : 0);
  return {group, examples, counts, total: sumNumbers(counts), newestStatus: counts.findIndex(Boolean)};
}

// `orphan` has the `detail`, `parentFile` and `parentLine` of a finding.
function renderOrphanNote(parentTable, {detail, parentFile, parentLine}) {
  if (!detail) return null;
  return [ensurePeriod(capitalize(detail.replace(/^[\s;:,]+/, ""))), parentFile && " ", parentFile &&
    renderFilterLink("Correct that row first", {table: parentTable, row: {file: parentFile, line: parentLine}})];
}

const quoteShellWord = word => /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

// A table that is made from another holds a processed file, which is not an export.
const renderForgetCommand = ({group, file}) => group.action === "held" && !file.startsWith("data/processed/") &&
  renderValue(`stage --forget ${quoteShellWord(file)}`);

function renderAdvice(group, examples) {
  if (group.action === "held") return [renderFix(group.fix), examples.some(renderForgetCommand) && createElement("p",
    "The next run reads the file once the cause is fixed, or a corrected export arrives under the same name. " +
    "If the file should not be loaded at all, run the command below in the project’s folder.")];
  const hasOnlyRejectedParents = examples.length > 0 && examples.every(({parentFile}) => parentFile);
  return renderFix(hasOnlyRejectedParents ?
    `Correct the rejected row of ${group.parent}; these rows then follow by themselves.` : group.fix);
}

function renderFindingCard({group, examples, counts, total, newestStatus}, open) {
  const {severityClass, noun, suffix} = ACTIONS[group.action], hasMixedStatuses = counts[newestStatus] < total;
  const details = createElement("details", open && {open: ""},
    createElement("summary", total > examples.length ? `Where (the first ${formatNumber(examples.length)})` : "Where"),
    renderTable(examples, {
      File: example => example.file,
      Line: example => example.line > 0 && String(example.line),
      Value: example => example.value && renderValue(example.value),
      Record: example => example.key && renderValue(example.key),
      Note: example => (example.message || example.detail) &&
        [example.message && `${ensurePeriod(capitalize(example.message))} `, ...renderOrphanNote(group.parent, example) ?? []],
      Fix: example => example.fix,
      "To drop it": renderForgetCommand,
      Age: example => hasMixedStatuses && STATUS_LABELS[example.status],
      Decision: renderDecision,
    }, 5));
  const location = [group.table, group.column].filter(Boolean).join(" › ");
  return createElement(`article.card.finding.${UNRESOLVED.includes(newestStatus) ? severityClass : "quiet"}`,
    createElement("div.spread",
      createElement("h3", getGroupTitle(group), location && createElement("span.soft", ` in ${location}`)),
      createElement("span", createElement("b", formatCount(total, noun) + suffix), " ",
        renderTag(newestStatus === NEW ? severityClass : "quiet",
          (hasMixedStatuses ? `${formatNumber(counts[newestStatus])} ` : "") + STATUS_LABELS[newestStatus]))),
    createElement("p", ensurePeriod(capitalize(group.message) || "More of this kind, each with its own note")),
    renderAdvice(group, examples),
    details);
}

function renderFilterNote(hiddenCount, query) {
  const phrases = describeFilters();
  const hiddenText = query ? `${formatNumber(hiddenCount)} more ${hiddenCount === 1 ? "match is" : "matches are"}` :
    `${formatCount(hiddenCount, "other finding")} ${hiddenCount === 1 ? "is" : "are"}`;
  getElement("filter-note").replaceChildren(...[
    phrases.length > 0 && `Filtered by: ${phrases.join(", ")}. `,
    hiddenCount > 0 && `${hiddenText} hidden by the filters${phrases.length ? "" : ", as corrected or accepted"}. `,
    hiddenCount > 0 && renderButton("Show all", () => replaceFilters({search: filters.search, status: ALL_STATUSES.join()})),
  ].filter(Boolean));
}

// Returns a sentence on the findings that the page counts but has no example of.
function describeOmissions() {
  const parts = [[UNRESOLVED, "open"], [[SUPERSEDED, ACCEPTED], "corrected or accepted"]].map(([statuses, label]) => {
    const total = countStatuses(report.groups, statuses);
    const stored = countStatuses(report.groups.map(({examples}) => ({counts: countByStatus(examples)})), statuses);
    return stored < total && `${formatNumber(total - stored)} of the ${formatNumber(total)} ${label} findings`;
  }).filter(Boolean);
  return parts.length ? `This page and its search leave out ${parts.join(" and ")}, the last ones of the larger causes. ` +
    "They are all in inconsistencies.csv." : "";
}

function renderFindings() {
  const query = normalizeText(filters.search.trim()), allMatches = searchGroups(query);
  const matches = allMatches
    .filter(({group}, index) => (filters.groupIndex ?? index) === index &&
      ["action", "table"].every(name => !filters[name] || filters[name] === group[name]))
    .map(filterMatch).filter(({total}) => total)
    .sort((a, b) => a.newestStatus - b.newestStatus ||
      ACTIONS[a.group.action].rank - ACTIONS[b.group.action].rank || b.total - a.total);
  const list = createElement("div");
  const emptyMessage = report.groups.length ? "No findings match." : "No findings.";
  const moreButton = paginateItems(list, matches,
    item => renderFindingCard(item, Boolean(query) || matches.indexOf(item) < 10), 40);
  getElement("finding-list").replaceChildren(matches.length ? list : createElement("p.card", emptyMessage), moreButton);
  renderFilterNote(countStatuses(allMatches, ALL_STATUSES) - countStatuses(matches, ALL_STATUSES), query);
}
