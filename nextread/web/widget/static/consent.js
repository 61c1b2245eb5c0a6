// The reader's token, which exists only with their consent.
import { post, tag } from "./service.js";

const STORE = "nextread";
const IS_ROBOT = /bot[/-]|crawler|spider/i.test(navigator.userAgent);
let issuing = null;

export const hasConsent = () => /^(yes|true)$/i.test(tag.dataset.consent) && !IS_ROBOT;

// Null without consent, and where the browser allows no storage.
export function stored() {
  try {
    return hasConsent() ? { ...JSON.parse(localStorage.getItem(STORE)) } : null;
  } catch {
    return null;
  }
}

export function store(changes) {
  const before = stored();
  if (before) localStorage.setItem(STORE, JSON.stringify({ ...before, ...changes }));
}

export const isRefusal = (answer) => /^(no|false)$/i.test(answer);

export function forgetIfRefused(...earlierAnswers) {
  if ([tag.dataset.consent, ...earlierAnswers].some(isRefusal)) localStorage.removeItem(STORE);
}

// Everyone on the page waits for the same new token.
async function tokenOtherThan(stale) {
  if (stored() && stored().token === stale) {
    issuing ??= post("readers", {})
      .then(store)
      .finally(() => {
        issuing = null;
      });
    await issuing;
  }
  return stored()?.token;
}

// Gives null if there is no reader. A token that the service does not know is replaced.
export async function postAsReader(path, body) {
  const send = (token) => (token ? post(path, { ...body, token }) : null);
  const token = await tokenOtherThan(undefined);
  try {
    return await send(token);
  } catch (error) {
    if (error.status !== 401) throw error;
    return send(await tokenOtherThan(token));
  }
}
