// @ts-check
// The search form of the demo shop.

/** @typedef {{ name: string, price_cents: number }} Product */

const form = /** @type {HTMLFormElement} */ (document.getElementById("search"));
const query = /** @type {HTMLInputElement} */ (document.getElementById("q"));
const results = /** @type {HTMLElement} */ (document.getElementById("results"));

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function buildElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @param {Product} product */
function renderCard(product) {
  // Intl.NumberFormat would load locale data, which takes longer than the search.
  const dollars = (product.price_cents / 100).toFixed(2).replace(/\B(?=(\d{3})+\.)/g, ",");
  const price = buildElement("span", "price", `$${dollars}`);
  return buildElement("article", "product", buildElement("h2", "", product.name), price);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const response = await fetch(`/api/search?q=${encodeURIComponent(query.value)}`);
  /** @type {Product[]} */
  const products = (await response.json()).results;
  const cards = products.map(renderCard);
  results.replaceChildren(...(cards.length ? cards : [buildElement("p", "", "Nothing found.")]));
});
