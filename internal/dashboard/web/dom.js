// Building and updating the page. Strings only ever become text nodes, so nothing a sender writes can be markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} attributes
 * @param {(Child | Child[])[]} children
 */
export function fill(element, attributes, ...children) {
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
		else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
	}
	for (const child of children.flat()) {
		if (child || child === 0) element.append(typeof child === "number" ? String(child) : child);
	}
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Parameters<typeof fill>[1]} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
	return fill(document.createElement(tag), attributes, ...children);
}

/** @param {string} selector */
export function the(selector) {
	return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Replaces what a container shows. Parts that have not changed stay, and so does the keyboard's focus.
 * @param {Element} container
 * @param {(Element | false | undefined)[]} wanted
 */
export function show(container, ...wanted) {
	const parts = wanted.filter((part) => !!part);
	const focusable = () => [...container.querySelectorAll("a, button, summary, [tabindex]")];
	const focused = focusable().findIndex((element) => element === document.activeElement);
	const label = document.activeElement?.tagName;
	parts.forEach((part, i) => {
		const shown = container.children[i];
		if (!shown) container.append(part);
		else if (!shown.isEqualNode(part) && !isBeingSelected(shown)) shown.replaceWith(part);
	});
	while (container.children.length > parts.length) container.lastElementChild?.remove();
	const successor = focusable()[focused];
	if (successor instanceof HTMLElement && successor.tagName === label && document.activeElement === document.body) {
		successor.focus({ preventScroll: true });
	}
}

/** @param {Element} element */
function isBeingSelected(element) {
	const selection = getSelection();
	return !!selection && !selection.isCollapsed && element.contains(selection.anchorNode);
}

/**
 * @param {string} page
 * @param {Record<string, string | undefined>} params
 */
export function href(page, params = {}) {
	const query = new URLSearchParams();
	for (const [name, value] of Object.entries(params)) if (value) query.set(name, value);
	// After the #, a chat's key reaches no server log.
	return `#/${page}${query.size ? "?" + query : ""}`;
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(title, ...advice) {
	return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, advice));
}

/** @param {string} word a state or a condition */
export function badge(word, text = word) {
	return h("span", { class: "badge", "data-word": word }, text);
}

/**
 * A table that turns into cards on a phone.
 * @param {string} kind
 * @param {string[]} columns
 * @param {(Child | Child[])[][]} rows
 */
export function table(kind, columns, rows) {
	return h("table", { class: kind },
		h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
		h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h("td", { "data-label": columns[i] }, h("div", {}, cell)))))));
}
