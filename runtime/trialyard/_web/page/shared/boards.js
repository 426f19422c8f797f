// Tells text that is drawn, such as a board or a table, from text that is read.

const LONGEST_ROW_WITH_PROSE = 100;

/** Columns that were lined up with spaces or bars, or a row of cells. */
const isLinedUp = (line) =>
  /\S {2,}\S|^ {2,}\S|[|\u2500-\u259f]|[-+=#.]{4}|^ ?(\S\S? ){2,}\S\S? ?$/.test(line);

/** Four words in a row, or a stretch of a script that has no spaces. */
const hasProse = (line) => /\p{Ll}(,? \p{L}{2,20}){3}|\p{Lo}{8}/u.test(line);
const hasWords = (line) => /\p{Ll}{3}|\p{Lo}{2}|^\p{Lu}\p{Ll}/u.test(line);

/** Rows with a character for each square show only in that they are equally long. */
const areRows = (line, other = "") =>
  line.length > 1 && line.length === other.length && !hasWords(line) && !hasWords(other);

const isRow = (line, index, lines) =>
  isLinedUp(line) || areRows(line, lines[index - 1]) || areRows(line, lines[index + 1]);

/** Whether a line must not wrap. It takes the arguments of a callback of `map`. */
export const keepsShape = (line, index, lines) =>
  isRow(line, index, lines) && !(line.length > LONGEST_ROW_WITH_PROSE && hasProse(line));

/** Whether a value is text that needs a font of fixed width. */
export const isLaidOut = (value) =>
  typeof value === "string" && value.includes("\n") && value.split("\n").some(isRow);

/** Whether a text is a drawing, with at most a few labels. */
export function isBoard(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const rows = lines.filter(isRow).length;
  return rows > 1 && rows > lines.length / 2 && !lines.some(hasProse);
}
