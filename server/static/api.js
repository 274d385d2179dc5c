// Calls the server that the page came from. A failure is an Error whose message can be shown as it is.

const NO_KEY = "This server needs a key. Enter yours in the Key field.";
const WRONG_KEY = "That key is wrong. Enter one of the keys that the server was started with (--api-key).";
const INVALID_KEY = "That key is wrong: it has a character that no key can have. Enter it again.";
const UNREACHABLE = "Cannot reach the server. Start it with `foretype serve`.";
const SILENT = "The server is not answering. If that lasts, see its log and restart it.";
const NOT_OURS = "Something other than Foretype answered, such as a proxy or a sign-in page. Reload this page.";
const HTML = /<(!doctype|html|head|body|h1)\b/i;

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
  if (reply.ok && reply.headers.get("Content-Type")?.startsWith("text/html")) throw new Error(NOT_OURS);
  if (reply.ok) return reply;
  const { status } = reply;
  const message = messageOf(await reply.json().catch(() => null));
  if (!message) throw Object.assign(new Error(proxyFailure(status)), { status });
  if (status === 401) throw Object.assign(new Error(key ? WRONG_KEY : NO_KEY), { status, isWrongKey: Boolean(key) });
  throw Object.assign(new Error(message), { status });
}

export async function callForJson(path, body, signal) {
  return (await call(path, body, signal)).json().catch((error) => {
    throw error.name === "AbortError" ? error : new Error(error.name === "SyntaxError" ? NOT_OURS : SILENT);
  });
}

// A proxy may wrap its own error page in JSON like ours.
function messageOf(failure) {
  const message = failure?.error?.message;
  return typeof message === "string" && !HTML.test(message) ? message : null;
}

function proxyFailure(status) {
  if (status === 401) return "A proxy wants you to sign in. Reload this page, or enter your key in the Key field.";
  return `The server answered ${status}. See its log, and that of any proxy before it.`;
}

function parsed(data) {
  try {
    return JSON.parse(data);
  } catch {
    throw new Error(NOT_OURS);
  }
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
    for (const frame of frames.filter((frame) => frame.startsWith("data: "))) {
      const data = frame.slice("data: ".length);
      if (data === "[DONE]") return;
      const event = parsed(data);
      if (event.error) throw new Error(messageOf(event) ?? NOT_OURS);
      yield event;
    }
  }
}
