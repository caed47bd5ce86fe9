// The dialog: opening an episode, stepping through those that match, and closing at the row.

const dialog = byId("episode");
const dialogBody = byId("episode-body");

// The spot that is open, or null.
let opened = null;

/** Where Previous and Next stop: at each cell that matches. Grades are reviewed one by one, so then at each reply. */
function stopsOf(problem) {
  const isReview = [...GRADE_FLAGS, "explained"].includes(filters.show);
  return shownVariants.flatMap((variant) => {
    const episodes = cellMatches(problem, variant) ? tellingEpisodes(problem, variant) : [];
    return episodes.slice(0, isReview ? undefined : 1).map((episode) => ({ problem, variant, episode }));
  });
}

/** The stop after the open spot for a `direction` of 1, and the one before it for -1. */
function neighbour(direction) {
  const { problem, variant, episode } = opened;
  const stops = stopsOf(problem);
  const inCell = stops.filter((stop) => stop.variant === variant);
  const here = inCell.find((stop) => stop.episode.repeat === episode.repeat) ?? inCell[0];
  const inOrder = (spots) => (direction > 0 ? spots : spots.toReversed());
  const isBeyond = (stop) => direction * (stop.variant.column - variant.column) > 0;
  const inRow = here ? stops[stops.indexOf(here) + direction] : inOrder(stops).find(isBeyond);
  const nextProblem = matching[matching.indexOf(problem) + direction];
  return inRow ?? (nextProblem && inOrder(stopsOf(nextProblem))[0]);
}

async function openEpisode(spot) {
  opened = spot;
  saveAddress();
  const view = await episodeView(spot);
  if (opened !== spot) return; // another was asked for in the meantime

  say(byId("episode-title"), `${spot.problem.dataset} / ${spot.problem.id}`);
  byId("position").value = `problem ${withCommas(matching.indexOf(spot.problem) + 1)} of ${withCommas(matching.length)}`;
  const hadFocus = document.activeElement;
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  dialogBody.replaceChildren(view);
  document.documentElement.classList.add("behind-dialog");
  if (!dialog.open) dialog.showModal();
  else if (!hadFocus.isConnected || hadFocus.disabled) dialogBody.focus();
  dialogBody.scrollTop = 0;
}

function step(direction) {
  const spot = opened && neighbour(direction);
  if (spot) openEpisode(spot);
}

function closeEpisode() {
  const last = opened;
  opened = null;
  dialog.close();
  document.documentElement.classList.remove("behind-dialog");
  if (last) goToCell(last);
  saveAddress();
}

function jumpToMark() {
  const marked = dialogBody.querySelector(".now .fault") ?? dialogBody.querySelector(".now .failed");
  marked?.focus({ preventScroll: true });
  (marked?.querySelector(".marked") ?? marked)?.scrollIntoView({ block: "center" });
}

const DIALOG_KEYS = {
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  j: () => step(1),
  k: () => step(-1),
  m: jumpToMark,
  Escape: closeEpisode,
};

function onDialogKey(event) {
  const action = DIALOG_KEYS[event.key];
  // With Shift, an arrow selects text.
  if (!action || hasModifier(event) || event.shiftKey) return;
  event.preventDefault();
  action();
}
