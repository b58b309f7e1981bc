// Calls to the server, and the admin key that they carry.

/** @import { Replies } from "./replies.js" */

const KEY = "urec.adminKey";

/** The key lasts as long as the tab. */
export const adminKey = {
  get: () => sessionStorage.getItem(KEY),
  /** @param {string} key */
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

/** Fires on `window` when the server refuses the key. */
export const KEY_REFUSED = "keyrefused";

/** A call that got no answer, or a refusal. */
export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  // A header cannot hold every character that can be pasted, and no key has those.
  const headers = { Authorization: `Bearer ${adminKey.get()?.replace(/[^ -~]/g, "?")}` };
  const response = await fetch(`console/api/${path}`, { ...options, headers }).catch(() => {
    throw new Failure("the server does not answer. Check that urec is still running", 0);
  });
  if (response.ok) return response.json();
  if (response.status === 401) dispatchEvent(new Event(KEY_REFUSED));
  const body = await response.json().catch(() => null);
  throw new Failure(body?.message ?? `the server answered ${response.status}`, response.status);
}

/**
 * @template {keyof Replies} Route
 * @param {Route} route
 * @param {Record<string, string>} [parameters]
 * @returns {Promise<Replies[Route]>}
 */
export const get = (route, parameters) => call(`${route}?${new URLSearchParams(parameters)}`, {});

/**
 * @template {keyof Replies} Route
 * @param {Route} route
 * @param {string} [body] JSON.
 * @returns {Promise<Replies[Route]>}
 */
export const post = (route, body) => call(route, { method: "POST", body });
