// @ts-check
// Looks up prices in the demo shop with Playwright: lookup.mjs live|record|replay SHOP QUERY...
// `record` and `replay` run the whole price watch flow, including the webhook, using shop.har.
import { createRequire } from "node:module";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(new URL("../../target/bench-peers/", import.meta.url))(
  "playwright-core",
);
const [mode, shopUrl, ...queries] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath: process.env.BROWSERFLOW_BROWSER,
  chromiumSandbox: process.getuid?.() !== 0,
});
const context = await browser.newContext(
  mode === "record" ? { recordHar: { path: "shop.har" } } : {},
);
if (mode === "replay") await context.routeFromHAR("shop.har");
const page = await context.newPage();

const products = [];
for (const query of queries) {
  await page.goto(shopUrl, { waitUntil: "domcontentloaded" });
  await page.fill("#q", query);
  await page.click("#go");
  const product = await page
    .locator(".product")
    .first()
    .evaluate((card) => ({
      title: card.querySelector("h2")?.textContent,
      price: card.querySelector(".price")?.textContent,
    }));
  if (mode !== "live")
    await page.evaluate(sendWebhook, {
      ...product,
      token: process.env.BROWSERFLOW_SECRET_WEBHOOK_TOKEN,
    });
  products.push(product);
}
if (mode === "record") await context.close();
await browser.close();
console.log(JSON.stringify(products));

/**
 * Runs in the page, since HAR routing applies only to the page's requests.
 * @param {{ title?: string, price?: string, token?: string }} product
 */
async function sendWebhook({ title, price: priceText, token }) {
  const price = Number(priceText?.replace(/[$,]/g, ""));
  if (price >= 100) return;
  const response = await fetch("/hook", {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ text: `${title} is now ${price}`, price }),
  });
  if (!(await response.json()).ok) throw new Error(`the webhook answered ${response.status}`);
}
