"""An image job."""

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
    )


def run_image(work: Work, spec: Image) -> Done:
    memo, key = work.memo, key_of(["image", work.job.id])
    if memo.terms:
        return Done(work.result(Status.ERROR, "images cannot be verified against the lock"))
    try:
        with turn_on_host(work):
            image = work.engine.image(
                recipe_of(work, spec),
                work.log,
                work.stop,
                refresh=memo.refresh and key not in memo.made,
                keep=memo.keep_images,
            )
    except ImageFailed as failure:
        # An image is infrastructure: its fault says nothing of the software under test.
        return Done(work.result(Status.ERROR, f"the image did not build: {failure}"))
    memo.made.add(key)
    return Done(work.result(Status.PASSED, cached=image.cached, output=image.digest), image=image)
