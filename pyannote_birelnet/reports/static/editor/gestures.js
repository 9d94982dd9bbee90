// Lengths are CSS pixels.
const DRAG_THRESHOLD = 4;
const MOUSE_TOLERANCE = 8;
const TOUCH_TOLERANCE = 18;

/** Mouse, pen and touch input on the timeline: select, drag an edge, scroll and zoom. */
class Gestures {
  #pointers = new Map(); // pointer id to clientX
  #drag = null;

  constructor(editor) {
    this.editor = editor;
    this.timeline = editor.timeline;
    const { viewport } = this.timeline;
    viewport.addEventListener("pointerdown", (event) => this.#handleDown(event));
    viewport.addEventListener("pointermove", (event) => this.#handleMove(event));
    viewport.addEventListener("pointerup", (event) => this.#handleUp(event));
    viewport.addEventListener("pointercancel", (event) => this.#endGesture(event));
    viewport.addEventListener("dblclick", (event) => this.#handleDoubleClick(event));
    viewport.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
  }

  /** Return the time and the speaker under a pointer, and the turn and edge that it would grab. */
  #hitTest(event) {
    const { time, speakerId } = this.timeline.locate(event);
    const isTouch = event.pointerType === "touch";
    const tolerance = this.timeline.toDuration(isTouch ? TOUCH_TOLERANCE : MOUSE_TOLERANCE);
    const getDistance = (turn) => Math.max(0, turn.start - time, time - turn.end);
    const findEdge = (turn) => {
      const edge = time < (turn.start + turn.end) / 2 ? "start" : "end";
      return Math.abs(turn[edge] - time) <= tolerance ? edge : undefined;
    };
    const candidates = this.editor.annotation.turns
      .filter((turn) => turn.speaker === speakerId && getDistance(turn) <= tolerance)
      .sort((a, b) => getDistance(a) - getDistance(b) || a.end - a.start - (b.end - b.start));
    const [turn] = candidates;
    // The edges of a narrow turn, and any edge under a finger, need the turn to be selected
    // first. Otherwise an attempt to scroll would edit it.
    const isWide = turn && !isTouch && turn.end - turn.start > 3 * tolerance;
    const selected = candidates.find((one) => one.id === this.editor.selectedId && findEdge(one));
    const edgeTurn = selected ?? (isWide ? turn : undefined);
    return { time, speakerId, turn, edgeTurn, edge: edgeTurn && findEdge(edgeTurn) };
  }

  #handleDown(event) {
    if (event.button !== 0) return;
    focusTimeline(); // Commits an open field before the selection changes.
    this.timeline.viewport.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event.clientX);
    this.#drag = this.#pointers.size === 1 ? { ...this.#hitTest(event), x: event.clientX } : null;
  }

  #handleMove(event) {
    const previousX = this.#pointers.get(event.pointerId);
    if (previousX === undefined) {
      this.timeline.viewport.style.cursor = this.#hitTest(event).edge ? "ew-resize" : "";
      return;
    }
    const drag = this.#drag;
    if (drag && !drag.hasMoved && Math.abs(event.clientX - drag.x) < DRAG_THRESHOLD) return;
    this.#pointers.set(event.pointerId, event.clientX);
    if (drag) drag.hasMoved = true;
    if (drag?.edge) {
      const time = drag.edgeTurn[drag.edge] + this.timeline.locate(event).time - drag.time;
      drag.edgeTime = this.editor.annotation.clampEdge(drag.edgeTurn, drag.edge, time);
      this.editor.preview({ ...drag.edgeTurn, [drag.edge]: drag.edgeTime });
    } else if (this.#pointers.size === 2) {
      const [, otherX] = [...this.#pointers].find(([id]) => id !== event.pointerId);
      const getSpan = (x) => Math.max(TOUCH_TOLERANCE, Math.abs(x - otherX));
      const anchor = this.timeline.locate({ clientX: otherX, clientY: 0 });
      this.timeline.zoom(getSpan(previousX) / getSpan(event.clientX), anchor.time);
    } else {
      const offset = this.timeline.toDuration(previousX - event.clientX);
      this.timeline.scrollTo(this.timeline.viewStart + offset);
    }
  }

  #handleUp(event) {
    const drag = this.#drag;
    this.#endGesture(event);
    if (drag && !drag.hasMoved) {
      this.editor.run(() => this.editor.selectAt(drag.time, drag.speakerId, drag.turn));
    } else if (drag?.edge) {
      this.editor.run(() => {
        const turn = this.editor.annotation.getTurn(drag.edgeTurn.id);
        if (!turn) return; // A key deleted it during the drag.
        this.editor.select(turn.id);
        this.editor.moveEdge(drag.edge, drag.edgeTime);
      });
    }
  }

  #endGesture(event) {
    this.#pointers.delete(event.pointerId);
    this.#drag = null;
    this.editor.preview(null);
  }

  #handleDoubleClick(event) {
    const { time, speakerId, turn } = this.#hitTest(event);
    if (turn) this.editor.run(() => this.editor.zoomToTurn());
    else if (speakerId !== undefined) this.editor.run(() => this.editor.addTurn(time));
  }

  #handleWheel(event) {
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const horizontal = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      const exponent = clamp((scale * event.deltaY) / 100, -1, 1);
      this.timeline.zoom(2 ** exponent, this.timeline.locate(event).time);
    } else if (event.shiftKey || Math.abs(horizontal) > Math.abs(event.deltaY)) {
      const offset = this.timeline.toDuration(scale * horizontal);
      this.timeline.scrollTo(this.timeline.viewStart + offset);
    } else {
      return; // A vertical wheel scrolls the page.
    }
    event.preventDefault();
  }
}
