// Zoom and search for the flame graphs that svg.c writes. It is copied into a CDATA section.
"use strict";

const GLYPH_WIDTH = 7;
const NARROWEST_PIXELS = 0.2;

const graph = document.getElementById("boxes");
const reset = document.getElementById("reset");
const search = document.getElementById("search");

const names = Array.from(document.getElementById("names").children, (element) => ({
  name: element.textContent,
  module: element.dataset.module,
}));

// Parents come before their children.
const boxes = Array.from(graph.children, (element) => {
  const [parent, name, start, total] = element.dataset.box.split(" ").map(Number);
  return { element, parent, start, total, ...names[name] };
});

let zoomed = 0;

function shorten(text, length) {
  if (length < 4) return "";
  const chars = Array.from(text);
  if (chars.length <= length) return text;
  const tail = length < 16 ? 0 : Math.floor(length / 2);
  return chars.slice(0, length - 1 - tail).join("") + "\u2026" + chars.slice(chars.length - tail).join("");
}

function zoom(index) {
  const pixels = graph.width.baseVal.value;
  const view = boxes[index];
  const above = new Set();
  const inside = new Set([index]);

  zoomed = index;
  for (let i = view.parent; i >= 0; i = boxes[i].parent) above.add(i);
  boxes.forEach((box, i) => {
    if (inside.has(box.parent)) inside.add(i);
    const fills = above.has(i) || i === index;
    const width = fills ? 1 : box.total / view.total;
    const shown = fills || (inside.has(i) && width * pixels >= NARROWEST_PIXELS);

    box.element.style.display = shown ? "" : "none";
    if (!shown) return;
    box.element.classList.toggle("above", above.has(i));
    box.element.setAttribute("x", (fills ? 0 : (100 * (box.start - view.start)) / view.total) + "%");
    box.element.setAttribute("width", 100 * width + "%");
    box.element.lastChild.textContent = shorten(box.name, Math.floor((width * pixels) / GLYPH_WIDTH));
  });
  reset.setAttribute("display", index === 0 ? "none" : "inline");
}

// A sample counts once, however many of its frames match.
function highlight() {
  const text = search.value.toLowerCase();
  const covered = new Set();
  let weight = 0;

  boxes.forEach((box, i) => {
    const matches = text !== "" && i > 0 && (box.name + "\n" + box.module).toLowerCase().includes(text);

    box.element.classList.toggle("match", matches);
    if (matches && !covered.has(box.parent)) weight += box.total;
    if (matches || covered.has(box.parent)) covered.add(i);
  });
  graph.classList.toggle("searching", text !== "");

  const share = ((100 * weight) / Math.max(boxes[0].total, 1)).toFixed(2);
  const bound = graph.dataset.complete === "yes" ? "" : "at least ";
  document.getElementById("matched").textContent = text === "" ? "" : `Matched ${bound}${share}%`;
}

function findBox(event) {
  return boxes.findIndex((box) => box.element === event.target.parentNode);
}

graph.addEventListener("click", (event) => {
  const index = findBox(event);
  if (index >= 0) zoom(index);
});

graph.addEventListener("mouseover", (event) => {
  const box = boxes[findBox(event)];
  if (box === undefined) return;
  const title = box.element.firstChild;
  title.textContent = [box.name, box.module, title.textContent.split("\n").pop()].filter(Boolean).join("\n");
});

window.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && search.value === "") zoom(0);
  if (event.target !== search && (event.key === "/" || (event.key === "f" && event.ctrlKey))) {
    event.preventDefault();
    search.focus();
  }
});

window.addEventListener("resize", () => zoom(zoomed));
reset.addEventListener("click", () => zoom(0));
search.addEventListener("input", highlight);
zoom(0);
