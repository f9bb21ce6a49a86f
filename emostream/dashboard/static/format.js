// Numbers and times as people read them. Times are in the browser's zone.

export const count = (number) => Math.round(number).toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`;
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Takes epoch seconds or ISO 8601. */
export const toDate = (time) => new Date(Number.isNaN(Number(time)) ? time : time * 1000);
export const toSeconds = (time) => toDate(time).getTime() / 1000;
export const toIso = (seconds) => toDate(seconds).toISOString().replace(".000", "");

/** The day is left out if it is today's, and the year if it is this year's. */
export function when(time, { seconds = false, withZone = false, day = true } = {}) {
  const moment = toDate(time), today = new Date();
  if (Number.isNaN(moment.getTime())) return "";
  const hasDay = day && moment.toDateString() !== today.toDateString();
  const hasYear = hasDay && moment.getFullYear() !== today.getFullYear();
  return moment.toLocaleString("en-GB", {
    ...(hasDay && { day: "numeric", month: "short" }),
    ...(hasYear && { year: "numeric" }),
    hour: "2-digit", minute: "2-digit",
    ...(seconds && { second: "2-digit" }),
    ...(withZone && { timeZoneName: "short" }),
  });
}

export function span(start, end, options = {}) {
  const isOneDay = toDate(start).toDateString() === toDate(end).toDateString();
  const seconds = toSeconds(end) - toSeconds(start) < 300;
  const today = !isOneDay && toDate(end).toDateString() === new Date().toDateString() ? "today, " : "";
  return `${when(start, { seconds })} to ${today}${when(end, { seconds, day: !isOneDay, ...options })}`;
}

export function duration(seconds) {
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]];
  const [size, unit] = units.find(([size]) => seconds >= 1.9 * size || seconds === size) ?? units.at(-1);
  return plural(Math.round(seconds / size), unit);
}

/** The value of a datetime-local field. */
export function toField(time) {
  const moment = toDate(time);
  return new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}

export function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    return code; // A platform may send any text as a language.
  }
}
