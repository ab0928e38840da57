// The embedded data, and the names that the page gives to its parts.

const getElement = id => document.getElementById(id);
const parseEmbeddedJson = id => JSON.parse(getElement(id).textContent);
const runStatus = parseEmbeddedJson("run-status");
const report = parseEmbeddedJson("data") ??
  {groups: [], files: [], parents: [], corrections: [], problems: {shown: []}, notices: {shown: []}};
const tables = Object.entries(report.tables ?? {});
const runs = report.runs ?? [];

const NEW = 0, OPEN = 1, SUPERSEDED = 2, ACCEPTED = 3, UNRESOLVED = [NEW, OPEN];
const STATUS_LABELS = ["new", "open", "since corrected", "accepted"];

// The format is in transform/report/finding_groups.h.
parseEmbeddedJson("examples").forEach((listsByStatus, groupIndex) => {
  const group = report.groups[groupIndex];
  let file;
  group.examples = listsByStatus.flatMap((list, status) =>
    list.map(([newFile, line, value, key, detail, parentFile, parentLine, message, fix]) => {
      if (newFile !== 0) file = newFile;
      return {group, status, file, line, value, key, detail, parentFile, parentLine, message, fix, searchText: null};
    }));
});

const sumNumbers = numbers => numbers.reduce((a, b) => a + b, 0);
const countStatuses = (groups, statuses) => sumNumbers(groups.flatMap(({counts}) => statuses.map(status => counts[status])));
const selectGroups = action => report.groups.filter(group => group.action === action);
const isHeld = file => Boolean(file.held && !file.replaced);

const OUTCOMES = ["kept", "duplicate", "filtered", "rejected"];
const ACTIONS = {
  held: {rank: 0, severityClass: "act", noun: "file", suffix: " held back"},
  rejected: {rank: 1, severityClass: "act", noun: "row", suffix: " rejected"},
  nulled: {rank: 2, severityClass: "look", noun: "value", suffix: " emptied"},
  warned: {rank: 3, severityClass: "look", noun: "warning", suffix: ""},
};
const RULE_TITLES = new Map(Object.entries({
  malformed: "Broken rows", invalid_value: "Values that cannot be read", damaged: "Codes ruined by a spreadsheet",
  too_long: "Values that are too long", not_null: "Required values that are missing",
  check: "Values that are not allowed", unique: "Values that another row already has",
  foreign_key: "Rows that refer to a missing record", conflict: "Two different versions of one record",
  ambiguous: "Values that can be read in two ways", missing_column: "A column is missing",
  unknown_file: "Files that belong to no table", unreadable: "Files that cannot be read",
  encoding: "Accents to check", totals: "A totals row was skipped",
  truncated: "A last row that was cut off", shrunk: "A complete list that is much shorter than before",
  partial_group: "Rows that a later file no longer has",
  currency: "Amounts in several currencies", skipped: "Rows that are not data were skipped",
  merged: "Merged cells", empty: "Empty files", duplicate_file: "Files that repeat an earlier file",
  blank_row: "Rows with no values", unused_correction: "Corrections that match nothing",
}));
const getGroupTitle = ({rule}) => RULE_TITLES.get(rule) ?? capitalize(rule.replaceAll("_", " "));
const DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", tab: "tabs", "|": "bars"};
const DATE_ORDERS = {dmy: "day first", mdy: "month first", ymd: "year first"};
