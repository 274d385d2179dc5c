// Calls the server that the page came from. A failure is an Error whose message can be shown as it is.

const NO_KEY = "This server needs a key. Enter yours in the Key field.";
const WRONG_KEY = "That key is wrong. Enter one of the keys that the server was started with (--api-key).";
const INVALID_KEY = "That key is wrong: it has a character that no key can have. Enter it again.";
const UNREACHABLE = "Cannot reach the server. Start it with `foretype serve`.";
const SILENT = "The server is not answering. If that lasts, see its log and restart it.";

// An Error for a refused request also has the HTTP `status`, and `isWrongKey` if a key was given and refused.
export async function call(path, body, signal) {
  const key = document.getElementById("key").value.trim();
  if (/[^ -~]/.test(key)) throw Object.assign(new Error(INVALID_KEY), { status: 401, isWrongKey: true });
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const options = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  let reply;
  try {
    reply = await fetch(path, { ...options, signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(error.name === "TimeoutError" ? SILENT : UNREACHABLE);
  }
  if (reply.ok) return reply;
  const { status } = reply;
  if (status === 401) throw Object.assign(new Error(key ? WRONG_KEY : NO_KEY), { status, isWrongKey: Boolean(key) });
  const failure = await reply.json().catch(() => null);
  const message =
    failure?.error?.message ?? `The server answered ${status}. See its log, and that of any proxy before it.`;
  throw Object.assign(new Error(message), { status });
}

export async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  const cut = new Error("The connection was lost before the reply ended. Ask again.");
  for (let rest = ""; ; ) {
    const { value, done } = await reader
      .read()
      .catch((error) => Promise.reject(error.name === "AbortError" ? error : cut));
    if (done) throw cut;
    const frames = (rest + value).split("\n\n");
    rest = frames.pop();
    for (const data of frames.map((frame) => frame.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}
