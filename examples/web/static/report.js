// Lays out a result. Its words come from package view.

import { chain } from "./chain.js";
import { html } from "./dom.js";
import { mark, verdictStatus, word } from "./marks.js";

export function report({ problem, summary, documents }, given) {
  if (problem) return [banner({ verdict: "malformed", headline: "Nothing was checked", meaning: [problem] })];
  const basis = section("basis", "What was checked", values(given));
  if (!summary) return [one(documents[0]), basis];
  return [banner(summary), html("div", { class: "documents" }, documents.map(folded)), basis];
}

function folded(d) {
  const line = html("summary", {}, mark(verdictStatus[d.verdict]), html("b", {}, d.headline), html("bdi", {}, d.source));
  const details = html("details", {}, line);
  details.addEventListener("toggle", () => details.append(one(d)), { once: true });
  return details;
}

function one(d) {
  return html("article", {},
    banner(d),
    d.cautions && section("cautions", "Bear in mind", html("ul", {}, d.cautions.map((text) => html("li", {}, text)))),
    d.facts && values(d.facts),
    d.proven && held(d.proven.rows ? "proven" : "withheld", d.proven),
    d.claimed && held("claimed", d.claimed),
    d.checks && html("div", { class: "evidence" },
      section("picture", "How it holds together", chain(d.chain)),
      section("checks", "Each check", html("ul", {}, d.checks.map(check)))));
}

function banner({ verdict, headline, meaning, source }) {
  const status = verdictStatus[verdict];
  return html("div", { class: `verdict ${status}`, "data-verdict": verdict },
    source && html("p", { class: "source" }, html("bdi", {}, source)),
    html("h2", {}, mark(status), headline),
    meaning.map((text) => html("p", {}, text)));
}

const section = (kind, title, ...content) => html("section", { class: kind }, html("h3", {}, title), content);

function held(kind, { title, intro, rows, tables }) {
  return section(`held ${kind}`, [mark(kind), title], html("p", {}, intro), rows && values(rows), tables?.map(table));
}

function values(rows) {
  return html("dl", {}, rows.map((row) => html("div", {},
    html("dt", {}, row.label, row.name && html("small", {}, row.name)),
    html("dd", {}, html("bdi", { class: row.literal ? "literal" : "text" }, row.value), row.remark && html("small", {}, row.remark)))));
}

// On a narrow screen the cells are stacked, each beside its heading.
function table({ title, head, rows }) {
  const cell = (text, i) => html("td", { "data-head": head[i] }, html("bdi", {}, text));
  return html("table", {},
    html("caption", {}, title),
    html("thead", {}, html("tr", {}, head.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map(cell)))));
}

function check({ name, title, status, detail, independent }) {
  return html("li", { class: status, "data-check": name },
    mark(status),
    html("b", {}, title, independent && html("small", {}, " (a witness)")),
    html("span", { class: "word" }, word(status)),
    html("p", {}, detail));
}
