const editor = new Editor(JSON.parse(getElement("data").textContent));
const commands = createCommands(editor);
const shortcuts = createShortcuts(editor, commands);
new Gestures(editor);

/** Run `action` with the target of each event, and redraw. */
function addAction(id, type, action) {
  getElement(id).addEventListener(type, (event) => editor.run(() => action(event.target)));
}

addAction("turn-speaker", "change", (select) => editor.assignSpeaker(Number(select.value)));
for (const edge of ["start", "end"]) {
  addAction(`turn-${edge}`, "change", (input) => {
    if (input.value === "") throw new EditError(`The ${edge} must be a number of seconds.`);
    editor.moveEdge(edge, Math.round(1000 * input.valueAsNumber));
  });
}
addAction("speakers", "change", (input) => {
  editor.renameSpeaker(Number(input.dataset.speakerId), input.value.trim());
});
addAction("labels", "click", ({ dataset }) => {
  if (dataset.speakerId) editor.select(undefined, Number(dataset.speakerId));
});
getElement("speed").addEventListener("change", ({ target }) => {
  editor.player.audio.playbackRate = Number(target.value);
});
getElement("scroll").addEventListener("input", ({ target }) => {
  editor.timeline.scrollTo(1000 * target.valueAsNumber);
});

document.addEventListener("click", ({ target, detail }) => {
  if (!target.matches("button")) return;
  // After a pointer click, Space must play instead of repeating the command.
  if (detail > 0) focusTimeline();
  if (target.dataset.command) editor.run(commands[target.dataset.command]);
  if (target.disabled) focusTimeline();
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const shortcut = formatShortcut(event);
  const isField = event.target.matches("input, select");
  if (isField && shortcut === "Escape") {
    editor.draw(); // Restores the field's value.
    focusTimeline();
  } else if (event.target.matches("input") && shortcut === "Enter") {
    focusTimeline(); // Leaving the field commits it.
  } else if (shortcuts.has(shortcut) && !isNativeKey(event.target, shortcut)) {
    event.preventDefault();
    if (isField) focusTimeline();
    editor.run(shortcuts.get(shortcut));
  }
});

// Another tab with the same page has changed the log of edits.
window.addEventListener("storage", ({ key }) => {
  const { history } = editor.annotation;
  if (key !== history.storageKey) return;
  history.load();
  editor.run(() => editor.annotation.reindex());
});
window.addEventListener("beforeunload", (event) => {
  if (!editor.annotation.history.isStored) event.preventDefault();
});
new ResizeObserver(() => editor.requestTimelineDraw()).observe(editor.timeline.viewport);
editor.draw();
