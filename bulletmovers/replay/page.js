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

  // The time of the last frame, which is then held. At the end of that, viser would go back to 0.
  const end = () => Number(slider().getAttribute("aria-valuemax")) - Number(root.parentNode.dataset.hold) + 0.001;

  // React only hears of a value that is set in this way, and that differs from the box's one decimal.
  function type(time) {
    const text = Math.max(0, Math.min(time, end())).toFixed(3);
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(timeBox(), text);
  }

  function seek(time) {
    if (!timeBox()) return;
    type(time);
    timeBox().dispatchEvent(new Event("input", { bubbles: true }));
  }

  // Each of these hears of its event before viser does.
  function mendTimeline() {
    const first = (names, handler) => names.forEach((name) => addEventListener(name, handler, true));
    let track = null; // while it is dragged
    first(["input"], ({ target }) => target === timeBox() && Number(target.value) > end() && type(end()));
    first(["mousedown", "touchstart"], ({ target }) => (track = target.closest?.(".mantine-Slider-root")));
    first(["mouseup", "touchend"], () => (track = null));
    first(["mousedown", "touchstart", "mousemove", "touchmove"], (event) => {
      const right = track?.querySelector(".mantine-Slider-trackContainer").getBoundingClientRect().right;
      if (track && (event.touches?.[0] ?? event).clientX >= right - 1) {
        event.stopImmediatePropagation();
        seek(end());
      }
    });
    first(["keydown"], (event) => {
      if (event.target !== slider()) return;
      const steps = { ArrowLeft: -0.1, ArrowDown: -0.1, ArrowRight: 0.1, ArrowUp: 0.1, PageDown: -1, PageUp: 1 };
      const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      seek(Number(slider().getAttribute("aria-valuenow")) + step);
      for (const wait of [0, 20]) setTimeout(() => slider().focus(), wait); // the time box takes the focus, twice
      slider().focus();
    });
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
  mendTimeline();
})();
