/** Plays the embedded audio, and calls `onUpdate` whenever the time or the state changes. */
class Player {
  #stopTime = Infinity;
  #pendingTime = null;
  #frameRequest;

  constructor(duration, onUpdate) {
    this.audio = document.querySelector("audio");
    this.duration = duration;
    this.onUpdate = onUpdate;
    this.#load();
    // Animation frames stop in a background tab; timeupdate events do not.
    for (const type of ["play", "pause", "timeupdate"]) {
      this.audio.addEventListener(type, () => this.#update());
    }
    this.audio.addEventListener("seeked", () => this.#applyPendingSeek());
  }

  get time() {
    return this.#pendingTime ?? Math.min(Math.round(1000 * this.audio.currentTime), this.duration);
  }

  get isPlaying() {
    return !this.audio.paused;
  }

  seek(time) {
    this.#stopTime = Infinity;
    this.#pendingTime = Math.round(clamp(time, 0, this.duration));
    this.#applyPendingSeek();
    this.onUpdate();
  }

  async play(stopTime = Infinity) {
    this.#stopTime = stopTime;
    try {
      await this.audio.play();
    } catch (error) {
      if (error.name !== "AbortError") throw error; // AbortError: paused before it started
    }
  }

  pause() {
    this.audio.pause();
  }

  /** Join the data URLs into one file. `fetch` decodes them several times more slowly. */
  #load() {
    const parts = [...document.querySelectorAll(".audio-chunk")].map((chunk) => {
      chunk.remove();
      return decodeBase64(chunk.textContent.split(",")[1]);
    });
    this.audio.src = URL.createObjectURL(new Blob(parts, { type: "audio/mpeg" }));
  }

  /** Seek once the previous seek has ended. Interrupting one can stall Chromium's playback. */
  #applyPendingSeek() {
    if (this.#pendingTime === null || this.audio.seeking) return;
    this.audio.currentTime = this.#pendingTime / 1000;
    this.#pendingTime = null;
  }

  #update() {
    if (this.isPlaying && this.time >= this.#stopTime) {
      this.pause();
      this.seek(this.#stopTime);
    }
    this.onUpdate();
    cancelAnimationFrame(this.#frameRequest);
    if (this.isPlaying) this.#frameRequest = requestAnimationFrame(() => this.#update());
  }
}
