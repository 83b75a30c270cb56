// Evaluated in the review page by benchmark.py. Every time is in seconds, from the input until the page is painted.
() => {
  const find = (selector) => document.querySelector(selector);
  const frame = () => Number(find("#canvas").dataset.frame);
  const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

  /** The page draws just before a screen refresh, so a task queued then runs once that refresh has been painted. */
  const painted = (element, isDone) =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (!isDone()) return;
        observer.disconnect();
        setTimeout(() => resolve(performance.now() / 1000));
      });
      observer.observe(element, { attributes: true });
    });
  const reached = (wanted) => painted(find("#canvas"), () => frame() === wanted);

  window.stopwatch = {
    async rewind(viewKey) {
      press("Home");
      press(viewKey);
      await reached(0);
      await sleep(1000);
    },
    async steps(count, pauseMilliseconds) {
      const times = [];
      while (times.length < count) {
        const [started, done] = [performance.now() / 1000, reached(frame() + 1)];
        press("ArrowRight");
        times.push((await done) - started);
        await sleep(pauseMilliseconds);
      }
      return times;
    },
    async play(last) {
      const [first, done] = [reached(1), reached(last)];
      press(" ");
      return ((await done) - (await first)) / (last - 1);
    },
    expectClick() {
      let started;
      addEventListener("pointerup", () => (started = performance.now() / 1000), { once: true, capture: true });
      this.click = painted(find("#canvas"), () => started && find("#saved").dataset.state === "saved").then((ended) => ended - started);
    },
  };
}
