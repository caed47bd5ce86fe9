// Commands to paste into a shell.

/** One word of a POSIX shell, whatever it holds. */
function quoted(word) {
  if (/^[\w@%+:,./-]+$/.test(word)) return word;
  if (printable(word) === word && !/[\t\r\n]/.test(word)) return `'${word.replaceAll("'", `'"'"'`)}'`;
  // What cannot be seen would not survive being copied, so its bytes are spelled out.
  const spell = (byte) => (/[\w -]/.test(String.fromCharCode(byte)) ? String.fromCharCode(byte) : octal(byte));
  return `$'${[...new TextEncoder().encode(word)].map(spell).join("")}'`;
}

const octal = (byte) => "\\" + byte.toString(8).padStart(3, "0");

/** The run is the folder that this page was opened from. The commands read reports/latest unless told otherwise. */
function runOption() {
  if (location.protocol !== "file:") return [];
  const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
  const withoutSlashBeforeDrive = folder.replace(/^\/(?=[A-Za-z]:)/, "");
  return folder.endsWith("/reports/latest") ? [] : ["--run", withoutSlashBeforeDrive];
}

function commandFor(name, { problem, variant, episode }, ...options) {
  options.push("--dataset", problem.dataset, "--model", variant.model, "--prompt", variant.prompt);
  options.push("--effort", variant.effort || "unset", "--repeat", String(episode.repeat), ...runOption());
  const words = problem.id.startsWith("-") ? [...options, "--", problem.id] : [problem.id, ...options];
  return ["harness", name, ...words].map(quoted).join(" ");
}

function commandBlock(command) {
  const text = element("code", {}, command);
  const copy = button("Copy", async () => {
    // Selected too, since a page that is served without HTTPS may not write to the clipboard.
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(command).then(() => (copy.textContent = "Copied"), () => {});
  });
  return element("div", { class: "command" }, text, copy);
}
