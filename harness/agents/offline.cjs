// The offline guard's part in Node.js, whose `fetch` and `http` ignore the proxy variables. See offline.py.
const { proxy, allowed, path } = JSON.parse(process.env.HARNESS_OFFLINE);
const modelPath = new RegExp(path);

function check(method, address) {
  const url = new URL(address);
  if (method !== "POST" || !modelPath.test(url.pathname)) return;
  if (allowed.includes(url.host) || allowed.includes(url.hostname)) return;
  // Told by another process, since this one must not go back to its event loop, which would send the request.
  const tell = "require('http').request(process.argv[1], { method: 'POST', path: process.argv[2] }, () => process.exit()).end()";
  require("child_process").spawnSync(process.execPath, ["-e", tell, proxy, url.origin + url.pathname], { env: {} });
  process.exit(1);
}

require("diagnostics_channel").subscribe("undici:request:create", ({ request }) => {
  check(request.method, new URL(request.path, request.origin));
});
const { prototype } = require("http").ClientRequest;
const { onSocket } = prototype;
prototype.onSocket = function (...given) {
  check(this.method, new URL(this.path, `${this.protocol}//${this.getHeader("host") ?? this.host}`));
  return onSocket.apply(this, given);
};
