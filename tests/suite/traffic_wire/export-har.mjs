// @ts-check
// Browses the demo shop in Chromium, and saves its requests as a HAR file.
import { createRequire } from "node:module";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("playwright-core");
const [executablePath, shopUrl, path] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath,
  chromiumSandbox: process.getuid?.() !== 0,
});
const context = await browser.newContext({ recordHar: { path } });
context.setDefaultTimeout(0);
const page = await context.newPage();
await page.goto(shopUrl);
await page.fill("#q", "espresso machine");
await page.click("#go");
await page.getByText("$1,299.00").waitFor();
await page.evaluate(async () => {
  await (await fetch("/api/products/2")).text();
  const body = JSON.stringify({ product_id: 3, quantity: 1 });
  await (await fetch("/api/orders", { method: "POST", body })).text();
});
await context.close();
await browser.close();
