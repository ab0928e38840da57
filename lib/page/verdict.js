// The verdict: whether the data reached the warehouse, and what still needs a person.

const DAY_SECONDS = 86400;
const STALE_INTERVAL_FACTOR = 1.5; // allows for a run that starts late or takes longer than usual
const STEP_DESCRIPTIONS = new Map(Object.entries({
  fetch: "fetching the exports", stage: "reading the exports", transform: "checking the rows",
  load: "loading the warehouse", publish: "publishing the results",
}));
const hasRunFailed = Boolean(runStatus && !runStatus.loaded);
const isReportLoaded = Boolean(runStatus?.loaded && runStatus.report === report.digest);
const alerts = runStatus?.alerts ?? [];

function formatDuration(seconds) {
  const [unit, unitSeconds] = seconds >= 2 * DAY_SECONDS ? ["day", DAY_SECONDS] : seconds >= 3600 ? ["hour", 3600] : ["minute", 60];
  return formatCount(Math.max(1, Math.round(seconds / unitSeconds)), unit);
}

// Returns the age of the status in seconds if that is clearly over the usual interval, else 0.
function getStaleAge() {
  const age = runStatus ? (Date.now() - new Date(runStatus.time)) / 1000 : 0;
  return age > STALE_INTERVAL_FACTOR * (runStatus?.interval_seconds ?? DAY_SECONDS) ? age : 0;
}

const renderMessage = (subject, message, fix) =>
  createElement("div.message", subject && createElement("b", `${subject}: `), message, renderFix(fix));

// Renders a sample of the file-level messages, each with its fix. The terminal output and summary.json list all.
function renderFileMessages({shown, count}) {
  return [
    ...shown.map(({file, line, message, fix}) =>
      renderMessage(line ? `${file}, line ${line}` : file, ensurePeriod(message), fix)),
    count > shown.length && createElement("p", `And ${formatNumber(count - shown.length)} more, which summary.json lists.`),
  ];
}

// Returns the content of each list item on what is waiting or new.
function listVerdictItems() {
  const items = [];
  const addItem = (action, statuses, trailingText) => {
    const count = countStatuses(selectGroups(action), statuses), {noun, suffix} = ACTIONS[action];
    if (count) items.push([renderFilterLink(formatCount(count, noun) + suffix, {action, status: statuses.join()}), trailingText]);
  };
  const [newCount, openCount] = UNRESOLVED.map(status => countStatuses(selectGroups("rejected"), [status]));
  addItem("held", UNRESOLVED, ". Nothing in a held file is loaded until its cause is fixed.");
  addItem("rejected", UNRESOLVED, !openCount ? " in the latest batch." : !newCount ? " earlier, and still waiting." :
    ` and still waiting: ${formatNumber(newCount)} from the latest batch, ${formatNumber(openCount)} from earlier.`);
  addItem("nulled", [NEW], " in the latest batch.");
  addItem("warned", [NEW], " about the latest batch.");
  for (const [name, table] of tables) {
    const batch = getBatches(table).at(-1);
    if (batch?.isLow) items.push([createElement("a", {href: "#tables"}, name), ` has only ${describeShortfall(batch)}.`]);
  }
  return items;
}

// Returns the severity class and the headline.
function chooseHeadline(hasItems) {
  const rejectedCount = countStatuses(selectGroups("rejected"), UNRESOLVED), staleAge = getStaleAge();
  const needsAction = report.verdict === "act" || alerts.some(({verdict}) => verdict === "act") ||
    isReportLoaded && runStatus.verdict === "act";
  if (hasRunFailed) return ["act", "The data did not reach the warehouse"];
  if (staleAge) return ["act", `Nothing has been loaded for ${formatDuration(staleAge)}`];
  if (report.fileCount === 0) return [needsAction ? "act" : "look", "No exports yet"];
  if (!isReportLoaded) return [needsAction ? "act" : "look", "This data has not been loaded yet"];
  if (needsAction) return ["act", "The warehouse was loaded, but something needs you"];
  if (rejectedCount) return ["look", `The data reached the warehouse, except ${formatCount(rejectedCount, "row")}`];
  if (hasItems || alerts.length || report.notices.count)
    return ["look", "The data reached the warehouse, with a few things to look at"];
  return ["ok", "The data reached the warehouse. Nothing for you to do"];
}

function describeLastRun() {
  if (!runStatus) return "No load has been recorded.";
  const time = formatTime(new Date(runStatus.time)), staleAge = getStaleAge();
  const staleText = staleAge ? ` That was ${formatDuration(staleAge)} ago, and a run is expected every ` +
    `${formatDuration(runStatus.interval_seconds ?? DAY_SECONDS)}: check that the schedule still runs.` : "";
  const step = STEP_DESCRIPTIONS.get(runStatus.step);
  if (hasRunFailed) return `The run of ${time} ${runStatus.exit === null ? "was last seen" : "stopped"} ` +
    `${step ? `while ${step}` : "before the load"}.${staleText} Pass this message on to whoever looks after the system:`;
  const [inserted, updated, deleted] = ["inserted", "updated", "deleted"]
    .map(change => sumNumbers(Object.values(runStatus.tables ?? {}).map(counts => counts[change])));
  return `${isReportLoaded ? "Loaded" : "Other data was last loaded"} on ${time}: ${formatCount(inserted, "row")} added, ` +
    `${formatNumber(updated)} changed, ${formatNumber(deleted)} removed.${staleText}`;
}

function renderVerdict() {
  const items = listVerdictItems(), [severityClass, headline] = chooseHeadline(items.length > 0);
  const repeatsProblem = runStatus?.exit <= 1 && [null, "stage", "transform"].includes(runStatus.step) && report.problems.count > 0;
  const hasMessage = runStatus?.message && (hasRunFailed || isReportLoaded && !repeatsProblem);
  document.title = `${headline} · Data report`;
  getElement("verdict").className = severityClass;
  getElement("verdict").replaceChildren(createElement("h1", headline), createElement("div",
    createElement("p", describeLastRun()),
    hasMessage && renderMessage(runStatus.step, runStatus.message),
    report.fileCount === 0 && createElement("p", "Drop the exports into the folder data/import_manual."),
    hasRunFailed && report.digest && createElement("p", "The rest of this page is from the last time that the rows were checked."),
    items.length > 0 && createElement("ul", items.map(parts => createElement("li", parts))),
    alerts.map(({source, file, message}) => renderMessage(!message.includes(file ?? source) && (file ?? source), ensurePeriod(message))),
    renderFileMessages(report.problems), renderFileMessages(report.notices)));
  if (runs.length) getElement("when").textContent = `latest files arrived ${formatTime(runTimes.get(runs.at(-1).run))}`;
}
