// The parts of the page below the timeline. Names and words are only ever assigned as text.

/** List the speakers in a select element, and keep its value or else choose `defaultIndex`. */
function drawSpeakerOptions(select, speakers, defaultIndex) {
  const { value } = select;
  select.replaceChildren(...speakers.map(({ id, name }) => new Option(name, id)));
  select.value = value;
  if (select.selectedIndex < 0) select.selectedIndex = defaultIndex;
}

function drawInspector(annotation, turn) {
  getElement("inspector").disabled = !turn;
  drawSpeakerOptions(getElement("turn-speaker"), annotation.speakers, -1);
  getElement("turn-speaker").value = turn?.speaker ?? "";
  for (const edge of ["start", "end"]) {
    getElement(`turn-${edge}`).value = turn ? formatSeconds(turn[edge]) : "";
  }
}

/** Draw the talk-time table. Rows are updated in place, so that the keyboard focus stays. */
function drawSpeakerTable(annotation) {
  const { speakers, intervals } = annotation;
  const body = getElement("speakers").tBodies[0];
  while (body.rows.length > speakers.length) body.deleteRow(-1);
  while (body.rows.length < speakers.length) {
    const row = body.insertRow();
    row.insertCell().append(document.createElement("input"));
    for (let column = 0; column < 3; column++) row.insertCell();
  }
  const recording = { start: 0, end: annotation.data.duration };
  const talkTimes = speakers.map(({ id }) => computeOverlap(recording, intervals.get(id)));
  const totalTime = talkTimes.reduce((a, b) => a + b, 0);
  speakers.forEach(({ id, name }, index) => {
    const [nameCell, timeCell, shareCell, countCell] = body.rows[index].cells;
    const input = nameCell.firstChild;
    input.value = name;
    input.ariaLabel = `Name of speaker ${index + 1}`;
    input.dataset.speakerId = id;
    input.style.borderLeftColor = annotation.getColor(id);
    timeCell.textContent = formatTimestamp(talkTimes[index]);
    shareCell.textContent = `${Math.round((100 * talkTimes[index]) / (totalTime || 1))}%`;
    countCell.textContent = intervals.get(id)?.length ?? 0;
  });
  getElement("no-speech").hidden = annotation.turns.length > 0;
  getElement("merge").disabled = speakers.length < 2;
  drawSpeakerOptions(getElement("merge-source"), speakers, 1);
  drawSpeakerOptions(getElement("merge-target"), speakers, 0);
}

/** The transcript, whose rows the template renders. */
class Transcript {
  #currentCue;

  constructor(annotation, onSelect) {
    this.annotation = annotation;
    this.element = getElement("transcript");
    const rows = [...document.querySelectorAll("#transcript p")];
    this.cues = annotation.data.cues.map(([start, end, speaker], index) => {
      return { start, end, speaker, row: rows[index] };
    });
    this.element?.addEventListener("click", ({ target }) => {
      if (target.matches("button")) onSelect(this.cues[rows.indexOf(target.parentNode)]);
    });
  }

  drawSpeakers() {
    for (const cue of this.cues) {
      const name = this.annotation.getCueSpeaker(cue)?.name ?? "";
      const label = cue.row.children[1];
      if (label.textContent !== name) label.textContent = name;
    }
  }

  /** Highlight the cue at `time`, and scroll the transcript, but not the page, to it. */
  highlight(time) {
    const cue = this.cues.findLast(({ start, end }) => start <= time && time < end);
    if (cue === this.#currentCue) return;
    this.#currentCue?.row.classList.remove("current");
    this.#currentCue = cue;
    if (!cue) return;
    cue.row.classList.add("current");
    const top = cue.row.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
    if (top < 0 || top + cue.row.offsetHeight > this.element.clientHeight) {
      this.element.scrollTop += top - this.element.clientHeight / 3;
    }
  }
}
