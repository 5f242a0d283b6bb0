// Paging through search results, for the list and for a chat's timeline.

import { call, changed, keepDrawn } from "./api.js";
import { h } from "./dom.js";

const pageSize = 50;
const mostShown = 1000;

/**
 * Keeps the newest matching events drawn. The draw function gets a button for older ones, if there are any.
 * @param {Filter} filter
 * @param {AbortSignal} signal
 * @param {(rows: Row[], older: HTMLElement | false) => void} draw
 */
export function follow(filter, signal, draw) {
	let limit = pageSize;
	const more = () => {
		limit = Math.min(limit * 2, mostShown);
		changed();
	};
	keepDrawn(signal, async () => {
		/** @type {Page} */
		const page = await call("search", { body: { ...filter, limit }, signal });
		draw(page.events, !!page.cursor && h("p", { class: "older" }, limit < mostShown
			? h("button", { type: "button", onclick: more }, "Show older events")
			: "There are older events. Narrow the search by time to reach them."));
		// A search in bodies reads the whole store, so it is not repeated unasked.
	}, () => !filter.contains);
}
