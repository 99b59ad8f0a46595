"""Shell syntax, markup and terminal codes, from a matrix and its jobs into all a run writes."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from lxml import etree
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from linkmatrix.cli import main

SHELL = "$(touch ran) `touch ran`; touch ran '\" ${HOME} $id !! \\"
MARKUP = "</script><img src=x> ]]> &lt; [/red] [link=x]y :smile: ``` **b** [a](b) | %s"
CODES = "\x1b]0;title\x07\x1b[2J\x9b\x7f"
VISIBLE = f"{SHELL} {MARKUP}"
VALUE = f"{VISIBLE}{CODES}\n# heading\u2028end"
CASE = """
import os, sys, xml.sax.saxutils as xml
text = xml.quoteattr(os.environ["ODD"])
print(f"<testsuite><testcase name={text}><failure message={text}/></testcase></testsuite>")
"""


def odd_matrix():
    literal = VISIBLE.replace("${", "$${")
    said = 'printf "%s\\n" "$ODD"; echo took 1; test "$ODD" = tame'
    return {
        "version": 1,
        "axes": {"odd": [VALUE, "tame", "left out"]},
        "exclude": [{"odd": "left out", "reason": VALUE}],
        "tests": {
            "_says_": {"run": said},
            "cases": {
                "when": 'odd != "tame"',
                "env": {"CASE": CASE},
                "run": f'{sys.executable} -c "$CASE" > "$RESULTS/a.xml"; echo took 1',
                "junit": "a.xml",
                "metrics": {literal: {"pattern": r"took (?P<value>\d)", "unit": literal}},
            },
            "excused": {"when": 'odd != "tame"', "run": said},
        },
        "known_failures": [{"job": "excused", "match": literal, "reason": "${odd}"}],
    }


def on_a_terminal(words):
    ours, theirs = pty.openpty()
    env = {**os.environ, "CI": "", "TERM": "xterm"}
    command = [sys.executable, "-m", "linkmatrix", *words]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with suppress(OSError):  # how a terminal tells of its end
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def test_odd_text_stays_text_everywhere(project, browser, capfd):
    project.write("matrix.yaml", json.dumps(odd_matrix()))
    terminal = on_a_terminal(project.words())
    folder = Path("reports/latest").resolve()
    report = json.loads((folder / "report.json").read_text())
    cell, tame = report["cells"]
    assert (cell["values"], cell["status"], tame["status"]) == ({"odd": VALUE}, "failed", "passed")

    assert "\x1b[" in terminal  # the live display was on
    assert not re.search("\x1b]|\x1b.2J|[\x07\x7f\x9b]", terminal)
    assert f"    {VISIBLE}\n" in terminal
    assert re.search(rf"known .*: {re.escape(VISIBLE)}\n", terminal)
    assert f"  again: {cell['rerun']}\n" in terminal
    assert shlex.split(re.search("shell: (.*)", terminal)[1])[2] == report["jobs"][0]["id"]

    (case,) = etree.parse(folder / "junit.xml").xpath("//testsuite[2]/testcase")
    assert case.get("name").startswith(VISIBLE)
    assert case.find("failure").get("message").startswith(VISIBLE)

    summary = (folder / "summary.md").read_text()
    drawn = etree.HTML(MarkdownIt("commonmark").enable("table").render(summary))
    assert not drawn.xpath("//img | //a | //em | //h1 | //script | //strong[. = 'b']")
    assert drawn.xpath("string(//tbody/tr/td[2])").startswith(VISIBLE)
    assert set(drawn.xpath("//code[@class = 'language-sh']/text()")) == {f"{cell['rerun']}\n"}

    page = browser.new_page()
    page.goto((folder / "index.html").as_uri())
    page.locator(".cell.failed").click()
    for place in "#notes", "#failures", "#metrics", "dialog .cases", "dialog .log pre >> nth=0":
        expect(page.locator(place)).to_contain_text(VISIBLE)
    assert page.locator("dialog .rerun pre").text_content() == cell["rerun"]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)

    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    again = subprocess.run(["bash", "-c", f"{cell['rerun']} --json"], env=env, capture_output=True)
    assert [each["values"] for each in json.loads(again.stdout)["cells"]] == [{"odd": VALUE}]
    assert not list(project.folder.parent.rglob("ran"))

    for option in "--github", "--gitlab":  # they name shards by number, never by value
        assert main(["plan", option]) == 0
        assert re.fullmatch(r'[\w\s{}\[\]",:./-]+', capfd.readouterr().out)
    for words in ["plan"], ["plan", "--where", 'odd == "?"']:
        main(words)
        assert not re.search("[\x1b\x07\x7f\x9b]", "".join(capfd.readouterr()))
