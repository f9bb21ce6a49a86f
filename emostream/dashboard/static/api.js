// Requests, and polling.

import { useEffect, useRef, useState } from "./ui.js";

const TIMEOUT = 20000;

/** A failure has the HTTP `status`: 0 if nothing answered, and 504 if the answer came too late. */
export async function api(path, body) {
  const sending = body && {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body),
  };
  const failure = (message, status) => Object.assign(new Error(message), { status });
  let response;
  try {
    response = await fetch(`api/${path}`, { ...sending, signal: AbortSignal.timeout(TIMEOUT) });
    if (response.ok) return await response.json();
  } catch (error) {
    throw failure("the dashboard does not answer", error.name === "TimeoutError" ? 504 : 0);
  }
  // A proxy answers with a whole page, which nobody wants to read here.
  const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw failure(isOurs ? await response.text() : `the dashboard does not answer (HTTP ${response.status})`, response.status);
}

/** Calls the latest `step` at once, again after each pause, and anew when `key` changes. */
export function useRepeat(step, key, milliseconds) {
  const latest = useRef();
  latest.current = step;
  useEffect(() => {
    let timer, isCurrent = true;
    async function turn() {
      await latest.current(() => isCurrent);
      if (isCurrent) timer = setTimeout(turn, document.hidden ? 5 * milliseconds : milliseconds);
    }
    turn();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key]);
}

/** `data` is only ever the answer to this request. `earlier` may be that to the one before. */
export function usePoll(path, milliseconds, body) {
  const [turns, setTurns] = useState(0);
  const [state, setState] = useState({});
  const key = JSON.stringify([path, body]);
  useRepeat(async (isCurrent) => {
    try {
      const data = await api(path, body);
      if (isCurrent()) setState({ key, data });
    } catch (error) {
      if (isCurrent()) setState((before) => ({ key, data: before.key === key ? before.data : undefined, error }));
    }
  }, `${turns} ${key}`, milliseconds);
  return { ...(state.key === key && state), earlier: state.data, reload: () => setTurns(turns + 1) };
}
