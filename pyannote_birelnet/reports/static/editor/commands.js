/** Create the commands that buttons name in data-command. */
function createCommands(editor) {
  const { annotation, player } = editor;
  const { history } = annotation;
  return {
    undo: () => history.canUndo && editor.revealEdit(history.undo()),
    redo: () => history.canRedo && editor.revealEdit(history.redo()),
    download: () => editor.download(),
    togglePlayback: () => (player.isPlaying ? player.pause() : player.play()),
    playTurn: () => editor.playTurn(),
    zoomIn: () => editor.zoom(0.5),
    zoomOut: () => editor.zoom(2),
    zoomToRecording: () => editor.zoom(Infinity),
    zoomToTurn: () => editor.zoomToTurn(),
    reviewNext: () => editor.review(1),
    reviewPrevious: () => editor.review(-1),
    confirmTurn() {
      annotation.updateTurn(editor.requireTurn(), {});
      editor.review(1);
    },
    splitTurn: () => editor.select(annotation.splitTurn(editor.requireTurn(), player.time)),
    addTurn: () => editor.addTurn(player.time),
    deleteTurn: () => annotation.deleteTurn(editor.requireTurn()),
    addSpeaker: () => editor.focusSpeakerName(annotation.addSpeaker()),
    mergeSpeakers() {
      const sourceId = Number(getElement("merge-source").value);
      editor.mergeSpeakers(sourceId, Number(getElement("merge-target").value));
    },
    discardEdits() {
      if (!confirm("Discard all edits of this recording? This cannot be undone.")) return;
      history.clear();
      annotation.reindex();
    },
  };
}

/** Map each shortcut, in the notation of aria-keyshortcuts, to its action. */
function createShortcuts(editor, commands) {
  const { annotation, player, timeline } = editor;
  const movePlayhead = (ratio) => () => editor.seek(player.time + ratio * timeline.viewDuration);
  const shortcuts = new Map(Object.entries({
    "ArrowLeft": movePlayhead(-0.01),
    "ArrowRight": movePlayhead(0.01),
    "Shift+ArrowLeft": movePlayhead(-0.5),
    "Shift+ArrowRight": movePlayhead(0.5),
    "Home": () => editor.seek(0),
    "End": () => editor.seek(player.duration),
    "ArrowUp": () => editor.selectAdjacent(-1),
    "ArrowDown": () => editor.selectAdjacent(1),
    "Escape": () => editor.select(undefined),
    "I": () => editor.moveEdge("start", player.time),
    "O": () => editor.moveEdge("end", player.time),
    "R": () => editor.focusSpeakerName(editor.activeSpeakerId),
  }));
  for (let row = 1; row <= 9; row++) {
    shortcuts.set(String(row), () => {
      const speaker = annotation.speakers[row - 1];
      if (!speaker) throw new EditError(`There is no speaker in row ${row}.`);
      if (editor.selectedTurn) editor.assignSpeaker(speaker.id);
      else editor.select(undefined, speaker.id);
    });
  }
  for (const button of document.querySelectorAll("[aria-keyshortcuts]")) {
    for (const shortcut of button.getAttribute("aria-keyshortcuts").split(" ")) {
      shortcuts.set(shortcut, commands[button.dataset.command]);
    }
  }
  return shortcuts;
}

/** Name a key press in the notation of aria-keyshortcuts. */
function formatShortcut(event) {
  // A layout without Latin letters uses the positions of the US layout.
  const isNonLatin = /^[^ -~]$/.test(event.key) && event.code.startsWith("Key");
  const character = isNonLatin ? event.code.at(-1) : event.key ?? "";
  const key = { " ": "Space", "+": "Plus" }[character] ?? character;
  const isSymbol = /^[^a-z]$/i.test(character); // Some layouts need Shift for a digit or a sign.
  return [
    event.ctrlKey && "Control",
    event.metaKey && "Meta",
    event.altKey && "Alt",
    event.shiftKey && !isSymbol && "Shift",
    key.length === 1 ? key.toUpperCase() : key,
  ].filter(Boolean).join("+");
}

/** Tell whether the focused element has its own use for a key press. */
function isNativeKey(target, shortcut) {
  if (/^(Control|Meta)\+S$/.test(shortcut)) return false;
  if (target.matches("input:not([type=range])")) return true;
  if (target.matches("select")) return !/^(Control|Meta)\+/.test(shortcut);
  if (target.matches("input")) return /Arrow|Home|End/.test(shortcut);
  if (target.closest("#transcript") && /ArrowUp|ArrowDown|Home|End/.test(shortcut)) return true;
  return target.matches("button, summary") && ["Space", "Enter"].includes(shortcut);
}
