const MIN_TURN_DURATION = 10;
const NEW_TURN_DURATION = 1000;

/** Map each speaker id to the sorted union of its turns. Turns that only abut stay separate. */
function computeSpeakerIntervals(turns) {
  const intervalsBySpeaker = new Map();
  for (const { start, end, speaker } of [...turns].sort((a, b) => a.start - b.start)) {
    if (!intervalsBySpeaker.has(speaker)) intervalsBySpeaker.set(speaker, []);
    const intervals = intervalsBySpeaker.get(speaker);
    const last = intervals.at(-1);
    if (last && start < last.end) last.end = Math.max(last.end, end);
    else intervals.push({ start, end, speaker });
  }
  return intervalsBySpeaker;
}

/** Compute how much of a time range the sorted, disjoint `intervals` cover. */
function computeOverlap({ start, end }, intervals = []) {
  let overlap = 0;
  let index = bisect(intervals, (interval) => interval.end > start);
  for (; index < intervals.length && intervals[index].start < end; index++) {
    overlap += Math.min(end, intervals[index].end) - Math.max(start, intervals[index].start);
  }
  return overlap;
}

const getUnusedId = (records) => [...records.keys()].reduce((a, b) => Math.max(a, b), -1) + 1;

/**
 * The editable result. Every modifying method is one undo step.
 *
 * A turn is {id, start, end, speaker, confidence}; its confidence is null once it is reviewed.
 * A speaker is {id, name, mergedInto}; a merged one is kept for the cues that refer to it.
 */
class Annotation {
  constructor(data) {
    const turns = data.turns.map(([start, end, speaker], index) => {
      return { start, end, speaker, confidence: data.confidence[index] };
    });
    this.data = data;
    this.originalIntervals = computeSpeakerIntervals(turns);
    this.history = new EditHistory(data.storageKey, { turns, speakers: data.speakers });
    this.reindex();
  }

  /** Recompute the derived lists after a change of the history. */
  reindex() {
    this.turns = [...this.history.turns.values()].sort(compareTurns);
    this.speakers = [...this.history.speakers.values()].filter((one) => !("mergedInto" in one));
    this.intervals = computeSpeakerIntervals(this.turns);
  }

  getTurn(id) {
    return this.history.turns.get(id);
  }

  getSpeaker(id) {
    return this.history.speakers.get(id);
  }

  getColor(speakerId) {
    return this.data.colors[speakerId % this.data.colors.length];
  }

  /** Apply `changes` to a turn, and mark it as reviewed. */
  updateTurn(turn, changes) {
    const updated = { ...turn, ...changes, confidence: null };
    if (Object.keys(updated).every((key) => updated[key] === turn[key])) return;
    this.#commit({ turns: [[turn.id, updated]] });
  }

  /** Return the time nearest to `time` that is valid for `edge`, which is "start" or "end". */
  clampEdge(turn, edge, time) {
    const minimum = edge === "start" ? 0 : turn.start + MIN_TURN_DURATION;
    const maximum = edge === "start" ? turn.end - MIN_TURN_DURATION : this.data.duration;
    return Math.min(this.data.duration, clamp(Math.round(time), minimum, maximum));
  }

  moveEdge(turn, edge, time) {
    const isOrdered = edge === "start" ? time < turn.end : time > turn.start;
    if (!isOrdered) throw new EditError("A turn must end after it starts.");
    this.updateTurn(turn, { [edge]: this.clampEdge(turn, edge, time) });
  }

  /** Split a turn at `time`, and return the id of the second part. */
  splitTurn(turn, time) {
    if (time - turn.start < MIN_TURN_DURATION || turn.end - time < MIN_TURN_DURATION) {
      throw new EditError("Move the playhead inside the selected turn to split it.");
    }
    const id = getUnusedId(this.history.turns);
    const first = { ...turn, end: time, confidence: null };
    const second = { ...turn, start: time, confidence: null };
    this.#commit({ turns: [[turn.id, first], [id, second]] });
    return id;
  }

  /** Add a turn at `time`, and return its id. Without `speakerId`, add a speaker too. */
  addTurn(time, speakerId) {
    const speakers = speakerId === undefined ? [this.#createSpeakerEntry()] : [];
    const end = Math.min(Math.round(time) + NEW_TURN_DURATION, this.data.duration);
    const start = Math.max(0, end - NEW_TURN_DURATION);
    const id = getUnusedId(this.history.turns);
    const turn = { start, end, speaker: speakerId ?? speakers[0][0], confidence: null };
    this.#commit({ turns: [[id, turn]], speakers });
    return id;
  }

  deleteTurn(turn) {
    this.#commit({ turns: [[turn.id, null]] });
  }

  /** Add a speaker without turns, and return its id. */
  addSpeaker() {
    const entry = this.#createSpeakerEntry();
    this.#commit({ speakers: [entry] });
    return entry[0];
  }

  /** Find the speaker whom an RTTM file cannot distinguish from one called `name`. */
  findSpeaker(name) {
    return this.speakers.find((speaker) => toRttmField(speaker.name) === toRttmField(name));
  }

  renameSpeaker(id, name) {
    if (!name || name === "<NA>") throw new EditError(`"${name}" is not a valid speaker name.`);
    this.#commit({ speakers: [[id, { name }]] });
  }

  mergeSpeakers(sourceId, targetId) {
    if (sourceId === targetId) throw new EditError("Choose two different speakers to merge.");
    const turns = this.turns
      .filter((turn) => turn.speaker === sourceId)
      .map((turn) => [turn.id, { ...turn, speaker: targetId }]);
    this.#commit({ turns, speakers: [[sourceId, { mergedInto: targetId }]] });
  }

  /** Return a cue's speaker: the original one, unless edits took some of the cue from it. */
  getCueSpeaker(cue) {
    const originalOverlap = computeOverlap(cue, this.originalIntervals.get(cue.speaker));
    let speaker = this.getSpeaker(cue.speaker);
    while (speaker && "mergedInto" in speaker) speaker = this.getSpeaker(speaker.mergedInto);
    let maxOverlap = computeOverlap(cue, this.intervals.get(speaker?.id));
    if (speaker && maxOverlap >= originalOverlap) return speaker;
    for (const [id, intervals] of this.intervals) {
      const overlap = computeOverlap(cue, intervals);
      if (overlap <= maxOverlap) continue;
      maxOverlap = overlap;
      speaker = this.getSpeaker(id);
    }
    return maxOverlap > 0 ? speaker : undefined;
  }

  formatRttm() {
    const intervals = [...this.intervals.values()].flat();
    intervals.sort((a, b) => a.start - b.start || a.end - b.end || a.speaker - b.speaker);
    const lines = intervals.map(({ start, end, speaker }) => {
      const times = `${formatSeconds(start)} ${formatSeconds(end - start)}`;
      const name = toRttmField(this.getSpeaker(speaker).name);
      return `SPEAKER ${this.data.uri} 1 ${times} <NA> <NA> ${name} <NA> <NA>\n`;
    });
    return lines.join("");
  }

  #createSpeakerEntry() {
    const id = getUnusedId(this.history.speakers);
    for (let number = id; ; number++) {
      const name = `SPEAKER_${String(number).padStart(2, "0")}`;
      if (!this.findSpeaker(name)) return [id, { name }];
    }
  }

  #commit(edit) {
    this.history.commit(edit);
    this.reindex();
  }
}
