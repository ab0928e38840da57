// Formatting and DOM helpers. Report data is always inserted as text nodes, never as markup.

const formatNumber = number => number.toLocaleString("en");
const formatCount = (number, noun) => `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;
const capitalize = text => text.charAt(0).toUpperCase() + text.slice(1);
const ensurePeriod = text => /[.!?]$/.test(text) ? text : `${text}.`;
const formatWaiting = (count, noun = "row") => `${formatCount(count, noun)} ${count === 1 ? "is" : "are"} waiting`;
const formatTime = date => date.toLocaleString("en-GB", {dateStyle: "long", timeStyle: "short"});
const runTimes = new Map(runs.map(({run, time}) => [run, new Date(time)]));
const formatRunDate = run => runTimes.get(run)?.toLocaleDateString("en-GB", {dateStyle: "medium"}) ?? "";

function formatPercent(part, total) {
  const percentage = 100 * part / total;
  if (!part) return "0%";
  return percentage < 1 ? "under 1%" : part < total && percentage > 99 ? "over 99%" : `${Math.round(percentage)}%`;
}

// createElement("p.soft", ...children); a child that is an object literal sets attributes.
function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const child of children.flat().filter(Boolean)) {
    if (child.constructor === Object) Object.entries(child).forEach(pair => node.setAttribute(...pair));
    else node.append(child);
  }
  return node;
}

const renderValue = text => (text ?? "") !== "" && createElement("span.value", String(text));
const renderTag = (severityClass, text) => createElement(`span.tag.${severityClass}`, text);
const renderFix = fix => fix && createElement("p", createElement("b", "What to do: "), fix);

function renderButton(text, onclick) {
  return Object.assign(createElement("button", {type: "button"}, text), {onclick});
}

const PAGE_SIZE = 100, MAX_PRINTED_ITEMS = 2000;

// Renders the first `initialCount` of `items` into `parent`, and returns a button that appends the next page.
function paginateItems(parent, items, render, initialCount) {
  const button = createElement("button.more", {type: "button"});
  const setShownCount = count => {
    while (parent.children.length > count) parent.lastChild.remove();
    parent.append(...items.slice(parent.children.length, count).map(render));
    const remaining = formatNumber(items.length - count);
    button.hidden = count >= items.length;
    button.replaceChildren(createElement("span.screen-only", `Show more (${remaining} left)`),
      createElement("span.print-only", `${remaining} more are not printed.`));
  };
  button.onclick = () => setShownCount(parent.children.length + PAGE_SIZE);
  // Returns the function that undoes it.
  button.expandForPrint = () => {
    const shownCount = parent.children.length;
    setShownCount(Math.max(shownCount, MAX_PRINTED_ITEMS));
    return () => setShownCount(shownCount);
  };
  setShownCount(initialCount);
  return button;
}

// Expands every list and <details> element, and returns the function that undoes it.
function expandForPrint() {
  const undoFunctions = [], expanded = new Set();
  // Expanding a list of cards adds lists of rows.
  for (let buttons; (buttons = [...document.querySelectorAll(".more")].filter(node => !expanded.has(node))).length;) {
    buttons.forEach(button => expanded.add(button));
    undoFunctions.push(...buttons.map(button => button.expandForPrint()));
  }
  for (const node of document.querySelectorAll("details:not([open])")) {
    node.open = true;
    undoFunctions.push(() => node.open = false);
  }
  return () => undoFunctions.forEach(undo => undo());
}

// `columns` maps each heading to the function that renders its cell. A column whose cells are all empty is omitted.
function renderTable(items, columns, initialCount) {
  const visibleColumns = Object.entries(columns).filter(([, render]) => items.some(render));
  const renderCell = (label, content) => {
    const node = createElement("td", {"data-label": label}, content && createElement("div", content));
    node.className = node.textContent.length <= 18 ? "short" : "long";
    return node;
  };
  const body = createElement("tbody");
  const renderRow = item => createElement("tr", visibleColumns.map(([label, render]) => renderCell(label, render(item))));
  const moreButton = paginateItems(body, items, renderRow, initialCount);
  const headerRow = createElement("tr", visibleColumns.map(([label]) => createElement("th", {"data-label": label}, label)));
  return [createElement("table", createElement("thead", headerRow), body), moreButton];
}
