// Each audio element covers exactly the time range of its timeline.
for (const audio of document.querySelectorAll("audio")) {
  const timeline = audio.closest("section").querySelector("svg");
  const playhead = timeline.querySelector(".playhead");
  timeline.addEventListener("click", (event) => {
    const bounds = timeline.getBoundingClientRect();
    const ratio = (event.clientX - bounds.left) / bounds.width;
    audio.currentTime = ratio * timeline.viewBox.baseVal.width;
  });
  audio.addEventListener("timeupdate", () => {
    playhead.setAttribute("transform", `translate(${audio.currentTime})`);
  });
}
