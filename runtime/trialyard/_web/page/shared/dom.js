// Builds elements. Text only ever becomes text nodes, so markup in it cannot run.

const SVG = "http://www.w3.org/2000/svg";

/** `h("p.note", {title: "x"}, "text", child)`. Null and false are left out; `onclick` listens. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, parts);
}

function build(node, classes, parts) {
  if (classes.length) node.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isPresent(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, parts);
}

const isPresent = (part) => part !== null && part !== undefined && part !== false;

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return node;
}

/** As `fill`, but the focus and the caret move to the new element with the same `data-key`. */
export function refill(node, ...children) {
  const before = node.contains(document.activeElement) ? document.activeElement : null;
  fill(node, children);
  const keyed = before ? [...node.querySelectorAll("[data-key]")] : [];
  const after = keyed.find((each) => each.dataset.key === before.dataset.key);
  after?.focus({ preventScroll: true });
  if (after && typeof before.selectionStart === "number") {
    after.setSelectionRange?.(before.selectionStart, before.selectionEnd);
  }
}

/** A titled section, which is hidden while `show` has been given nothing. */
export function card(title, ...tools) {
  const body = h(".card-body");
  const heading = h("h2", title);
  const head = h("header", heading, tools);
  const node = h("section.card", { "aria-label": title, hidden: true }, head, body);
  const show = (...children) => {
    refill(body, children);
    node.hidden = !body.hasChildNodes();
    return node;
  };
  return { node, heading, show };
}

export function table(headings, rows) {
  const cell = (each) => (each instanceof HTMLTableCellElement ? each : h("td", each));
  const heading = (each) => (each instanceof HTMLTableCellElement ? each : h("th", each));
  const body = h(
    "tbody",
    rows.map((row) => h("tr", row.map(cell))),
  );
  return h(".scroll", h("table", h("thead", h("tr", headings.map(heading))), body));
}

export const badge = (text, tone = text) => h("span.badge", { "data-tone": tone }, text);

/** `hint` is a few plain words of the page's own. A schema's text is Markdown: see `described`. */
export const labelled = (text, control, hint) =>
  h("label.field", h("span.label", text), control, hint ? h("span.hint", hint) : null);

/** A radio button or a checkbox that looks like a button. */
export const chip = (text, attributes) => h("label.chip", h("input", attributes), h("span", text));

/** A status line, for the result of what the user did. */
export function notice() {
  const node = h("p.notice", { role: "status" });
  const say = (text, tone = "") => {
    node.dataset.tone = tone;
    fill(node, text || null);
  };
  const attempt = async (work) => {
    say("");
    try {
      return await work();
    } catch (error) {
      if (error.name !== "AbortError") say(error.message, "failed");
    }
  };
  return { node, say, attempt };
}

/** A form that runs `submit` once at a time, and shows why it failed. */
export function form(submit, ...children) {
  const outcome = notice();
  const onsubmit = async (event) => {
    event.preventDefault();
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    await outcome.attempt(() => submit(outcome.say));
    node.ariaBusy = "false";
  };
  // The second click of a double click may come after the first has been answered.
  const onclick = (event) =>
    event.detail > 1 && event.target.closest("button")?.type === "submit" && event.preventDefault();
  const node = h("form.stack", { onsubmit, onclick }, children, outcome.node);
  return node;
}
