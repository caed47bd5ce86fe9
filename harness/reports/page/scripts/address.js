// The address holds the filters and the open episode, so a link brings both back.
// In the history, an episode that was opened within the page is one entry on top of its grid, so that Back closes it.

const ON_TOP_OF_GRID = "episode";

// The browser goes back in its own time. Until it has, nothing may be written to the entry that it is leaving.
let isGoingBack = false;
// Browsers skip an entry that is pushed while the page loads.
let hasStarted = false;

function addressOf(spot) {
  const parts = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  if (spot) {
    const { problem, variant, episode } = spot;
    const names = { dataset: problem.dataset, problem: problem.id, model: variant.model, prompt: variant.prompt };
    for (const [name, value] of Object.entries(names)) parts.set(name, value);
    parts.set("effort", variant.effort ?? "");
    parts.set("repeat", episode.repeat);
  }
  return parts.size ? `#${parts}` : location.href.split("#")[0];
}

function saveAddress() {
  if (isGoingBack) return;
  const isOnTop = history.state === ON_TOP_OF_GRID;
  if (opened && !isOnTop && hasStarted) {
    history.replaceState(null, "", addressOf(null));
    history.pushState(ON_TOP_OF_GRID, "", addressOf(opened));
  } else if (!opened && isOnTop) {
    isGoingBack = true;
    history.back();
  } else {
    history.replaceState(history.state, "", addressOf(opened));
  }
}

/** An address may leave out all but the problem. Returns its `spot`, or else a `fault` that says why there is none. */
function spotAt(wanted) {
  const agrees = (name, value) => !wanted.has(name) || wanted.get(name) === String(value ?? "").toWellFormed();
  const problem = problems.find((each) => agrees("problem", each.id) && agrees("dataset", each.dataset));
  const name = [wanted.get("dataset"), wanted.get("problem")].filter(Boolean).join("/");
  if (!problem) return { fault: `This link names the problem “${name}”, which is not in this run.` };

  const isNamed = (variant) => ["model", "prompt", "effort"].every((part) => agrees(part, variant[part]));
  for (const variant of [...shownVariants, ...variants].filter(isNamed)) {
    const episodes = [...tellingEpisodes(problem, variant), ...episodesOf(problem, variant)];
    const episode = episodes.find((each) => agrees("repeat", each.repeat));
    if (episode) return { spot: { problem, variant, episode } };
  }
  return { fault: `This link names a variant or a repeat of “${name}” that is not in this run.` };
}

const partsOf = (hash) => new URLSearchParams(hash.includes("=") ? hash.slice(1) : "");

/** Makes the page show what the address says. */
async function followAddress() {
  const wanted = partsOf(location.hash);
  if (wanted.has("search")) await completeQuestions();
  const faults = setFilters(wanted);
  if (FILTERS.some((name) => form.elements[name].value !== filters[name])) applyFilters();

  const { spot, fault } = wanted.has("problem") ? spotAt(wanted) : {};
  if (fault) faults.push(fault);
  say(byId("notice"), faults.join(" "));
  if (spot) {
    // The dialog closes at the episode's row, so the grid must have it.
    if (!matching.includes(spot.problem) || !shownVariants.includes(spot.variant)) {
      form.reset();
      applyFilters();
    }
    openEpisode(spot);
  } else if (opened) {
    closeEpisode();
  }
  if (faults.length) goToSection("problems");
}

function applyFilters() {
  readFilters();
  drawGrid();
}

function onHistoryStep() {
  const wasOpen = isGoingBack || opened;
  if (isGoingBack) {
    isGoingBack = false;
    saveAddress();
  } else {
    followAddress();
  }
  // After this event the browser scrolls to where it was before the episode, which may be far from its row.
  if (wasOpen) setTimeout(() => gridRows.contains(document.activeElement) && focusCell(document.activeElement));
}

function goToSection(id) {
  byId(id).focus({ preventScroll: true });
  byId(id).scrollIntoView();
}

function onLinkClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || hasModifier(event) || event.shiftKey) return;
  event.preventDefault();
  const wanted = partsOf(link.hash);
  if (!wanted.size) {
    goToSection(link.hash.slice(1));
  } else if (link.closest("#grid, #episode")) {
    openEpisode(spotAt(wanted).spot);
  } else {
    history.pushState(null, "", link.hash);
    followAddress();
    goToSection("problems");
  }
}
