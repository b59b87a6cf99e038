"use strict";
// The table of rows. Users' text only ever enters the page as text nodes.

const PAGE_ROWS = 15;
const SUMMARY_STEPS = 3;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const mixedClasses = new Set(data.classes).size > 1;
const opened = new Set([0]);
let page = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function number(value, signDisplay = "auto") {
  const size = Math.abs(value);
  const digits = size >= 999.5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  const notation = size && (size < 1e-4 || size >= 1e12) ? "scientific" : "standard";
  return value.toLocaleString("en", { ...digits, notation, signDisplay });
}

const signed = (value) => number(value, "exceptZero");
const direction = (value) => (value > 0 ? "raises" : "lowers");
const doubt = (row) => data.reasons[data.doubts[row]];

function factor(row, step) {
  const name = element("bdi", "", data.names[data.features[row][step]]);
  const value = data.shown[row][step];
  return element("span", "", name, ...(value === null ? [] : [" = ", element("bdi", "", value)]));
}

function score(row) {
  const value = data.scores[row];
  if (!data.isLogOdds) return number(value);
  const percent = 100 / (1 + Math.exp(-value));
  const chance = percent < 1 ? "under 1" : percent > 99 ? "over 99" : percent.toFixed(0);
  return `${number(value)} (${chance}%)`;
}

// Each line of a row's waterfall spans `from` to `to`.
function lines(row) {
  const steps = data.effects[row].map((effect, step) => (
    { name: factor(row, step), effect, margin: data.margins[row][step], kind: direction(effect) }
  ));
  const rest = (name, effect) => steps.push({ name, effect, margin: 0, kind: "rest" });
  if (data.others && data.addsUp) rest(`${data.others} more`, data.rest[row]);
  if (data.residuals) rest("not explained", data.residuals[row]);
  let reached = data.baselines[row];
  for (const step of steps) {
    step.from = data.addsUp ? reached : 0;
    step.to = reached = step.from + step.effect;
    step.text = signed(step.effect) + (step.margin ? ` ± ${number(step.margin)}` : "");
  }
  if (!data.addsUp) return steps;
  const mark = (name, at, text) => (
    { name: element("b", "", name), from: at, to: at, margin: 0, kind: "mark", text }
  );
  return [
    mark("Baseline", data.baselines[row], number(data.baselines[row])),
    ...steps,
    mark("Score", data.scores[row], score(row)),
  ];
}

function waterfall(row) {
  const all = lines(row);
  const reach = all.flatMap(({ from, to, margin }) => [from, to - margin, to + margin]);
  const low = Math.min(...reach);
  const width = Math.max(...reach) - low || 1;
  function span(kind, from, to) {
    const bar = element("i", kind);
    bar.style.left = `${(100 * (Math.min(from, to) - low)) / width}%`;
    bar.style.width = `${(100 * Math.abs(to - from)) / width}%`;
    return bar;
  }
  const cells = all.flatMap(({ name, from, to, margin, kind, text }) => {
    const bars = [span("origin", all[0].from, all[0].from), span(kind, from, to)];
    if (margin) bars.push(span("margin", to - margin, to + margin));
    return [element("div", "", name), element("div", "track", ...bars), element("div", "number", text)];
  });
  return element("div", "waterfall", ...cells);
}

function detail(row) {
  const cell = element("td", "", waterfall(row));
  cell.colSpan = 4;
  if (data.others && !data.addsUp) cell.append(element("p", "aside", `${data.others} more are not shown.`));
  if (data.classes) cell.prepend(element("div", "aside", "For class ", element("bdi", "", data.classes[row])));
  if (doubt(row)) cell.prepend(element("p", "verdict warn", `Not reliable: ${doubt(row)}`));
  return element("tr", "detail", cell);
}

function tableRows(row) {
  const factors = data.effects[row].slice(0, SUMMARY_STEPS).filter(Boolean).map((effect, step) => (
    element("span", "factor", factor(row, step), " ", element("b", direction(effect), signed(effect)))
  ));
  const button = element("button", "", element("bdi", "", data.labels[row]));
  const scored = element("td", "number", score(row));
  if (mixedClasses) scored.append(element("div", "aside", `class ${data.classes[row]}`));
  const line = element(
    "tr", "row",
    element("td", "", button),
    scored,
    element("td", "", ...factors),
    doubt(row) ? element("td", "flag", "flagged") : element("td", "aside", "ok"),
  );
  const more = detail(row);
  function show() {
    more.hidden = !opened.has(row);
    line.classList.toggle("open", opened.has(row));
    button.setAttribute("aria-expanded", opened.has(row));
  }
  line.onclick = () => {
    if (!opened.delete(row)) opened.add(row);
    show();
  };
  show();
  return [line, more];
}

const searchable = data.labels.map((label, row) => {
  const factors = data.features[row].map((name, step) => `${data.names[name]} = ${data.shown[row][step] ?? ""}`);
  return [label, data.classes?.[row], doubt(row), ...factors].join("\n").toLowerCase();
});

function matches() {
  const query = byId("search").value.trim().toLowerCase();
  const order = Number(byId("order").value);
  const named = (row) => data.labels[row].toLowerCase() === query;
  return [...searchable.keys()]
    .filter((row) => searchable[row].includes(query) && (doubt(row) || !byId("only-flagged").checked))
    .sort((a, b) => named(b) - named(a) || order * (data.scores[a] - data.scores[b]));
}

function draw(toPage) {
  page = toPage;
  const rows = matches();
  const first = page * PAGE_ROWS;
  const last = Math.min(first + PAGE_ROWS, rows.length);
  byId("table").tBodies[0].replaceChildren(...rows.slice(first, last).flatMap(tableRows));
  byId("status").textContent = rows.length
    ? `${first + 1} to ${last} of ${number(rows.length)}`
    : "No row on this page matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = last === rows.length;
}

for (const id of ["search", "order", "only-flagged"]) byId(id).oninput = () => draw(0);
if (data.isLogOdds) byId("score").append(" (chance)");
byId("previous").onclick = () => draw(page - 1);
byId("next").onclick = () => draw(page + 1);
byId("show-flagged")?.addEventListener("click", () => {
  byId("search").value = "";
  byId("only-flagged").checked = true;
  draw(0);
});
draw(0);
