// Calls the server that the page came from. A failure is an Error whose message can be shown as it is.

export async function call(path, body, signal) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let reply;
  try {
    reply = await fetch(path, { ...options, signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("Cannot reach the server. Start it with `foretype serve`.");
  }
  if (reply.ok) return reply;
  const failure = await reply.json().catch(() => null);
  throw new Error(failure?.error?.message ?? `The server answered ${reply.status}.`);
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
