// Calls the server that the page came from. A failure is an Error whose message can be shown as it is.

export async function call(path, body, signal) {
  const key = document.getElementById("key").value.trim();
  if (/[^ -~]/.test(key)) throw Object.assign(new Error("The key has a character that a key cannot have."), { status: 401 });
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const options = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  let reply;
  try {
    reply = await fetch(path, { ...options, signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("Cannot reach the server. Start it with `foretype serve`.");
  }
  if (reply.ok) return reply;
  const failure = await reply.json().catch(() => null);
  const message = reply.status === 401 ? "This server needs a key. Enter yours." : failure?.error?.message;
  throw Object.assign(new Error(message ?? `The server answered ${reply.status}.`), { status: reply.status });
}

export async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  const cut = new Error("The connection was lost before the reply ended.");
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch((error) => Promise.reject(error.name === "AbortError" ? error : cut));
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
