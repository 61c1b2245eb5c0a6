// Calls to the API, and the login that they may need. The key itself is never stored.
import { byId, fill } from "./dom.js";

const SESSION = "nextread-session";
const TIMEOUT_MS = 15000;
const REFRESH_MS = 3000;
let clockOffsetMs = 0;

// An editor's own clock may be wrong.
export const serverNow = () => Date.now() + clockOffsetMs;

async function send(path, { method, body, key = localStorage.getItem(SESSION) }) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  clockOffsetMs = Date.parse(response.headers.get("Date")) - Date.now() || 0;
  if (response.ok) return response.json();
  if (response.status === 401) askForKey();
  const failure = await response.json().catch(() => ({}));
  const reason = failure.error ?? `${response.status} ${response.statusText}`;
  throw Object.assign(new Error(reason), { status: response.status });
}

export const call = (path, method = "GET", body = undefined) => send(path, { method, body });

// Now, and again after each pause, while the page is in view and no login is asked for.
export async function keepRefreshing(refresh) {
  try {
    if (!document.hidden && byId("login").hidden) await refresh();
  } finally {
    setTimeout(() => keepRefreshing(refresh), REFRESH_MS);
  }
}

function askForKey() {
  if (!byId("login").hidden) return;
  for (const part of document.querySelectorAll("main, header > :is(p, button)")) part.hidden = true;
  byId("login").hidden = false;
  byId("key").focus();
}

async function logIn(event) {
  event.preventDefault();
  try {
    const { session } = await send("v1/session", { method: "POST", key: encodeHeader(byId("key").value.trim()) });
    localStorage.setItem(SESSION, session);
    location.reload();
  } catch (error) {
    fill("login-error", error.message);
  }
}

// A key is ASCII, and a browser refuses to send much else.
const encodeHeader = (key) => key.replace(/[^ -~]/g, "?");

async function logOut() {
  await call("v1/session", "DELETE").catch(console.warn);
  localStorage.removeItem(SESSION);
  location.reload();
}

byId("login").addEventListener("submit", logIn);
byId("logout").addEventListener("click", logOut);
byId("logout").hidden = !localStorage.getItem(SESSION);
addEventListener("storage", ({ key }) => key === SESSION && location.reload()); // in another tab
