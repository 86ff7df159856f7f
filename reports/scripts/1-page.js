// What every page needs: themes, links into folded content, and copying.
// Text from logs only ever reaches the document as text nodes and attribute values.

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null));
  return node;
}

function onReady(action) {
  document.addEventListener("DOMContentLoaded", action);
}

function onClick(selector, action) {
  document.addEventListener("click", (event) => {
    const target = event.target.closest(selector);
    if (target) action(target, event);
  });
}

const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// Matches `text` in any letter case, with any white space between its words.
function phrasePattern(text) {
  return new RegExp(text.trim().split(/\s+/).map(escapePattern).join("\\s+"), "i");
}

const THEME_KEY = "traceminer-theme";
const root = document.documentElement;
root.classList.add("scripted");
try {
  const saved = localStorage.getItem(THEME_KEY);
  if (saved) root.dataset.theme = saved;
} catch {
  // Storage is refused in some private windows; the system's theme applies.
}

onClick("[data-theme-switch]", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  try {
    localStorage.setItem(THEME_KEY, root.dataset.theme);
  } catch {
    // The choice then lasts for this page only.
  }
});

// The row of a kernel's line, which is counted through all its files.
function kernelLine(kernel, line) {
  const files = [...kernel.querySelectorAll(":scope > .copyable > pre.source")];
  const file = files.findLast((pre) => (pre.dataset.offset ?? 0) < line);
  decorate(file);
  return file?.querySelectorAll(".line")[line - (file.dataset.offset ?? 0) - 1];
}

// Marks what the search page found, where the address has `?find=TEXT`.
function markFound(target) {
  const text = new URLSearchParams(location.search).get("find");
  if (!text?.trim() || document.querySelector("mark.found")) return null;
  for (const node of target.querySelectorAll("pre.text code, pre.text .part")) {
    const found = node.firstChild?.nodeType === Node.TEXT_NODE && phrasePattern(text).exec(node.firstChild.data);
    if (!found) continue;
    const range = new Range();
    range.setStart(node.firstChild, found.index);
    range.setEnd(node.firstChild, found.index + found[0].length);
    range.surroundContents(element("mark", { class: "found" }));
    return node.querySelector("mark.found");
  }
  return null;
}

// Opens the folds around and inside the target of the address, and scrolls to it.
function revealTarget() {
  const id = location.hash.slice(1);
  const [, kernelId, line] = id.match(/^(.+)-L(\d+)$/) || [];
  const kernel = kernelId && document.getElementById(kernelId);
  const target = (kernel && kernelLine(kernel, +line)) || document.getElementById(id) || kernel;
  if (!target) return;
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  if (target.matches(".turn")) for (const fold of target.querySelectorAll(":scope > details")) fold.open = true;
  document.querySelector(".targeted")?.classList.remove("targeted");
  target.classList.add("targeted");
  // Turns and code near the target get their true height only once they are in view.
  const shown = markFound(target) || target;
  const scroll = (frames) => {
    shown.scrollIntoView();
    if (frames) requestAnimationFrame(() => scroll(frames - 1));
  };
  scroll(4);
}

onReady(() => {
  for (const summary of document.querySelectorAll(".turn details.fold[id] > summary")) {
    const label = `Link to ${summary.firstElementChild.textContent}`;
    summary.append(element("a", { class: "permalink", href: `#${summary.parentElement.id}`, "aria-label": label }, "#"));
  }
});

// A click on a line's number puts that line in the address.
onClick("details[id^=kernel-] pre.source .line", (row, event) => {
  const [pre, kernel] = [row.closest("pre"), row.closest("details")];
  const onNumber = event.clientX - row.getBoundingClientRect().left < parseFloat(getComputedStyle(row).paddingLeft);
  if (!onNumber) return;
  history.replaceState(null, "", `#${kernel.id}-L${+row.dataset.line + +(pre.dataset.offset ?? 0)}`);
  document.querySelector(".targeted")?.classList.remove("targeted");
  row.classList.add("targeted");
});

onReady(revealTarget);
addEventListener("hashchange", revealTarget);
onClick('a[href^="#"]', (link) => {
  if (link.hash === location.hash) setTimeout(revealTarget);
});

onClick("[data-fold-all]", (button) => {
  for (const fold of document.querySelectorAll(".turns details")) {
    fold.open = button.dataset.foldAll === "open";
  }
});

async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Pages served over plain HTTP have no clipboard API.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }
}

onClick("[data-copy]", async (button) => {
  const copied = await copyText(button.closest(".copyable").querySelector("pre").textContent);
  button.textContent = copied ? "Copied" : "Could not copy";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
