// Uses the chat app in headless Chromium. Arguments: the package directory, Chromium's path, the URL, the scenario.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";

const [packageDirectory, executablePath, url, scenario] = process.argv.slice(2);
const { chromium } = createRequire(join(packageDirectory, "index.js"))("playwright-core");
const MARKUP = '<img src="/x" onerror="window.isInjected = true"><b>bold</b>';

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
// The content security policy is bypassed, so that it cannot hide markup that the page would insert.
const page = await browser.newPage({ viewport: { width: 1000, height: 620 }, bypassCSP: scenario === "interrupt" });
const errors = [];
page.on("pageerror", (error) => errors.push(error.message));
page.on("request", (request) => request.url().startsWith(url) || errors.push(`Requested ${request.url()}`));

const waitUntilIdle = () => page.locator("#send:enabled").waitFor();
const listTexts = (selector) => page.locator(selector).allTextContents();

async function sendPrompt(text) {
  await waitUntilIdle();
  await page.fill("#prompt", text);
  await page.click("#send");
}

const scenarios = {
  async approve() {
    await sendPrompt("What is the weather?");
    await page.getByText("The tool answered: Seoul: clear").waitFor();
    await sendPrompt("Email Ada about it.");
    await page.locator(".approve").waitFor();
    await page.reload();
    await page.locator(".approve").waitFor();
    await page.locator("#chats a").waitFor();
    if (process.env.SCREENSHOT_PATH) await page.screenshot({ path: process.env.SCREENSHOT_PATH });
    await page.click(".approve");
    await page.getByText("The tool answered: Sent to ada@example.com.").waitFor();
    await page.click("#new-chat");
    await page.locator(".user").first().waitFor({ state: "detached" });
    await sendPrompt("Another email.");
    await page.click(".deny");
    await page.locator(".result.failed").waitFor();
    await page.locator("#chats a").nth(1).waitFor();
    assert.deepEqual(await listTexts("#chats a"), ["Another email.", "What is the weather?"]);
    await page.locator("#chats a").nth(1).click();
    await page.getByText("Email Ada about it.").waitFor();
    assert.deepEqual(await listTexts(".call strong"), ["get_weather", "send_email"]);

    const otherPage = await browser.newPage();
    await otherPage.goto(page.url());
    await otherPage.locator("#send:enabled").waitFor();
    assert.equal(await otherPage.locator(".user, #chats a").count(), 0);
  },

  async interrupt() {
    await sendPrompt(MARKUP);
    await page.getByText("Partial").waitFor();
    await page.reload();
    await page.locator("#continue").waitFor();
    assert.deepEqual(await listTexts(".user, .assistant"), [MARKUP]);
    await page.click("#continue");
    await page.locator("#regenerate").waitFor();
    await page.locator("#chats a").waitFor();
    assert.deepEqual(await listTexts(".user, .assistant"), [MARKUP, MARKUP]);
    assert.deepEqual(await listTexts(".result"), [`${MARKUP}: clear, 22 °C`]);
    assert.equal(await page.locator("img, b").count(), 0);
    assert.equal(await page.evaluate(() => window.isInjected), undefined);
    await page.click("#regenerate");
    await page.getByText("Partial").waitFor();
    await page.click("#stop");
    await page.locator("#continue").waitFor();
    assert.deepEqual(await listTexts(".user, .assistant, .call"), [MARKUP]);
  },
};

try {
  await page.goto(url);
  await scenarios[scenario]();
  assert.deepEqual(errors, []);
} finally {
  await browser.close();
}
