// Talking to the server.

import { the } from "./dom.js";

const base = new URL("api/", import.meta.url);
// A link may have carried the password, and fetch refuses such addresses. The browser remembers it.
base.username = base.password = "";

const refreshEvery = 2000;

/**
 * @param {string} operation
 * @param {{ body?: object, signal?: AbortSignal }} options
 * @returns {Promise<any>}
 */
export async function call(operation, { body, signal } = {}) {
	const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
	const response = await fetch(new URL(operation, base), { signal, ...(body && post) });
	if (response.ok) return response.json();
	const answer = await response.json().catch(() => ({}));
	throw new Error(answer.error ?? `The server answered ${response.status}. Reload the page to sign in again.`);
}

/** @param {unknown} error */
export function messageOf(error) {
	if (error instanceof TypeError) return "Caddy can't be reached. What you see may be out of date.";
	const text = error instanceof Error ? error.message : String(error);
	return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} error null when all is well again */
export function showTrouble(error) {
	const banner = the("#trouble");
	banner.hidden = !error;
	if (error && banner.textContent !== messageOf(error)) banner.textContent = messageOf(error);
}

/** Has the page that is showing fetch its data again now. */
export function changed() {
	dispatchEvent(new Event("changed"));
}

/**
 * Runs draw now, after each change, and, if live, every few seconds while the page is in view.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} draw
 * @param {() => boolean} live
 */
export function keepDrawn(signal, draw, live = () => true) {
	let queue = Promise.resolve();
	let waiting = 0;
	const run = () => {
		waiting++;
		queue = queue.then(draw).then(() => null, (error) => error).then((error) => {
			waiting--;
			if (!signal.aborted) showTrouble(error);
		});
	};
	const timer = setInterval(() => !document.hidden && !waiting && live() && run(), refreshEvery);
	signal.addEventListener("abort", () => clearInterval(timer));
	addEventListener("changed", run, { signal });
	run();
}
