// The search page. It loads an index of words when first used, and then only those chunks of the
// transcripts' text that hold every word of the query. report/transcript/search.py writes both.

const HITS_A_STEP = 25; // transcripts
const PASSAGES_A_HIT = 3;
const CHUNKS_AHEAD = 4;
const LONGEST_WORD = 64;

const awaited = new Map();
window.traceminerSearch = (name, content) => awaited.get(name)?.resolve(content);

function loadSearchFile(name) {
  if (!awaited.has(name)) {
    const file = {};
    const script = element("script", { src: `search/${name}.js` });
    file.content = new Promise((resolve, reject) => {
      file.resolve = resolve;
      script.onload = script.onerror = () => reject(new Error(`search/${name}.js is missing or damaged.`));
    }).finally(() => {
      awaited.delete(name);
      script.remove();
    });
    awaited.set(name, file);
    document.head.append(script);
  }
  return awaited.get(name).content;
}

// The names of the chunks in which each word of the query is part of some word.
function likelyChunks({ chunks, groups }, query) {
  let likely = chunks.map((_, number) => number);
  for (const word of query.toLowerCase().match(/[a-z\d]+/g) ?? []) {
    const holding = groups.filter(([words]) => words.includes(word)).map(([, numbers]) => numbers);
    if (word.length > LONGEST_WORD || holding.includes(null)) continue;
    const numbers = new Set(holding.flat());
    likely = likely.filter((number) => numbers.has(number));
  }
  return likely.map((number) => chunks[number]);
}

async function chunkText(name) {
  const binary = atob(await loadSearchFile(name));
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).text();
}

// The transcripts of one chunk that match, each with its matching passages.
function hitsIn(chunk, pattern, within) {
  if (!pattern.test(chunk)) return [];
  const [header, ...texts] = chunk.split("\0");
  const [transcripts, passages] = JSON.parse(header);
  const hits = transcripts.map(([page, title, context]) => ({ page, title, context, passages: [] }));
  passages.forEach(([number, kind, anchor, label], index) => {
    const found = (!within || kind === within) && pattern.exec(texts[index]);
    if (found) hits[number].passages.push({ kind, anchor, label, found });
  });
  return hits.filter((hit) => hit.passages.length);
}

// Yields the hits of each likely chunk, and how many such chunks remain.
async function* searchChunks(index, query, within) {
  const [names, pattern] = [likelyChunks(index, query), phrasePattern(query)];
  const loading = [];
  while (names.length || loading.length) {
    loading.push(...names.splice(0, CHUNKS_AHEAD - loading.length).map(chunkText));
    yield [hitsIn(await loading.shift(), pattern, within), names.length + loading.length];
  }
}

function drawPassage(page, query, { kind, anchor, label, found }) {
  const [text, start, end] = [found.input, found.index, found.index + found[0].length];
  const target = kind === "code" ? `#${anchor}-L${text.slice(0, start).split("\n").length}` : `?find=${encodeURIComponent(query)}#${anchor}`;
  const before = (start > 90 ? "…" : "") + text.slice(Math.max(start - 90, 0), start);
  const after = text.slice(end, end + 140) + (text.length > end + 140 ? "…" : "");
  return element("div", { class: "passage" },
    element("a", { href: `transcripts/${page}.html${target}` }, label),
    element("span", {}, before, element("mark", { class: "found" }, found[0]), after),
  );
}

function drawHit({ page, title, context, passages }, query) {
  const drawn = passages.map((passage) => drawPassage(page, query, passage));
  const rest = drawn.splice(PASSAGES_A_HIT);
  return element("li", {},
    element("div", { class: "row" }, element("b", {}, title), element("small", {}, context)),
    ...drawn,
    rest.length ? element("details", { class: "aside" }, element("summary", {}, `${rest.length} more in this transcript`), ...rest) : null,
  );
}

function startSearch(page) {
  const [form, status, list, more] = ["form", "#count", ".hits", "[data-more]"].map((name) => page.querySelector(name));
  let index;
  let current;

  async function showMore(search) {
    const wanted = list.children.length + HITS_A_STEP;
    more.hidden = true;
    page.ariaBusy = "true";
    try {
      index ??= loadSearchFile("index").then(JSON.parse);
      search.chunks ??= searchChunks(await index, search.query, search.within);
      while (list.children.length < wanted && (search.waiting.length || search.left)) {
        if (!search.waiting.length) [search.waiting, search.left] = (await search.chunks.next()).value ?? [[], 0];
        if (search !== current) return;
        list.append(...search.waiting.splice(0, wanted - list.children.length).map((hit) => drawHit(hit, search.query)));
        status.textContent = `Searching: ${formatCount(list.children.length)} so far, ${formatCount(search.left)} files to go`;
      }
      const count = list.children.length;
      more.hidden = !search.waiting.length && !search.left;
      status.textContent = `${more.hidden ? "Found in" : "The first"} ${count ? formatCount(count) : "no"} transcript${count === 1 ? "" : "s"}`;
    } catch (error) {
      status.textContent = `The search stopped: ${error.message} Write the report again.`;
    }
    page.ariaBusy = "false";
  }

  function run() {
    const state = new URLSearchParams(location.search);
    const [query, within] = [(state.get("q") ?? "").trim(), state.get("in") ?? ""];
    [form.elements.q.value, form.elements.in.value] = [query, within];
    list.replaceChildren();
    status.textContent = query && "Searching";
    more.hidden = true;
    current = { query, within: form.elements.in.value, waiting: [], left: 1 };
    if (query) showMore(current);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    history.pushState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    run();
  });
  more.addEventListener("click", async () => {
    const next = list.children.length;
    await showMore(current);
    list.children[next]?.querySelector("a").focus();
  });
  addEventListener("popstate", run);
  run();
}

onReady(() => {
  const page = document.getElementById("search");
  if (page) startSearch(page);
});
