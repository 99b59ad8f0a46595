// A cell is shown when, for each facet with a choice, it has one of the chosen values.
const facets = [
  {
    name: "status",
    of: (cell) => cell.status,
    values: run.statuses.filter((status) => run.cells.some((cell) => cell.status === status)),
    marked: true,
  },
  ...run.axes.map((axis) => ({
    name: axis,
    of: (cell) => valueOf(cell, axis),
    values: unique(run.cells.map((cell) => valueOf(cell, axis))).filter((value) => value !== null),
  })),
].map((facet) => ({ ...facet, chosen: new Set() }));

const filtering = () => facets.some((facet) => facet.chosen.size);
const shownCells = () =>
  run.cells.filter((cell) =>
    facets.every((facet) => !facet.chosen.size || facet.chosen.has(facet.of(cell))));

function filterControls(onChange) {
  const chips = [];
  const reset = html("button", { class: "chip", disabled: "", onclick: clear }, "Reset");

  function changed() {
    for (const { chip, facet, value } of chips) {
      chip.setAttribute("aria-pressed", facet.chosen.has(value));
    }
    reset.disabled = !filtering();
    onChange();
  }

  function clear() {
    for (const facet of facets) facet.chosen.clear();
    changed();
    chips[0].chip.focus();
  }

  function toggle(facet, value) {
    const chip = html("button", {
      class: facet.marked ? `chip mark ${value}` : "chip",
      "aria-pressed": "false",
      onclick() {
        if (!facet.chosen.delete(value)) facet.chosen.add(value);
        changed();
      },
    }, value || "(empty)");
    chips.push({ chip, facet, value });
    return chip;
  }

  const groups = facets
    .filter((facet) => run.cells.some((cell) => facet.of(cell) !== facet.of(run.cells[0])))
    .map((facet) => html("fieldset", {}, html("legend", {}, facet.name),
      html("div", { class: "chips" }, facet.values.map((value) => toggle(facet, value)))));
  return groups.length ? [html("header", {}, html("h2", {}, "Filter"), reset), ...groups] : [];
}
