// Calls to the service that served this script.

const TIMEOUT_MS = 5000;
export const tag = document.currentScript;

// Plain text needs no preflight, and `keepalive` lets a call outlast the page.
export async function post(path, body) {
  const reply = await fetch(new URL(path, tag.src), {
    method: "POST",
    body: JSON.stringify(body),
    credentials: "omit",
    keepalive: true,
    referrerPolicy: "no-referrer",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(answer.error), { status: reply.status });
  return answer;
}

// No failure reaches the page's own error handlers.
export const warn = (error) => console.warn(`nextread: ${error.message}`);
