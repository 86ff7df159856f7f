// Numbers, highlights and compares kernels when they first come into view.

const DIFF_CONTEXT = 3;

function tokenNodes(tokens) {
  return tokens.map(([kind, text]) => (kind ? element("span", { class: kind }, text) : text));
}

function sliceTokens(tokens, from, to) {
  let at = 0;
  return tokens.map(([kind, text]) => {
    const part = text.slice(Math.max(from - at, 0), Math.max(to - at, 0));
    at += text.length;
    return [part && kind, part];
  });
}

function decorate(pre) {
  if (!pre || pre.classList.contains("numbered")) return;
  const marks = new Map([...pre.querySelectorAll("mark")].map((mark) => [+mark.dataset.line, mark]));
  const code = element("code");
  highlightedLines(pre.textContent, pre.dataset.path).forEach((tokens, index) => {
    const row = marks.get(index + 1) || element("span", { class: "line", "data-line": index + 1 });
    row.replaceChildren();
    for (const node of tokenNodes(tokens)) row.append(node);
    code.append(row);
  });
  pre.replaceChildren(code);
  pre.classList.add("numbered");
}

function diffLine({ kind, before, after, span }, tokens) {
  const numbers = { "data-before": before + 1 || "", "data-after": after + 1 || "" };
  const row = element("span", { class: `line ${kind}`, ...numbers });
  const append = (parent, from, to) => {
    for (const node of tokenNodes(sliceTokens(tokens, from, to))) parent.append(node);
    return parent;
  };
  if (!span) return append(row, 0, Infinity);
  append(row, 0, span[0]).append(append(element("b"), span[0], span[1]));
  return append(row, span[1], Infinity);
}

// The highlighted lines of each file of a kernel, by its path.
function kernelFiles(id) {
  const files = document.getElementById(id).querySelectorAll(":scope > .copyable > pre");
  return new Map([...files].map((pre) => [pre.dataset.path ?? "", highlightedLines(pre.textContent, pre.dataset.path)]));
}

function drawDiff(pre) {
  const [before, after] = [pre.dataset.from, pre.dataset.to].map(kernelFiles);
  // A kernel of one file has no path. It is the other's first file, which has the entry point.
  for (const [one, other] of [[before, after], [after, before]]) {
    if (one.has("") && !other.has("")) one.set([...other.keys()][0], one.get("")).delete("");
  }
  const code = element("code");
  for (const path of new Set([...after.keys(), ...before.keys()])) {
    drawFileDiff(code, path, before.get(path) ?? [], after.get(path) ?? []);
  }
  pre.replaceChildren(code);
}

function drawFileDiff(code, path, before, after) {
  const texts = (lines) =>
    lines.map((tokens) => tokens.map(([, text]) => text).join("").replace(/\n$/, ""));
  const rows = diffRows(texts(before), texts(after));
  const count = (kind) => rows.filter((row) => row.kind === kind).length;
  const heading = `${path && `${path}: `}${count("added")} added, ${count("removed")} removed`;
  code.append(element("span", { class: path ? "line file" : "line gap" }, heading));
  let skipped = 0;
  const closeGap = () => {
    const label = `${skipped} unchanged line${skipped === 1 ? "" : "s"}`;
    if (skipped) code.append(element("span", { class: "line gap" }, label));
    skipped = 0;
  };
  rows.forEach((row, index) => {
    const near = rows.slice(Math.max(index - DIFF_CONTEXT, 0), index + DIFF_CONTEXT + 1);
    if (near.every(({ kind }) => kind === "same")) {
      skipped++;
      return;
    }
    closeGap();
    code.append(diffLine(row, row.kind === "added" ? after[row.after] : before[row.before]));
  });
  closeGap();
}

onReady(() => {
  const watcher = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (!isIntersecting || target.closest("details:not([open])")) continue;
        watcher.unobserve(target);
        (target.dataset.from ? drawDiff : decorate)(target);
      }
    },
    { rootMargin: "600px" },
  );
  const watch = (fold) => {
    if (!fold.open) return;
    const waiting = ":scope > * > pre:is(.source:not(.numbered), [data-from]:empty)";
    for (const pre of fold.querySelectorAll(waiting)) {
      watcher.unobserve(pre);
      watcher.observe(pre);
    }
  };
  document.querySelectorAll("details[open]").forEach(watch);
  document.addEventListener("toggle", (event) => watch(event.target), true);
});
