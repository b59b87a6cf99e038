// The rows that packing.py wrote. A block is opened when one of its rows is first needed.

const byId = (id) => document.getElementById(id);
const layout = JSON.parse(byId("layout").textContent);
const allRead = new Promise((done) => addEventListener("DOMContentLoaded", done));
const blocks = [];
let directory;

function unpack(holder) {
  const letters = atob(holder.textContent);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer()
    .then((text) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(text));
}

function block(place) {
  const isWhole = byId(`block-${place + 1}`);
  return blocks[place] ??= Promise.resolve(isWhole || allRead)
    .then(() => unpack(byId(`block-${place}`)))
    .then((text) => text.split("\n"));
}

async function read(row) {
  const lines = await block(Math.floor(row / layout.blockRows));
  const [cells, text] = lines[row % layout.blockRows].split("\x1e");
  const [baseline, residual, ...numbers] = text.split(" ").map((each) => Number(each.replace("inf", "Infinity")));
  const figures = Object.fromEntries(layout.figures.map((name) => [name, numbers.shift()]));
  const features = layout.names.map((_, at) => ({ at, effect: numbers[at], margin: numbers[at + layout.names.length] ?? 0 }));
  return {
    row, baseline, residual, figures,
    id: directory.ids[row],
    score: directory.scores[row],
    doubt: directory.reasons[directory.doubts[row]],
    label: directory.labels[directory.classes[row]],
    cells: cells.split("\x1f"),
    features: features.sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect)),
  };
}

// A number as the cells hold it, so that 48.0, 12,500 and all the digits of 0.1234567 are found.
function asStored(text) {
  const value = Number(text.replace(/,(?=\d{3}\b)/g, ""));
  if (!text || !isFinite(value) || Math.abs(value) >= 1e15) return text;
  if (value && Math.abs(value) < 1e-4) return Number(value.toPrecision(6)).toExponential().replace(/-(\d)$/, "-0$1");
  return String(Math.abs(value) >= 1e5 ? Math.round(value) : Number(value.toPrecision(6)));
}

// "column = value" must match that cell whole. Other text may stand in any cell.
function matcher(query) {
  const after = layout.columns.map((name) => name.toLowerCase())
    .map((name) => query.startsWith(name) && /^\s*=\s*(.*)/.exec(query.slice(name.length))?.[1]);
  const column = after.findIndex(Boolean);
  const text = column < 0 ? query : after[column];
  const stored = asStored(text);
  if (column >= 0) return (cells) => [text, stored].includes(cells.split("\x1f", column + 1)[column]);
  return (cells) => cells.includes(text) || (stored !== text && cells.split("\x1f").includes(stored));
}

async function rowsWithValue(query, isWanted) {
  const fits = matcher(query);
  const found = [];
  for (let row = 0; row < directory.ids.length && isWanted();) {
    for (const line of await block(row / layout.blockRows)) {
      if (fits(line.slice(0, line.indexOf("\x1e")).toLowerCase())) found.push(row);
      row++;
    }
  }
  return found;
}
