"""An image job."""

from dataclasses import replace

from linkmatrix.engines import dockerfile
from linkmatrix.engines import task as engines
from linkmatrix.engines.task import ImageFailed, Recipe
from linkmatrix.execute.command import turn_on_host
from linkmatrix.execute.work import Done, Work
from linkmatrix.results.model import Status
from linkmatrix.spec.model import Image
from linkmatrix.store import key_of


def recipe_of(work: Work, spec: Image) -> Recipe:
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


def run_image(work: Work, spec: Image) -> Done:
    memo, key = work.memo, key_of(["image", work.job.id])
    refresh = memo.refresh and key not in memo.made
    try:
        with turn_on_host(work):
            image = provide(work, recipe_of(work, spec), refresh=refresh, keep=memo.keep_images)
    except ImageFailed as failure:
        # An image is infrastructure: its fault says nothing of the software under test.
        return Done(work.result(Status.ERROR, f"the image did not build: {failure}"))
    memo.made.add(key)
    return Done(work.result(Status.PASSED, cached=image.cached, output=image.digest), image=image)


def provide(work: Work, recipe: Recipe, *, refresh: bool, keep: bool) -> engines.Image:
    engine, log, stop = work.engine, work.log, work.stop
    if terms := work.memo.terms:
        from linkmatrix.lock.images import LockedImages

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
