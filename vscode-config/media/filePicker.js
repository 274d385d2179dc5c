// Offers the workspace's files while the user types a name after `@`. The focus stays in the message box.

const MAX_FILES_SHOWN = 50;
const MENTION_BEFORE_CURSOR = /(?<!\S)@(?:"([^"\n]*)|([^\s"]*))$/;

export class FilePicker {
  files = [];
  shown = [];
  active = 0;
  start = -1; // where the `@` of the name that is being typed is
  isDismissed = false;

  // `requestFiles` is called for each new `@`, and must lead to a call of `setFiles`.
  constructor(input, list, requestFiles) {
    Object.assign(this, { input, list, requestFiles });
    for (const type of ["input", "click"]) input.addEventListener(type, () => this.update());
    input.addEventListener("keyup", ({ key }) => /Left|Right|Home|End/.test(key) && this.update());
    list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  setFiles(files) {
    this.files = files;
    this.update();
  }

  // Tells whether the key was for the list.
  takesKey({ key, shiftKey }) {
    if (this.list.hidden || shiftKey) return false;
    if (key === "ArrowDown" || key === "ArrowUp") {
      this.active = (this.active + (key === "ArrowDown" ? 1 : this.shown.length - 1)) % this.shown.length;
      this.draw();
    } else if (key === "Enter" || key === "Tab") {
      this.choose(this.shown[this.active]);
    } else if (key === "Escape") {
      this.isDismissed = true;
      this.update();
    } else {
      return false;
    }
    return true;
  }

  update() {
    const found = MENTION_BEFORE_CURSOR.exec(this.input.value.slice(0, this.input.selectionStart));
    if ((found?.index ?? -1) !== this.start) {
      [this.start, this.isDismissed] = [found?.index ?? -1, false];
      if (found) this.requestFiles();
    }
    this.shown = found && !this.isDismissed ? this.matching((found[1] ?? found[2]).toLowerCase()) : [];
    this.active = 0;
    this.draw();
  }

  // A file whose own name begins with the text comes before one that only has the text in its path.
  matching(text) {
    const rank = ({ name }) =>
      name.toLowerCase() === text ? 0 : `/${name}`.toLowerCase().includes(`/${text}`) ? 1 : 2;
    const files = this.files.filter(({ name }) => name.toLowerCase().includes(text));
    return files.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_FILES_SHOWN);
  }

  choose({ mention }) {
    const { value, selectionStart } = this.input;
    const end = selectionStart + value.slice(selectionStart).match(/^\S* ?/)[0].length;
    this.input.setRangeText(`${mention} `, this.start, end, "end");
    this.update();
  }

  draw() {
    const options = this.shown.map((file, index) => {
      const fields = { id: `file-${index}`, role: "option", ariaSelected: String(index === this.active) };
      const option = Object.assign(document.createElement("div"), fields, { textContent: file.name });
      option.addEventListener("click", () => this.choose(file));
      return option;
    });
    this.list.replaceChildren(...options);
    this.list.hidden = !options.length;
    this.input.setAttribute("aria-activedescendant", options[this.active]?.id ?? "");
    options[this.active]?.scrollIntoView({ block: "nearest" });
  }
}
