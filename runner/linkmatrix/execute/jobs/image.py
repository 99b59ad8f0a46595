"""An image job."""

from dataclasses import replace

from linkmatrix.execute.context import JobContext, JobOutcome
from linkmatrix.execute.jobs.script import turn_on_host
from linkmatrix.images import dockerfile
from linkmatrix.images import model as engines
from linkmatrix.images.model import ImageFailed, Recipe
from linkmatrix.lock.verify import LockedImages
from linkmatrix.results.model import Status
from linkmatrix.spec.model import ImageSpec
from linkmatrix.store.store import key_of


def recipe_of(work: JobContext, spec: ImageSpec) -> Recipe:
    return Recipe(
        name=work.job.name,
        debian=spec.debian,
        ref=spec.ref,
        context=work.source.path if work.source else None,
        context_digest=work.source.digest if work.source else None,
        base=work.image,
        args=spec.args,
        list_packages=work.memo.list_packages,
    )


def run_image(work: JobContext, spec: ImageSpec) -> JobOutcome:
    memo, key = work.memo, key_of(["image", work.job.id])
    refresh = memo.refresh and key not in memo.made
    try:
        with turn_on_host(work):
            image = provide(work, recipe_of(work, spec), refresh=refresh, keep=memo.keep_images)
    except ImageFailed as failure:
        # An image is infrastructure: its fault says nothing of the software under test.
        return JobOutcome(work.result(Status.ERROR, f"the image did not build: {failure}"))
    memo.made.add(key)
    return JobOutcome(
        work.result(Status.PASSED, cached=image.cached, output=image.digest), image=image
    )


def provide(work: JobContext, recipe: Recipe, *, refresh: bool, keep: bool) -> engines.Image:
    engine, log, stop = work.engine, work.log, work.stop
    if terms := work.memo.terms:
        images = LockedImages(terms, engine, work.store, log, stop, keep)
        return images.provide(work.job, recipe, refresh=refresh)
    references = {
        ref: engine.image(
            Recipe(f"FROM {ref}", ref=ref, make=recipe.make), log, stop, refresh=refresh, keep=keep
        )
        for ref in dockerfile.refs(recipe)
    }
    recipe = replace(recipe, references=references)
    image = engine.image(recipe, log, stop, refresh=refresh, keep=keep)
    return replace(image, references=references)
