import pytest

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
