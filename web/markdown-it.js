// The Markdown parser that the chat uses.
export { default as MarkdownIt } from "markdown-it";
