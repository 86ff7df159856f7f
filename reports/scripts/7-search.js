// The search page. It loads an index when first used, and then only those chunks of the transcripts'
// text that may hold the query. report/transcript/search.py and search_index.py write both.

const HITS_A_STEP = 25; // transcripts
const PASSAGES_A_HIT = 3;
const CHUNKS_AHEAD = 4;
const VOLUMES_KEPT = 16; // in memory, between searches
const LONGEST_WORD = 64;
const REACH = 3;
const SHORT_WORD = /^[a-z]{1,4}$/;
const BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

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

const volumes = [];

function loadVolume(number) {
  const volume = volumes[number] ?? loadSearchFile(`index-${number}`);
  if (number < VOLUMES_KEPT) volumes[number] = volume;
  return volume;
}

function crc32(text) {
  let sum = ~0;
  for (const letter of text) {
    sum ^= letter.charCodeAt(0);
    for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0xedb88320 : 0);
  }
  return ~sum >>> 0;
}

// The checksum of each pair of adjacent words, and of each short word with its two neighbours. The
// query's first and last words may be parts of longer ones, so they count only when they fill the reach.
function runChecksums(words) {
  const whole = words.filter((word, at) => word.length >= REACH || (at > 0 && at < words.length - 1));
  const runs = [];
  for (let at = 1; at < whole.length; at++) {
    const [start, word, next] = [whole[at - 1].slice(-REACH), whole[at], whole[at + 1]];
    runs.push(start + word.slice(0, REACH));
    if (next && SHORT_WORD.test(word)) runs.push(start + word + next.slice(0, REACH));
  }
  return runs.map(crc32);
}

function mayHold(filter, checksum) {
  const bit = checksum % (filter.length * 6);
  return BASE64_DIGITS.indexOf(filter[Math.floor(bit / 6)]) & (32 >> bit % 6);
}

// The names of the volume's chunks that may hold each word of the query, and each run of words.
function likelyChunks({ chunks, filters, groups }, query) {
  const folded = query.replace(/\s+/g, " ").replace(/[^\0-\x7f]/gu, "?").toLowerCase();
  const runs = runChecksums(folded.split(" "));
  let likely = [...chunks.keys()].filter((number) => runs.every((run) => mayHold(filters[number], run)));
  for (const word of folded.match(/[a-z\d]+/g) ?? []) {
    const holding = groups.filter(([words]) => words.includes(word)).map(([, numbers]) => numbers);
    if (word.length > LONGEST_WORD || holding.includes(null)) continue;
    const numbers = new Set(holding.flat());
    likely = likely.filter((number) => numbers.has(number));
  }
  return likely.map((number) => chunks[number]);
}

async function loadChunk(name) {
  const binary = atob(await loadSearchFile(name));
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

// The transcripts of one chunk that match, each with its matching passages.
function hitsIn(chunk, pattern, within) {
  const [transcripts, passages, texts, lines] = chunk;
  const matches = texts.map((text) => pattern.exec(text.map((at) => lines[at]).join("\n")));
  const hits = transcripts.map(([page, title, context]) => ({ page, title, context, passages: [] }));
  passages.forEach(([number, kind, anchor, label, text]) => {
    const found = (!within || kind === within) && matches[text];
    if (found) hits[number].passages.push({ kind, anchor, label, found });
  });
  return hits.filter((hit) => hit.passages.length);
}

// Yields the hits of each likely chunk, and about what share of the search then remains.
async function* searchChunks(volumeCount, query, within) {
  const pattern = phrasePattern(query);
  for (let number = 0; number < volumeCount; number++) {
    const names = likelyChunks(await loadVolume(number), query);
    const [likely, loading] = [names.length, []];
    while (names.length || loading.length) {
      loading.push(...names.splice(0, CHUNKS_AHEAD - loading.length).map(loadChunk));
      const hits = hitsIn(await loading.shift(), pattern, within);
      yield [hits, (volumeCount - 1 - number + (names.length + loading.length) / likely) / volumeCount];
    }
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
  let current;

  async function showMore(search) {
    const wanted = list.children.length + HITS_A_STEP;
    more.hidden = true;
    page.ariaBusy = "true";
    try {
      search.chunks ??= searchChunks(+page.dataset.volumes, search.query, search.within);
      while (list.children.length < wanted && (search.waiting.length || search.left)) {
        if (!search.waiting.length) [search.waiting, search.left] = (await search.chunks.next()).value ?? [[], 0];
        if (search !== current) return;
        list.append(...search.waiting.splice(0, wanted - list.children.length).map((hit) => drawHit(hit, search.query)));
        status.textContent = `Searching: ${formatCount(list.children.length)} so far, ${Math.ceil(100 * search.left)}% to go`;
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
