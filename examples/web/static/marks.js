// A word and a shape for each status, so that colour never carries the meaning alone.

import { svg } from "./dom.js";

const circle = "M1 8a7 7 0 1 0 14 0a7 7 0 1 0-14 0";
const tick = "M4.6 8.3l2.3 2.3 4.5-4.9";

const marks = {
  pass: { word: "Passed", solid: circle, line: tick },
  fail: { word: "Failed", solid: "M1.5 1.5h13v13h-13z", line: "M5.2 5.2l5.6 5.6m0-5.6l-5.6 5.6" },
  unavailable: { word: "Undecided", line: "M8 1.6l7 12.6h-14zM8 6.4v3.4m0 2v.2" },
  waiting: { word: "Waiting", line: circle + "M8 4.2v4l2.6 1.6" },
  skipped: { word: "Not checked", line: circle + "M5 8h6" },
  proven: { word: "Proven", solid: circle, line: tick },
  claimed: { word: "Claimed", line: "M8 2l6 6-6 6-6-6z" },
  withheld: { word: "Not shown", line: "M4.5 8h7" },
};

export const verdictStatus = { verified: "pass", failed: "fail", waiting: "waiting", incomplete: "unavailable", malformed: "skipped" };

export const word = (status) => marks[status].word;

// Returns the shape, 16 units square. Inside a picture, place gives its x and y.
export function mark(status, place = {}) {
  const { solid, line } = marks[status];
  return svg("svg", { class: `mark ${status}`, viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": true, ...place },
    solid && svg("path", { class: "solid", d: solid }),
    svg("path", { class: "line", d: line }));
}
