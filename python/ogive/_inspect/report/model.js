// Runs the model's lowered program on one row, so that the page needs no server.

const model = JSON.parse(document.getElementById("model").textContent);

function numbers([type, base64]) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new (type === "float32" ? Float32Array : Float64Array)(bytes.buffer);
}

for (const op of model.operations) {
  for (const name of ["values", "weights", "biases"]) if (op[name]) op[name] = numbers(op[name]);
}

const add2 = (a, b) => a + b;
const FUNCTIONS = { add: add2, sum: add2, sub: (a, b) => a - b, mul: (a, b) => a * b, div: (a, b) => a / b };

const OPERATIONS = {
  // No cell is missing here. A column that the page lacks is an offset, which is zero.
  // `levels` has a value for each level that the profiler shows.
  Read: ({ cells }, _, row) =>
    cells.map(({ column, centre, factor, levels }) => {
      if (levels) return levels[row[column]] ?? 0;
      return factor === undefined ? 1 : ((row[column] ?? 0) - centre) * factor;
    }),
  Constant: ({ values }) => values,
  Gather: ({ positions }, sources) => positions.flatMap((own, source) => own.map((at) => sources[source][at])),
  Dense({ weights, biases, size }, [source]) {
    const nets = Float64Array.from(biases);
    source.forEach((value, input) => {
      for (let node = 0; value !== 0 && node < size; node++) nets[node] += value * weights[input * size + node];
    });
    return nets;
  },
  Apply({ function: name, size }, [a, b = a]) {
    const [call, results] = [FUNCTIONS[name] ?? Math[name], new Float64Array(size)];
    for (let at = 0; at < size; at++) results[at] = call(a[at % a.length], b[at % b.length]);
    return results;
  },
  Reduce({ function: name, size }, [source]) {
    const [call, run] = [FUNCTIONS[name] ?? Math[name], source.length / size];
    return Array.from({ length: size }, (_, at) => source.slice(at * run, (at + 1) * run).reduce((a, b) => call(a, b)));
  },
};

// `row` has a number for each column: its value, or its level's position in the column's `levels`.
function predict(row) {
  const vectors = [];
  for (const op of model.operations) {
    vectors.push(OPERATIONS[op.kind](op, op.sources.map((source) => vectors[source]), row));
  }
  return vectors.at(-1);
}
