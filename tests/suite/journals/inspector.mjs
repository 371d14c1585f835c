// @ts-check
/* global document, getComputedStyle */
// Opens an inspector HTML file in Chromium, and runs one test scenario on it.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("playwright-core");
const [executablePath, file, scenario] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath,
  chromiumSandbox: process.getuid?.() !== 0,
});
const page = await browser.newPage();
page.setDefaultTimeout(120_000);
/** @type {string[]} */
const unexpectedEvents = [];
page.on("pageerror", (error) => unexpectedEvents.push(error.message));
page.on("dialog", (dialog) => (unexpectedEvents.push("a dialog"), dialog.dismiss()));
page.on(
  "console",
  (message) => message.text() === "ran" && unexpectedEvents.push("a recorded script"),
);

const getSelectedStep = () => page.locator("#detail h2").textContent();
/** @param {string} selector */
const getTexts = (selector) => page.locator(selector).allTextContents();

/**
 * @param {string} key
 * @param {string} expectedStep
 */
async function assertKeySelects(key, expectedStep) {
  await page.keyboard.press(key);
  assert.equal(await getSelectedStep(), expectedStep, `after ${key}`);
}

/** @type {Record<string, () => Promise<void>>} */
const scenarios = {
  async divergence() {
    assert.equal(await getSelectedStep(), "shape");
    assert.match((await getTexts(".source .here")).join(), /body\.price \| round/);
    assert.match((await getTexts(".sides .old")).join(), /^ *"price": 79\.5,$/);
    assert.match((await getTexts(".sides .new")).join(), /^ *"price": 80,$/);
    assert.equal(await page.locator(".sides :is(.old, .new)").count(), 2);

    await assertKeySelects("ArrowDown", "notify");
    assert.match((await getTexts("#detail pre")).join(), /Kettle is now 79\.5.*"ok": true/s);
    await assertKeySelects("Home", "The run");
    await assertKeySelects("n", "shape");
    await page.keyboard.type("/IS NOW 79.5");
    assert.deepEqual(await getTexts(".row .name"), ["notify"]);
    await assertKeySelects("Escape", "notify");
    assert.equal(await page.getByRole("option").count(), 4);

    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.emulateMedia({ colorScheme });
      const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      assert.equal(Number(background.match(/\d+/)) > 128, colorScheme === "light");
    }
  },

  async hostile() {
    assert.equal(await getSelectedStep(), "copy");
    assert.match((await getTexts(".sides .old")).join(), /<img src=x onerror=alert\(1\)>/);
    await page.locator("#step-2").click();
    assert.match((await getTexts("#detail pre")).join(), /<!--<script><\/script><img src=x/);
    assert.equal(await page.locator("img").count(), 0);

    await page.locator("#step-1").click();
    const recordedFrame = page.frameLocator("iframe");
    await recordedFrame.getByText("Recorded heading").waitFor();
    await recordedFrame.getByText("a link").click();
    await recordedFrame.getByText("Send").click();
    assert.equal(await recordedFrame.locator("h1").textContent(), "Recorded heading");
    assert.equal(
      await recordedFrame.locator("script, link, meta, iframe, [href], [src]").count(),
      0,
    );

    await page.locator("#step-3").click();
    await recordedFrame.getByText("Rendered heading").waitFor();
    await page.waitForFunction(() => document.querySelector("img")?.complete);
    assert.ok(await page.evaluate(() => document.querySelector("img")?.naturalWidth));
  },

  async long() {
    await assertKeySelects("End", "each[9999]/label");
    assert.ok((await page.getByRole("option").count()) < 100);
    await assertKeySelects("n", "each[7777]/label");
    assert.match((await getTexts("#detail .note")).join(), /odd one/);
    await page.fill("#search", "row-4321-");
    assert.deepEqual(await getTexts(".row .name"), ["each", "each[4321]/label"]);
  },
};

try {
  await page.goto(pathToFileURL(file).href);
  await scenarios[scenario]();
  assert.deepEqual(unexpectedEvents, []);
} finally {
  await browser.close();
}
