// Axes of plots: where a number lies between 0 and 1, and which numbers get a label.
const rounded = (value) => Math.abs(value) >= 1e9 || (value && Math.abs(value) < 1e-4)
  ? value.toExponential(1)
  : value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const exact = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12 });
const range = (first, last, step = 1) =>
  Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, at) => first + at * step);
const extent = (values) =>
  [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

function binaryLabel(value) {
  const power = [4, 3, 2, 1].find((each) => value && value % 1024 ** each === 0);
  return power ? `${value / 1024 ** power}${" KMGT"[power]}` : exact(value);
}

function linearScale(low, high) {
  const span = high - low || Math.abs(high) || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 5));
  const step = unit * [1, 2, 5, 10].find((each) => span / (each * unit) <= 6);
  const first = Math.floor(low / step);
  const last = Math.max(Math.ceil(high / step), first + 1);
  return {
    at: (value) => (value / step - first) / (last - first),
    ticks: range(first, last).map((each) => each * step),
    label: exact,
  };
}

// Benchmarks often start at size 0, which has no logarithm: it gets a place left of the others.
function logScale(low, high, base, withZero) {
  const log = base === 2 ? Math.log2 : Math.log10;
  const [first, last] = [Math.floor(log(low)), Math.ceil(log(high))];
  const step = Math.ceil((last - first) / (base === 2 ? 11 : 7));
  const start = withZero ? first - step : first;
  return {
    at: (value) => (value ? (log(value) - start) / (last - start) : 0),
    ticks: [...(withZero ? [0] : []), ...range(first, last, step).map((power) => base ** power)],
    label: base === 2 ? binaryLabel : rounded,
  };
}

function xScale(values) {
  const [low, high] = extent(values);
  const positive = values.filter((value) => value > 0);
  if (low < 0 || !positive.length) return linearScale(low, high);
  const [least] = extent(positive);
  const doubling = positive.filter((value) => Number.isInteger(Math.log2(value))).length;
  const sizes = doubling * 2 > positive.length;
  return high / least >= (sizes ? 8 : 100)
    ? logScale(least, high, sizes ? 2 : 10, low === 0)
    : linearScale(low, high);
}

// A bandwidth at size 0 is 0 too, and must not cost the other points their logarithmic axis.
function yScale(values) {
  const [low, high] = extent(values);
  const positive = values.filter((value) => value > 0);
  const [least] = positive.length ? extent(positive) : [Infinity];
  return low >= 0 && high / least >= 10
    ? logScale(least, high, 10, low === 0)
    : linearScale(Math.min(0, low), Math.max(0, high));
}
