// One row, in brief and in full. Users' text only ever enters the page as text nodes.

const SUMMARY_STEPS = 3;
const FIRST_STEPS = 40;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  for (const child of children.flat()) made.append(child);
  return made;
}

// Three significant figures of the value, or of a smaller one that it stands beside.
function number(value, signDisplay = "auto", beside = Infinity) {
  const size = Math.abs(value);
  const more = Math.floor(Math.log10(size)) - Math.floor(Math.log10(beside));
  const figures = Math.min(3 + (more > 0 ? more : 0), 15);
  const digits = size >= 10 ** figures - 0.5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: figures };
  const notation = size && (size < 1e-4 || size >= 1e15) ? "scientific" : "standard";
  return value.toLocaleString("en", { ...digits, notation, signDisplay });
}

const percent = (share) => `${number(100 * share)}%`;
// An effect within its margin of error has no known side.
const side = ({ effect, margin }) => (Math.abs(effect) <= margin ? "rest" : layout.sign * effect > 0 ? "raises" : "lowers");
const own = (text) => element("bdi", "", text);

function effectText(feature, inFull) {
  const word = layout.hasSides && { raises: " against", lowers: " for" }[side(feature)];
  const margin = inFull && feature.margin && ` ± ${number(feature.margin)}`;
  return number(feature.effect, "exceptZero") + (margin || "") + (word || "");
}

function scoreText(value) {
  const text = number(value, "auto", layout.typical);
  if (!layout.isChance) return text;
  const chance = 100 / (1 + Math.exp(-value));
  return `${text} (${chance < 0.1 ? "under 0.1" : chance > 99.9 ? "over 99.9" : chance.toFixed(1)}%)`;
}

function factor(found, at, inFull) {
  const [name, members] = [own(layout.names[at]), layout.members[at]];
  if (members.length === 1) return element("span", "", name, " = ", own(found.cells[members[0]]));
  const cells = members.map((column) => `${layout.columns[column]} = ${found.cells[column]}`);
  return element("span", "", name, inFull ? element("span", "aside", " ", own(cells.join(", "))) : []);
}

// Each line of a row's waterfall spans `from` to `to`.
function lines(found, most) {
  const steps = found.features.slice(0, most).map((each) => (
    { ...each, name: factor(found, each.at, true), kind: side(each), text: effectText(each, true) }
  ));
  const rest = (name, effect) => steps.push({ name, effect, margin: 0, kind: "rest", text: number(effect, "exceptZero") });
  const others = found.features.slice(most);
  if (others.length && layout.addsUp) rest(`${others.length} more`, others.reduce((sum, each) => sum + each.effect, 0));
  if (layout.standIn) rest("not explained", found.residual);
  let reached = found.baseline;
  for (const step of steps) {
    step.from = layout.addsUp ? reached : 0;
    step.to = reached = step.from + step.effect;
  }
  const mark = (name, at) => ({ name: element("b", "", name), from: at, to: at, margin: 0, kind: "mark", text: scoreText(at) });
  return layout.addsUp ? [mark("Baseline", found.baseline), ...steps, mark("Score", found.score)] : steps;
}

function waterfall(found, most) {
  const all = lines(found, most);
  const reach = all.flatMap(({ from, to, margin }) => [from, to - margin, to + margin]).sort((a, b) => a - b);
  const share = (at) => `${(100 * at) / (reach.at(-1) - reach[0] || 1)}%`;
  function span(kind, from, to) {
    const bar = element("i", kind);
    Object.assign(bar.style, { left: share(Math.min(from, to) - reach[0]), width: share(Math.abs(to - from)) });
    return bar;
  }
  return element("div", "bars waterfall", all.flatMap(({ name, from, to, margin, kind, text }) => {
    const bars = [span("origin", all[0].from, all[0].from), span(kind, from, to)];
    if (margin) bars.push(span("margin", to - margin, to + margin));
    return [element("div", "", name), element("div", "track", bars), element("div", "number", text)];
  }));
}

// The figure that decides the flag, beside its limit. A row flagged for another cause shows only that.
function verdict({ doubt, figures: { estimated_error: error } }) {
  const words = doubt ? [`Not reliable: ${doubt.replace(/\.?$/, ".")}`] : [];
  if (error && !(doubt && error < layout.tolerance)) {
    const limit = layout.tolerance ? `; the limit is ${percent(layout.tolerance)}` : "";
    const size = isFinite(error) ? `${percent(error)} of their size` : "unbounded";
    words.push(`The estimated error of this row's effects is ${size}${limit}.`);
  }
  return words.length ? element("p", doubt ? "verdict warn" : "aside", words.join(" ")) : [];
}

function detail(found) {
  const label = directory.labels.length > 1 ? element("div", "aside", "For class ", own(found.label)) : [];
  const cell = element("td", "", verdict(found), label, waterfall(found, FIRST_STEPS));
  cell.colSpan = 4;
  if (found.features.length > FIRST_STEPS) {
    const all = element("details", "", element("summary", "", `All ${number(found.features.length)} features`));
    all.ontoggle = () => all.childElementCount > 1 || all.append(waterfall(found, Infinity));
    cell.append(all);
  }
  return element("tr", "detail", cell);
}

function brief(found) {
  const factors = found.features.slice(0, SUMMARY_STEPS).filter(({ effect }) => effect).map((each) => (
    element("span", "factor", factor(found, each.at), ": ", element("b", side(each), effectText(each)))
  ));
  const label = directory.labels.length > 1 ? element("div", "aside", "class ", own(found.label)) : [];
  return element(
    "tr", "row",
    element("td", "", element("button", "", own(found.id))),
    element("td", "number", scoreText(found.score), label),
    element("td", "", factors),
    found.doubt ? element("td", "flag", "flagged") : element("td", "aside", "reliable"),
  );
}
