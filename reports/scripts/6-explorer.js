// The explorer's page. Its whole state is in the address, so that a view can be shared.

const NOT_LOGGED = "(not logged)";
const PAGE_ROWS = 100;
const FILTERS = [
  "run", "model", "level", "problem", "problem_key", "outcome", "passed", "reached", "furthest",
  "confirmed", "not_agents_fault", "contradicted", "rerun_cause", "flag", "ending", "audited", "built",
  "sample", "doubted", "examined", "overturned", "settled", "final",
  "claim", "logged", "verdict", "agreement", "suspect", ...FAILURE_FILTERS,
];

const formatCount = (value) => Math.round(value).toLocaleString("en-US");
const spaced = (name) => String(name).replaceAll("_", " ");
const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

function formatSeconds(seconds) {
  if (seconds < 600) return `${seconds.toFixed(1)} s`;
  return seconds < 36000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function explorerColumns(tones) {
  const detail = (text) => (text === null ? null : element("small", {}, ...breakable(text)));
  const badge = (value) => element("span", { class: `badge ${tones[value] || ""}` }, spaced(value));
  const link = (get, text) => {
    const anchor = get("anchor") === null ? "" : `#${get("anchor")}`;
    return element("a", { href: `transcripts/${get("page")}.html${anchor}` }, ...text);
  };
  const column = (name, label, draw = (value) => [String(value)], style = "") => ({ name, label, draw, style });
  const number = (name, label, format = formatCount) => column(name, label, (value) => [format(value)], "figure");
  const status = (name, label) => column(name, label, (value) => [badge(value)]);
  const place = (get) =>
    [get("level") !== null && `level ${get("level")}`, get("turn") !== null && `turn ${get("turn")}`]
      .filter(Boolean)
      .join(" · ") || null;

  const transcript = column("title", "Transcript", (value, get) => [link(get, breakable(value)), detail(place(get))], "name");
  const origin = (get) => [get("model"), get("run"), get("sample") !== null && `sample ${get("sample")}`].filter(Boolean);
  const model = {
    ...column("model", "Model", (_, get) => [origin(get)[0], detail(origin(get).slice(1).join(" · "))], "name"),
    orElse: ["run", "sample"],
  };
  const category = column("category", "Category", (value, get) => [link(get, breakable(value)), detail(get("cause"))]);
  const reason = column("explanation", "Reason", undefined, "reason");
  const evidence = column("evidence", "Evidence", (value, get) => [get("explanation") ?? element("span", { title: value }, value)], "evidence");
  const severity = column("severity", "Severity");
  const doubt = column("severity", "Doubt", (value, get) => {
    const proved = get("basis") === "rerun" && value !== "note";
    const label = value === "note" ? "doubted" : proved ? value : `suspected ${value}`;
    return [element("span", { class: `badge ${proved ? "bad" : "warn"}` }, label), detail(get("category"))];
  });
  const ending = column("ending", "Outcome", (value, get) => [
    badge(value), detail(value !== "correct" && get("passed") === "yes" ? "logged correct" : null),
  ]);
  const blame = column("blame", "Blame", (value) => [element("i", { class: `key ${value}` }), value], "tight");
  return {
    failures: [
      category, evidence, transcript, model, blame, column("fixed", "Fixed", undefined, "tight"),
      number("cost_turns", "Turns", String), number("tokens", "Tokens"), number("seconds", "Time", formatSeconds),
      number("usd", "Money", (value) => `$${value.toFixed(value < 0.1 ? 3 : 2)}`),
    ],
    transcripts: [
      transcript, model, ending, column("rerun_verdict", "Re-run", (value) => [spaced(value)]),
      number("failures", "Failures"), number("turns", "Turns"), number("tokens", "Output tokens"),
      number("seconds", "Time", formatSeconds),
    ],
    passes: [transcript, model, doubt, reason, column("verdict", "Re-run", (value) => [spaced(value)])],
    suspicions: [category, severity, evidence, transcript, model, column("basis", "Basis")],
    verdicts: [
      transcript, model, column("logged", "Logged"),
      column("verdict", "Re-run", (value) => [spaced(value)]),
      status("agreement", "Agreement"), reason,
    ],
  };
}

function startExplorer(page, data) {
  const tables = lazyTables(data.tables);
  const columnsByView = explorerColumns(data.tones);
  const part = (name) => page.querySelector(`[data-part="${name}"]`);
  const selects = [...page.querySelectorAll("select")];
  const search = page.querySelector('input[name="q"]');
  const address = () => new URLSearchParams(location.search);

  function change(changes, { remember = true } = {}) {
    const next = address();
    for (const [name, value] of Object.entries({ page: "", ...changes })) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    history[remember ? "pushState" : "replaceState"](null, "", `?${next}`);
    draw();
  }

  const problemTitles = new Map(
    everyRow(tables.transcripts).map((row) => ["problem_key", "title"].map((name) => valueAt(tables, tables.transcripts, name, row))),
  );

  function optionLabel(filter, value) {
    const title = filter === "problem_key" && problemTitles.get(value);
    return title && title !== value ? `${value} · ${title}` : value;
  }

  function drawFilters(table, filters) {
    for (const select of selects) {
      select.closest("label").hidden = !canFilter(tables, table, select.name);
      if (select.closest("label").hidden) continue;
      const column = columnOf(tables, table, select.name) || tables.failures.columns[select.name];
      const chosen = filters.get(select.name) || [];
      const names = new Set([...column.values.flat().map((value) => String(value ?? NOT_LOGGED)), ...chosen]);
      // A menu with one choice filters nothing.
      select.closest("label").hidden = names.size < 2 && !chosen.length;
      select.replaceChildren(new Option("All", ""));
      for (const name of [...names].sort(compareValues)) select.append(new Option(optionLabel(select.name, name), name));
      select.value = chosen.length === 1 ? chosen[0] : "";
      if (chosen.length > 1) select.append(element("option", { selected: "", disabled: "" }, "Several"));
    }
    const chips = [...filters].map(([name, wanted]) => {
      const label = `${name}: ${wanted.join(" or ")}`;
      const attributes = { class: "chip", "data-remove": name, "aria-label": `Remove the filter ${label}` };
      return element("button", attributes, label);
    });
    part("chips").replaceChildren(...chips);
    part("clear").hidden = !filters.size && !search.value;
  }

  function drawTable(table, columns, rows, sort) {
    const headings = columns.map(({ name, label, style }) => {
      const order = sort === name ? "ascending" : sort === `-${name}` ? "descending" : "none";
      const descendingNext = order === "none" ? style === "figure" : order === "ascending";
      const button = element("button", { "data-sort": descendingNext ? `-${name}` : name }, label);
      return element("th", { scope: "col", class: style, "aria-sort": order }, button);
    });
    const lines = rows.map((row) => {
      const get = (name) => valueAt(tables, table, name, row);
      const cells = columns.map(({ name, label, draw, style, orElse = [] }) =>
        [name, ...orElse].every((one) => get(one) === null)
          ? element("td", { class: `${style} absent`, "data-label": label }, "–")
          : element("td", { class: style, "data-label": label }, ...draw(get(name), get)),
      );
      return element("tr", {}, ...cells);
    });
    page.querySelector("thead").replaceChildren(element("tr", {}, ...headings));
    page.querySelector("tbody").replaceChildren(...lines);
  }

  function draw() {
    const state = address();
    const view = Object.hasOwn(columnsByView, state.get("view")) ? state.get("view") : "failures";
    const table = tables[view];
    const hasValues = ({ name, orElse = [] }) =>
      [name, ...orElse].some((one) => columnOf(tables, table, one).values.some((value) => value !== null));
    const columns = columnsByView[view].filter(hasValues);
    const active = FILTERS.filter((name) => state.has(name) && canFilter(tables, table, name));
    const filters = new Map(active.map((name) => [name, state.getAll(name)]));
    search.value = state.get("q") || "";
    const rows = matchingRows(tables, table, filters, search.value);

    const sort = state.get("sort") || "";
    const sorted = columns.find(({ name }) => name === sort.replace(/^-/, ""));
    if (sorted) sortRows(rows, columnOf(tables, table, sorted.name), sort[0] === "-");

    const pages = Math.max(Math.ceil(rows.length / PAGE_ROWS), 1);
    const number = Math.min(Math.max(parseInt(state.get("page"), 10) || 1, 1), pages);
    drawFilters(table, filters);
    drawTable(table, columns, rows.slice((number - 1) * PAGE_ROWS, number * PAGE_ROWS), sort);
    for (const tab of page.querySelectorAll("[data-view]")) {
      tab.setAttribute("aria-pressed", tab.dataset.view === view);
    }
    for (const about of page.querySelectorAll("[data-about]")) about.hidden = about.dataset.about !== view;
    part("count").textContent = `${formatCount(rows.length)} of ${formatCount(table.length)} ${view}`;
    part("rows").hidden = !rows.length;
    part("nothing").hidden = rows.length > 0;
    part("pager").hidden = pages === 1;
    part("page").textContent = `Page ${formatCount(number)} of ${formatCount(pages)}`;
    for (const [name, target] of [["previous", number - 1], ["next", number + 1]]) {
      part(name).dataset.page = target;
      part(name).disabled = target < 1 || target > pages;
    }
  }

  for (const select of selects) {
    select.addEventListener("change", () => change({ [select.name]: select.value }));
  }
  search.addEventListener("input", () => {
    // Browsers limit how often the address may change.
    clearTimeout(search.timer);
    search.timer = setTimeout(() => change({ q: search.value }, { remember: false }), 80);
  });
  onClick("[data-view]", (tab) => change({ view: tab.dataset.view, sort: "" }));
  onClick("[data-remove]", (chip) => {
    change({ [chip.dataset.remove]: "" });
    part("count").focus();
  });
  onClick('[data-part="clear"]', () => {
    change(Object.fromEntries(["q", ...FILTERS].map((name) => [name, ""])));
    part("count").focus();
  });
  onClick("[data-sort]", (button) => {
    const position = button.parentElement.cellIndex;
    change({ sort: button.dataset.sort });
    page.querySelectorAll("[data-sort]")[position].focus();
  });
  onClick("[data-page]", (button) => {
    change({ page: button.dataset.page });
    part("count").scrollIntoView();
  });
  addEventListener("popstate", draw);
  draw();
}

onReady(() => {
  const page = document.getElementById("explorer");
  if (page) startExplorer(page, window.traceminerRows);
});
