// The usual parts of Markdown, parsed here in the page: `markdown(text)` gives a node.
// Markup in the text stays text. An image is shown as a link, so that nothing is fetched.

import { h, table } from "./dom.js";

const DEEPEST = 8;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const HEADING = /^ {0,3}#{1,6} +(.*)/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)]) +/;
const QUOTE = /^ {0,3}> ?/;
const RULE = /^ {0,3}([-*_])( *\1){2,} *$/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const INDENTED = /^ {4}/;
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`+)(?<code>[^`].{0,999}?)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]]+)\]\((?<address>(?:[^\s()]|\([^\s()]*\))+)(?: "[^"]*")?\)/,
    /<(?<bare>https?:[^\s<>]+)>/,
    /(?<![\w*])(?<two>\*\*|__)(?<strong>\S(?:.{0,999}?\S)??)\k<two>(?![\w*])/,
    /(?<![\w*])(?<one>[*_])(?<em>[^\s*_](?:.{0,999}?[^\s*_])??)\k<one>(?![\w*])/,
    /(?<newline> {2,}\n)/,
  ]
    .map((each) => each.source)
    .join("|"),
  "gs",
);

export const markdown = (text) =>
  h(".markdown", blocks(text.replaceAll("\t", "    ").split(/\r\n?|\n/), 0));

/** Takes the blocks off `lines`, one at a time. */
function blocks(lines, depth) {
  if (depth > DEEPEST) return h("p", lines.join("\n"));
  const take = (belongs) => {
    const end = lines.findIndex((line) => !belongs(line));
    return lines.splice(0, end < 0 ? lines.length : end);
  };
  const block = () => {
    const [first, second = ""] = lines;
    const fence = first.match(FENCE)?.[1];
    if (fence) {
      lines.shift();
      const inside = take((line) => !line.trim().startsWith(fence));
      lines.shift();
      return code(inside);
    }
    if (INDENTED.test(first)) {
      return code(take((line) => INDENTED.test(line) || !line).map((line) => line.slice(4)));
    }
    if (RULE.test(first)) return lines.shift() && h("hr");
    if (HEADING.test(first)) return h("h3", spans(lines.shift().match(HEADING)[1]));
    if (QUOTE.test(first)) {
      const quoted = take((line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
      return h("blockquote", blocks(quoted, depth + 1));
    }
    if (ITEM.test(first)) return list(lines, depth);
    if (first.includes("|") && TABLE_RULE.test(second)) {
      const [head, , ...rows] = take((line) => line.includes("|")).map(cells);
      return table(head, rows);
    }
    const paragraph = [lines.shift(), ...take((line) => line.trim() && !opensBlock(line))];
    return h("p", spans(paragraph.join("\n").trim()));
  };
  const nodes = [];
  while ((take((line) => !line.trim()), lines.length)) nodes.push(block());
  return nodes;
}

const opensBlock = (line) => [FENCE, HEADING, ITEM, QUOTE, RULE].some((each) => each.test(line));

const code = (lines) => h("pre", { tabindex: 0 }, lines.join("\n").trimEnd());

const cells = (line) =>
  line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => spans(cell.trim()));

function list(lines, depth) {
  const [, indent, start] = lines[0].match(ITEM);
  const items = [];
  let width = 0;
  for (let previous = ""; lines.length; previous = lines.shift()) {
    const [line] = lines;
    const marker = line.match(ITEM);
    const margin = line.search(/\S|$/);
    if (marker && margin <= indent.length + 1) {
      if (!marker[2] !== !start) break;
      width = marker[0].length;
      items.push([line.slice(width)]);
    } else if (!line.trim() || margin > indent.length || (previous.trim() && !opensBlock(line))) {
      items.at(-1).push(line.slice(Math.min(margin, width)));
    } else break;
  }
  const nodes = items.map((item) => h("li", blocks(item, depth + 1)));
  return h(start ? "ol" : "ul", { start }, nodes);
}

function spans(text) {
  const nodes = [];
  let from = 0;
  for (const match of text.matchAll(SPAN)) {
    nodes.push(text.slice(from, match.index), span(match.groups));
    from = match.index + match[0].length;
  }
  return [...nodes, text.slice(from)];
}

function span({ escaped, code, label, address, bare, strong, em }) {
  if (code) return h("code", code);
  if (label) return link(spans(label), address);
  if (bare) return link(bare, bare);
  if (strong) return h("strong", spans(strong));
  if (em) return h("em", spans(em));
  return escaped ?? h("br");
}

// A seat's address is its secret, so no referrer is sent.
const link = (label, href) =>
  /^(https?|mailto):/i.test(href)
    ? h("a", { href, target: "_blank", rel: "noopener noreferrer" }, label)
    : label;
