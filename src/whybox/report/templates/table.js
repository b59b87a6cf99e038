// Finding, sorting and paging. The view lives in the browser's history, so Back and reloading keep it.

const PAGE_ROWS = 15;
let view = history.state ?? { query: "", order: "0", flagged: false, page: 0, open: [0] };
let pages = 1;
let drawings = 0;

function go(changes, isStep = true) {
  view = { ...view, ...changes };
  history[isStep ? "pushState" : "replaceState"](view, "");
}

function tableRow(found) {
  const line = brief(found);
  function show() {
    const isOpen = view.open.includes(found.row);
    line.classList.toggle("open", isOpen);
    line.querySelector("button").ariaExpanded = isOpen;
    if (isOpen) line.after(detail(found));
    else if (line.nextSibling?.matches(".detail")) line.nextSibling.remove();
  }
  line.onclick = () => {
    const others = view.open.filter((row) => row !== found.row);
    go({ open: others.length < view.open.length ? others : [...others, found.row] });
    show();
  };
  byId("table").tBodies[0].append(line);
  show();
}

// The rows that have this very id; or else the same in another letter case.
function named(query) {
  const where = (fits) => [...directory.ids.keys()].filter((row) => fits(directory.ids[row]));
  const exact = query ? where((id) => id === query) : [];
  return exact.length || !query ? exact : where((id) => id.trim().toLowerCase() === query.toLowerCase());
}

async function draw() {
  const drawing = ++drawings;
  const isWanted = () => drawing === drawings;
  const query = view.query.trim().toLowerCase();
  const first = named(view.query.trim());
  const byName = [...directory.ids.keys()].filter((row) => directory.ids[row].toLowerCase().includes(query));
  let drawn;

  async function list(found, isWhole) {
    const wanted = found.filter((row) => !view.flagged || directory.reasons[directory.doubts[row]]);
    if (view.order !== "0") wanted.sort((a, b) => view.order * (directory.scores[a] - directory.scores[b]));
    const rows = [...new Set([...first, ...wanted])];
    const start = view.page * PAGE_ROWS;
    const shown = await Promise.all(rows.slice(start, start + PAGE_ROWS).map(read));
    if (!isWanted()) return;
    // The end of a search must not close what the reader has opened since its start.
    if (drawn !== (drawn = shown.map(({ row }) => row).join())) {
      const focused = [...document.querySelectorAll(".row button")].indexOf(document.activeElement);
      byId("table").tBodies[0].replaceChildren();
      shown.forEach(tableRow);
      document.querySelectorAll(".row button")[focused]?.focus();
    }
    pages = Math.ceil(rows.length / PAGE_ROWS);
    const count = `${number(start + 1)} to ${number(start + shown.length)} of ${number(rows.length)}`;
    byId("status").textContent = !isWhole ? "Searching the values…" : rows.length ? count : "No row on this page matches.";
    byId("previous").ariaDisabled = view.page === 0;
    byId("next").ariaDisabled = view.page + 1 >= pages;
    byId("table").ariaBusy = !isWhole;
  }

  byId("table").ariaBusy = true;
  await list(byName, !query);
  if (query) await list([...byName, ...await rowsWithValue(query, isWanted)], true);
}

function restore() {
  go(history.state ?? {}, false);
  byId("search").value = view.query;
  byId("order").value = view.order;
  byId("only-flagged").checked = view.flagged;
  draw();
}

function change(changes, isStep) {
  go({ page: 0, ...changes }, isStep);
  draw();
}

unpack(byId("directory")).then((text) => {
  directory = JSON.parse(text);
  if (layout.isChance) byId("score").append(" (chance)");
  // One step of the history for a search, not one for each letter.
  byId("search").oninput = ({ target: { value } }) => (
    change({ query: value, open: named(value.trim()).slice(0, 1) }, !view.query)
  );
  byId("order").oninput = ({ target }) => change({ order: target.value });
  byId("only-flagged").oninput = ({ target }) => change({ flagged: target.checked });
  byId("previous").onclick = () => view.page > 0 && change({ page: view.page - 1 });
  byId("next").onclick = () => view.page + 1 < pages && change({ page: view.page + 1 });
  byId("show-flagged")?.addEventListener("click", (event) => {
    event.preventDefault();
    go({ query: "", flagged: true, page: 0 });
    restore();
    byId("only-flagged").focus();
  });
  addEventListener("popstate", restore);
  restore();
});
