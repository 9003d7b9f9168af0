// The fitted model as a function of one row, so that the page needs no server.

const model = JSON.parse(document.getElementById("model").textContent);
for (const network of model.members.flatMap((member) => member.networks)) {
  const bytes = Uint8Array.from(atob(network.weights), (letter) => letter.charCodeAt(0));
  network.weights = new (model.precision === "float32" ? Float32Array : Float64Array)(bytes.buffer);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const logistic = (z) => 1 / (1 + Math.exp(-z));

function softmax(values) {
  const largest = Math.max(...values);
  const odds = values.map((value) => Math.exp(value - largest));
  const total = sum(odds);
  return odds.map((each) => each / total);
}

const ACTIVATIONS = {
  tanh: Math.tanh,
  logistic,
  arctan: Math.atan,
  linear: (z) => z,
  gaussian: (z) => Math.exp(-z * z),
  relu: (z) => Math.max(z, 0),
};

const LINKS = {
  identity: (outputs) => outputs,
  log: (outputs) => outputs.map(Math.exp),
  logit: (outputs) => outputs.map(logistic),
  softmax: (outputs) => softmax(outputs.length === 1 ? [0, outputs[0]] : outputs),
};

function inputValue(form, z) {
  const { Limited: line, Soft: soft, Level: level, Missing: missing } = form;
  if (line) return Math.min(Math.max(line.slope * z + line.intercept, line.low), line.high);
  if (soft) return z / Math.hypot(1, z / soft.limit);
  if (level) return level.scale * ((z === level.code) - level.share);
  return missing ? -missing.share : z;
}

function basisValues(basis, x) {
  const { dims, scales, shape } = basis;
  const squares = Array.from({ length: basis.count }, (_, centre) => {
    const offsets = x.map((value, input) => value - basis.centres[centre * dims + input]);
    const whitened = offsets.map((offset, row) => {
      if (shape === "full") return sum(offsets.map((each, input) => each * scales[(centre * dims + row) * dims + input]));
      return offset * scales[shape === "diagonal" ? centre * dims + row : centre];
    });
    return sum(whitened.map((z) => z * z));
  });
  let values;
  if (basis.kernel === "gaussian") {
    values = LINKS[basis.normalised && basis.count > 1 ? "softmax" : "log"](squares.map((q) => -q / 2));
  } else {
    values = squares.map((q) => Math.min(Math.sqrt(q / 20), 1)).map((r) => (1 - r) ** 4 * (4 * r + 1));
  }
  const total = basis.normalised ? Math.max(sum(values), 1e-200) : 1;
  return values.map((value) => value / total).concat(basis.tail ? x : []);
}

function networkOutputs({ architecture, weights }, inputs) {
  const layers = [inputs];
  for (const { from, to, sources, nodes, start } of architecture.links) {
    const nets = (layers[to] ??= new Float64Array(nodes));
    for (let source = 0; source < sources; source++) {
      const value = layers[from][source] ?? 1;
      const row = start + source * nodes;
      for (let node = 0; value !== 0 && node < nodes; node++) nets[node] += value * weights[row + node];
    }
    let node = 0;
    for (const [name, count] of architecture.hidden[to - 1] ?? []) {
      for (const end = node + count; node < end; node++) nets[node] = ACTIVATIONS[name](nets[node]);
    }
  }
  return layers.at(-1);
}

// `row` has a number for each column: its value, or its level's position in the column's `levels`.
function predict(row) {
  const encoded = model.columns.map(({ codes, centre, spread }, column) => {
    if (codes) return codes[row[column]];
    return spread > 0 ? (row[column] - centre) / spread : 0;
  });
  const average = model.outputs.map(() => 0);
  for (const member of model.members) {
    const x = member.inputs.map(({ column, form }) => inputValue(form, encoded[column]));
    const inputs = member.basis ? basisValues(member.basis, x) : x;
    const outputs = [...model.offsets];
    for (const network of member.networks) {
      networkOutputs(network, inputs).forEach((value, output) => (outputs[output] += value));
    }
    LINKS[model.link](outputs).forEach((value, output) => (average[output] += member.weight * value));
  }
  return average.map((value, output) => {
    const [centre, spread] = model.scales[output] ?? [0, 1];
    return centre + spread * value;
  });
}
