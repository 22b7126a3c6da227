// Ties the notes to viser's player. That has no API for its time, so this reads its slider and types into
// its time box.
(() => {
  const root = document.getElementById("root");
  const slider = () => root.querySelector("[role=slider]");
  const timeBox = () => root.querySelector("input[inputmode=decimal]");
  const charts = [...document.querySelectorAll("aside figure")].map((figure) => ({
    figure,
    ...JSON.parse(figure.querySelector("script").textContent),
  }));

  function seek(time) {
    if (!timeBox()) return;
    // React only hears of a value that is set in this way, and that differs from the box's one decimal.
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(timeBox(), time.toFixed(3));
    timeBox().dispatchEvent(new Event("input", { bubbles: true }));
  }

  // Returns a series' value at a time, as text. A value of null stands for infinity.
  function reading({ times, values }, time) {
    const before = Math.max(0, times.findLastIndex((each) => each <= time));
    const after = Math.min(before + 1, times.length - 1);
    if (values[before] === null || values[after] === null) return "∞";
    const share = (time - times[before]) / (times[after] - times[before] || Infinity);
    const value = values[before] + share * (values[after] - values[before]);
    return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
  }

  function showTime(time) {
    for (const { figure, seconds, series, stages } of charts) {
      figure.querySelector(".cursor").style.left = `${100 * Math.min(1, time / seconds)}%`;
      figure.querySelector(".stage").textContent = stages.findLast(([start]) => start <= time)?.[1] ?? "";
      figure.querySelectorAll(".value").forEach((cell, index) => (cell.textContent = reading(series[index], time)));
    }
  }

  function nameControls() {
    const names = {
      "button:has(.tabler-icon-player-play-filled)": "Play",
      "button:has(.tabler-icon-player-pause-filled)": "Pause",
      "input[inputmode=decimal]": "Time in seconds",
      "[role=slider]": "Timeline",
      "[role=combobox]": "Playback speed",
      "[role=alert] button": "Close",
      "canvas[data-engine]": "The scene in 3D. Drag to orbit it.",
    };
    for (const [selector, name] of Object.entries(names)) {
      root.querySelectorAll(selector).forEach((control) => control.setAttribute("aria-label", name));
    }
  }

  for (const button of document.querySelectorAll("aside [data-time]")) {
    button.addEventListener("click", () => seek(Number(button.dataset.time)));
  }
  for (const { figure, seconds } of charts) {
    const plot = figure.querySelector(".plot");
    plot.addEventListener("click", (event) => {
      const { left, width } = plot.getBoundingClientRect();
      seek(seconds * Math.min(1, Math.max(0, (event.clientX - left) / width)));
    });
  }
  const follow = () => showTime(Number(slider()?.getAttribute("aria-valuenow") ?? 0));
  new MutationObserver(follow).observe(root, { subtree: true, attributeFilter: ["aria-valuenow"] });
  new MutationObserver(nameControls).observe(root, { subtree: true, childList: true, attributeFilter: ["data-engine"] });
  follow();
})();
