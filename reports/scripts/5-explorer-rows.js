// Filters and sorts the explorer's tables. A column is its distinct `values` and one code a row,
// so each test runs once for a value, however many rows share it.

const FAILURE_FILTERS = ["category", "blame", "cause", "signature", "basis", "fixed", "severity", "workaround"];
const TEXT_COLUMNS = [
  "id", "title", "problem", "path", "run", "model", "ending", "category", "cause", "signature",
  "evidence", "explanation", "verdict", "agreement", "kernel",
];

// Each table arrives as JSON text, and is parsed on first use.
function lazyTables(texts) {
  const tables = {};
  for (const [name, text] of Object.entries(texts)) {
    let parsed;
    Object.defineProperty(tables, name, { get: () => (parsed ??= JSON.parse(text)) });
  }
  return tables;
}

// A column of `table`, or of each row's transcript.
function columnOf(tables, table, name) {
  if (table.columns[name]) return table.columns[name];
  const inherited = tables.transcripts.columns[name];
  if (!inherited || !table.transcript) return null;
  const codes = table.transcript.map((row) => inherited.codes[row]);
  return (table.columns[name] = { values: inherited.values, codes });
}

function valueAt(tables, table, name, row) {
  const column = columnOf(tables, table, name);
  return column ? column.values[column.codes[row]] : null;
}

const everyRow = (table) => Array.from({ length: table.length }, (_, row) => row);

function keepMatching(rows, column, wanted) {
  const accepts = (value) => wanted.includes(String(value ?? NOT_LOGGED));
  const passes = column.values.map((value) =>
    Array.isArray(value) ? value.some(accepts) : accepts(value),
  );
  return rows.filter((row) => passes[column.codes[row]]);
}

// One flag a row: does any of its text match `pattern`?
function holdsWord(tables, table, pattern) {
  const found = new Uint8Array(table.length);
  for (const name of TEXT_COLUMNS) {
    const column = columnOf(tables, table, name);
    if (!column) continue;
    const passes = column.values.map((value) => pattern.test(value ?? ""));
    if (!passes.includes(true)) continue;
    for (let row = 0; row < table.length; row++) found[row] |= passes[column.codes[row]];
  }
  if (table === tables.transcripts) {
    holdsWord(tables, tables.failures, pattern).forEach((hit, row) => {
      found[tables.failures.transcript[row]] |= hit;
    });
  }
  return found;
}

function matchingRows(tables, table, filters, text) {
  let rows = everyRow(table);
  const ofFailures = new Map();
  for (const [name, wanted] of filters) {
    const column = columnOf(tables, table, name);
    if (column) rows = keepMatching(rows, column, wanted);
    else ofFailures.set(name, wanted);
  }
  if (ofFailures.size) {
    // A transcript matches when one and the same failure meets all of these.
    const failures = matchingRows(tables, tables.failures, ofFailures, "");
    const owners = new Set(failures.map((row) => tables.failures.transcript[row]));
    rows = rows.filter((row) => owners.has(row));
  }
  // "Problem 7" means that problem, and not every row with a 7 in it.
  const words = text.replace(/\b(problem|level|sample)\s+(\d+)\b/gi, (_, name, number) => {
    rows = keepMatching(rows, columnOf(tables, table, name.toLowerCase()), [number]);
    return "";
  });
  for (const word of words.split(/\s+/).filter(Boolean)) {
    // A whole word if any row has it, so that "correct" finds neither "incorrect" nor
    // "correctness". Else the start of one, which is what half a word or half an id is.
    const start = (/^[a-z\d]/i.test(word) ? "(?<![a-z\\d])" : "") + escapePattern(word);
    const whole = holdsWord(tables, table, new RegExp(`${start}(?![a-z\\d])`, "i"));
    const found = whole.includes(1) ? whole : holdsWord(tables, table, new RegExp(start, "i"));
    rows = rows.filter((row) => found[row]);
  }
  return rows;
}

function canFilter(tables, table, name) {
  if (table === tables.transcripts && FAILURE_FILTERS.includes(name)) return true;
  return Boolean(columnOf(tables, table, name));
}

const collator = new Intl.Collator("en", { numeric: true });
const compareValues = (a, b) =>
  typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);

// Unknown values come last in both directions.
function sortRows(rows, column, descending) {
  if (!column.ranks) {
    const order = column.values.map((_, code) => code).filter((code) => column.values[code] !== null);
    // Collating tens of thousands of texts would take a second.
    const compare = order.length > 25000 ? (a, b) => (a < b ? -1 : 1) : compareValues;
    order.sort((a, b) => compare(column.values[a], column.values[b]));
    column.ranks = new Int32Array(column.values.length);
    order.forEach((code, rank) => (column.ranks[code] = rank + 1));
  }
  const key = (row) => (descending ? -1 : 1) * column.ranks[column.codes[row]] || 2 ** 30;
  return rows.sort((a, b) => key(a) - key(b));
}
