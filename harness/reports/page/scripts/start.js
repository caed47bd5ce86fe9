// What each event does, and the first drawing.

function onFiltersChanged() {
  say(byId("notice"), "");
  applyFilters();
  saveAddress();
}

function resetFilters() {
  form.reset();
  onFiltersChanged();
  form.elements.search.focus({ preventScroll: true });
}

function onPageKey(event) {
  if (dialog.open) return onDialogKey(event);
  if (event.key !== "/" || hasModifier(event) || event.target.matches("input")) return;
  event.preventDefault();
  goToSection("problems");
  form.elements.search.focus();
}

function enterGrid(event) {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  const first = gridRows.querySelector(".cell:not(.receded)");
  if (first) focusCell(first);
}

async function start() {
  for (const link of document.querySelectorAll("[data-cause]")) link.title = explanationOf(link.dataset.cause);
  offerFilters();
  const wanted = partsOf(location.hash);
  // Only a search needs the whole questions, so nothing else waits for them.
  if (wanted.has("search")) await completeQuestions();
  followAddress();
  if (wanted.size) byId("problems").scrollIntoView();
  if (wanted.has("search")) return;
  await completeQuestions();
  if (searchPattern) applyFilters();
}

form.addEventListener("input", onFiltersChanged);
form.addEventListener("submit", (event) => event.preventDefault());
form.elements.search.addEventListener("keydown", enterGrid);
byId("clear").addEventListener("click", resetFilters);
byId("reset").addEventListener("click", resetFilters);
gridRows.addEventListener("keydown", moveFocus);

byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", closeEpisode);
// A phone's back gesture cancels a dialog.
dialog.addEventListener("cancel", closeEpisode);
// Its header and body fill the dialog, so only a press on the backdrop has the dialog itself as its target.
dialog.addEventListener("mousedown", (event) => {
  if (event.target !== dialog) return;
  event.preventDefault();
  closeEpisode();
});

addEventListener("keydown", onPageKey);
addEventListener("click", onLinkClick);
addEventListener("popstate", onHistoryStep);

start();
