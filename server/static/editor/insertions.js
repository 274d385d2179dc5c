// Works out which characters of a suggestion are new, when it replaces some of the user's text and contains that text.

const OPENERS = { ")": "(", "]": "[", "}": "{" };

// Gives the `{ offset, text }` pieces that turn `replaced` into `text` when they are inserted at those offsets in it.
// For "a), b);" and "))", they are "a" at 0, ", b" at 1 and ";" at 2. Gives null if inserting alone cannot do it.
export function insertions(text, replaced) {
  const positions = locate(replaced, withoutPairs(text)) ?? locate(replaced, text);
  if (!positions) return null;
  const pieces = [];
  let [offset, start] = [0, 0];
  for (const [index, character] of [...replaced, ""].entries()) {
    const end = positions[index] ?? text.length;
    if (end > start) pieces.push({ offset, text: text.slice(start, end) });
    [offset, start] = [offset + character.length, end + character.length];
  }
  return pieces;
}

// Gives the position in `text` of each character of `wanted`, in order. It keeps them together if it can.
function locate(wanted, text) {
  const positions = [];
  let from = Math.max(0, text.lastIndexOf(wanted));
  for (const character of wanted) {
    const position = text.indexOf(character, from);
    if (position < 0) return null;
    positions.push(position);
    from = position + character.length;
  }
  return positions;
}

// Blanks the brackets that pair up within `text`. In "g(a), b);" the user's own ")" is the second, not the first.
function withoutPairs(text) {
  const [units, open] = [text.split(""), []];
  units.forEach((unit, index) => {
    if ("([{".includes(unit)) open.push(index);
    else if (open.length && units[open.at(-1)] === OPENERS[unit]) units[open.pop()] = units[index] = "\n";
  });
  return units.join("");
}
