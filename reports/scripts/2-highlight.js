// Splits Python, and the CUDA or C++ in its strings, into [class, text] tokens.
// The tokens always join back into the source, and no pattern backtracks.

const words = (text) => new Set(text.split(" "));
const PYTHON_KEYWORDS = words(
  "and as assert async await break class continue def del elif else except False finally for " +
    "from global if import in is lambda None nonlocal not or pass raise return True try while " +
    "with yield",
);
const CUDA_KEYWORDS = words(
  "asm break case catch class const const_cast constexpr continue default delete do else enum " +
    "extern false for goto if inline namespace new nullptr operator private public " +
    "reinterpret_cast return sizeof static static_assert static_cast struct switch template " +
    "this throw true try typedef typename union using volatile while __global__ __device__ " +
    "__host__ __shared__ __constant__ __restrict__ __forceinline__ __launch_bounds__",
);
const CUDA_TYPE =
  /^(?:auto|bool|double|dim3|signed|unsigned|void|Tensor|\w+_t|_{0,2}(?:half|nv_bfloat16)2?|u?(?:char|short|int|long|float|double)[1-4]?)$/;
const CUDA_BUILTINS = words("threadIdx blockIdx blockDim gridDim warpSize");
const LOOKS_LIKE_CUDA =
  /#\s?include\s?[<"]|__global__|__device__|(?:torch|at|std)::|PYBIND11_MODULE|\bvoid \w{1,80}\(/;

const PYTHON_TOKEN =
  /(#[^\n]*)|([rRbBfFuU]{0,2}(?:"""|'''|"|'))|(\d[\w.]*)|(@?[A-Za-z_]\w*)|[^#"'\w@]+|[^]/y;
const CUDA_TOKEN =
  /(\/\/[^\n]*|\/\*)|(["'])|(\d[\w.]*)|(#include *<[\w./+-]*>|#?[A-Za-z_]\w*)|[^\/"'\w#]+|[^]/y;

// Where the body of a string ends, and whether a closing quote follows.
function stringEnd(source, start, quote) {
  for (let at = start; at < source.length; at++) {
    if (source[at] === "\\") at++;
    else if (source.startsWith(quote, at)) return [at, quote];
    else if (source[at] === "\n" && quote.length === 1) return [at, ""];
  }
  return [source.length, ""];
}

function cudaWordClass(word, next) {
  if (word[0] === "#") return "macro";
  if (CUDA_KEYWORDS.has(word)) return "keyword";
  if (CUDA_BUILTINS.has(word)) return "macro";
  if (CUDA_TYPE.test(word)) return "type";
  return next === "(" ? "call" : "";
}

function tokenizeCuda(source, tokens) {
  for (let at = 0; at < source.length; ) {
    CUDA_TOKEN.lastIndex = at;
    const [text, comment, quote, number, word] = CUDA_TOKEN.exec(source);
    let end = at + text.length;
    let kind = comment ? "comment" : number ? "number" : "";
    if (comment === "/*") {
      const close = source.indexOf("*/", end);
      end = close < 0 ? source.length : close + 2;
    } else if (quote) {
      const [bodyEnd, closing] = stringEnd(source, end, quote);
      [end, kind] = [bodyEnd + closing.length, "string"];
    } else if (word) {
      kind = cudaWordClass(word, source[end]);
    }
    tokens.push([kind, source.slice(at, end)]);
    at = end;
  }
  return tokens;
}

function pythonWordClass(word, next) {
  if (word[0] === "@") return "macro";
  if (PYTHON_KEYWORDS.has(word)) return "keyword";
  if (word === "self") return "type";
  return next === "(" ? "call" : "";
}

function tokenizePython(source, tokens) {
  for (let at = 0; at < source.length; ) {
    PYTHON_TOKEN.lastIndex = at;
    const [text, comment, opening, number, word] = PYTHON_TOKEN.exec(source);
    at += text.length;
    if (opening) {
      const [end, closing] = stringEnd(source, at, opening.replace(/^\w+/, ""));
      const body = source.slice(at, end);
      tokens.push(["string", opening]);
      if (LOOKS_LIKE_CUDA.test(body)) tokenizeCuda(body, tokens);
      else tokens.push(["string", body]);
      tokens.push(["string", closing]);
      at = end + closing.length;
    } else {
      const plain = comment ? "comment" : number ? "number" : "";
      tokens.push([word ? pythonWordClass(word, source[at]) : plain, text]);
    }
  }
  return tokens;
}

function tokenizerFor(source, path) {
  if (/\.(?:cuh?|[ch](?:pp|xx)?|cc|hip|inl)$/i.test(path)) return tokenizeCuda;
  if (/\.(?:py|jsonl?|ya?ml|toml)$/i.test(path)) return tokenizePython;
  if (path) return (text) => [["", text]];
  const isPython = /^(?:import \w|from [\w.]{1,200} import |def \w|class \w{1,200}\()/m.test(source);
  return !isPython && /^#include\s?[<"]/m.test(source) ? tokenizeCuda : tokenizePython;
}

// One list of tokens for each line, with its line break. A file's name decides its language.
function highlightedLines(source, path = "") {
  const tokenize = tokenizerFor(source, path);
  const lines = [[]];
  for (const [kind, text] of tokenize(source, [])) {
    for (let at = 0; at < text.length; ) {
      const end = text.indexOf("\n", at) + 1 || text.length;
      const line = lines[lines.length - 1];
      const last = line[line.length - 1];
      if (last && last[0] === kind) last[1] += text.slice(at, end);
      else line.push([kind, text.slice(at, end)]);
      if (text[end - 1] === "\n") lines.push([]);
      at = end;
    }
  }
  if (!lines[lines.length - 1].length) lines.pop();
  return lines;
}
