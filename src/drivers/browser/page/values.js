// @ts-check
// Compares a field's value with the entered value, allowing for an input mask's formatting.

/** @param {Element} field */
function readFieldValue(field) {
  return isField(field) ? field.value : /** @type {HTMLElement} */ (field).innerText;
}

/** @param {HTMLSelectElement} select */
function getSelectedValues(select) {
  return Array.from(select.selectedOptions, (option) => option.value.toWellFormed()).sort();
}

/**
 * Applies the browser's value sanitization for the input type of `field` to `value`.
 * @param {HTMLInputElement} field
 * @param {string} value
 */
function sanitizeValue(field, value) {
  return Object.assign(/** @type {HTMLInputElement} */ (field.cloneNode()), { value }).value;
}

/**
 * @param {Element} field
 * @param {string} expected
 */
function hasValue(field, expected) {
  const actual = readFieldValue(field);
  if (actual === expected) return true;
  if (field.matches("input[type=password]")) return false;
  if (field.matches("input[type=email]")) {
    // The browser converts an international domain to Punycode.
    /** @param {string} domain */
    const encodeDomain = (domain) => URL.parse(`http://${domain}`)?.hostname ?? domain;
    return (
      normalizeValue(actual) === normalizeValue(expected.replace(/(?<=@)[^@]+$/, encodeDomain))
    );
  }
  // Uppercase is not reversible: `ß` becomes `SS`.
  const isUppercased = /\P{ASCII}/u.test(expected) && actual === actual.toUpperCase();
  return [expected, ...(isUppercased ? [expected.toUpperCase()] : [])].some((variant) =>
    isFormattingOf(normalizeValue(actual), normalizeWhitespace(variant).normalize()),
  );
}

/** @param {string} value */
function normalizeValue(value) {
  return normalizeWhitespace(value).normalize().toLowerCase();
}

/**
 * @param {string} actual In lowercase.
 * @param {string} expected
 * @returns {boolean}
 */
function isFormattingOf(actual, expected) {
  if (actual === expected.toLowerCase()) return true;
  // A telephone mask can have a fixed country code.
  const national = /^\+\d{1,3}(?:[ (-](.*))?$/.exec(actual);
  if (national && !expected.startsWith("+") && isFormattingOf(national[1] ?? "", expected)) {
    return true;
  }
  // An empty mask shows its separators, or a zero amount.
  if (!expected) return !/[\p{L}1-9]/u.test(actual);
  const [actualNumber, expectedNumber] = [parseNumber(actual), parseNumber(expected)];
  if (actualNumber && expectedNumber) {
    const isSame = isSameNumber(actualNumber, expectedNumber);
    // A mask can add a currency code or a unit, such as `EUR` or `kg`.
    if (!/\p{L}/u.test(expected)) return isSame && !/\p{L}{4}/u.test(actual);
    if (!isSame && /^[-−]|[.,]\d/.test(actual)) return false;
  }
  return hasSameCharacters(actual, expected);
}

/**
 * @typedef {object} ParsedNumber
 * @property {boolean} isNegative
 * @property {string} digits With separators, without a sign, currency or unit.
 * @property {string | null} pointValue The canonical value if `.` is the decimal separator.
 * @property {string | null} commaValue The canonical value if `,` is the decimal separator.
 */

/**
 * @param {string} text
 * @returns {ParsedNumber | null}
 */
function parseNumber(text) {
  const match = /^(\D*?)([.,]?\d(?:[\d.,'’ ]*\d)?)(\D*)$/.exec(text);
  if (!match) return null;
  const [, prefix, digits, suffix] = match;
  /** @type {(decimal: string, group: string) => string | null} */
  const canonicalize = (decimal, group) => {
    const integer = `\\d*|\\d{1,3}(?:[${group}'’ ]\\d{2,3})*[${group}'’ ]\\d{3}`;
    const parts = new RegExp(`^(${integer})(?:[${decimal}](\\d+))?$`).exec(digits);
    if (!parts) return null;
    return `${parts[1].replace(/\D/g, "").replace(/^0+/, "")}.${(parts[2] ?? "").replace(/0+$/, "")}`;
  };
  const [pointValue, commaValue] = [canonicalize(".", ","), canonicalize(",", ".")];
  // In accounting, `(250)` is negative.
  const isNegative = /[-−]/.test(prefix) || /^ ?[-−]$/.test(suffix) || /^\(.*\)$/.test(text);
  return pointValue || commaValue ? { isNegative, digits, pointValue, commaValue } : null;
}

/**
 * @param {ParsedNumber} actual
 * @param {ParsedNumber} expected
 */
function isSameNumber(actual, expected) {
  if (actual.isNegative !== expected.isNegative) return false;
  if (actual.digits === expected.digits) return true;
  // Leading zeros belong to an identifier, such as a postal code.
  if (/^0\d+$/.test(expected.digits)) return actual.digits.replaceAll(" ", "") === expected.digits;
  const { pointValue, commaValue } = expected;
  if (pointValue && commaValue && pointValue !== commaValue) {
    // `1.250` is parsed as a decimal, as in a flow. `1,250` is ambiguous, so it must not change.
    return expected.digits.includes(".") && actual.pointValue === pointValue;
  }
  return [actual.pointValue, actual.commaValue].includes(pointValue ?? commaValue);
}

/**
 * Whether `actual` is `expected` with punctuation or spaces added. In a code such as a telephone
 * number, an IBAN or a date, the separators can also be replaced, and most spaces and hyphens
 * removed.
 * @param {string} actual In lowercase.
 * @param {string} expected
 */
function hasSameCharacters(actual, expected) {
  const isCode = /^[\dA-Z(+][\dA-Z ()./:-]*$/.test(expected) && /\d/.test(expected);
  if (isCode && expected.split(".").length !== 2) {
    const [actualGroups, expectedGroups] = [actual, expected].map((code) =>
      findSeparatorOffsets(code, /[./:-]/g),
    );
    // `1/2/2027` and `12/20/27` are different dates.
    const isRegrouped =
      /^[\d./:-]+$/.test(actual) &&
      actualGroups.length > 0 &&
      expectedGroups.some((offset) => !actualGroups.includes(offset));
    // `1/2`, `1.2.3`, `10-20` and `10 1/2` mean something else without a separator.
    const required = /^[\d -]{1,5}$|\//.test(expected) ? /(?<=\w)[ ./:-](?=\w)/g : /[./:]/g;
    const remaining = findSeparatorOffsets(actual, /[^\p{L}\p{N}]/gu);
    const isJoined = findSeparatorOffsets(expected, required).some(
      (offset) => !remaining.includes(offset),
    );
    if (isRegrouped || isJoined) return false;
    expected = expected.replace(/[ ()./:-]/g, "");
  }
  const characters = [...expected.toLowerCase()];
  let index = 0;
  for (const character of actual) {
    if (character === characters[index]) index++;
    else if (/[\p{L}\p{N}]/u.test(character)) return false;
  }
  return index === characters.length;
}

/**
 * Returns, for each `separator` in `code`, the number of letters and digits before it.
 * @param {string} code
 * @param {RegExp} separator
 */
function findSeparatorOffsets(code, separator) {
  return [...code.matchAll(separator)].map(
    ({ index }) => code.slice(0, index).replace(/[^\p{L}\p{N}]/gu, "").length,
  );
}
