import random
import re
import string

from markdown_it import MarkdownIt
from sample_runs import LINK_ERROR, MARKUP, NO_GPU, job, marked_up, run_of, two_matrices

from linkmatrix.report import markdown
from linkmatrix.report.summary import summary_markdown
from linkmatrix.results.model import Case, Exclusion, Finding, Status

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inline_tokens(source):
    return [child for token in PARSER.parse(source) for child in token.children or []]


def random_texts():
    generator = random.Random(3)
    pieces = [*string.punctuation, *"ab1 \n", "<b>", "&lt;", "```", "1. ", "[a](b)", "~~", "__"]
    for _ in range(1500):
        if (words := "".join(generator.choices(pieces, k=generator.randrange(1, 9)))).strip():
            yield words


def test_what_was_not_run_comes_first_then_the_verdict_then_the_failures():
    summary = summary_markdown(two_matrices())
    assert summary.startswith(f"## Not run\n\n- **6 jobs** skipped (`bandwidth`): {NO_GPU}\n")
    headings = re.findall("^## (.*)", summary, re.MULTILINE)
    assert headings == ["Not run", "Failed", "Suspects", "Failures", "Known failures", "Cells"]
    for expected in (
        "**2 jobs** blocked",
        "1 cell left out: PSM2 has no static library",
        f"```text\n{LINK_ERROR}\n```",
        """--where 'matrix == "pingpong" and layer == "ucp" and cuda_link == "dso"'""",
        "`forbid-needed` bin/pingpong needs libcudart.so.12",
        "| ❌ failed | pingpong | cuda | dso | sm_90 |  | needs-no-driver |",
    ):
        assert expected in summary
    assert "bad-rpath" not in summary


def test_cases_skipped_inside_a_passed_job_count_as_not_run():
    cases = (Case("c", "a", "passed"), Case("c", "b", "skipped", "one GPU only"))
    summary = summary_markdown(run_of(job(cases=cases)))
    assert summary.startswith("## Not run\n\n- **1 test case** skipped: one GPU only\n\n## Passed")


def test_a_failed_case_with_no_message_shows_its_output():
    cases = (Case("c", "ring", "failed", "", "rank 0 got 3"),)
    assert "- `ring` rank 0 got 3" in summary_markdown(run_of(job("t", Status.FAILED, cases=cases)))


def test_markup_in_any_field_stays_text():
    summary = summary_markdown(marked_up())
    tokens = inline_tokens(summary)
    kinds = {token.type for token in tokens}
    assert kinds == {"text", "code_inline", "strong_open", "strong_close"}
    assert not {"html_block", "blockquote_open"} & {token.type for token in PARSER.parse(summary)}
    assert "<h1>" not in PARSER.render(summary)
    words = "".join(token.content for token in tokens if token.type == "text")
    assert MARKUP in words.replace("\u200b", "")
    assert "@team" not in words
    assert "#12" not in words


def test_any_text_comes_out_as_it_went_in():
    for words in random_texts():
        line = " ".join(words.split())
        for escape, kind in ((markdown.text, "text"), (markdown.code, "code_inline")):
            for source in (f"- {escape(words)}", markdown.table([escape(words)], [])):
                (token,) = inline_tokens(source)
                assert (token.type, token.content.replace("\u200b", "")) == (kind, line)
        (token,) = PARSER.parse(markdown.block(words))
        assert token.content.rstrip("\n") == words.rstrip("\n")


def test_a_huge_run_fits_in_a_comment_and_counts_what_it_leaves_out():
    def cell(number):
        values, words = {"n": f"{number:0200}"}, f"{number} {'*x' * 300}"
        warning = (Finding("r", "warning", "f", words),)
        return values, [
            job(status.value, status, values=values, reason=words, findings=warning)
            for status in Status
        ]

    long = tuple(f"{number} {'x' * 300}" for number in range(50))
    run = run_of(
        cells=[cell(number) for number in range(60)],
        errors=long,
        notes=long,
        context=dict.fromkeys(long, "x"),
        excluded=tuple(Exclusion({}, reason) for reason in long),
    )
    summary = summary_markdown(run)
    assert len(summary) < markdown.COMMENT_LENGTH
    (jobs,) = re.findall(r"and ([\d,]+) more jobs", summary)
    assert int(jobs.replace(",", "")) + summary.count("\n### ") == 120
    (cells,) = re.findall(r"\n\n… and (\d+) more cells", summary)
    assert int(cells) + summary.count("| ❌ failed") == 60
