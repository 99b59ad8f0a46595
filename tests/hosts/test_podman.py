import pytest

MATRIX = """
    builds:
      b:
        image: base
        source: {dir: source}
        requires: podman
        caches: c
        run: 'cp text /usr/bin/cat "$OUT"; touch written "$CACHE_C/kept"'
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
"""


@pytest.mark.parametrize("rootless", [pytest.param(False, marks=pytest.mark.long), True])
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
        "gpu": ("skipped", "requires podm"),
    }, ran.said
    (result,) = site.folder.glob("reports/latest/files/*/text")
    assert result.read_text() == "carried"
    assert podman.api.containers(all=True) == []
