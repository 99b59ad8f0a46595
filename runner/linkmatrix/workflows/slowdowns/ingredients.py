"""Notes which build a test measured, and finds that build in the store again."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from linkmatrix.errors import LinkmatrixError, Stopped
from linkmatrix.execute.context import Output
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.jobs import host_prefix
from linkmatrix.history.judge import is_judged
from linkmatrix.images.contents import contents_of
from linkmatrix.plan.model import Job, with_prerequisites
from linkmatrix.results.slowdowns import Ingredient
from linkmatrix.site.credentials import Mask
from linkmatrix.spec.image import ImageSpec
from linkmatrix.spec.model import Test
from linkmatrix.store.layout import HASH
from linkmatrix.store.store import Store, key_of

_RECIPE = {"run", "env", "cpus", "gpus", "nodes", "ranks"}
_READING = {"pattern", "file", "rows", "value", "combine"}


def leading_to(executor: Executor, test: Job) -> list[Job]:
    """All that the test needs, in the plan's order, and then the test."""
    wanted = set(with_prerequisites([test.id], executor.jobs))
    return [job for job in executor.plan.jobs if job.id in wanted]


def note_ingredients(executor: Executor, contents: Mapping[str, str]) -> None:
    """In the result of each test that a history will judge. `contents` are of images, by id."""
    for test, parts in _judged(executor):
        outcome = executor.outcomes[test.id]
        noted = tuple(_ingredient(executor, job, contents.get(job.image or "")) for job in parts)
        result = replace(outcome.result, ingredients=noted)
        executor.outcomes[test.id] = replace(outcome, result=result)


def image_contents(executor: Executor) -> dict[str, str]:
    """Of the images that are built, as `refresh` or a new runner gives each a new digest."""
    contents = {}
    for job_id in {job.image for _, parts in _judged(executor) for job in parts if job.image}:
        spec, outcome = executor.jobs[job_id].spec, executor.outcomes[job_id]
        if outcome.image and isinstance(spec, ImageSpec) and (spec.build or spec.lists):
            (maker,) = executor.hosts.only(outcome.result.host).all
            export = partial(maker.engine.export, outcome.image)
            with suppress(LinkmatrixError, OSError, Stopped):  # then its digest alone tells
                contents[job_id] = contents_of(outcome.image, executor.store, export)
    return contents


def _judged(executor: Executor) -> Iterator[tuple[Job, list[Job]]]:
    """Each such test, with the jobs that are its ingredients."""
    for test in executor.plan.jobs:
        outcome = executor.outcomes.get(test.id)
        if outcome and is_judged(outcome.result):
            builds = [job for job in leading_to(executor, test) if job.kind == "build"]
            yield test, [*builds, test]


def _ingredient(executor: Executor, job: Job, contents: str | None) -> Ingredient:
    result, output = executor.outcomes[job.id].result, executor.outcomes[job.id].output
    is_in_place = output and output.folder != executor.store.tree(output.digest)
    image = executor.image(job)
    return Ingredient(
        name=job.name,
        recipe=_recipe(executor, job, image.digest if image else None),
        source=result.source,
        commit=result.commit,
        output=output.digest if output else None,
        tree=output.tree.name if output and output.tree else None,
        prefix=output.folder.parent.name if output and is_in_place else None,
        untrusted=executor.options.untrusted,
        recipe_by_files=_recipe(executor, job, contents) if contents else None,
    )


def _recipe(executor: Executor, job: Job, of_image: str | None) -> str:
    facts = [job.spec.model_dump(include=_RECIPE), dict(job.variables), of_image]
    facts.append({name: data.digest for name, data in executor.sources.data_of(job).items()})
    if (image := executor.image(job)) and image.entrypoint:  # a matrix may switch it off
        facts.append(shlex.join(image.entrypoint))
    if isinstance(job.spec, Test):
        readers = (each.model_dump_json(include=_READING) for each in job.spec.metrics.values())
        facts.append(" ".join(sorted(readers)))
    # A credential stays out, since a guess at it could be tested against the digest.
    return key_of(_hidden(facts, Mask(executor.credentials)))[:16]


def _hidden(value: object, mask: Mask) -> object:
    if isinstance(value, dict):
        return {name: _hidden(each, mask) for name, each in value.items()}
    if isinstance(value, list):
        return [_hidden(each, mask) for each in value]
    return mask.hide_in_text(value) if isinstance(value, str) else value


def stored_output(part: Ingredient, store: Store) -> Output | None:
    """If the store has all of it undamaged."""
    folder = None if part.prefix else stored_tree(part.output, store)
    if part.output and _is_in_place(part, store):
        folder = store.area(host_prefix.AREA, str(part.prefix)) / part.name
        if not store.holds(folder, part.output):
            return None
    tree = stored_tree(part.tree, store)
    if not part.output or not folder or (part.tree and not tree):
        return None
    return Output(part.name, folder, part.output, tree)


def stored_tree(digest: str | None, store: Store) -> Path | None:
    return store.verified_tree(digest) if digest and re.fullmatch(HASH, digest) else None


def keep(parts: Iterable[Ingredient], store: Store) -> None:
    """Marks them as used by this run, so that `gc` and the store's limit take them last."""
    for part in set(parts):
        if _is_in_place(part, store):
            store.area(host_prefix.AREA, str(part.prefix))
        for digest in (part.output or part.source, part.tree):
            if digest and re.fullmatch(HASH, digest):
                store.find_tree(digest)


def _is_in_place(part: Ingredient, store: Store) -> bool:
    # The history may come from another machine.
    is_a_name = re.fullmatch(rf"{HASH}(-\d+)?", part.prefix or "")
    return bool(is_a_name) and (store.root / f"areas/{host_prefix.AREA}/{part.prefix}").is_dir()
