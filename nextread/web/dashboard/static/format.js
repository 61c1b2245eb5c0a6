// Numbers and times, as text.

const orDash = (format) => (value) => (value == null ? "–" : format(value));
export const count = orDash((value) => Math.round(value).toLocaleString("en"));
export const rate = orDash((value) => (value < 10 ? value.toFixed(1) : count(value)));
export const percent = orDash((value) => `${(100 * value).toFixed(1)}%`);
export const decimal = orDash((value) => value.toFixed(3));
export const duration = orDash((ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`));
export const moment = orDash((ms) => new Date(ms).toISOString().slice(0, 16).replace("T", " "));
export const localMoment = orDash((ms) => new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));
