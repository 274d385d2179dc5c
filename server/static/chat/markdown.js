// Turns chat messages into elements. HTML in a message stays text, and nothing in a message makes the browser load anything.

import { element } from "../dom.js";
import { MarkdownIt } from "../vendor/markdown-it.js";

const parser = new MarkdownIt({ html: false, breaks: true });
const { escapeHtml } = parser.utils;

parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url); // Any other link is left as it was written.
parser.renderer.rules.link_open = (tokens, index) => linkTag(tokens[index].attrGet("href"));
parser.renderer.rules.image = (tokens, index) => {
  const [url, description] = [tokens[index].attrGet("src"), tokens[index].content];
  const label = escapeHtml(`Image: ${description || url}`);
  return url ? `${linkTag(url)}${label}</a>` : label;
};

// A link opens in a new tab, and shows its address on hover.
function linkTag(url) {
  return url
    ? `<a href="${escapeHtml(url)}" title="${escapeHtml(url)}" target="_blank" rel="noopener noreferrer">`
    : "<a>";
}

export function answerElements(text) {
  const template = element("template");
  template.innerHTML = parser.render(text);
  return [...template.content.children];
}

// Only fences count in a question. People paste code without them, and Markdown would take its indentation, # and *.
export function questionElements(text) {
  const lines = text.split(/\r\n?|\n/);
  const elements = [];
  let next = 0;
  const addLinesUpTo = (end) => {
    const textContent = lines
      .slice(next, end)
      .join("\n")
      .replace(/^\n+|\n+$/g, "");
    if (textContent) elements.push(element("p", { className: "verbatim", textContent }));
  };
  for (const { type, level, map, content } of parser.parse(text, {})) {
    if (type !== "fence" || level > 0) continue;
    addLinesUpTo(map[0]);
    elements.push(element("pre", { textContent: content }));
    next = map[1];
  }
  addLinesUpTo(lines.length);
  return elements;
}
