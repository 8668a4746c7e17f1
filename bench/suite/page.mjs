// Loads each view afresh and prints, by the browser's own clock, when it was there and when its floor was.

import { scenario, signedIn, url } from "../../tests/it/page/browser.mjs";

const { views, runs } = JSON.parse(process.env.SCENARIO);

/** Runs in the page before its own scripts. Playwright's waits poll, which would add to the time. */
function watch({ selector, text }) {
  window.shown = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (![...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text))) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    });
    observer.observe(document, { childList: true, subtree: true, characterData: true });
  });
}

async function times(context, address, awaited) {
  const page = await context.newPage();
  await page.addInitScript(watch, awaited);
  const all = [];
  for (let run = 0; run <= runs; run++) {
    await page.goto("about:blank");
    await page.goto(address);
    all.push(await page.evaluate(() => window.shown));
  }
  await page.close();
  // The first load also starts the tab's process.
  return all.slice(1);
}

await scenario(async () => {
  const page = await signedIn("admin");
  const context = page.context();
  await page.close();
  const figures = [];
  for (const view of views) {
    const ours = await times(context, `${url}/#/${view.address}`, view);
    figures.push([ours, await times(context, `${url}/api/v1/${view.route}`, { selector: "pre", text: "{" })]);
  }
  console.log(JSON.stringify(figures));
});
