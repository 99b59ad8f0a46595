// Puts the parts on the page, and draws them again when the filter changes.
const dialog = find("#cell");

function show(section, visible, ...content) {
  find(section).hidden = !visible;
  find(`${section} > div`).replaceChildren(...content);
}

// The address names the open cell, so that it can be sent to someone.
const addressOf = (cell) => `#${new URLSearchParams({ cell: cell.id })}`;

function openCell(cell) {
  dialog.replaceChildren(cellView(cell, () => dialog.close()));
  if (!dialog.open) dialog.showModal();
  history.replaceState(null, "", addressOf(cell));
}

function openAddressedCell() {
  const id = new URLSearchParams(location.hash.slice(1)).get("cell");
  const cell = run.cells.find((each) => each.id === id);
  if (cell) openCell(cell);
}

function draw() {
  const cells = shownCells();
  const ids = new Set(cells.flatMap((cell) => cell.jobs));
  const jobs = run.jobs.filter((job) => !filtering() || ids.has(job.id));
  const share = (some, all) => count(some.length) + (filtering() ? ` of ${count(all.length)}` : "");
  const plots = figures(jobs);
  find("#cells small").textContent = share(cells, run.cells);
  find("#jobs small").textContent = share(jobs, run.jobs);
  show("#cells", run.cells.length, ...grids(cells, openCell));
  show("#metrics", measured.length, ...(plots.length ? plots : [quiet("These cells measured nothing.")]));
  const trends = trendFigures(jobs);
  show("#trends", trends.length, ...trends);
  show("#jobs", run.jobs.length, html("div", {}, worstFirst(jobs).map((job) => jobView(job, job.id, false))));
}

function completeFailures() {
  document.querySelectorAll("#failures .job").forEach((view) => whenOpened(view, () => {
    const job = jobsById.get(view.dataset.job);
    if (!job) return; // its id does not survive in an attribute; the excerpt stays
    const rerun = run.cells.find((cell) => cell.jobs.includes(job.id))?.rerun;
    view.querySelector(".body").replaceChildren(...jobParts(job), rerun ? rerunView(rerun) : "");
  }));
}

function listExcluded() {
  find("#excluded > div").append(html("div", {},
    [...grouped(run.excluded, (cell) => cell.reason)].map(([reason, cells]) => [
      html("h3", {}, reason, " ", html("small", {}, count(cells.length))),
      html("ul", {}, cells.map((cell) => html("li", {}, spelled(cell))))])));
}

find("#no-script").remove();
find("#took").textContent = duration(run.seconds);
find("#filters").append(...filterControls(draw));
find("#filters").hidden = !find("#filters").children.length;
find("#jobs").open = !run.cells.length;
find("#excluded").hidden = !run.excluded.length;
whenOpened(find("#excluded"), listExcluded);
completeFailures();
draw();

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", "#"));
addEventListener("hashchange", openAddressedCell);
openAddressedCell();
