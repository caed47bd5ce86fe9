"use strict";
// Text from datasets and models only ever enters the page as text nodes, through `h`.

const data = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("filters");
const grid = document.querySelector("#grid tbody");
const more = document.getElementById("more");
const dialog = document.getElementById("episode");
const PAGE = 100;
const STATES = { 1: ["good", "✓"], 0: ["bad", "✗"], "-1": ["open", "?"] };
const STATUSES = {
  other_route: "another valid route",
  failed: "failed",
  wrong_operand: "a number from nowhere",
  wrong_step: "no part of a solution",
  follows_fault: "carries on from a fault",
};

function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const variants = data.variants.map((v) => ({ ...v, broke: new Set(v.broke), fixed: new Set(v.fixed) }));
const problems = data.problems.map(([dataset, id, question, tags, cells, baseline]) => ({ dataset, id, question, tags, cells, baseline }));
const toEpisode = ([repeat, state, label, place]) => ({ repeat, state, label: data.labels[label], place });
const nameOf = (v) => [v.model, v.prompt, v.effort].filter(Boolean).join(" / ");
const changeOf = (p, v) => ["broke", "fixed"].find((change) => v[change].has(p.id) || v[change].has(`${p.dataset}/${p.id}`));

function linkTo(problem, variant, repeat) {
  const { model, prompt, effort } = variant;
  return "#" + new URLSearchParams({ dataset: problem.dataset, problem: problem.id, model, prompt, effort: effort ?? "", repeat });
}

// The grid

function cellMatches(problem, column, show, cause) {
  const cell = problem.cells[column];
  const has = (state) => cell.some((episode) => episode[1] === state);
  if (cause && !cell.some((episode) => data.labels[episode[2]] === cause)) return false;
  if (show === "broke" || show === "fixed") return changeOf(problem, variants[column]) === show;
  return { "": true, wrong: has(0), flaky: has(0) && has(1), unscored: has(-1) }[show];
}

function cellOf(problem, column) {
  const episodes = problem.cells[column].map(toEpisode);
  if (!episodes.length) return h("td", {}, "-");
  const right = episodes.filter((e) => e.state === 1).length;
  const shown = episodes.find((e) => e.label && e.label === form.cause.value) ?? episodes.find((e) => e.state !== 1) ?? episodes[0];
  const [tone, mark] = right && right < episodes.length ? ["open", "◐"] : STATES[shown.state];
  const words = [mark, episodes.length > 1 && `${right}/${episodes.length}`, shown.label ?? (shown.state ? "correct" : "wrong")];
  const change = changeOf(problem, variants[column]);
  const attributes = { class: `cell ${tone}`, href: linkTo(problem, variants[column], shown.repeat) };
  return h("td", {}, h("a", attributes, words.filter(Boolean).join(" "), change && h("strong", {}, change)));
}

let matching = [];

function showMore() {
  for (const problem of matching.slice(grid.rows.length, grid.rows.length + PAGE)) {
    const heading = h("th", { scope: "row", title: problem.dataset }, problem.id, h("span", { class: "note" }, problem.question));
    grid.append(h("tr", {}, heading, variants.map((_, column) => cellOf(problem, column))));
  }
  more.hidden = grid.rows.length >= matching.length;
}

function applyFilters() {
  const [search, show, cause, tag] = ["search", "show", "cause", "tag"].map((name) => form[name].value);
  const needle = search.trim().toLowerCase();
  matching = problems.filter(
    (p) =>
      (!tag || p.tags.includes(tag)) &&
      (!needle || `${p.dataset}/${p.id} ${p.question}`.toLowerCase().includes(needle)) &&
      variants.some((_, column) => cellMatches(p, column, show, cause)),
  );
  form.found.value = `${matching.length.toLocaleString("en")} of ${problems.length.toLocaleString("en")} problems`;
  grid.replaceChildren();
  showMore();
}

function moveFocus(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const cell = event.target.closest("td");
  if (!step || !cell || event.altKey) return;
  event.preventDefault();
  grid.rows[cell.parentNode.sectionRowIndex + step[0]]?.cells[cell.cellIndex + step[1]]?.querySelector("a")?.focus();
}

// An episode

async function transcriptAt(place) {
  if (place < 0) return null;
  const bytes = Uint8Array.from(atob(data.chunks[Math.floor(place / data.chunk)]), (c) => c.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  // JSON.parse would round a long integer, and its last digit may be the fault.
  const exact = (token) => (/^-?\d{16,}$/.test(token) ? `{"\\u0000digits":"${token}"}` : token);
  return JSON.parse(text.split("\n")[place % data.chunk].replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, exact));
}

const asText = (value) => JSON.stringify(value).replace(/\{"\\u0000digits":"(-?\d+)"\}/g, "$1");

function callOf(row, call, index) {
  const isObject = call.arguments && typeof call.arguments === "object";
  const given = isObject ? Object.entries(call.arguments).map(([name, value]) => `${name}=${asText(value)}`).join(", ") : call.arguments;
  const trace = row.trace?.[index];
  const sources = Object.entries(trace?.sources ?? {}).filter(([, source]) => source);
  const notes = [...sources.map(([name, source]) => `${name}: ${source}`), STATUSES[trace?.status]].filter(Boolean);
  const atFault = row.cause_call === index + 1;
  return h(
    "div",
    { class: atFault ? "call fault" : "call" },
    atFault && h("strong", {}, "✗ First wrong step"),
    h("pre", {}, `${index + 1}. ${call.name}(${given}) → ${call.result === null ? "no result was sent" : asText(call.result)}`),
    h("p", { class: "note" }, notes.join(" · ")),
  );
}

function turnsOf(row) {
  return Array.from({ length: row.turns ?? 0 }, (_, index) => {
    const turn = index + 1;
    const text = (turn === row.turns && row.reply) || row.turn_texts?.[turn];
    const calls = (row.tool_calls ?? []).map((call, number) => call.turn === turn && callOf(row, call, number));
    const empty = !text && !calls.some(Boolean) && h("p", { class: "note" }, "An empty reply.");
    return h("li", { class: "card" }, h("p", { class: "note" }, `Turn ${turn}`), text && h("pre", {}, text), calls, empty);
  });
}

function sideOf(title, episode, row) {
  const [tone, mark] = STATES[episode.state];
  const verdict = `${mark} ${["Not scored", "Wrong", "Correct"][episode.state + 1]}${episode.label ? `: ${episode.label}` : ""}`;
  const facts = !row
    ? { transcript: "Left out to keep this page small. `harness show` prints it." }
    : {
        extracted: episode.state >= 0 && row.outcome && (row.extracted ?? `nothing (${row.outcome})`),
        expected: row.expected && [row.expected].flat().join(", "),
        why: row.error ?? row.cause_detail,
        grading: row.grade_reason,
        "without tools": row.steps_without_tools?.join("; "),
        turns: row.turns && `${row.turns}${row.min_turns ? `; the fewest with tools is ${row.min_turns}` : ""}`,
        tokens: row.input_tokens && `${row.input_tokens} in, ${row.output_tokens} out`,
      };
  const list = Object.entries(facts).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, String(value))] : []));
  const result = h("div", { class: `result ${tone}` }, h("strong", {}, verdict), h("dl", {}, list));
  return h("article", {}, h("h3", {}, title), result, row && h("ol", { class: "turns" }, turnsOf(row)));
}

async function followLink() {
  const hash = location.hash;
  const wanted = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  const problem = problems.find((p) => p.dataset === wanted.dataset && p.id.toWellFormed() === wanted.problem);
  const column = variants.findIndex((v) => ["model", "prompt", "effort"].every((part) => (v[part] ?? "") === wanted[part]));
  const episodes = (problem?.cells[column] ?? []).map(toEpisode);
  const episode = episodes.find((e) => e.repeat === Number(wanted.repeat));
  if (!episode) return dialog.close();

  const variant = variants[column];
  const earlier = (problem.baseline[column] ?? []).map(toEpisode);
  // Repeats are separate draws, so the telling one to set beside this is one that ended otherwise.
  const before = earlier.find((e) => e.place === episode.place && e.repeat === episode.repeat) ?? earlier.find((e) => e.state !== episode.state) ?? earlier[0];
  const [row, baseRow] = await Promise.all([transcriptAt(episode.place), before && transcriptAt(before.place)]);
  if (hash !== location.hash) return;

  const repeats = episodes.map((e) => {
    const attributes = { class: `cell ${STATES[e.state][0]}`, href: linkTo(problem, variant, e.repeat), "aria-current": e === episode && "true" };
    return h("a", attributes, `${STATES[e.state][1]} repeat ${e.repeat}`);
  });
  const baseTitle = before && `Baseline${baseRow ? `: ${nameOf(baseRow)}` : ""}${earlier.length > 1 ? `, repeat ${before.repeat}` : ""}`;
  const body = h(
    "div",
    {},
    h("pre", { class: "card" }, row?.question ?? problem.question),
    episodes.length > 1 && h("nav", { "aria-label": "Repeats" }, repeats),
    document.getElementById(`diff-${column}`)?.content.cloneNode(true),
    h("div", { class: "sides" }, before && sideOf(baseTitle, before, baseRow), sideOf(`${before ? "Now: " : ""}${nameOf(variant)}`, episode, row)),
    h("p", { class: "note" }, h("a", { href: hash }, "Link to this episode")),
  );
  document.getElementById("episode-title").textContent = `${problem.dataset} / ${problem.id}`;
  document.getElementById("episode-body").replaceChildren(body);
  if (dialog.open) body.querySelector("[aria-current]")?.focus();
  else dialog.showModal();
}

for (const label of data.labels.filter(Boolean).sort()) form.cause.append(new Option(label, label));
for (const tag of [...new Set(problems.flatMap((p) => p.tags))].sort()) form.tag.append(new Option(tag, tag));
form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
grid.addEventListener("keydown", moveFocus);
dialog.addEventListener("click", (event) => event.target === dialog && (event.offsetX < 0 || event.offsetX > dialog.offsetWidth) && dialog.close());
dialog.addEventListener("close", () => location.hash.includes("=") && history.replaceState(null, "", location.href.split("#")[0]));
addEventListener("hashchange", followLink);
applyFilters();
followLink();
