const TURN_ZOOM_MARGIN = 1500;

const compareConfidence = (a, b) => a.confidence - b.confidence || a.id - b.id;

/** Holds the selection, and connects the annotation, the player and the views. */
class Editor {
  selectedId;
  #activeSpeakerId;
  #previewTurn = null;
  #reviewCursor = null; // the turn that stepping by confidence visited last
  #message = "";
  #frameRequest;
  #playheadTime = 0;

  constructor(data) {
    this.annotation = new Annotation(data);
    this.timeline = new Timeline(this.annotation, () => this.requestTimelineDraw());
    this.player = new Player(data.duration, () => this.#drawPlayhead());
    this.transcript = new Transcript(this.annotation, (cue) => this.run(() => this.#playCue(cue)));
  }

  get selectedTurn() {
    return this.annotation.getTurn(this.selectedId);
  }

  /** The speaker that a new turn gets, and that the rename command applies to. */
  get activeSpeakerId() {
    const { speakers } = this.annotation;
    const id = this.selectedTurn?.speaker ?? this.#activeSpeakerId;
    return (speakers.find((speaker) => speaker.id === id) ?? speakers[0])?.id;
  }

  /** Run `action`, and redraw. The message of an EditError goes to the status line. */
  run(action) {
    this.#message = "";
    try {
      action();
    } catch (error) {
      if (!(error instanceof EditError)) throw error;
      this.#message = error.message;
    }
    this.draw();
  }

  requireTurn() {
    if (!this.selectedTurn) throw new EditError("Select a turn first.");
    return this.selectedTurn;
  }

  select(turnId, speakerId = this.activeSpeakerId) {
    this.selectedId = turnId;
    this.#activeSpeakerId = this.selectedTurn?.speaker ?? speakerId;
  }

  /** Handle a click. One above the speakers' rows keeps the selection, to choose a split point. */
  selectAt(time, speakerId, turn) {
    if (speakerId !== undefined) this.select(turn?.id, speakerId);
    this.player.seek(time);
  }

  /** Select the next turn in time for `direction` 1, or the previous one for -1. */
  selectAdjacent(direction) {
    const { turns } = this.annotation;
    const origin = this.selectedTurn ?? { start: this.player.time, end: -1 };
    const isBeyond = (turn) => direction * compareTurns(turn, origin) > 0;
    const turn = direction > 0 ? turns.find(isBeyond) : turns.findLast(isBeyond);
    if (!turn) return;
    this.select(turn.id);
    this.seek(turn.start);
  }

  /** Play the next unreviewed turn in order of confidence, or the previous for `direction` -1. */
  review(direction) {
    const queue = this.annotation.turns.filter((turn) => turn.confidence !== null);
    if (!queue.length) throw new EditError("No turn is left to review.");
    queue.sort(compareConfidence);
    const cursor = this.#reviewCursor;
    const isBeyond = (turn) => cursor && direction * compareConfidence(turn, cursor) > 0;
    const turn = (direction > 0 ? queue.find(isBeyond) : queue.findLast(isBeyond)) ?? queue[0];
    this.#reviewCursor = turn;
    this.select(turn.id);
    this.zoomToTurn();
    this.playTurn();
    const rank = `${queue.indexOf(turn) + 1} of ${queue.length} to review`;
    this.#message = `${this.#describeTurn(turn)} (${rank})`;
  }

  seek(time) {
    this.player.seek(time);
    this.timeline.reveal(time);
  }

  playTurn() {
    const turn = this.requireTurn();
    this.seek(turn.start);
    this.player.play(turn.end);
  }

  zoom(factor) {
    const { timeline, player } = this;
    const center = timeline.viewStart + timeline.viewDuration / 2;
    timeline.zoom(factor, timeline.isVisible(player.time) ? player.time : center);
  }

  zoomToTurn() {
    const turn = this.requireTurn();
    this.timeline.zoomToRange(turn, Math.max(TURN_ZOOM_MARGIN, (turn.end - turn.start) / 10));
  }

  /** Draw `turn` as selected in place of the stored one, during a drag. null ends the preview. */
  preview(turn) {
    this.#previewTurn = turn;
    this.requestTimelineDraw();
  }

  moveEdge(edge, time) {
    this.annotation.moveEdge(this.requireTurn(), edge, time);
  }

  assignSpeaker(speakerId) {
    this.annotation.updateTurn(this.requireTurn(), { speaker: speakerId });
  }

  addTurn(time) {
    this.select(this.annotation.addTurn(time, this.activeSpeakerId));
    const { start, end } = this.selectedTurn;
    if (end - start < this.timeline.toDuration(3 * MOUSE_TOLERANCE)) this.zoomToTurn();
    this.timeline.reveal(start);
  }

  renameSpeaker(id, name) {
    const duplicate = this.annotation.findSpeaker(name);
    if (duplicate && duplicate.id !== id) this.mergeSpeakers(id, duplicate.id);
    else this.annotation.renameSpeaker(id, name);
  }

  mergeSpeakers(sourceId, targetId) {
    const names = [sourceId, targetId].map((id) => this.annotation.getSpeaker(id).name);
    this.annotation.mergeSpeakers(sourceId, targetId);
    this.#message = `Merged ${names[0]} into ${names[1]}.`;
  }

  focusSpeakerName(speakerId) {
    this.draw();
    const input = document.querySelector(`#speakers input[data-speaker-id="${speakerId}"]`);
    input?.focus();
    input?.select();
  }

  /** Show the effect of an undo or a redo, which applied `edit`. */
  revealEdit(edit) {
    this.annotation.reindex();
    if (!edit.turns.length || edit.speakers.length) return;
    this.select(edit.turns[0][0]);
    if (this.selectedTurn && !this.timeline.isVisible(this.selectedTurn.end)) {
      this.timeline.reveal(this.selectedTurn.start);
    }
  }

  download() {
    const link = document.createElement("a");
    // With a text type, some browsers append .txt to the name.
    const file = new Blob([this.annotation.formatRttm()], { type: "application/octet-stream" });
    link.href = URL.createObjectURL(file);
    link.download = this.annotation.data.fileName;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }

  draw() {
    const { annotation, selectedTurn } = this;
    if (!selectedTurn) this.selectedId = undefined; // Its id may be reused.
    const { canUndo, canRedo, edits, isStored } = annotation.history;
    const enabled = { undo: canUndo, redo: canRedo, discardEdits: edits.length > 0 };
    for (const command of ["zoomToTurn", "confirmTurn", "playTurn", "splitTurn", "deleteTurn"]) {
      enabled[command] = Boolean(selectedTurn);
    }
    for (const [command, isEnabled] of Object.entries(enabled)) {
      document.querySelector(`[data-command="${command}"]`).disabled = !isEnabled;
    }
    getElement("storage-warning").hidden = isStored;
    getElement("status").textContent = this.#message || this.#describeTurn(selectedTurn);
    drawInspector(annotation, selectedTurn);
    drawSpeakerTable(annotation);
    this.transcript.drawSpeakers();
    this.timeline.drawLabels(this.activeSpeakerId);
    this.#drawTimeline();
  }

  requestTimelineDraw() {
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = requestAnimationFrame(() => this.#drawTimeline());
  }

  #drawTimeline() {
    cancelAnimationFrame(this.#frameRequest);
    this.timeline.draw(this.#previewTurn ?? this.selectedTurn);
    this.#drawPlayhead();
  }

  #drawPlayhead() {
    const { time, duration, isPlaying } = this.player;
    const wasVisible = this.timeline.isVisible(this.#playheadTime);
    // Follow playback, unless the user has scrolled away from it or is dragging an edge.
    const isFollowing = isPlaying && !this.#previewTurn && wasVisible;
    this.#playheadTime = time;
    if (isFollowing) this.timeline.reveal(time);
    this.timeline.drawPlayhead(time);
    this.transcript.highlight(time);
    getElement("clock").textContent = `${formatTimestamp(time, 2)} / ${formatTimestamp(duration)}`;
    const button = document.querySelector('[data-command="togglePlayback"]');
    const label = isPlaying ? "Pause" : "Play";
    if (button.textContent !== label) button.textContent = label;
  }

  #describeTurn(turn) {
    if (!turn) return "Select a turn to edit it, or step through the least confident ones.";
    const { name } = this.annotation.getSpeaker(turn.speaker);
    const range = `${formatTimestamp(turn.start, 2)} to ${formatTimestamp(turn.end, 2)}`;
    if (turn.confidence === null) return `${name}, ${range}, reviewed`;
    return `${name}, ${range}, confidence ${turn.confidence.toFixed(2)}`;
  }

  #playCue(cue) {
    const speakerId = this.annotation.getCueSpeaker(cue)?.id;
    const turn = this.annotation.turns.find(({ start, end, speaker }) => {
      return speaker === speakerId && end > cue.start && start < cue.end;
    });
    this.select(turn?.id);
    this.seek(cue.start);
    this.player.play();
  }
}
