// All times in the editor are milliseconds. Those of turns are integers, as RTTM files store them.

const getElement = (id) => document.getElementById(id);
const focusTimeline = () => getElement("timeline").focus({ preventScroll: true });
const clamp = (value, minimum, maximum) => Math.max(minimum, Math.min(maximum, value));
const compareTurns = (a, b) => a.start - b.start || a.end - b.end || a.id - b.id;
const formatSeconds = (time) => (time / 1000).toFixed(3);

/** An edit that is refused. Its message is shown to the user. */
class EditError extends Error {}

/** Format a time as M:SS or H:MM:SS, with `decimals` fractional digits. */
function formatTimestamp(time, decimals = 0) {
  const resolution = 10 ** (3 - decimals);
  const rounded = Math.round(time / resolution) * resolution;
  const hours = Math.floor(rounded / 3600000);
  const minutes = String(Math.floor(rounded / 60000) % 60);
  const seconds = ((rounded % 60000) / 1000).toFixed(decimals);
  const prefix = hours ? `${hours}:${minutes.padStart(2, "0")}` : minutes;
  return `${prefix}:${seconds.padStart(decimals ? 3 + decimals : 2, "0")}`;
}

/** Make a name fit one RTTM field. Python also splits fields at some control characters. */
function toRttmField(name) {
  return name.normalize("NFC").replace(/[\s\p{Cc}]/gu, "_");
}

function decodeBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text); // faster, but only since 2025
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/** Return the first index at which the monotonic `predicate` holds, or the array's length. */
function bisect(array, predicate) {
  let low = 0;
  let high = array.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (predicate(array[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
