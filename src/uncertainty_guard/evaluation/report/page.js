"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { cuts, start, inUse, accepted, totals, edges, bins, dots } = data;
const labelled = totals.right + totals.wrong;
const [LEFT, RIGHT, TOP, BOTTOM] = [58, 378, 10, 236];
const [FIRST_SHOWN, MORE_SHOWN] = [5, 20];

const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const shareTick = (share) => `${+(100 * share).toPrecision(3)}%`;
const whole = (count) => count.toLocaleString("en");
const short = (number) => String(+number.toPrecision(4));

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function axis(title, values, write, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = Math.max(most - least, 1e-3 * (1 + Math.abs(most))) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 2.5, 5, 10].find((size) => size * unit >= rough * 0.999);
  const first = Math.floor(least / step + 1e-6);
  const steps = Math.max(1, Math.ceil(most / step - 1e-6) - first);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
  const share = (value) => Math.min(1, Math.max(0, (value / step - first) / steps));
  return { title, ticks, write, place: (value) => from + (to - from) * share(value) };
}

// Draws the frame. Each axis is given as [title, values that must fit, how to write a tick].
function chart(id, across, up) {
  const svg = set(document.getElementById(id), { viewBox: "0 0 400 280" });
  const add = (tag, attributes, text = "") => {
    const element = set(document.createElementNS(svg.namespaceURI, tag), attributes);
    element.textContent = text;
    return svg.appendChild(element);
  };
  const [x, y] = [axis(...across, LEFT, RIGHT), axis(...up, BOTTOM, TOP)];
  const centred = { "text-anchor": "middle" };
  for (const tick of x.ticks) {
    add("text", { x: x.place(tick), y: BOTTOM + 17, ...centred }, x.write(tick));
  }
  for (const tick of y.ticks) {
    add("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y.place(tick), y2: y.place(tick) });
    add("text", { x: LEFT - 6, y: y.place(tick) + 4, "text-anchor": "end" }, y.write(tick));
  }
  add("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 37, ...centred }, x.title);
  add("text", { transform: `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)`, ...centred }, y.title);
  return { add, x: x.place, y: y.place };
}

const coverage = (cut) => accepted.all[cut] / totals.all;
const judged = (cut) => accepted.right[cut] + accepted.wrong[cut];
const risk = (cut) => accepted.wrong[cut] / judged(cut);

function drawCurve() {
  const points = cuts.map((score, cut) =>
    labelled ? [coverage(cut), risk(cut)] : [score, coverage(cut)],
  );
  const known = points.filter(([, height]) => !Number.isNaN(height));
  const shareAccepted = ["share accepted", [0, 1], shareTick];
  const risks = [0, 0.05, ...known.map(([, height]) => height)];
  const { add, x, y } = labelled
    ? chart("curve", shareAccepted, ["wrong among accepted", risks, shareTick])
    : chart("curve", ["threshold", cuts, short], shareAccepted);
  add("polyline", { class: "line", points: known.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") });
  const spot = add("circle", { class: "spot" });
  return (cut) => {
    const [a, b] = points[cut];
    set(spot, Number.isNaN(b) ? { r: 0 } : { r: 5, cx: x(a), cy: y(b) });
  };
}

function drawScores() {
  const kinds = labelled ? ["right", "wrong"] : ["all"];
  const shares = kinds.map((kind) => bins[kind].map((count) => count / (totals[kind] || 1)));
  const { add, x, y } = chart(
    "scores",
    ["score (higher is less certain)", edges, short],
    [labelled ? "share of its kind" : "share of drafts", [0, ...shares.flat()], shareTick],
  );
  const width = (x(edges[1]) - x(edges[0])) / (kinds.length + 0.3);
  kinds.forEach((kind, order) => {
    shares[order].forEach((share, bin) => {
      const left = x(edges[bin]) + order * width;
      add("rect", { class: kind, x: left, y: y(share), width, height: BOTTOM - y(share) });
    });
  });
  const mark = add("line", { class: "mark", y1: TOP, y2: BOTTOM });
  return (cut) => set(mark, { x1: x(cuts[cut]), x2: x(cuts[cut]) });
}

function drawDots() {
  const { add, x, y } = chart(
    "dots",
    ["AU: the model against itself", [0, 0.1, ...dots.map((dot) => dot[0])], short],
    ["EU: what the peers add", [0, 0.1, ...dots.map((dot) => dot[1])], short],
  );
  for (const [au, eu, kind] of dots) add("circle", { class: kind, cx: x(au), cy: y(eu), r: 2.3 });
}

function followCard(card) {
  const { kind } = card.dataset;
  return (cut) => {
    const withheld = totals[kind] - accepted[kind][cut];
    const share = withheld / (totals[kind] || 1);
    card.querySelector(".count").textContent = whole(withheld);
    card.querySelector(".share").textContent = totals[kind] ? `(${percent(share)})` : "";
    set(card.querySelector("rect"), { width: percent(share, 2) });
  };
}

function followList(list) {
  const { kind } = list.dataset;
  const areAccepted = "accepted" in list.dataset;
  const replies = [...list.querySelectorAll(".reply")];
  const more = list.querySelector(".more");
  const isAccepted = ({ dataset }, cut) =>
    cut === start ? "accepted" in dataset : Number(dataset.passesFrom) <= cuts[cut];
  let room = FIRST_SHOWN;
  more.addEventListener("click", () => {
    room += MORE_SHOWN;
    update();
  });
  return (cut) => {
    const held = replies.filter((reply) => isAccepted(reply, cut) === areAccepted);
    const shown = held.slice(0, room);
    const total = areAccepted ? accepted[kind][cut] : totals[kind] - accepted[kind][cut];
    for (const reply of replies) reply.hidden = !shown.includes(reply);
    more.hidden = shown.length === held.length;
    const rest = more.hidden && held.length < total ? " The rest are in the log." : "";
    list.querySelector(".shown").textContent = `Showing ${shown.length} of ${whole(total)}.${rest}`;
  };
}

function followClaim(part) {
  const passesInUse = "passes" in part.dataset;
  return (cut) => {
    const passes = cut === start ? passesInUse : Number(part.dataset.score) <= cuts[cut];
    part.toggleAttribute("data-passes", passes);
  };
}

function outcome(cut) {
  const accepts = `It accepts ${whole(accepted.all[cut])} of ${whole(totals.all)} replies`;
  if (!judged(cut)) return `${accepts}.`;
  const counts = `${whole(accepted.wrong[cut])} of ${whole(judged(cut))} labelled`;
  const unguarded = `against ${percent(totals.wrong / labelled, 1)} with no guard`;
  return `${accepts}, and ${percent(risk(cut), 1)} of those are wrong (${counts}), ${unguarded}.`;
}

const all = (selector) => [...document.querySelectorAll(selector)];
const slider = document.getElementById("threshold");
const reset = document.getElementById("reset");
const movers = [
  drawCurve(),
  drawScores(),
  ...all(".card").map(followCard),
  ...all(".replies").map(followList),
  ...all("[data-score]").map(followClaim),
];
if (dots.length) drawDots();

function update() {
  const cut = Number(slider.value);
  const value = cut === start ? `${inUse} (in use)` : String(cuts[cut]);
  document.getElementById("value").textContent = value;
  document.getElementById("outcome").textContent = outcome(cut);
  slider.setAttribute("aria-valuetext", value);
  reset.hidden = cut === start;
  for (const move of movers) move(cut);
}
slider.addEventListener("input", update);
reset.addEventListener("click", () => {
  slider.value = start;
  slider.focus();
  update();
});

const place = start / (cuts.length - 1 || 1);
const marker = document.getElementById("in-use");
marker.style.left = percent(place, 2);
if (place > 0.5) Object.assign(marker, { className: "leftward", textContent: "in use ▲" });
update();
