/**
 * The turns and speakers, as the original result plus a log of edits that localStorage keeps.
 *
 * An edit is {turns, speakers}. Each is a list of [id, record] pairs, and a null record deletes.
 */
class EditHistory {
  constructor(storageKey, original) {
    this.storageKey = storageKey;
    this.original = original;
    this.isStored = true;
    this.load();
  }

  load() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.storageKey));
      this.#replay(stored?.edits ?? [], stored?.position ?? 0);
    } catch {
      this.#replay([], 0); // Storage is disabled, or the entry is corrupt.
    }
  }

  get canUndo() {
    return this.inverses.length > 0;
  }

  get canRedo() {
    return this.inverses.length < this.edits.length;
  }

  commit({ turns = [], speakers = [] }) {
    this.edits.length = this.inverses.length;
    this.edits.push({ turns, speakers });
    this.redo();
  }

  /** Revert the last edit, and return the edit that does so. */
  undo() {
    const inverse = this.inverses.pop();
    this.#apply(inverse);
    this.#save();
    return inverse;
  }

  /** Apply the next edit of the log, and return it. */
  redo() {
    const edit = this.edits[this.inverses.length];
    this.inverses.push(this.#apply(edit));
    this.#save();
    return edit;
  }

  clear() {
    this.#replay([], 0);
    this.#save();
  }

  #replay(edits, position) {
    this.turns = new Map(this.original.turns.map((turn, id) => [id, { ...turn, id }]));
    this.speakers = new Map(this.original.speakers.map((name, id) => [id, { name, id }]));
    this.edits = edits;
    this.inverses = edits.slice(0, position).map((edit) => this.#apply(edit));
  }

  /** Apply `edit`, and return its inverse. */
  #apply(edit) {
    const inverse = {};
    for (const table of ["turns", "speakers"]) {
      inverse[table] = edit[table].map(([id]) => [id, this[table].get(id) ?? null]);
      for (const [id, record] of edit[table]) {
        if (record) this[table].set(id, { ...record, id });
        else this[table].delete(id);
      }
    }
    return inverse;
  }

  #save() {
    try {
      const stored = { edits: this.edits, position: this.inverses.length };
      if (this.edits.length) localStorage.setItem(this.storageKey, JSON.stringify(stored));
      else localStorage.removeItem(this.storageKey);
      this.isStored = true;
    } catch {
      this.isStored = !this.edits.length; // Storage is disabled or full.
    }
  }
}
