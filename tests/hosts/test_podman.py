import json

import pytest
from daemons import wait_for
from lock_projects import tar_of

MATRIX = """
    builds:
      b:
        image: base
        source: {dir: source}
        requires: podman
        caches: c
        run: 'mkdir "$OUT/bin"; cp /usr/bin/cat "$OUT/bin"; cp text "$OUT"; touch "$CACHE_C/kept"'
    checks:
      links: {build: b}
    tests:
      passes:
        needs: b
        requires: podman
        run: 'cp "$OUT_B/text" "$RESULTS"; if touch "$OUT_B/new"; then exit 1; fi'
      fails: {image: base, requires: podman, run: exit 3}
      hangs: {image: base, requires: podman, timeout: 1, run: sleep 3600}
      gpu: {image: base, requires: [podman, gpu], run: 'true'}
      portals: {image: base, requires: [podman, portals], run: 'true'}
"""


@pytest.mark.parametrize("rootless", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_matrix_runs_on_podmans_socket(site, new_engine, rootless):
    podman = new_engine().start_podman(rootless)
    site.write("source/text", "carried")
    site.matrix(MATRIX)
    site.hosts(near={}, far={"address": podman.address, "labels": ["podman"]})
    ran = site.run()
    assert ran.report["context"]["host far"].startswith("podman "), ran.said
    assert {job["name"]: (job["status"], job["reason"][:13]) for job in ran.report["jobs"]} == {
        **dict.fromkeys(["base", "b", "links", "passes"], ("passed", "")),
        "fails": ("failed", "exit status 3"),
        "hangs": ("failed", "timed out aft"),
        **dict.fromkeys(["gpu", "portals"], ("skipped", "requires podm")),
    }, ran.said
    (result,) = site.folder.glob("reports/latest/files/*/text")
    assert result.read_text() == "carried"
    assert podman.api.containers(all=True) == []


@pytest.mark.long
def test_podman_makes_the_images_and_gives_their_files_when_it_is_alone(site, new_engine):
    site.matrix("tests: {t: {image: base, run: 'true'}}")
    site.hosts(near={})
    assert site.run("--keep-images").status == 0
    site.hosts(podman={"address": new_engine().start_podman(rootless=True).address})
    site.HEAD = site.HEAD.replace("{base:", "{made: {build: image, from: base}, base:")
    site.write("image/Dockerfile", 'FROM base\nRUN ["cp", "/usr/bin/cat", "/made"]\n')
    site.matrix("""
        builds: {b: {image: made, run: 'cp /made "$OUT"'}}
        checks: {links: {build: b}}
    """)
    ran = site.run()
    assert (ran.status, ran.job("links")["status"]) == (0, "passed"), ran.said


@pytest.mark.long
def test_podman_refreshes_what_a_registry_served_and_no_image_of_the_users_own(site, new_engine):
    podman, registry = new_engine(), "127.0.0.1:5000"  # in the engine's own network
    settings = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": registry},
    }
    (podman.folder / "settings").write_text(json.dumps(settings))
    (podman.folder / "known").write_text(f'[[registry]]\nlocation="{registry}"\ninsecure=true\n')
    podman.mounts += """
        ip link set lo up; docker-registry serve settings &
        export CONTAINERS_REGISTRIES_CONF=$PWD/known"""
    api = podman.start_podman(rootless=False).api

    def made(name, word):
        api.import_image_from_data(tar_of({"word": word}), f"{registry}/{name}:1")
        return api.inspect_image(f"{registry}/{name}:1")["Id"]

    def published(name, word):
        image = made(name, word)
        wait_for(lambda: '"error"' not in api.push(f"{registry}/{name}:1"), "the registry")
        api.remove_image(image, force=True)
        return image

    published("own", "a stranger's")
    own = made("own", "mine")
    published("served", "old")
    old = api.pull(f"{registry}/served:1") and api.inspect_image(f"{registry}/served:1")["Id"]
    new = published("served", "new")
    api.tag(old, f"{registry}/served", "1")

    site.hosts(podman={"address": podman.address})
    images = {name: {"ref": f"{registry}/{name}:1"} for name in ("own", "served")}
    site.HEAD = f"version: 1\nimages: {json.dumps(images)}\n"
    site.matrix("tests: {a: {image: own, run: x}, b: {image: served, run: x}}")
    for options, wanted in [((), [own, old]), (("--refresh",), [own, new])]:
        ran = site.run("--only", "image", *options)
        assert ran.status == 0, ran.said
        assert [api.inspect_image(each["ref"])["Id"] for each in images.values()] == wanted
    assert "not refreshed" in site.log(ran.job("own"))
