// Lengths are CSS pixels.
const RULER_HEIGHT = 20;
const WAVEFORM_HEIGHT = 64;
const ROWS_TOP = RULER_HEIGHT + WAVEFORM_HEIGHT;
const ROW_HEIGHT = 36;
const BAR_MARGIN = 5;
const BAR_HEIGHT = ROW_HEIGHT - 2 * BAR_MARGIN;
const MIN_TICK_SPACING = 80;
const TICK_INTERVALS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600]
  .map((seconds) => 1000 * seconds);
const MIN_VIEW_DURATION = 500;
const LOW_CONFIDENCE = 0.5;

/** Draws the visible time range, so that the cost does not grow with the zoom level. */
class Timeline {
  constructor(annotation, onViewChange) {
    const { duration, peaks } = annotation.data;
    this.peaks = decodeBase64(peaks);
    this.annotation = annotation;
    this.onViewChange = onViewChange;
    this.viewport = getElement("viewport");
    this.viewStart = 0;
    this.viewDuration = duration;
    this.width = 1;
  }

  toX(time) {
    return ((time - this.viewStart) / this.viewDuration) * this.width;
  }

  toDuration(pixelCount) {
    return (pixelCount / this.width) * this.viewDuration;
  }

  /** Return the time and the speaker's row under a pointer event. */
  locate({ clientX, clientY }) {
    const bounds = this.viewport.getBoundingClientRect();
    const row = Math.floor((clientY - bounds.top - ROWS_TOP) / ROW_HEIGHT);
    const time = this.viewStart + this.toDuration(clientX - bounds.left);
    return { time, speakerId: this.annotation.speakers[row]?.id };
  }

  isVisible(time) {
    return time >= this.viewStart && time <= this.viewStart + this.viewDuration;
  }

  scrollTo(start) {
    this.viewStart = clamp(start, 0, this.annotation.data.duration - this.viewDuration);
    this.onViewChange();
  }

  /** Scale the view's duration by `factor`, keeping `anchorTime` at its position. */
  zoom(factor, anchorTime) {
    const ratio = (anchorTime - this.viewStart) / this.viewDuration;
    const duration = Math.max(MIN_VIEW_DURATION, factor * this.viewDuration);
    this.viewDuration = Math.min(duration, this.annotation.data.duration);
    this.scrollTo(anchorTime - ratio * this.viewDuration);
  }

  /** Center a time range, with `margin` on each side. */
  zoomToRange({ start, end }, margin) {
    this.zoom((end - start + 2 * margin) / this.viewDuration, start);
    this.scrollTo((start + end - this.viewDuration) / 2);
  }

  /** Scroll to `time` if it is outside the view. */
  reveal(time) {
    if (!this.isVisible(time)) this.scrollTo(time - this.viewDuration / 10);
  }

  drawLabels(activeSpeakerId) {
    const labels = this.annotation.speakers.map((speaker) => {
      const label = document.createElement("div");
      label.appendChild(document.createElement("bdi")).textContent = speaker.name;
      label.title = speaker.name;
      label.dataset.speakerId = speaker.id;
      label.classList.toggle("active", speaker.id === activeSpeakerId);
      label.style.height = `${ROW_HEIGHT}px`;
      label.style.borderColor = this.annotation.getColor(speaker.id);
      return label;
    });
    getElement("labels").style.paddingTop = `${ROWS_TOP}px`;
    getElement("labels").replaceChildren(...labels);
  }

  /** Draw everything but the labels. `selectedTurn` may be the uncommitted state of a drag. */
  draw(selectedTurn) {
    const height = ROWS_TOP + ROW_HEIGHT * Math.max(1, this.annotation.speakers.length);
    const drawing = getElement("drawing");
    drawing.setAttribute("height", height);
    this.width = Math.max(1, this.viewport.clientWidth);
    drawing.replaceChildren(
      ...this.#createGrid(height),
      this.#createWaveform(),
      ...this.#createBars(selectedTurn),
    );
    this.#drawSelection(selectedTurn);
    const scrollBar = getElement("scroll");
    scrollBar.max = (this.annotation.data.duration - this.viewDuration) / 1000;
    scrollBar.value = this.viewStart / 1000;
    scrollBar.disabled = this.viewDuration >= this.annotation.data.duration;
    scrollBar.ariaValueText = formatTimestamp(this.viewStart);
  }

  drawPlayhead(time) {
    getElement("playhead").style.left = `${clamp(this.toX(time), -9, this.width + 9)}px`;
  }

  #createShape(tagName, attributes) {
    const shape = document.createElementNS(getElement("drawing").namespaceURI, tagName);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    return shape;
  }

  #createGrid(height) {
    const minInterval = this.toDuration(MIN_TICK_SPACING);
    const interval = TICK_INTERVALS.find((one) => one >= minInterval) ?? TICK_INTERVALS.at(-1);
    const labels = [];
    let path = "";
    let time = Math.ceil(this.viewStart / interval) * interval;
    for (; this.isVisible(time); time += interval) {
      const x = Math.round(this.toX(time)) + 0.5;
      const label = this.#createShape("text", { x: x + 3, y: RULER_HEIGHT - 6 });
      label.textContent = formatTimestamp(time, interval < 1000 ? 1 : 0);
      labels.push(label);
      path += `M${x} 0V${height}`;
    }
    for (let y = ROWS_TOP + 0.5; y < height; y += ROW_HEIGHT) path += `M0 ${y}H${this.width}`;
    return [this.#createShape("path", { class: "grid", d: path }), ...labels];
  }

  #createWaveform() {
    const getPeakIndex = (x) => {
      return Math.floor((this.viewStart + this.toDuration(x)) / this.annotation.data.peakDuration);
    };
    let path = "";
    for (let x = 0; x < this.width; x++) {
      const firstIndex = getPeakIndex(x);
      const stopIndex = Math.min(getPeakIndex(x + 1), this.peaks.length);
      let peak = this.peaks[firstIndex] ?? 0;
      for (let index = firstIndex + 1; index < stopIndex; index++) {
        peak = Math.max(peak, this.peaks[index]);
      }
      const height = Math.max(1, Math.round((peak / 255) * WAVEFORM_HEIGHT));
      path += `M${x + 0.5} ${RULER_HEIGHT + (WAVEFORM_HEIGHT - height) / 2}v${height}`;
    }
    return this.#createShape("path", { class: "waveform", d: path });
  }

  /** Return a bar's horizontal extent, clipped to just outside the view. */
  #getExtent(turn) {
    const left = clamp(this.toX(turn.start), -20, this.width + 20);
    const right = clamp(this.toX(turn.end), -20, this.width + 20);
    return { left, width: right - left };
  }

  #createBars(selectedTurn) {
    const rows = new Map(this.annotation.speakers.map(({ id }, row) => {
      return [id, { top: ROWS_TOP + row * ROW_HEIGHT + BAR_MARGIN, certain: "", uncertain: "" }];
    }));
    for (const storedTurn of this.annotation.turns) {
      const turn = storedTurn.id === selectedTurn?.id ? selectedTurn : storedTurn;
      if (turn.end < this.viewStart || turn.start > this.viewStart + this.viewDuration) continue;
      const row = rows.get(turn.speaker);
      const { left, width } = this.#getExtent(turn);
      const barWidth = Math.max(1, width - 1).toFixed(1); // The gap separates abutting turns.
      const className = (turn.confidence ?? 1) < LOW_CONFIDENCE ? "uncertain" : "certain";
      row[className] += `M${left.toFixed(1)} ${row.top}h${barWidth}v${BAR_HEIGHT}h-${barWidth}z`;
    }
    return [...rows].flatMap(([id, row]) => ["certain", "uncertain"].map((className) => {
      const fill = this.annotation.getColor(id);
      return this.#createShape("path", { class: className, fill, d: row[className] });
    }));
  }

  #drawSelection(turn) {
    const selection = getElement("selection");
    selection.hidden = !turn;
    if (!turn) return;
    const row = this.annotation.speakers.findIndex(({ id }) => id === turn.speaker);
    const { left, width } = this.#getExtent(turn);
    selection.style.left = `${left}px`;
    selection.style.width = `${width}px`;
    selection.style.top = `${ROWS_TOP + row * ROW_HEIGHT + BAR_MARGIN}px`;
    selection.style.height = `${BAR_HEIGHT}px`;
  }
}
