// A figure for each metric over the latest runs. Other hardware is another line.
function runAxis(runs) {
  const day = (at) => runs[at].started.slice(5, 10);
  const last = runs.length - 1;
  const label = day(0) === day(last) ? (at) => runs[at].started.slice(11, 16) : day;
  const ticks = range(0, last, Math.ceil(runs.length / 8));
  return {
    noun: "run",
    scale: () => ({ at: (x) => (x + 0.3) / (last + 0.6), ticks, label }),
    spell: (x) => `in run ${runs[x].id}`,
  };
}

function trendFigure(lines) {
  const starts = new Map(lines.flatMap(({ trend }) => trend.points.map(([id, started]) => [id, started])));
  if (starts.size < 2) return [];
  const runs = [...starts].map(([id, started]) => ({ id, started }))
    .sort((a, b) => (a.started + a.id < b.started + b.id ? -1 : 1));
  const place = new Map(runs.map(({ id }, at) => [id, at]));
  const kinds = unique(lines.map(({ trend }) => trend.hardware));
  const series = labelled(lines).map(({ job, trend, label }) => ({
    job,
    label: kinds.length > 1 ? `${label} on ${trend.hardware || "unknown hardware"}` : label,
    metric: { curve: trend.points.map(([id, , value]) => [place.get(id), value]) },
    stroke: kinds.length > 1
      ? { ...strokes.get(job), "stroke-dasharray": DASHES[kinds.indexOf(trend.hardware) % DASHES.length] } : null,
  }));
  const { metric: name, unit, x } = lines[0].trend;
  const { better } = lines[0].job.metrics.find((metric) => metric.name === name);
  const about = [unit, better && `${better} is better`, kinds.length === 1 && kinds[0]].filter(Boolean);
  return html("figure", {},
    html("figcaption", {},
      html("h3", {}, name, x !== null && ` at ${binaryLabel(x)}`, " ", html("small", {}, about.join(" · ")))),
    lineChart(series, name, unit, runAxis(runs)));
}

function trendFigures(jobs) {
  const all = jobs.flatMap((job) => job.trends.map((trend) => ({ job, trend })));
  const groups = grouped(all, ({ trend }) => JSON.stringify([trend.metric, trend.unit, trend.x]));
  return [...groups.values()].flatMap(trendFigure);
}
