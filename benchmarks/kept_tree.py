"""The peer that is the limit: one work tree that is kept, a checkout, and `make install`."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.docker_run import in_container
from benchmarks.race import Trial, require
from benchmarks.recipes import Recipe
from linkmatrix.store import tree

MAKE_INSTALL = {
    "openmpi-prrte": 'make -C 3rd-party/openpmix -j "$JOBS" install'
    ' && make -C 3rd-party/prrte -j "$JOBS" install',
    "openmpi": 'make -j "$JOBS" install',
}


class KeptTree:
    """Of PMIx with PRRTE, and of Open MPI. `caches` is the folder that holds its ccache."""

    def __init__(self, folder: Path, caches: Path, cores: int) -> None:
        self.folder, self._caches, self._cores = folder, caches, cores
        self._files: dict[str, set[tree.Entry]] = {}

    def clean(self, recipes: Sequence[Recipe]) -> Trial:
        tree.remove(self.folder)
        self._files.clear()
        for recipe in recipes:
            self.output(recipe).mkdir(parents=True)
            self._check_out(recipe, keep_times=True)
        return self._trial(recipes, [recipe.script for recipe in recipes])

    def update(self, recipes: Sequence[Recipe]) -> Trial:
        """Where make cannot cope, the recipe runs again in the same tree."""
        scripts = []
        for recipe in recipes:
            changed = self._check_out(recipe, keep_times=False)
            make = f'source "$OUT_OPENMPI_RECIPE/compilers"; {MAKE_INSTALL[recipe.name]}'
            # To install PMIx's headers anew would have make compile all of Open MPI again.
            is_needed = changed or recipe is recipes[-1]
            scripts.append(f"({make}) || {recipe.script}" if is_needed else "")
        return self._trial(recipes, scripts)

    def output(self, recipe: Recipe) -> Path:
        return self.folder / recipe.name / "out"

    def _check_out(self, recipe: Recipe, *, keep_times: bool) -> bool:
        """As git does: only the files that differ are written. Gives whether any did."""
        assert recipe.source
        src = self.folder / recipe.name / "src"
        before, after = self._files.get(recipe.name, set()), set(tree.entries(recipe.source))
        src.mkdir(exist_ok=True)
        for entry in before - after:
            tree.remove(src / entry.path)
        copy = shutil.copy2 if keep_times else shutil.copy
        for entry in sorted(after - before):
            if entry.kind == "folder":
                (src / entry.path).mkdir(exist_ok=True)
            else:
                copy(recipe.source / entry.path, src / entry.path, follow_symlinks=False)
        self._files[recipe.name] = after
        return before != after

    def _trial(self, recipes: Sequence[Recipe], scripts: Sequence[str]) -> Trial:
        own = {recipe.prefix: self.output(recipe) for recipe in recipes}
        lines = []
        for recipe, script in zip(recipes, scripts, strict=True):
            if not script:
                continue
            needs = {inside: own.get(inside, local) for inside, local in recipe.needs.items()}
            writable = {inside: self._caches / Path(inside).name for inside in recipe.caches}
            writable |= {
                "/src": self.folder / recipe.name / "src",
                recipe.prefix: own[recipe.prefix],
            }
            words = in_container(replace(recipe, needs=needs, script=script), writable, self._cores)
            lines.append(shlex.join(words))
        library = self.output(recipes[-1]) / "lib/libmpi.so"
        return Trial(
            ["bash", "-ec", "\n".join(lines)], lambda _: require(library.exists(), "no libmpi")
        )
