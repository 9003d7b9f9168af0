// One panel for each input. The user's names enter the page only as text.

const [WIDTH, HEIGHT, MARGIN, POINTS] = [230, 140, 16, 31];
const row = model.columns.map((column) => column.at);
const chooser = document.getElementById("output");
const shown = (value) => String(Number(value.toPrecision(5)));

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function makePanel(index) {
  const column = model.columns[index];
  const { low, high, levels } = column;
  const box = add(document.getElementById("panels"), "div", { class: "panel" });
  const label = add(box, "label", { for: `input-${index}` });
  add(label, "span", {}, column.name);
  const readout = add(label, "output");
  const chart = add(box, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}` });
  const slider = add(box, "input", { id: `input-${index}`, type: "range", min: low, max: high, step: levels ? 1 : "any", value: column.at });
  const move = () => {
    row[index] = slider.valueAsNumber;
    redrawSoon();
  };
  const drag = (event) => {
    if (!event.buttons) return;
    const { left, width } = chart.getBoundingClientRect();
    chart.setPointerCapture(event.pointerId);
    slider.value = low + ((high - low) * (((event.clientX - left) / width) * WIDTH - MARGIN)) / (WIDTH - 2 * MARGIN);
    move();
  };
  slider.addEventListener("input", move);
  chart.addEventListener("pointerdown", drag);
  chart.addEventListener("pointermove", drag);
  const count = levels ? levels.length : POINTS;
  const grid = Array.from({ length: count }, (_, step) => (levels ? step : low + ((high - low) * step) / (count - 1)));
  return { index, column, readout, chart, grid };
}

function redraw() {
  const output = model.output_order[chooser.selectedIndex];
  const current = predict(row)[output];
  const curves = panels.map(({ index, grid }) => grid.map((value) => predict(row.with(index, value))[output]));
  const [bottom, top] = [Math.min(current, ...curves.flat()), Math.max(current, ...curves.flat())];
  const y = (value) => HEIGHT - MARGIN - ((HEIGHT - 2 * MARGIN) * (value - bottom)) / (top - bottom || 1);
  Object.assign(document.getElementById("prediction"), { textContent: shown(current), title: current });
  panels.forEach(({ index, column, readout, chart, grid }, panel) => {
    const x = (value) => MARGIN + ((WIDTH - 2 * MARGIN) * (value - column.low)) / (column.high - column.low || 1);
    readout.textContent = column.levels ? column.levels[row[index]] : shown(row[index]);
    chart.replaceChildren();
    const points = grid.map((value, step) => [x(value), y(curves[panel][step])]);
    add(chart, "polyline", { points: points.join(" "), fill: "none", stroke: "#0072b2", "stroke-width": column.levels ? 0.5 : 2 });
    if (column.levels) for (const [cx, cy] of points) add(chart, "circle", { cx, cy, r: 3.5, fill: "#0072b2" });
    add(chart, "path", { d: `M${x(row[index])} 0V${HEIGHT}M0 ${y(current)}H${WIDTH}`, stroke: "#d55e00", "stroke-dasharray": "4 3" });
    add(chart, "text", { x: 3, y: 11, "font-size": 10, fill: "#666" }, shown(top));
    add(chart, "text", { x: 3, y: HEIGHT - 3, "font-size": 10, fill: "#666" }, shown(bottom));
  });
}

let frame = 0;
function redrawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(redraw);
}

for (const output of model.output_order) add(chooser, "option", {}, model.outputs[output]);
chooser.selectedIndex = model.output_order.indexOf(model.first_output);
chooser.addEventListener("change", redrawSoon);
const panels = model.shown.map(makePanel);
redraw();
