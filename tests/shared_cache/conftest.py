import pytest


class Runners:
    """Runs a project as CI runners would: each with an empty store, and all with one cache."""

    def __init__(self, project):
        self.project, self.folder = project, project.folder.parent / "cache"
        self.url = f"file://{self.folder}"
        self._count = 0

    def new(self, *options):
        self._count += 1
        self.project.store = self.project.folder.parent / f"store-{self._count}"
        return self.again(*options)

    def again(self, *options):
        """On the store of the last one."""
        return self.project.run("--cache", self.url, *options)

    def entries(self, pattern="*/*"):
        return sorted(self.folder.glob(f"v1/{pattern}/*"))

    @staticmethod
    def notes(ran):
        return [note for note in ran.report["notes"] if "shared" in note]


@pytest.fixture
def runners(project, monkeypatch):
    # The host engine's keys hold every program on PATH, and fewer are looked at sooner.
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    return Runners(project)


@pytest.fixture
def s3_login(monkeypatch, tmp_path):
    """Gives a function that names the server. Nothing of the machine's own AWS settings counts."""

    def at(port, key="writer", secret="writers-made-up-secret"):
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.delenv(name, raising=False)
        variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(tmp_path / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
            "no_proxy": "127.0.0.1",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return at
