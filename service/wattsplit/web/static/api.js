// Talking to the server. The token is kept per origin and never in a cookie, which other ports
// on the same host would be sent.

import { el } from "./dom.js";

const TOKEN = "wattsplit.token";
const TIMEOUT_MS = 30_000;

export const saveToken = (token) => localStorage.setItem(TOKEN, token.trim());
export const hasToken = () => Boolean(localStorage.getItem(TOKEN));
export const forgetToken = () => localStorage.removeItem(TOKEN);
export const meterPath = (id, rest = "") => `meters/${encodeURIComponent(id)}${rest}`;

/** A link's token replaces the saved one only if the server does not refuse it. */
export async function offerToken(token) {
  const answer = await get("meters", { limit: 1 }, token).catch((error) => error);
  const isRefused = answer instanceof Error && (answer.status ?? 401) === 401;
  if (!isRefused || !hasToken()) saveToken(token);
}

/** Throws an Error, with `status` if the server refused. `options` are those of `fetch`. */
export async function request(path, query = {}, { headers, token, ...options } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  token = (token ?? localStorage.getItem(TOKEN))?.replace(/[^ -~]/g, "?");
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...headers },
    ...options,
  }).catch(() => {
    throw new Error("the service does not answer");
  });
  if (response.ok) return response;
  const { error } = await response
    .json()
    .catch(() => ({ error: `the server answered ${response.status}` }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const get = async (path, query, token) =>
  (await request(path, query, { token, signal: AbortSignal.timeout(TIMEOUT_MS) })).json();

/** `body` is JSON, or a Blob. */
export async function post(path, body, method = "POST") {
  const isBlob = body instanceof Blob;
  const headers = { "Content-Type": `application/${isBlob ? "octet-stream" : "json"}` };
  const options = { method, headers, body: isBlob ? body : JSON.stringify(body) };
  return (await request(path, {}, options)).json();
}

/** A `get` that asks again only when the question or `version` is new. Otherwise it gives null,
 * as it does for an answer that a later question has overtaken. */
export function freshGetter() {
  let latest;
  return async (path, query, version) => {
    const key = JSON.stringify([path, query, version]);
    if (key === latest) return null;
    latest = key;
    try {
      const answer = await get(path, query);
      return key === latest ? answer : null;
    } catch (error) {
      latest = null;
      throw error;
    }
  };
}

export async function download(path, query) {
  const response = await request(path, query);
  const href = URL.createObjectURL(await response.blob());
  const fileName = response.headers.get("Content-Disposition").split("''")[1];
  el("a", { href, download: decodeURIComponent(fileName) }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}
