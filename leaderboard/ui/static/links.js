// Follow the page's own links without a reload, which would lose the visitor's uploads.
const follow = () => trigger("click", { query: location.search.slice(1) });

const withTheme = (query) => {
  const url = new URL(query, location.href);
  const theme = new URLSearchParams(location.search).get("__theme");
  if (theme) url.searchParams.set("__theme", theme);
  return url.href.replace(/\?$/, "");
};

document.addEventListener("click", (event) => {
  const link = event.target.closest(".tb a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hasAttribute("data-permalink")) {
    navigator.clipboard?.writeText(link.href).then(() => (link.textContent = "Link copied"), () => {});
    return;
  }
  const fromBelow = link.closest("#board") === null || link.closest("tbody, .pager") !== null;
  history.pushState(null, "", withTheme(link.getAttribute("href")));
  follow();
  if (fromBelow) window.scrollTo({ top: 0 });
});

window.addEventListener("popstate", follow);

// Keep the address bar on whatever is in view, so that reloading or sharing it shows the same.
let last = null;
setInterval(() => {
  const tab = [...document.querySelectorAll("[id$='-tab'][role=tabpanel]")].find((panel) => panel.offsetParent);
  if (!tab) return;
  const own = tab.querySelector("[data-permalink]")?.getAttribute("href");
  const query = own ?? (tab.id === "board-tab" ? null : `?tab=${tab.id.replace(/-tab$/, "")}`);
  if (query !== null && query !== last) history.replaceState(null, "", withTheme((last = query)));
}, 300);
