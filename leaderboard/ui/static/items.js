// A click on a row shows that item above the table.
element.addEventListener("click", (event) => {
  const row = event.target.closest("tr[data-position]");
  if (!row) return;
  trigger("click", { position: Number(row.dataset.position) });
  document.getElementById("item")?.scrollIntoView({ block: "center", behavior: "smooth" });
});
