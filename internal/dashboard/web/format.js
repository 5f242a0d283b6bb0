// Numbers, times and JSON for people.

import { h } from "./dom.js";

const whole = new Intl.NumberFormat();
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const rough = (n) => short.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
	const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
	return `${+(n / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function span(seconds) {
	/** @type {[number, number, string][]} */
	const units = [[1, 0.001, "ms"], [120, 1, "s"], [7200, 60, "min"], [172800, 3600, "h"], [Infinity, 86400, "days"]];
	const [, size, name] = units.find(([below]) => seconds < below) ?? units[0];
	const value = Math.max(seconds, 0) / size;
	return `${value < 10 ? +value.toFixed(1) : Math.round(value)} ${name}`;
}

/** @param {string} at */
export const age = (at) => span(Math.max(1, Math.round((Date.now() - Date.parse(at)) / 1000)));

/** @param {string | number} at */
export function timeText(at) {
	const date = new Date(at);
	return (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date);
}

/** @param {string} at */
export const time = (at) => h("time", { datetime: at, title: at }, timeText(at));

const mostFormatted = 256 * 1024;
const deepestIndent = 40;
const token = /("(?:[^"\\]|\\.)*")(\s*:\s*)?|[{[]\s*[}\]]|[{}[\],]|[^\s{}[\],"]+/g;

/**
 * Indents JSON token by token. Parsing and printing it would round large ids and drop repeated keys.
 * @param {string} text
 * @returns {(string | Node)[] | null} null if the text is not JSON, or is too large
 */
export function formattedJSON(text) {
	try {
		if (text.length > mostFormatted) return null;
		JSON.parse(text);
	} catch {
		return null;
	}
	let depth = 0;
	const line = () => "\n" + "  ".repeat(Math.min(depth, deepestIndent));
	return [...text.matchAll(token)].flatMap(([all, string, colon]) => {
		if (string) return [h("span", { class: colon ? "key" : "string" }, readable(string)), colon ? ": " : ""];
		if (all === ",") return [all + line()];
		if (all === "{" || all === "[") return depth++, [all + line()];
		if (all === "}" || all === "]") return depth--, [line() + all];
		return [h("span", { class: "literal" }, all)];
	});
}

/** Shows an escaped letter as itself. @param {string} quoted */
function readable(quoted) {
	return JSON.stringify(JSON.parse(quoted));
}
