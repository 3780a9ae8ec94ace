// The address is the page's one state. Links, tabs, controls and plots change it here, and the server only draws it.
const titles = JSON.parse(element.querySelector("[data-tabs]").dataset.tabs);
const isGradios = (name) => name.startsWith("__");
const queryOf = (search) => new URLSearchParams([...new URLSearchParams(search)].filter(([name]) => !isGradios(name)));
const here = () => queryOf(location.search);
const tabOf = (query) => ["model", "compare"].find((name) => query.has(name)) ?? query.get("tab") ?? "board";
const BY_SUITE = ["board", "score", "benchmarks", "method"];
const lastOfTab = {};
// The suite that was last in view, or that of the run in view. The address of a run's page names none.
let suite = "";
let typingIn = null;
let lastTyped = null;
let isTouch = false;

// Gradio reloads the page after a broken connection. The tab's secret and its forms are handed to the next page, and
// stored only in between, so that a duplicated tab gets neither.
const handOver = (state) => {
  try {
    const handed = JSON.parse(sessionStorage.getItem("tinyboard"));
    if (state) sessionStorage.setItem("tinyboard", JSON.stringify(state));
    else sessionStorage.removeItem("tinyboard");
    return handed;
  } catch {
    return null; // a browser may deny storage to a frame
  }
};
let kept = handOver(null);
const tab = kept?.tab ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
window.addEventListener("pagehide", () => {
  const inputs = [...document.querySelectorAll("[id^=typed-] :is(input, textarea)")];
  const boxes = Object.fromEntries(inputs.map((input) => [input.closest("[id^=typed-]").id, input.value]));
  handOver({ tab, run: document.querySelector("#result [data-run]")?.dataset.run, boxes });
});

// One object for every event: after a burst of them, Gradio 6.17 sends the first one's data again, not the last one's.
const latest = { tab };

const follow = (byControl = false) => {
  const query = here();
  lastOfTab[tabOf(query)] = query;
  suite = query.get("suite") ?? (BY_SUITE.includes(tabOf(query)) ? "" : suite);
  // On the Hub the app is in a frame, and the address bar is the parent's.
  if (window.parent !== window) window.parent.postMessage({ queryString: query.toString() }, "*");
  trigger("click", Object.assign(latest, { query: query.toString(), byControl, kept }));
  kept = null;
};

const go = (query, { byControl = false, field = null, replaces = false } = {}) => {
  const url = new URL(location.href);
  url.search = new URLSearchParams([...query, ...[...url.searchParams].filter(([name]) => isGradios(name))]);
  // A word that is typed is one step back, not one for each letter.
  const isSameStep = replaces || query.toString() === here().toString() || (field !== null && field === typingIn);
  history[isSameStep ? "replaceState" : "pushState"](null, "", url);
  typingIn = field;
  if (field === null) lastTyped = null;
  follow(byControl);
};

const set = (name, value, { usual, resets, typed }) => {
  const query = here();
  const text = Array.isArray(value) ? value.join(",") : String(value ?? "");
  // A text box also changes when the server fills it, which is no step of the visitor's.
  if (typed && text !== lastTyped) return;
  if (text === (query.get(name) ?? String(usual))) return;
  resets.forEach((other) => query.delete(other));
  if (name === "model" || name === "compare") query.delete("tab");
  if (text === String(usual) && name !== "compare") query.delete(name);
  else query.set(name, text);
  go(query, { byControl: true, field: typed ? name : null });
};

const openTab = (name) => {
  if (name === tabOf(here())) return;
  const last = lastOfTab[name];
  if (last && (!BY_SUITE.includes(name) || (last.get("suite") ?? "") === suite)) return go(last);
  go(new URLSearchParams({ ...(name === "board" ? {} : { tab: name }), ...(suite ? { suite } : {}) }));
};

// A run that has just been drawn brings its board into view, so that the other tabs open on that.
new MutationObserver(() => {
  const query = here();
  const mark = document.querySelector(`[data-boards][data-tab="${CSS.escape(tabOf(query))}"]:not([data-followed])`);
  if (!mark) return;
  mark.dataset.followed = "";
  const boards = JSON.parse(mark.dataset.boards);
  if (!boards.length || boards.includes(suite)) return;
  [suite] = boards;
  if (!BY_SUITE.includes(tabOf(query)) && !query.has("suite")) return;
  if (suite) query.set("suite", suite);
  else query.delete("suite");
  go(query, { byControl: true, replaces: true });
}).observe(document.body, { subtree: true, childList: true, attributeFilter: ["data-followed"] });

// Where the browser denies the clipboard, as it may to a frame or over plain HTTP, the link is shown to be copied by hand.
const copy = async (link) => {
  link.parentElement.querySelector(".copied")?.remove();
  const sign = Object.assign(document.createElement("span"), { className: "copied", role: "status" });
  link.after(sign);
  try {
    await navigator.clipboard.writeText(link.href);
    sign.textContent = "✓ Link copied";
    setTimeout(() => sign.remove(), 4000);
  } catch {
    const box = Object.assign(document.createElement("input"), { value: link.href, readOnly: true, ariaLabel: "Link" });
    sign.append("Copy it from here: ", box);
    box.select();
  }
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("[role=tab], .overflow-dropdown button");
  const name = button && Object.keys(titles).find((key) => titles[key] === button.textContent.trim());
  if (name) return openTab(name);

  const link = event.target.closest(".tb a[href^='?']") ?? event.target.closest("tr[data-position]")?.querySelector("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hasAttribute("data-permalink")) return copy(link);
  const query = queryOf(link.search);
  const isElsewhere = tabOf(query) !== tabOf(here()) || query.get("model") !== here().get("model");
  const target = link.closest("[data-scroll]")?.dataset.scroll;
  go(query);
  if (isElsewhere) window.scrollTo({ top: 0 });
  else if (target) document.getElementById(target)?.scrollIntoView({ block: "start" });
}, true);

// Gradio draws each plot anew, so its points are given their links when the pointer first reaches it.
document.addEventListener("pointerover", (event) => {
  isTouch = event.pointerType === "touch";
  const figure = event.target.closest?.(".js-plotly-plot");
  if (!figure?.on || figure.leads) return;
  figure.leads = true;
  let lastTapped = null;
  figure.on("plotly_click", ({ points: [{ customdata: link, curveNumber, pointNumber }] }) => {
    // A finger cannot hover, so its first tap only shows the label.
    const wasShown = !isTouch || lastTapped === `${curveNumber} ${pointNumber}`;
    lastTapped = `${curveNumber} ${pointNumber}`;
    if (typeof link !== "string" || !wasShown) return;
    if (link.startsWith("?")) {
      go(queryOf(link));
      window.scrollTo({ top: 0 });
    } else if (link.startsWith("https://huggingface.co/")) window.open(link, "_blank", "noopener");
  });
});

// The list of tasks is narrowed as its box is typed in, Enter opens the first that is left, and it closes on any click.
const taskList = () => document.querySelector("#suites details");
document.addEventListener("input", ({ target }) => {
  if (!taskList()?.contains(target)) return;
  const words = target.value.toLowerCase().split(/\s+/);
  for (const item of taskList().querySelectorAll("li")) {
    const name = `${item.firstChild.firstChild.textContent} ${queryOf(item.firstChild.search).get("suite")}`.toLowerCase();
    item.hidden = !words.every((word) => name.includes(word));
  }
});
document.addEventListener("keydown", ({ target, key }) => {
  if (!taskList()?.contains(target)) return;
  if (key === "Enter" && target.matches("input")) taskList().querySelector("li:not([hidden]) a")?.click();
  if (key === "Escape") taskList().open = false;
});
document.addEventListener("click", ({ target }) => {
  const list = taskList();
  if (list && (!list.contains(target) || target.closest("a"))) list.open = false;
  else if (list && target.closest("summary")) setTimeout(() => list.querySelector("input").focus());
});

document.addEventListener("input", (event) => (lastTyped = event.target.value), true);

// A tab that was drawn while the board's rows were loading is drawn again when they have come.
setInterval(() => {
  const mark = document.querySelector("#redraw-mark [data-drawn-without-rows]:not([data-asked])");
  if (!mark || document.querySelector("#status [data-loading]")) return;
  mark.dataset.asked = "";
  follow(true);
}, 250);

window.addEventListener("popstate", () => {
  typingIn = lastTyped = null;
  follow();
});
window.tinyboard = { set, follow };
